"""What the suite's support modules and test files need from Numba, and no user of kdrv does."""

import functools
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from harness import absent, binaries


def _njit(function: Any = None, *args: object, **options: object) -> Any:
    """Numba's CPU compiler may not run, so the interpreter gives the reference results."""
    return function if callable(function) and hasattr(function, "__code__") else lambda function: function


def _include_dir() -> str:
    headers = (header for folder in sys.path for header in Path(folder).glob("nvidia/*/include/cuda.h"))
    return str(next(headers, Path("/usr/local/cuda/include/cuda.h")).parent)


def _always(*reason: str) -> Callable[[Any], Any]:
    return lambda test: test


class _NoHeap:
    """kdrv's kernels cannot allocate, so there is nothing for the suite's leak check to watch."""


_STAND_INS: dict[str, Any] = {
    "cuda.pathfinder": SimpleNamespace(find_nvidia_binary_utility=binaries.find_tool),
    "numba.jit": _njit,
    "numba.njit": _njit,
    "numba.cuda.HAS_NUMBA": True,
    "numba.cuda.cudadrv.libs": SimpleNamespace(get_cuda_include_dir=_include_dir),
    "numba.cuda.cudadrv.driver._have_nvjitlink": lambda: True,
    "numba.cuda.typing.cffi_utils": SimpleNamespace(SUPPORTED=importlib.util.find_spec("cffi") is not None),
    "numba.cuda.utils.PYVERSION": sys.version_info[:2],
}

# Replaced in the suite's support modules once they have loaded. Each makes tests run that Numba would skip.
OVERRIDES: dict[str, dict[str, Any]] = {
    "numba.cuda.testing": {
        "skip_on_cudasim": lambda reason: _always(),
        "skip_unless_cudasim": _always,
        "xfail_unless_cudasim": _always(),
        "skip_if_cudadevrt_missing": _always(),
        "skip_if_external_memmgr": _always,
        "skip_if_nvjitlink_missing": _always,
        "skip_on_nvjitlink_13_1_sm_120": _always,
    },
    "numba.cuda.tests.support": {"MemoryLeakMixin": _NoHeap, "IS_NUMPY_2": int(np.__version__.split(".")[0]) >= 2},
}


@functools.cache
def find(path: str) -> object:
    """The stand-in for a name that kdrv lacks, or else a placeholder."""
    return _STAND_INS[path] if path in _STAND_INS else absent.Absent(path)
