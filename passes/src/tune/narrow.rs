//! Computes in 32 bits the 64-bit integers that are proved to fit. The GPU has no 64-bit integer unit.
//!
//! Addition, subtraction and multiplication survive truncation, so for them only the result must fit. For every other
//! operation, and for a loop's bounds, the operands must fit too.
//!
//! Needs: nothing, but proves little without `grid32` and `index32`. Runs last, as 64-bit forms are easier to analyse.

use kdrv_dialects::{BinaryOp, Builder, Module, Op, Scalar, Type, Value, View};

use crate::analysis::Analysis;
use crate::kernel::Kernel;
use crate::simplify::{reopen, simplify};
use crate::{PassContext, Result};

pub fn narrow(module: &mut Module, _context: &mut PassContext) -> Result {
    module.sweep();
    for kernel in Kernel::variants(module)? {
        let analysis = Analysis::of(&kernel);
        let narrowable: Vec<_> = kernel.body().walk().into_iter().filter(|&op| fits(&analysis, op)).collect();
        narrowable.into_iter().for_each(apply);
        simplify(kernel.op);
    }
    Ok(())
}

fn fits<'m>(analysis: &Analysis<'_, 'm>, op: Op<'m>) -> bool {
    let is_wide = |value: Value<'m>| matches!(value.scalar(), Some(Scalar::I64 | Scalar::U64));
    let small = |value: Value<'m>| is_wide(value) && analysis.range_in(value, op.parent_block()).fits(Scalar::I32);
    match op.view() {
        View::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, ..) | View::Select(..) => small(op.result()),
        View::Binary(BinaryOp::Shl | BinaryOp::Shr, lhs, by) => {
            let by = analysis.range_in(by, op.parent_block());
            small(lhs) && small(op.result()) && by.low >= 0 && by.high < 32
        }
        View::Binary(_, lhs, rhs) => small(lhs) && small(rhs) && small(op.result()),
        View::Cmp(_, lhs, rhs) => small(lhs) && small(rhs),
        View::For { start, stop, step } => small(start) && small(stop) && small(step),
        View::Cast(operand) => op.result().scalar().is_some_and(Scalar::is_float) && small(operand),
        _ => false,
    }
}

fn apply(op: Op<'_>) {
    let b = Builder::before(op);
    let low = |value| b.cast(value, Scalar::I32);
    let narrowed = match op.view() {
        View::Binary(binary_op, lhs, rhs) => b.binary(binary_op, low(lhs), low(rhs)),
        View::Select(condition, if_true, if_false) => b.select(condition, low(if_true), low(if_false)),
        View::Cmp(predicate, lhs, rhs) => b.cmp(predicate, low(lhs), low(rhs)),
        View::Cast(operand) => low(operand),
        View::For { start, stop, step } => return narrow_loop(op, [start, stop, step].map(low)),
        _ => return,
    };
    op.replace_with(&[op.result().scalar().map_or(narrowed, |ty| b.cast(narrowed, ty))]);
}

fn narrow_loop<'m>(op: Op<'m>, bounds: [Value<'m>; 3]) {
    let (old, carried) = (op.body(), op.operands().split_off(3));
    let types: Vec<Type> = bounds[..1].iter().chain(&carried).map(|value| value.ty()).collect();
    let inner = Builder::before(op).nested(&types);
    for (old, new) in old.arguments().into_iter().zip(inner.block().arguments()) {
        old.replace_with(old.scalar().map_or(new, |ty| inner.cast(new, ty)));
    }
    let yielded = reopen(old);
    old.ops().into_iter().for_each(|op| inner.take(op));
    let (leave, next) = yielded.split_at(yielded.len() - carried.len());
    let new = Builder::before(op).for_(bounds, &carried, (inner.block(), next), leave.first().copied());
    inner.block().parent_op().into_iter().for_each(|new| new.set_rolled(op.is_rolled()));
    op.replace_with(&new);
}
