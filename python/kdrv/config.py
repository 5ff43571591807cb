"""Numba's switches. Each starts from the variable `NUMBA_` + its name, and a program may assign it at any time."""

import os as _os
import warnings as _warnings


def _read(name: str, default: int) -> int:
    text = _os.environ.get(f"NUMBA_{name}", "").strip()
    try:
        return 3 if (name, text) == ("OPT", "max") else int(text or default)
    except ValueError:
        _warnings.warn(f"NUMBA_{name} must be an integer, not {text!r}: taking {default}", RuntimeWarning, stacklevel=2)
        return default


CUDA_LOW_OCCUPANCY_WARNINGS = _read("CUDA_LOW_OCCUPANCY_WARNINGS", 1)
"""Warn of a grid that is too small to fill the GPU."""

CUDA_WARN_ON_IMPLICIT_COPY = _read("CUDA_WARN_ON_IMPLICIT_COPY", 1)
"""Warn of a host array that a launch copies."""

DISABLE_PERFORMANCE_WARNINGS = _read("DISABLE_PERFORMANCE_WARNINGS", 0)
"""Give neither of those warnings."""

CUDA_ARRAY_INTERFACE_SYNC = _read("CUDA_ARRAY_INTERFACE_SYNC", 1)
"""Wait for the stream that another library's array names."""

DISABLE_CUDA = _read("DISABLE_CUDA", 0)
"""Make `cuda.is_available()` false."""

CUDA_DEBUGINFO_DEFAULT = _read("CUDA_DEBUGINFO", 0)
"""The default of `debug=`. Its variable is `NUMBA_CUDA_DEBUGINFO`."""

OPT = _read("OPT", 3)
"""0 makes `opt=False` the default."""

BOUNDSCHECK = _read("BOUNDSCHECK", 0)
"""The default of `boundscheck=`."""

CUDA_DEFAULT_PTX_CC = (7, 5)
"""The compute capability that `cuda.compile` takes if it is given none."""
if _capability := _os.environ.get("NUMBA_CUDA_DEFAULT_PTX_CC"):
    _major, _, _minor = _capability.partition(".")
    if _major.isdecimal() and _minor.isdecimal():
        CUDA_DEFAULT_PTX_CC = max(CUDA_DEFAULT_PTX_CC, (int(_major), int(_minor)))
    else:
        _warnings.warn(f"NUMBA_CUDA_DEFAULT_PTX_CC must be like 8.0, not {_capability!r}", RuntimeWarning, stacklevel=2)

CUDA_NVRTC_EXTRA_SEARCH_PATHS = _os.environ.get("NUMBA_CUDA_NVRTC_EXTRA_SEARCH_PATHS", "")
"""Folders, separated by colons, in which linked CUDA C++ finds its headers."""

ENABLE_CUDASIM = _read("ENABLE_CUDASIM", 0)
"""Whether that variable asked for the simulator. Assigning it changes nothing."""
