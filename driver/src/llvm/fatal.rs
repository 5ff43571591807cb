//! Turns LLVM's fatal errors into values.
//!
//! LLVM ends the process when it meets IR that it cannot compile, such as an instruction that the chosen architecture
//! lacks, unless the fatal-error handler never returns. Ours unwinds to the caller. LLVM's frames do not clean up on
//! the way, so whatever they were working on must be leaked, never used or freed.

use std::{
    cell::Cell,
    ffi::{CStr, c_char},
    panic::{self, AssertUnwindSafe},
    sync::Once,
};

use llvm_sys::{
    error::LLVMErrorRef,
    prelude::{LLVMBool, LLVMMemoryBufferRef, LLVMModuleRef},
    target_machine::{LLVMCodeGenFileType, LLVMTargetMachineRef},
    transforms::pass_builder::LLVMPassBuilderOptionsRef,
};

// `llvm-sys` declares these as functions that cannot unwind.
unsafe extern "C-unwind" {
    fn LLVMInstallFatalErrorHandler(handler: unsafe extern "C-unwind" fn(*const c_char));

    pub(super) fn LLVMRunPasses(
        module: LLVMModuleRef,
        passes: *const c_char,
        machine: LLVMTargetMachineRef,
        options: LLVMPassBuilderOptionsRef,
    ) -> LLVMErrorRef;

    pub(super) fn LLVMTargetMachineEmitToMemoryBuffer(
        machine: LLVMTargetMachineRef,
        module: LLVMModuleRef,
        kind: LLVMCodeGenFileType,
        message: *mut *mut c_char,
        buffer: *mut LLVMMemoryBufferRef,
    ) -> LLVMBool;
}

thread_local! {
    static CATCHING: Cell<bool> = const { Cell::new(false) };
}

struct Fatal(String);

/// Runs `call`, which calls one of the functions declared above, and gives LLVM's reason if it gives up.
pub(super) fn catch<T>(call: impl FnOnce() -> T) -> Result<T, String> {
    static INSTALL: Once = Once::new();
    // SAFETY: the handler is a plain function, valid for the life of the process.
    INSTALL.call_once(|| unsafe { LLVMInstallFatalErrorHandler(on_fatal_error) });

    CATCHING.set(true);
    let result = panic::catch_unwind(AssertUnwindSafe(call));
    CATCHING.set(false);
    result.map_err(|payload| match payload.downcast::<Fatal>() {
        Ok(fatal) => fatal.0,
        Err(other) => panic::resume_unwind(other),
    })
}

unsafe extern "C-unwind" fn on_fatal_error(reason: *const c_char) {
    // SAFETY: LLVM passes a C string that outlives the call.
    let reason = unsafe { CStr::from_ptr(reason) }.to_string_lossy().into_owned();
    if CATCHING.get() {
        // Unlike `panic!`, this runs no panic hook, so nothing is printed.
        panic::resume_unwind(Box::new(Fatal(reason)));
    }
    // The process is about to end, and the handler has replaced LLVM's own last words.
    eprintln!("LLVM ERROR: {reason}");
}
