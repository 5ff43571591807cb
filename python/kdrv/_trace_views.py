"""NumPy's functions that amount to views, which each call makes of a dense argument on the host."""

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from kdrv.cuda import _views
from kdrv.cuda._memory import borrowed

if TYPE_CHECKING:
    from kdrv._trace_proxies import Array


def _require_argument(array: "Array", name: str) -> None:
    if not array._is_dense_argument():
        raise array._tracer.refusal(f"`numpy.{name}` is supported only of a dense argument, and not of {array._kind()}")


def _flip(m: "Array", axis: Any = None) -> Any:
    _require_argument(m, "flip")
    axes = range(m.ndim) if axis is None else normalize_axis_tuple(m._tracer.pin(axis), m.ndim)
    return m[tuple(slice(None, None, -1 if at in axes else None) for at in range(m.ndim))] if axes else m


def _diff(a: "Array", n: Any = 1, axis: Any = -1) -> Any:
    if (n := operator.index(n)) == 0:
        return a
    if n < 0:
        raise ValueError(f"order must be non-negative but got {n}")
    if not a.ndim:
        raise ValueError("diff requires input that is at least one dimensional")
    _require_argument(a, "diff")
    before = (slice(None),) * normalize_axis_index(operator.index(axis), a.ndim)
    terms = [a[(*before, slice(shift, shift - n or None))] for shift in range(n + 1)]
    difference = np.not_equal if a.dtype == bool else np.subtract
    while len(terms) > 1:
        terms = list(map(difference, terms[1:], terms))
    return terms[0]


def _broadcast_to(array: "Array", shape: Any, subok: bool = False) -> Any:
    _require_argument(array, "broadcast_to")
    extents = shape if type(shape) in (tuple, list) else (shape,)
    return array._outside(_stretched, *map(array._tracer.slot_of, extents))


def _stretched(array: Any, *shape: int) -> Any:
    if isinstance(array, np.ndarray):
        return np.broadcast_to(array, shape)
    shape, view = np.broadcast_to(np.broadcast_to(np.False_, array.shape), shape).shape, borrowed(array)
    return view._view(_views.Geometry(0, shape, tuple(_views.broadcast_strides(view.shape, view.strides, shape))))


def _at_least(rank: int) -> Callable[..., Any]:
    def one(array: Any) -> Any:
        if not hasattr(array, "_is_dense_argument"):
            return np.array(array, copy=None, ndmin=rank)
        if array.ndim >= rank:
            return array
        key = (*[None] * (rank - array.ndim), ...)
        return array._outside(lambda own: own[key]) if array._is_dense_argument() else array[key]

    return lambda *arrays: one(arrays[0]) if len(arrays) == 1 else tuple(map(one, arrays))


VIEWING: dict[str, Callable[..., Any]] = {
    "flip": _flip,
    "diff": _diff,
    "broadcast_to": _broadcast_to,
    "atleast_1d": _at_least(1),
    "atleast_2d": _at_least(2),
}
