"""What each call derives from its arguments on the host, and what a sparse argument passes for."""

import sys

import mock_cupy
import numpy as np
import pytest
import scipy.sparse as sp
from dense_checks import assert_same, check, sample
from support import Foreign

import kdrv
from kdrv import cuda
from kdrv.errors import CompileError


def views(x):
    return (
        *(np.diff(x), np.diff(x, 2, axis=0), np.diff(x, n=5), np.diff(np.flip(x))),
        *(np.flip(x), np.flip(x, -1), np.flip(x, axis=(0,))),
        *(np.broadcast_to(x[0], x.shape), np.broadcast_to(x[:, :1], (2, *x.shape)).sum(axis=-1)),
        *(np.atleast_1d(x), np.atleast_1d(x.max()), np.atleast_2d(x[0])[:, 1:], *np.atleast_2d(x[0, 0], [1, 2])),
    )


@pytest.mark.parametrize("place", [np.asarray, cuda.to_device, Foreign])
def test_views_of_a_dense_argument(place):
    traces = []
    fused = kdrv.fuse(lambda x: traces.append(1) or views(x))
    for x in (sample(4, 7), sample(5, 3)):
        assert_same(tuple(map(np.asarray, fused(place(x)))), views(x))
    assert len(traces) == 1


def test_differences_of_booleans_and_bad_views():
    check(np.diff, sample(9) > 0)
    for function in (lambda x: np.broadcast_to(x, 3), lambda x: np.flip(x, 2), lambda x: np.diff(x, -1)):
        with pytest.raises(ValueError):
            kdrv.fuse(function)(cuda.to_device(sample(1, 3)))


def matrix(rows, columns, family=sp.csr_array):
    return family(sample(rows, columns) * (sample(rows, columns, seed=1) > 1))


@pytest.mark.parametrize("family", [sp.csr_array, sp.csr_matrix])
def test_what_passes_for_sparse(family):
    def work(x, d):
        assert isinstance(x, family) and not isinstance(x, np.ndarray)
        t = x * 2
        t *= 3
        sparse = [x, x.T, t, abs(x), x + x, x * d, x / x.sum(), x > np.float32(1), x.astype(int), x.power(2)]
        dense = [d, x + 1, x + d, np.exp(x), x < 1, d / x, x @ d.T, x.sum(axis=0, keepdims=True), x.toarray()]
        return list(map(sp.issparse, sparse)), list(map(sp.issparse, dense))

    assert kdrv.fuse(work)(matrix(4, 5, family), sample(4, 5)) == ([True] * 10, [False] * 9)


@pytest.mark.parametrize("dtype", ["f4", "i1", "?"])
def test_code_for_both_kinds(dtype):
    fused, x = kdrv.fuse(lambda x: x.toarray() if sp.issparse(x) else x), matrix(4, 5).astype(dtype)
    assert_same((fused(x), fused(x.toarray())), (x.toarray(),) * 2)


def test_the_dense_branch_serves_where_the_sparse_one_is_refused():
    def total(x):
        return x.data.sum() if sp.issparse(x) else x.sum()

    def typed(x):
        assert isinstance(x, np.ndarray)
        return x.sum()

    x = matrix(4, 5)
    assert kdrv.fuse(total)(x) == kdrv.fuse(typed)(x) == x.sum()


def test_a_transpose_made_by_scipy_keeps_a_sum_sparse():
    fused = kdrv.fuse(lambda x: (x.tocsr() + x.T.tocsr()).tocsr())
    wide = matrix(6, 6)
    wide.indptr, wide.indices = wide.indptr.astype("i8"), wide.indices.astype("i8")
    for x in (matrix(9, 9), matrix(20, 20), wide, matrix(5, 5, sp.csr_matrix)):
        assert type(got := fused(x)) is type(x)
        assert_same(got.toarray(), (x + x.T).toarray())
    assert "expands" not in fused.explain()
    x = matrix(3, 7)
    assert_same(kdrv.fuse(lambda x: x.transpose().tocsr())(x).toarray(), x.T.toarray())


def test_a_transpose_made_by_cupy(device_kind, monkeypatch):
    if device_kind == "cuda":
        library = pytest.importorskip("cupyx.scipy.sparse")
    else:
        for name in ("cupy", "cupyx.scipy.sparse"):
            monkeypatch.setitem(sys.modules, name, library := mock_cupy)
        monkeypatch.setattr(library.csr_matrix, "T", property(lambda own: type(own)(own.get().T)), raising=False)
        monkeypatch.setattr(library.csr_matrix, "tocsr", lambda own: own, raising=False)
    fused = kdrv.fuse(lambda x: x + x.T.tocsr() if library.issparse(x) else None)
    for x in (matrix(9, 9), matrix(20, 20)):
        assert_same(fused(library.csr_matrix(x)).get().toarray(), (x + x.T).toarray())


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: x.nnz, "`nnz` of a sparse matrix"),
        (lambda x: x.T.data, "`data` of a sparse matrix"),
        (lambda x: x.reshape(2, 8), "`reshape` of a sparse matrix"),
        (lambda x: matrix(4, 4) @ x, "pass the matrix as an argument"),
        (lambda x: x[1:], "not a sparse matrix"),
        (lambda x: np.flip(x), "not of a sparse matrix"),
        (lambda x: (x * 2).T.tocsr(), "only for a sparse argument"),
        (lambda x: (x + x.T).tocsr(), "only for a sparse argument"),
    ],
)
def test_refusals_of_a_sparse_argument(function, cause):
    with pytest.raises(CompileError, match=rf"(?s){cause}.*test_derived\.py"):
        kdrv.fuse(function)(matrix(4, 4))
