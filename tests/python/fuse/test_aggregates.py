"""Aggregates, row-wise work and scans, and the passes over memory that each takes."""

import math

import numpy as np
import pytest
from dense_checks import check, kernels, passes, sample

import kdrv

AGGREGATES = "sum prod min max mean var any all argmin argmax".split()


def softmax(x):
    e = np.exp(x - x.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


@pytest.mark.parametrize(("axis", "keepdims"), [(None, False), (0, True), (-1, False)])
def test_every_aggregate_in_one_pass(axis, keepdims):
    def work(x, y):
        return {name: getattr(np, name)(x * y, axis=axis, keepdims=keepdims) for name in AGGREGATES}

    assert passes(check(work, sample(6, 5, dtype="f8"), sample(5), ulps=8)) == 1


@pytest.mark.parametrize("axes", [(1,), (0, 2), (1, 3), (0, 1, 3), ()])
def test_any_axes(axes):
    assert passes(check(lambda x: (abs(x).sum(axes), x.max(axes, keepdims=True)), sample(3, 4, 5, 6, dtype="i2"))) == 1


def test_nan_wins_and_the_first_of_equals_is_chosen():
    x = np.array([[1, np.nan, 5, np.nan], [2, 7, 7, 2], [-np.inf] * 4, [np.inf, 0, -np.inf, 0]], "f4")
    check(lambda x: (x.min(1), x.max(1), x.argmin(1), x.argmax(1), x.sum(1), np.nanmax(x, 1), np.nansum(x, 1)), x)
    check(lambda x: (x.argmax(), x.argmin()), np.asfortranarray(x[1:3].repeat(2, 0)))


@pytest.mark.parametrize("shape", [(0, 3), (3, 0)])
def test_empty_input(shape):
    def work(x):
        return x + 1, x.sum(), x.prod(0), x.mean(1), x.var(), x.any(0), x.all(1), x.cumsum(0), x.max(shape.index(3))

    check(work, sample(*shape))
    check(lambda x: (x.max(initial=-2), x.min(0, initial=1), np.linalg.norm(x.ravel(), np.inf)), sample(*shape))
    with pytest.raises(ValueError, match="zero-size array to reduction operation"):
        kdrv.fuse(np.max)(sample(*shape))


def test_options_and_relatives():
    def work(x, w):
        return (
            *(x.std(1, ddof=1), x.sum(1, dtype="f8", where=x > 0, initial=2), np.average(x, 1, weights=w * w + 1)),
            *(np.linalg.norm(x, axis=1), np.ptp(x, 1), np.count_nonzero(x, 1), np.nanmean(x, 1), np.add.reduce(x.T)),
        )

    assert kernels(check(work, sample(7, 6), sample(6), ulps=8)) == 1


def test_sums_are_as_accurate_as_pairwise_ones_and_repeat():
    x = np.random.default_rng(0).random((150_000, 2), "f4") + 1000
    exact = [math.fsum(column) for column in x.T.tolist()]
    fused = kdrv.fuse(lambda x: (x.sum(), x.sum(0), x.var(0)))
    total, columns, variance = first = fused(x)
    np.testing.assert_allclose([total, *columns], [sum(exact), *exact], rtol=3e-7)
    np.testing.assert_allclose(variance, x.astype("f8").var(0), rtol=1e-4)
    assert [part.tobytes() for part in fused(x)] == [part.tobytes() for part in first]


@pytest.mark.parametrize(("dtype", "mean"), [("f4", 1e3), ("f4", 1e7), ("f8", 1e13)])
@pytest.mark.parametrize("shape", [(8, 16), (3, 20_001), (700, 5)])
def test_a_variance_keeps_its_digits_beside_a_large_mean(dtype, mean, shape):
    x = (3 * np.random.default_rng(0).standard_normal(shape) + mean).astype(dtype)
    spread = x.astype("f8") - mean
    for got, axis in zip(kdrv.fuse(lambda x: (x.var(), x.var(0), x.var(1)))(x), [None, 0, 1], strict=True):
        np.testing.assert_allclose(got, spread.var(axis), rtol=16 * np.finfo(dtype).eps)


@pytest.mark.parametrize(("dtype", "step"), [("f4", 2.0), ("f8", 2.0**8), ("c8", 2j), ("c16", 256j)])
@pytest.mark.parametrize("axis", [0, 1])
def test_no_part_of_a_product_overflows_or_underflows(dtype, step, axis):
    rising, falling = [step] * 200, [1 / step] * 200
    x = np.array([falling[:100] + rising, rising[:100] + falling, [0, *rising[:99], *rising]], dtype)
    check(lambda x: (x.prod(axis), x.cumprod(axis)), x if axis else x.T.copy())


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_products_at_the_ends_of_the_range(dtype):
    limits = np.finfo(dtype)
    ends = [0, -0.0, limits.smallest_subnormal, limits.tiny / 3, limits.tiny, 0.75, -3, limits.max, np.inf, np.nan]
    pairs = np.array([(one, other) for one in ends for other in ends], dtype)
    fused = check(lambda x: (x.prod(1), x.cumprod(1), x[:, :1].prod(1)), pairs, ulps=1)
    is_number = ~np.isnan(products := fused(pairs)[0])
    np.testing.assert_array_equal(np.signbit(products)[is_number], np.signbit(pairs).sum(1)[is_number] == 1)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4"])
def test_the_logarithm_of_a_sum_of_exponentials(dtype):
    def work(x):
        return np.logaddexp.reduce(x), np.logaddexp.reduce(x, axis=1, keepdims=True), np.logaddexp.reduce(x, None)

    check(work, sample(9, 12, dtype=dtype) + 1000, ulps=4)
    check(work, np.ones((3, 0), dtype))
    ends = [-np.inf, -50, 0, 0, 800, np.inf, np.nan]
    pairs = np.array([(one, other) for one in ends for other in ends], np.result_type(dtype, "f4"))
    assert passes(check(lambda x: np.logaddexp.reduce(x, axis=1), pairs, ulps=4)) == 1


def test_aggregates_of_shared_inputs_are_one_pass():
    fused = check(lambda x, y: ((x * x).sum(), (x * y).sum(), (y * y).sum()), sample(40, 50), sample(40, 50, seed=1))
    assert (passes(fused), kernels(fused)) == (1, 2)
    assert passes(check(lambda x: (x.sum(0), x.sum(1), x.max(), x * 2), sample(40, 48))) == 1


@pytest.mark.parametrize(("length", "count"), [(1, 1), (2, 1), (100, 1), (8192, 1), (40_000, 3)])
def test_softmax(length, count):
    assert passes(check(softmax, sample(3, length), ulps=16)) == count


def test_a_row_of_millions():
    x = sample(1, 2_000_003, dtype="i1")
    x[0, 1_999_999] = 100
    assert passes(check(lambda x: (x - x.max(axis=1, keepdims=True), x.argmax(axis=1)), x)) == 2


def test_more_rows_than_blocks_that_share_them():
    x = np.broadcast_to(sample(1, 1025, dtype="i1"), (2113, 1025))
    assert "a row to each block" in check(lambda x, y: (x * y).sum(axis=1), x, sample(2113, 1)).explain()


def test_normalising():
    def standard(x, axis):
        return (x - x.mean(axis, keepdims=True)) / np.sqrt(x.var(axis, keepdims=True) + 1e-5)

    x = sample(16, 32)
    assert kernels(check(standard, x, 1, ulps=16)) == 1
    assert passes(check(standard, x, 0, ulps=16)) == 2
    assert kernels(check(standard, np.asfortranarray(x), 0, ulps=16)) == 1


def test_products():
    x, v, w, narrow = sample(50, 24), sample(24), sample(50), sample(24, 3)
    assert kernels(check(lambda x, v: np.maximum(x @ v, 0), x, v)) == 1
    assert kernels(check(lambda x, narrow: x @ narrow + 1, x, narrow)) == 1
    assert passes(check(lambda x, v, w: x.T @ (w * (x @ v)), x, v, w)) == 1
    check(lambda x, v, w: (w.dot(x), v @ v, np.outer(w, v), np.einsum("ij,ij->i", x, x)), x, v, w)


@pytest.mark.parametrize("axis", [0, 1, 2, None])
def test_scans(axis):
    def work(x):
        line = (x, axis) if axis is not None else (x.ravel(), 0)
        return x.cumsum(axis), np.cumprod(x | 1, axis), np.minimum.accumulate(*line), np.maximum.accumulate(*line)

    check(work, sample(3, 5, 40, dtype="i2"))


def test_a_scan_fuses_with_the_cells_around_it():
    x = sample(5, 60)
    x[2, 30] = np.nan
    assert kernels(check(lambda x: np.maximum.accumulate(x * 2, axis=1) - x, x)) == 1


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((45, 70), 0),
        ((300, 33), 0),
        ((70, 5), 1),
        ((70, 27), 1),
        ((9, 700), 1),
        ((2, 9001), 1),
        ((20_004,), 0),
        ((3, 40, 4), 1),
    ],
)
def test_scans_and_aggregates_of_the_same_lines_are_one_pass(shape, axis):
    def work(x):
        wealth = x.cumsum(axis)
        below = np.maximum.accumulate(x, axis) - x
        return below.max(axis), wealth.argmin(axis), (wealth * below).sum(axis, "f8") / 2, x.min(axis), wealth

    fused = check(work, sample(*shape))
    assert passes(fused) - fused.explain().count("each chunk") == 1


@pytest.mark.parametrize("shape", [(0,), (4, 0), (0, 4), (6, 50)])
def test_what_cannot_share_a_scans_pass(shape):
    def work(x):
        running = x.cumsum(-1)
        others = running.cumsum(-1), x.cumsum(0), running.sum(), running.sum(0)
        return running - running.sum(-1, keepdims=True), running.any(-1), *others

    check(work, sample(*shape))
