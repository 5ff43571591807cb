"""Atomic adds through the real and imag views of a complex array each update their own component."""

import numpy as np
import pytest

from kdrv import cuda


@cuda.jit
def deposit(samples, cells):
    i = cuda.grid(1)
    where = (i % 2, i % 3)
    cuda.atomic.add(cells.real, where, samples[i].real)
    cuda.atomic.add(cells.imag, where, samples[i].imag)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_atomic_add_on_complex_parts(dtype):
    i = np.arange(40)
    samples = (i + 1j * (5 - 2 * i)).astype(dtype)
    want = np.full((2, 3), 1 - 4j, dtype)
    cells = cuda.to_device(want.copy())
    deposit[2, 20](cuda.to_device(samples), cells)
    np.add.at(want, (i % 2, i % 3), samples)
    np.testing.assert_array_equal(cells.copy_to_host(), want)
