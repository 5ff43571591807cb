//! Room on the stack for MLIR, LLVM and the passes, which all recurse over their input.

/// Only the pages that are touched cost memory.
const BYTES: usize = 128 << 20;

/// Runs `compile` on a large stack, whatever the calling thread has.
pub(crate) fn with_room<T>(compile: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(BYTES / 2, BYTES, compile)
}
