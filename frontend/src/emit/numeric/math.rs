//! Python's `math` module.

use std::f64::consts::PI;

use kdrv_dialects::{BinaryOp, Const, MathFn, Scalar};

use super::Intrinsic;
use crate::emit::Emitter;
use crate::emit::value::Number;
use crate::syntax::Relation;
use crate::typing;

/// The functions whose result is float16 for a float16.
const HALF_FORMS: [MathFn; 12] = {
    use MathFn::*;
    [Sin, Cos, Tanh, Exp, Exp2, Log, Log2, Log10, Sqrt, Floor, Ceil, Trunc]
};

impl<'m> Emitter<'_, 'm> {
    /// `function` of float32 or of float64 operands.
    pub(in crate::emit) fn math(&self, function: MathFn, operands: &[Number<'m>]) -> Number<'m> {
        Number::of(self.b().math(function, &self.emit_all(operands.iter().map(|operand| operand.leaf))))
    }

    /// A function of `math` on real numbers, or `None` if it does not take their types.
    pub(super) fn math_function(&self, intrinsic: Intrinsic, operands: &[Number<'m>]) -> Option<Number<'m>> {
        let &[x] = operands else {
            let (Intrinsic::Math(function), &[left, right]) = (intrinsic, operands) else { return None };
            return self.math_of_two(function, left, right);
        };
        let ty = typing::math_unary(x.ty, false)?;
        let float = |value| self.cast(Number::known(Scalar::F64, Const::Float(value)), ty);
        let magnitude_is = |relation| self.ordered(relation, self.abs(self.cast(x, ty)), float(f64::INFINITY));
        Some(match intrinsic {
            Intrinsic::Math(function) => {
                let result = self.math(function, &[self.cast(x, ty)]);
                self.cast(result, typing::math_unary(x.ty, HALF_FORMS.contains(&function))?)
            }
            Intrinsic::Fabs => self.abs(self.cast(x, typing::math_unary(x.ty, true)?)),
            Intrinsic::Degrees => self.apply(BinaryOp::Mul, self.cast(x, ty), float(180.0 / PI)),
            Intrinsic::Radians => self.apply(BinaryOp::Mul, self.cast(x, ty), float(PI / 180.0)),
            Intrinsic::IsNan => self.ordered(Relation::Ne, x, x),
            Intrinsic::IsInf => magnitude_is(Relation::Eq),
            Intrinsic::IsFinite => magnitude_is(Relation::Lt),
            _ => return None,
        })
    }

    fn math_of_two(&self, function: MathFn, left: Number<'m>, right: Number<'m>) -> Option<Number<'m>> {
        let overload = match function {
            MathFn::Pow => typing::math_pow(left.ty, right.ty),
            MathFn::Atan2 | MathFn::Hypot => typing::math_polar(left.ty, right.ty),
            _ => typing::math_binary(left.ty, right.ty),
        }?;
        let (left, right) = (self.cast(left, overload.operands[0]), self.cast(right, overload.operands[1]));
        Some(match function {
            MathFn::Pow if right.ty.is_integer() => self.power(left, right),
            _ => self.math(function, &[left, right].map(|operand| self.cast(operand, overload.result))),
        })
    }
}
