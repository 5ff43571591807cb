//! The command, on functions of whole arrays.

use super::Folder;
use super::npy::{floats, npy};
use crate::arrays::FUNCTIONS;

fn with_functions() -> Folder {
    let folder = Folder::new();
    folder.write("f.py", FUNCTIONS);
    folder
        .write("x.npy", npy("<f4", "False", "(2, 3)", &[1f32, 2.0, 3.0, 6.0, 5.0, 4.0].map(f32::to_le_bytes).concat()));
    folder.write("v.npy", floats(&[1.0, 0.0, -1.0]));
    folder.write("w.npy", floats(&[1.0, 10.0]));
    folder
}

/// The shape, and the elements.
fn read<T: npyz::Deserialize>(folder: &Folder, name: &str) -> (Vec<u64>, Vec<T>) {
    let bytes = folder.read(name);
    let file = npyz::NpyFile::new(&bytes[..]).unwrap();
    (file.shape().to_vec(), file.into_vec().unwrap())
}

#[test]
fn each_result_goes_to_its_file() {
    let folder = with_functions();
    let report = folder.succeeds("run f.py --kernel moments x.npy x.npy -o a.npy -o b.npy -o c.npy");
    assert_eq!(report, "ran `moments` on kdrv simulator\nwrote a.npy\nwrote b.npy\nwrote c.npy\n");
    assert_eq!(read(&folder, "a.npy"), (vec![], vec![91f32]));
    assert_eq!(read(&folder, "b.npy"), (vec![3], vec![37f32, 29.0, 25.0]));
    assert_eq!(read(&folder, "c.npy"), (vec![2], vec![2i64, 0]));
}

#[test]
fn every_kind_of_function_runs_fused_or_not() {
    let cases: [(&str, &[f32]); 5] = [
        ("chain x.npy v.npy w.npy", &[118.0, 96.0, 74.0]),
        ("cell v.npy v.npy 0.5", &[5.0, 0.0, -1.0]),
        ("axpy x.npy v.npy", &[3.0, 4.0, 5.0, 13.0, 10.0, 7.0]),
        ("row_total x.npy", &[6.0, 15.0]),
        ("larger w.npy", &[10.0]),
    ];
    let folder = with_functions();
    for (call, expected) in cases {
        for options in ["", "--pipeline none", "--device sim-tuned"] {
            folder.write("out.npy", "stale");
            folder.succeeds(&format!("run f.py {options} --kernel {call} -o out.npy"));
            assert_eq!(read::<f32>(&folder, "out.npy").1, expected, "{call} {options}");
        }
    }
}

#[test]
fn a_plain_function_is_fused_by_name() {
    let folder = with_functions();
    folder.write("plain.py", "import numpy as np\ndef norm(x, p=2):\n    return (abs(x) ** p).sum() ** (1 / p)\n");
    folder.succeeds("run plain.py --kernel norm v.npy -o out.npy");
    assert_eq!(read::<f32>(&folder, "out.npy").1, [2f32.sqrt()]);
}

#[test]
fn a_stage_runs_the_calls_that_it_was_planned_for() {
    let folder = with_functions();
    let compile = "f.py --kernel centre_columns --signature f4[:,:]";
    folder.succeeds(&format!("{compile} --emit array --pipeline none -o any.mlir"));
    folder.succeeds(&format!("{compile} --emit tuned --shape 2,3 -o small.mlir"));
    folder.succeeds(&format!("{compile} --emit tuned -o large.mlir"));
    for stage in ["any.mlir", "small.mlir"] {
        folder.write("out.npy", "stale");
        folder.succeeds(&format!("run {stage} --device sim-tuned x.npy -o out.npy"));
        assert_eq!(read::<f32>(&folder, "out.npy").1, [-2.5, -1.5, -0.5, 2.5, 1.5, 0.5]);
    }
    folder.fails("run large.mlir x.npy -o out.npy", 1, "planned for other types, shapes or layouts");
}

#[test]
fn explain_shows_the_passes() {
    let report = with_functions().succeeds("explain f.py --kernel normalise x.npy");
    assert!(report.starts_with("normalise(x: float32[:, :]) is 1 kernel\n  1. reads `x`\n"), "{report}");
}

#[test]
fn a_page_shows_what_fusion_changed() {
    let folder = with_functions();
    for (pipeline, words) in [("default", "<summary>Pass fuse-arrays: +"), ("none", "Changed nothing: fuse-arrays")] {
        folder.succeeds(&format!("explain f.py --kernel normalise --pipeline {pipeline} --html page.html x.npy"));
        assert!(String::from_utf8(folder.read("page.html")).unwrap().contains(words), "{pipeline}");
    }
}

#[test]
fn a_wrong_call_names_its_cause() {
    let folder = with_functions();
    for (line, status, words) in [
        ("run f.py --kernel chain x.npy w.npy w.npy -o out.npy", 1, "x.shape[1] = 3 does not match v.shape[0] = 2"),
        ("run f.py --kernel moments x.npy x.npy -o out.npy", 2, "has 3 results, and -o names 1"),
        ("run f.py --kernel normalise --grid 1 x.npy -o out.npy", 2, "chooses its own grid"),
        ("run f.py --kernel normalise v.npy -o out.npy", 1, "axis 1 is out of bounds"),
        ("run saxpy.py --grid 1 --block 1 2.0 v.npy v.npy v.npy -o out.npy", 2, "no result for -o"),
        ("f.py --kernel normalise", 1, "types of the arguments of `normalise` are not known"),
        ("f.py --kernel normalise --signature f4[:,:] --shape 5", 2, "once for each array"),
        ("f.py --kernel normalise --signature f4[:,:] --sparse y", 2, "there is no parameter `y`"),
        (
            "f.py --kernel normalise --signature f4[:,:] --emit artifact -o out",
            2,
            "an artifact cannot hold `normalise`",
        ),
    ] {
        folder.fails(line, status, words);
    }
}

#[test]
fn what_cannot_be_followed_is_refused_at_its_line() {
    let folder = with_functions();
    for (body, words) in [
        ("return np.sort(x)", "sort` is not supported"),
        ("return x[1:]", "a slice other than `:` is not supported in a fused function that is read from a file"),
        ("n, = x.shape", "this cannot unpack a tuple of 2 into 1"),
        ("n, *rest = x.shape", "this assignment is not supported"),
        ("return x if x.sum() > 0 else -x", "this condition is not a constant"),
        ("x += 1; return x", "changing an argument"),
        ("y = x + 1; z = y.T; y += 1; return z", "an array that has another name"),
        ("return f(x)", "nested more than 64 deep"),
        ("for _ in range(99): x = (x, x)", "may take 200000 steps"),
        ("for _ in range(-2**126, 2**126): pass", "`range` of these arguments"),
        ("return missing * x", "name `missing` is not defined"),
    ] {
        folder.write("g.py", format!("import numpy as np\ndef f(x):\n    {body}\n"));
        let message = folder.fails("g.py --kernel f --signature f4[:,:]", 1, words);
        assert!(message.contains("g.py:3:"), "{message}");
    }
}

#[test]
fn the_signature_that_is_suggested_for_a_fused_function_works() {
    let folder = with_functions();
    folder.write("g.py", "def f(x, y, eps=1e-5):\n    return x.sum(axis=1, keepdims=True) / (y + eps)\n");
    let signature = "void(float32[:, ::1], float32[:, ::1])";
    folder.fails("g.py --kernel f", 1, &format!("--signature \"{signature}\""));
    assert!(folder.succeeds(&format!("g.py --kernel f --signature {}", signature.replace(' ', ""))).contains(".entry"));
}
