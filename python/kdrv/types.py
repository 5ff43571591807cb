"""Numba's type objects: `float32(x)` converts, `float32[:, ::1]` is an array type, `void(int32[:])` a signature."""

import importlib
from collections.abc import Iterable, Iterator
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike

from kdrv import _dtypes, _numba, _resolve

# fmt: off
__all__ = [
    "boolean", "bool_", "b1", "int8", "char", "i1", "int16", "short", "i2", "int32", "intc", "i4", "int64", "intp",
    "int_", "long_", "longlong", "ssize_t", "i8", "uint8", "byte", "uchar", "u1", "uint16", "ushort", "u2", "uint32",
    "uintc", "u4", "uint64", "uintp", "uint", "ulong", "ulonglong", "size_t", "u8", "float16", "f2", "float32", "f4",
    "float64", "double", "f8", "complex64", "c8", "complex128", "c16", "void", "none", "bfloat16", "from_dtype",
    "NPDatetime", "NPTimedelta", "Tuple", "UniTuple", "CPointer", "typeof",
]
# fmt: on


class Type:
    """The type of a kernel's argument."""

    def __init__(self, name: str, leaves: tuple[str, ...] | None = None, form: _resolve.Form = None) -> None:
        self.name = name
        # What a launch passes for it, and how those make it up.
        self._leaves = (name,) if leaves is None else leaves
        self._form = form

    @property
    def _kdrv_name(self) -> str:
        return f"types.{self.name}"

    def __repr__(self) -> str:
        return self.name

    def __eq__(self, other: object) -> bool:
        other = _numba.counterpart(other)
        return isinstance(other, Type) and (self.name, self._form) == (other.name, other._form)

    def __hash__(self) -> int:
        return hash(self.name)

    def __call__(self, *args: Any) -> Any:
        """The signature with this result and these argument types."""
        return _Signature(self, tuple(map(_checked, args)))


class NoneType(Type):
    """The class of `void`."""


class _Signature:
    def __init__(self, return_type: Type, args: tuple[Type, ...]) -> None:
        self.return_type = return_type
        self.args = args

    def __repr__(self) -> str:
        return f"{self.return_type}({', '.join(map(repr, self.args))})"

    def __eq__(self, other: object) -> bool:
        other = _numba.counterpart(other)
        return isinstance(other, _Signature) and (self.return_type, self.args) == (other.return_type, other.args)

    def __hash__(self) -> int:
        return hash(self.args)


class _Scalar(Type):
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
        if len(args) == 1 and not isinstance(_numba.counterpart(args[0]), Type):
            return np.array(args[0], self.dtype)[()] if self._form else self.dtype.type(args[0])
        return super().__call__(*args)

    def __getitem__(self, axes: slice | tuple[slice, ...]) -> "Array":
        """The array type with these axes. `::1` on the last or the first means contiguous."""
        axes = axes if isinstance(axes, tuple) else (axes,)
        if any(axis not in (slice(None), slice(None, None, 1)) for axis in axes):
            raise TypeError(f"each axis of an array type must be `:` or `::1`, as in {self}[:, ::1]")
        contiguous = [position for position, axis in enumerate(axes) if axis.step == 1]
        if contiguous not in ([], [0], [len(axes) - 1]):
            raise TypeError("in an array type, `::1` may mark the last axis or the first, and no other")
        return Array(self, len(axes), "A" if not contiguous else "C" if contiguous == [len(axes) - 1] else "F")


class Boolean(_Scalar):
    """The class of `boolean`."""


class Number(_Scalar):
    """The class of the integer, float and complex types."""

    @property
    def bitwidth(self) -> int:
        """Its size in bits."""
        return int("".join(filter(str.isdigit, self.name)))


class Integer(Number):
    """The class of `int32` and its kin."""

    @property
    def signed(self) -> bool:
        """Whether it has negative values."""
        return not self.name.startswith("u")

    @property
    def minval(self) -> int:
        """Its least value."""
        return int(np.iinfo(self.dtype).min)

    @property
    def maxval(self) -> int:
        """Its greatest value."""
        return int(np.iinfo(self.dtype).max)


class Float(Number):
    """The class of `float32` and its kin."""


