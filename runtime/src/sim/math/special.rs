//! The functions of libdevice that C's library lacks.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, PI, SQRT_2};

use libm::{erf, erfc, exp, fma, log};

/// Newton's method has converged by then from each of the starts below.
const STEPS: usize = 8;

pub(super) fn logb(x: f64) -> f64 {
    match x.abs() {
        0.0 => f64::NEG_INFINITY,
        size if size.is_finite() => libm::ilogb(x).into(),
        size => size,
    }
}

/// The sine and the cosine of `x` half turns. The reduction is exact, so the zeros are too.
pub(super) fn sincospi(x: f64) -> (f64, f64) {
    let (rest, quarters) = libm::remquo(x, 0.5);
    let (sine, cosine) = libm::sincos(PI * rest);
    let (sine, cosine) = match quarters.rem_euclid(4) {
        0 => (sine, cosine),
        1 => (cosine, -sine),
        2 => (-sine, -cosine),
        _ => (-cosine, sine),
    };
    (if sine == 0.0 { sine.copysign(x) } else { sine }, cosine + 0.0)
}

/// `exp(x * x) * erfc(x)`.
pub(super) fn erfcx(x: f64) -> f64 {
    if x > 25.0 {
        let ratio = 0.5 / x / x;
        let series = (1..=8).rev().fold(1.0, |sum, k| 1.0 - f64::from(2 * k - 1) * ratio * sum);
        return series * (0.5 * FRAC_2_SQRT_PI) / x;
    }
    if x < -27.0 {
        return f64::INFINITY;
    }
    let square = x * x;
    exp(square) * erfc(x) * (1.0 + fma(x, x, -square))
}

pub(super) fn erfinv(y: f64) -> f64 {
    if y.abs() > 0.5 {
        return erfcinv(1.0 - y.abs()).copysign(y);
    }
    (0..STEPS).fold(y / FRAC_2_SQRT_PI, |x, _| x - (erf(x) - y) * exp(x * x) / FRAC_2_SQRT_PI).copysign(y)
}

pub(super) fn erfcinv(y: f64) -> f64 {
    match y {
        0.0 => f64::INFINITY,
        0.5..=1.5 => erfinv(1.0 - y),
        1.5.. => -erfcinv(2.0 - y),
        // The logarithm of `erfc` is nearly a parabola, and does not underflow.
        _ => (0..STEPS).fold((-log(y)).sqrt(), |x, _| {
            let excess = if x < 2.0 { log(erfc(x) / y) } else { log(erfcx(x)) - fma(x, x, log(y)) };
            x + excess * erfcx(x) / FRAC_2_SQRT_PI
        }),
    }
}

pub(super) fn normcdf(x: f64) -> f64 {
    let t = -x * FRAC_1_SQRT_2;
    if !(1.0..30.0).contains(&t) {
        return 0.5 * erfc(t);
    }
    // In the tail, `erfc` would magnify the rounding of its argument.
    let square = x * x;
    0.5 * erfcx(t) * (1.0 - 0.5 * fma(x, x, -square)) * exp(-0.5 * square)
}

pub(super) fn normcdfinv(p: f64) -> f64 {
    0.0 - SQRT_2 * erfcinv(2.0 * p)
}
