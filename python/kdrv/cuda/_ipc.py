"""Device memory that several processes use at once."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from kdrv import _kdrv
from kdrv.cuda import _views
from kdrv.cuda._array import DeviceNDArray
from kdrv.cuda._pointer import MemoryPointer

if TYPE_CHECKING:
    from typing_extensions import Self


class _Bytes(bytes):
    """A handle's bytes, which CUDA's structure calls `reserved`."""

    reserved = property(bytes)


class IpcHandle:
    """Lets another process open `size` bytes of this one's device memory. It can be pickled.

    The process that made it must keep it, or the memory, for as long as others use that.
    """

    def __init__(self, base: object, handle: Any, size: int, source_info: object = None, offset: int = 0) -> None:
        self.base, self.size, self.offset = base, size, offset
        self.handle = _Bytes(getattr(handle, "reserved", handle))
        self._opened: _kdrv.Array | None = None

    @classmethod
    def _of(cls, array: _kdrv.Array) -> "Self":
        memory = MemoryPointer._wrap(array)
        handle, offset = memory._array.ipc_handle()
        return cls(memory, handle, memory.size, offset=offset)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (None, bytes(self.handle), self.size, None, self.offset)

    def open(self, context: Any = None) -> MemoryPointer:
        """The bytes, until `close`. The process that made the handle cannot open it."""
        if self._opened is not None:
            raise ValueError("IpcHandle is already opened")
        with contextlib.nullcontext() if context is None else context.device:
            opened = _kdrv.Array.open_ipc(bytes(self.handle))
        memory = MemoryPointer._wrap(opened).view(self.offset, self.offset + self.size)
        self._opened = opened
        return memory

    def open_array(
        self, context: Any, shape: _views.Shape, dtype: DTypeLike, strides: _views.Shape | None = None
    ) -> DeviceNDArray:
        """As `open`, as an array."""
        memory = self.open(context)
        try:
            return DeviceNDArray(shape, strides, dtype, gpu_data=memory)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Wait for the device, and give the memory up. Using an array in it is then an error."""
        opened, self._opened = self._opened, None
        if opened is not None:
            opened.close()


class IpcArrayHandle:
    """What `get_ipc_handle` gives. Pickle it, and in another process `with handle as array:` is the same memory."""

    def __init__(self, ipc_handle: IpcHandle, array_desc: dict[str, Any]) -> None:
        self._ipc_handle, self._array_desc = ipc_handle, array_desc

    def open(self) -> DeviceNDArray:
        """The array, until `close`."""
        return self._ipc_handle.open_array(None, **self._array_desc)

    def close(self) -> None:
        """Wait for the device, and give the memory up. Using the array is then an error."""
        self._ipc_handle.close()

    def __enter__(self) -> DeviceNDArray:
        return self.open()

    def __exit__(self, *_: object) -> None:
        self.close()


@contextlib.contextmanager
def open_ipc_array(
    handle: Any, shape: _views.Shape, dtype: DTypeLike, strides: _views.Shape | None = None, offset: int = 0
) -> Iterator[DeviceNDArray]:
    """A block with an array in another process's memory, `offset` bytes into the allocation of a 64-byte handle."""
    layout = _views.layout(shape, np.dtype(dtype).itemsize, strides, "C")
    opened = IpcHandle(None, handle, layout.bytes, offset=offset)
    try:
        yield opened.open_array(None, layout.shape, dtype, layout.strides)
    finally:
        opened.close()
