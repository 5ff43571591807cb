//! Fuses a product into the sums that use it.
//!
//! A product is fused only if it then disappears: every use is an addition or a subtraction in its own block.

use kdrv_dialects::{BinaryOp, Builder, Op, Scalar, UnaryOp, Value, View};

pub fn form(kernel: Op<'_>) {
    for sum in kernel.walk() {
        let View::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), lhs, rhs) = sum.view() else { continue };
        if !matches!(lhs.scalar(), Some(Scalar::F32 | Scalar::F64)) || lhs == rhs {
            continue;
        }
        let b = Builder::before(sum);
        let signed = |value| if op == BinaryOp::Sub { b.unary(UnaryOp::Neg, value) } else { value };
        let (product, fused) = match (fusable(lhs), fusable(rhs)) {
            (Some((product, x, y)), _) => (product, b.fma(x, y, signed(rhs))),
            (_, Some((product, x, y))) => (product, b.fma(signed(x), y, lhs)),
            _ => continue,
        };
        sum.replace_with(&[fused]);
        if !product.result().is_used() {
            product.erase();
        }
    }
}

fn fusable(value: Value<'_>) -> Option<(Op<'_>, Value<'_>, Value<'_>)> {
    let (View::Binary(BinaryOp::Mul, x, y), Some(product)) = (value.view(), value.defining_op()) else { return None };
    let absorbs = |user: &Op<'_>| {
        matches!(user.view(), View::Binary(BinaryOp::Add | BinaryOp::Sub, ..)) && user.parent_block() == value.block()
    };
    value.users().iter().all(absorbs).then_some((product, x, y))
}
