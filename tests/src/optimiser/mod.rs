//! The index analysis alone. Fixtures and the kernel fuzzer test the passes.

mod analysis;
