"""The benchmark's kernels that the performance figures are for give the right answers at a small size."""

import importlib
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

LINE, SQUARE = (4, 256), ((3, 2), (16, 16))


@pytest.fixture
def kernels(monkeypatch):
    monkeypatch.setenv("TARGET", "kdrv")
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "bench")
    return importlib.import_module("kernels")


def whole_numbers(shape, dtype, below=256):
    return np.random.default_rng(0).integers(0, below, shape).astype(dtype)


def result(launch, *inputs):
    out = np.full_like(inputs[-1], 77)
    launch(*inputs, out)
    return out


def test_saxpy(kernels):
    x, y = whole_numbers((2, 1001), np.float32)
    assert_array_equal(result(kernels.saxpy[LINE], np.float32(2), x, y), 2 * x + y)


def test_brighten_u8(kernels):
    image = whole_numbers(1001, np.uint8)
    assert_array_equal(result(kernels.brighten_u8[LINE], image), np.minimum(image, 215) + 40)


def test_add_2d(kernels):
    a, b = whole_numbers((2, 30, 44), np.float32)
    assert_array_equal(result(kernels.add_2d[SQUARE], a, b), a + b)
    assert_array_equal(result(kernels.add_2d_row_first[(2, 3), (16, 16)], a, b), a + b)


def test_gelu(kernels):
    x = np.linspace(-4, 4, 1001, dtype=np.float32)
    want = 0.5 * x * (1 + np.tanh(0.79788456 * (x + 0.044715 * x**3)))
    assert_allclose(result(kernels.gelu[LINE], x), want, atol=2e-3)


def test_in_tuple(kernels):
    labels = whole_numbers(1001, np.int32, below=12)
    assert_array_equal(result(kernels.in_tuple[LINE], labels), np.isin(labels, (1, 2, 5, 9)))


def test_stencil(kernels):
    u = whole_numbers((30, 44), np.float32)
    want = np.full_like(u, 77)
    want[1:-1, 1:-1] = (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]) / 4
    assert_array_equal(result(kernels.stencil[SQUARE], u), want)
