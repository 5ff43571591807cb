"""What a fused function is given in place of its arrays and numbers, while it is traced."""

import math
import operator
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from kdrv import _kdrv, _trace_sparse
from kdrv._trace_refusals import OWN_UFUNC, for_conversion, of_values
from kdrv._trace_views import VIEWING
from kdrv.cuda._memory import borrowed

if TYPE_CHECKING:
    from kdrv._trace import Tracer

_ARITHMETIC = {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "truediv": "divide",
    "floordiv": "floor_divide",
    "mod": "remainder",
    "divmod": "divmod",
    "pow": "power",
    "matmul": "matmul",
    "and": "bitwise_and",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
    "lshift": "left_shift",
    "rshift": "right_shift",
}
_RELATIONS = {
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
}
_UNARY = {"neg": "negative", "pos": "positive", "abs": "absolute", "invert": "invert"}
# Those whose results share memory with their arguments in NumPy, or may.
_VIEWS = "T mT transpose permute_dims matrix_transpose swapaxes moveaxis expand_dims ravel real imag".split()
_PAIRS = ("matmul", "inner", "vdot", "vecdot", "outer", "linalg.matmul", "linalg.vecdot", "linalg.outer")


class Proxy:
    __slots__ = ("_tracer",)
    # SciPy's and CuPy's operators leave the work to an operand that outranks them.
    __array_priority__ = 1000.0
    _tracer: "Tracer"

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        tracer = self._tracer
        if method == "__call__" and not kwargs and ufunc.nout == 1 and all(map(_is_number, inputs)):
            return Number(tracer, tracer.step(ufunc, *map(tracer.slot_of, inputs)))
        name = ufunc.__name__
        if getattr(np, name, None) is not ufunc:
            if getattr(sys.modules.get("scipy.special"), name, None) is not ufunc:
                raise tracer.refusal(f"the ufunc `{name}` is not supported in a fused function: {OWN_UFUNC}")
            name = f"special.{name}"
        name = name if method == "__call__" else f"{name}.{method}"
        (target, *others), mask = kwargs.pop("out", None) or (None,), True
        if target is not None and method == "__call__":
            mask = kwargs.pop("where", True)
        if others:
            raise tracer.refusal(f"`{name}` with `out=` is not supported in a fused function")
        result = tracer.call(name, inputs, kwargs, operands=len(inputs))
        return result if target is None else _stored(tracer, target, result, mask)

    def __array_function__(self, function: Any, kinds: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        tracer = self._tracer
        if not any(kind is Array for kind in kinds):
            return function(*tracer.pin(args), **{name: tracer.pin(value) for name, value in kwargs.items()})
        name = f"{function.__module__}.{function.__name__}".removeprefix("numpy.")
        if name in ("result_type", "can_cast", "iscomplexobj", "isrealobj"):
            return function(*[np.empty(0, one.dtype) if type(one) is Array else tracer.pin(one) for one in args])
        if name == "diff" and (len(args) > 3 or kwargs.keys() & {"prepend", "append"}):
            raise tracer.refusal("`numpy.diff` with `prepend` or `append` is not supported in a fused function")
        if name in VIEWING:
            return VIEWING[name](*args, **kwargs)
        if args and type(args[0]) is Array:
            if name in ("shape", "ndim", "size") and len(args) == 1 and not kwargs:
                return getattr(args[0], name)
            if name == "size":
                return args[0].shape[args[1] if args[1:] else kwargs["axis"]]
            return args[0]._method(name, *args[1:], **kwargs)
        return tracer.call(name, args, kwargs, operands=2 if name in _PAIRS else 1)


def _is_number(value: object) -> bool:
    return type(value) is Number or type(value) is not Array and isinstance(value, int | float | complex | np.generic)


def _stored(tracer: "Tracer", target: Any, result: "Array", mask: Any = True) -> Any:
    if type(target) is not Array:
        return tracer.captures.write(target, lambda own: _stored(tracer, own, result, mask))
    if mask is not True:
        result = Array(tracer, tracer.graph.update(target._current(), result._current(), tracer.place()))
        result = tracer.call("where", (mask, result, target), {})
    return target._become(result)


class Number(Proxy):
    """A Python or NumPy number that may be another in the next call."""

    __slots__ = ("_slot",)

    def __init__(self, tracer: "Tracer", slot: int) -> None:
        self._tracer, self._slot = tracer, slot

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._tracer.slots[self._slot])

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in ("dtype", "ndim", "shape", "size"):
            return getattr(self._tracer.slots[self._slot], name)
        return getattr(self._tracer.pin(self), name)

    def __bool__(self) -> bool:
        return bool(self._tracer.guard(bool, self._slot))

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.array(self._tracer.pin(self), dtype)


