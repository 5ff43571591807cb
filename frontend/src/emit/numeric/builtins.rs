//! Python's builtins of numbers.

use kdrv_dialects::{BinaryOp, Const, Diagnostic, MathFn, Scalar, UnaryOp};

use super::Function;
use super::term::Term;
use crate::emit::Emitter;
use crate::emit::call::Call;
use crate::emit::value::{Number, Value};
use crate::syntax::{BinOp, Relation};
use crate::{Object, typing};

#[derive(Clone, Copy, PartialEq)]
pub enum Builtin {
    Min,
    Max,
    Abs,
    Round,
    Divmod,
    Int,
    Index,
    Float,
    Bool,
    Complex,
    Print,
}

const BUILTINS: [(&str, Builtin); 13] = [
    ("builtins.min", Builtin::Min),
    ("builtins.max", Builtin::Max),
    ("builtins.abs", Builtin::Abs),
    ("builtins.round", Builtin::Round),
    ("builtins.divmod", Builtin::Divmod),
    ("builtins.int", Builtin::Int),
    ("builtins.float", Builtin::Float),
    ("builtins.bool", Builtin::Bool),
    ("builtins.complex", Builtin::Complex),
    ("builtins.print", Builtin::Print),
    ("operator.abs", Builtin::Abs),
    ("operator.index", Builtin::Index),
    ("operator.truth", Builtin::Bool),
];

pub fn functions() -> impl Iterator<Item = (String, Function)> {
    BUILTINS.into_iter().map(|(path, builtin)| (path.into(), Function::Builtin(builtin)))
}

impl<'m> Emitter<'_, 'm> {
    pub(super) fn builtin_of_numbers(&self, builtin: Builtin, call: &Call<'_, 'm>) -> Result<Value<'m>, Diagnostic> {
        let arity = match builtin {
            Builtin::Print => return self.print(call),
            Builtin::Round => return self.round(call),
            Builtin::Min | Builtin::Max => (1, usize::MAX),
            Builtin::Complex => (1, 2),
            Builtin::Divmod => (2, 2),
            _ => (1, 1),
        };
        let operands = match (builtin, self.operands_of(call, arity)?) {
            (Builtin::Bool, [value]) => return Ok(self.truth(value)?.into()),
            (Builtin::Float, [Value::Static(Object::Str(text))]) => {
                let value = text.trim().parse().map_err(|_| self.refuse_call(call))?;
                return Ok(Number::known(Scalar::F64, Const::Float(value)).into());
            }
            (Builtin::Min | Builtin::Max, [only]) => only.as_tuple().ok_or_else(|| self.refuse_call(call))?,
            (_, all) => all,
        };
        let numbers = self.numbers(call, operands)?;
        if let (Builtin::Divmod, &[left, right]) = (builtin, &numbers[..]) {
            let ty = typing::divmod(left.ty, right.ty).ok_or_else(|| self.refuse_numbers(call))?;
            let [left, right] = [left, right].map(|operand| Value::from(self.cast(operand, ty)));
            let quotient = self.binary(BinOp::FloorDiv, &left, &right)?;
            return Ok(Value::tuple([quotient, self.binary(BinOp::Mod, &left, &right)?]));
        }
        let result = self.of_numbers(builtin, &numbers, call.positional.len() == 2);
        result.map(Value::from).ok_or_else(|| self.refuse_numbers(call))
    }

    /// `None` if it does not take these types.
    fn of_numbers(&self, builtin: Builtin, numbers: &[Number<'m>], is_pair: bool) -> Option<Number<'m>> {
        let is_real = numbers.iter().all(|number| !number.ty.is_complex());
        Some(match (builtin, numbers) {
            (Builtin::Abs, &[number]) => self.abs(number),
            (Builtin::Complex, &[number]) if !is_real => number,
            _ if !is_real => return None,
            (Builtin::Min | Builtin::Max, [first, others @ ..]) => {
                let is_min = builtin == Builtin::Min;
                others.iter().try_fold(*first, |best, next| self.extremum(is_min, best, *next, is_pair))?
            }
            (Builtin::Int | Builtin::Index, &[number]) if number.ty.is_integer() => number,
            (Builtin::Index, &[number]) if number.ty.is_float() => return None,
            (Builtin::Int | Builtin::Index, &[number]) => self.cast(number, Scalar::I64),
            (Builtin::Float, &[number]) if number.ty.is_float() => number,
            (Builtin::Float, &[number]) => self.cast(number, Scalar::F64),
            (Builtin::Complex, _) => {
                let part =
                    if numbers.iter().all(|number| number.ty == Scalar::F32) { Scalar::F32 } else { Scalar::F64 };
                let [real, imag] =
                    [0, 1].map(|k| self.term(self.cast(*numbers.get(k).unwrap_or(&Number::i64(0)), part)));
                real.and_imag(imag).number()
            }
            _ => return None,
        })
    }

    fn round(&self, call: &Call<'_, 'm>) -> Result<Value<'m>, Diagnostic> {
        let ([number], [digits]) = self.arguments(call, ["number"], ["ndigits"])?;
        let number = self.number(number.value).map_err(|_| self.refuse_call(call))?;
        let ty = typing::rounding(number.ty).ok_or_else(|| self.refuse_numbers(call))?;
        let rounded = match digits.map(|digits| digits.value) {
            None | Some(Value::Static(Object::None)) if number.ty.is_float() => {
                self.cast(self.math(MathFn::Rint, &[self.cast(number, ty)]), Scalar::I64)
            }
            None | Some(Value::Static(Object::None)) => self.cast(number, Scalar::I64),
            Some(Value::Number(digits)) if digits.ty.is_integer() => {
                round_to(self.term(number).to(Scalar::F64), self.term(*digits).to(Scalar::I64)).to(ty).number()
            }
            Some(other) => {
                return Err(self.error(format!("the number of digits must be an integer, not {}", other.describe())));
            }
        };
        Ok(rounded.into())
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

/// Scales a float64 by a power of ten, rounds it half to even, and scales it back.
fn round_to<'m>(x: Term<'m>, digits: Term<'m>) -> Term<'m> {
    /// The last power of ten that is exact. A second factor takes the rest, so that neither overflows needlessly.
    const EXACT: f64 = 22.0;
    const NO_FRACTION: f64 = (1u64 << 52) as f64;
    let count = digits.max(-400.0).min(400.0).abs();
    let (is_coarse, excess) = (digits.lt(0.0), (count - EXACT).max(0.0));
    let (first, second) = (x.like(10.0).powi(count - excess), x.like(10.0).powi(excess));
    let scaled = (x * first * second).unless(is_coarse, x / first / second);
    let whole = scaled.rint();
    let rounded = (whole / second / first).unless(is_coarse, whole * first * second);
    rounded.unless(whole.eq(0.0), whole).unless(!scaled.abs().lt(NO_FRACTION), x)
}
