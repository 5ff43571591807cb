//! Runs a map's body on the cells that are known, to learn whether it gives 0.
//!
//! It says nothing unless the device must agree, so a math function is known only where its value is exact.

use std::collections::{HashMap, HashSet};

use kdrv_dialects::{BinaryOp, Block, Const, MathFn, Op, Scalar, UnaryOp, Value, View};

/// A number: its real part, and its imaginary part. Integers are known only while they are small enough to be exact.
pub type Known = (f64, f64);
pub const ZERO: Known = (0.0, 0.0);

const EXACT_INTEGERS: f64 = (1u64 << 53) as f64;

pub fn evaluate(map: Op<'_>, cells: &[Option<Known>]) -> Option<Known> {
    let given = map.body().arguments().into_iter().zip(cells).filter_map(|(argument, cell)| Some((argument, (*cell)?)));
    run(map.body(), &mut given.collect())[0]
}

/// For each operand of a map, whether something in its body is divided by a value that depends on it.
pub fn divisors(map: Op<'_>) -> Vec<bool> {
    let is_divisor = |argument| {
        let (mut pending, mut seen): (Vec<Value<'_>>, _) = (vec![argument], HashSet::new());
        while let Some(value) = pending.pop() {
            for user in value.users() {
                if matches!(user.view(), View::Binary(BinaryOp::Div, _, divisor) if divisor == value) {
                    return true;
                }
                let giver = if user.name() == "scf.yield" { user.parent_op() } else { Some(user) };
                pending.extend(giver.into_iter().flat_map(Op::results).filter(|&result| seen.insert(result)));
            }
        }
        false
    };
    map.body().arguments().into_iter().map(is_divisor).collect()
}

fn run<'m>(block: Block<'m>, known: &mut HashMap<Value<'m>, Known>) -> Vec<Option<Known>> {
    for op in block.body() {
        let results = match op.view() {
            View::If(condition) => {
                let arm = known.get(&condition).and_then(|holds| op.blocks().get(usize::from(*holds == ZERO)).copied());
                arm.map_or(Vec::new(), |arm| run(arm, known))
            }
            _ => match op.results()[..] {
                [result] => vec![result.scalar().and_then(|ty| rounded(apply(op, ty, known)?, ty))],
                _ => Vec::new(),
            },
        };
        known.extend(op.results().into_iter().zip(results).filter_map(|(result, number)| Some((result, number?))));
    }
    block.yielded().iter().map(|value| known.get(value).copied()).collect()
}

fn apply<'m>(op: Op<'m>, ty: Scalar, known: &HashMap<Value<'m>, Known>) -> Option<Known> {
    let whole = |value| known.get(&value).copied();
    let real = |value| whole(value).filter(|number| number.1 == 0.0).map(|number| number.0);
    let is_exact = !ty.is_float() && !ty.is_complex();
    let number = match op.view() {
        View::Constant(Const::Int(whole)) => whole as f64,
        View::Constant(Const::Float(real)) => real,
        View::Select(holds, one, other) => {
            // Zeros agree only with their signs.
            let bits = |value| whole(value).map(|(re, im)| (re.to_bits(), im.to_bits()));
            let agreed = || whole(one).filter(|_| bits(one) == bits(other));
            return real(holds).map_or_else(agreed, |holds| whole(if holds != 0.0 { one } else { other }));
        }
        View::Complex(re, im) => return Some((real(re)?, real(im)?)),
        View::Real(value) => whole(value)?.0,
        View::Imag(value) => whole(value)?.1,
        View::Cast(value) if ty == Scalar::Bool => (whole(value)? != ZERO).into(),
        View::Cast(value) if is_exact => real(value)?.trunc(),
        View::Cast(value) if ty.is_complex() => return whole(value),
        View::Cast(value) => whole(value)?.0,
        View::Bitcast(value) => real(value).filter(|number| number.to_bits() == 0)?,
        View::Cmp(predicate, lhs, rhs) => predicate.holds(real(lhs)?, real(rhs)?).into(),
        View::Unary(UnaryOp::Neg, value) => return whole(value).map(|(re, im)| (-re, -im)),
        View::Unary(UnaryOp::Abs, value) => real(value)?.abs(),
        View::Unary(UnaryOp::Not, value) => f64::from(if ty == Scalar::Bool { 1 } else { -1 }) - real(value)?,
        View::Binary(BinaryOp::And | BinaryOp::Mul, lhs, rhs)
            if is_exact && [lhs, rhs].map(real).contains(&Some(0.0)) =>
        {
            0.0
        }
        View::Binary(BinaryOp::Shl | BinaryOp::Shr | BinaryOp::FloorDiv | BinaryOp::Mod, lhs, _) if is_exact => {
            real(lhs).filter(|&number| number == 0.0)?
        }
        View::Binary(binary_op, lhs, rhs) if ty.is_complex() => {
            let is_closed = matches!(binary_op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul);
            return (is_closed && whole(lhs)? == ZERO && whole(rhs)? == ZERO).then_some(ZERO);
        }
        View::Binary(binary_op, lhs, rhs) => binary(binary_op, real(lhs)?, real(rhs)?)?,
        View::Powi(base, exponent) => math(MathFn::Pow, real(base)?, real(exponent)?)?,
        View::Math(function) if !ty.is_complex() => {
            math(function, real(op.operand(0))?, real(op.operand(function.arity() - 1))?)?
        }
        _ => return None,
    };
    Some((number, 0.0))
}

