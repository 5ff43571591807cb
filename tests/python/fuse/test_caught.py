"""A function that catches an exception goes NumPy's way in every call, whichever came first."""

import contextlib

import numpy as np
import pytest
from dense_checks import assert_same, sample

import kdrv


def strictly(a):
    with np.errstate(divide="raise"):
        return np.float32(1) / a


def in_place(x, y):
    t = x * 2
    t += y
    return t


X = sample(2, 3)


@pytest.mark.parametrize("order", [(0, 1, 0, 1), (1, 0, 1, 0)])
@pytest.mark.parametrize(
    ("attempt", "good", "bad"),
    [
        (lambda x, a: x * (1 / a), 0.25, 0.0),
        (lambda x, a: x * (7 % a), 4, 0),
        (lambda x, a: x * strictly(a), 0.25, 0.0),
        (lambda x, a: x * int(a), 2.5, np.inf),
        (lambda x, a: x * (a**0.5 > 1), 4.0, -4.0),
        (lambda x, at: x[at], 1, 2),
        (lambda x, n: x.reshape(n, -1), 3, 4),
        (lambda x, n: x.astype("i1") + n, 100, 1000),
        (lambda x, y: x + y, sample(3), sample(4)),
        (lambda x, y: x * (x + y).ndim, sample(3), sample(2)),
        (lambda x, y: x @ y, sample(3), sample(1)),
        (lambda x, y: np.vdot(x, y), sample(6), sample(3)),
        (lambda x, y: np.einsum("ij,j", x, y), sample(3), sample(2)),
        (lambda x, y: x * y.max(), sample(3), sample(0)),
        (lambda x, y: x * y.squeeze(0), sample(1, 3), sample(2, 3)),
        (lambda x, y: in_place(x[:1], y), sample(1, 3), sample(2, 3)),
    ],
)
def test_a_handler_runs_when_it_would_in_numpy(attempt, good, bad, order):
    def work(x, value):
        traces.append(value)
        try:
            return attempt(x, value)
        except (ArithmeticError, IndexError, TypeError, ValueError):
            return -x

    traces, fused = [], kdrv.fuse(work)
    got = [fused(X, (good, bad)[at]) for at in order]
    assert len(traces) == 2
    assert_same(got, [work(X, (good, bad)[at]) for at in order])
    assert_same(work(X, bad), -X)


def test_other_ways_to_catch():
    def suppressing(x, y):
        with contextlib.suppress(ValueError):
            x = x + y
        return x

    def bare(x, y):
        try:
            return x + y
        except:  # noqa: E722
            return x

    for function in (suppressing, bare):
        fused = kdrv.fuse(function)
        for y in (sample(3), sample(4)):
            assert_same(fused(X, y), function(X, y))


def test_an_error_that_passes_the_handler_has_the_line_and_the_shapes():
    def work(x, y):
        try:
            return x + y
        except KeyError:
            return x

    with pytest.raises(ValueError, match=r"test_caught\.py:\d+: `add` cannot take shapes \(2, 3\) and \(40,\)"):
        kdrv.fuse(work)(X, sample(40))
