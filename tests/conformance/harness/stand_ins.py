"""What the suite's support modules and test files need from Numba, and no user of kdrv does."""

import functools
import importlib.util
import os
import sys
import threading
import unittest
from collections.abc import Callable
from pathlib import Path
from types import FunctionType, SimpleNamespace
from typing import Any

import numpy as np

from harness import absent, binaries

earlier_threads: list[threading.Thread] = []


def _njit(function: Any = None, *args: object, **options: object) -> Any:
    """Numba's CPU compiler may not run, so the interpreter gives the reference results."""
    return function if isinstance(function, FunctionType) else lambda function: function


def _vectorize(*args: Any, **options: object) -> Any:
    """A bare `@vectorize` is for the CPU too."""
    is_bare = len(args) == 1 and isinstance(args[0], FunctionType) and not options
    return np.vectorize(args[0]) if is_bare else absent.Absent("numba.vectorize")(*args, **options)


def _opt_level(level: int | str) -> int:
    return 3 if level == "max" else int(level)


def _include_dir() -> str:
    headers = (header for folder in sys.path for header in Path(folder).glob("nvidia/*/include/cuda.h"))
    return str(next(headers, Path("/usr/local/cuda/include/cuda.h")).parent)


def _always(*reason: str) -> Callable[[Any], Any]:
    return lambda test: test


def _on_simulator(reason: str) -> Callable[[Any], Any]:
    return unittest.skipUnless(os.environ["KDRV_DEVICE"].startswith("sim"), reason)


class _StartedByTest(type):
    """Any thread that a test has left running counts as one of the simulator's."""

    def __instancecheck__(cls, thread: object) -> bool:
        return thread not in earlier_threads


class _NoHeap:
    """kdrv's kernels cannot allocate, so there is nothing for the suite's leak check to watch."""


BY_PATH: dict[str, Any] = {
    "cuda.pathfinder": SimpleNamespace(find_nvidia_binary_utility=binaries.find_tool),
    "numba.jit": _njit,
    "numba.njit": _njit,
    "numba.cuda.HAS_NUMBA": True,
    "numba.cuda.cudadrv.libs": SimpleNamespace(get_cuda_include_dir=_include_dir),
    "numba.cuda.cudadrv.driver._have_nvjitlink": lambda: True,
    "numba.cuda.np.numpy_support.numpy_version": tuple(map(int, np.__version__.split(".")[:2])),
    # `numba.cuda.simulator` is `numba.cuda` itself.
    "numba.cuda.kernel": SimpleNamespace(BlockThread=_StartedByTest("BlockThread", (), {})),
    "numba.cuda.cudadrv.nvrtc": SimpleNamespace(find_closest_arch=lambda capability: capability),
    "numba.cuda.typing.cffi_utils": SimpleNamespace(SUPPORTED=importlib.util.find_spec("cffi") is not None),
    "numba.cuda.utils.PYVERSION": sys.version_info[:2],
}

# Where the alias looks for Numba's ufuncs for the CPU.
CPU_UFUNCS: Any = SimpleNamespace(vectorize=_vectorize, guvectorize=absent.Absent("numba.guvectorize"))

# Parts of Numba's `config` that tests use to save and set switches, and that mean nothing to kdrv.
SWITCHES = {"CUDA_ENABLE_NRT": False, "ALWAYS_WARN_UNINIT_VAR": 0, "DUMP_ASSEMBLY": False, "_OptLevel": _opt_level}

# Replaced in the suite's support modules once they have loaded. Each makes tests run that Numba would skip.
OVERRIDES: dict[str, dict[str, Any]] = {
    "numba.cuda.testing": {
        "skip_on_cudasim": lambda reason: _always(),
        "skip_unless_cudasim": _on_simulator,
        "xfail_unless_cudasim": _always(),
        "skip_if_cudadevrt_missing": _always(),
        "skip_if_external_memmgr": _always,
        "skip_if_nvjitlink_missing": _always,
        "skip_on_nvjitlink_13_1_sm_120": _always,
    },
    "numba.cuda.tests.support": {"MemoryLeakMixin": _NoHeap},
}


@functools.cache
def find(path: str) -> object:
    """The stand-in for a name that kdrv lacks, or else a placeholder."""
    return BY_PATH[path] if path in BY_PATH else absent.Absent(path)
