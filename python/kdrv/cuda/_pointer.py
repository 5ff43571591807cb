"""Device memory with no type or shape."""

import ctypes
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from kdrv import _kdrv
from kdrv.cuda._stream import _Handle

_BYTE = np.dtype(np.uint8)


class _Loan:
    """Lives as long as any view of borrowed memory."""

    def __init__(self, owner: object) -> None:
        self.owner = owner


class MemoryPointer:
    """A run of bytes on the device, from an array's `gpu_data` or a context's `memalloc`. It keeps them allocated."""

    _array: _kdrv.Array

    def __init__(
        self, context: Any, pointer: Any, size: int, owner: object = None, finalizer: Callable[[], object] | None = None
    ) -> None:
        """Another library's bytes on the thread's device. Their last view keeps `owner`, and then calls `finalizer`."""
        loan = _Loan(owner)
        description = {
            "shape": (size,),
            "typestr": "|u1",
            "data": (int(getattr(pointer, "value", pointer) or 0), False),
        }
        self._array = _kdrv.Array.from_interface(description, loan)
        if finalizer is not None:
            weakref.finalize(loan, finalizer)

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
    def device_pointer(self) -> int:
        return _Handle(self._array.address)

    device_pointer_value = device_pointer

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
