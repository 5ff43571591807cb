//! The approximate `f32` functions: more exact than the GPU's, but with its treatment of denormals and of odd operands.

/// The `.approx.ftz.f32` instructions.
pub(super) fn instruction(name: &str) -> Option<*const ()> {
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

/// libdevice's `fast_` functions.
pub(super) fn fast(name: &str) -> Option<*const ()> {
    Some(match name.strip_prefix("fast_")? {
        "powf" => c_function!(f32, |x, y| libm::exp2f(y * libm::log2f(x))),
        "fdividef" => c_function!(f32, |x, y| if flush(1.0 / y) == 0.0 { x * 0f32.copysign(y) } else { x / y }),
        precise => super::reals::symbol(precise)?,
    })
}

fn flush(value: f32) -> f32 {
    if value.is_subnormal() { 0f32.copysign(value) } else { value }
}
