"""kdrv's exceptions and warnings. A bad call raises Python's usual ones: TypeError, ValueError, IndexError...

Where Numba is imported too, each class that has one of Numba's names is caught, and filtered, as Numba's class.
"""

import sys

__all__ = [
    "CompileError",
    "DeviceError",
    "Error",
    "LinkError",
    "NumbaDeprecationWarning",
    "NumbaError",
    "NumbaInvalidConfigWarning",
    "NumbaPendingDeprecationWarning",
    "NumbaPerformanceWarning",
    "NumbaWarning",
    "TypingError",
]

_CUDA_CORE = "cuda.core._utils.cuda_utils"


class Error(Exception):
    """The base of kdrv's exceptions."""


class NumbaError(Error):
    """Numba's name for the base of a compiler's errors."""

    def __init__(self, *args: object) -> None:
        _join_numba()
        self.args = args


class CompileError(NumbaError):
    """A kernel cannot be compiled. The message shows the line and the cause."""


class DeviceError(Error):
    """There is no usable GPU, its driver reported a failure, or a kernel made an invalid access or deadlocked."""


class LinkError(CompileError, RuntimeError):
    """Foreign code cannot be read or compiled."""

    def __init__(self, *args: object) -> None:
        _join(_CUDA_CORE, {"LinkError": "NVRTCError"})
        super().__init__(*args)


# kdrv types and lowers in one walk, so what Numba tells apart is one class here.
TypingError = LoweringError = UnsupportedError = NumbaTypeError = NumbaValueError = CompileError


class _Warning(Warning):
    """Python lets a class gain a base only if its first one is written in Python too."""


class NumbaWarning(_Warning):
    """The base of kdrv's warnings."""

    def __init__(self, *args: object) -> None:
        _join_numba()
        self.args = args


class NumbaPerformanceWarning(NumbaWarning):
    """A launch will work, but slowly: its grid is small, or it copies an array."""


class NumbaInvalidConfigWarning(NumbaWarning):
    """Options of `cuda.jit` do not go together."""


class NumbaDeprecationWarning(NumbaWarning, DeprecationWarning):
    """For programs that filter it. kdrv does not give it."""


class NumbaPendingDeprecationWarning(NumbaWarning, PendingDeprecationWarning):
    """For programs that filter it. kdrv does not give it."""


class _KernelTypeError(CompileError, TypeError):
    """A function cannot be a kernel, since it returns a value."""


class _ValueError(ValueError):
    """As `_Warning`."""


class _LaunchError(_ValueError):
    """A launch has a shape that the device cannot run. numba-cuda leaves that for the driver to report."""

    def __init__(self, message: str) -> None:
        _join(_CUDA_CORE, {"_LaunchError": "CUDAError"})
        self.args = (f"{message} (CUDA_ERROR_INVALID_VALUE)",)

    def __reduce__(self) -> tuple[type[ValueError], tuple[object, ...]]:
        return ValueError, self.args


class _AlignmentError(CompileError, ValueError):
    """An array in a kernel asks for an alignment that it cannot have."""


class _DeviceFunctionError(TypeError, RuntimeError):
    """A device function was used as a kernel."""


class _MissingLinkError(LinkError, FileNotFoundError):
    """A file to link does not exist."""


def _join_numba() -> None:
    names = ("NumbaError", "TypingError", "NumbaWarning", "NumbaPerformanceWarning", "NumbaInvalidConfigWarning")
    if getattr(sys.modules.get("numba.core.errors"), "__name__", None) == "numba.core.errors":
        _join("numba.core.errors", {name: name for name in names})


def _join(module: str, names: dict[str, str]) -> None:
    """Makes our classes subclasses of those that numba-cuda raises, if another has imported those."""
    for ours, theirs in names.items():
        own, other = globals()[ours], getattr(sys.modules.get(module), theirs, None)
        if isinstance(other, type) and issubclass(other, Exception) and not issubclass(own, other):
            own.__bases__ = (*own.__bases__, other)
