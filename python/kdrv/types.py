"""Numba's type objects: `float32(x)` converts, `float32[:, ::1]` is an array type, `void(int32[:])` a signature."""

from dataclasses import dataclass
from typing import Any

import numpy as np

# fmt: off
__all__ = [
    "boolean", "bool_", "b1", "int8", "char", "i1", "int16", "short", "i2", "int32", "intc", "i4", "int64", "intp",
    "int_", "long_", "longlong", "ssize_t", "i8", "uint8", "byte", "uchar", "u1", "uint16", "ushort", "u2", "uint32",
    "uintc", "u4", "uint64", "uintp", "uint", "ulong", "ulonglong", "size_t", "u8", "float16", "f2", "float32", "f4",
    "float64", "double", "f8", "complex64", "c8", "complex128", "c16", "void", "none",
]
# fmt: on


@dataclass(frozen=True, repr=False)
class _Type:
    name: str

    @property
    def _kdrv_name(self) -> str:
        return f"types.{self.name}"

    def __repr__(self) -> str:
        return self.name

    def __call__(self, *args: Any) -> Any:
        """The signature with this result and these argument types."""
        for arg in args:
            if not isinstance(arg, _Type):
                raise TypeError(f"a signature is made of types, such as float32[:], and {arg!r} is not one")
        return _Signature(self, args)


@dataclass(frozen=True, repr=False)
class _Signature:
    return_type: _Type
    args: tuple[_Type, ...]

    def __repr__(self) -> str:
        return f"{self.return_type}({', '.join(map(repr, self.args))})"


class _Scalar(_Type):
    # Without this, having `__getitem__` would make it look iterable.
    __iter__ = None

    @property
    def dtype(self) -> np.dtype[Any]:
        """The NumPy dtype, by which `np.zeros(n, float32)` works."""
        return np.dtype(self.name)

    def __call__(self, *args: Any) -> Any:
        """One number converted to this type, or else the signature with this result."""
        if len(args) == 1 and not isinstance(args[0], _Type):
            return self.dtype.type(args[0])
        return super().__call__(*args)

    def __getitem__(self, axes: slice | tuple[slice, ...]) -> _Type:
        """The array type with these axes. `::1` on the last or the first means contiguous."""
        axes = axes if isinstance(axes, tuple) else (axes,)
        if any(axis not in (slice(None), slice(None, None, 1)) for axis in axes):
            raise TypeError(f"each axis of an array type must be `:` or `::1`, as in {self}[:, ::1]")
        contiguous = [position for position, axis in enumerate(axes) if axis.step == 1]
        if contiguous not in ([], [0], [len(axes) - 1]):
            raise TypeError("in an array type, `::1` may mark the last axis or the first, and no other")
        spelling = ", ".join("::1" if axis.step == 1 else ":" for axis in axes)
        return _Type(f"{self}[{spelling or '()'}]")


boolean = bool_ = b1 = _Scalar("bool")
int8 = char = i1 = _Scalar("int8")
int16 = short = i2 = _Scalar("int16")
int32 = intc = i4 = _Scalar("int32")
int64 = intp = int_ = long_ = longlong = ssize_t = i8 = _Scalar("int64")
uint8 = byte = uchar = u1 = _Scalar("uint8")
uint16 = ushort = u2 = _Scalar("uint16")
uint32 = uintc = u4 = _Scalar("uint32")
uint64 = uintp = uint = ulong = ulonglong = size_t = u8 = _Scalar("uint64")
float16 = f2 = _Scalar("float16")
float32 = f4 = _Scalar("float32")
float64 = double = f8 = _Scalar("float64")
complex64 = c8 = _Scalar("complex64")
complex128 = c16 = _Scalar("complex128")
void = none = _Type("void")
