//! `kdrv::Compiler` and `kdrv::Kernel`, as an embedder uses them.

use std::{sync::Arc, thread};

use kdrv::{Arch, Compiler, Error, ErrorKind, Kernel, Source, Stage, Variant};
use kdrv_runtime::{Arg, Device, DeviceArray, DeviceChoice, LaunchShape};

use crate::support::{self, SAXPY};

#[path = "../../examples/custom_pass.rs"]
#[expect(dead_code, reason = "its `main` is not called")]
mod custom_pass;
#[path = "../../examples/launch_artifact.rs"]
#[expect(dead_code, reason = "its `main` is not called")]
mod launch_artifact;

fn saxpy() -> Source {
    Source::new("saxpy.py", SAXPY)
}

/// Launches saxpy on `length` elements, and checks the answer.
fn launch(kernel: &Kernel, device: &Device, length: usize, block: u32) -> Arc<Variant> {
    let values: Vec<_> = (0..length).map(|i| i as f32).collect();
    let [x, out] = [(); 2].map(|()| DeviceArray::from_slice(device, &values).unwrap());
    let shape = LaunchShape { grid: [(length as u32).div_ceil(block), 1, 1], block: [block, 1, 1] };
    let variant = kernel.launch(device, shape, &[Arg::from(2f32), (&x).into(), (&x).into(), (&out).into()]).unwrap();
    assert_eq!(out.to_vec::<f32>().unwrap(), values.iter().map(|value| 3.0 * value).collect::<Vec<_>>());
    variant
}

#[test]
fn the_custom_pass_example_counts_accesses() {
    let report = custom_pass::report().unwrap();
    assert!(report.contains("2 wide loads") && report.contains("ptx: "), "{report}");
}

#[test]
fn the_artifact_example_chooses_the_tuned_variant() {
    let artifact = Compiler::new().compile(&saxpy(), Stage::Artifact).unwrap();
    let device = support::gpu().unwrap_or_else(|| Device::open(DeviceChoice::Sim).unwrap());
    let report = launch_artifact::launch(artifact.bytes(), &device).unwrap();
    assert!(report.contains("chose saxpy__tuned"), "{report}");
    assert_eq!(report.contains("out[1000] = 3000"), support::gpu().is_some(), "{report}");
}

#[test]
fn a_failing_custom_pass_is_named() {
    let compiler = Compiler::new().with_pass("strict", |_| Err("no loads allowed".into())).pipeline("strict");
    let error = compiler.compile(&saxpy(), Stage::Ptx).unwrap_err();
    assert_eq!(error.message(), "the pass `strict` failed: no loads allowed");
}

#[test]
fn an_error_has_its_kind_and_place() {
    let error = Compiler::new().compile(&Source::new("k.py", SAXPY.replace("y[i]", "z[i]")), Stage::Ptx).unwrap_err();
    assert_eq!((error.kind(), error.location()), (ErrorKind::Input, Some(("k.py", 8))));
    let error = Compiler::new().block([0, 1, 1]).compile(&saxpy(), Stage::Ptx).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Usage);
}

#[test]
fn the_underline_counts_characters_not_bytes() {
    let report = support::compile_error(&SAXPY.replace("out[i] = a * x[i]", "größe = 1; out[i] = nothing"));
    let column = |text: &str| report.lines().rev().find_map(|line| Some(line[..line.find(text)?].chars().count()));
    assert_eq!(column("^^^^^^^"), column("nothing + y"), "{report}");
}

#[test]
fn every_architecture_compiles() {
    for arch in Arch::all() {
        let ptx = Compiler::new().arch(arch).compile(&saxpy(), Stage::Ptx).unwrap();
        assert!(ptx.text().unwrap().contains(&format!(".target {arch}")));
    }
    assert_eq!(Arch::for_device(130).ok(), Arch::all().last());
    assert!(Arch::for_device(61).is_err());
}

#[test]
fn the_back_end_forms_no_fma_of_its_own() {
    assert!(support::emit(SAXPY, Stage::Ptx).contains("fma.rn.f32"));
    let ptx = support::emit(&SAXPY.replace("])\")", "])\", fma=False)"), Stage::Ptx);
    // Without `.rn`, the driver's assembler would be free to fuse the two.
    assert!(!ptx.contains("fma.") && ptx.contains("mul.rn.f32") && ptx.contains("add.rn.f32"), "{ptx}");
}

#[test]
fn a_new_length_reuses_its_variant() {
    let (kernel, device) = (Compiler::new().load(&saxpy()).unwrap(), Device::open(DeviceChoice::SimTuned).unwrap());
    let first = launch(&kernel, &device, 100, 64);
    assert!(Arc::ptr_eq(&first, &launch(&kernel, &device, 1001, 64)));
    assert!(!Arc::ptr_eq(&first, &launch(&kernel, &device, 100, 32)));
    assert!(launch(&kernel, &Device::open(DeviceChoice::Sim).unwrap(), 100, 64).is_general());
}

#[test]
fn past_the_cap_the_general_variant_runs() {
    let (kernel, device) = (Compiler::new().load(&saxpy()).unwrap(), Device::open(DeviceChoice::SimTuned).unwrap());
    let general: Vec<_> = (1..=20).map(|block| launch(&kernel, &device, 50, block).is_general()).collect();
    assert_eq!(general, [[false; 16].as_slice(), &[true; 4]].concat());
    assert!(!launch(&kernel, &device, 50, 1).is_general());
}

#[test]
fn threads_share_a_kernel_and_compile_its_variant_once() {
    fn is_shareable<T: Send + Sync>() {}
    is_shareable::<(Compiler, Kernel, Error)>();

    let (kernel, device) = (Compiler::new().load(&saxpy()).unwrap(), Device::open(DeviceChoice::SimTuned).unwrap());
    let variants = thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(|| launch(&kernel, &device, 300, 128))).map(|thread| thread.join().unwrap())
    });
    assert!(variants.iter().all(|variant| Arc::ptr_eq(variant, &variants[0])));
}
