//! libdevice's functions of floats. The name of each `f32` form ends in `f`.

use std::mem::MaybeUninit;

use super::rounded::{to_i32, to_i64};
use super::special;

/// A result that is written through a pointer.
type Out<'a, T> = &'a mut MaybeUninit<T>;

pub(super) fn symbol(name: &str) -> Option<*const ()> {
    in_libm(name).or_else(|| double(name)).or_else(|| single(name.strip_suffix('f')?))
}

/// The functions that libdevice and `libm` name and define alike.
fn in_libm(name: &str) -> Option<*const ()> {
    macro_rules! pairs {
        ($($arguments:tt: $($double:ident/$single:ident)+;)+) => {
            match name {
                $($(stringify!($double) => Some(pairs!(@one f64, $double $arguments)),
                    stringify!($single) => Some(pairs!(@one f32, $single $arguments)),)+)+
                _ => None,
            }
        };
        (@one $ty:ty, $function:ident ($($argument:ident),+)) => {
            c_function!($ty, |$($argument),+| libm::$function($($argument),+))
        };
    }
    pairs! {
        (x): cbrt/cbrtf exp/expf exp2/exp2f exp10/exp10f expm1/expm1f log/logf log2/log2f log10/log10f log1p/log1pf
            sin/sinf cos/cosf tan/tanf asin/asinf acos/acosf atan/atanf sinh/sinhf cosh/coshf tanh/tanhf
            asinh/asinhf acosh/acoshf atanh/atanhf erf/erff erfc/erfcf tgamma/tgammaf lgamma/lgammaf
            j0/j0f j1/j1f y0/y0f y1/y1f sqrt/sqrtf fabs/fabsf floor/floorf ceil/ceilf trunc/truncf
            round/roundf rint/rintf;
        (x, y): pow/powf atan2/atan2f hypot/hypotf fmod/fmodf remainder/remainderf nextafter/nextafterf
            copysign/copysignf fdim/fdimf fmin/fminf fmax/fmaxf;
        (x, y, z): fma/fmaf;
    }
}

/// Defines the lookup of the other functions for one type. Each is computed in `f64`, and then rounded.
macro_rules! through_double {
    ($lookup:ident, $real:ty) => {
        #[allow(clippy::unnecessary_cast, reason = "one of the two types is `f64`")]
        fn $lookup(name: &str) -> Option<*const ()> {
            macro_rules! unary {
                ($function:expr) => {
                    c_function!($real, |x| $function(x as f64) as $real)
                };
            }
            macro_rules! two_outputs {
                ($function:expr) => {
                    c_function!(|x: $real, sine: Out<$real>, cosine: Out<$real>| -> () {
                        let both = $function(x as f64);
                        sine.write(both.0 as $real);
                        cosine.write(both.1 as $real);
                    })
                };
            }
            Some(match name {
                "nearbyint" => unary!(libm::rint),
                "rsqrt" => unary!(|x| 1.0 / libm::sqrt(x)),
                "rcbrt" => unary!(|x| 1.0 / libm::cbrt(x)),
                "logb" => unary!(special::logb),
                "sinpi" => unary!(|x| special::sincospi(x).0),
                "cospi" => unary!(|x| special::sincospi(x).1),
                "erfinv" => unary!(special::erfinv),
                "erfcinv" => unary!(special::erfcinv),
                "erfcx" => unary!(special::erfcx),
                "normcdf" => unary!(special::normcdf),
                "normcdfinv" => unary!(special::normcdfinv),
                "saturate" => unary!(|x: f64| if x > 0.0 { x.min(1.0) } else { 0.0 }),
                "sincos" => two_outputs!(libm::sincos),
                "sincospi" => two_outputs!(special::sincospi),
                "jn" => c_function!(|n: i32, x: $real| -> $real { bessel(libm::jn, n, x as f64) as $real }),
                "yn" => c_function!(|n: i32, x: $real| -> $real { bessel(libm::yn, n, x as f64) as $real }),
                "ldexp" | "scalbn" => c_function!(|x: $real, n: i32| -> $real { libm::scalbn(x as f64, n) as $real }),
                "powi" => c_function!(|x: $real, n: i32| -> $real {
                    let (mut product, mut square): ($real, $real) = (1.0, x);
                    for bit in 0..i32::BITS - n.unsigned_abs().leading_zeros() {
                        product *= if n.unsigned_abs() >> bit & 1 == 1 { square } else { 1.0 };
                        square *= square;
                    }
                    if n < 0 { 1.0 / product } else { product }
                }),
                "frexp" => c_function!(|x: $real, exponent: Out<i32>| -> $real {
                    let parts = libm::frexp(x as f64);
                    exponent.write(parts.1);
                    parts.0 as $real
                }),
                "modf" => c_function!(|x: $real, whole: Out<$real>| -> $real {
                    let parts = libm::modf(x as f64);
                    whole.write(parts.1 as $real);
                    parts.0 as $real
                }),
                // libdevice keeps three bits of the quotient.
                "remquo" => c_function!(|x: $real, y: $real, quotient: Out<i32>| -> $real {
                    let parts = libm::remquo(x as f64, y as f64);
                    quotient.write(parts.1 % 8);
                    parts.0 as $real
                }),
                "ilogb" => c_function!(|x: $real| -> i32 { to_i32(special::logb(x as f64)) }),
                "llrint" => c_function!(|x: $real| -> i64 { to_i64(libm::rint(x as f64)) }),
                "llround" => c_function!(|x: $real| -> i64 { to_i64(libm::round(x as f64)) }),
                "isnan" | "isnand" => c_function!(|x: $real| -> i32 { x.is_nan().into() }),
                "isinf" | "isinfd" => c_function!(|x: $real| -> i32 { x.is_infinite().into() }),
                "finite" | "isfinited" => c_function!(|x: $real| -> i32 { x.is_finite().into() }),
                "signbit" | "signbitd" => c_function!(|x: $real| -> i32 { x.is_sign_negative().into() }),
                _ => return None,
            })
        }
    };
}

through_double!(double, f64);
through_double!(single, f32);

/// Unlike C's, libdevice's Bessel functions have no negative orders.
fn bessel(function: fn(i32, f64) -> f64, order: i32, x: f64) -> f64 {
    if order < 0 { f64::NAN } else { function(order, x) }
}
