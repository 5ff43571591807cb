"""Arrays with no elements copy to and from the device whatever their strides, and keep their shape and dtype."""

import numpy as np
import pytest

from kdrv import cuda


@pytest.mark.parametrize("shape", [(0,), (0, 3), (4, 0)], ids=str)
def test_empty_arrays_copy_both_ways(shape):
    fresh = np.empty(shape, np.int16)
    cut = np.ones([n or 2 for n in shape], np.int16)[tuple(slice(n) for n in shape)]
    for source, target in [(fresh, cut), (cut, fresh)]:
        device = cuda.to_device(source)
        device.copy_to_host(target)
        device.copy_to_device(target)
        back = device.copy_to_host()
        assert (device.size, back.shape, back.dtype) == (0, shape, np.int16)
