//! Python's `math` module.

use std::f64::consts::PI;

use kdrv_dialects::{MathFn, Scalar};

use super::term::Term;
use super::{Function, libdevice};
use crate::typing;

#[derive(Clone, Copy)]
pub enum Math {
    Op(MathFn),
    Fabs,
    /// The product with a constant.
    Times(f64),
    Test(for<'m> fn(Term<'m>) -> Term<'m>),
    /// A function of libdevice that takes a float apart.
    Split(&'static str),
    Ldexp,
    OfIntegers(for<'m> fn(Term<'m>, Term<'m>) -> Term<'m>),
}

/// Those beside the functions of [`MathFn`].
const OTHERS: [(&str, Math); 11] = [
    ("fabs", Math::Fabs),
    ("degrees", Math::Times(180.0 / PI)),
    ("radians", Math::Times(PI / 180.0)),
    ("isnan", Math::Test(|x| x.nan())),
    ("isinf", Math::Test(|x| x.infinite())),
    ("isfinite", Math::Test(|x| x.finite())),
    ("frexp", Math::Split("frexp")),
    ("modf", Math::Split("modf")),
    ("ldexp", Math::Ldexp),
    ("gcd", Math::OfIntegers(gcd)),
    ("lcm", Math::OfIntegers(lcm)),
];

/// The functions whose result is float16 for a float16.
const HALF_FORMS: [MathFn; 12] = {
    use MathFn::*;
    [Sin, Cos, Tanh, Exp, Exp2, Log, Log2, Log10, Sqrt, Floor, Ceil, Trunc]
};

pub fn functions() -> impl Iterator<Item = (String, Function)> {
    let ops = MathFn::ALL.iter().filter(|op| **op != MathFn::Rint).map(|op| (op.name(), Math::Op(*op)));
    ops.chain(OTHERS).map(|(name, function)| (format!("math.{name}"), Function::Math(function)))
}

impl Math {
    pub fn arity(self) -> (usize, usize) {
        match self {
            Math::Op(MathFn::Log) => (1, 2),
            Math::Op(op) => (op.arity(), op.arity()),
            Math::Ldexp | Math::OfIntegers(_) => (2, 2),
            _ => (1, 1),
        }
    }

    /// `None` if it does not take these types.
    pub fn apply<'m>(self, operands: &[Term<'m>]) -> Option<Vec<Term<'m>>> {
        let x = *operands.first()?;
        let ty = typing::math_unary(x.ty(), false)?;
        Some(vec![match (self, operands) {
            (Math::Op(op), [_]) => x.to(ty).math(op).to(typing::math_unary(x.ty(), HALF_FORMS.contains(&op))?),
            (Math::Op(op), &[_, y]) => of_two(op, x, y)?,
            (Math::Fabs, _) => x.to(typing::math_unary(x.ty(), true)?).abs(),
            (Math::Times(factor), _) => x.to(ty) * factor,
            (Math::Test(test), _) => test(x),
            (Math::Split(name), _) => return libdevice::call_for_type(name, &[x.to(ty)]),
            (Math::Ldexp, &[_, exponent]) => ldexp(x.to(ty), exponent)?,
            (Math::OfIntegers(formula), &[_, y]) => {
                let ty = typing::divmod(x.ty(), y.ty()).filter(|ty| ty.is_integer())?;
                formula(x.to(ty), y.to(ty))
            }
            _ => return None,
        }])
    }
}

fn of_two<'m>(op: MathFn, left: Term<'m>, right: Term<'m>) -> Option<Term<'m>> {
    let overload = match op {
        MathFn::Pow => typing::math_pow(left.ty(), right.ty()),
        MathFn::Atan2 | MathFn::Hypot | MathFn::Log => typing::math_polar(left.ty(), right.ty()),
        _ => typing::math_binary(left.ty(), right.ty()),
    }?;
    let (left, right) = (left.to(overload.operands[0]).to(overload.result), right.to(overload.operands[1]));
    Some(match op {
        MathFn::Pow if right.ty().is_integer() => left.powi(right),
        MathFn::Log => left.log() / right.to(overload.result).log(),
        _ => left.math_with(op, right.to(overload.result)),
    })
}

/// `x * 2 ** exponent`, for an integer exponent of any size.
pub fn ldexp<'m>(x: Term<'m>, exponent: Term<'m>) -> Option<Term<'m>> {
    const BEYOND_ANY_RANGE: f64 = 4096.0;
    let clamped = match exponent.ty() {
        Scalar::I64 => exponent.min(BEYOND_ANY_RANGE).max(-BEYOND_ANY_RANGE),
        Scalar::U32 | Scalar::U64 => exponent.min(BEYOND_ANY_RANGE),
        ty if ty.is_float() || ty.is_complex() => return None,
        _ => exponent,
    };
    libdevice::call_for_type("ldexp", &[x, clamped])?.pop()
}

/// The size of an integer, which is right for the least signed one too.
fn magnitude(n: Term<'_>) -> Term<'_> {
    if n.ty().is_signed() { n.to(Scalar::I64).abs().to(Scalar::U64) } else { n.to(Scalar::U64) }
}

fn euclid<'m>(x: Term<'m>, y: Term<'m>) -> Term<'m> {
    let start = [magnitude(x).value, magnitude(y).value];
    let [test, body] = [(); 2].map(|()| x.b.nested(&[Scalar::U64.into(); 2]));
    let [[_, rest], [larger, smaller]] =
        [test, body].map(|b| [0, 1].map(|position| Term { b, value: b.block().arguments()[position] }));
    let (more, next) = (rest.ne(0.0).value, [smaller.value, larger.modulo(smaller).value]);
    x.with(x.b.while_(&start, (test.block(), &test.block().arguments()), more, (body.block(), &next))[0])
}

pub fn gcd<'m>(x: Term<'m>, y: Term<'m>) -> Term<'m> {
    euclid(x, y).to(x.ty())
}

pub fn lcm<'m>(x: Term<'m>, y: Term<'m>) -> Term<'m> {
    (magnitude(x).floor_div(euclid(x, y)) * magnitude(y)).to(x.ty())
}
