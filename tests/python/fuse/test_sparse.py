"""Sparse matrices in fused functions: each form of work, its plan, and bad input."""

import math
import re
import sys

import mock_cupy
import numpy as np
import pytest
import scipy.sparse as sp
from dense_checks import assert_same

import kdrv


def matrix(shape=(37, 53), density=0.2, dtype=np.float32, seed=0):
    random = np.random.default_rng(seed)
    values = random.integers(1, 9, shape) * random.choice([-1, 1], shape)
    return sp.csr_array((values * (random.random(shape) < density)).astype(dtype))


def uneven(dtype=np.float32):
    """A full row that spans many warps, runs of empty rows, and rows that end just where a warp's share does."""
    random, width = np.random.default_rng(1), 6000
    lengths = [0, 0, 256, 512, 0, 1, 255, width, 3, 0, 0, 0, 700, 5990, *[0] * 40, *random.integers(0, 20, 60), 0]
    columns = np.concatenate([np.sort(random.choice(width, length, replace=False)) for length in lengths])
    values = random.integers(1, 9, len(columns)) * random.choice([-1, 1], len(columns))
    return sp.csr_array((values.astype(dtype), columns, np.cumsum([0, *lengths])), (len(lengths), width))


def dense(*shape, dtype=np.float32):
    return np.random.default_rng(shape).integers(-4, 5, shape).astype(dtype) / 4


def check(function, *args, sparse=False, expands=False):
    """Compares with NumPy on the dense equivalents, and gives the plan."""
    fused = kdrv.fuse(function)
    got = fused(*args)
    with np.errstate(all="ignore"):
        wanted = function(*(arg.toarray() if sp.issparse(arg) else arg for arg in args))
    for own, other in zip(got, wanted, strict=True) if isinstance(wanted, tuple) else [(got, wanted)]:
        assert sp.issparse(own) == sparse
        if sparse:
            own.check_format(full_check=True)
            assert own.format == "csr" and sp.csr_array((own.data, own.indices, own.indptr)).has_canonical_format
        np.testing.assert_allclose(own.toarray() if sparse else own, other, rtol=2e-5, atol=1e-5, strict=True)
    plan = fused.explain(*args)
    assert ("expands" in plan) == expands, plan
    return plan


def sweeps(plan):
    return len(re.findall(r"\d\. visits", plan))


@pytest.mark.parametrize(
    "function",
    [
        lambda x, d: x,
        lambda x, d: np.sin(x) * 2 - abs(x) ** 2,
        lambda x, d: np.exp(x / 8) - 1,
        lambda x, d: x * d,
        lambda x, d: x / (d + 5),
        lambda x, d: np.maximum(x, 0).astype(np.int16) // 2,
        lambda x, d: np.where(x > 0, np.log(x) + d, 0),
        lambda x, d: np.where(d > 0, x, 0),
        lambda x, d: np.where(d.sum(axis=0) > 0, x, 2 * x),
        lambda x, d: (x > 0.5) & (d < 0),
        lambda x, d: np.clip(x, -1, 1) * d.sum(axis=0) * d.max(axis=1, keepdims=True),
        lambda x, d: (x.T * d.T).T,
    ],
)
def test_zeros_that_stay_zero_keep_the_pattern(function):
    check(function, matrix(), dense(37, 53), sparse=True)


@pytest.mark.parametrize(
    "function",
    [lambda x, d: x + 1, lambda x, d: x * d + d, lambda x, d: d / -x, lambda x, d: x.T * 2, lambda x, d: x.cumsum(1)],
)
def test_other_results_are_dense(function):
    check(function, matrix(), dense(37, 53), expands=True)


def test_patterns_are_merged():
    x, y, z = matrix(seed=1), matrix(seed=2, dtype=np.float64), matrix(seed=3)
    z.indptr, z.indices = z.indptr.astype(np.int64), z.indices.astype(np.int64)
    check(lambda x, y, z: (x + y, x * y, np.maximum(x, y) - z), x, y, z, sparse=True)
    check(lambda x, y: x / y, x, y, expands=True)


def test_a_union_of_uneven_rows():
    x, y = uneven(), uneven()[::-1]
    difference, distances = kdrv.fuse(lambda x, y: (x - y, ((x - y) ** 2).sum(axis=1)))(x, y)
    assert difference.nnz == (abs(x) + abs(y)).nnz and (difference != x - y).nnz == 0
    np.testing.assert_array_equal(distances, ((x - y) ** 2).sum(axis=1), strict=True)


