"""What every kind of device array can do: copies, and going out to other libraries."""

import ctypes
import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from kdrv import _kdrv, config
from kdrv.cuda._pointer import MemoryPointer
from kdrv.cuda._stream import LEGACY, Stream, as_stream, external_stream, is_given, legacy_default_stream
from kdrv.cuda.cudadrv.error import _MaskError

if TYPE_CHECKING:
    from typing_extensions import Self

    from kdrv.cuda._ipc import IpcArrayHandle

_LEGACY_STREAM = legacy_default_stream()
_DLPACK_CPU = (1, 0)


class DeviceNDArrayBase:
    """The base of device arrays, device records, and mapped and managed arrays."""

    __cuda_ndarray__ = True
    _array: _kdrv.Array
    # The stream that it is bound to.
    _stream: Stream | None = None

    @classmethod
    def _wrap(cls, array: _kdrv.Array, stream: Stream | None = None) -> "Self":
        self = object.__new__(cls)
        self._array, self._stream = array, stream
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

    @property
    def flags(self) -> dict[str, bool]:
        return {"C_CONTIGUOUS": self.is_c_contiguous(), "F_CONTIGUOUS": self.is_f_contiguous()}

    def is_c_contiguous(self) -> bool:
        return self._array.is_contiguous(False)

    def is_f_contiguous(self) -> bool:
        return self._array.is_contiguous(True)

    @property
    def stream(self) -> Stream | int:
        """The stream that it was made with or bound to, or 0."""
        return self._stream or 0

    @stream.setter
    def stream(self, stream: Any) -> None:
        self._stream = as_stream(stream)

    @property
    def gpu_data(self) -> MemoryPointer:
        """Its bytes, from the lowest to the highest."""
        return MemoryPointer._wrap(self._array)

    @property
    def alloc_size(self) -> int:
        """How many bytes those are."""
        return self.gpu_data.size

    @property
    def device_ctypes_pointer(self) -> ctypes.c_void_p:
        """The address of its first element, for a library that is called through ctypes."""
        return ctypes.c_void_p(self._array.address if self.size else 0)

    @property
    def _numba_type_(self) -> Any:
        from kdrv.types import typeof

        return typeof(self)

    def get_ipc_handle(self) -> "IpcArrayHandle":
        """Wait for the device, and give a handle with which another process can open this array."""
        from kdrv.cuda._ipc import IpcArrayHandle, IpcHandle

        description = {"shape": self.shape, "strides": self.strides, "dtype": self.dtype}
        return IpcArrayHandle(IpcHandle._of(self._array), description)

    def _busy_stream(self) -> Stream | None:
        """A stream that follows the work that kdrv has queued on the array, and the stream that it is bound to."""
        busy, bound = self._array.busy_stream, self._stream
        if busy is None or (bound and bound._kdrv_stream.handle == busy):
            return bound
        # Another library may have queued work there, such as a graph that was captured on a third stream.
        if bound and not bound._may_be_gone and not bound._kdrv_stream.is_capturing():
            self._array.order(bound._kdrv_stream, _LEGACY_STREAM._kdrv_stream)
        return _LEGACY_STREAM

    def _queue(self, stream: Any) -> Stream:
        """The stream for a copy."""
        if given := as_stream(stream):
            return given
        busy = self._busy_stream()
        is_stale = busy is not None and busy._may_be_gone and self._array.busy_stream is None
        return _LEGACY_STREAM if busy is None or is_stale else busy

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        array, busy = self._array, self._busy_stream()
        # A stream that has been named must last as long as the array, even if that is bound to another.
        vars(self).setdefault("_named_streams", set()).add(busy)
        return {
            "version": 3,
            "shape": self.shape,
            "strides": None if array.is_contiguous(False) else self.strides,
            "typestr": self.dtype.str,
            **({"descr": self.dtype.descr} if self.dtype.names else {}),
            "data": (array.address if self.size else 0, array.readonly),
            "stream": busy._kdrv_stream.handle if busy else None,
        }

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._array.place

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """The array as a DLPack capsule. The consumer's `stream` is made to follow the work on it."""
        array, queue = self._array, self._queue(0)
        versioned = max_version is not None and max_version[0] >= 1
        obstacle = array.dlpack_obstacle(versioned)
        if dl_device is not None and tuple(dl_device) != array.place:
            if tuple(dl_device) != _DLPACK_CPU or copy is False:
                raise BufferError(f"the array is on DLPack's device {array.place}, and cannot be had on {dl_device}")
            host = self.copy_to_host(np.empty(self.shape, self.dtype))
            return array.to_host_dlpack(host.ravel().view(np.uint8), versioned)
        if is_copy := bool(obstacle if copy is None else copy):
            array = array.empty_like()
            DeviceNDArrayBase._wrap(array).copy_to_device(self, queue)
        if stream != -1:
            array.order(queue._kdrv_stream, external_stream(stream or LEGACY)._kdrv_stream)
        return array.to_dlpack(versioned, is_copy)

    def copy_to_host(self, ary: NDArray[Any] | None = None, stream: Any = 0) -> Any:
        """Copy the elements to a new NumPy array or into `ary`, after the work that is queued.

        Given a `stream` and a contiguous pinned array, it returns without waiting.
        """
        if ary is None:
            ary = np.empty(self.shape, self.dtype, "F" if prefers_fortran(self._array) else "C")
        elif not isinstance(ary, np.ndarray):
            raise TypeError(f"copy_to_host fills a NumPy array, not a `{type(ary).__name__}`")
        self._download(ary, self._queue(stream)._kdrv_stream, not is_given(stream))
        return ary

    def copy_to_device(self, ary: Any, stream: Any = 0) -> None:
        """Set every element from a host or device array of the same dtype and shape.

        Given a `stream`, it returns without waiting: leave a pinned array alone until the copy has ended.
        """
        source, queue = None if isinstance(ary, np.ndarray) else device_view(ary), self._queue(stream)
        if source is None:
            self._upload(ary, queue._kdrv_stream, not is_given(stream))
            return
        self._require_match(source)
        steps = iter(step for extent, step in zip(source.shape, source.strides, strict=True) if extent != 1)
        strides = [0 if extent == 1 else next(steps) for extent in self.shape]
        self._copy_from(source, strides, queue, is_given(stream))

    def _copy_from(self, source: "DeviceNDArrayBase", strides: Any, queue: Stream, is_chosen: bool) -> None:
        """Queues a copy of `source`, seen in our shape with these strides."""
        from kdrv.cuda import _copy

        raw, view = queue._kdrv_stream, source._array.view(0, self.dtype, self.shape, strides)
        if view.place == self._array.place:
            other = source._queue(0)._kdrv_stream
            if not is_chosen:
                view.order(other, raw)
            _copy.copy(self._array, view, queue)
            if not is_chosen and not raw.is_capturing():
                view.order(raw, other)
        elif _copy.is_one_run(self._array, view):
            self._array.copy_bytes_from(view, raw, True)
        else:
            self._upload(DeviceNDArrayBase._wrap(view, source._stream).copy_to_host(), raw, True)

    def _download(self, ary: NDArray[Any], stream: _kdrv.Stream, wait: bool) -> None:
        target = self._matching(host_array(ary))
        if target.flags.forc:
            self._array.read(*_packed(target), stream, wait)
        else:
            staged = np.empty(target.shape, target.dtype)
            self._array.read(*_packed(staged), stream, True)
            target[...] = staged

    def _upload(self, ary: Any, stream: _kdrv.Stream, wait: bool) -> None:
        source = self._matching(host_array(ary))
        if not source.flags.forc:
            self._array.await_host(source.__array_interface__["data"][0], stream)
        self._array.write(*_packed(source), stream, wait)

    def _matching(self, host: NDArray[Any]) -> NDArray[Any]:
        self._require_match(host)
        return host.reshape(self.shape)

    def _require_match(self, other: Any) -> None:
        """The shapes may differ only by axes of one element."""
        if other.dtype != self.dtype:
            raise TypeError(f"incompatible dtype: the device array holds {self.dtype}, and the other {other.dtype}")
        if [extent for extent in other.shape if extent != 1] != [extent for extent in self.shape if extent != 1]:
            raise ValueError(f"incompatible shape: the device array has {self.shape}, and the other {other.shape}")


