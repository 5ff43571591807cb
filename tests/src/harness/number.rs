//! Python's arithmetic on 128-bit integers and doubles, and the conversions to and from array elements.

use std::{cmp::Ordering, fmt};

use half::{bf16, f16};
use kdrv_runtime::Scalar;
use ruff_python_ast::Operator;

use super::Outcome;

#[derive(Clone, Copy, Debug)]
pub enum Number {
    Bool(bool),
    Int(i128),
    Float(f64),
}

impl Number {
    pub fn float(self) -> f64 {
        match self {
            Self::Bool(value) => u8::from(value).into(),
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    pub fn whole(self) -> Option<i128> {
        match self {
            Self::Bool(value) => Some(value.into()),
            Self::Int(value) => Some(value),
            Self::Float(_) => None,
        }
    }

    pub fn is_true(self) -> bool {
        self.float() != 0.0
    }

    /// Exact, as in Python, even between an integer and a float.
    pub fn compare(self, other: Self) -> Option<Ordering> {
        let exact = |number: Self| number.whole().unwrap_or(number.float() as i128);
        Some(self.float().partial_cmp(&other.float())?.then(exact(self).cmp(&exact(other))))
    }

    pub fn binary(self, op: Operator, other: Self) -> Outcome<Self> {
        let result = match (self, other, self.whole().zip(other.whole())) {
            (Self::Bool(a), Self::Bool(b), _)
                if matches!(op, Operator::BitAnd | Operator::BitOr | Operator::BitXor) =>
            {
                on_integers(a.into(), op, b.into()).map(|bit| Self::Bool(bit != 0))
            }
            (.., Some((a, b))) if op != Operator::Div && (op != Operator::Pow || b >= 0) => {
                on_integers(a, op, b).map(Self::Int)
            }
            _ => on_floats(self.float(), op, other.float()).map(Self::Float),
        };
        result.ok_or_else(|| format!("`{self} {} {other}` has no value in 128 bits", op.as_str()))
    }

    /// Floats round, integers wrap, and a float that an integer type cannot hold is an error.
    pub fn convert(self, to: Scalar) -> Outcome<Self> {
        Ok(match (to, self) {
            (Scalar::Bool, _) => Self::Bool(self.is_true()),
            (Scalar::F64, _) => Self::Float(self.float()),
            (Scalar::F32, Self::Int(value)) => Self::Float((value as f32).into()),
            (Scalar::F32, _) => Self::Float((self.float() as f32).into()),
            (Scalar::F16, _) => Self::Float(round_to(self.float(), 11, -24, f16::MAX.into())),
            (Scalar::BF16, _) => Self::Float(round_to(self.float(), 8, -133, bf16::MAX.into())),
            _ if to.is_integer() => {
                let (value, unused) = (self.whole().unwrap_or(self.float() as i128), 128 - to.bits());
                let wrapped = if to.is_signed() { value << unused >> unused } else { value & ((1 << to.bits()) - 1) };
                if matches!(self, Self::Float(float) if float.is_nan() || wrapped != value) {
                    return Err(format!("{to} cannot hold {self}"));
                }
                Self::Int(wrapped)
            }
            _ => return Err(format!("scripts have no {to} values")),
        })
    }

    pub fn encode(self, as_type: Scalar) -> Outcome<Vec<u8>> {
        let value = self.convert(as_type)?;
        let bits = match as_type {
            Scalar::F16 => f16::from_f64(value.float()).to_bits().into(),
            Scalar::BF16 => bf16::from_f64(value.float()).to_bits().into(),
            Scalar::F32 => (value.float() as f32).to_bits().into(),
            _ => value.whole().unwrap_or(value.float().to_bits().into()),
        };
        Ok(bits.to_le_bytes()[..as_type.bytes()].to_vec())
    }

    pub fn decode(bytes: &[u8], as_type: Scalar) -> Self {
        let bits = bytes[..as_type.bytes()].iter().rfold(0, |bits, &byte| bits << 8 | i128::from(byte));
        match as_type {
            // Any other byte stays an integer, so that it matches neither `True` nor `False`.
            Scalar::Bool if bits <= 1 => Self::Bool(bits == 1),
            Scalar::F16 => Self::Float(f16::from_bits(bits as u16).into()),
            Scalar::BF16 => Self::Float(bf16::from_bits(bits as u16).into()),
            Scalar::F32 => Self::Float(f32::from_bits(bits as u32).into()),
            Scalar::F64 => Self::Float(f64::from_bits(bits as u64)),
            _ if as_type.is_signed() => Self::Int(bits << (128 - as_type.bits()) >> (128 - as_type.bits())),
            _ => Self::Int(bits),
        }
    }

    /// Whether the two are the same value: any NaN is any other, and the two zeros differ.
    pub fn is(self, other: Self) -> bool {
        match (self, other) {
            (Self::Float(a), Self::Float(b)) => a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan()),
            _ => self.whole() == other.whole(),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => f.write_str(if *value { "True" } else { "False" }),
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
        }
    }
}

fn on_integers(a: i128, op: Operator, b: i128) -> Option<i128> {
    let floor_remainder = || a.checked_rem(b).map(|r| if r != 0 && (r < 0) != (b < 0) { r + b } else { r });
    match op {
        Operator::Add => a.checked_add(b),
        Operator::Sub => a.checked_sub(b),
        Operator::Mult => a.checked_mul(b),
        Operator::Mod => floor_remainder(),
        Operator::FloorDiv => Some((a - floor_remainder()?) / b),
        Operator::Pow => a.checked_pow(b.try_into().ok()?),
        Operator::LShift => a.checked_mul(2i128.checked_pow(b.try_into().ok()?)?),
        Operator::RShift => (b >= 0).then(|| a >> b.min(127)),
        Operator::BitAnd => Some(a & b),
        Operator::BitOr => Some(a | b),
        Operator::BitXor => Some(a ^ b),
        Operator::Div | Operator::MatMult => None,
    }
}

/// Division by zero gives what IEEE 754 says, as it does in NumPy.
fn on_floats(a: f64, op: Operator, b: f64) -> Option<f64> {
    let floor_remainder = match a % b {
        0.0 => 0f64.copysign(b),
        r if (r < 0.0) != (b < 0.0) => r + b,
        r => r,
    };
    Some(match op {
        Operator::Add => a + b,
        Operator::Sub => a - b,
        Operator::Mult => a * b,
        Operator::Div => a / b,
        Operator::Mod => floor_remainder,
        Operator::FloorDiv if b == 0.0 => a / b,
        Operator::FloorDiv => {
            let borrowed = a % b != 0.0 && (a % b < 0.0) != (b < 0.0);
            (((a - a % b) / b).round() - f64::from(u8::from(borrowed))).copysign(a / b)
        }
        Operator::Pow => a.powf(b),
        _ => return None,
    })
}

/// Rounds once, to `digits` significant bits and to a multiple of `2 ** least_exponent`.
fn round_to(value: f64, digits: i32, least_exponent: i32, greatest: f64) -> f64 {
    let unit = libm::ldexp(1.0, (libm::frexp(value).1 - digits).max(least_exponent));
    let rounded = (value / unit).round_ties_even() * unit;
    if rounded.abs() > greatest { f64::INFINITY.copysign(value) } else { rounded }
}
