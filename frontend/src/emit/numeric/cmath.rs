//! Python's `cmath` module.

use kdrv_dialects::{MathFn, Scalar};

use super::term::Term;
use super::{Function, complex};

#[derive(Clone, Copy)]
pub enum Cmath {
    Elementary(MathFn),
    Phase,
    Polar,
    Rect,
    IsNan,
    IsInf,
    IsFinite,
}

pub fn functions() -> impl Iterator<Item = (String, Function)> {
    use {Cmath::*, MathFn::*};
    let elementary = [Sqrt, Exp, Log, Log10, Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh];
    let others = [
        ("phase", Phase),
        ("polar", Polar),
        ("rect", Rect),
        ("isnan", IsNan),
        ("isinf", IsInf),
        ("isfinite", IsFinite),
    ];
    let rows = elementary.map(|function| (function.name(), Elementary(function))).into_iter().chain(others);
    rows.map(|(name, function)| (format!("cmath.{name}"), Function::Cmath(function)))
}

impl Cmath {
    pub fn arity(self) -> (usize, usize) {
        match self {
            Cmath::Rect => (2, 2),
            Cmath::Elementary(MathFn::Log) => (1, 2),
            _ => (1, 1),
        }
    }

    pub fn apply<'m>(self, operands: &[Term<'m>]) -> Option<Vec<Term<'m>>> {
        use Scalar::*;
        let is_single = operands.iter().all(|operand| matches!(operand.ty(), F16 | BF16 | F32 | C64));
        let (part, whole) = if is_single { (F32, C64) } else { (F64, C128) };
        let z = operands.first()?.to(whole);
        Some(vec![match (self, operands) {
            (Cmath::Rect, [radius, angle]) if !radius.ty().is_complex() && !angle.ty().is_complex() => {
                complex::rect(radius.to(part), angle.to(part))
            }
            (Cmath::Rect, _) => return None,
            (Cmath::Elementary(_), [_, base]) => complex::log(z) / complex::log(base.to(whole)),
            (Cmath::Elementary(function), _) => complex::apply(function, z)?,
            (Cmath::Phase, _) => complex::phase(z),
            (Cmath::Polar, _) => return Some(vec![z.abs(), complex::phase(z)]),
            (Cmath::IsNan, _) => z.nan(),
            (Cmath::IsInf, _) => z.infinite(),
            (Cmath::IsFinite, _) => z.finite(),
        }])
    }
}
