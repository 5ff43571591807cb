//! What each target does with an input. A check may give a refusal; a panic is a finding.
//!
//! The workspace's tests compile this file too, and run it on the cases in `tests/data/inputs/`.

use kdrv::runtime::{Arg, ArgType, Artifact, Device, DeviceArray, DeviceChoice, LaunchShape, Signature};
use kdrv::{Compiler, Error, ErrorKind, Source, Stage};

/// The report of a refusal.
pub type Outcome = Result<(), String>;

/// Between them, they give every pass something to do.
const KERNELS: &str = include_str!("../kernels.py");
const KERNEL_NAMES: [&str; 5] = ["scale", "transpose", "count", "total", "centre"];

const ARTIFACT_OPENING: &[u8] = b"\x89KDRV\r\n\x1a\x01\0\0\0";

/// A Python file. Lines such as `#! signature f4[:]` stand for the command's options.
pub fn python(input: &[u8]) -> Outcome {
    let source = Source::from_bytes("input.py".into(), input).map_err(report)?;
    let text = String::from_utf8_lossy(input);
    // The front end alone is many times quicker, and so gets many more tries.
    let stage = if text.starts_with("#! emit simt\n") { Stage::Simt } else { Stage::Ptx };
    compile_python(&with_options(&text)?, &source, stage)
}

/// MLIR of any stage.
pub fn mlir(input: &[u8]) -> Outcome {
    let source = Source::from_bytes("input.mlir".into(), input).map_err(report)?;
    match Compiler::new().compile(&source, Stage::Ptx) {
        // The library gives its own panics as errors of this kind.
        Err(error) if error.kind() == ErrorKind::Internal => panic!("{error}"),
        compiled => compiled.map(drop).map_err(report),
    }
}

/// A signature must read back as it prints. A kernel and a function of arrays are then compiled at it.
pub fn signature(input: &[u8]) -> Outcome {
    let text = String::from_utf8_lossy(input);
    if let Ok(ty) = text.parse::<ArgType>() {
        assert_eq!(ty.to_string().parse().ok(), Some(ty));
    }
    let signature: Signature = text.parse().map_err(report)?;
    assert_eq!(signature.to_string().parse().ok(), Some(signature.clone()));

    let names: Vec<_> = (0..signature.args.len()).map(|position| format!("a{position}")).collect();
    let touch = |(name, ty): (&String, &ArgType)| match ty {
        ArgType::Array(array) => format!("    {name}[({})] *= {name}.size > 1\n", "i, ".repeat(array.rank)),
        _ => format!("    i += {name} != 0\n"),
    };
    let body: String = names.iter().zip(&signature.args).map(touch).collect();
    let (parameters, product) = (names.join(", "), names.join(" * "));
    let functions = [
        format!("@kdrv.cuda.jit\ndef f({parameters}):\n    i = kdrv.cuda.grid(1)\n{body}"),
        format!("@kdrv.fuse\ndef f({parameters}):\n    return ({product}).sum(axis=0)\n"),
    ];
    let compiler = Compiler::new().signature(signature);
    let compile =
        |function| compile_python(&compiler, &Source::new("input.py", format!("import kdrv\n{function}")), Stage::Ptx);
    functions.map(compile).into_iter().collect()
}

/// A list of pipelines and passes. Its length chooses the kernel that it runs on.
pub fn pipeline(input: &[u8]) -> Outcome {
    let name = KERNEL_NAMES[input.len() % KERNEL_NAMES.len()];
    let mut compiler = Compiler::new().pipeline(String::from_utf8_lossy(input)).kernel(name);
    if name == "centre" {
        compiler = compiler.signature("f4[:, :]".parse().map_err(report)?);
    }
    compile_python(&compiler, &Source::new("kernels.py", KERNELS), Stage::Ptx)
}

/// A file; or else a manifest, a newline and the modules, which are given a true header and checksum.
pub fn artifact(input: &[u8]) -> Outcome {
    let read = Artifact::from_bytes(input).or_else(|_| Artifact::from_bytes(&seal(input)));
    let artifact = read.map_err(report)?;
    assert_eq!(Artifact::from_bytes(&artifact.to_bytes()).ok().as_ref(), Some(&artifact));

    let device = Device::open(DeviceChoice::Sim).expect("there is always a simulator");
    for kernel in artifact.kernels() {
        let arrays = kernel.signature.args.iter().map(|ty| match ty {
            ArgType::Array(array) => DeviceArray::new(&device, array.element, &vec![1; array.rank], array.layout).ok(),
            _ => None,
        });
        let arrays: Vec<_> = arrays.collect();
        let args: Vec<_> = arrays.iter().map(|array| array.as_ref().map_or(Arg::from(1f32), Arg::from)).collect();
        let _ = artifact.kernel(&kernel.name, &args).map_err(report);
        for grid in [[1; 3], [4099, 3, 1], [i32::MAX as u32, 65_535, 65_535]] {
            for block in [[1; 3], [256, 1, 1], [1024, 1, 1], [2, 8, 64]] {
                let shape = LaunchShape { grid, block };
                let _ = kernel.select(shape, &args).map_err(report);
                for variant in &kernel.variants {
                    let valid = variant.rule.physical(shape).is_none_or(|physical| physical.validate().is_ok());
                    assert!(valid, "{shape:?} cannot be launched by `{}`, for {}", variant.rule, variant.facts);
                }
            }
        }
    }
    Ok(())
}

fn seal(input: &[u8]) -> Vec<u8> {
    let mut parts = input.splitn(2, |&byte| byte == b'\n');
    let (manifest, modules) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    let body = [&(manifest.len() as u64).to_le_bytes(), manifest, modules].concat();
    [ARTIFACT_OPENING, &crc32fast::hash(&body).to_le_bytes(), &body].concat()
}

/// The options that the `#!` lines of a Python file give.
pub fn with_options(python: &str) -> Result<Compiler, String> {
    let mut options = python.lines().filter_map(|line| line.strip_prefix("#! ")?.split_once(' '));
    options.try_fold(Compiler::new(), |compiler, (option, value)| match option {
        "signature" => Ok(compiler.signature(value.parse().map_err(report)?)),
        "sparse" => Ok(compiler.sparse(value)),
        "shape" => Ok(compiler.shape(value.split(',').flat_map(|extent| extent.trim().parse()).collect::<Vec<_>>())),
        _ => Ok(compiler),
    })
}

/// Whatever the front end accepts, the rest of the compiler must take.
fn compile_python(compiler: &Compiler, source: &Source, stage: Stage) -> Outcome {
    let is_bug = |error: &Error| error.kind() == ErrorKind::Internal || error.message().starts_with("LLVM cannot");
    match compiler.compile(source, stage) {
        Err(error) if is_bug(&error) => panic!("{error}"),
        Err(error) => Err(report(error)),
        // A launch goes on from this text.
        Ok(output) if stage == Stage::Simt => {
            let text = Source::new("again.mlir", output.text().unwrap_or_default());
            Compiler::new().compile(&text, stage).map(drop).map_err(|error| panic!("{error}"))
        }
        Ok(_) => Ok(()),
    }
}

/// Laying out a report is code under test too.
fn report(error: impl ToString) -> String {
    error.to_string()
}
