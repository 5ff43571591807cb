//! Python's own arithmetic, for literals and for the globals of a file. `None` means that the result is not known.

use std::cmp::Ordering;

use half::f16;
use kdrv_runtime::Scalar;

use crate::object::Object;
use crate::syntax::{BinOp, Relation, UnOp};

/// No kernel could use a longer tuple, and repetition would otherwise exhaust memory.
const MAX_TUPLE: usize = 1 << 16;

pub fn int(object: &Object) -> Option<i128> {
    match *object {
        Object::Bool(value) => Some(value.into()),
        Object::Int(value) => Some(value),
        _ => None,
    }
}

pub fn float(object: &Object) -> Option<f64> {
    match *object {
        Object::Float(value) => Some(value),
        _ => int(object).map(|value| value as f64),
    }
}

fn complex(object: &Object) -> Option<(f64, f64)> {
    match *object {
        Object::Complex(real, imag) => Some((real, imag)),
        _ => float(object).map(|real| (real, 0.0)),
    }
}

pub fn truth(object: &Object) -> Option<bool> {
    match object {
        Object::None => Some(false),
        Object::Str(text) => Some(!text.is_empty()),
        Object::Bytes(bytes) => Some(!bytes.is_empty()),
        Object::Tuple(items) | Object::NamedTuple(_, items) => Some(!items.is_empty()),
        Object::Typed(_, value) => truth(value),
        _ => complex(object).map(|value| value != (0.0, 0.0)),
    }
}

pub fn unary(op: UnOp, operand: &Object) -> Option<Object> {
    match (op, operand) {
        (UnOp::Not, _) => truth(operand).map(|value| Object::Bool(!value)),
        (UnOp::Plus, Object::Float(_) | Object::Complex(..)) => Some(operand.clone()),
        (UnOp::Minus, Object::Float(value)) => Some(Object::Float(-value)),
        (UnOp::Minus, Object::Complex(real, imag)) => Some(Object::Complex(-real, -imag)),
        (UnOp::Minus, Object::Typed(ty, value)) if ty.is_float() => typed(*ty, &unary(op, value)?),
        (UnOp::Plus, _) => int(operand).map(Object::Int),
        (UnOp::Minus, _) => int(operand)?.checked_neg().map(Object::Int),
        (UnOp::Invert, _) => int(operand).map(|value| Object::Int(!value)),
    }
}

pub fn binary(op: BinOp, left: &Object, right: &Object) -> Option<Object> {
    match (left, right) {
        (Object::Bool(a), Object::Bool(b)) if matches!(op, BinOp::And | BinOp::Or | BinOp::Xor) => {
            whole(op, (*a).into(), (*b).into()).map(|value| Object::Bool(value != 0))
        }
        (Object::Tuple(a), Object::Tuple(b)) if op == BinOp::Add && a.len() + b.len() <= MAX_TUPLE => {
            Some(Object::Tuple(a.iter().chain(b.iter()).cloned().collect()))
        }
        (Object::Str(a), Object::Str(b)) if op == BinOp::Add && a.len() + b.len() <= MAX_TUPLE => {
            Some(Object::Str(format!("{a}{b}").into()))
        }
        (Object::Tuple(items), count) | (count, Object::Tuple(items)) if op == BinOp::Mul => {
            let length = usize::try_from(int(count)?.max(0)).ok()?.checked_mul(items.len())?;
            (length <= MAX_TUPLE).then(|| Object::Tuple(items.iter().cycle().take(length).cloned().collect()))
        }
        (Object::Complex(..), _) | (_, Object::Complex(..)) => {
            let ((a, b), (c, d)) = (complex(left)?, complex(right)?);
            match op {
                BinOp::Add => Some(Object::Complex(a + c, b + d)),
                BinOp::Sub => Some(Object::Complex(a - c, b - d)),
                BinOp::Mul => Some(Object::Complex(a * c - b * d, a * d + b * c)),
                _ => None,
            }
        }
        _ => match (int(left), int(right)) {
            (Some(a), Some(b)) if op != BinOp::Div && (op != BinOp::Pow || b >= 0) => whole(op, a, b).map(Object::Int),
            _ => fractional(op, float(left)?, float(right)?).map(Object::Float),
        },
    }
}

