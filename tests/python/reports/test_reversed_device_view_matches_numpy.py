"""A device array sliced with a negative step has NumPy's shape and strides, and a kernel reads it in that order."""

import numpy as np
import pytest

from kdrv import cuda


@cuda.jit
def gather(view, out):
    i = cuda.grid(1)
    if i < view.shape[0]:
        out[i] = view[i]


@pytest.mark.parametrize("cut", [np.s_[::-1], np.s_[9:2:-3], np.s_[-2::-2]], ids=str)
def test_reversed_device_view_matches_numpy(cut):
    host = np.arange(11, dtype=np.float32) * 3
    view = cuda.to_device(host)[cut]
    assert (view.shape, view.strides) == (host[cut].shape, host[cut].strides)
    out = np.zeros(view.shape, np.float32)
    gather[1, 16](view, out)
    np.testing.assert_array_equal(out, host[cut])