class Complex(Number):
    """The class of `complex64` and `complex128`."""

    @property
    def underlying_float(self) -> Type:
        """The type of each part."""
        return _number(f"float{self.bitwidth // 2}")


class _Item(_Scalar):
    """A record, a string or a time."""

    @property
    def dtype(self) -> np.dtype[Any]:
        assert self._form is not None
        return cast(np.dtype[Any], self._form[1])

    @property
    def _kdrv_dtype(self) -> np.dtype[Any]:
        return self.dtype


class Record(_Item):
    """The class of what `from_dtype` gives for a structured dtype."""


class Array(Type):
    """The type of an array. `layout` is "C" or "F" for one that is contiguous in that order, and "A" for any."""

    def __init__(self, dtype: Any, ndim: int, layout: str, readonly: bool = False, aligned: bool = True) -> None:
        item = _checked(dtype)
        if not isinstance(item, _Scalar):
            raise TypeError(f"an array cannot hold items of the type {item}")
        if layout not in ("C", "F", "A") or ndim < 0:
            raise ValueError(f"an array type has 0 or more axes and the layout C, F or A, not {ndim} and {layout!r}")
        self.dtype, self.ndim, self.layout = item, ndim, "C" if ndim == 0 or (ndim, layout) == (1, "F") else layout
        axes = [":"] * ndim
        if axes and layout != "A":
            axes[0 if layout == "F" else -1] = "::1"
        leaves, form = None, None
        if isinstance(item, _Item):
            element, item_bytes, _ = _dtypes.storage(item.dtype)
            stored = axes if item_bytes is None else [":"] * ndim + ["::1" if self.layout == "C" else ":"]
            leaves, form = (_array_name(element, stored),), _resolve.form_of(item.dtype, ndim)
        super().__init__(_array_name(item.name, axes), leaves, form)


class _Tuple(Type):
    types: tuple[Type, ...]

    def __iter__(self) -> Iterator[Type]:
        return iter(self.types)

    def __len__(self) -> int:
        return len(self.types)


class _Pointer(Type):
    dtype: _Scalar


def _checked(given: object) -> Type:
    own = _numba.counterpart(given)
    if not isinstance(own, Type):
        raise TypeError(f"a signature is made of types, such as float32[:], and {given!r} is not one")
    return own


def _array_name(element: str, axes: list[str]) -> str:
    return f"{element}[{', '.join(axes) or '()'}]"


def _number(name: str) -> _Scalar:
    return cast(_Scalar, globals()["boolean" if name == "bool" else name])


def _named(name: str) -> Type:
    """The number or the array of numbers that is spelt so."""
    element, bracket, rest = name.partition("[")
    if not bracket:
        return void if name == "void" else _number(name)
    axes = [] if rest == "()]" else rest.removesuffix("]").split(", ")
    return Array(_number(element), len(axes), "C" if axes[-1:] == ["::1"] else "F" if "::1" in axes else "A")


def _of_form(form: _resolve.Form, leaves: Iterator[str]) -> Type:
    """The type of an argument of this form, for which a launch passes the next of `leaves`."""
    if form is None:
        return _named(next(leaves))
    kind, content = form
    if kind == "tuple":
        return _tuple([_of_form(item, leaves) for item in content[1]], content[0])
    if kind == "constant":
        return void if content[1] is None else Type(f"Literal({content[1]!r})", (), form)
    leaf = next(leaves)
    if kind == "member":
        return Type(f"Enum({content.__name__})", (leaf,), form)
    stored = _named(leaf)
    if kind == "item" or not isinstance(stored, Array):
        return from_dtype(content)
    has_bytes = _dtypes.storage(content).item_bytes is not None
    return Array(from_dtype(content), stored.ndim - has_bytes, stored.layout)


def typeof(value: Any) -> Type:
    """The type that a kernel's argument has if it is given this value."""
    if type(value).__name__ == "DeviceRecord":
        return from_dtype(value.dtype)
    form, leaves = _resolve.flatten(value)
    return _of_form(form, map(_leaf_name, leaves))


