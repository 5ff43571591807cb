"""Kernels, device arrays and the device, with the names that `numba.cuda` gives them."""

from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

from kdrv import config, types
from kdrv._resolve import Intrinsic as _Intrinsic
from kdrv.cuda import bf16, cg, fp16, libdevice
from kdrv.cuda._array import DeviceNDArray
from kdrv.cuda._device import get_current_device, is_available, synchronize
from kdrv.cuda._foreign import Archive, Cubin, CUSource, Fatbin, LinkableCode, Object, PTXSource, declare_device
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
    "LinkableCode",
    "Object",
    "PTXSource",
    "as_cuda_array",
    "bf16",
    "cg",
    "config",
    "declare_device",
    "device_array",
    "device_array_like",
    "fp16",
    "from_cuda_array_interface",
    "get_current_device",
    "is_available",
    "is_cuda_array",
    "jit",
    "libdevice",
    "literal_unroll",
    "synchronize",
    "to_device",
    "types",
]

literal_unroll: _Any = _Intrinsic("numba.literal_unroll")

_TYPES = {name: getattr(types, name) for name in types.__all__}
globals().update(_TYPES | _INTRINSICS)
__all__ += [*_TYPES, *_INTRINSICS]

if _TYPE_CHECKING:

    def __getattr__(name: str) -> _Any: ...
