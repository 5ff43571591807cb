//! NumPy's ufuncs, on numbers.
//!
//! Unlike an operator, a ufunc keeps narrow types: it works in the first of its types that holds every operand. As in
//! Numba, an integer beside a float takes the float's type, and there is no float16 form.

use std::f64::consts::{LN_2, LOG2_E, PI};

use kdrv_dialects::Scalar::{self, *};
use kdrv_dialects::{BinaryOp, MathFn, Predicate};

use super::term::Term;
use super::{Function, complex, libdevice, math};
use crate::typing;

#[derive(Clone, Copy)]
pub struct Ufunc {
    types: &'static [Scalar],
    body: Body,
}

#[derive(Clone, Copy)]
enum Body {
    Math(MathFn),
    Unary(for<'m> fn(Term<'m>) -> Term<'m>),
    Binary(for<'m> fn(Term<'m>, Term<'m>) -> Term<'m>),
    Compare(Predicate),
    /// A function of libdevice that takes a float apart.
    Split(&'static str),
    Divmod,
    Ldexp,
}

const ALL: &[Scalar] = &[Bool, I8, U8, I16, U16, I32, U32, I64, U64, F32, F64, C64, C128];
const NUMBERS: &[Scalar] = ALL.split_at(1).1;
const ORDERED: &[Scalar] = ALL.split_at(11).0;
const REALS: &[Scalar] = ORDERED.split_at(1).1;
const BITS: &[Scalar] = ALL.split_at(9).0;
const INTEGERS: &[Scalar] = BITS.split_at(1).1;
const FLOATS: &[Scalar] = &[F32, F64];
const INEXACT: &[Scalar] = &[F32, F64, C64, C128];

const UFUNCS: &[(&str, &[Scalar], Body)] = {
    use Body::*;
    &[
        ("negative", NUMBERS, Unary(|x| -x)),
        ("positive", NUMBERS, Unary(|x| x)),
        ("absolute abs", ALL, Unary(|x| x.abs())),
        ("fabs", FLOATS, Unary(|x| x.abs())),
        ("sign", NUMBERS, Unary(sign)),
        ("conjugate conj", NUMBERS, Unary(conjugate)),
        ("square", NUMBERS, Unary(|x| x * x)),
        ("reciprocal", NUMBERS, Unary(|x| x.powi(x.with(x.b.i64(-1))))),
        ("add", ALL, Binary(|x, y| if x.ty() == Bool { x | y } else { x + y })),
        ("subtract", NUMBERS, Binary(|x, y| x - y)),
        ("multiply", ALL, Binary(|x, y| if x.ty() == Bool { x & y } else { x * y })),
        ("divide true_divide", INEXACT, Binary(|x, y| x / y)),
        ("floor_divide", REALS, Binary(|x, y| x.floor_div(y))),
        ("remainder mod", REALS, Binary(|x, y| x.modulo(y))),
        ("divmod", REALS, Divmod),
        ("fmod", REALS, Binary(fmod)),
        ("power pow", NUMBERS, Binary(power)),
        ("float_power", &[F64, C128], Binary(power)),
        ("gcd", INTEGERS, Binary(math::gcd)),
        ("lcm", INTEGERS, Binary(math::lcm)),
        ("sqrt", INEXACT, Math(MathFn::Sqrt)),
        ("cbrt", FLOATS, Math(MathFn::Cbrt)),
        ("exp", INEXACT, Math(MathFn::Exp)),
        ("exp2", INEXACT, Math(MathFn::Exp2)),
        ("expm1", INEXACT, Math(MathFn::Expm1)),
        ("log", INEXACT, Math(MathFn::Log)),
        ("log2", INEXACT, Math(MathFn::Log2)),
        ("log10", INEXACT, Math(MathFn::Log10)),
        ("log1p", INEXACT, Math(MathFn::Log1p)),
        ("logaddexp", FLOATS, Binary(|x, y| x.max(y) + (-distance(x, y)).exp().log1p())),
        ("logaddexp2", FLOATS, Binary(|x, y| x.max(y) + (distance(x, y) * -LN_2).exp().log1p() * LOG2_E)),
        ("sin", INEXACT, Math(MathFn::Sin)),
        ("cos", INEXACT, Math(MathFn::Cos)),
        ("tan", INEXACT, Math(MathFn::Tan)),
        ("arcsin asin", INEXACT, Math(MathFn::Asin)),
        ("arccos acos", INEXACT, Math(MathFn::Acos)),
        ("arctan atan", INEXACT, Math(MathFn::Atan)),
        ("sinh", INEXACT, Math(MathFn::Sinh)),
        ("cosh", INEXACT, Math(MathFn::Cosh)),
        ("tanh", INEXACT, Math(MathFn::Tanh)),
        ("arcsinh asinh", INEXACT, Math(MathFn::Asinh)),
        ("arccosh acosh", INEXACT, Math(MathFn::Acosh)),
        ("arctanh atanh", INEXACT, Math(MathFn::Atanh)),
        ("arctan2 atan2", FLOATS, Math(MathFn::Atan2)),
        ("hypot", FLOATS, Math(MathFn::Hypot)),
        ("deg2rad radians", FLOATS, Unary(|x| x * (PI / 180.0))),
        ("rad2deg degrees", FLOATS, Unary(|x| x * (180.0 / PI))),
        ("rint", INEXACT, Math(MathFn::Rint)),
        ("floor", ORDERED, Math(MathFn::Floor)),
        ("ceil", ORDERED, Math(MathFn::Ceil)),
        ("trunc", ORDERED, Math(MathFn::Trunc)),
        ("equal", ALL, Compare(Predicate::Eq)),
        ("not_equal", ALL, Compare(Predicate::Ne)),
        ("less", ALL, Compare(Predicate::Lt)),
        ("less_equal", ALL, Compare(Predicate::Le)),
        ("greater", ALL, Compare(Predicate::Gt)),
        ("greater_equal", ALL, Compare(Predicate::Ge)),
        ("maximum", ALL, Binary(|x, y| y.unless(x.nan() | compare(Predicate::Ge, x, y), x))),
        ("minimum", ALL, Binary(|x, y| y.unless(x.nan() | compare(Predicate::Le, x, y), x))),
        ("fmax", ALL, Binary(|x, y| y.unless(y.nan() | compare(Predicate::Ge, x, y), x))),
        ("fmin", ALL, Binary(|x, y| y.unless(y.nan() | compare(Predicate::Le, x, y), x))),
        ("logical_and", ALL, Binary(|x, y| x.truth() & y.truth())),
        ("logical_or", ALL, Binary(|x, y| x.truth() | y.truth())),
        ("logical_xor", ALL, Binary(|x, y| x.truth() ^ y.truth())),
        ("logical_not", ALL, Unary(|x| !x.truth())),
        ("isnan", ALL, Unary(|x| x.nan())),
        ("isinf", ALL, Unary(|x| x.infinite())),
        ("isfinite", ALL, Unary(|x| x.finite())),
        ("signbit", FLOATS, Unary(|x| x.like(1.0).copysign(x).lt(0.0))),
        ("copysign", FLOATS, Math(MathFn::Copysign)),
        ("nextafter", FLOATS, Math(MathFn::Nextafter)),
        ("spacing", FLOATS, Unary(spacing)),
        ("heaviside", FLOATS, Binary(|x, y| x.gt(0.0).to(x.ty()).unless(x.eq(0.0), y).unless(x.nan(), x))),
        ("ldexp", FLOATS, Ldexp),
        ("frexp", FLOATS, Split("frexp")),
        ("modf", FLOATS, Split("modf")),
        ("bitwise_and", BITS, Binary(|x, y| x & y)),
        ("bitwise_or", BITS, Binary(|x, y| x | y)),
        ("bitwise_xor", BITS, Binary(|x, y| x ^ y)),
        ("invert bitwise_not bitwise_invert", BITS, Unary(|x| !x)),
        ("left_shift bitwise_left_shift", INTEGERS, Binary(|x, y| x.binary(BinaryOp::Shl, shift_count(y)))),
        ("right_shift bitwise_right_shift", INTEGERS, Binary(|x, y| x.binary(BinaryOp::Shr, shift_count(y)))),
    ]
};

pub fn functions() -> impl Iterator<Item = (String, Function)> {
    UFUNCS.iter().flat_map(|&(names, types, body)| {
        names.split(' ').map(move |name| (format!("numpy.{name}"), Function::Ufunc(Ufunc { types, body })))
    })
}

impl Ufunc {
    pub fn arity(self) -> usize {
        match self.body {
            Body::Math(function) => function.arity(),
            Body::Unary(_) | Body::Split(_) => 1,
            Body::Binary(_) | Body::Compare(_) | Body::Ldexp | Body::Divmod => 2,
        }
    }

