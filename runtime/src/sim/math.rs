//! Host stand-ins for libdevice's functions and the GPU's approximate instructions.
//!
//! They come from the `libm` crate, not from the system's library, so a simulated kernel gives the same bits anywhere.

/// The address of a C function that takes these arguments and evaluates `$body`.
macro_rules! c_function {
    ($float:ty, |$($argument:ident),+| $body:expr) => {{
        extern "C" fn function($($argument: $float),+) -> $float {
            $body
        }
        function as *const ()
    }};
}

/// Looks `$name` up among functions that libdevice and `libm` name alike, given as `double/single` pairs.
macro_rules! libdevice {
    ($name:expr, |x| $($unary:ident/$unary_f:ident)+, |x, y| $($binary:ident/$binary_f:ident)+) => {
        match $name {
            $(stringify!($unary) => Some(c_function!(f64, |x| libm::$unary(x))),)+
            $(stringify!($unary_f) => Some(c_function!(f32, |x| libm::$unary_f(x))),)+
            $(stringify!($binary) => Some(c_function!(f64, |x, y| libm::$binary(x, y))),)+
            $(stringify!($binary_f) => Some(c_function!(f32, |x, y| libm::$binary_f(x, y))),)+
            _ => None,
        }
    };
}

pub(super) fn symbol(name: &str) -> Option<*const ()> {
    match name.strip_prefix("__nv_") {
        Some(name) => precise(name),
        None => approximate(name.strip_prefix("kdrv_sim_")?.strip_suffix("_approx")?),
    }
}

fn precise(name: &str) -> Option<*const ()> {
    libdevice! {
        name,
        |x| cbrt/cbrtf exp/expf exp2/exp2f expm1/expm1f log/logf log2/log2f log10/log10f log1p/log1pf
            sin/sinf cos/cosf tan/tanf asin/asinf acos/acosf atan/atanf sinh/sinhf cosh/coshf
            tanh/tanhf asinh/asinhf acosh/acoshf atanh/atanhf erf/erff erfc/erfcf tgamma/tgammaf lgamma/lgammaf,
        |x, y| pow/powf atan2/atan2f hypot/hypotf fmod/fmodf remainder/remainderf nextafter/nextafterf
    }
}

/// The `.approx.ftz.f32` instructions: more exact than the GPU's, but with its treatment of denormals.
fn approximate(name: &str) -> Option<*const ()> {
    Some(match name {
        "sin" => c_function!(f32, |x| flush(libm::sinf(flush(x)))),
        "cos" => c_function!(f32, |x| flush(libm::cosf(flush(x)))),
        "ex2" => c_function!(f32, |x| flush(libm::exp2f(flush(x)))),
        "lg2" => c_function!(f32, |x| flush(libm::log2f(flush(x)))),
        "rcp" => c_function!(f32, |x| flush(1.0 / flush(x))),
        "sqrt" => c_function!(f32, |x| flush(x).sqrt()),
        // This one has no flushing form.
        "tanh" => c_function!(f32, |x| libm::tanhf(x)),
        // The GPU multiplies by the reciprocal, which is flushed to zero for a divisor above 2^126.
        "div" => c_function!(f32, |x, y| match flush(1.0 / y) {
            zero @ 0.0 => x * zero,
            _ => flush(flush(x) / flush(y)),
        }),
        _ => return None,
    })
}

fn flush(value: f32) -> f32 {
    if value.is_subnormal() { 0f32.copysign(value) } else { value }
}
