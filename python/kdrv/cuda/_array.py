"""Arrays and records in device memory: their views, and their elements."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike, NDArray

from kdrv import _kdrv
from kdrv.cuda import _views
from kdrv.cuda._array_base import DeviceNDArrayBase as DeviceNDArrayBase
from kdrv.cuda._array_base import device_view, host_array, prefers_fortran
from kdrv.cuda._pointer import MemoryPointer, bytes_of
from kdrv.cuda._stream import as_stream, is_given
from kdrv.cuda.cudadrv.error import _LayoutError

if TYPE_CHECKING:
    from typing_extensions import Self

_BYTE = np.dtype(np.uint8)
# Above this many bytes, a value is broadcast by a kernel rather than on the host.
_LARGE = 1 << 20


class _OnDevice(DeviceNDArrayBase):
    """What the host cannot address."""

    def _allocate(self, layout: _views.Layout, dtype: np.dtype[Any], stream: Any, memory: MemoryPointer | None) -> None:
        self._stream = as_stream(stream)
        whole = _kdrv.Array(_BYTE, (layout.bytes,), False) if memory is None else bytes_of(memory, layout.bytes)
        self._array = whole.view(layout.offset, dtype, layout.shape, layout.strides)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.dtype}, shape {self.shape}, strides {self.strides}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a device array cannot be pickled or copied this way: use copy_to_host() or get_ipc_handle()")

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("`copy=False` is not possible: a device array becomes a NumPy array only by a copy")
        return np.asarray(self.copy_to_host(), dtype)

    def bind(self, stream: Any = 0) -> "Self":
        """A view whose copies use `stream` unless they are given another."""
        return self._wrap(self._array, as_stream(stream))

    def __getitem__(self, key: Any) -> Any:
        return self.getitem(key)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.setitem(key, value)

    def getitem(self, item: Any, stream: Any = 0) -> Any:
        raise NotImplementedError

    def setitem(self, key: Any, value: Any, stream: Any = 0) -> None:
        raise NotImplementedError

    def _view(self, geometry: _views.Geometry, stream: Any = 0, dtype: np.dtype[Any] | None = None) -> "DeviceNDArray":
        view = self._array.view(geometry.offset, self.dtype if dtype is None else dtype, *geometry[1:])
        return DeviceNDArray._wrap(view, as_stream(stream) or self._stream)

    def _read(self, stream: Any) -> NDArray[Any]:
        """A copy on the host, which is complete on return."""
        host = np.empty(self.shape, self.dtype)
        self._download(host, self._queue(stream)._kdrv_stream, True)
        return host


class DeviceNDArray(_OnDevice):
    """An array on the device, from `to_device`, `device_array` or `as_cuda_array`. Its views share its memory."""

    def __init__(
        self,
        shape: _views.Shape,
        strides: _views.Shape | None,
        dtype: DTypeLike,
        stream: Any = 0,
        gpu_data: MemoryPointer | None = None,
    ) -> None:
        """An array in new memory, or in `gpu_data`."""
        dtype = np.dtype(dtype)
        self._allocate(_views.layout(shape, dtype.itemsize, strides, "C"), dtype, stream, gpu_data)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a 0-dimensional array has no length")
        return self.shape[0]

    def getitem(self, item: Any, stream: Any = 0) -> Any:
        """`self[item]`: a view, by NumPy's basic indexing. An integer for every axis gives the element itself."""
        keys = item if isinstance(item, tuple) else (item,)
        view = self._view(_views.subscript(self.shape, self.strides, keys), stream)
        if view.shape or any(key is ... for key in keys):
            return view
        return DeviceRecord._wrap(view._array, view._stream) if self.dtype.names else view._read(stream)[()]

    def setitem(self, key: Any, value: Any, stream: Any = 0) -> None:
        """`self[key] = value`, which converts and broadcasts as NumPy does."""
        view = self._view(_views.subscript(self.shape, self.strides, key if isinstance(key, tuple) else (key,)))
        source = None if isinstance(value, np.ndarray) else device_view(value)
        if source is not None and source.dtype != self.dtype:
            value, source = source.copy_to_host(), None
        if source is None:
            if not isinstance(value, int | float | complex | str | bytes | list | tuple):
                value = host_array(value)
                self._array.await_host(value.__array_interface__["data"][0], view._queue(stream)._kdrv_stream)
            is_repeated = view.nbytes > _LARGE and not self.dtype.names and np.size(value) < view.size
            values = np.empty(np.shape(value) if is_repeated else view.shape, self.dtype)
            values[...] = value
            if not is_repeated:
                view.copy_to_device(values, stream)
                return
            source = DeviceNDArray._wrap(_kdrv.Array(self.dtype, values.shape, False))
            source.copy_to_device(values, stream)
        strides = _views.broadcast_strides(source.shape, source.strides, view.shape)
        view._copy_from(source, strides, view._queue(stream), is_given(stream))

    @property
    def T(self) -> "DeviceNDArray":
        return self.transpose()

    def transpose(self, *order: Any, axes: Any = None) -> "DeviceNDArray":
        """A view with the axes reversed, or in the order given."""
        return self._derived("transpose", *(order or [axes]))

    def squeeze(self, axis: int | tuple[int, ...] | None = None, stream: Any = 0) -> "DeviceNDArray":
        """A view without the axes of one element, or without those given."""
        return self._derived("squeeze", axis, stream=stream)

    def view(self, dtype: DTypeLike) -> "DeviceNDArray":
        """The same bytes as another type. If its size differs, the last axis must be contiguous, and is resized."""
        return self._derived("view", np.dtype(dtype))

    def reshape(self, *newshape: Any, order: str = "C") -> "DeviceNDArray":
        """A view in another shape. The array must be contiguous in `order`."""
        shape = _views.resolve_shape(_views.integers(newshape[0] if len(newshape) == 1 else newshape), self.size)
        fortran = prefers_fortran(self._array) if order == "A" else _views.is_fortran(order)
        if shape == self.shape:
            return self._view(_views.Geometry(0, shape, self.strides))
        self._require_contiguous(fortran)
        return self._view(_views.Geometry(0, shape, _views.contiguous_strides(shape, self.dtype.itemsize, fortran)))

    def ravel(self, order: str = "C", stream: Any = 0) -> "DeviceNDArray":
        """A view with one axis. The array must be contiguous in `order`."""
        flat = self.reshape(-1, order=order)
        return flat.bind(stream) if is_given(stream) else flat

    def split(self, section: int, stream: Any = 0) -> Iterator["DeviceNDArray"]:
        """Views of `section` elements each, but for the last, of an array with one axis."""
        if self.ndim != 1 or section < 1:
            raise ValueError(f"an array with one axis splits into sections of 1 or more: not {self.shape} by {section}")
        return (self.getitem(slice(start, start + section), stream) for start in range(0, len(self), section))

    def _require_contiguous(self, fortran: bool) -> None:
        if not self._array.is_contiguous(fortran):
            order = "F" if fortran else "C"
            raise _LayoutError(f"cannot reshape a device array that is not {order}-contiguous without a copy")

    def _derived(self, method: str, *arguments: Any, stream: Any = 0) -> "DeviceNDArray":
        geometry, dtype = _views.derived(self.shape, self.strides, self.dtype, method, *arguments)
        return self._view(geometry, stream, dtype)