    pub fn apply<'m>(self, operands: &[Term<'m>]) -> Option<Vec<Term<'m>>> {
        let is_mixed = operands.iter().any(|operand| operand.ty().is_float() || operand.ty().is_complex());
        let holds =
            |wide: Scalar, narrow: Scalar| is_mixed && narrow.is_integer() || typing::unify(narrow, wide) == wide;
        let ty = *self.types.iter().find(|ty| operands.iter().all(|operand| holds(**ty, operand.ty())))?;
        Some(vec![match (self.body, operands) {
            (Body::Math(function), [z]) if ty.is_complex() => complex::apply(function, z.to(ty))?,
            (Body::Math(_), [whole]) if !ty.is_float() => *whole,
            (Body::Math(function), [x]) => x.to(ty).math(function),
            (Body::Math(function), [x, y]) => x.to(ty).math_with(function, y.to(ty)),
            (Body::Unary(formula), [x]) => formula(x.to(ty)),
            (Body::Binary(formula), [x, y]) => formula(x.to(ty), y.to(ty)),
            (Body::Compare(predicate), [x, y]) if !is_mixed && ty.is_float() => {
                let widened = |n: &Term<'m>| n.to(if n.ty().is_signed() { I64 } else { U64 });
                widened(x).compare(predicate, widened(y))
            }
            (Body::Compare(predicate), [x, y]) => compare(predicate, x.to(ty), y.to(ty)),
            (Body::Split(name), [x]) => return libdevice::call_for_type(name, &[x.to(ty)]),
            (Body::Divmod, [x, y]) => return Some(vec![x.to(ty).floor_div(y.to(ty)), x.to(ty).modulo(y.to(ty))]),
            (Body::Ldexp, [x, exponent]) => math::ldexp(x.to(ty), *exponent)?,
            _ => return None,
        }])
    }
}

