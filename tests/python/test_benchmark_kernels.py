"""The benchmark's kernels give the right answers at a small size."""

import ast
import importlib
import math
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

LINE, SQUARE = (4, 256), ((3, 2), (16, 16))
BENCH = Path(__file__).parents[2] / "bench"
MORE_KERNELS = [
    node.name
    for node in ast.parse((BENCH / "more_kernels.py").read_text()).body
    if isinstance(node, ast.FunctionDef) and "device" not in ast.unparse(node.decorator_list[0])
]
SMALL_SIZES = {
    "LENGTH": 5003,
    "EVEN_PLANE": (40, 48),
    "ODD_PLANE": (37, 71),
    "VOLUME": (10, 11, 20),
    "MATMUL": (35, 37, 50),
    "STRIDING_BLOCKS": 3,
}


@pytest.fixture
def kernels(monkeypatch):
    monkeypatch.setenv("TARGET", "kdrv")
    monkeypatch.syspath_prepend(BENCH)
    return importlib.import_module("kernels")


@pytest.fixture
def more_cases(kernels, monkeypatch):
    """The cases of the suite `more`, small, with NumPy in place of CuPy."""
    rng = np.random.default_rng(0)
    cupy = SimpleNamespace(**vars(np) | {"random": SimpleNamespace(random=rng.random, randint=rng.integers)})
    for name in ("cupy", "cupyx", "cupyx.scipy", "cupyx.scipy.sparse", "cupyx.scipy.special"):
        monkeypatch.setitem(sys.modules, name, cupy)
    module = importlib.import_module("more_cases")
    for name, size in SMALL_SIZES.items():
        monkeypatch.setattr(module, name, size)
    yield module.CASES
    del sys.modules["more_cases"], sys.modules["cases"]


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


def test_tiny(kernels):
    x = np.zeros(32, np.float32)
    assert_array_equal(result(kernels.tiny[1, 32], np.float32(2), x, x), np.full(32, 2))


def test_transpose(kernels):
    a, out = whole_numbers((64, 96), np.float32), np.zeros((96, 64), np.float32)
    kernels.transpose[(3, 2), (32, 8)](a, out)
    assert_array_equal(out, a.T)


def test_atomic_sum(kernels):
    x, out = whole_numbers(1001, np.float64), np.zeros(1)
    kernels.atomic_sum[LINE](x, out)
    assert out[0] == x.sum()


def test_histogram(kernels):
    values, bins = whole_numbers(200_003, np.uint8), np.zeros(256, np.int32)
    kernels.histogram[LINE](values, bins)
    assert_array_equal(bins, np.bincount(values))


def test_compact(kernels):
    x, kept, count = whole_numbers(1001, np.float32) / 256, np.zeros(1001, np.float32), np.zeros(1, np.int32)
    kernels.compact[LINE](x, kept, count)
    assert_array_equal(np.sort(kept[: count[0]]), np.sort(x[x > 0.5]))


def test_tree_sum(kernels):
    x, partial = whole_numbers(10_001, np.float32), np.zeros(40, np.float32)
    kernels.tree_sum[40, 256](x, partial)
    assert_array_equal(partial, np.add.reduceat(x, range(0, x.size, 256)))


def test_warp_dot(kernels):
    (x, y), out = whole_numbers((2, 5001), np.float32, below=16), np.zeros(1, np.float32)
    kernels.warp_dot[LINE](x, y, out)
    assert out[0] == x @ y


def test_spmv(kernels):
    dense = whole_numbers((30, 100), np.float32, below=3) * (np.arange(100) < 4 * np.arange(30)[:, None])
    rows, columns = dense.nonzero()
    indptr, x, y = np.searchsorted(rows, range(31)), whole_numbers(100, np.float32), np.full(30, 77, np.float32)
    kernels.spmv[LINE](indptr.astype(np.int32), columns.astype(np.int32), dense[rows, columns], x, y)
    assert_array_equal(y, dense @ x)


def test_matmul(kernels):
    a, b = whole_numbers((32, 64), np.float32), whole_numbers((64, 48), np.float32)
    c = np.zeros((32, 48), np.float32)
    kernels.matmul[SQUARE](a, b, c)
    assert_array_equal(c, a @ b)


def test_mandelbrot(kernels):
    image, want = np.zeros((2, 30, 44), np.int32)
    kernels.mandelbrot[SQUARE](image, np.int32(20))
    for row, col in np.ndindex(want.shape):
        want[row, col] = kernels.escape_time.py_func(complex(3 * col / 44 - 2, 2 * row / 30 - 1), 20)
    assert_array_equal(image, want)


def test_nbody(kernels):
    pos, acc = whole_numbers((100, 4), np.float32) / 256, np.zeros((100, 3), np.float32)
    kernels.nbody[LINE](pos, acc)
    offsets = (pos[None, :, :3] - pos[:, None, :3]).astype(np.float64)
    weights = pos[:, 3] * ((offsets**2).sum(2) + 0.01) ** -1.5
    assert_allclose(acc, (offsets * weights[:, :, None]).sum(1), rtol=1e-3, atol=1e-3)


def test_black_scholes(kernels):
    (spot, strike, years), call = whole_numbers((3, 1001), np.float64) / 8 + 1, np.zeros(1001)
    kernels.black_scholes[LINE](spot, strike, years, 0.02, 0.3, call)
    cdf, spread = np.vectorize(lambda d: (1 + math.erf(d / math.sqrt(2))) / 2), 0.3 * np.sqrt(years)
    d1 = (np.log(spot / strike) + (0.02 + 0.3**2 / 2) * years) / spread
    assert_allclose(call, spot * cdf(d1) - strike * np.exp(-0.02 * years) * cdf(d1 - spread), atol=1e-11)


@pytest.mark.parametrize("name", MORE_KERNELS)
def test_more_kernels(more_cases, name):
    case = more_cases[name]()
    assert not case.right()
    getattr(importlib.import_module("more_kernels"), name)[case.launch](*case.args)
    assert case.right()
