//! The ufuncs of `scipy.special` that the GPU has.

use kdrv_dialects::{MathFn, Scalar};

use super::graph::Marks;
use super::{Item, Result, Trace, promotion, unsupported};
use crate::emit::{Term, libdevice_formula};

#[derive(Clone, Copy)]
pub enum Special {
    Math(MathFn),
    Libdevice(&'static str),
    Unary(for<'m> fn(Term<'m>) -> Term<'m>),
    Binary(for<'m> fn(Term<'m>, Term<'m>) -> Term<'m>),
}

pub const FUNCTIONS: &[(&str, Special)] = {
    use Special::*;
    &[
        ("erf", Math(MathFn::Erf)),
        ("erfc", Math(MathFn::Erfc)),
        ("gamma", Math(MathFn::Gamma)),
        ("gammaln", Unary(|x| x.math(MathFn::Lgamma).unless(x.infinite(), x))),
        ("erfcx", Libdevice("erfcx")),
        ("erfinv", Libdevice("erfinv")),
        ("erfcinv", Libdevice("erfcinv")),
        ("ndtr", Libdevice("normcdf")),
        ("ndtri", Libdevice("normcdfinv")),
        ("exp10", Libdevice("exp10")),
        ("expit", Unary(|x| x.like(1.0) / ((-x).exp() + 1.0))),
        ("log_expit", Unary(|x| x.min(0.0) - (-x.abs()).exp().log1p())),
        ("logit", Unary(logit)),
        ("entr", Unary(|x| (-x * x.log()).unless(x.eq(0.0), 0.0).unless(x.lt(0.0), f64::NEG_INFINITY))),
        ("xlogy", Binary(|x, y| (x * y.log()).unless(x.eq(0.0) & !y.nan(), 0.0))),
        ("xlog1py", Binary(|x, y| (x * y.log1p()).unless(x.eq(0.0) & !y.nan(), 0.0))),
    ]
};

/// Near one half, the logarithm of the odds would cancel.
fn logit(p: Term<'_>) -> Term<'_> {
    let centred = p * 2.0 - 1.0;
    (p / (-p + 1.0)).log().unless(centred.abs().lt(0.5), centred.math(MathFn::Atanh) * 2.0)
}

impl Special {
    pub fn inputs(self) -> usize {
        if matches!(self, Special::Binary(_)) { 2 } else { 1 }
    }
}

impl Trace {
    pub(super) fn special(&mut self, function: Special, operands: &[Item]) -> Result {
        let ty = promotion::first_holding(&[Scalar::F32, Scalar::F64], &promotion::counted_types(operands)?);
        let ty = ty.ok_or_else(|| unsupported("this function of a complex number"))?;
        let arrays = operands.iter().map(|item| self.operand(item, ty)).collect::<Result<Vec<_>>>()?;
        let result = self.map(&arrays, ty, Marks::default(), move |cells| match (function, cells[0].to(ty)) {
            (Special::Math(function), x) => Some(x.math(function)),
            (Special::Libdevice(name), x) => libdevice_formula(name, x),
            (Special::Unary(formula), x) => Some(formula(x)),
            (Special::Binary(formula), x) => Some(formula(x, cells[1].to(ty))),
        });
        Ok(result.into())
    }
}
