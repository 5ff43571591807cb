//! Adds a pass to a pipeline, and reads the stages.
//!
//! ```sh
//! cargo run -p kdrv --example custom_pass
//! ```

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use kdrv::{
    Compiler, Error, Source, Stage,
    melior::ir::{
        Module,
        operation::{OperationLike, WalkOrder, WalkResult},
    },
};

fn main() -> Result<(), Error> {
    print!("{}", report()?);
    Ok(())
}

/// The pass. It is given the module to change, but this one only reads it.
fn count_wide_loads(module: &Module<'_>) -> usize {
    let mut count = 0;
    module.as_operation().walk(WalkOrder::PreOrder, |op| {
        count += usize::from(op.name().as_string_ref().as_str() == Ok("simt.load_wide"));
        WalkResult::Advance
    });
    count
}

pub fn report() -> Result<String, Error> {
    let wide_loads = Arc::new(AtomicUsize::new(0));
    let counter = wide_loads.clone();
    let compiler = Compiler::new().pipeline("default,count-wide-loads").with_pass("count-wide-loads", move |module| {
        counter.fetch_add(count_wide_loads(module), Ordering::Relaxed);
        Ok(())
    });

    let mut report = String::new();
    for output in compiler.stages(&Source::new("saxpy.py", include_str!("saxpy.py")), Stage::Ptx)? {
        report += &format!("{}: {} lines\n", output.stage(), output.text().unwrap_or_default().lines().count());
    }
    Ok(format!("{report}the pass saw {} wide loads\n", wide_loads.load(Ordering::Relaxed)))
}