@pytest.mark.parametrize("axis", [None, 0, 1])
@pytest.mark.parametrize("name", ["sum", "prod", "min", "max", "mean", "var", "any", "all", "argmin", "argmax"])
def test_aggregates_count_the_missing_zeros(name, axis):
    x = matrix((9, 11), 0.6, np.float64).toarray()
    x[2], x[:, 3], x[4, :3], x[4, 4:] = -1.5, -2, 0, 0

    def function(x):
        return tuple(getattr(each, name)(axis=axis) for each in (x, abs(x), -abs(x).T))

    check(function, sp.csr_array(x))


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_uneven_rows(axis):
    plan = check(lambda x: (x.sum(axis), x.min(axis), (x * x).argmin(axis)), uneven())
    assert sweeps(plan) == (2 if axis == 0 else 1)


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_an_aggregate_needs_no_zeros_if_the_missing_cells_are_equal(axis):
    check(lambda x, t: (np.exp(x / 8).sum(axis), (x > t).sum(axis), (x - t).max(axis)), matrix(), -0.5)


def test_row_aggregates_are_used_again():
    check(lambda x: x / (abs(x).sum(axis=1, keepdims=True) + 1), uneven(), sparse=True)
    check(lambda x: np.exp(x - x.max(axis=1, keepdims=True)).sum(axis=1), matrix())


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64, np.int32])
def test_products_with_vectors(dtype):
    x, v, w = matrix(dtype=dtype), (dense(53) * 4).astype(dtype), (dense(37) * 4).astype(dtype)
    check(lambda x, v, w: (x @ v, x.T @ w, w @ x, x.T @ (w * (x @ v))), x, v, w)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int8])
def test_cells_that_gather_are_aggregated_over_uneven_rows(dtype):
    x, v = uneven(dtype), (dense(6000) * 4).astype(dtype)
    check(lambda x, v: ((x * v).sum(axis=1), (x * v).argmax(axis=1), (x * v).min(axis=0)), x, v)
    check(lambda x, v, w: (x * v * w).sum(axis=1), x, v, (dense(x.shape[0], 1) * 4).astype(dtype))


@pytest.mark.parametrize("rows", [16, 17, 257, 4095, 70_000])
def test_rows_are_found_however_many_there_are(rows):
    x, v = matrix((rows, 40), min(0.9, 500 / rows)), dense(40)
    np.testing.assert_array_equal(kdrv.fuse(lambda x, v: x @ v)(x, v), x @ v)


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_a_column_sum_keeps_nothing_of_the_last_call(dtype):
    fused, x = kdrv.fuse(lambda x: x.sum(axis=0)), matrix((300, 20), dtype=dtype)
    for scale in [2.0**100, 1, np.inf, 2.0**-100, 1]:
        scaled = x.copy()
        scaled.data.real *= scale
        if dtype == np.complex64:
            scaled.data.imag = 2.0**-40
        with np.errstate(invalid="ignore"):
            np.testing.assert_array_equal(fused(scaled).view(np.float32), scaled.toarray().view(np.float32).sum(axis=0))


@pytest.mark.parametrize("width", [1, 3, 6, 8])
def test_products_with_narrow_matrices(width):
    check(lambda x, b, c: (x @ b, x.T @ c, c.T @ x), matrix(), dense(53, width), dense(37, width))


def test_a_product_of_two_sparse_matrices_is_dense():
    check(lambda x, y: (x @ y.T, x.T @ y), matrix((9, 12), seed=1), matrix((9, 12), seed=2))


@pytest.mark.parametrize("rank", [3, 8])
def test_a_sampled_product_is_one_pass(rank):
    args = matrix(), dense(37, rank), dense(53, rank)
    plan = check(lambda x, u, v: x * np.tanh(u @ v.T), *args, sparse=True)
    assert sweeps(plan) == 1 and "reads" not in plan
    check(lambda x, u, v: (x * (x - u @ v.T)) @ v, *args)


def test_memory_follows_the_stored_entries():
    """Its dense equivalent would take 160 GB."""
    size, random = 200_000, np.random.default_rng(0)
    x = sp.csr_array((np.ones(500, np.float32), random.integers(0, size, (2, 500))), (size, size))
    u = dense(size, 2)
    sampled, total = kdrv.fuse(lambda x, u: (x * np.exp(u @ u.T), np.cos(x).max()))(x, u)
    rows, columns = x.nonzero()
    np.testing.assert_allclose(sampled.data, np.exp((u[rows] * u[columns]).sum(axis=1)), rtol=1e-6)
    assert total == 1


