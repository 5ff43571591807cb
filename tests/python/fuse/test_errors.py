"""What cannot be fused is refused by name and line, and what NumPy refuses raises NumPy's exception."""

import math
import re
import runpy
import statistics

import numpy as np
import pytest
import scipy.sparse as sp
import scipy.special
from dense_checks import assert_same, sample

import kdrv
from kdrv import cuda
from kdrv.errors import CompileError


def add_in_place(x):
    x += 1


def store_in_plain_array(x):
    np.zeros(3)[0] = x.sum()


@cuda.vectorize
def successor(a):
    return a + 1


MATRIX, OUTSIDE = sp.eye_array(3, format="csr"), np.empty((3, 3))

UNSUPPORTED = [
    (lambda x: np.sort(x), "`numpy.sort`"),
    (lambda x: np.linalg.inv(x), "`numpy.linalg.inv`"),
    (lambda x: np.concatenate([x, x]), "`numpy.concatenate`"),
    (lambda x: np.subtract.reduce(x), "`numpy.subtract.reduce`"),
    (lambda x: x.argsort(), "`ndarray.argsort`"),
    (lambda x: x[x > 0], "indexing by an array"),
    (lambda x: (x + 1)[1:], "slice only its dense arguments"),
    (lambda x: x if x.sum() > 0 else -x, "use `np.where`"),
    (lambda x: math.sqrt(x.sum()), "needs an array's values"),
    (lambda x: sum(x), "a loop over an array"),
    (lambda x: np.exp(x, out=OUTSIDE), "cannot write to an array from outside"),
    (add_in_place, "cannot change its argument in place"),
    (lambda x: np.diff(x + 1), "`numpy.diff` is supported only of a dense argument"),
    (lambda x: np.diff(x, prepend=0), "`numpy.diff` with `prepend`"),
    (store_in_plain_array, "cannot store traced values in a plain NumPy array"),
    (lambda x: np.asarray(x), "write `x` for `np.asarray(x)`"),
    (lambda x: np.float32(x.sum()), "write `x.astype(np.float32)`"),
    (lambda x: successor(x), "`successor` runs a kernel of its own"),
    (lambda x: scipy.special.logsumexp(x, axis=1), "`scipy.special.logsumexp` is not supported"),
    (lambda x: scipy.special.softmax(x, axis=1), "`scipy.special.softmax` is not supported"),
    (lambda x: statistics.mean(x), "`statistics.mean` is not supported"),
    (lambda x: sp.csr_array(x), "`csr_array.__init__` is not supported"),
    (lambda x: MATRIX @ x, "pass the matrix as an argument"),
    (lambda x: MATRIX.T.dot(x), "pass the matrix as an argument"),
]


@pytest.mark.parametrize(("function", "cause"), UNSUPPORTED)
def test_the_error_names_the_cause_and_the_line(function, cause):
    *_, (_, _, line) = function.__code__.co_lines()
    with pytest.raises(CompileError, match=rf"(?s){re.escape(cause)}.*test_errors\.py:{line}:.*\^"):
        kdrv.fuse(function)(sample(3, 3))


def test_an_installed_function_shows_its_own_line_if_it_is_fused(tmp_path):
    (file := tmp_path / "site-packages" / "ranks.py").parent.mkdir()
    file.write_text("import numpy as np\ndef helper(x):\n    return np.sort(x)\ndef ranked(x):\n    return helper(x)\n")
    ranked = runpy.run_path(str(file), run_name="ranks")["ranked"]
    fused = kdrv.fuse(ranked)
    for function in (fused, kdrv.fuse(lambda x: fused(x))):
        with pytest.raises(CompileError, match=r"(?s)^`numpy.sort`.*ranks\.py:3:"):
            function(sample(3))
    with pytest.raises(CompileError, match=r"(?s)^`ranks.ranked`.*test_errors\.py.*inside it, `numpy.sort`"):
        kdrv.fuse(lambda x: ranked(x))(sample(3))


def test_a_refusal_that_is_not_caught_by_name_gives_a_warning():
    def blindly(x):
        try:
            return np.sort(x)
        except Exception:
            return x

    def knowingly(x):
        try:
            return np.sort(x)
        except CompileError:
            return x

    with pytest.warns(kdrv.errors.NumbaWarning, match="has caught this.*`numpy.sort`"):
        assert_same(kdrv.fuse(blindly)(sample(3)), sample(3))
    assert_same(kdrv.fuse(knowingly)(sample(3)), sample(3))


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: x + y,
        lambda x, y: x @ y,
        lambda x, y: x[:, :1] @ y,
        lambda x, y: x.sum(axis=2),
        lambda x, y: x.sum(axis=(0, 0)),
        lambda x, y: x & 1,
        lambda x, y: -(x > 0),
        lambda x, y: x.astype(int) ** -1,
        lambda x, y: x.astype("i1") + 1000,
        lambda x, y: x[5],
        lambda x, y: x.reshape(5, -1),
        lambda x, y: x.squeeze(0),
        lambda x, y: x.no_such_thing,
        lambda x: x,
    ],
)
def test_what_numpy_refuses(function):
    arguments = sample(2, 3), sample(4)
    with pytest.raises(Exception) as numpys:
        function(*arguments)
    with pytest.raises(next(kind for kind in numpys.type.__mro__ if not kind.__name__.startswith(("_", "UFunc")))):
        kdrv.fuse(function)(*arguments)


def test_shapes_are_checked_on_every_call():
    fused = kdrv.fuse(lambda x, row: x + row)
    fused(sample(2, 3), sample(3))
    with pytest.raises(ValueError, match=r"test_errors\.py:\d+: x.shape\[1\] = 3 does not match row.shape\[0\] = 5"):
        fused(sample(2, 3), sample(5))
    assert fused(sample(2, 5), sample(5)).shape == (2, 5)


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ({1}, "a `set` cannot be passed"),
        (np.array(["text"]), "`x` is an array of <U4"),
        (np.array([None]), "`x` is an array of object"),
        (np.zeros(2, "M8[s]"), "`x` is an array of datetime64"),
        (np.ma.array([1.0]), "`MaskedArray` has operators of its own"),
    ],
)
def test_bad_arguments(argument, cause):
    with pytest.raises(TypeError, match=cause):
        kdrv.fuse(lambda x: x + 1)(argument)


def test_only_a_function_is_fused():
    with pytest.raises(TypeError, match="takes a function, not a `str`"):
        kdrv.fuse("x + 1")


def test_a_traced_value_means_nothing_afterwards():
    kept = []
    kdrv.fuse(lambda x: kept.append(x) or x + 1)(sample(3))
    with pytest.raises(CompileError, match="no meaning outside"):
        kept[0] + 1
    with pytest.raises(CompileError, match="another call"):
        kdrv.fuse(lambda x: x + kept[0])(sample(3))
