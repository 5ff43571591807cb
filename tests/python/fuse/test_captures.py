"""Each use of an array that is not an argument sees what it held then."""

import gc
import tracemalloc
import types
import weakref

import numpy as np
import pytest
import scipy.sparse as sp
from dense_checks import assert_same, check, sample

import kdrv
from kdrv import cuda
from kdrv.errors import CompileError


def doubled(x):
    w = np.ones(3)
    y = x * w
    w *= 2
    return y + x * w, w


def one_hot(x):
    e, out = np.zeros(3), []
    for at in range(3):
        e[:] = 0
        e[at] = 1
        out.append(x @ e)
    return out


def powers(x):
    p, r = np.ones(3, complex), 0
    for _ in range(3):
        r = r + x * p
        p *= [1, 2j, 3]
    return r


def through_views(x):
    w = np.arange(6.0).reshape(2, 3)
    y = x * w[1, ::-1] + x * np.broadcast_to(w[0], (2, 3))
    w += 1
    return y * w[1, ::-1]


def listed(x):
    w = [1, 2, 3]
    y = x * w
    w[0] = 0.5
    return y + x * w


def signed_zero(x):
    w = np.zeros(())
    y = np.copysign(x, w)
    w *= -1
    return y, np.copysign(x, w)


def accumulated(x):
    t = np.ones(x.shape, "f8")
    y = x * t
    for _ in range(2):
        t += x
    return t, y


def accumulated_for_a_closure(x):
    t = np.zeros(6).reshape(2, 3)
    t -= x
    return (lambda: t * 2)()


def as_output(x):
    t = np.ones(3)
    t = np.add(t, x, out=t, where=x > 0)
    return t, np.negative(x, out=np.empty(3))


@pytest.mark.parametrize(
    "function",
    [doubled, one_hot, powers, through_views, listed, signed_zero, accumulated, accumulated_for_a_closure, as_output],
)
def test_the_functions_own_arrays(function):
    traces = []
    fused = kdrv.fuse(lambda x: traces.append(1) or function(x))
    for x in (sample(3), sample(3, seed=1)):
        assert_same(fused(x), function(x))
    assert len(traces) == 1


def test_its_own_device_array_and_matrix():
    def work(x):
        w, matrix = cuda.to_device(np.ones(3)), sp.eye_array(3, format="csr")
        y = (x * w) @ matrix
        w[:] = 2
        matrix *= 3
        return y + (x * w) @ matrix

    fused = kdrv.fuse(work)
    for x in (sample(3, dtype="f8"), sample(3, dtype="f8", seed=1)):
        assert_same(fused(x), x * 7)


def test_an_outside_array_that_it_changes():
    def work(x):
        y = x * w[:]
        w[:] = 0
        return y + x * w

    fused, x, w = kdrv.fuse(work), sample(3), np.ones(3, "f4")
    for start in (1, 0, 5):
        w[:] = start
        assert_same(fused(x), x * start)
        assert not w.any()


@pytest.mark.parametrize("place", [np.array, cuda.to_device])
def test_an_outside_array_is_still_read_beside_its_own(place):
    x, w = sample(3), place(np.ones((2, 3), "f4"))
    fused = kdrv.fuse(lambda x: doubled(x)[0] * w[1])
    fused(x)
    w[1] = 2
    assert_same(fused(x), x.astype("f8") * 6)


def test_an_outside_matrix_is_read_on_each_call():
    x, matrix = sample(3), sp.eye_array(3, dtype="f4", format="csr")
    fused = check(lambda x: x @ matrix, x)
    matrix.data *= 2
    assert_same(fused(x), x * 2)


def test_no_copy_of_an_outside_array_is_kept():
    x, w = sample(3), np.ones((1 << 18, 3), "f4")
    kdrv.fuse(lambda x: x * w[:5]).explain(x)
    fused = kdrv.fuse(lambda x: x * w)
    gc.disable()
    tracemalloc.start()
    try:
        fused.explain(x)
        assert tracemalloc.get_traced_memory()[0] < w.nbytes / 4
    finally:
        tracemalloc.stop()
        gc.enable()


def test_a_trace_lets_go_of_its_arguments_at_once():
    x = sample(3)
    alive, fused = weakref.ref(x), kdrv.fuse(accumulated)
    gc.disable()
    try:
        fused(x)
        del x
        assert alive() is None
    finally:
        gc.enable()


def test_a_write_works_once_python_has_specialized_the_code():
    fused = kdrv.fuse(accumulated)
    for size in range(2, 30):
        assert "kernel" in fused.explain(sample(size))


def test_a_large_outside_device_array_is_not_fetched(monkeypatch):
    holder = types.SimpleNamespace(w=cuda.device_array((1 << 18, 3), "f4"))
    monkeypatch.delattr(cuda.DeviceNDArray.__mro__[-2], "copy_to_host")
    kdrv.fuse(lambda x: x * holder.w[1:]).explain(sample(3))


def with_another_name(x):
    t = u = np.zeros(3)
    t += x
    total = u.sum()
    del u
    return t + total


def with_a_view(x):
    t = np.zeros(3)
    view = t[:1]
    t += x
    return t * view


def through_a_view(x):
    t = np.zeros((2, 3))
    t[0] += x
    return t


def without_rebinding(x):
    t = np.zeros(3)
    np.add(t, x, out=t)
    return t


@pytest.mark.parametrize("function", [with_another_name, with_a_view, through_a_view, without_rebinding])
def test_a_write_that_could_be_seen_is_refused(function):
    with pytest.raises(CompileError, match=r"(?s)one variable's alone.*np.zeros_like.*(\+= x|out=t)"):
        kdrv.fuse(function)(sample(3))


@pytest.mark.parametrize(("shape", "dtype", "error"), [(3, int, TypeError), ((), float, ValueError)])
def test_a_write_that_numpy_refuses(shape, dtype, error):
    def work(x):
        t = np.zeros(shape, dtype)
        t += x

    with pytest.raises(error):
        kdrv.fuse(work)(sample(3))


def test_a_refused_write_leaves_the_outside_array():
    total = np.zeros(3)

    def work(x):
        nonlocal total
        total += x

    with pytest.raises(CompileError, match="from outside"):
        kdrv.fuse(work)(sample(3))
    assert type(total) is np.ndarray and not total.any()
