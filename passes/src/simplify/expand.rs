//! Writes compound operations in terms of simple ones, so that the optimiser and the lowering know only those.

use kdrv_dialects::{Attr, BinaryOp, Builder, MathFn, Op, Predicate, Scalar, Type, UnaryOp, Value, View};

use super::complex;

pub fn expand<'m>(op: Op<'m>, view: View<'m>) -> Option<Value<'m>> {
    let b = Builder::before(op);
    match view {
        View::In => {
            let operands = op.operands();
            let equal = operands[1..].iter().map(|&candidate| b.cmp(Predicate::Eq, operands[0], candidate));
            Some(equal.reduce(|any, next| b.or(any, next)).unwrap_or_else(|| b.bool(false)))
        }
        View::Powi(base, exponent) => Some(power(b, base, exponent, base.scalar()?)),
        View::Binary(binary_op @ (BinaryOp::FloorDiv | BinaryOp::Mod), lhs, rhs) if lhs.scalar()?.is_float() => {
            let (quotient, remainder) = float_divmod(b, lhs, rhs, lhs.scalar()?);
            Some(if binary_op == BinaryOp::Mod { remainder } else { quotient })
        }
        View::Cmp(predicate, lhs, rhs) if lhs.ty() != rhs.ty() => Some(match lhs.scalar()? {
            Scalar::I64 => compare_mixed(b, predicate, lhs, rhs),
            _ => compare_mixed(b, predicate.swapped(), rhs, lhs),
        }),
        View::Other => adopt(b, op),
        _ => complex::expand(op, view),
    }
}

/// The `num` form of what MLIR's own passes write when they rewrite `scf`.
fn adopt<'m>(b: Builder<'m>, op: Op<'m>) -> Option<Value<'m>> {
    let logical =
        |binary_op| (op.result().ty() == Type::BOOL).then(|| b.binary(binary_op, op.operand(0), op.operand(1)));
    match op.name() {
        "arith.andi" => logical(BinaryOp::And),
        "arith.ori" => logical(BinaryOp::Or),
        "arith.xori" => logical(BinaryOp::Xor),
        "arith.select" if op.operand(0).ty() == Type::BOOL => {
            Some(b.select(op.operand(0), op.operand(1), op.operand(2)))
        }
        "arith.constant" => match op.attr("value")? {
            Attr::Int(value, Type::BOOL) => Some(b.bool(value != 0)),
            Attr::Float(value, ty) => Some(b.float(ty, value)),
            _ => None,
        },
        "ub.poison" => Some(b.int(op.result().scalar()?, 0)),
        _ => None,
    }
}

fn compare_mixed<'m>(b: Builder<'m>, predicate: Predicate, signed: Value<'m>, unsigned: Value<'m>) -> Value<'m> {
    let negative = b.cmp(Predicate::Lt, signed, b.i64(0));
    b.select(negative, b.bool(predicate.holds(-1, 0)), b.cmp(predicate, b.cast(signed, Scalar::U64), unsigned))
}

fn power<'m>(b: Builder<'m>, base: Value<'m>, exponent: Value<'m>, ty: Scalar) -> Value<'m> {
    let one = b.int(ty, 1);
    let reciprocal = |value| match ty.is_integer() {
        true if ty.is_signed() => b.select(b.cmp(Predicate::Eq, b.unary(UnaryOp::Abs, base), one), value, b.int(ty, 0)),
        true => b.cast(b.cmp(Predicate::Eq, base, one), ty),
        false => b.binary(BinaryOp::Div, one, value),
    };
    if let Some(exponent) = exponent.int() {
        let (mut product, mut square) = (None, base);
        for bit in 0..128 - exponent.abs().leading_zeros() {
            if bit > 0 {
                square = b.mul(square, square);
            }
            if exponent.abs() >> bit & 1 == 1 {
                product = Some(product.map_or(square, |product| b.mul(product, square)));
            }
        }
        let product = product.unwrap_or(one);
        return if exponent < 0 { reciprocal(product) } else { product };
    }

    let is_signed = exponent.scalar().is_some_and(Scalar::is_signed);
    let magnitude = if is_signed { b.unary(UnaryOp::Abs, b.cast(exponent, Scalar::I64)) } else { exponent };
    let types = [ty.into(), ty.into(), Scalar::U64.into()];
    let (test, body) = (b.nested(&types), b.nested(&types));
    let more = test.cmp(Predicate::Ne, test.block().arguments()[2], test.int(Scalar::U64, 0));
    let [product, square, bits] = [0, 1, 2].map(|position| body.block().arguments()[position]);
    let low_bit = body.int(Scalar::U64, 1);
    let next = [
        body.select(body.cast(body.and(bits, low_bit), Scalar::Bool), body.mul(product, square), product),
        body.mul(square, square),
        body.binary(BinaryOp::Shr, bits, low_bit),
    ];
    let start = [one, base, b.cast(magnitude, Scalar::U64)];
    let product = b.while_(&start, (test.block(), &test.block().arguments()), more, (body.block(), &next))[0];
    match is_signed {
        true => b.select(b.cmp(Predicate::Lt, b.cast(exponent, Scalar::I64), b.i64(0)), reciprocal(product), product),
        false => product,
    }
}

/// Python's `divmod`, built on the exact remainder of truncating division. A zero divisor gives `a / b` and NaN.
fn float_divmod<'m>(b: Builder<'m>, lhs: Value<'m>, rhs: Value<'m>, ty: Scalar) -> (Value<'m>, Value<'m>) {
    let (zero, one) = (b.float(ty, 0.0), b.float(ty, 1.0));
    let truncated = b.math(MathFn::Fmod, &[lhs, rhs]);
    let signs_differ = b.binary(BinaryOp::Xor, b.cmp(Predicate::Lt, rhs, zero), b.cmp(Predicate::Lt, truncated, zero));
    let is_inexact = b.cmp(Predicate::Ne, truncated, zero);
    let steps_down = b.and(is_inexact, signs_differ);
    let remainder = b.select(steps_down, b.add(truncated, rhs), truncated);
    let remainder = b.select(is_inexact, remainder, b.math(MathFn::Copysign, &[zero, rhs]));

    let near = b.binary(BinaryOp::Div, b.sub(lhs, truncated), rhs);
    let near = b.select(steps_down, b.sub(near, one), near);
    let floor = b.math(MathFn::Floor, &[near]);
    let whole = b.select(b.cmp(Predicate::Gt, b.sub(near, floor), b.float(ty, 0.5)), b.add(floor, one), floor);
    let ratio = b.binary(BinaryOp::Div, lhs, rhs);
    let whole = b.select(b.cmp(Predicate::Eq, near, zero), b.math(MathFn::Copysign, &[zero, ratio]), whole);
    (b.select(b.cmp(Predicate::Eq, rhs, zero), ratio, whole), remainder)
}
