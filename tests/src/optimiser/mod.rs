//! The index analysis alone, and the whole optimiser against the kernel as written.

mod analysis;
mod random_kernels;
