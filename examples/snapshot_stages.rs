//! A test that fails when a kernel's code changes. Put it in your crate's `tests/`, with `insta` as a dev-dependency.

use kdrv::{Compiler, Source, Stage};

#[test]
fn saxpy_compiles_as_before() -> Result<(), kdrv::Error> {
    let source = Source::new("saxpy.py", include_str!("saxpy.py"));
    for stage in [Stage::Simt, Stage::Ptx] {
        let code = Compiler::new().compile(&source, stage)?.snapshot().expect("the stages up to PTX are text");
        insta::with_settings!({ prepend_module_to_snapshot => false }, {
            insta::assert_snapshot!(format!("saxpy_{stage}"), code);
        });
    }
    Ok(())
}
