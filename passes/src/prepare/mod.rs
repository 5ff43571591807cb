//! Settles what a kernel computes, once, for all of its variants.
//!
//! Afterwards only recursive calls are left, the approximate operations are marked, and the fused multiply-adds are formed. No
//! later pass may change a rounding, so the variants agree bit for bit. Needs: nothing from the launch.

mod fma;
mod inline;

use kdrv_dialects::{Attr, BinaryOp, Builder, Const, MathFn, Module, Op, Scalar, Space, View};

use crate::kernel::{Kernel, whole_of};
use crate::simplify::simplify_as_written;
use crate::{PassContext, Result};
pub(crate) use inline::Functions;

/// With `fastmath`, every kernel is treated as if it had asked for it.
pub fn prepare(module: &mut Module, _context: &mut PassContext, fastmath: bool) -> Result {
    module.sweep();
    let functions = Functions::of(module);
    let mut kept = Vec::new();
    for mut kernel in Kernel::all(module)? {
        kernel.entry.options.fastmath |= fastmath;
        let mut pending = vec![(kernel.op, kernel.entry.options.fastmath)];
        while let Some((function, fastmath)) = pending.pop() {
            let fastmath = fastmath || function.has_attr("simt.fastmath");
            for callee in functions.inline_into(function)? {
                if !kept.contains(&callee) {
                    kept.push(callee);
                    pending.push((callee, fastmath));
                }
            }
            refuse_writes_to_constants(function)?;
            drop_needless_exits(function);
            simplify_as_written(function);
            if fastmath {
                function.walk().into_iter().for_each(approximate);
            }
            function.walk().into_iter().for_each(divide_by_root);
            if kernel.entry.options.fma {
                fma::form(function);
            }
        }
        kernel.entry.written = kernel.find_written();
        kernel.entry.updated = kernel.find_updated();
        kernel.op.set_entry(&kernel.entry);
    }
    module.body().ops().into_iter().filter(|op| op.name() == "simt.func" && !kept.contains(op)).for_each(Op::erase);
    module.sweep();
    Ok(())
}

fn refuse_writes_to_constants(function: Op<'_>) -> Result {
    for op in function.walk() {
        let is_write = matches!(op.name(), "simt.store" | "simt.store_hinted" | "simt.atomic");
        let is_constant = |array| whole_of(array).view() == View::Alloc(Space::Constant);
        if is_write && op.operands().into_iter().any(is_constant) {
            let error =
                op.location().error("this writes to a constant array").with_label("a captured host array is read-only");
            return Err(error.with_help("pass the array as an argument, or capture a device array"));
        }
    }
    Ok(())
}

/// A `return` needs to end its thread only if the others could go on to wait for it.
fn drop_needless_exits(function: Op<'_>) {
    let ops = function.walk();
    let may_wait = |op: &Op<'_>| op.waits() || matches!(op.name(), "simt.call" | "simt.foreign");
    let last_wait = ops.iter().rposition(may_wait);
    for (position, &op) in ops.iter().enumerate().filter(|(_, op)| op.name() == "simt.exit" && op.has_attr("redundant"))
    {
        let mut loops = op.ancestors().filter(|op| op.is_loop());
        if last_wait.is_none_or(|last| last < position && !loops.any(|around| around.walk().iter().any(may_wait))) {
            op.erase();
        }
    }
}

/// An approximate `x / sqrt(y)` is `x * rsqrt(y)`, which is one slow instruction instead of two.
fn divide_by_root(op: Op<'_>) {
    let View::Binary(BinaryOp::Div, dividend, divisor) = op.view() else { return };
    let root = divisor.defining_op().filter(|root| root.view() == View::Math(MathFn::Sqrt) && root.is_approx());
    if let Some(root) = root.filter(|_| op.is_approx() && divisor.users().len() == 1) {
        let b = Builder::before(op);
        let reciprocal = b.libdevice("rsqrtf", &root.operands(), &[Scalar::F32], 0)[0];
        op.replace_with(&[if dividend.constant() == Some(Const::Float(1.0)) {
            reciprocal
        } else {
            b.mul(dividend, reciprocal)
        }]);
        root.erase();
    }
}

/// Marks `op` as approximate, if the GPU has a fast `f32` form of it.
fn approximate(op: Op<'_>) {
    use MathFn::*;
    let has_fast_form = matches!(
        op.view(),
        View::Binary(BinaryOp::Div, ..)
            | View::Math(Sqrt | Exp | Exp2 | Log | Log2 | Log10 | Sin | Cos | Tan | Tanh | Pow)
    );
    if has_fast_form && op.result().scalar() == Some(Scalar::F32) {
        op.set_attr("approx", &Attr::Unit);
    }
}
