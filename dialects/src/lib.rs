//! The num and simt MLIR dialects, and a safe layer for building and rewriting IR.