class DeviceRecord(_OnDevice):
    """One record on the device, such as an element of an array of them. Setting a field writes to the device.

    In other ways it is like the `np.void` that `copy_to_host` gives.
    """

    def __init__(self, dtype: DTypeLike, stream: Any = 0, gpu_data: MemoryPointer | None = None) -> None:
        """A record in new memory, or in `gpu_data`."""
        dtype = np.dtype(dtype)
        if dtype.names is None:
            raise TypeError(f"a record needs a dtype with fields, not {dtype}")
        self._allocate(_views.layout((), dtype.itemsize, None, "C"), dtype, stream, gpu_data)

    def copy_to_host(self, ary: Any = None, stream: Any = 0) -> Any:
        """Copy it to a new `np.void`, or into `ary`."""
        if ary is None:
            return self._read(stream)[()]
        super().copy_to_host(np.asarray(ary) if isinstance(ary, np.void) else ary, stream)
        return ary

    def _field(self, key: str | int) -> tuple[np.dtype[Any], int]:
        names = self.dtype.names or ()
        name = key if isinstance(key, str) else names[key]
        if name not in names:
            raise ValueError(f"no field of name {name}")
        return self.dtype[name], self.dtype.fields[name][1]  # type: ignore[index]

    def getitem(self, item: str | int, stream: Any = 0) -> Any:
        """`self[item]`: a field's value, or a view if it is an array or a record."""
        dtype, offset = self._field(item)
        if dtype.shape or dtype.names:
            strides = _views.contiguous_strides(dtype.shape, dtype.base.itemsize, False)
            try:
                view = self._view(_views.Geometry(offset, dtype.shape, strides), stream, dtype.base)
                return view if dtype.shape else view[()]
            except ValueError:  # It is misaligned, so there can be no view of it.
                pass
        host = self._read(stream)
        host.flags.writeable = False
        return host[()][item]

    def setitem(self, key: str | int, value: Any, stream: Any = 0) -> None:
        """`self[key] = value`, which converts and broadcasts as NumPy does."""
        dtype, offset = self._field(key)
        values = np.empty(dtype.shape, dtype.base)
        values[...] = value
        field = self._view(_views.Geometry(offset, (dtype.itemsize,), (1,)), dtype=_BYTE)
        field.copy_to_device(values.reshape(-1).view(_BYTE), stream)

    def __len__(self) -> int:
        return len(self.dtype.names or ())

    def __iter__(self) -> Iterator[Any]:
        yield from self.copy_to_host()

    def __eq__(self, other: object) -> Any:
        return self.copy_to_host() == (other.copy_to_host() if isinstance(other, DeviceRecord) else other)

    def __str__(self) -> str:
        return str(self.copy_to_host())

    def __reduce__(self) -> Any:
        return self.copy_to_host().__reduce__()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.void, name):
            raise AttributeError(f"a DeviceRecord has no attribute {name!r}")
        return getattr(self.copy_to_host(), name)