def _on_numbers(name: str, ufunc: str, is_reflected: bool = False) -> Callable[..., Any]:
    function = divmod if name == "divmod" else getattr(operator, f"__{name}__")

    def method(self: Number, *others: Any) -> Any:
        tracer = self._tracer
        operands: tuple[Any, ...] = (*others, self) if is_reflected else (self, *others)
        if not all(map(_is_number, others)):
            is_array = type(others[0]) is Array or hasattr(others[0], "shape")
            return tracer.operator(ufunc, *operands) if is_array else function(*tracer.pin(operands))
        if name == "divmod":
            return operands[0] // operands[1], operands[0] % operands[1]
        slots = [tracer.slot_of(operand) for operand in operands]
        return tracer.guard(function, *slots) if name in _RELATIONS else Number(tracer, tracer.step(function, *slots))

    return method


def _on_pinned(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *others: function(*self._tracer.pin((self, *others)))


class Array(Proxy):
    """An array, of which only the dtype and the rank are known."""

    __slots__ = ("_base", "_item", "_seen", "_source")
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, tracer: "Tracer", item: _kdrv.Traced, source: int | None = None) -> None:
        self._tracer, self._item = tracer, item
        # The slot of the array that the caller has, if this stands for one.
        self._source = source
        # What this is a view of, and what that held then.
        self._base: Array | None = None
        self._seen = item

    def _current(self) -> _kdrv.Traced:
        if self._base is not None and self._base._item is not self._seen:
            raise self._tracer.refusal("a fused function cannot use a view after its array has been changed in place")
        return self._item

    def _view(self, view: "Array") -> "Array":
        view._base = self if self._base is None else self._base
        view._seen = view._base._item
        return view

    def _become(self, result: "Array") -> "Array":
        tracer = self._tracer
        if self._source is not None or self._base is not None:
            what = "a view" if self._source is None else "its argument"
            raise tracer.refusal(f"a fused function cannot change {what} in place: assign the result to a name")
        item = tracer.graph.update(self._item, result._current(), tracer.place())
        if item.rank != self.ndim:
            raise ValueError("the result has more axes than its target")
        for old, new in zip(tracer.shape(self._item), tracer.shape(item), strict=True):
            if old != new:
                tracer.step(_require_kept, old, new)
        if self._item in tracer.forms and result._item in tracer.forms:
            tracer.forms[item] = tracer.forms[result._item]._replace(source=None)
        self._item = item
        return self

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        form = self._tracer.forms.get(self._item)
        return form.family if form and self._tracer.shows_sparse else np.ndarray

    def _kind(self) -> str:
        return "a sparse matrix" if self._item in self._tracer.forms else "a computed array"

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self._item.dtype)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def ndim(self) -> int:
        return self._item.rank

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(Number(self._tracer, slot) for slot in self._tracer.shape(self._item))

    @property
    def size(self) -> Any:
        return Number(self._tracer, self._tracer.step(lambda *all: math.prod(all), *self._tracer.shape(self._item)))

    def __repr__(self) -> str:
        return f"<traced array of {self.dtype}, of rank {self.ndim}>"

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("len() of unsized object")
        return int(self.shape[0])

    def __iter__(self) -> Iterator[Any]:
        raise self._tracer.refusal("a loop over an array is not supported in a fused function: use `axis=`")

    def __bool__(self) -> NoReturn:
        message = "a fused function cannot branch on an array's values: use `np.where`"
        raise self._tracer.refusal(message, may_be_caught=self.ndim > 0)

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        raise self._tracer.refusal(of_values(self._tracer.stack(), for_conversion(dtype)))

    def _refuse_number(self) -> NoReturn:
        advice = "use NumPy's functions in place of `math`'s, and `x.astype(float)` in place of `float(x)`"
        raise self._tracer.refusal(of_values(self._tracer.stack(), advice), may_be_caught=self.ndim > 0)

    def _refuse_values(self, *args: object) -> NoReturn:
        raise self._tracer.refusal(of_values(self._tracer.stack(), "go on with the array itself, or return it"))

    __int__ = __float__ = __complex__ = __index__ = _refuse_number
    item = tolist = _refuse_values

    def __round__(self, digits: int = 0) -> Any:
        return self._method("round", digits)

    def __getattr__(self, name: str) -> Any:
        if name in ("T", "mT", "real", "imag"):
            return self._method(name)
        if name in ("multiply", "power", "maximum", "minimum"):
            return lambda other: self._tracer.operator(name, self, other)
        if _kdrv.Trace.knows(name, True):
            return lambda *args, **kwargs: self._method(name, *args, **kwargs)
        if not name.startswith("__") and (form := self._tracer.forms.get(self._item)):
            return _trace_sparse.attribute(self, form, name)
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"an array has no attribute {name!r}")
        raise self._tracer.refusal(f"`ndarray.{name}` is not supported in a fused function")

    def _method(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        tracer = self._tracer
        if name == "squeeze":
            return self._view(self._squeezed(*args, **kwargs))
        if name == "reshape" and kwargs.get("order", "C") == "C":
            return self._reshaped(args[0] if len(args) == 1 else args or kwargs.get("shape", kwargs.get("newshape")))
        if name == "astype" and args:
            args = (np.dtype(args[0]), *args[1:])
        target = kwargs.pop("out", None)
        result = tracer.call(name, (self, *args), kwargs, operands=2 if name in _PAIRS else 1)
        if target is not None:
            return _stored(tracer, target, result)
        if name == "astype" and not kwargs.get("copy", True) and result.dtype == self.dtype:
            return self
        return self._view(result) if name in _VIEWS else result

    def _squeezed(self, axis: Any = None) -> Any:
        if axis is None:
            axis = self._tracer.guard(_ones_among, *self._tracer.shape(self._item))
        return self._tracer.call("squeeze", (self, axis), {})

    def _reshaped(self, shape: Any) -> Any:
        tracer, wanted = self._tracer, tuple(shape) if type(shape) in (tuple, list) else (shape,)
        old, new = tracer.shape(self._item), [tracer.slot_of(extent) for extent in wanted]
        rank = self.ndim
        way, dropped, added = tracer.guard(lambda *all: _reshaping(all[:rank], all[rank:]), *old, *new)
        if way == "other" and self._is_dense_argument():
            return self._outside(lambda array, *extents: array.reshape(extents), *new)
        if way == "other":
            raise tracer.refusal(f"`reshape` of {self._kind()} is supported only to flatten it, or to add or drop 1s")
        core = self._squeezed(dropped) if way == "same" else tracer.call("ravel", (self,), {})
        return self._view(tracer.call("expand_dims", (core, added), {}))

    def _is_dense_argument(self) -> bool:
        return self._source is not None and self._source not in self._tracer.matrices

    def _outside(self, view: Callable[..., Any], *operands: int) -> Any:
        """A view of an argument that each call makes on the host, and passes as another."""
        assert self._source is not None
        slot = self._tracer.step(lambda array, *rest: view(_viewable(array), *rest), self._source, *operands)
        self._tracer.guard(operator.attrgetter("ndim"), slot)
        return self._tracer.argument(slot, f"view{slot}")

    def __getitem__(self, key: Any) -> Any:
        tracer, parts = self._tracer, _parts_of(key)
        if not all(map(_is_basic, parts)):
            raise tracer.refusal("indexing by an array or a list is not supported in a fused function: use `np.where`")
        if all(map(_is_whole, parts)):
            return self._view(tracer.call("getitem", (self, parts), {}))
        if not self._is_dense_argument():
            if any(type(part) is slice and not _is_whole(part) for part in parts):
                raise tracer.refusal(f"a fused function can slice only its dense arguments, and not {self._kind()}")
            return self._view(tracer.call("getitem", (self, parts), {}))
        # With an ellipsis, one element is still an array.
        parts = parts if any(part is ... for part in parts) else (*parts, ...)
        slots = [
            tracer.step(slice, *map(tracer.slot_of, (part.start, part.stop, part.step)))
            if type(part) is slice
            else tracer.slot_of(part)
            for part in parts
        ]
        return self._outside(lambda array, *key: array[key], *slots)

    def __setitem__(self, key: Any, value: Any) -> None:
        tracer = self._tracer
        is_mask = type(key) is Array and key.dtype == bool and key.ndim == self.ndim and np.ndim(value) == 0
        if not is_mask and not all(_is_whole(part) and part is not None for part in _parts_of(key)):
            raise tracer.refusal("a fused function can assign only to a whole array, or one number through a mask")
        filled = tracer.call("full_like", (self, value), {})
        if is_mask:
            for own, other in zip(tracer.shape(self._item), tracer.shape(key._item), strict=True):
                if own != other:
                    tracer.step(_require_kept, own, other)
        self._become(tracer.call("where", (key, filled, self), {}) if is_mask else filled)


def _parts_of(key: Any) -> tuple[Any, ...]:
    return key if type(key) is tuple else (key,)


def _is_whole(part: Any) -> bool:
    is_colon = type(part) is slice and part.start is None and part.stop is None and part.step is None
    return is_colon or part is None or part is ...


def _is_basic(part: Any) -> bool:
    is_integer = isinstance(part, int | np.integer) and not isinstance(part, bool)
    return is_integer or type(part) is slice or _is_whole(part)


def _viewable(array: Any) -> Any:
    """Ours, NumPy's and CuPy's arrays make views as NumPy does."""
    is_like_numpy = isinstance(array, np.ndarray) or type(array).__module__.startswith(("kdrv.", "cupy"))
    return array if is_like_numpy else borrowed(array)


def _require_kept(old: int, new: int) -> None:
    if old != new:
        raise ValueError(f"an array that is changed in place has an extent of {old}, where {new} is needed")


def _ones_among(*extents: int) -> tuple[int, ...]:
    return tuple(axis for axis, extent in enumerate(extents) if extent == 1)


def _reshaping(old: tuple[int, ...], wanted: tuple[int, ...]) -> tuple[str, tuple[int, ...], tuple[int, ...]]:
    """Whether the other extents stay the `same` or become `flat`, and where 1s are dropped and added."""
    new = np.broadcast_to(np.False_, old).reshape(wanted).shape
    long = [extent for extent in new if extent != 1]
    if [extent for extent in old if extent != 1] == long:
        return "same", _ones_among(*old), _ones_among(*new)
    return ("flat", (), _ones_among(*new)) if len(long) == 1 else ("other", (), ())


def _on_arrays(ufunc: str, is_reflected: bool = False) -> Callable[..., Any]:
    def method(self: Array, *others: Any) -> Any:
        if others and (others[0] is None or isinstance(others[0], str)):
            return NotImplemented
        return self._tracer.operator(ufunc, *((*others, self) if is_reflected else (self, *others)))

    return method


def _in_place(ufunc: str) -> Callable[..., Any]:
    def method(self: Array, other: Any) -> Any:
        result = self._tracer.operator(ufunc, self, other)
        # What has no axes is a NumPy scalar, which is replaced and not changed.
        return self._become(result) if self.ndim else result

    return method


for _name, _ufunc in (_ARITHMETIC | _RELATIONS | _UNARY).items():
    setattr(Number, f"__{_name}__", _on_numbers(_name, _ufunc))
    setattr(Array, f"__{_name}__", _on_arrays(_ufunc))
for _name, _ufunc in _ARITHMETIC.items():
    setattr(Number, f"__r{_name}__", _on_numbers(_name, _ufunc, is_reflected=True))
    setattr(Array, f"__r{_name}__", _on_arrays(_ufunc, is_reflected=True))
    setattr(Array, f"__i{_name}__", _in_place(_ufunc))
_FORCING: list[Callable[..., Any]] = [int, float, complex, hash, round, repr, str, format]
_FORCING += [operator.index, math.floor, math.ceil, math.trunc]
for _function in _FORCING:
    setattr(Number, f"__{_function.__name__}__", _on_pinned(_function))
