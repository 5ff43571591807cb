"""Casts between unsigned integers and floats keep values whose top bit is set."""

import numpy as np
import pytest

from kdrv import cuda, float64


@cuda.jit
def there_and_back(counts, stored, cast, back):
    t = cuda.threadIdx.x
    stored[t] = counts[t]
    cast[t] = float64(counts[t])
    back[t] = cast[t]


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.uint32, np.uint64])
def test_unsigned_float_casts_keep_value(dtype):
    eighth = 1 << (np.iinfo(dtype).bits - 3)
    counts = np.array([k * eighth for k in range(8)], dtype)
    stored, cast, back = np.zeros(8, np.float32), np.zeros(8), np.ones(8, dtype)
    there_and_back[1, 8](counts, stored, cast, back)
    np.testing.assert_array_equal(stored, counts.astype(np.float32))
    np.testing.assert_array_equal(cast, counts.astype(np.float64))
    np.testing.assert_array_equal(back, counts)
