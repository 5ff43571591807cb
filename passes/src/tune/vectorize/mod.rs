//! Runs several logical threads, its *lanes*, in one physical thread.
//!
//! Logical blocks are dissolved: the grid is one array of threads, and the launch rule says which of them a physical
//! thread runs. The lanes advance in lock step, an op at a time, so that `merge-accesses` finds their accesses side by
//! side. Each lane keeps its own order, and threads that do not wait for each other may run in any interleaving, so a
//! race-free kernel keeps its results whatever its arrays overlap.
//!
//! Needs: the block shape, and at most 2^30 threads an axis. Declines: a kernel with any effect but loads and stores.

mod dissolve;
mod jam;
mod lanes;
mod plan;

use kdrv_dialects::Module;

use crate::kernel::Kernel;
use crate::{PassContext, Result};

pub fn regroup_threads(module: &mut Module, context: &mut PassContext) -> Result {
    module.sweep();
    for kernel in Kernel::variants(module)?.into_iter().filter(|kernel| !kernel.is_regrouped()) {
        crate::simplify::simplify(kernel.op);
        match plan::plan(&kernel, context.ignore_profit) {
            Ok(plan) => {
                context.remark(&kernel, "vectorize", true, kernel.op, plan.to_string());
                if let Some((access, why)) = plan.spread_by {
                    context.remark(&kernel, "vectorize", false, access, format!("no access is widened, because {why}"));
                }
                dissolve::apply(&kernel, &plan);
            }
            Err((refusal, at)) => context.remark(&kernel, "vectorize", false, at, refusal.to_string()),
        }
    }
    Ok(())
}
