//! Runs several logical threads, its *lanes*, in one physical thread.
//!
//! The lanes advance in lock step, an op at a time, so that `merge-accesses` finds their accesses side by side. Each
//! lane keeps its own order, and between barriers threads may run in any interleaving, so a race-free kernel keeps its
//! results whatever its arrays overlap.
//!
//! - `regroup-threads` takes kernels whose blocks mean nothing. It dissolves them into one array of threads.
//! - `fold-blocks` takes kernels with shared memory, barriers or warp operations. It runs each logical block on fewer
//!   threads, and where that is one warp, its barriers become the warp's.
//!
//! Both need the block shape, and at most 2^30 threads an axis. Both decline where threads may wait for each other in
//! any way but a barrier that all of a block reach.

mod dissolve;
mod dissolve_plan;
mod fare;
mod fold;
mod fold_plan;
mod jam;
mod jam_control;
mod lanes;
mod rebuild;
mod refusal;
mod tickets;

use kdrv_dialects::{Module, Op, Space, View};

use crate::kernel::Kernel;
use crate::{PassContext, Result};

pub fn regroup_threads(module: &mut Module, context: &mut PassContext) -> Result {
    for kernel in candidates(module, false)? {
        match dissolve_plan::plan(&kernel, context.ignore_profit) {
            Ok(plan) => {
                context.remark(&kernel, "vectorize", true, kernel.op, plan.to_string());
                if let Some((access, why)) = plan.spread_by {
                    context.remark(&kernel, "vectorize", false, access, format!("no access is widened, because {why}"));
                }
                dissolve::apply(&kernel, &plan)?;
            }
            Err((refusal, at)) => context.remark(&kernel, "vectorize", false, at, refusal.to_string()),
        }
    }
    Ok(())
}

pub fn fold_blocks(module: &mut Module, context: &mut PassContext) -> Result {
    for kernel in candidates(module, true)? {
        match fold_plan::plan(&kernel, context.ignore_profit) {
            Ok(plan) => {
                context.remark(&kernel, "warp", true, kernel.op, plan.to_string());
                fold::apply(&kernel, &plan)?;
            }
            Err((refusal, at)) => context.remark(&kernel, "warp", false, at, refusal.to_string()),
        }
    }
    Ok(())
}

/// The variants that still run as written, and whose blocks do or do not mean something.
fn candidates(module: &mut Module, with_blocks: bool) -> Result<Vec<Kernel<'_>>> {
    module.sweep();
    let mut kernels = Kernel::variants(module)?;
    kernels.retain(|kernel| !kernel.is_regrouped() && kernel.body().walk().into_iter().any(needs_block) == with_blocks);
    kernels.iter().for_each(|kernel| crate::simplify::simplify(kernel.op));
    Ok(kernels)
}

fn needs_block(op: Op<'_>) -> bool {
    op.waits() || op.name() == "simt.lane" || matches!(op.view(), View::Alloc(Space::Shared | Space::Dynamic))
}
