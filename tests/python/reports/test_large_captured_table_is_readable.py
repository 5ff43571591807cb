"""A kernel can read a global NumPy array that is larger than the 64 KiB of constant memory."""

import numpy as np

from kdrv import cuda

CUBES = np.arange(9000, dtype=np.int64) ** 3


@cuda.jit
def look_up(keys, out):
    t = cuda.grid(1)
    out[t] = CUBES[keys[t]]


def test_large_captured_table_is_readable():
    keys = np.array([0, 17, 8191, 8192, 8999, -2])
    out = np.ones(6, np.int64)
    look_up[1, 6](keys, out)
    np.testing.assert_array_equal(out, CUBES[keys])