def test_a_matrix_that_is_too_large_to_expand_is_named_by_its_shape():
    with pytest.raises(MemoryError, match=r"needs an array of shape \[3000000, 3000000\].*explain"):
        kdrv.fuse(lambda x: x + 1)(sp.csr_array((3_000_000, 3_000_000)))


def test_a_missing_entry_absorbs_nan_and_infinity():
    x, row = sp.csr_array(np.array([[0, 2.0], [0, 0], [-1, 0]])), sp.csr_array(np.array([[0, 3.0]]))
    d, v = np.array([[np.nan, 1], [np.inf, np.nan], [np.inf, -np.inf]]), np.array([np.inf, 1])
    got = kdrv.fuse(lambda x, row, d, v: (x * d, x * d + 1, x @ v, (x / d).sum(), row * d))(x, row, d, v)
    np.testing.assert_array_equal(got[0].toarray(), [[0, 2], [0, 0], [-np.inf, 0]])
    np.testing.assert_array_equal(got[1], [[1, 3], [1, 1], [-np.inf, 1]])
    np.testing.assert_array_equal(got[2], x @ v)
    assert got[3] == 2
    np.testing.assert_array_equal(got[4], [[0, 3], [0, np.nan], [0, -np.inf]])


@pytest.mark.parametrize(("dtype", "empty_columns"), [(np.float32, 0), (np.float32, 5000), (np.float64, 0)])
def test_column_sums_are_accurate_at_every_scale_and_in_any_order(dtype, empty_columns):
    random, limits = np.random.default_rng(0), np.finfo(dtype)
    scales = np.array([limits.smallest_subnormal * 50, limits.tiny, 1e-20, 1, 1e20, limits.max / 1e4, 1, 1, 1])
    x = (random.uniform(-0.5, 1, (900, 9)) * 10 ** random.uniform(-6, 0, (900, 9)) * scales).astype(dtype)
    x[5, 6:], x[7, 7], x[5, 8] = np.inf, -np.inf, np.nan
    x = np.hstack([x, np.zeros((900, empty_columns), dtype)])
    fused = kdrv.fuse(lambda x: x.sum(axis=0))
    got = fused(sp.csr_array(x))
    np.testing.assert_allclose(got[:6], [math.fsum(column) for column in x.T[:6]], rtol=2 * limits.eps)
    np.testing.assert_array_equal(got[6:9], [np.inf, np.nan, np.nan])
    assert got.tobytes() == fused(sp.csr_array(x[::-1])).tobytes()
    assert sweeps(fused.explain()) == (1 if dtype == np.float32 and not empty_columns else 2)


def test_float32_work_has_no_float64_instruction_and_no_float_atomic():
    code = "".join(kdrv.fuse(lambda x, v: x.T @ (x @ v))._ptx(matrix(), dense(53)))
    assert ".f32" in code and ".f64" not in code and not re.search(r"(atom|red)\.\S*f32", code)


@pytest.mark.parametrize("shape", [(0, 0), (0, 4), (4, 0), (1, 1), (1, 5), (5, 1), (3, 4)])
def test_small_and_empty_matrices(shape):
    fused, v = kdrv.fuse(lambda x, v: (x.sum(), x.sum(axis=0), x @ v)), dense(shape[1])
    for x in (matrix(shape, 0), matrix(shape, 1)):
        assert_same(fused(x, v), fused.__wrapped__(x.toarray(), v))


@pytest.mark.parametrize("shape", [(0, 4), (1, 1), (3, 4)])
def test_unions_of_small_and_empty_matrices(shape):
    fused, empty, full = kdrv.fuse(lambda x, y: x + y * 2), matrix(shape, 0), matrix(shape, 1)
    for x, y in [(empty, empty), (empty, full), (full, full)]:
        assert_same(fused(x, y).toarray(), (x + y * 2).toarray())


def test_a_new_size_needs_no_new_plan():
    fused = kdrv.fuse(lambda x, v: x @ v)
    for shape in [(37, 53), (400, 90)]:
        np.testing.assert_array_equal(fused(matrix(shape), dense(shape[1])), matrix(shape) @ dense(shape[1]))
    assert fused.explain().count(" kernels") == 1


@pytest.mark.parametrize("family", [sp.csr_array, sp.csr_matrix])
def test_a_result_has_the_class_of_the_argument_and_memory_of_its_own(family):
    x = family(matrix())
    got = kdrv.fuse(lambda x: x * x)(x)
    assert type(got) is family and not np.shares_memory(got.indices, x.indices)
    np.testing.assert_array_equal(got.data, x.data**2)


