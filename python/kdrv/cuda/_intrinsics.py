"""The names in `cuda` that have a meaning only inside a kernel."""

from collections.abc import Callable
from typing import Any

from kdrv._resolve import Intrinsic

_PLAIN = """
    threadIdx blockIdx blockDim gridDim grid gridsize laneid warpsize syncthreads syncthreads_count syncthreads_and
    syncthreads_or threadfence threadfence_block threadfence_system nanosleep syncwarp shfl_sync shfl_up_sync
    shfl_down_sync shfl_xor_sync all_sync any_sync eq_sync ballot_sync match_any_sync match_all_sync activemask
    lanemask_lt popc brev clz ffs selp fma cbrt ldca ldcg ldcs ldlu ldcv stcg stcs stwb stwt
    literal_unroll carray farray
"""
_GROUPS = {
    "shared": "array",
    "local": "array",
    "const": "array_like",
    "atomic": "add sub and_ or_ xor exch inc dec max min nanmax nanmin cas compare_and_swap",
}
_VECTORS = """
    int8x int16x int32x int64x uint8x uint16x uint32x uint64x float32x float64x
    char short int long longlong uchar ushort uint ulong ulonglong float double
"""


def _group(name: str, members: str) -> Intrinsic:
    group = Intrinsic(f"cuda.{name}")
    vars(group).update({member: Intrinsic(f"cuda.{name}.{member}") for member in members.split()})
    return group


INTRINSICS: dict[str, Any] = {
    **{name: Intrinsic(f"cuda.{name}") for name in _PLAIN.split()},
    **{name: _group(name, members) for name, members in _GROUPS.items()},
    **{f"{stem}{size}": Intrinsic(f"cuda.{stem}{size}") for stem in _VECTORS.split() for size in (1, 2, 3, 4)},
}


def members_of(module: str) -> Callable[[str], Any]:
    """The `__getattr__` of a module whose names the compiler checks when a kernel uses them."""

    def member(name: str) -> Intrinsic:
        # Tools probe modules for attributes such as `__path__` and `_pytestfixturefunction`. `__hadd` is a function.
        if name.startswith("_") and (name.endswith("__") or not name.startswith("__")):
            raise AttributeError(f"module 'kdrv.cuda.{module}' has no attribute '{name}'")
        return Intrinsic(f"cuda.{module}.{name}")

    return member
