//! Formulas, written with Rust's operators. Each operation adds one `num` op.

use std::ops;

use kdrv_dialects::{self as ir, BinaryOp, Builder, MathFn, Predicate, Scalar, UnaryOp};

use crate::emit::value::Number;

/// A number, and the place where ops on it go.
#[derive(Clone, Copy)]
pub struct Term<'m> {
    pub b: Builder<'m>,
    pub value: ir::Value<'m>,
}

/// A term, or a literal that takes the type of the term beside it.
pub trait Operand<'m> {
    fn beside(self, other: Term<'m>) -> ir::Value<'m>;
}

impl<'m> Operand<'m> for Term<'m> {
    fn beside(self, _other: Term<'m>) -> ir::Value<'m> {
        self.value
    }
}

impl<'m> Operand<'m> for f64 {
    fn beside(self, other: Term<'m>) -> ir::Value<'m> {
        other.like(self).value
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident),+) => {$(
        impl<'m, R: Operand<'m>> ops::$trait<R> for Term<'m> {
            type Output = Self;
            fn $method(self, right: R) -> Self {
                self.binary(BinaryOp::$op, right)
            }
        }
    )+};
}

operators!(Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor);

impl ops::Neg for Term<'_> {
    type Output = Self;
    fn neg(self) -> Self {
        self.with(self.b.unary(UnaryOp::Neg, self.value))
    }
}

impl ops::Not for Term<'_> {
    type Output = Self;
    fn not(self) -> Self {
        self.with(self.b.not(self.value))
    }
}

macro_rules! methods {
    ($($method:ident $case:ident),+; $general:ident $set:ident) => {$(
        pub fn $method(self, right: impl Operand<'m>) -> Self {
            self.$general($set::$case, right)
        }
    )+};
    ($($method:ident $function:ident),+) => {$(
        pub fn $method(self) -> Self {
            self.math(MathFn::$function)
        }
    )+};
}

impl<'m> Term<'m> {
    methods!(eq Eq, ne Ne, lt Lt, le Le, gt Gt, ge Ge; compare Predicate);
    methods!(min Min, max Max, floor_div FloorDiv, modulo Mod; binary BinaryOp);
    methods!(pow Pow, atan2 Atan2, hypot Hypot, copysign Copysign; math_with MathFn);
    methods!(sqrt Sqrt, exp Exp, log Log, log1p Log1p, sin Sin, cos Cos, rint Rint);

    pub fn ty(self) -> Scalar {
        self.number().ty
    }

    pub fn number(self) -> Number<'m> {
        Number::of(self.value)
    }

    pub fn with(self, value: ir::Value<'m>) -> Self {
        Self { value, ..self }
    }

    /// A constant of this term's type.
    pub fn like(self, value: f64) -> Self {
        self.with(self.b.float(self.ty(), value))
    }

    pub fn to(self, ty: Scalar) -> Self {
        self.with(self.b.cast(self.value, ty))
    }

    pub fn bits_as(self, ty: Scalar) -> Self {
        self.with(self.b.bitcast(self.value, ty))
    }

    pub fn binary(self, op: BinaryOp, right: impl Operand<'m>) -> Self {
        self.with(self.b.binary(op, self.value, right.beside(self)))
    }

    pub fn compare(self, predicate: Predicate, right: impl Operand<'m>) -> Self {
        self.with(self.b.cmp(predicate, self.value, right.beside(self)))
    }

    pub fn math(self, function: MathFn) -> Self {
        self.with(self.b.math(function, &[self.value]))
    }

    pub fn math_with(self, function: MathFn, right: impl Operand<'m>) -> Self {
        self.with(self.b.math(function, &[self.value, right.beside(self)]))
    }

    pub fn powi(self, exponent: Self) -> Self {
        self.with(self.b.powi(self.value, exponent.value))
    }

    /// This term, or `instead` where `condition` holds. Both are computed.
    pub fn unless(self, condition: Self, instead: impl Operand<'m>) -> Self {
        self.with(self.b.select(condition.value, instead.beside(self), self.value))
    }

    pub fn parts(self) -> (Self, Self) {
        (self.with(self.b.real(self.value)), self.with(self.b.imag(self.value)))
    }

    /// The complex number with this real part.
    pub fn and_imag(self, imag: impl Operand<'m>) -> Self {
        self.with(self.b.complex(self.value, imag.beside(self)))
    }

    pub fn abs(self) -> Self {
        match self.ty() {
            ty if ty.is_complex() => self.parts().0.hypot(self.parts().1),
            ty if ty.is_unsigned() || ty == Scalar::Bool => self,
            _ => self.with(self.b.unary(UnaryOp::Abs, self.value)),
        }
    }

    pub fn truth(self) -> Self {
        self.to(Scalar::Bool)
    }

    pub fn nan(self) -> Self {
        self.either_part(|x| x.ne(x))
    }

    pub fn infinite(self) -> Self {
        self.either_part(|x| x.abs().eq(f64::INFINITY))
    }

    pub fn finite(self) -> Self {
        !self.either_part(|x| !x.abs().lt(f64::INFINITY))
    }

    /// Whether a test of floats holds of a part of this number. It never holds of an integer.
    fn either_part(self, test: fn(Self) -> Self) -> Self {
        match self.ty() {
            ty if ty.is_complex() => test(self.parts().0) | test(self.parts().1),
            ty if ty.is_float() => test(self),
            _ => self.with(self.b.bool(false)),
        }
    }
}
