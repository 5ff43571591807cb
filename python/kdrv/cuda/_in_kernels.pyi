"""For editors: the names in `cuda` that have a meaning only inside a kernel. `_intrinsics.py` makes the objects."""

from typing import Any, TypeVar

_T = TypeVar("_T")
_Shape = int | tuple[int, ...]

class _Dim3:
    x: int
    y: int
    z: int

threadIdx: _Dim3
"""The thread's place in its block."""
blockIdx: _Dim3
"""The block's place in the grid."""
blockDim: _Dim3
"""The threads of a block."""
gridDim: _Dim3
"""The blocks of the grid."""
laneid: int
"""The thread's place in its warp."""
warpsize: int
"""32."""

class shared:
    """Memory that the threads of a block share."""

    @staticmethod
    def array(shape: _Shape, dtype: Any, alignment: int | None = None) -> Any:
        """An array for each block. The shape is a constant, or 0 for the bytes that the launch gives."""

class local:
    """Memory of one thread."""

    @staticmethod
    def array(shape: _Shape, dtype: Any, alignment: int | None = None) -> Any:
        """An array for each thread, of a constant shape."""

class const:
    """Constant memory."""

    @staticmethod
    def array_like(ndarray: Any) -> Any:
        """A read-only copy of a NumPy array, made when the kernel is compiled."""

class atomic:
    """Updates of one element that no other thread can interrupt. Each gives the element's old value."""

    @staticmethod
    def add(ary: Any, idx: Any, val: Any) -> Any:
        """Add to the element."""
    @staticmethod
    def sub(ary: Any, idx: Any, val: Any) -> Any:
        """Subtract from the element."""
    @staticmethod
    def and_(ary: Any, idx: Any, val: Any) -> Any:
        """Keep the bits that `val` has too."""
    @staticmethod
    def or_(ary: Any, idx: Any, val: Any) -> Any:
        """Set the bits of `val`."""
    @staticmethod
    def xor(ary: Any, idx: Any, val: Any) -> Any:
        """Flip the bits of `val`."""
    @staticmethod
    def exch(ary: Any, idx: Any, val: Any) -> Any:
        """Replace the element."""
    @staticmethod
    def inc(ary: Any, idx: Any, val: Any) -> Any:
        """Count up to `val`, and wrap to 0."""
    @staticmethod
    def dec(ary: Any, idx: Any, val: Any) -> Any:
        """Count down to 0, and wrap to `val`."""
    @staticmethod
    def max(ary: Any, idx: Any, val: Any) -> Any:
        """Keep the greater."""
    @staticmethod
    def min(ary: Any, idx: Any, val: Any) -> Any:
        """Keep the lesser."""
    @staticmethod
    def nanmax(ary: Any, idx: Any, val: Any) -> Any:
        """Keep the greater. A number replaces a NaN."""
    @staticmethod
    def nanmin(ary: Any, idx: Any, val: Any) -> Any:
        """Keep the lesser. A number replaces a NaN."""
    @staticmethod
    def cas(ary: Any, idx: Any, old: Any, val: Any) -> Any:
        """Store `val` if the element has the bits of `old`."""
    @staticmethod
    def compare_and_swap(ary: Any, old: Any, val: Any) -> Any:
        """`cas` at index 0."""

def grid(ndim: int) -> Any:
    """The thread's place in the whole grid: an integer, or a tuple of `ndim` of them."""

def gridsize(ndim: int) -> Any:
    """The threads of the whole grid: an integer, or a tuple of `ndim` of them."""

def syncthreads() -> None:
    """Wait for the block's other threads."""

def syncthreads_count(predicate: Any) -> int:
    """Wait for the block, and count the threads whose predicate holds."""

def syncthreads_and(predicate: Any) -> int:
    """Wait for the block, and tell whether the predicate holds in all its threads."""

def syncthreads_or(predicate: Any) -> int:
    """Wait for the block, and tell whether the predicate holds in any of its threads."""

def threadfence() -> None:
    """Order this thread's accesses, as the whole device sees them."""

def threadfence_block() -> None:
    """Order this thread's accesses, as its block sees them."""

def threadfence_system() -> None:
    """Order this thread's accesses, as the host and other devices see them."""

def nanosleep(ns: int) -> None:
    """Give way to other threads for about this long."""

def syncwarp(mask: int = 0xFFFFFFFF) -> None:
    """Wait for the lanes of `mask`."""

def shfl_sync(mask: int, value: _T, src_lane: int) -> _T:
    """The value of that lane."""

def shfl_up_sync(mask: int, value: _T, delta: int) -> _T:
    """The value of the lane `delta` below, or else the caller's own."""

