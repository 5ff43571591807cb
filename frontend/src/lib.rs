//! Reads kernels in Numba's CUDA dialect of Python into simt and num IR.
