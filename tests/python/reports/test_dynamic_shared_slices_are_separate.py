"""Disjoint slices of dynamic shared memory hold separate data, and its size comes from the launch."""

import numpy as np
import pytest

from kdrv import cuda, float32


@cuda.jit
def mix(x, out, size):
    t, n = cuda.threadIdx.x, cuda.blockDim.x
    pool = cuda.shared.array(0, float32)
    plain = pool[:n]
    squared = pool[n:]
    plain[t] = x[t]
    squared[t] = x[t] * x[t]
    cuda.syncthreads()
    out[t] = squared[n - 1 - t] - plain[(t + 1) % n]
    if t == 0:
        size[0] = pool.size
        size[1] = squared.size


@pytest.mark.parametrize("n", [5, 16])
def test_dynamic_shared_slices_are_separate(n):
    x = np.arange(3, 3 + n, dtype=np.float32)
    out, size = np.zeros_like(x), np.zeros(2, np.int64)
    mix[1, n, 0, 2 * x.nbytes](x, out, size)
    np.testing.assert_array_equal(out, (x * x)[::-1] - np.roll(x, -1))
    assert size.tolist() == [2 * n, n]
