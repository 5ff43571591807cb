"""Numba's CUDA kernels, tuned as they are launched: `from kdrv import cuda, float32`."""

from kdrv import _kdrv
from kdrv import cuda as cuda
from kdrv import errors as errors
from kdrv import types as types
from kdrv.types import *  # noqa: F403

__version__ = _kdrv.VERSION
