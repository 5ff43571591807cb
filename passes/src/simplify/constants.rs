//! Computes operations on constants.
//!
//! It leaves alone whatever the device might do differently: NaN, denormals, conversions out of range, 16-bit floats.

use kdrv_dialects::{BinaryOp, Builder, Const, Op, Scalar, UnaryOp, Value, View};

use crate::analysis::Range;

pub fn fold<'m>(op: Op<'m>, view: View<'m>) -> Option<Value<'m>> {
    if !matches!(view, View::Unary(..) | View::Binary(..) | View::Cmp(..) | View::Cast(_)) {
        return None;
    }
    let ty = op.result().scalar().filter(|ty| !ty.is_complex())?;
    Some(Builder::before(op).constant(ty, compute(view, ty, ty == Scalar::F32 && op.is_approx(), plain)?))
}

/// The result, before it is converted to `ty`, given what `known` says of the operands.
pub fn compute<'m>(
    view: View<'m>,
    ty: Scalar,
    is_approx: bool,
    mut known: impl FnMut(Value<'m>) -> Option<Const>,
) -> Option<Const> {
    match view {
        View::Unary(unary_op, operand) => unary(unary_op, known(operand)?, ty),
        View::Binary(binary_op, lhs, rhs) => match (known(lhs)?, known(rhs)?) {
            (Const::Int(a), Const::Int(b)) => integer(binary_op, a, b, ty).map(Const::Int),
            (Const::Float(a), Const::Float(b)) if !is_approx => float(binary_op, a, b, ty).map(Const::Float),
            _ => None,
        },
        View::Cmp(predicate, lhs, rhs) => match (known(lhs)?, known(rhs)?) {
            (Const::Int(a), Const::Int(b)) => Some(Const::Int(predicate.holds(a, b).into())),
            (Const::Float(a), Const::Float(b)) => Some(Const::Int(predicate.holds(a, b).into())),
            _ => None,
        },
        View::Cast(operand) => cast(known(operand)?, ty),
        _ => None,
    }
}

fn plain(value: Value<'_>) -> Option<Const> {
    value.constant().filter(|constant| match *constant {
        Const::Int(_) => true,
        Const::Float(real) => value.scalar().is_some_and(|ty| is_plain(real, ty)),
    })
}

fn is_plain(real: f64, ty: Scalar) -> bool {
    !real.is_nan() && (ty != Scalar::F32 || real == 0.0 || real.abs() >= f32::MIN_POSITIVE.into())
}

fn unary(op: UnaryOp, operand: Const, ty: Scalar) -> Option<Const> {
    Some(match (op, operand) {
        (UnaryOp::Neg, Const::Int(whole)) => Const::Int(-whole),
        (UnaryOp::Abs, Const::Int(whole)) => Const::Int(whole.abs()),
        (UnaryOp::Not, Const::Int(whole)) => Const::Int(if ty == Scalar::Bool { 1 - whole } else { !whole }),
        (UnaryOp::Neg, Const::Float(real)) => Const::Float(-real),
        (UnaryOp::Abs, Const::Float(real)) => Const::Float(real.abs()),
        (UnaryOp::Not, Const::Float(_)) => return None,
    })
}

/// The result, before it wraps to `ty`.
fn integer(op: BinaryOp, a: i128, b: i128, ty: Scalar) -> Option<i128> {
    let shift = (b as u32).min(ty.bits());
    let quotient = || if b < 0 { (-a).div_euclid(-b) } else { a.div_euclid(b) };
    Some(match op {
        BinaryOp::Add => a + b,
        BinaryOp::Sub => a - b,
        BinaryOp::Mul => a.wrapping_mul(b),
        BinaryOp::FloorDiv | BinaryOp::Mod if b == 0 => 0,
        BinaryOp::FloorDiv => quotient(),
        BinaryOp::Mod => a - quotient() * b,
        BinaryOp::Min => a.min(b),
        BinaryOp::Max => a.max(b),
        BinaryOp::And => a & b,
        BinaryOp::Or => a | b,
        BinaryOp::Xor => a ^ b,
        BinaryOp::Shl => a << shift,
        BinaryOp::Shr => a >> shift,
        BinaryOp::Div => return None,
    })
}

/// An `f64` has enough digits that rounding its result to `f32` gives the `f32` operation's.
fn float(op: BinaryOp, a: f64, b: f64, ty: Scalar) -> Option<f64> {
    let result = match op {
        _ if ty.bits() < 32 => return None,
        BinaryOp::Add => a + b,
        BinaryOp::Sub => a - b,
        BinaryOp::Mul => a * b,
        BinaryOp::Div => a / b,
        _ => return None,
    };
    is_plain(result, ty).then_some(result)
}

fn cast(operand: Const, ty: Scalar) -> Option<Const> {
    match operand {
        Const::Float(real) if ty.is_integer() => Range::of(ty).contains(real as i128).then_some(operand),
        Const::Float(real) => is_plain(real, ty).then_some(operand),
        Const::Int(whole) => (!ty.is_float() || ty.bits() >= 32 || whole.abs() < 1 << 53).then_some(operand),
    }
}
