"""Numba's type objects: `float32(x)` converts, `float32[:, ::1]` is an array type, `void(int32[:])` a signature."""

import importlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike

from kdrv import _dtypes, _resolve

# fmt: off
__all__ = [
    "boolean", "bool_", "b1", "int8", "char", "i1", "int16", "short", "i2", "int32", "intc", "i4", "int64", "intp",
    "int_", "long_", "longlong", "ssize_t", "i8", "uint8", "byte", "uchar", "u1", "uint16", "ushort", "u2", "uint32",
    "uintc", "u4", "uint64", "uintp", "uint", "ulong", "ulonglong", "size_t", "u8", "float16", "f2", "float32", "f4",
    "float64", "double", "f8", "complex64", "c8", "complex128", "c16", "void", "none", "bfloat16", "from_dtype",
    "NPDatetime", "NPTimedelta", "Tuple", "UniTuple", "CPointer",
]
# fmt: on


@dataclass(frozen=True, repr=False)
class _Type:
    name: str
    # What a launch passes for it, if that is not itself, and how those make it up.
    _flat: tuple[str, ...] | None = field(default=None, compare=False)
    _form: _resolve.Form = None

    @property
    def _leaves(self) -> tuple[str, ...]:
        return (self.name,) if self._flat is None else self._flat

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
        if self.name == "bfloat16":
            # NumPy has no such type until this package adds it.
            importlib.import_module("ml_dtypes")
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
        return self._array(["::1" if axis.step == 1 else ":" for axis in axes])

    def _array(self, axes: list[str]) -> _Type:
        return _Type(_array_name(self.name, axes))


class _Item(_Scalar):
    """A record, a string or a time."""

    @property
    def dtype(self) -> np.dtype[Any]:
        assert self._form is not None
        return cast(np.dtype[Any], self._form[1])

    @property
    def _kdrv_dtype(self) -> np.dtype[Any]:
        return self.dtype

    def __call__(self, *args: Any) -> Any:
        if len(args) == 1 and not isinstance(args[0], _Type):
            return np.array(args[0], self.dtype)[()]
        return super().__call__(*args)

    def _array(self, axes: list[str]) -> _Type:
        element, item_bytes, _ = _dtypes.storage(self.dtype)
        stored = axes if item_bytes is None else [":"] * len(axes) + ["::1" if axes[-1:] in ([], ["::1"]) else ":"]
        form = _resolve.form_of(self.dtype, len(axes))
        return _Type(_array_name(self.name, axes), (_array_name(element, stored),), form)


class _Pointer(_Type):
    pass


def _array_name(element: str, axes: list[str]) -> str:
    return f"{element}[{', '.join(axes) or '()'}]"


def _named(name: str) -> _Type:
    """The number or the array of numbers that is spelt so."""
    return _Type(name) if "[" in name else _Scalar(name)


def from_dtype(dtype: DTypeLike) -> _Scalar:
    """The type of the items of an array with this dtype."""
    dtype = np.dtype(dtype)
    element, item_bytes, _ = _dtypes.storage(dtype)
    form = _resolve.form_of(dtype, None)
    if form is None:
        return _Scalar(dtype.name)
    name = f"Record({dtype})" if dtype.names else str(dtype)
    return _Item(name, (element if item_bytes is None else f"{element}[::1]",), form)


def NPDatetime(unit: str) -> _Scalar:
    """The type of `np.datetime64` in this unit."""
    return from_dtype(f"datetime64[{unit or 'generic'}]")


def NPTimedelta(unit: str) -> _Scalar:
    """The type of `np.timedelta64` in this unit."""
    return from_dtype(f"timedelta64[{unit or 'generic'}]")


def Tuple(types: Iterable[_Type]) -> _Type:
    """The type of a tuple with items of these types."""
    items = void(*types).args
    leaves = tuple(leaf for item in items for leaf in item._leaves)
    return _Type(
        f"Tuple({', '.join(map(repr, items))})", leaves, ("tuple", (None, tuple(item._form for item in items)))
    )


def UniTuple(dtype: _Type, count: int) -> _Type:
    """The type of a tuple with `count` items of one type."""
    return Tuple([dtype] * count)


def CPointer(dtype: _Scalar) -> _Type:
    """A pointer to numbers, for `cuda.declare_device`. A kernel passes a contiguous array for it."""
    if type(dtype) is not _Scalar:
        raise TypeError(f"CPointer takes the type of a number, such as float32, not {dtype!r}")
    return _Pointer(f"{dtype}*", (f"{dtype}[::1]",))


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
bfloat16 = _Scalar("bfloat16")
float32 = f4 = _Scalar("float32")
float64 = double = f8 = _Scalar("float64")
complex64 = c8 = _Scalar("complex64")
complex128 = c16 = _Scalar("complex128")
void = none = _Type("void")
