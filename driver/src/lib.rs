//! Compiles Numba CUDA kernels through MLIR to tuned PTX, and launches them.
