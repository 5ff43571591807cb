//! What a kernel asks of its launch travels with it in an artifact.

use std::fs;

use kdrv::{Compiler, Source, Stage};
use kdrv_runtime::{Artifact, DeviceArray, LaunchShape, LinkKind};

use super::assert_fails;
use crate::support;

const KERNEL: &str = r#"from kdrv import cuda, int32

doubled = cuda.declare_device("doubled", "int32(int32)", link="doubled.ptx", abi="c")

@cuda.jit("void(int32[:])", boundscheck=True)
def mirror(x):
    i, pool = cuda.grid(1), cuda.shared.array(0, int32)
    pool[cuda.threadIdx.x] = doubled(x[cuda.gridsize(1) - 1 - i])
    cuda.cg.this_grid().sync()
    x[i] = pool[cuda.threadIdx.x]
"#;

const DOUBLED: &str = ".version 7.0
.target sm_70
.address_size 64
.visible .func (.param .b32 result) doubled(.param .b32 x) {
    .reg .b32 %r;
    ld.param.b32 %r, [x];
    add.s32 %r, %r, %r;
    st.param.b32 [result], %r;
    ret;
}
";

fn compile(stage: Stage, with_file: bool) -> Result<Vec<u8>, String> {
    let folder = tempfile::tempdir().unwrap();
    if with_file {
        fs::write(folder.path().join("doubled.ptx"), DOUBLED).unwrap();
    }
    let source = Source::new(folder.path().join("mirror.py").display().to_string(), KERNEL);
    let output = Compiler::new().arch("sm_70".parse().unwrap()).compile(&source, stage);
    output.map(|output| output.bytes().to_vec()).map_err(|error| error.to_string())
}

#[test]
fn an_artifact_holds_needs_and_foreign_code_and_launches() {
    let bytes = compile(Stage::Artifact, true).unwrap();
    let artifact = Artifact::from_bytes(&bytes).unwrap();
    assert!(artifact.to_bytes() == bytes);
    for variant in &artifact.kernels()[0].variants {
        assert!(variant.needs.cooperative && variant.needs.reports_faults);
        assert_eq!(variant.needs.foreign, ["doubled"]);
        assert_eq!((variant.links[0].kind, &*variant.links[0].bytes), (LinkKind::Ptx, DOUBLED.as_bytes()));
    }

    let Some(gpu) = support::gpu() else { return };
    let (kernels, x) = (artifact.load(&gpu).unwrap(), DeviceArray::from_slice(&gpu, &[1, 2, 3, 4]).unwrap());
    let launch = |blocks, threads, shared_bytes| {
        let config = LaunchShape::new(&[blocks], &[threads]).unwrap().with_shared_bytes(shared_bytes);
        // SAFETY: the kernel is ours, and checks its indices.
        unsafe { kernels.launch("mirror", config, &[(&x).into()]) }.map(drop)
    };
    assert_fails(launch(1, 1, 0), "index 0 is out of bounds for axis 0 with size 0");
    launch(2, 2, 8).unwrap();
    assert_eq!(x.to_vec::<i32>().unwrap(), [8, 6, 4, 2]);
}

#[test]
fn only_an_artifact_needs_the_linked_files() {
    let ptx = String::from_utf8(compile(Stage::Ptx, false).unwrap()).unwrap();
    assert!(ptx.lines().any(|line| line.starts_with(".extern .func") && line.contains("doubled")), "{ptx}");
    assert!(compile(Stage::Artifact, false).unwrap_err().contains("cannot link `doubled.ptx`"));
    assert!(compile(Stage::Cubin, true).unwrap_err().contains("as it calls the foreign function `doubled`"));
}
