//! `literals="weak"`: as in NumPy 2, a Python number takes the type of what it meets.
//!
//! Under that option, an int64 or a float64 whose value is known is a Python number. Any other is made an op first.

use kdrv_dialects::{Const, Scalar};

use super::Emitter;
use super::value::{Leaf, Number, Value};
use crate::host;
use crate::object::Object;
use crate::syntax::BinOp;

/// The functions whose arguments meet, beside NumPy's.
const MIXING: [&str; 13] = [
    "builtins.min",
    "builtins.max",
    "builtins.divmod",
    "builtins.complex",
    "math.atan2",
    "math.hypot",
    "math.copysign",
    "math.fmod",
    "math.remainder",
    "math.nextafter",
    "math.pow",
    "cuda.fma",
    "cuda.selp",
];

impl<'m> Emitter<'_, 'm> {
    pub(super) fn is_weak(&self, number: Number<'m>) -> bool {
        match number.leaf {
            Leaf::Known(ty, _) => self.unit.options.weak_literals && matches!(ty, Scalar::I64 | Scalar::F64),
            Leaf::Ir(value) => self.complex_literals.borrow().contains(&value),
        }
    }

    /// `value` with a type of its own, as a cast or a NumPy scalar has.
    pub(super) fn strong(&self, value: Value<'m>) -> Value<'m> {
        match value {
            Value::Number(number) if self.is_weak(number) && number.ty.is_complex() => {
                let b = self.b();
                Number::of(b.complex(self.real(number).emit(b), self.imag(number).emit(b))).into()
            }
            Value::Number(number) if self.is_weak(number) => Number::of(number.emit(self.b())).into(),
            other => other,
        }
    }

    /// `number` where it meets `other`.
    pub(super) fn adapted(&self, number: Number<'m>, other: Number<'m>) -> Number<'m> {
        let is_single = matches!(other.ty, Scalar::F16 | Scalar::BF16 | Scalar::F32 | Scalar::C64);
        match number.ty {
            _ if !self.is_weak(number) || self.is_weak(other) => number,
            Scalar::C128 if is_single => self.cast(number, Scalar::C64),
            _ if is_single => self.cast(number, other.ty),
            _ if other.ty == Scalar::U64 && number.as_int().is_some_and(|value| value >= 0) => {
                self.cast(number, other.ty)
            }
            _ => number,
        }
    }

    /// Each of two values where they meet.
    pub(super) fn adapted_pair(&self, a: &Value<'m>, b: &Value<'m>) -> [Value<'m>; 2] {
        match (a, b) {
            (Value::Number(a), Value::Number(b)) => [self.adapted(*a, *b).into(), self.adapted(*b, *a).into()],
            _ => [a.clone(), b.clone()],
        }
    }

    pub(super) fn adapt_literal_arguments(&self, path: &str, values: &mut [Value<'m>]) {
        if !self.unit.options.weak_literals || !(MIXING.contains(&path) || path.starts_with("numpy.")) {
            return;
        }
        let operands = values.get_mut(usize::from(path == "cuda.selp")..).unwrap_or_default();
        let numbers =
            operands.iter().filter_map(|value| if let Value::Number(number) = value { Some(*number) } else { None });
        let Some(widest) = numbers.filter(|number| !self.is_weak(*number)).max_by_key(|number| number.ty.bytes())
        else {
            return;
        };
        for value in operands {
            if let Value::Number(number) = value {
                *number = self.adapted(*number, widest);
            }
        }
    }

    /// Arithmetic on Python's numbers gives another.
    pub(super) fn literal_arithmetic(&self, op: BinOp, a: Number<'m>, b: Number<'m>) -> Option<Number<'m>> {
        match host::binary(op, &self.literal(a)?, &self.literal(b)?)? {
            Object::Float(value) if op != BinOp::Pow || a.ty.is_float() || b.ty.is_float() => {
                Some(Number::known(Scalar::F64, Const::Float(value)))
            }
            _ => None,
        }
    }

    /// The Python number that a weak int or float is.
    pub(super) fn literal(&self, number: Number<'m>) -> Option<Object> {
        self.is_weak(number).then(|| number.as_object()).flatten()
    }
}
