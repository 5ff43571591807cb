"""Integer // and % floor as in Python when the negative operands are known only at run time."""

import numpy as np
import pytest

from kdrv import cuda


@cuda.jit
def split(tops, bottoms, quotient, remainder):
    r, c = cuda.grid(2)
    quotient[r, c] = tops[r] // bottoms[c]
    remainder[r, c] = tops[r] % bottoms[c]


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32, np.int64])
def test_runtime_negative_division_floors(dtype):
    tops = [int(np.iinfo(dtype).min), -24, -1, 0, 23, int(np.iinfo(dtype).max)]
    bottoms = [-8, -3, 1, 4, 11]
    quotient, remainder = np.zeros((6, 5), np.int64), np.zeros((6, 5), np.int64)
    split[1, (6, 5)](np.array(tops, dtype), np.array(bottoms, dtype), quotient, remainder)
    assert quotient.tolist() == [[t // b for b in bottoms] for t in tops]
    assert remainder.tolist() == [[t % b for b in bottoms] for t in tops]
