"""NumPy's rules for the shape and strides of a view, with no memory involved."""

import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, SupportsIndex

import numpy as np

Shape = SupportsIndex | Iterable[SupportsIndex]


class Geometry(NamedTuple):
    """Where a view's elements lie, in bytes from the address of the array that it is taken from."""

    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


def integers(given: Any) -> tuple[int, ...]:
    """One integer or a sequence of them, as a tuple."""
    try:
        return (operator.index(given),)
    except TypeError:
        pass
    try:
        return tuple(map(operator.index, given))
    except TypeError:
        raise TypeError(f"expected an integer or a sequence of integers, not {given!r}") from None


def is_fortran(order: str) -> bool:
    if order not in ("C", "F"):
        raise ValueError(f"order must be 'C' or 'F', not {order!r}")
    return order == "F"


def contiguous_strides(shape: Sequence[int], itemsize: int, fortran: bool) -> tuple[int, ...]:
    extents = [max(extent, 1) for extent in shape]
    return tuple(itemsize * math.prod(extents[:axis] if fortran else extents[axis + 1 :]) for axis in range(len(shape)))


class Layout(NamedTuple):
    """An array in an allocation of its own, which has `bytes`."""

    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    bytes: int


def checked_shape(shape: Shape) -> tuple[int, ...]:
    checked = integers(shape)
    if not all(0 <= extent < 2**63 for extent in checked):
        raise ValueError(f"the shape {checked} has an extent that is negative or too large")
    return checked


def layout(shape: Shape, itemsize: int, strides: Shape | None, order: str) -> Layout:
    shape, fortran = checked_shape(shape), is_fortran(order)
    steps = contiguous_strides(shape, itemsize, fortran) if strides is None else integers(strides)
    if len(steps) != len(shape):
        raise ValueError(f"the shape {shape} and the strides {steps} differ in length")
    reaches = [step * (extent - 1) for extent, step in zip(shape, steps, strict=True)]
    size = sum(map(abs, reaches)) + itemsize
    if max([size, *map(abs, steps)]) >= 2**63:
        raise ValueError(f"an array with the shape {shape} and the strides {steps} is too large to address")
    if 0 in shape:
        return Layout(0, shape, steps, 0)
    return Layout(-sum(reach for reach in reaches if reach < 0), shape, steps, size)


def strides_like(shape: Sequence[int], strides: Sequence[int], itemsize: int) -> tuple[int, ...]:
    """The strides of an array with no gaps, whose axes lie in the same order."""
    slowest_first = sorted(range(len(shape)), key=lambda axis: -abs(strides[axis]))
    packed = contiguous_strides([shape[axis] for axis in slowest_first], itemsize, False)
    return tuple(packed[slowest_first.index(axis)] for axis in range(len(shape)))


def derived(
    shape: Sequence[int], strides: Sequence[int], dtype: np.dtype[Any], method: str, *arguments: Any
) -> tuple[Geometry, np.dtype[Any]]:
    """The view that this method of a NumPy array gives. NumPy checks the arguments."""
    # The model's elements are not there, so it gets no name that a debugger or a traceback could print.
    as_strided, item = np.lib.stride_tricks.as_strided, np.empty(1, f"V{dtype.itemsize}")
    take, describe = operator.methodcaller(method, *arguments), operator.attrgetter("shape", "strides", "dtype")
    shape, strides, dtype = describe(take(as_strided(item, shape, strides).view(dtype)))
    return Geometry(0, tuple(shape), tuple(strides)), dtype


def broadcast_strides(shape: Sequence[int], strides: Sequence[int], target: Sequence[int]) -> list[int]:
    """The strides with which an array is assigned to one of the shape `target`."""
    padding = [(1, 0)] * (len(target) - len(shape))
    axes = padding + list(zip(shape, strides, strict=True))
    wanted = [1] * (len(shape) - len(target)) + list(target)
    if any(extent not in (1, needed) for (extent, _), needed in zip(axes, wanted, strict=True)):
        raise ValueError(f"could not broadcast input array from shape {tuple(shape)} into shape {tuple(target)}")
    return [0 if extent == 1 else stride for extent, stride in axes[len(axes) - len(target) :]]


def subscript(shape: Sequence[int], strides: Sequence[int], keys: Sequence[Any]) -> Geometry:
    """The view that integers, slices, `None` and one `...` select."""
    ellipses = [position for position, key in enumerate(keys) if key is ...]
    indexed = sum(key is not None and key is not ... for key in keys)
    if len(ellipses) > 1:
        raise IndexError("an index can have only one `...`")
    if indexed > len(shape):
        raise IndexError(f"too many indices: the array has {len(shape)} axes, and {indexed} were indexed")
    gap = ellipses[0] if ellipses else len(keys)
    keys = [*keys[:gap], *[slice(None)] * (len(shape) - indexed), *keys[gap + 1 :]]

    offset, axes = 0, []
    remaining = enumerate(zip(shape, strides, strict=True))
    for key in keys:
        if key is None:
            axes.append((1, 0))
            continue
        axis, (extent, stride) = next(remaining)
        if not isinstance(key, slice):
            offset += stride * _position(key, axis, extent)
        elif positions := range(extent)[key]:
            offset += stride * positions.start
            # Only a step that leaves one element can be too large for a stride.
            stepped = stride * positions.step
            axes.append((len(positions), stepped if abs(stepped) < 2**63 else stride))
        else:
            axes.append((0, stride))
    return Geometry(offset, tuple(extent for extent, _ in axes), tuple(stride for _, stride in axes))


def _position(key: Any, axis: int, extent: int) -> int:
    try:
        index = None if isinstance(key, bool) else operator.index(key)
    except TypeError:
        index = None
    if index is None:
        raise IndexError(
            f"a device array takes integers, slices, `...` and None as indices, not `{type(key).__name__}`"
        )
    if not -extent <= index < extent:
        raise IndexError(f"index {index} is out of bounds for axis {axis} with size {extent}")
    return index % extent


def resolve_shape(shape: tuple[int, ...], size: int) -> tuple[int, ...]:
    """The shape of `size` elements that `shape` asks for, in which one extent may be -1."""
    resolved = shape
    known = math.prod(extent for extent in shape if extent != -1)
    if shape.count(-1) == 1 and known > 0:
        resolved = tuple(size // known if extent == -1 else extent for extent in shape)
    if min(resolved, default=0) < 0 or math.prod(resolved) != size:
        raise ValueError(f"cannot reshape an array of size {size} into shape {shape}")
    return resolved
