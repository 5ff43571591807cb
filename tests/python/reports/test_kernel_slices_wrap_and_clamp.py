"""A slice taken inside a kernel wraps negative bounds, clamps large ones and steps backwards as NumPy does."""

import numpy as np

from kdrv import cuda


@cuda.jit
def take(data, cuts, lengths, picked, flipped):
    t = cuda.grid(1)
    part = data[cuts[t, 0] : cuts[t, 1] : cuts[t, 2]]
    lengths[t] = len(part)
    for k in range(len(part)):
        picked[t, k] = part[k]
    flipped[t] = data[::-1][t]


def test_kernel_slices_wrap_and_clamp():
    data = np.arange(10, 19, dtype=np.int32)
    cuts = np.array([(-4, 50, 1), (-50, -2, 3), (7, 1, -2), (50, -50, -1), (6, 2, 1), (2, 6, -1), (-1, -9, -4)])
    n = len(cuts)
    lengths, picked, flipped = np.full(n, -1), np.zeros((n, 9), np.int32), np.zeros(n, np.int32)
    take[1, n](data, cuts, lengths, picked, flipped)
    for t, cut in enumerate(cuts):
        want = data[slice(*cut)].tolist()
        assert lengths[t] == len(want)
        assert picked[t].tolist() == want + [0] * (9 - len(want))
    np.testing.assert_array_equal(flipped, data[::-1][:n])
