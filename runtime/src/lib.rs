//! Launches kdrv kernels on a GPU or on the simulator, without MLIR.
