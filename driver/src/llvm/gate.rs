//! Keeps out of LLVM's code generator the passes whose work NVIDIA's assembler does again.

use llvm_sys::prelude::LLVMContextRef;

const SKIPPED: &[&[u8]] = &[b"Straight line strength reduction", b"Nary reassociation"];

unsafe extern "C" {
    /// In `dialects/cpp/Gate.cpp`.
    fn kdrvFilterPasses(context: LLVMContextRef, filter: unsafe extern "C" fn(*const u8, usize) -> bool);
}

/// # Safety
/// `context` must be alive.
pub(super) unsafe fn install(context: LLVMContextRef) {
    // SAFETY: the caller's promise, and the filter is always this one.
    unsafe { kdrvFilterPasses(context, should_run) }
}

unsafe extern "C" fn should_run(name: *const u8, length: usize) -> bool {
    // SAFETY: LLVM keeps the name alive during the call.
    length == 0 || !SKIPPED.contains(&unsafe { std::slice::from_raw_parts(name, length) })
}
