//! Floats as a fraction and a power of two, in which form no product on the way overflows or underflows.

use kdrv_dialects::{BinaryOp, Builder, Scalar, Value};

/// How `f32` or `f64` is stored.
#[derive(Clone, Copy)]
pub struct Format {
    /// The integer of its width.
    pub word: Scalar,
    /// The bits of the fraction, with the one that is not stored.
    pub precision: i64,
    pub bias: i64,
}

impl Format {
    pub const SINGLE: Format = Format { word: Scalar::I32, precision: 24, bias: 127 };
    pub const DOUBLE: Format = Format { word: Scalar::I64, precision: 53, bias: 1023 };

    /// That of a float, or of a complex number's parts.
    pub fn of(ty: Scalar) -> Option<Format> {
        match ty {
            Scalar::F32 | Scalar::C64 => Some(Format::SINGLE),
            Scalar::F64 | Scalar::C128 => Some(Format::DOUBLE),
            _ => None,
        }
    }

    /// The bits of a float's exponent, as a `word`.
    pub fn field<'m>(self, b: Builder<'m>, float: Value<'m>) -> Value<'m> {
        let moved = b.binary(BinaryOp::Shr, b.bitcast(float, self.word), b.int(self.word, self.precision - 1));
        b.and(moved, b.int(self.word, 2 * self.bias + 1))
    }

    /// A fraction near 1, and its exponent as an `si64`. Zeros, infinities and NaN are their own fractions.
    pub fn split<'m>(self, b: Builder<'m>, value: Value<'m>) -> [Value<'m>; 2] {
        let field = |part| b.cast(self.field(b, part), Scalar::I32);
        let field = match value.element().is_complex() {
            true => b.binary(BinaryOp::Max, field(b.real(value)), field(b.imag(value))),
            false => field(value),
        };
        let exponent = within(b, b.sub(field, b.int(Scalar::I32, self.bias)), self.bias - 1);
        [self.scaled(b, value, b.sub(b.int(Scalar::I32, 0), exponent)), b.cast(exponent, Scalar::I64)]
    }

    /// `value * 2^exponent`, in two steps, as that power may be no float.
    /// An exponent past two such steps takes any fraction out of range as it is.
    pub fn join<'m>(self, b: Builder<'m>, value: Value<'m>, exponent: Value<'m>) -> Value<'m> {
        let exponent = b.cast(within(b, exponent, 2 * (self.bias - 1)), Scalar::I32);
        let half = b.binary(BinaryOp::Shr, exponent, b.int(Scalar::I32, 1));
        self.scaled(b, self.scaled(b, value, half), b.sub(exponent, half))
    }

    /// The exponent is an `si32`, and that of a normal float.
    fn scaled<'m>(self, b: Builder<'m>, value: Value<'m>, exponent: Value<'m>) -> Value<'m> {
        let field = b.cast(b.add(exponent, b.int(Scalar::I32, self.bias)), self.word);
        let bits = b.binary(BinaryOp::Shl, field, b.int(self.word, self.precision - 1));
        let scale = |part: Value<'m>| b.mul(part, b.bitcast(bits, part.element()));
        if value.element().is_complex() { b.complex(scale(b.real(value)), scale(b.imag(value))) } else { scale(value) }
    }
}

/// The integer, brought into `-most..=most`.
fn within<'m>(b: Builder<'m>, number: Value<'m>, most: i64) -> Value<'m> {
    let [least, most] = [-most, most].map(|bound| b.int(number.element(), bound));
    b.binary(BinaryOp::Min, b.binary(BinaryOp::Max, number, least), most)
}
