"""The functions that make device arrays."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from kdrv import _kdrv
from kdrv.cuda import _views
from kdrv.cuda._array import DeviceNDArray, host_array, prefers_fortran
from kdrv.cuda._device import require_default_stream


def device_array(
    shape: _views.Shape,
    dtype: DTypeLike = np.float64,
    strides: _views.Shape | None = None,
    order: str = "C",
    stream: Any = 0,
) -> DeviceNDArray:
    """A new array whose contents are unspecified, like `np.empty`."""
    require_default_stream(stream)
    extents, dtype, fortran = _views.integers(shape), np.dtype(dtype), _views.is_fortran(order)
    if not all(0 <= extent < 2**63 for extent in extents):
        raise ValueError(f"the shape {extents} has an extent that is negative or too large")
    if strides is None:
        return DeviceNDArray._wrap(_kdrv.Array(dtype, extents, fortran))

    steps = _views.integers(strides)
    if len(steps) != len(extents):
        raise ValueError(f"the shape {extents} and the strides {steps} differ in length")
    reaches = [step * max(extent - 1, 0) for extent, step in zip(extents, steps, strict=True)]
    memory = device_array(sum(map(abs, reaches)) + dtype.itemsize, np.uint8)._array
    return DeviceNDArray._wrap(memory.view(-sum(reach for reach in reaches if reach < 0), dtype, extents, steps))


def device_array_like(ary: Any, stream: Any = 0) -> DeviceNDArray:
    """A new contiguous array with the shape, dtype and order of a host or device array."""
    model = as_cuda_array(ary, sync=False) if is_cuda_array(ary) else host_array(ary)
    return device_array(model.shape, model.dtype, order="F" if prefers_fortran(model) else "C", stream=stream)


def to_device(obj: Any, stream: Any = 0, copy: bool = True, to: DeviceNDArray | None = None) -> DeviceNDArray:
    """Copy an array of any strides to the device: to a new array, or into `to`.

    With `copy=False` it only allocates. An array that is on the device already is viewed, not copied, unless `to` is
    given.
    """
    require_default_stream(stream)
    if to is None:
        if is_cuda_array(obj):
            return as_cuda_array(obj)
        obj = host_array(obj)
        to = device_array_like(obj)
    elif not isinstance(to, DeviceNDArray):
        raise TypeError(f"`to` must be a device array, not a `{type(to).__name__}`")
    if copy:
        to.copy_to_device(obj)
    return to


def is_cuda_array(obj: object) -> bool:
    """Whether `obj` has the CUDA array interface."""
    return hasattr(obj, "__cuda_array_interface__")


def as_cuda_array(obj: Any, sync: bool = True) -> DeviceNDArray:
    """A view of another library's device array, which it keeps alive.

    With `sync`, work queued on the array's stream comes before any later launch or copy.
    """
    if isinstance(obj, DeviceNDArray):
        return obj
    description = getattr(obj, "__cuda_array_interface__", None)
    if description is None:
        raise TypeError(f"a `{type(obj).__name__}` has no CUDA array interface; cuda.to_device copies a host array")
    return from_cuda_array_interface(description, obj, sync)


def from_cuda_array_interface(desc: dict[str, Any], owner: object = None, sync: bool = True) -> DeviceNDArray:
    """A view of the memory that `desc` describes. It keeps `owner` alive, which should keep the memory allocated."""
    return DeviceNDArray._wrap(_kdrv.Array.from_interface(desc, owner, sync))
