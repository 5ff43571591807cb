"""Copies between device arrays of any strides, on the device."""

import contextlib
import math
from typing import Any

import numpy as np

from kdrv import _kdrv, cuda
from kdrv.cuda._array import DeviceNDArray

_THREADS = 128
# The least is what spares the launch a warning.
_LEAST_BLOCKS, _MOST_BLOCKS = 128, 8192


@cuda.jit
def _gather(target: Any, source: Any, count: Any, start: Any, origin: Any, extents: Any, steps: Any, hops: Any) -> None:
    for position in range(cuda.grid(1), count, cuda.gridsize(1)):
        rest, to, at = position, start, origin
        for axis in range(len(extents)):
            index = rest % extents[axis]
            rest //= extents[axis]
            to += index * steps[axis]
            at += index * hops[axis]
        target[to] = source[at]


def copy(target: _kdrv.Array, source: _kdrv.Array, stream: Any) -> None:
    """Queues a copy between arrays of one shape and dtype on one device. They may overlap."""
    dtype = np.dtype(target.dtype)
    if target.readonly:
        raise ValueError("the device array is read-only")
    if 0 in target.shape:
        return
    raw, device_id = _kdrv.Stream.of(stream), target.place[1]
    with contextlib.nullcontext() if device_id == _kdrv.Device.current().id else cuda.gpus[device_id]:
        (start, end), (source_start, source_end) = target.span, source.span
        if start < source_end and source_start < end:
            if raw.is_capturing():
                raise ValueError("a copy between arrays that overlap cannot be captured in a CUDA graph")
            apart = _kdrv.Array(dtype, source.shape, False)
            copy(apart, source, stream)
            source = apart
        if is_one_run(target, source):
            target.copy_bytes_from(source, raw, False)
        else:
            _copy_words(target, source, dtype.itemsize, stream)


def is_one_run(target: _kdrv.Array, source: _kdrv.Array) -> bool:
    """Whether both are contiguous in the same order."""
    return any(target.is_contiguous(fortran) and source.is_contiguous(fortran) for fortran in (False, True))


def _copy_words(target: _kdrv.Array, source: _kdrv.Array, itemsize: int, stream: Any) -> None:
    """Moves the widest unsigned words that suit both layouts, so that a few kernels serve every dtype."""
    axes = [axis for axis in zip(target.shape, target.strides, source.strides, strict=True) if axis[0] > 1]
    width = math.gcd(8, itemsize, target.location, source.location, *(step for axis in axes for step in axis[1:]))
    # Neighbouring threads write neighbouring words.
    axes.sort(key=lambda axis: abs(axis[1]))
    if itemsize > width or not axes:
        axes.insert(0, (itemsize // width, width, width))
    extents, steps, hops = zip(*((extent, step // width, hop // width) for extent, step, hop in axes), strict=True)

    def words(array: _kdrv.Array) -> tuple[DeviceNDArray, int]:
        start, end = array.span
        view = array.view(start - array.location, np.dtype(f"u{width}"), ((end - start) // width,), (width,))
        return DeviceNDArray._wrap(view), (array.location - start) // width

    (to, start), (at, origin), count = words(target), words(source), math.prod(extents)
    blocks = min(max(-(-count // _THREADS), _LEAST_BLOCKS), _MOST_BLOCKS)
    _gather[blocks, _THREADS, stream](to, at, count, start, origin, extents, steps, hops)