/// NumPy orders complex numbers by their real parts first.
fn compare<'m>(predicate: Predicate, left: Term<'m>, right: Term<'m>) -> Term<'m> {
    if !left.ty().is_complex() || matches!(predicate, Predicate::Eq | Predicate::Ne) {
        return left.compare(predicate, right);
    }
    let ((p, q), (r, s)) = (left.parts(), right.parts());
    (p.compare(predicate, r) & !q.nan() & !s.nan()).unless(p.eq(r), q.compare(predicate, s))
}

/// `abs(x - y)`, but 0 between equal infinities.
fn distance<'m>(x: Term<'m>, y: Term<'m>) -> Term<'m> {
    (x - y).abs().unless(x.eq(y), 0.0)
}

fn conjugate(z: Term<'_>) -> Term<'_> {
    if z.ty().is_complex() { z.parts().0.and_imag(-z.parts().1) } else { z }
}

fn sign(z: Term<'_>) -> Term<'_> {
    if !z.ty().is_complex() {
        return (z.gt(0.0).to(z.ty()) - z.lt(0.0).to(z.ty())).unless(z.nan(), z);
    }
    let ((x, y), size) = (z.parts(), z.abs());
    let direction = (x / size).and_imag(y / size).unless(size.eq(0.0), 0.0);
    let on_axis = |part| Term::like(part, 0.0).unless(Term::infinite(part), sign(part));
    direction.unless(x.infinite() ^ y.infinite(), on_axis(x).and_imag(on_axis(y)))
}

/// The remainder with the sign of `x`.
fn fmod<'m>(x: Term<'m>, y: Term<'m>) -> Term<'m> {
    if x.ty().is_float() {
        return x.math_with(MathFn::Fmod, y);
    }
    let floored = x.modulo(y);
    floored.unless(floored.ne(0.0) & (x ^ y).lt(0.0), floored - y)
}

fn power<'m>(x: Term<'m>, y: Term<'m>) -> Term<'m> {
    match x.ty() {
        ty if ty.is_complex() => complex::pow(x, y),
        ty if ty.is_float() => x.pow(y),
        _ => x.powi(y),
    }
}

fn spacing(x: Term<'_>) -> Term<'_> {
    x.math_with(MathFn::Nextafter, x.like(f64::INFINITY).unless(x.lt(0.0), f64::NEG_INFINITY)) - x
}

/// A negative or an oversized count shifts every bit out.
fn shift_count(count: Term<'_>) -> Term<'_> {
    count.to(U64).min(f64::from(count.ty().bits())).to(count.ty())
}