/// An operator on integers that gives an integer.
pub fn whole(op: BinOp, a: i128, b: i128) -> Option<i128> {
    let rounded_up = || a.checked_rem(b).map(|rest| rest != 0 && (rest < 0) != (b < 0));
    match op {
        BinOp::Add => a.checked_add(b),
        BinOp::Sub => a.checked_sub(b),
        BinOp::Mul => a.checked_mul(b),
        BinOp::Div => None,
        BinOp::FloorDiv => Some(a.checked_div(b)? - i128::from(rounded_up()?)),
        BinOp::Mod => Some(a.checked_rem(b)? + if rounded_up()? { b } else { 0 }),
        BinOp::Pow => a.checked_pow(b.try_into().ok()?),
        BinOp::Shl => a.checked_mul(2i128.checked_pow(b.try_into().ok()?)?),
        BinOp::Shr => (b >= 0).then(|| a >> b.min(127)),
        BinOp::And => Some(a & b),
        BinOp::Or => Some(a | b),
        BinOp::Xor => Some(a ^ b),
    }
}

fn fractional(op: BinOp, a: f64, b: f64) -> Option<f64> {
    let rest = a % b;
    let rounded_up = rest != 0.0 && (rest < 0.0) != (b < 0.0);
    match op {
        BinOp::Add => Some(a + b),
        BinOp::Sub => Some(a - b),
        BinOp::Mul => Some(a * b),
        BinOp::Pow => Some(a.powf(b)).filter(|power| power.is_finite()),
        _ if b == 0.0 => None,
        BinOp::Div => Some(a / b),
        BinOp::Mod => Some((if rounded_up { rest + b } else { rest }).copysign(b)),
        BinOp::FloorDiv => Some(((a - rest) / b - f64::from(u8::from(rounded_up))).round().copysign(a / b)),
        _ => None,
    }
}

pub fn compare(relation: Relation, left: &Object, right: &Object) -> Option<bool> {
    let order: Option<Ordering> = match (left, right) {
        (Object::Str(a), Object::Str(b)) => a.partial_cmp(b),
        (Object::Bytes(a), Object::Bytes(b)) => a.partial_cmp(b),
        _ => match (int(left), int(right)) {
            (Some(a), Some(b)) => a.partial_cmp(&b),
            _ => float(left)?.partial_cmp(&float(right)?),
        },
    };
    Some(relation.holds(order))
}

/// `value` modulo the range of the integer type `ty`.
pub fn wrap(value: i128, ty: Scalar) -> i128 {
    let spare = 128 - ty.bits();
    if ty.is_signed() { (value << spare) >> spare } else { ((value << spare) as u128 >> spare) as i128 }
}

/// `numpy.float32(value)` and its kin.
pub fn typed(ty: Scalar, value: &Object) -> Option<Object> {
    let value = if let Object::Typed(_, inner) = value { inner } else { value };
    let narrow = |part: f64| f64::from(part as f32);
    let converted = match ty {
        Scalar::Bool => Object::Bool(truth(value)?),
        // Narrowing twice could round twice.
        Scalar::F16 => Object::Float(f16::from_f64(float(value).filter(|x| rounds_once_to_half(*x))?).to_f64()),
        Scalar::BF16 => return None,
        Scalar::F32 => Object::Float(narrow(float(value)?)),
        Scalar::F64 => Object::Float(float(value)?),
        Scalar::C64 => complex(value).map(|(real, imag)| Object::Complex(narrow(real), narrow(imag)))?,
        Scalar::C128 => complex(value).map(|(real, imag)| Object::Complex(real, imag))?,
        _ => Object::Int(truncated(value).filter(|value| wrap(*value, ty) == *value)?),
    };
    Some(Object::Typed(ty, Box::new(converted)))
}

/// Whether `value` is not so near the middle of two float16 values that the way through float32 could change sides.
fn rounds_once_to_half(value: f64) -> bool {
    let single = value as f32;
    f64::from(single) == value || f16::from_f32(single.next_up()) == f16::from_f32(single.next_down())
}

/// `int(value)`.
pub fn truncated(value: &Object) -> Option<i128> {
    int(value).or_else(|| float(value).filter(|value| value.abs() < 1e38).map(|value| value as i128))
}
