//! From the `tuned` stage to the `gpu` stage, and from there to the LLVM dialect for the GPU or for the simulator.

mod emit;
mod gpu;
mod llvm;

pub use gpu::{Checks, to_gpu};
pub use llvm::{limit_resources, to_host, to_nvvm};
