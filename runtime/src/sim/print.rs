//! The part of C's `printf` that a kernel's `print` uses.

use std::ffi::{CStr, c_char};
use std::io::Write;

/// Writes to the process's standard output, as a GPU's driver does.
///
/// # Safety
/// `format` ends with a NUL, and `values` has a slot of the right type for each conversion in it.
pub(super) unsafe fn print(format: *const c_char, mut values: *const u64) {
    // SAFETY: the caller's promise.
    let mut rest = unsafe { CStr::from_ptr(format) }.to_bytes();
    let mut next = || {
        // SAFETY: as above.
        unsafe {
            values = values.add(1);
            values.sub(1).read()
        }
    };
    let mut text = Vec::new();
    loop {
        let (piece, after): (Vec<u8>, _) = match rest {
            [] => break,
            [b'%', b'l', b'l', b'd', after @ ..] => ((next() as i64).to_string().into(), after),
            [b'%', b'l', b'l', b'u', after @ ..] => (next().to_string().into(), after),
            [b'%', b'f', after @ ..] => (fixed(f64::from_bits(next())).into(), after),
            // SAFETY: as above.
            [b'%', b's', after @ ..] => (unsafe { CStr::from_ptr(next() as *const c_char) }.to_bytes().into(), after),
            [byte @ b'%', b'%', after @ ..] | [byte, after @ ..] => (vec![*byte], after),
        };
        text.extend(piece);
        rest = after;
    }
    // As with `printf`, a closed pipe does not stop the kernel.
    let mut out = std::io::stdout().lock();
    let _ = out.write_all(&text).and_then(|()| out.flush());
}

fn fixed(value: f64) -> String {
    match value.is_nan() {
        true if value.is_sign_negative() => "-nan".into(),
        true => "nan".into(),
        false => format!("{value:.6}"),
    }
}
