"""Device memory with no type or shape."""

import ctypes
from typing import Any

import numpy as np

from kdrv import _kdrv

_BYTE = np.dtype(np.uint8)


class MemoryPointer:
    """A run of bytes on the device, from an array's `gpu_data` or a context's `memalloc`. It keeps them allocated."""

    _array: _kdrv.Array

    def __init__(self, *args: Any, **keywords: Any) -> None:
        raise TypeError("to use another library's memory, describe it to cuda.from_cuda_array_interface")

    @staticmethod
    def _wrap(array: _kdrv.Array) -> "MemoryPointer":
        """The bytes from an array's lowest to its highest."""
        self = object.__new__(MemoryPointer)
        start, end = array.span
        self._array = array.view(start - array.location, _BYTE, (end - start,), (1,))
        return self

    @property
    def size(self) -> int:
        return self._array.shape[0]

    @property
    def device_pointer_value(self) -> int:
        return self._array.address

    @property
    def device_ctypes_pointer(self) -> ctypes.c_void_p:
        return ctypes.c_void_p(self._array.address)

    def view(self, start: int, stop: int | None = None) -> "MemoryPointer":
        """The bytes from `start` to `stop`, or to the end."""
        stop = self.size if stop is None else stop
        if not 0 <= start <= stop <= self.size:
            raise ValueError(f"bytes {start} to {stop} are not among the {self.size} that there are")
        return self._wrap(self._array.view(start, _BYTE, (stop - start,), (1,)))

    def memset(self, byte: int, count: int | None = None, stream: Any = 0) -> None:
        """Set the first `count` bytes, or all of them."""
        self.view(0, count)._array.fill_bytes(byte, _kdrv.Stream.of(stream))


def bytes_of(memory: Any, size: int | None = None) -> _kdrv.Array:
    """The first `size` bytes of a `MemoryPointer` or a device array, or all of them."""
    array = getattr(memory, "_array", None)
    if not isinstance(array, _kdrv.Array):
        raise TypeError(f"a `{type(memory).__name__}` is not device memory")
    return MemoryPointer._wrap(array).view(0, size)._array
