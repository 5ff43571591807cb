//! The elementary functions of a complex number, in its own precision.
//!
//! Branch cuts, signed zeros, infinities and NaNs are as in Python's `cmath`; where that raises an exception, they are as
//! in C. The inverse functions follow Kahan's "Branch Cuts for Complex Elementary Functions".

use std::f64::consts::{FRAC_PI_2, LN_2};

use kdrv_dialects::{MathFn, Scalar};

use super::term::Term;

/// Beside this, 1 is lost in either precision, yet its square is a finite float32.
const LARGE: f64 = 1e18;
/// It lifts a denormal of either precision into the normal range, and has an exact root.
const LIFT: f64 = (1u64 << 60) as f64;

fn scaled(z: Term<'_>, factor: f64) -> Term<'_> {
    let (x, y) = z.parts();
    (x * factor).and_imag(y * factor)
}

pub fn phase(z: Term<'_>) -> Term<'_> {
    let (x, y) = z.parts();
    y.atan2(x)
}

pub fn rect<'m>(radius: Term<'m>, angle: Term<'m>) -> Term<'m> {
    let (x, y) = (radius * angle.cos(), radius * angle.sin());
    let y = y.unless(angle.eq(0.0), angle * radius.like(1.0).copysign(radius));
    let is_lost = !angle.finite();
    let z = x.unless(is_lost & radius.infinite(), f64::INFINITY).and_imag(y);
    z.unless(is_lost & radius.eq(0.0), 0.0)
}

fn sqrt(z: Term<'_>) -> Term<'_> {
    let (x, y) = z.parts();
    let is_large = x.abs().max(y.abs()).gt(1.0);
    let (scale, unscale) = (x.like(LIFT).unless(is_large, 0.25), x.like(LIFT.sqrt().recip()).unless(is_large, 2.0));
    let (u, v) = (x.abs() * scale, y * scale);
    let major = ((u + u.hypot(v)) * 0.5).sqrt() * unscale;
    let minor = (y.abs() / (major * 2.0)).unless(major.eq(0.0), 0.0);
    let root = major.unless(x.lt(0.0), minor).and_imag(minor.unless(x.lt(0.0), major).copysign(y));
    root.unless(y.infinite(), y.abs().and_imag(y))
}

/// Whether `exp(x)` is near to overflowing, though its product with a sine may be far from it.
fn is_steep(x: Term<'_>) -> Term<'_> {
    x.gt(if x.ty() == Scalar::F32 { 80.0 } else { 700.0 })
}

fn exp(z: Term<'_>) -> Term<'_> {
    let (x, y) = z.parts();
    let first = x.unless(is_steep(x), x * 0.5).exp();
    let second = x.like(1.0).unless(is_steep(x), first);
    let (real, imag) = (first * y.cos() * second, (first * y.sin() * second).unless(y.eq(0.0), y));
    let limit = first.and_imag(first * 0.0);
    real.and_imag(imag).unless(x.infinite() & !y.finite(), limit)
}

/// `sinh(x)` and `cosh(x)`, each divided by the third result.
fn hyperbolic(x: Term<'_>) -> (Term<'_>, Term<'_>, Term<'_>) {
    let (is_steep, root) = (is_steep(x.abs()), (x.abs() * 0.5).exp());
    let sinh = x.math(MathFn::Sinh).unless(is_steep, (root * 0.5).copysign(x));
    (sinh, x.math(MathFn::Cosh).unless(is_steep, root * 0.5), x.like(1.0).unless(is_steep, root))
}

fn sinh(z: Term<'_>) -> Term<'_> {
    let (x, y) = z.parts();
    let (sinh, cosh, rest) = hyperbolic(x);
    let real = (sinh * y.cos() * rest).unless(!y.finite() & (x.eq(0.0) | x.infinite()), x.abs());
    real.and_imag((cosh * y.sin() * rest).unless(y.eq(0.0), y))
}

fn cosh(z: Term<'_>) -> Term<'_> {
    let (x, y) = z.parts();
    let (sinh, cosh, rest) = hyperbolic(x);
    let real = (cosh * y.cos() * rest).unless(!y.finite() & x.infinite(), f64::INFINITY);
    let imag = (sinh * y.sin() * rest).unless(y.eq(0.0), y * x.like(1.0).copysign(x));
    real.and_imag(imag.unless(!y.finite() & x.eq(0.0), 0.0))
}

fn tanh(z: Term<'_>) -> Term<'_> {
    let (x, y) = z.parts();
    let (tanh, tan, sech) = (x.math(MathFn::Tanh), y.math(MathFn::Tan), x.like(1.0) / x.math(MathFn::Cosh));
    let divisor = tanh * tan * (tanh * tan) + 1.0;
    let imag = (tan / divisor * sech * sech).unless(y.eq(0.0), y);
    (tanh * (tan * tan + 1.0) / divisor).and_imag(imag).unless(x.infinite() & !y.finite(), tanh.and_imag(0.0))
}

/// `log(abs(z))`, with no overflow, and no cancellation near the unit circle.
fn log_abs(z: Term<'_>) -> Term<'_> {
    let (x, y) = z.parts();
    let (major, minor) = (x.abs().max(y.abs()), x.abs().min(y.abs()));
    let (is_large, is_tiny) = (major.gt(LARGE), major.lt(LARGE.recip()));
    let scale = x.like(1.0).unless(is_large, 0.25).unless(is_tiny, LIFT);
    let size = (x * scale).hypot(y * scale);
    let far = size.log() - x.like(0.0).unless(is_large, 0.25f64.ln()).unless(is_tiny, LIFT.ln());
    let near = ((major - 1.0) * (major + 1.0) + minor * minor).log1p() * 0.5;
    far.unless(size.gt(0.7) & size.lt(1.7) & !is_tiny, near)
}

pub fn log(z: Term<'_>) -> Term<'_> {
    log_abs(z).and_imag(phase(z))
}

fn is_large(z: Term<'_>) -> Term<'_> {
    let (x, y) = z.parts();
    x.abs().gt(LARGE) | y.abs().gt(LARGE)
}

fn asinh(z: Term<'_>) -> Term<'_> {
    let (x, y) = z.parts();
    let ((p, q), (r, s)) = (sqrt((y + 1.0).and_imag(-x)).parts(), sqrt((-y + 1.0).and_imag(x)).parts());
    let real = (p * s - r * q).math(MathFn::Asinh).unless(is_large(z), log_abs(z) + LN_2);
    let imag = y.atan2((p * r - q * s).unless(is_large(z), x.abs()));
    real.copysign(x).and_imag(imag.unless(x.nan() & y.eq(0.0), y))
}

fn acos(z: Term<'_>) -> Term<'_> {
    let (x, y) = z.parts();
    let ((p, q), (r, s)) = (sqrt((-x + 1.0).and_imag(-y)).parts(), sqrt((x + 1.0).and_imag(y)).parts());
    let real = (p.atan2(r) * 2.0).unless(is_large(z), y.abs().atan2(x)).unless(x.eq(0.0), FRAC_PI_2);
    let imag = (r * q - s * p).math(MathFn::Asinh).unless(is_large(z), log_abs(z) + LN_2);
    real.and_imag(imag.copysign(-y))
}

fn acosh(z: Term<'_>) -> Term<'_> {
    let ((angle, size), y) = (acos(z).parts(), z.parts().1);
    size.abs().and_imag(angle.copysign(y).unless(y.nan(), y))
}

fn atanh(z: Term<'_>) -> Term<'_> {
    let (x, y) = z.parts();
    let (u, v) = (x.abs(), y.abs());
    let gap = -u + 1.0;
    let half_size = (u * 0.5).hypot(v * 0.5);
    let real = ((u * 4.0 / (gap * gap + v * v)).log1p() * 0.25)
        .unless(u.eq(1.0) & v.lt(LARGE.recip()), (-v.log() + LN_2) * 0.5)
        .unless(is_large(z), u * 0.25 / half_size / half_size)
        .unless(z.infinite() | u.eq(0.0), 0.0);
    let imag = ((v * 2.0).atan2(gap * (u + 1.0) - v * v) * 0.5).unless(z.infinite() & !y.nan(), FRAC_PI_2);
    real.copysign(x).and_imag(imag.unless(is_large(z) & !z.nan(), FRAC_PI_2).copysign(y))
}

fn times_i(z: Term<'_>) -> Term<'_> {
    let (x, y) = z.parts();
    (-y).and_imag(x)
}

/// The circular twin of an odd hyperbolic function.
fn circular<'m>(function: fn(Term<'m>) -> Term<'m>, z: Term<'m>) -> Term<'m> {
    -times_i(function(times_i(z)))
}

/// `function` of a complex number, if it has a complex form.
pub fn apply(function: MathFn, z: Term<'_>) -> Option<Term<'_>> {
    use MathFn::*;
    let (x, y) = z.parts();
    Some(match function {
        Sqrt => sqrt(z),
        Exp => exp(z),
        Exp2 => exp(scaled(z, LN_2)),
        Expm1 => {
            let half_sine = (y * 0.5).sin();
            (x.math(Expm1) * y.cos() - half_sine * half_sine * 2.0).and_imag(exp(z).parts().1)
        }
        Log => log(z),
        Log2 => scaled(log(z), std::f64::consts::LOG2_E),
        // Python divides, and a product would differ in the last digits.
        Log10 => {
            let (real, imag) = log(z).parts();
            (real / std::f64::consts::LN_10).and_imag(imag / std::f64::consts::LN_10)
        }
        Log1p => log((x + 1.0).and_imag(y)),
        Sin => circular(sinh, z),
        Cos => cosh(times_i(z)),
        Tan => circular(tanh, z),
        Asin => circular(asinh, z),
        Acos => acos(z),
        Atan => circular(atanh, z),
        Sinh => sinh(z),
        Cosh => cosh(z),
        Tanh => tanh(z),
        Asinh => asinh(z),
        Acosh => acosh(z),
        Atanh => atanh(z),
        Rint => x.rint().and_imag(y.rint()),
        _ => return None,
    })
}

pub fn pow<'m>(base: Term<'m>, exponent: Term<'m>) -> Term<'m> {
    let ((u, v), size, angle) = (exponent.parts(), base.abs(), phase(base));
    let radius = size.pow(u) / (angle * v).exp();
    let turn = angle * u + (v * size.log()).unless(v.eq(0.0), 0.0);
    rect(radius, turn).unless(size.eq(0.0) & u.ge(0.0), 0.0).unless(exponent.eq(0.0), 1.0)
}
