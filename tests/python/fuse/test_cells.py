"""Cell-wise work: NumPy's values and dtypes, in one kernel."""

import numpy as np
import pytest
import scipy.special
from dense_checks import assert_same, check, kernels, sample

import kdrv
from kdrv import _kdrv

SPECIAL = [0.0, -0.0, 0.25, -0.75, 1, -1, 1.5, 2.5, -3, 7, 40, np.inf, -np.inf, np.nan]
UFUNCS = sorted(
    {
        ufunc
        for name in _kdrv.Trace.names()
        if isinstance(ufunc := vars(np).get(name), np.ufunc) and not ufunc.signature
    },
    key=lambda ufunc: ufunc.__name__,
)


def edge_values(dtype):
    if dtype.kind == "f":
        return np.array(SPECIAL, dtype)
    if dtype.kind == "c":
        return np.array([0.5 + 0.25j, -1.5 + 2j, 3 - 0.5j, -0.25 - 1.25j], dtype)
    ends = [] if dtype.kind == "b" else [np.iinfo(dtype).min, np.iinfo(dtype).max]
    return np.concatenate([np.array([0, 1, 2, 3, 7, -1, -2, -7]).astype(dtype), np.array(ends, dtype)])


def accepts(ufunc, value):
    try:
        with np.errstate(all="ignore"):
            ufunc(*[value] * ufunc.nin)
    except (TypeError, ValueError):
        return False
    return True


@pytest.mark.parametrize("dtype", ["f4", "f8", "f2", "i4", "u1", "?", "c8"])
def test_every_ufunc(dtype):
    values = edge_values(np.dtype(dtype))
    ufuncs = [ufunc for ufunc in UFUNCS if accepts(ufunc, values)]
    assert len(ufuncs) > 40
    x, y = (grid.ravel() for grid in np.meshgrid(values, values))

    def operands(ufunc, x, y):
        # NumPy's integer 1 / 0 is whatever its CPU makes of an infinity.
        return (x + (x == 0),) if ufunc is np.reciprocal and x.dtype.kind in "iu" else (x, y)[: ufunc.nin]

    check(lambda x, y: {ufunc.__name__: ufunc(*operands(ufunc, x, y)) for ufunc in ufuncs}, x, y, ulps=16)


def test_scipys_special_functions():
    names = [name.removeprefix("special.") for name in sorted(_kdrv.Trace.names()) if name.startswith("special.")]
    ufuncs = [getattr(scipy.special, name) for name in names]
    assert scipy.special.erf in ufuncs
    x = np.array([0, 0.1, 0.4, 0.5, 0.9, 1, 1.5, 3.25, -0.5, np.inf, np.nan])
    check(lambda x: {ufunc.__name__: ufunc(*[x] * ufunc.nin) for ufunc in ufuncs}, x, ulps=64)


def test_dtypes_that_differ_between_releases_of_numpy_and_scipy():
    def work(truths, small, single):
        return +truths, scipy.special.expit(small), scipy.special.xlogy(single, 1.0)

    got = kdrv.fuse(work)(np.array([True, False]), np.zeros(2, "u1"), np.ones(2, "f4"))
    assert_same(got, (np.array([True, False]), np.full(2, 0.5, "f4"), np.zeros(2, "f4")))


def test_a_long_expression_is_one_kernel():
    def work(x, y, z):
        picked = np.where((x > y) & ~(z == 0) | (x < -3), np.exp(-x * y / 8), np.clip(z, -1, 2))
        return picked + np.floor(abs(z) * 10) / 4, (x - y).astype(np.int16)

    assert kernels(check(work, *(sample(33, 7, seed=seed) for seed in range(3)), ulps=8)) == 1


@pytest.mark.parametrize("dtype", ["i1", "i8", "f4"])
def test_division_floors(dtype):
    x, y = np.array([[7], [-7], [0], [6]], dtype), np.array([2, -2, 3, 0], dtype)
    check(lambda x, y: (x // y, x % y, x // 2, -5 % y, *divmod(x, -3)), x, y)


def test_scalars_rows_and_columns_are_side_inputs():
    def work(x, scale, row, column, offset):
        return (x - row) * scale / column[:, None] + offset

    assert kernels(check(work, sample(9, 12), 0.5, sample(12), sample(9), np.float32(3))) == 1


@pytest.mark.parametrize("dtype", ["?", "u1", "i4", "u8", "f2", "f4", "c8"])
def test_pythons_numbers_are_weak_and_numpys_are_not(dtype):
    def work(x, *numbers):
        return [x * number for number in (*numbers, 3, 0.5, 1j, np.float64(2))]

    check(work, sample(5, dtype=dtype), 3, 0.5, 1j, True, np.int16(3), np.float64(2), np.array(2, "f4"))


def test_an_integer_that_does_not_fit():
    x = np.array([0, 200, 255], "u1")
    check(lambda x, n: (x < n, x == -1, x > -n, np.clip(x, -n, n), x / n), x, 300)
    clip = kdrv.fuse(lambda x, low, high: x.clip(max=high, min=low))
    for bounds in [(5, 210), (-5, 210), (5, 999), (-5, 999)]:
        assert_same(clip(x, *bounds), x.clip(*bounds))
    add = kdrv.fuse(lambda x, n: x + n)
    assert add(x, 1).tolist() == [1, 201, 0]
    with pytest.raises(OverflowError, match="300"):
        add(x, 300)
    with pytest.raises(OverflowError, match="-1"):
        kdrv.fuse(lambda x: np.where(x > 0, x, -1))(x)


def test_other_functions_of_cells():
    def work(x):
        return (
            *(np.round(x, 1), x.clip(max=1), np.nan_to_num(x), np.isclose(x, 1), np.isposinf(x), np.sinc(x / 100)),
            *(np.select([x < 0, x < 2], [-x, x * x], 9), np.full_like(x, 3, dtype="i2"), np.angle(x), x.imag),
        )

    check(work, np.array(SPECIAL, "f4"), ulps=8)


def test_views_cost_no_kernel():
    def work(x, y):
        return (x.T + y[None]).swapaxes(0, 1) * x[::-1] + x[:, :1] - x[0] + x.reshape(x.shape[0], 1, -1).squeeze(1)

    assert kernels(check(work, sample(6, 4), sample(6))) == 1


def test_a_stencil_of_slices():
    assert kernels(check(lambda u: u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, 2:] - 3 * u[1:-1, 1:-1], sample(9, 14))) == 1


def test_updates_in_place_of_the_functions_own_arrays():
    def work(x, y):
        total = x.copy()
        alias = total
        total += y
        total[total < 0] = 0
        np.multiply(total, 2, out=total, where=y > 0)
        return alias

    check(work, sample(20), sample(20, dtype="f8", seed=1))


def test_float32_stays_in_float32_instructions():
    fused = kdrv.fuse(lambda x, a: (np.floor(x * 0.1) + np.ceil(x / 3) * a + np.sqrt(x) + x**2).mean(axis=1))
    codes = fused._ptx(sample(8, 64), 0.3)
    assert codes
    for ptx in codes:
        assert ".f32" in ptx and ".f64" not in ptx
