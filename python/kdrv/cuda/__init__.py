"""Kernels, device arrays and the device, with the names that `numba.cuda` gives them."""

from typing import Any as _Any

from kdrv._resolve import Intrinsic as _Intrinsic
from kdrv.cuda._array import DeviceNDArray
from kdrv.cuda._device import get_current_device, is_available, synchronize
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
    "DeviceNDArray",
    "as_cuda_array",
    "blockDim",
    "blockIdx",
    "device_array",
    "device_array_like",
    "from_cuda_array_interface",
    "get_current_device",
    "grid",
    "gridDim",
    "gridsize",
    "is_available",
    "is_cuda_array",
    "jit",
    "synchronize",
    "threadIdx",
    "to_device",
]

# These have a meaning only inside a kernel.
threadIdx: _Any = _Intrinsic("cuda.threadIdx")
blockIdx: _Any = _Intrinsic("cuda.blockIdx")
blockDim: _Any = _Intrinsic("cuda.blockDim")
gridDim: _Any = _Intrinsic("cuda.gridDim")
grid: _Any = _Intrinsic("cuda.grid")
gridsize: _Any = _Intrinsic("cuda.gridsize")