def _leaf_name(leaf: Any) -> str:
    if isinstance(leaf, int | float | complex | np.generic):
        if isinstance(leaf, int) and not -(2**63) <= leaf < 2**64:
            raise OverflowError("the integer does not fit in 64 bits")
        return str(np.asarray(leaf).dtype.name)
    if not isinstance(leaf, np.ndarray):
        leaf = importlib.import_module("kdrv.cuda").as_cuda_array(leaf, sync=False)
        layout = "C" if leaf.is_c_contiguous() else "F" if leaf.is_f_contiguous() else "A"
    else:
        # A launch passes a contiguous copy.
        layout = "F" if leaf.flags.f_contiguous and not leaf.flags.c_contiguous else "C"
    return Array(from_dtype(leaf.dtype), leaf.ndim, layout)._leaves[0]


def from_dtype(dtype: DTypeLike) -> _Scalar:
    """The type of the items of an array with this dtype."""
    dtype = np.dtype(dtype)
    element, item_bytes, _ = _dtypes.storage(dtype)
    form = _resolve.form_of(dtype, None)
    if form is None:
        return _number(dtype.name)
    leaves = (element if item_bytes is None else f"{element}[::1]",)
    return Record(f"Record({dtype})", leaves, form) if dtype.names else _Item(str(dtype), leaves, form)


def _as_dtype(item: Any) -> np.dtype[Any]:
    """The NumPy dtype of the items of this type."""
    own = _checked(item)
    if not isinstance(own, _Scalar):
        raise TypeError(f"{own} has no NumPy dtype")
    return own.dtype


def _signature(return_type: Any, *args: Any) -> _Signature:
    """The signature with this result and these argument types."""
    return _Signature(_checked(return_type), tuple(map(_checked, args)))


def NPDatetime(unit: str) -> _Scalar:
    """The type of `np.datetime64` in this unit."""
    return from_dtype(f"datetime64[{unit or 'generic'}]")


def NPTimedelta(unit: str) -> _Scalar:
    """The type of `np.timedelta64` in this unit."""
    return from_dtype(f"timedelta64[{unit or 'generic'}]")


def _tuple(types: Iterable[Any], fields: tuple[str, ...] | None) -> Type:
    items = tuple(map(_as_argument, map(_checked, types)))
    leaves = tuple(leaf for item in items for leaf in item._leaves)
    made = _Tuple(f"Tuple({', '.join(map(repr, items))})", leaves, ("tuple", (fields, tuple(i._form for i in items))))
    made.types = items
    return made


def _as_argument(given: Type) -> Type:
    """As an argument, `none` is the constant `None`."""
    return Type("none", (), ("constant", (type(None), None))) if given == void else given


def Tuple(types: Iterable[Type]) -> Type:
    """The type of a tuple with items of these types."""
    return _tuple(types, None)


def UniTuple(dtype: Type, count: int) -> Type:
    """The type of a tuple with `count` items of one type."""
    return Tuple([dtype] * count)


def CPointer(dtype: _Scalar) -> Type:
    """A pointer to numbers. A kernel passes a contiguous array for it, and a launch an address or such an array."""
    item = _numba.counterpart(dtype)
    if not isinstance(item, Number | Boolean):
        raise TypeError(f"CPointer takes the type of a number, such as float32, not {dtype!r}")
    made = _Pointer(f"{item}*", (f"{item}[::1]",))
    made.dtype = item
    return made


boolean = bool_ = b1 = Boolean("bool")
int8 = char = i1 = Integer("int8")
int16 = short = i2 = Integer("int16")
int32 = intc = i4 = Integer("int32")
int64 = intp = int_ = long_ = longlong = ssize_t = i8 = Integer("int64")
uint8 = byte = uchar = u1 = Integer("uint8")
uint16 = ushort = u2 = Integer("uint16")
uint32 = uintc = u4 = Integer("uint32")
uint64 = uintp = uint = ulong = ulonglong = size_t = u8 = Integer("uint64")
float16 = f2 = Float("float16")
bfloat16 = Float("bfloat16")
float32 = f4 = Float("float32")
float64 = double = f8 = Float("float64")
complex64 = c8 = Complex("complex64")
complex128 = c16 = Complex("complex128")
void = none = NoneType("void")

signed_domain = frozenset({int8, int16, int32, int64})
unsigned_domain = frozenset({uint8, uint16, uint32, uint64})
integer_domain = signed_domain | unsigned_domain
real_domain = frozenset({float32, float64})
complex_domain = frozenset({complex64, complex128})
number_domain = integer_domain | real_domain | complex_domain
