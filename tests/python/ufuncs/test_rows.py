"""A gufunc's rows go directly, whole through a tile, or in chunks. On each route its body does as it does in Python."""

import functools

import numpy as np
import pytest
from ufunc_checks import assert_same, whole_numbers

from kdrv import cuda, guvectorize

DIRECT, WHOLE, CHUNKED = "a thread for each row\n", "moves whole rows", "elements of a row at a time"


@functools.cache
def compiled(body, dtype):
    return guvectorize([f"void({dtype}[:], {dtype}[:])"], "(n)->()" if body is total else "(n)->(n)")(body)


def check(body, x, view=lambda x: x):
    """Also that the body's writes to its input are kept, and that nothing around the output is written."""
    shape = view(x).shape[: -1 if body is total else None]
    frame, inside = np.full(np.add(shape, 2), 7, x.dtype), (slice(1, -1),) * len(shape)
    device_x, device_frame = cuda.to_device(x), cuda.to_device(frame)
    compiled(body, x.dtype.name)(view(device_x), out=device_frame[inside])
    for row in np.ndindex(view(x).shape[:-1]):
        body(view(x)[row], np.atleast_1d(frame[inside][(*row, ...)]))
    assert_same(device_frame, frame)
    assert_same(device_x, x)


def total(row, out):
    out[0] = 0
    for value in row:
        out[0] += value


def running_total(row, out):
    out[0] = row[0]
    for i in range(1, len(row)):
        out[i] = out[i - 1] + row[i]


def less_the_greatest(row, out):
    greatest = row[0]
    for value in row:
        greatest = max(greatest, value)
    for i in range(len(row)):
        out[i] = row[i] - greatest


def some_cells(row, out):
    for i in range(2, len(row) - 1):
        if row[i] > 25:
            out[i] += row[i + 1] - row[-i]


def writes_ahead_in_its_input(row, out):
    for i in range(len(row)):
        out[i] = row[i]
        row[(i + 5) % len(row)] += 1


def stops_early(row, out):
    for i in range(len(row)):
        if row[i] == 49:
            return
        out[i] = row[i]


def through_slices(row, out):
    tail = out[1:]
    for i in range(len(row) - 1):
        out[i] = row[i]
        tail[i] = out[i] + tail[i]


BODIES = [total, running_total, less_the_greatest, some_cells, writes_ahead_in_its_input, stops_early, through_slices]


@pytest.mark.parametrize("length", [19, 201])
@pytest.mark.parametrize("body", BODIES)
def test_bodies(body, length):
    check(body, whole_numbers(33, length))


@pytest.mark.parametrize("shape", [(1, 128), (31, 128), (130, 65), (129, 9), (33, 7), (2, 3, 20), (2, 4100)])
def test_counts_and_lengths(shape):
    check(running_total, whole_numbers(*shape))


@pytest.mark.parametrize(("dtype", "length"), [("int8", 36), ("int16", 701), ("float64", 10), ("float64", 130)])
def test_widths_of_element(dtype, length):
    check(less_the_greatest, whole_numbers(33, length, dtype=dtype))


@pytest.mark.parametrize("length", [24, 400])
@pytest.mark.parametrize("view", [lambda x: x[::-1, ::-2], lambda x: x[:, 1:-3], lambda x: x.T])
def test_strides(view, length):
    check(running_total, whole_numbers(33, length), view)


@pytest.mark.parametrize("sizes", [(2, 2, 2), (3, 5, 4), (30, 20, 2)])
def test_cores_of_two_axes(sizes):
    @guvectorize(["void(float32[:, :], float32[:, :], float32[:, :])"], "(m,n),(n,p)->(m,p)")
    def matmul(a, b, out):
        for i in range(out.shape[0]):
            for j in range(out.shape[1]):
                out[i, j] = 0
                for k in range(len(b)):
                    out[i, j] += a[i, k] * b[k, j]

    m, n, p = sizes
    a, b = whole_numbers(35, m, n), whole_numbers(35, p, n)
    assert_same(matmul(a, cuda.to_device(b).transpose(0, 2, 1)), a @ b.transpose(0, 2, 1))


def route_of(function):
    ((native, _),) = function._calls.values()
    return f"{native.explain(None)[0]}\n"


def test_a_row_that_is_viewed_as_wider_elements_stays_aligned():
    @guvectorize(["void(int32[:], int64[:])"], "(n)->()")
    def second_pair(row, out):
        out[0] = row.view(np.int64)[1]

    x = whole_numbers(33, 20, dtype=np.int32)
    assert_same(second_pair(x), x.view(np.int64)[:, 1])
    assert DIRECT in route_of(second_pair)


@pytest.mark.parametrize(
    ("shape", "order", "route"),
    [((40, 8), "C", DIRECT), ((40, 128), "F", DIRECT), ((40, 128), "C", WHOLE), ((40, 1000), "C", CHUNKED)],
)
def test_the_route(shape, order, route):
    x, function = np.asarray(whole_numbers(*shape), order=order), compiled.__wrapped__(total, "float32")
    assert_same(function(x), x.sum(axis=1))
    assert route in route_of(function)
