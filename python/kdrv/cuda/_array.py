"""Arrays in device memory."""

import math
from typing import Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike, NDArray

from kdrv import _kdrv
from kdrv.cuda import _views
from kdrv.cuda._device import require_default_stream

# CUDA's handle for the legacy default stream, on which all our work is queued.
_LEGACY_STREAM = 1


class DeviceNDArray:
    """An array on the device, from `to_device`, `device_array` or `as_cuda_array`. Its views share its memory."""

    __slots__ = ("__weakref__", "_array")
    _array: _kdrv.Array

    def __init__(self, *args: Any, **keywords: Any) -> None:
        raise TypeError("make a device array with cuda.device_array, cuda.to_device or cuda.as_cuda_array")

    @staticmethod
    def _wrap(array: _kdrv.Array) -> "DeviceNDArray":
        self = object.__new__(DeviceNDArray)
        self._array = array
        return self

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._array.shape)

    @property
    def strides(self) -> tuple[int, ...]:
        return tuple(self._array.strides)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self._array.dtype)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def is_c_contiguous(self) -> bool:
        return self._array.is_contiguous(False)

    def is_f_contiguous(self) -> bool:
        return self._array.is_contiguous(True)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a 0-dimensional array has no length")
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<DeviceNDArray {self.dtype}, shape {self.shape}, strides {self.strides}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a device array cannot be pickled or copied this way: use copy_to_host()")

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return {
            "version": 3,
            "shape": self.shape,
            "strides": None if self.is_c_contiguous() else self.strides,
            "typestr": self.dtype.str,
            **({"descr": self.dtype.descr} if self.dtype.names else {}),
            "data": (self._array.address if self.size else 0, self._array.readonly),
            "stream": _LEGACY_STREAM,
        }

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a device array cannot become a NumPy array without a copy")
        return np.asarray(self.copy_to_host(), dtype)

    def copy_to_host(self, ary: NDArray[Any] | None = None, stream: Any = 0) -> NDArray[Any]:
        """Wait for earlier launches, and copy the elements to a new NumPy array or into `ary`."""
        require_default_stream(stream)
        if ary is None:
            ary = np.empty(self.shape, self.dtype, "F" if prefers_fortran(self) else "C")
        elif not isinstance(ary, np.ndarray):
            raise TypeError(f"copy_to_host fills a NumPy array, not a `{type(ary).__name__}`")
        target = self._matching(host_array(ary))
        if target.flags.forc:
            self._array.read(*_packed(target))
        else:
            target[...] = self.copy_to_host()
        return ary

    def copy_to_device(self, ary: Any, stream: Any = 0) -> None:
        """Set every element from a host or device array of the same dtype and shape."""
        require_default_stream(stream)
        self._array.write(*_packed(self._matching(host_array(ary))))

    def _matching(self, host: NDArray[Any]) -> NDArray[Any]:
        """A view of `host` in our shape, from which it may differ only by axes of one element."""
        if host.dtype != self.dtype:
            raise TypeError(f"incompatible dtype: the device array holds {self.dtype}, and the other {host.dtype}")
        if host.squeeze().shape != tuple(extent for extent in self.shape if extent != 1):
            raise ValueError(f"incompatible shape: the device array has {self.shape}, and the other {host.shape}")
        return host.reshape(self.shape)

    def __getitem__(self, key: Any) -> Any:
        """A view, by NumPy's basic indexing. An integer for every axis gives the element itself."""
        keys = key if isinstance(key, tuple) else (key,)
        view = self._view(_views.subscript(self.shape, self.strides, keys))
        return view if view.shape or any(key is ... for key in keys) else view.copy_to_host()[()]

    def __setitem__(self, key: Any, value: Any) -> None:
        """Set the elements of a view, converting and broadcasting `value` as NumPy does."""
        view = self._view(_views.subscript(self.shape, self.strides, key if isinstance(key, tuple) else (key,)))
        values = np.empty(view.shape, view.dtype)
        values[...] = (
            value if isinstance(value, int | float | complex | str | bytes | list | tuple) else host_array(value)
        )
        view.copy_to_device(values)

    @property
    def T(self) -> "DeviceNDArray":
        return self.transpose()

    def transpose(self, *axes: Any) -> "DeviceNDArray":
        """A view with the axes reversed, or in the order given."""
        given = axes[0] if len(axes) == 1 else axes or None
        order = range(self.ndim)[::-1] if given is None else _views.integers(given)
        positions = [axis + self.ndim if axis < 0 else axis for axis in order]
        if sorted(positions) != list(range(self.ndim)):
            raise ValueError(f"{given} is not an order of the array's {self.ndim} axes")
        shape, strides = (tuple(values[axis] for axis in positions) for values in (self.shape, self.strides))
        return self._view(_views.Geometry(0, shape, strides))

    def reshape(self, *newshape: Any, order: str = "C") -> "DeviceNDArray":
        """A view in another shape. The array must be contiguous in `order`."""
        shape = _views.resolve_shape(_views.integers(newshape[0] if len(newshape) == 1 else newshape), self.size)
        fortran = _views.is_fortran(order)
        if shape == self.shape:
            return self._view(_views.Geometry(0, shape, self.strides))
        if not self._array.is_contiguous(fortran):
            raise ValueError(f"cannot reshape a device array that is not {order}-contiguous without a copy")
        return self._view(_views.Geometry(0, shape, _views.contiguous_strides(shape, self.dtype.itemsize, fortran)))

    def ravel(self, order: str = "C", stream: Any = 0) -> "DeviceNDArray":
        """A view with one axis. The array must be contiguous in `order`."""
        require_default_stream(stream)
        return self.reshape(-1, order=order)

    def view(self, dtype: DTypeLike) -> "DeviceNDArray":
        """The same bytes as another type. If its size differs, the last axis must be contiguous, and is resized."""
        dtype = np.dtype(dtype)
        shape, strides, itemsize = self.shape, self.strides, self.dtype.itemsize
        if dtype.itemsize not in (itemsize, 0):
            if not shape or (self.size > 0 and shape[-1] > 1 and strides[-1] != itemsize):
                raise ValueError("to view it as a type of another size, the array's last axis must be contiguous")
            extent, left_over = divmod(shape[-1] * itemsize, dtype.itemsize)
            if left_over:
                raise ValueError(f"the last axis has {shape[-1] * itemsize} bytes, which do not divide into {dtype}")
            shape, strides = (*shape[:-1], extent), (*strides[:-1], dtype.itemsize)
        return self._wrap(self._array.view(0, dtype, shape, strides))

    def _view(self, geometry: _views.Geometry) -> "DeviceNDArray":
        return self._wrap(self._array.view(geometry.offset, self.dtype, geometry.shape, geometry.strides))


def host_array(source: Any) -> NDArray[Any]:
    """`source` as a plain NumPy array, which is a copy if it is on the device."""
    if isinstance(source, DeviceNDArray):
        return source.copy_to_host()
    if (description := getattr(source, "__cuda_array_interface__", None)) is not None:
        return DeviceNDArray._wrap(_kdrv.Array.from_interface(description, source, True)).copy_to_host()
    # The first test spares the usual array the import of `np.ma`.
    if type(source) is not np.ndarray and isinstance(source, np.ma.MaskedArray):
        raise TypeError("masked arrays are not supported: pass the data and the mask apart")
    return np.asarray(source)


def prefers_fortran(array: DeviceNDArray | NDArray[Any]) -> bool:
    """Whether a copy of `array` should be in Fortran order."""
    if isinstance(array, DeviceNDArray):
        return array.is_f_contiguous() and not array.is_c_contiguous()
    return array.flags.fnc


def _packed(host: NDArray[Any]) -> tuple[NDArray[np.uint8], bool]:
    """The elements' bytes, which are a view if `host` is contiguous, and whether they are in Fortran order."""
    fortran = prefers_fortran(host)
    return host.ravel("F" if fortran else "C").view(np.uint8), fortran
