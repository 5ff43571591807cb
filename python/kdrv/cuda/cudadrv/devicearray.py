"""The classes of device arrays, and the lesser ways to make one."""

from typing import Any

from kdrv.cuda._array import DeviceNDArray, DeviceNDArrayBase, DeviceRecord
from kdrv.cuda._host_memory import ManagedNDArray, MappedNDArray
from kdrv.cuda._ipc import IpcArrayHandle
from kdrv.cuda._memory import is_cuda_array, to_device
from kdrv.cuda._pointer import MemoryPointer

__all__ = [
    "DeviceNDArray",
    "DeviceNDArrayBase",
    "DeviceRecord",
    "IpcArrayHandle",
    "ManagedNDArray",
    "MappedNDArray",
    "auto_device",
    "from_array_like",
    "from_record_like",
    "is_cuda_ndarray",
    "require_cuda_ndarray",
]


def is_cuda_ndarray(obj: object) -> bool:
    """Whether `obj` is one of kdrv's own arrays or records, in memory that kernels can use."""
    return isinstance(obj, DeviceNDArrayBase) and is_cuda_array(obj)


def require_cuda_ndarray(obj: object) -> None:
    """Raise ValueError unless `is_cuda_ndarray(obj)`."""
    if not is_cuda_ndarray(obj):
        raise ValueError(f"a device array is needed, not a `{type(obj).__name__}`")


def from_array_like(ary: Any, stream: Any = 0, gpu_data: MemoryPointer | None = None) -> DeviceNDArray:
    """An array with the shape, strides and dtype of `ary`, in new memory or in `gpu_data`."""
    return DeviceNDArray(ary.shape, ary.strides, ary.dtype, stream, gpu_data)


def from_record_like(rec: Any, stream: Any = 0, gpu_data: MemoryPointer | None = None) -> DeviceRecord:
    """A record with the dtype of `rec`, in new memory or in `gpu_data`."""
    return DeviceRecord(rec.dtype, stream, gpu_data)


def auto_device(obj: Any, stream: Any = 0, copy: bool = True, user_explicit: bool = False) -> tuple[Any, bool]:
    """`obj` on the device, and whether it had to be copied there."""
    return to_device(obj, stream, copy), not is_cuda_array(obj)