def imported(array: _kdrv.Array, sync: bool) -> tuple[_kdrv.Array, Stream | None]:
    """Another library's array, and its stream. With `sync`, this waits for that."""
    if array.producer is None:
        return array, None
    stream = external_stream(array.producer)
    stream._may_be_gone = True
    # A capture runs nothing, and waiting would spoil it.
    if sync and config.CUDA_ARRAY_INTERFACE_SYNC and not stream._kdrv_stream.is_capturing():
        stream.synchronize()
    return array, stream


def device_view(source: Any, sync: bool = True) -> DeviceNDArrayBase | None:
    """`source` as one of our arrays, if it is in memory that kernels can use.

    Work on a view of another library's array takes turns with the stream that it names, which may not outlast this
    call. To be kept for longer, it must go through `_kdrv.Array.kept`.
    """
    if isinstance(source, DeviceNDArrayBase) and not isinstance(source, np.ndarray):
        return source
    if (description := getattr(source, "__cuda_array_interface__", None)) is not None:
        return DeviceNDArrayBase._wrap(*imported(_kdrv.Array.from_interface(description, source), sync))
    if hasattr(source, "__dlpack_device__") and not isinstance(source, np.ndarray):
        # CUDA's own memory, and managed memory.
        if source.__dlpack_device__()[0] in (2, 13):
            return DeviceNDArrayBase._wrap(*imported(_kdrv.Array.from_dlpack(source), sync))
    return None


def host_array(source: Any) -> NDArray[Any]:
    """What is on the host, as a plain NumPy array."""
    # The first test spares the usual array the import of `np.ma`.
    if type(source) is not np.ndarray and isinstance(source, np.ma.MaskedArray):
        raise _MaskError
    return np.asarray(source)


def prefers_fortran(array: _kdrv.Array) -> bool:
    """Whether a copy of `array` should be in Fortran order."""
    return array.is_contiguous(True) and not array.is_contiguous(False)


def _packed(host: NDArray[Any]) -> tuple[NDArray[np.uint8], bool]:
    """The elements' bytes, which are a view if `host` is contiguous, and whether they are in Fortran order."""
    return host.ravel("F" if host.flags.fnc else "C").view(np.uint8), host.flags.fnc
