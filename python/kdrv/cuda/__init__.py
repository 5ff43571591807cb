"""Kernels, device arrays and the device, with the names that `numba.cuda` gives them."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

from kdrv import config, errors, types
from kdrv.cuda import bf16, cg, fp16, libdevice
from kdrv.cuda._array import DeviceNDArray
from kdrv.cuda._compile import (
    compile,
    compile_all,
    compile_for_current_device,
    compile_ptx,
    compile_ptx_for_current_device,
)
from kdrv.cuda._device import (
    MemoryInfo,
    close,
    cuda_error,
    current_context,
    defer_cleanup,
    detect,
    get_current_device,
    gpus,
    is_available,
    is_bfloat16_supported,
    is_float16_supported,
    is_supported_version,
    list_devices,
    profile_start,
    profile_stop,
    profiling,
    require_context,
    runtime,
    select_device,
    synchronize,
)
from kdrv.cuda._foreign import LTOIR, Archive, Cubin, CUSource, Fatbin, LinkableCode, Object, PTXSource, declare_device
from kdrv.cuda._guvectorize import guvectorize
from kdrv.cuda._host_memory import (
    managed_array,
    mapped,
    mapped_array,
    mapped_array_like,
    pinned,
    pinned_array,
    pinned_array_like,
)
from kdrv.cuda._intrinsics import INTRINSICS as _INTRINSICS
from kdrv.cuda._ipc import IpcHandle, open_ipc_array
from kdrv.cuda._jit import jit
from kdrv.cuda._memory import (
    as_cuda_array,
    device_array,
    device_array_like,
    from_cuda_array_interface,
    from_dlpack,
    is_cuda_array,
    to_device,
)
from kdrv.cuda._pointer import MemoryPointer
from kdrv.cuda._reduce import Reduce, reduce
from kdrv.cuda._stream import (
    default_stream,
    event,
    event_elapsed_time,
    external_stream,
    legacy_default_stream,
    per_thread_default_stream,
    stream,
)
from kdrv.cuda._vectorize import vectorize
from kdrv.cuda.args import In, InOut, Out
from kdrv.cuda.cudadrv.error import CudaSupportError

__all__ = [
    "Archive",
    "CUSource",
    "Cubin",
    "CudaSupportError",
    "DeviceNDArray",
    "Fatbin",
    "In",
    "InOut",
    "IpcHandle",
    "LTOIR",
    "LinkableCode",
    "MemoryInfo",
    "MemoryPointer",
    "Object",
    "Out",
    "PTXSource",
    "Reduce",
    "as_cuda_array",
    "bf16",
    "cg",
    "close",
    "compile",
    "compile_all",
    "compile_for_current_device",
    "compile_ptx",
    "compile_ptx_for_current_device",
    "config",
    "cuda_error",
    "current_context",
    "declare_device",
    "default_stream",
    "defer_cleanup",
    "detect",
    "device_array",
    "device_array_like",
    "errors",
    "event",
    "event_elapsed_time",
    "external_stream",
    "fp16",
    "from_cuda_array_interface",
    "from_dlpack",
    "get_current_device",
    "gpus",
    "guvectorize",
    "is_available",
    "is_bfloat16_supported",
    "is_cuda_array",
    "is_float16_supported",
    "is_supported_version",
    "jit",
    "legacy_default_stream",
    "libdevice",
    "list_devices",
    "managed_array",
    "mapped",
    "mapped_array",
    "mapped_array_like",
    "open_ipc_array",
    "per_thread_default_stream",
    "pinned",
    "pinned_array",
    "pinned_array_like",
    "profile_start",
    "profile_stop",
    "profiling",
    "reduce",
    "require_context",
    "runtime",
    "select_device",
    "stream",
    "synchronize",
    "to_device",
    "types",
    "vectorize",
]

_TYPES = {name: getattr(types, name) for name in types.__all__}
globals().update(_TYPES | _INTRINSICS)
__all__ += [*_TYPES, *_INTRINSICS]

if _TYPE_CHECKING:
    from kdrv.cuda import random as random
    from kdrv.cuda._in_kernels import *  # noqa: F403
    from kdrv.cuda.cudadrv import devicearray as devicearray
    from kdrv.cuda.cudadrv import devices as devices
    from kdrv.cuda.cudadrv import driver as driver
    from kdrv.types import *  # noqa: F403

_ON_DEMAND = {"random": "random", "compiler": "_compile", "dispatcher": "_dispatcher"}
_ON_DEMAND |= {name: f"cudadrv.{name}" for name in ("devicearray", "devices", "driver")}


def __getattr__(name: str) -> _Any:
    if name not in _ON_DEMAND:
        raise AttributeError(f"module 'kdrv.cuda' has no attribute {name!r}")
    return _import_module(f"kdrv.cuda.{_ON_DEMAND[name]}")