def shfl_down_sync(mask: int, value: _T, delta: int) -> _T:
    """The value of the lane `delta` above, or else the caller's own."""

def shfl_xor_sync(mask: int, value: _T, lane_mask: int) -> _T:
    """The value of the lane `laneid ^ lane_mask`."""

def all_sync(mask: int, predicate: Any) -> bool:
    """Whether the predicate holds in all lanes of `mask`."""

def any_sync(mask: int, predicate: Any) -> bool:
    """Whether the predicate holds in any lane of `mask`."""

def eq_sync(mask: int, predicate: Any) -> bool:
    """Whether the lanes of `mask` agree on the predicate."""

def ballot_sync(mask: int, predicate: Any) -> int:
    """A bit for each lane of `mask` whose predicate holds."""

def match_any_sync(mask: int, value: Any) -> int:
    """A bit for each lane of `mask` whose value has the same bits."""

def match_all_sync(mask: int, value: Any) -> tuple[int, bool]:
    """`(mask, True)` if all lanes of `mask` have one value, else `(0, False)`."""

def activemask() -> int:
    """A bit for each lane that happens to run this together with the caller."""

def lanemask_lt() -> int:
    """A bit for each lane below the caller's."""

def popc(x: Any) -> int:
    """The number of set bits."""

def brev(x: Any) -> Any:
    """The bits in reverse order."""

def clz(x: Any) -> int:
    """The number of leading zeros."""

def ffs(x: Any) -> int:
    """The place of the lowest set bit, from 1, or else 0."""

def selp(test: Any, a: _T, b: _T) -> _T:
    """`a if test else b`, with both evaluated."""

def fma(a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, rounded once."""

def cbrt(x: Any) -> Any:
    """The cube root."""

def ldca(array: Any, i: Any) -> Any:
    """Load `array[i]`, and cache it at all levels."""

def ldcg(array: Any, i: Any) -> Any:
    """Load `array[i]`, and cache it in L2 only."""

def ldcs(array: Any, i: Any) -> Any:
    """Load `array[i]`, which is likely to be used once."""

def ldlu(array: Any, i: Any) -> Any:
    """Load `array[i]` for the last time."""

def ldcv(array: Any, i: Any) -> Any:
    """Load `array[i]` anew, past the caches."""

def stcg(array: Any, i: Any, value: Any) -> None:
    """Store to `array[i]`, and cache it in L2 only."""

def stcs(array: Any, i: Any, value: Any) -> None:
    """Store to `array[i]`, which is not likely to be used soon."""

def stwb(array: Any, i: Any, value: Any) -> None:
    """Store to `array[i]`, and write it back later."""

def stwt(array: Any, i: Any, value: Any) -> None:
    """Store to `array[i]`, through the caches."""

def literal_unroll(container: _T) -> _T:
    """The tuple itself: a loop over it is unrolled, so its items may differ in type."""

def carray(pointer: Any, shape: _Shape, dtype: Any = None) -> Any:
    """The memory at a pointer, as an array in C order."""

def farray(pointer: Any, shape: _Shape, dtype: Any = None) -> Any:
    """The memory at a pointer, as an array in Fortran order."""

def _vector(*components: Any) -> Any:
    """A vector, whose components are `x`, `y`, `z` and `w`."""

int8x1 = int8x2 = int8x3 = int8x4 = _vector
int16x1 = int16x2 = int16x3 = int16x4 = _vector
int32x1 = int32x2 = int32x3 = int32x4 = _vector
int64x1 = int64x2 = int64x3 = int64x4 = _vector
uint8x1 = uint8x2 = uint8x3 = uint8x4 = _vector
uint16x1 = uint16x2 = uint16x3 = uint16x4 = _vector
uint32x1 = uint32x2 = uint32x3 = uint32x4 = _vector
uint64x1 = uint64x2 = uint64x3 = uint64x4 = _vector
float32x1 = float32x2 = float32x3 = float32x4 = _vector
float64x1 = float64x2 = float64x3 = float64x4 = _vector
char1 = char2 = char3 = char4 = _vector
short1 = short2 = short3 = short4 = _vector
int1 = int2 = int3 = int4 = _vector
long1 = long2 = long3 = long4 = _vector
longlong1 = longlong2 = longlong3 = longlong4 = _vector
uchar1 = uchar2 = uchar3 = uchar4 = _vector
ushort1 = ushort2 = ushort3 = ushort4 = _vector
uint1 = uint2 = uint3 = uint4 = _vector
ulong1 = ulong2 = ulong3 = ulong4 = _vector
ulonglong1 = ulonglong2 = ulonglong3 = ulonglong4 = _vector
float1 = float2 = float3 = float4 = _vector
double1 = double2 = double3 = double4 = _vector
