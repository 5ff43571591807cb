//! Numbers that are passed to a kernel by value.

use half::{bf16, f16};

use crate::Scalar;

/// A number of any scalar type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Number {
    scalar: Scalar,
    /// Each part's bits, zero-extended. Only a complex number has a second part.
    parts: [u64; 2],
}

impl Number {
    /// `value` as a `scalar`. It wraps into an integer type, and rounds into a floating-point one.
    pub fn from_int(scalar: Scalar, value: i128) -> Number {
        let bits = match scalar {
            Scalar::Bool => u64::from(value != 0),
            _ if scalar.is_integer() => value as u64 & (u64::MAX >> (64 - scalar.bits())),
            // Going through f64 would round twice.
            Scalar::F32 | Scalar::C64 => u64::from((value as f32).to_bits()),
            _ => return Number::from_float(scalar, value as f64),
        };
        Number { scalar, parts: [bits, 0] }
    }

    /// `value` as a `scalar`. It is truncated and then wraps into an integer type, and rounds into any other.
    pub fn from_float(scalar: Scalar, value: f64) -> Number {
        Number::from_complex(scalar, value, 0.0)
    }

    /// `real + imaginary * 1j` as a `scalar`. A type that is not complex takes the real part.
    pub fn from_complex(scalar: Scalar, real: f64, imaginary: f64) -> Number {
        let single = |value: f64| u64::from((value as f32).to_bits());
        let parts = match scalar {
            Scalar::Bool => [u64::from(real != 0.0), 0],
            Scalar::F16 => [f16::from_f32(round_to_odd(real)).to_bits().into(), 0],
            Scalar::BF16 => [bf16::from_f32(round_to_odd(real)).to_bits().into(), 0],
            Scalar::F32 => [single(real), 0],
            Scalar::F64 => [real.to_bits(), 0],
            Scalar::C64 => [single(real), single(imaginary)],
            Scalar::C128 => [real.to_bits(), imaginary.to_bits()],
            _ => return Number::from_int(scalar, real as i128),
        };
        Number { scalar, parts }
    }

    /// The number's type.
    pub fn scalar(self) -> Scalar {
        self.scalar
    }

    /// The number converted to another type, as the constructors convert.
    pub fn cast(self, to: Scalar) -> Number {
        if to == self.scalar {
            return self;
        }
        let [first, second] = self.parts;
        let single = |bits: u64| f64::from(f32::from_bits(bits as u32));
        match self.scalar {
            Scalar::F16 => Number::from_float(to, f16::from_bits(first as u16).into()),
            Scalar::BF16 => Number::from_float(to, bf16::from_bits(first as u16).into()),
            Scalar::F32 | Scalar::C64 => Number::from_complex(to, single(first), single(second)),
            Scalar::F64 | Scalar::C128 => Number::from_complex(to, f64::from_bits(first), f64::from_bits(second)),
            signed if signed.is_signed() => {
                let unused = 64 - signed.bits();
                Number::from_int(to, ((first << unused) as i64 >> unused).into())
            }
            _ => Number::from_int(to, first.into()),
        }
    }

    /// The kernel parameters that carry the number.
    pub(crate) fn parts(&self) -> &[u64] {
        &self.parts[..1 + usize::from(self.scalar.is_complex())]
    }
}

/// Narrows so that a second rounding, to a 16-bit type, gives what a single one would have.
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value || !nearest.is_finite() {
        return nearest;
    }
    let toward_zero = nearest.to_bits() - u32::from(f64::from(nearest).abs() > value.abs());
    f32::from_bits(toward_zero | 1)
}

/// A Rust type that is laid out as a [`Scalar`] is, and for which every bit pattern is a value.
pub trait Element: Copy + Default + sealed::Sealed {
    /// The matching scalar type.
    const SCALAR: Scalar;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! elements {
    ($($rust:ty => $scalar:ident, $bits:expr;)*) => {$(
        impl sealed::Sealed for $rust {}

        impl Element for $rust {
            const SCALAR: Scalar = Scalar::$scalar;
        }

        impl From<$rust> for Number {
            fn from(value: $rust) -> Number {
                Number { scalar: Scalar::$scalar, parts: [$bits(value).into(), 0] }
            }
        }
    )*};
}

elements! {
    i8 => I8, i8::cast_unsigned;
    i16 => I16, i16::cast_unsigned;
    i32 => I32, i32::cast_unsigned;
    i64 => I64, i64::cast_unsigned;
    u8 => U8, u8::from;
    u16 => U16, u16::from;
    u32 => U32, u32::from;
    u64 => U64, u64::from;
    f32 => F32, f32::to_bits;
    f64 => F64, f64::to_bits;
}

impl From<bool> for Number {
    fn from(value: bool) -> Number {
        Number::from_int(Scalar::Bool, value.into())
    }
}
