"""Sums of the columns of matrices that are large enough to have their terms sorted first."""

import numpy as np
import pytest
import scipy.sparse as sp

import kdrv

IN_ROW = 37
SORTS = "adds up the terms that it sorted"


def large(width, reach=None, entries=2_200_000):
    """Each row has one entry in each of equal parts of `reach` columns, which move along the diagonal."""
    random, rows, reach = np.random.default_rng(width), entries // IN_ROW, reach or width
    part = reach // IN_ROW
    first = np.linspace(0, width - part * IN_ROW, rows).astype(np.int32)[:, None]
    columns = first + np.arange(IN_ROW, dtype=np.int32) * part + random.integers(0, part, (rows, IN_ROW), np.int32)
    values = random.integers(-999, 1000, columns.size).astype(np.float32)
    return sp.csr_array((values, columns.ravel(), np.arange(rows + 1, dtype=np.int32) * IN_ROW), (rows, width))


@pytest.mark.parametrize(
    "parts",
    [
        [(IN_ROW,)],
        [(3001,)],
        [(1 << 18,)],
        [(1 << 19, None, 4_300_000)],
        [((1 << 19) + 1, None, 4_300_000)],
        [(50_000, 100)],
        [(50_000, 100, 1_100_000), (50_000, None, 1_100_000)],
    ],
    ids=["dense", "narrow", "full shelves", "more shelves", "most shelves", "banded", "half banded"],
)
def test_whole_numbers_add_up_exactly(parts):
    x = sp.vstack([large(*part) for part in parts], format="csr")
    fused, v = kdrv.fuse(lambda x, v: x.T @ v), np.resize(np.float32([1, -2, 3]), x.shape[0])
    np.testing.assert_array_equal(fused(x, v), (x.astype(np.float64).T @ v).astype(np.float32), strict=True)
    assert SORTS in fused.explain(x, v)


@pytest.mark.parametrize(("least", "most"), [(-149, 110), (-149, -125), (90, 112), (-20, 20)])
def test_sorting_changes_no_bit(least, most):
    x, random = large(3001), np.random.default_rng(0)
    x.data = np.ldexp(random.uniform(-1, 1, x.nnz), random.integers(least, most, x.nnz)).astype(np.float32)
    x.data[random.integers(0, x.nnz, 300)] = np.resize([np.inf, -np.inf, np.nan, 2.0**120, -0.0], 300)
    fused, ones = kdrv.fuse(lambda x, b: x.T @ b), np.ones((x.shape[0], 2), np.float32)
    assert SORTS in fused.explain(x, ones[:, 0]) and SORTS not in fused.explain(x, ones)
    sums = fused(x, ones[:, 0])
    np.testing.assert_array_equal(sums, fused(x, ones)[:, 0])
    with np.errstate(invalid="ignore"):
        wanted = x.astype(np.float64).sum(axis=0)
    np.testing.assert_allclose(sums, wanted, rtol=1e-6, atol=2.0 ** (most - 18))


def test_several_aggregates_share_a_sweep():
    def aggregates(x):
        return x.sum(axis=0), abs(x).sum(axis=0), x.sum(axis=1), x.max()

    x, fused = large(3001), kdrv.fuse(aggregates)
    for got, wanted in zip(fused(x), aggregates(x), strict=True):
        np.testing.assert_array_equal(got, wanted)
    plan = fused.explain(x)
    assert (plan.count("visits"), plan.count(SORTS)) == (1, 2)
