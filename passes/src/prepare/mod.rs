//! Settles what a kernel computes, once, for all of its variants.
//!
//! Afterwards there are no calls, the approximate operations are marked, and the fused multiply-adds are formed. No
//! later pass may change a rounding, so the variants agree bit for bit. Needs: nothing from the launch.

mod fma;
mod inline;

use kdrv_dialects::{Attr, BinaryOp, MathFn, Module, Op, Scalar, View};

use crate::kernel::Kernel;
use crate::simplify::simplify;
use crate::{PassContext, Result};

/// With `fastmath`, every kernel is treated as if it had asked for it.
pub fn prepare(module: &mut Module, _context: &mut PassContext, fastmath: bool) -> Result {
    module.sweep();
    for mut kernel in Kernel::all(module)? {
        kernel.entry.options.fastmath |= fastmath;
        inline::inline_calls(kernel.op)?;
        simplify(kernel.op);
        if kernel.entry.options.fastmath {
            kernel.op.walk().into_iter().for_each(approximate);
        }
        if kernel.entry.options.fma {
            fma::form(kernel.op);
        }
        kernel.entry.written = kernel.find_written();
        kernel.op.set_entry(&kernel.entry);
    }
    module.body().ops().into_iter().filter(|op| op.name() == "simt.func").for_each(Op::erase);
    module.sweep();
    Ok(())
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