def test_duplicates_are_summed_in_a_copy():
    x = sp.csr_array((np.array([1.0, 2, 3, 4]), np.array([2, 0, 2, 1]), np.array([0, 3, 4])), (2, 3))
    check(lambda x: x * x, x, sparse=True)
    assert x.indices.tolist() == [2, 0, 2, 1]


@pytest.mark.parametrize(
    ("part", "contents", "message"),
    [
        ("indptr", [0, 3, 2], "`indptr` must ascend"),
        ("indptr", [0, 1, 9], "`indptr` must ascend"),
        ("indptr", [1, 1, 3], "`indptr` must ascend"),
        ("indptr", [0, 3], "its 2 rows need"),
        ("indices", [0, 3, 1], "it has 3 columns"),
        ("indices", [-1, 2, 1], "it has 3 columns"),
        ("indices", [0.0, 2, 1], "must hold integers"),
        ("data", [1.0], "`data` has"),
    ],
)
def test_a_malformed_matrix_is_refused(part, contents, message):
    x = sp.csr_array(np.array([[1.0, 0, 2], [0, 3, 0]]))
    setattr(x, part, np.array(contents))
    with pytest.raises(ValueError, match=message):
        kdrv.fuse(lambda x: x.sum())(x)


def test_other_formats_and_wrong_shapes_are_refused():
    fused = kdrv.fuse(lambda x, v: x @ v)
    with pytest.raises(TypeError, match=r"CSC format: convert it with `.tocsr\(\)`"):
        fused(matrix().tocsc(), dense(53))
    with pytest.raises(ValueError, match="53"):
        fused(matrix(), dense(52))
    with pytest.raises(ValueError, match="zero-size"):
        kdrv.fuse(lambda x: x.max(axis=1))(matrix((3, 0)))


@pytest.fixture
def mock_sparse(monkeypatch):
    for name in ("cupy", "cupyx.scipy.sparse"):
        monkeypatch.setitem(sys.modules, name, mock_cupy)
    return mock_cupy


@pytest.fixture
def cupy_sparse(device_kind, request):
    if device_kind == "cuda":
        return pytest.importorskip("cupyx.scipy.sparse")
    return request.getfixturevalue("mock_sparse")


def test_cupy_matrices_give_cupy_matrices_with_patterns_of_their_own(cupy_sparse):
    x, y, v = matrix(seed=1), matrix(seed=2), dense(53)
    given = [cupy_sparse.csr_matrix(each) for each in (x, y)]
    *made, product = kdrv.fuse(lambda x, y, v: (x * 2, x + y, x - y, x @ v))(*given, v)
    for got, wanted in zip(made, (x * 2, x + y, x - y), strict=True):
        assert type(got) is cupy_sparse.csr_matrix
        np.testing.assert_array_equal(got.get().toarray(), wanted.toarray(), strict=True)
    assert made[1].nnz == made[2].nnz == (abs(x) + abs(y)).nnz
    assert len({part.data.ptr for each in given + made for part in (each.indptr, each.indices)}) == 10
    np.testing.assert_array_equal(product.copy_to_host(), x @ v)


def test_a_cupy_matrix_is_never_changed_or_shared(cupy_sparse):
    disordered = sp.csr_matrix((np.array([1.0, 2, 3, 4]), np.array([2, 0, 2, 1]), np.array([0, 3, 4])), (2, 3))
    fused = kdrv.fuse(lambda x: (x, x * x))
    for x in (disordered, matrix(dtype=np.float64), matrix((3, 4), 0, np.float64)):
        given = cupy_sparse.csr_matrix(x)
        same, squares = fused(given)
        np.testing.assert_array_equal(same.get().toarray(), x.toarray())
        np.testing.assert_array_equal(squares.get().toarray(), x.toarray() ** 2)
        np.testing.assert_array_equal(given.indices.get(), x.indices)
        assert not x.nnz or same.data.data.ptr != given.data.data.ptr


def test_only_a_new_pattern_waits_for_the_device(mock_sparse):
    x, y = (mock_sparse.csr_matrix(matrix(seed=seed)) for seed in (1, 2))
    for function, waits in [(lambda x, y: (x * 2, y.sum()), 0), (lambda x, y: (x + y, x - y), 1)]:
        mock_sparse.waits.clear()
        kdrv.fuse(function)(x, y)
        assert len(mock_sparse.waits) == waits


def test_cupy_has_no_matrices_of_integers(cupy_sparse):
    with pytest.raises(TypeError, match="CuPy has no sparse matrices of int32"):
        kdrv.fuse(lambda x: x.astype(np.int32))(cupy_sparse.csr_matrix(matrix()))
