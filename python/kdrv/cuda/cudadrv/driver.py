"""Streams, contexts and raw memory by the names of Numba's driver layer. There is no way to call the driver itself."""

from typing import Any

import numpy as np

from kdrv import _kdrv
from kdrv.cuda import _device
from kdrv.cuda._device import Context, Device, MemoryInfo, profile_start, profile_stop, profiling
from kdrv.cuda._ipc import IpcHandle
from kdrv.cuda._pointer import MemoryPointer, bytes_of
from kdrv.cuda._stream import Event, Stream, event_elapsed_time, is_given
from kdrv.cuda.cudadrv.error import CudaAPIError, CudaDriverError, CudaSupportError
from kdrv.errors import LinkError as LinkerError

__all__ = [
    "Context",
    "CudaAPIError",
    "CudaDriverError",
    "CudaSupportError",
    "Device",
    "Event",
    "IpcHandle",
    "LinkerError",
    "MemoryInfo",
    "MemoryPointer",
    "Stream",
    "device_memory_size",
    "device_memset",
    "device_pointer",
    "device_to_device",
    "device_to_host",
    "driver",
    "event_elapsed_time",
    "get_version",
    "host_to_device",
    "profile_start",
    "profile_stop",
    "profiling",
]

get_version = _device.runtime.get_version


class _Driver:
    """What the driver says of itself and of its GPUs."""

    get_version = staticmethod(get_version)
    list_devices = staticmethod(lambda: list(_device.list_devices()))

    @property
    def is_available(self) -> bool:
        return _device.is_available()

    def get_device_count(self) -> int:
        return len(_device.gpus)

    def get_device(self, devnum: int = 0) -> Device:
        return _device.gpus[devnum]


driver = _Driver()


def device_pointer(obj: Any) -> int:
    """The address of a device array or a `MemoryPointer`."""
    return int(obj.device_ctypes_pointer.value or 0)


def device_memory_size(devmem: Any) -> int:
    """The bytes of a `MemoryPointer`, or from a device array's first to its last."""
    return bytes_of(devmem).shape[0]


def host_to_device(dst: Any, src: Any, size: int, stream: Any = 0) -> None:
    """Copy the first `size` bytes of a contiguous buffer to the device."""
    bytes_of(dst, size).write(_host_bytes(src, size), False, _kdrv.Stream.of(stream), not is_given(stream))


def device_to_host(dst: Any, src: Any, size: int, stream: Any = 0) -> None:
    """Copy `size` bytes from the device to the start of a contiguous buffer."""
    bytes_of(src, size).read(_host_bytes(dst, size), False, _kdrv.Stream.of(stream), not is_given(stream))


def device_to_device(dst: Any, src: Any, size: int, stream: Any = 0) -> None:
    """Copy `size` bytes between two places on the device that do not overlap."""
    bytes_of(dst, size).copy_bytes_from(bytes_of(src, size), _kdrv.Stream.of(stream), False)


def device_memset(dst: Any, val: int, size: int, stream: Any = 0) -> None:
    """Set `size` bytes on the device to `val`."""
    bytes_of(dst, size).fill_bytes(val, _kdrv.Stream.of(stream))
    # The host reads a mapped array with no copy that would wait.
    if isinstance(dst, np.ndarray) and stream == 0:
        _kdrv.synchronize()


def _host_bytes(buffer: Any, size: int) -> Any:
    array = buffer if isinstance(buffer, np.ndarray) else np.frombuffer(buffer, np.uint8)
    if not array.flags.forc:
        raise ValueError("the host's buffer has gaps")
    if size > array.nbytes:
        raise ValueError(f"{size} bytes were asked for, and the host's buffer has {array.nbytes}")
    return np.asarray(array).ravel("A").view(np.uint8)[:size]
