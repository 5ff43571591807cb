//! The conversions of 16-bit floats that LLVM calls where the processor has no instruction for them.
//!
//! They belong to the C compiler's support library, but only its recent versions have them. The C ABI passes a 16-bit
//! float in the low bits of a floating-point register, which stable Rust can only spell as an `f32`.

use half::{bf16, f16};

pub(super) fn all() -> [(&'static str, *const ()); 6] {
    [
        ("__extendhfsf2", f16_to_f32 as *const ()),
        ("__extendhfdf2", f16_to_f64 as *const ()),
        ("__truncsfhf2", f32_to_f16 as *const ()),
        ("__truncdfhf2", f64_to_f16 as *const ()),
        ("__truncsfbf2", f32_to_bf16 as *const ()),
        ("__truncdfbf2", f64_to_bf16 as *const ()),
    ]
}

extern "C" fn f16_to_f32(register: f32) -> f32 {
    f16::from_bits(register.to_bits() as u16).to_f32()
}

extern "C" fn f16_to_f64(register: f32) -> f64 {
    f16_to_f32(register).into()
}

extern "C" fn f32_to_f16(value: f32) -> f32 {
    f32::from_bits(f16::from_f32(value).to_bits().into())
}

extern "C" fn f64_to_f16(value: f64) -> f32 {
    f32_to_f16(round_to_odd(value))
}

extern "C" fn f32_to_bf16(value: f32) -> f32 {
    f32::from_bits(bf16::from_f32(value).to_bits().into())
}

extern "C" fn f64_to_bf16(value: f64) -> f32 {
    f32_to_bf16(round_to_odd(value))
}

/// Narrows so that a second rounding, to fewer bits, gives what a single one would: an inexact result is made odd.
pub(super) fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value || value.is_nan() {
        return nearest;
    }
    let rounded_away = f64::from(nearest).abs() > value.abs();
    f32::from_bits((nearest.to_bits() - u32::from(rounded_away)) | 1)
}
