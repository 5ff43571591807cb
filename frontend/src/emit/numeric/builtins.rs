//! Python's builtins of numbers, and `operator`.

use kdrv_dialects::{BinaryOp, Const, Diagnostic, MathFn, Scalar, UnaryOp};

use super::Intrinsic;
use crate::emit::operators::part_of;
use crate::emit::value::{Number, Value};
use crate::emit::{Emitter, Result};
use crate::syntax::{BinOp, Relation};
use crate::typing;

impl<'m> Emitter<'_, 'm> {
    /// A call of `intrinsic`, which the source calls `name`.
    pub(super) fn intrinsic(
        &self,
        intrinsic: Intrinsic,
        name: &str,
        all: &[Value<'m>],
    ) -> Result<Value<'m>, Diagnostic> {
        let refusal = || self.refuse_operands(name, &all.iter().collect::<Vec<_>>());
        match (intrinsic, all) {
            (Intrinsic::Bool, [value]) => return Ok(self.truth(value)?.into()),
            (Intrinsic::Unary(op), [operand]) => return Ok(self.unary(op, operand)?.into()),
            (Intrinsic::Binary(op), [left, right]) => return self.binary(op, left, right),
            (Intrinsic::Compare(relation), [left, right]) => return Ok(self.relation(relation, left, right)?.into()),
            (Intrinsic::Round, [_, _]) => return Err(self.unsupported("rounding to a number of digits")),
            (Intrinsic::Float, [Value::Static(crate::Object::Str(text))]) => {
                return Ok(Number::known(Scalar::F64, Const::Float(text.trim().parse().map_err(|_| refusal())?)).into());
            }
            _ => {}
        }
        let (least, most) = match intrinsic {
            Intrinsic::Min | Intrinsic::Max => (1, usize::MAX),
            Intrinsic::Complex => (1, 2),
            Intrinsic::Divmod | Intrinsic::Binary(_) | Intrinsic::Compare(_) => (2, 2),
            Intrinsic::Math(function) => (function.arity(), function.arity()),
            _ => (1, 1),
        };
        if !(least..=most).contains(&all.len()) {
            let wanted = match most {
                usize::MAX => "2 or more".into(),
                _ if least == most => least.to_string(),
                _ => format!("{least} to {most}"),
            };
            return Err(self.arity(name, &wanted, all));
        }
        let (operands, is_spread) = match (intrinsic, all) {
            (Intrinsic::Min | Intrinsic::Max, [only]) => (only.as_tuple().ok_or_else(refusal)?, true),
            _ => (all, false),
        };
        let numbers = operands.iter().map(|value| self.number(value).ok()).collect::<Option<Vec<_>>>();
        numbers.and_then(|numbers| self.numeric(intrinsic, &numbers, is_spread)).ok_or_else(refusal)
    }

    /// An intrinsic of numbers alone, or `None` if it does not take their types.
    fn numeric(&self, intrinsic: Intrinsic, numbers: &[Number<'m>], is_spread: bool) -> Option<Value<'m>> {
        let is_real = numbers.iter().all(|number| !number.ty.is_complex());
        let number = match (intrinsic, numbers) {
            (Intrinsic::Abs, &[number]) => self.abs(number),
            (Intrinsic::Complex, &[number]) if !is_real => number,
            _ if !is_real => return None,
            (Intrinsic::Divmod, &[left, right]) => {
                let ty = typing::divmod(left.ty, right.ty)?;
                return Some(Value::tuple(
                    [BinOp::FloorDiv, BinOp::Mod].map(|op| self.arithmetic(op, left, right, ty)),
                ));
            }
            (Intrinsic::Min | Intrinsic::Max, [first, others @ ..]) => {
                let is_pair = others.len() == 1 && !is_spread;
                let is_min = intrinsic == Intrinsic::Min;
                others.iter().try_fold(*first, |best, next| self.extremum(is_min, best, *next, is_pair))?
            }
            (Intrinsic::Int, &[number]) if number.ty.is_integer() => number,
            (Intrinsic::Int, &[number]) => self.cast(number, Scalar::I64),
            (Intrinsic::Float, &[number]) if number.ty.is_float() => number,
            (Intrinsic::Float, &[number]) => self.cast(number, Scalar::F64),
            (Intrinsic::Round, &[number]) if !number.ty.is_float() => self.cast(number, Scalar::I64),
            (Intrinsic::Round, &[number]) => {
                self.cast(self.math(MathFn::Rint, &[self.cast(number, typing::rounding(number.ty)?)]), Scalar::I64)
            }
            (Intrinsic::Complex, _) => {
                let is_single = numbers.iter().all(|number| number.ty == Scalar::F32);
                let part = part_of(if is_single { Scalar::C64 } else { Scalar::C128 });
                let b = self.b();
                let [real, imag] = [0, 1].map(|k| self.cast(*numbers.get(k).unwrap_or(&Number::i64(0)), part).emit(b));
                Number::of(b.complex(real, imag))
            }
            _ => self.math_function(intrinsic, numbers)?,
        };
        Some(number.into())
    }

    pub(in crate::emit) fn abs(&self, number: Number<'m>) -> Number<'m> {
        match number.as_int() {
            _ if number.ty.is_complex() => self.math(MathFn::Hypot, &[self.real(number), self.imag(number)]),
            _ if number.ty == Scalar::Bool => self.cast(number, Scalar::I8),
            _ if number.ty.is_unsigned() => number,
            Some(value) => Number::known(number.ty, Const::Int(crate::host::wrap(value.abs(), number.ty))),
            None => Number::of(self.b().unary(UnaryOp::Abs, number.emit(self.b()))),
        }
    }

    /// One step of `min` or `max`. Only a call with just two floats ignores a NaN; the others compare as Python does.
    fn extremum(&self, is_min: bool, best: Number<'m>, next: Number<'m>, is_pair: bool) -> Option<Number<'m>> {
        let ty = typing::extremum(best.ty, next.ty)?;
        let ignores_nan = is_pair && best.ty.is_float() && next.ty.is_float();
        let (best, next) = (self.cast(best, ty), self.cast(next, ty));
        if ignores_nan || (ty.is_integer() && best.as_int().and(next.as_int()).is_none()) {
            return Some(self.apply(if is_min { BinaryOp::Min } else { BinaryOp::Max }, best, next));
        }
        let is_better = self.ordered(if is_min { Relation::Lt } else { Relation::Gt }, next, best);
        Some(Number { ty, leaf: self.select(is_better, next.leaf, best.leaf) })
    }
}
