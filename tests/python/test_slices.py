"""Random slices in a kernel, against NumPy."""

import numpy as np
import pytest

from kdrv import cuda


def open_ended(a, start, stop, step, out):
    for row, part in enumerate((a[start:stop:step], a[start::step], a[:stop:step], a[::step], a[start:stop])):
        out[row, 0] = len(part)
        out[row, 1 : 1 + len(part)] = part


def shifted(a, start, stop, step, out):
    out[0, : len(a)] = a
    target, source = out[0, start::step], out[0, stop :: step // abs(step)]
    count = min(len(target), len(source))
    # NumPy's plain assignment misses some overlaps of one axis, and its ufuncs miss none.
    np.positive(source[:count], target[:count])


@pytest.mark.parametrize("function", [open_ended, shifted])
@pytest.mark.parametrize("length", [0, 1, 7])
def test_slices_follow_numpy(function, length):
    device_function = cuda.jit(device=True)(function)

    @cuda.jit
    def kernel(a, cases, out):
        t = cuda.grid(1)
        start, stop, step = cases[t]
        device_function(a, start, stop, step, out[t])

    random = np.random.default_rng(length)
    bounds = [*range(-9, 10), -(2**63), 2**63 - 1]
    steps = [-(2**62), -3, -2, -1, 1, 2, 3, 2**63 - 1]
    cases = np.stack([random.choice(values, 512) for values in (bounds, bounds, steps)], axis=1)
    a = np.arange(1, length + 1, dtype=np.int32)
    got, want = np.zeros((2, len(cases), 5, 8), np.int32)
    for case, out in zip(cases.tolist(), want, strict=True):
        function(a, *case, out)
    kernel[8, 64](a, cases, got)
    np.testing.assert_array_equal(got, want)
