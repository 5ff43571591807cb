"""Seeded expressions over sparse matrices agree, in value and dtype, with NumPy under SciPy's rule for products.

`KDRV_SEEDS=100..400` runs other seeds.
"""

import os
from typing import NamedTuple

import numpy as np
import pytest
import scipy.sparse as sp

import kdrv

SEEDS = range(*map(int, os.environ.get("KDRV_SEEDS", "0..12").split("..")))
SHAPES = [(0, 3), (3, 0), (1, 1), (1, 9), (9, 1), (2, 2), (7, 13), (13, 7), (31, 33), (600, 5), (4, 1500), (70, 90)]
DTYPES = [np.float32, np.float32, np.float64, np.float64, np.int8, np.int32, np.int64, np.uint16, np.bool_]
# What keeps zeros, and is exact, so that both sides find the same ties.
UNARY = ["abs({})", "({} > 1)", "np.maximum({}, 0)", "np.clip({}, 0, 2)", "({} != 0)", "{}.astype(np.float64)"]
BINARY = ["({} + {})", "np.minimum({}, {})", "np.where({} > 0, {}, 0)"]
AGGREGATES = ["sum", "sum", "prod", "min", "max", "mean", "var", "any", "all", "argmin", "argmax"]


class Term(NamedTuple):
    source: str
    value: np.ndarray
    stored: np.ndarray | None = None
    """For a sparse term."""


class Draw:
    def __init__(self, seed):
        self.random, self.arguments = np.random.default_rng(seed), {}
        self.shape, self.has_specials = self.pick(SHAPES), self.random.random() < 0.35
        self.matrices = [self.matrix() for _ in range(self.pick([1, 1, 2, 3]))]

    def pick(self, options):
        return options[self.random.integers(len(options))]

    def numbers(self, shape):
        values = self.random.integers(-2, 4, shape).astype(self.pick(DTYPES))
        if self.has_specials and values.dtype.kind == "f" and values.size:
            values.flat[self.random.integers(0, values.size, 3)] = self.random.choice([np.nan, np.inf, -np.inf], 3)
        return values

    def argument(self, given, value, stored=None):
        name = f"a{len(self.arguments)}"
        self.arguments[name] = given
        return Term(name, value, stored)

    def matrix(self):
        densities = self.pick([0, 0.05, 0.5, 1, self.random.random((self.shape[0], 1)) ** 6 * 1.5])
        stored, index = self.random.random(self.shape) < densities, self.pick([np.int32, np.int64])
        values = self.numbers(self.shape)
        values[~stored] = 0
        matrix = sp.csr_array((values[stored], stored.nonzero()[1], np.cumsum([0, *stored.sum(axis=1)])), self.shape)
        if self.random.random() < 0.25:
            matrix = self.disordered(matrix)
        matrix.indptr, matrix.indices = matrix.indptr.astype(index), matrix.indices.astype(index)
        return self.argument(matrix, values, stored)

    def disordered(self, matrix):
        """An equal matrix whose rows are shuffled, and in which some entries have a duplicate that is 0."""
        rows = np.repeat(np.arange(self.shape[0]), np.diff(matrix.indptr))
        entries = np.append(np.arange(matrix.nnz), np.flatnonzero(self.random.random(matrix.nnz) < 0.3))
        values = matrix.data[entries]
        values[matrix.nnz :] = 0
        order = np.lexsort((self.random.random(len(entries)), rows[entries]))
        offsets = np.searchsorted(rows[entries][order], np.arange(self.shape[0] + 1))
        return sp.csr_array((values[order], matrix.indices[entries][order], offsets), self.shape)

    def dense(self, *shape):
        values = self.numbers(shape)
        return self.argument(self.pick([values, values.copy("F"), np.repeat(values, 2, -1)[..., ::2]]), values)

    def side(self):
        rows, columns = self.shape
        if self.random.random() < 0.25:
            rank = self.pick([1, 3, 4])
            return apply("({} @ {}.T)", self.dense(rows, rank), self.dense(columns, rank))
        return self.dense(*self.pick([self.shape, (columns,), (rows, 1)]))

    def sparse(self, depth):
        form = self.pick(["unary", "binary", "product", "sampled", "again"]) if depth else None
        if form is None:
            return self.pick(self.matrices)
        one = self.sparse(depth - 1)
        if form == "unary":
            return apply(self.pick(UNARY), one)._replace(stored=one.stored)
        if form == "sampled":
            return product(one, self.side())
        if form == "again":
            return product(one, apply(f"({{}} > 0).any(axis={self.pick([0, 1])}, keepdims=True)", one))
        other = self.sparse(self.random.integers(depth))
        if form == "product":
            return product(one, other)
        return apply(self.pick(BINARY), one, other)._replace(stored=one.stored | other.stored)

    def result(self):
        term, form = self.sparse(self.random.integers(3)), self.pick(["cells", "dense", "product", *["aggregate"] * 3])
        if form == "cells":
            return term
        if form == "dense":
            return apply("({} + {})", term, self.side())
        if self.random.random() < 0.4:
            term = Term(f"{term.source}.T", term.value.T, term.stored.T)
        if form == "product":
            return matrix_product(term, self.dense(term.value.shape[1], *self.pick([(), (), (1,), (2,), (3,), (4,)])))
        name = self.pick(AGGREGATES if term.value.size else ["sum", "prod", "any", "all"])
        if name == "prod":
            # Otherwise overflow would depend on the order.
            term = apply("np.clip({}.astype(np.float64), -1, 1)", term)
        elif self.random.random() < 0.3:
            term = apply("({} + 1)", term)
        return apply(f"{{}}.{name}(axis={self.pick([None, 0, 1])}, keepdims={self.pick([False, True])})", term)


def apply(form, *terms):
    names = {f"t{position}": term.value for position, term in enumerate(terms)}
    return Term(form.format(*(term.source for term in terms)), eval(form.format(*names), {"np": np, **names}))


def product(one, other):
    term, stored = apply("({} * {})", one, other), one.stored & (True if other.stored is None else other.stored)
    return Term(term.source, np.where(stored, term.value, term.value.dtype.type(0)), stored)


def matrix_product(matrix, other):
    term = apply("({} @ {})", matrix, other)
    values = matrix.value.astype(term.value.dtype)[matrix.stored]
    offsets = np.cumsum([0, *matrix.stored.sum(axis=1)])
    scipy_matrix = sp.csr_array((values, matrix.stored.nonzero()[1], offsets), matrix.value.shape)
    return term._replace(value=scipy_matrix @ other.value.astype(values.dtype))


@pytest.mark.parametrize("seed", SEEDS)
def test_agrees_with_numpy_and_scipy(seed):
    with np.errstate(all="ignore"):
        draw = Draw(seed)
        terms = [draw.result() for _ in range(draw.pick([1, 2, 3]))]
    source = f"lambda {', '.join(draw.arguments)}: ({', '.join(term.source for term in terms)},)"
    results = kdrv.fuse(eval(source, {"np": np}))(*draw.arguments.values())
    for got, term in zip(results, terms, strict=True):
        message = f"{term.source} at {draw.shape}"
        assert sp.issparse(got) or term.stored is None, message
        if sp.issparse(got):
            got.check_format(full_check=True)
            got = got.toarray()
        assert (got.dtype, got.shape) == (term.value.dtype, term.value.shape), message
        if got.dtype.kind == "f":
            tolerance = np.finfo(got.dtype).eps * 300
            np.testing.assert_allclose(got, term.value, rtol=tolerance, atol=tolerance, err_msg=message)
        else:
            np.testing.assert_array_equal(got, term.value, err_msg=message)
