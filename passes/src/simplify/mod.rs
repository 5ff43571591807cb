//! Local rewrites that need no facts and change no result.
//!
//! Afterwards constants are folded, equal values are shared, compound operations are expanded, small branches are
//! selects, and nothing unused is computed. A load is never dropped for being unused, as its index may yet be checked.

mod branches;
mod complex;
mod constants;
mod evaluate;
mod expand;
mod identities;
mod share;
mod stores;

use kdrv_dialects::{Block, Effect, Module, Op, View};

use crate::kernel::Kernel;
use crate::{PassContext, Result};
pub use branches::reopen;
pub use evaluate::Evaluator;
use share::Available;
pub use stores::are_alike;

/// Each round settles nearly everything; the limit only bounds the time.
const MAX_ROUNDS: usize = 6;

pub fn run(module: &mut Module, _context: &mut PassContext) -> Result {
    module.sweep();
    Kernel::all(module)?.iter().for_each(|kernel| simplify(kernel.op));
    Ok(())
}

pub fn simplify(function: Op<'_>) {
    run_rounds(function, true);
}

/// Leaves each store where it was written, so that a fault names its line.
pub fn simplify_as_written(function: Op<'_>) {
    run_rounds(function, false);
}

fn run_rounds(function: Op<'_>, sinks_stores: bool) {
    for _ in 0..MAX_ROUNDS {
        let reshaped = rewrite_block(function.body(), &mut Available::default(), sinks_stores);
        drop_dead(function.body());
        if !reshaped {
            break;
        }
    }
}

/// Expands the operations that have no lowering of their own, and does nothing else.
pub fn expand_all(function: Op<'_>) {
    let mut pending = true;
    while std::mem::take(&mut pending) {
        for op in function.body().walk() {
            if let Some(value) = expand::expand(op, op.view()) {
                op.replace_with(&[value]);
                pending = true;
            }
        }
    }
}

/// Whether control flow changed, which may allow more.
fn rewrite_block<'m>(block: Block<'m>, available: &mut Available<'m>, sinks_stores: bool) -> bool {
    let mut reshaped = false;
    // The cursor stays behind a rewritten op, so that what replaced it is rewritten in turn.
    let mut done: Option<Op<'m>> = None;
    while let Some(op) = done.map_or(block.first_op(), Op::next) {
        let view = op.view();
        if matches!(view, View::If(_) | View::For { .. } | View::While) {
            reshaped |= rewrite_regions(op, available, sinks_stores);
            if branches::rewrite(op, view)
                || sinks_stores && matches!(view, View::If(_)) && stores::sink_common_store(op)
            {
                reshaped = true;
                continue;
            }
        } else if let Some(value) = constants::fold(op, view)
            .or_else(|| identities::rewrite(op, view))
            .or_else(|| expand::expand(op, view))
            .or_else(|| available.find_or_add(op))
        {
            op.replace_with(&[value]);
            continue;
        }
        if op.effect() > Effect::Read {
            available.forget_loads();
        }
        done = Some(op);
    }
    reshaped
}

fn rewrite_regions<'m>(op: Op<'m>, available: &mut Available<'m>, sinks_stores: bool) -> bool {
    if op.name() != "scf.if" && op.effect() > Effect::Read {
        available.forget_loads();
    }
    let mut reshaped = false;
    for block in op.blocks() {
        let scope = available.enter();
        reshaped |= rewrite_block(block, available, sinks_stores);
        available.leave(scope);
        // The blocks below this one have had their turn.
        block.body().into_iter().rev().filter(|&op| is_dead(op)).for_each(Op::erase);
    }
    reshaped
}

pub fn drop_dead(block: Block<'_>) {
    for op in block.body().into_iter().rev() {
        if is_dead(op) {
            op.erase();
        } else {
            op.blocks().into_iter().for_each(drop_dead);
        }
    }
}

fn is_dead(op: Op<'_>) -> bool {
    !op.results().iter().any(|result| result.is_used()) && is_idle(op)
}

/// It stops at the first effect: each level of a long chain of `elif`s asks, and would walk all the others.
fn is_idle(op: Op<'_>) -> bool {
    let holds_idle_ops = |block: Block<'_>| std::iter::successors(block.first_op(), |op| op.next()).all(is_idle);
    // A `while` may be there to wait for ever.
    op.own_effect() == Effect::Pure && op.name() != "scf.while" && op.blocks().into_iter().all(holds_idle_ops)
}

/// A rough count of the instructions that an op needs, leaving aside those that it holds.
pub fn cost(op: Op<'_>) -> usize {
    use kdrv_dialects::{BinaryOp, MathFn};
    match op.view() {
        View::Constant(_) | View::Extent(..) | View::Stride(..) | View::Index(..) => 0,
        View::Math(MathFn::Floor | MathFn::Ceil | MathFn::Trunc | MathFn::Rint | MathFn::Copysign) => 1,
        View::Math(_) | View::Binary(BinaryOp::Div, ..) if op.is_approx() => 3,
        View::Binary(BinaryOp::FloorDiv | BinaryOp::Mod, _, divisor) if divisor.int().is_some() => 4,
        View::Math(_) | View::Powi(..) | View::Binary(BinaryOp::Div | BinaryOp::FloorDiv | BinaryOp::Mod, ..) => 30,
        _ if op.name() == "num.libdevice" => 30,
        _ => 1,
    }
}
