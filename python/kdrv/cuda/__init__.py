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
from kdrv.cuda._device import get_current_device, is_available, synchronize
from kdrv.cuda._foreign import LTOIR, Archive, Cubin, CUSource, Fatbin, LinkableCode, Object, PTXSource, declare_device
from kdrv.cuda._intrinsics import INTRINSICS as _INTRINSICS
from kdrv.cuda._jit import jit
from kdrv.cuda._memory import (
    as_cuda_array,
    device_array,
    device_array_like,
    from_cuda_array_interface,
    is_cuda_array,
    to_device,
)

__all__ = [
    "Archive",
    "CUSource",
    "Cubin",
    "DeviceNDArray",
    "Fatbin",
    "LTOIR",
    "LinkableCode",
    "Object",
    "PTXSource",
    "as_cuda_array",
    "bf16",
    "cg",
    "compile",
    "compile_all",
    "compile_for_current_device",
    "compile_ptx",
    "compile_ptx_for_current_device",
    "config",
    "declare_device",
    "device_array",
    "device_array_like",
    "errors",
    "fp16",
    "from_cuda_array_interface",
    "get_current_device",
    "is_available",
    "is_cuda_array",
    "jit",
    "libdevice",
    "synchronize",
    "to_device",
    "types",
]

_TYPES = {name: getattr(types, name) for name in types.__all__}
globals().update(_TYPES | _INTRINSICS)
__all__ += [*_TYPES, *_INTRINSICS]

if _TYPE_CHECKING:
    from kdrv.cuda import random as random
    from kdrv.cuda._in_kernels import *  # noqa: F403
    from kdrv.types import *  # noqa: F403

_ON_DEMAND = {"random": "random", "compiler": "_compile", "dispatcher": "_dispatcher"}


def __getattr__(name: str) -> _Any:
    if name not in _ON_DEMAND:
        raise AttributeError(f"module 'kdrv.cuda' has no attribute {name!r}")
    return _import_module(f"kdrv.cuda.{_ON_DEMAND[name]}")
