"""A block of more than 1024 threads is refused with a message that gives the limit, and later launches work."""

import numpy as np
import pytest

from kdrv import cuda


@cuda.jit
def mark(seen):
    if cuda.threadIdx.x == 0 and cuda.threadIdx.y == 0:
        seen[0] += 1


def test_oversized_block_names_the_limit():
    seen = cuda.to_device(np.zeros(1, np.int32))
    with pytest.raises(Exception, match="1,?024"):
        mark[1, (33, 32)](seen)
    mark[1, (2, 2)](seen)
    assert seen.copy_to_host().tolist() == [1]