fn binary(op: BinaryOp, a: f64, b: f64) -> Option<f64> {
    Some(match op {
        BinaryOp::Add => a + b,
        BinaryOp::Sub => a - b,
        BinaryOp::Mul => a * b,
        BinaryOp::Div => a / b,
        BinaryOp::Min => a.min(b),
        BinaryOp::Max => a.max(b),
        BinaryOp::And => (a as i64 & b as i64) as f64,
        BinaryOp::Or => (a as i64 | b as i64) as f64,
        BinaryOp::Xor => (a as i64 ^ b as i64) as f64,
        BinaryOp::FloorDiv if a == 0.0 && b.abs() > 0.0 => a / b,
        BinaryOp::Mod if a == 0.0 && b.abs() > 0.0 => 0f64.copysign(b),
        _ => return None,
    })
}

fn math(function: MathFn, x: f64, y: f64) -> Option<f64> {
    use MathFn::*;
    Some(match function {
        Floor => x.floor(),
        Ceil => x.ceil(),
        Trunc => x.trunc(),
        Rint => x.round_ties_even(),
        Copysign if !y.is_nan() => x.copysign(y),
        Log | Log2 | Log10 | Acos | Acosh if x == 1.0 => 0.0,
        Sqrt if x == 1.0 => 1.0,
        _ if x != 0.0 => return None,
        Sqrt | Cbrt | Expm1 | Log1p | Sin | Tan | Asin | Atan | Sinh | Tanh | Asinh | Atanh | Erf => x,
        Exp | Exp2 | Cos | Cosh | Erfc => 1.0,
        Pow if y > 0.0 => x.powf(y),
        Atan2 if y > 0.0 || y.to_bits() == 0 => x,
        Fmod | Remainder if y.abs() > 0.0 => x,
        Hypot if y == 0.0 => 0.0,
        _ => return None,
    })
}

/// The number as a value of this type, unless it would wrap, be flushed, or be rounded to 16 bits.
fn rounded((re, im): Known, ty: Scalar) -> Option<Known> {
    if !ty.is_float() && !ty.is_complex() {
        let end = 2f64.powi(ty.bits() as i32 - i32::from(ty.is_signed())).min(EXACT_INTEGERS);
        let least = if ty.is_signed() { 1.0 - end } else { 0.0 };
        return (least..end).contains(&re).then_some((re + 0.0, 0.0));
    }
    let part = |number: f64| match ty {
        Scalar::F64 | Scalar::C128 => Some(number),
        Scalar::F32 | Scalar::C64 => Some(number as f32).filter(|single| !single.is_subnormal()).map(f64::from),
        _ => (number.abs() <= 64.0 && (number * 4.0).fract() == 0.0).then_some(number),
    };
    Some((part(re)?, part(im)?))
}
