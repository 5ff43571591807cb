"""`kdrv.fuse`: finds the trace that suits a call, and runs it."""

import enum
import functools
import sys
import threading
import types
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from kdrv import _kdrv
from kdrv._report import Report
from kdrv.cuda._array import DeviceNDArray

if TYPE_CHECKING:
    from kdrv._trace_recipe import Recipe

# Beyond these, the oldest is dropped.
_MOST_RECIPES = 16
_MOST_FUNCTIONS = 256

_NUMBERS = (int, float, complex, np.number, np.bool_)
# What cannot change between calls without becoming another object.
_CONSTANTS = (str, bytes, bool, type, np.dtype, np.ufunc, enum.Enum, range, types.NoneType, types.EllipsisType)
_CONSTANTS_TOO = (types.FunctionType, types.BuiltinFunctionType, types.ModuleType, type(np.sum))


class _Nested(Exception):
    """The call comes from a function that is being traced."""


class Fused:
    """A NumPy function that runs on the GPU, in as few passes over memory as it can. `kdrv.fuse` makes one."""

    __wrapped__: Callable[..., Any]

    def __init__(self, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise TypeError(f"kdrv.fuse takes a function, not a `{type(function).__name__}`")
        functools.update_wrapper(self, function, updated=())
        self._recipes: dict[object, list[Recipe]] = {}
        # By their IR, which traces for different sizes often share.
        self._functions: dict[str, _kdrv.ArrayFunction] = {}
        self._tracing = threading.RLock()
        # Once it has changed an array from outside, a later trace may miss that, by writing what is there already.
        self._may_reuse = True

    def __repr__(self) -> str:
        return f"<kdrv fused function {getattr(self, '__qualname__', self.__wrapped__)}>"

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> str | tuple[Any, ...]:
        name = getattr(self, "__qualname__", "")
        is_global = getattr(sys.modules.get(self.__module__), name, None) is self
        return name if is_global else (Fused, (self.__wrapped__,))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            recipe, slots = self._prepare(args, kwargs)
        except _Nested:
            pass
        else:
            return recipe.run(slots)
        return self.__wrapped__(*args, **kwargs)

    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        """The kernels that a call with these arguments runs; or, with none, those of every class of call so far."""
        if args or kwargs:
            recipe, slots = self._prepare(args, kwargs)
            plans = recipe.function.explain(recipe.arguments(slots)) if recipe.function else []
            return Report(plans, "\n") or "it needs no kernel"
        plans = [plan for function in list(self._functions.values()) for plan in function.explain(None)]
        return Report(plans, "\n") or "nothing is compiled yet: call the function, or give `explain` its arguments"

    def snapshot(self, stage: str, /, *args: Any, **kwargs: Any) -> str:
        """The code of a call at a stage from `array` to `ptx`, for `sm_90`, with no paths. Nothing is launched."""
        recipe, slots = self._prepare(args, kwargs)
        return recipe.function.snapshot(stage, recipe.arguments(slots)) if recipe.function else ""

    def _ptx(self, /, *args: Any, **kwargs: Any) -> list[str]:
        recipe, slots = self._prepare(args, kwargs)
        return recipe.function.ptx(recipe.arguments(slots)) if recipe.function else []

    def _prepare(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple["Recipe", list[Any]]:
        leaves: list[Any] = []
        key = (*[_describe(arg, leaves) for arg in args], _describe(kwargs, leaves) if kwargs else None)
        for recipe in self._recipes.get(key, ()):
            if (slots := recipe.replay(leaves)) is not None:
                return recipe, slots

        from kdrv._trace_call import trace

        with self._tracing:
            function = self.__wrapped__
            recipe, slots, self._may_reuse = trace(function, args, kwargs, leaves, self._functions, self._may_reuse)
            if self._may_reuse:
                self._recipes[key] = [recipe, *self._recipes.get(key, ())][:_MOST_RECIPES]
            for known in (self._recipes, self._functions):
                if len(known) > _MOST_FUNCTIONS:
                    del known[next(iter(known))]  # type: ignore[arg-type]
        return recipe, slots


def is_constant(value: object) -> bool:
    """Whether an argument is part of the key, and reaches the function as it is."""
    return isinstance(value, (*_CONSTANTS, *_CONSTANTS_TOO, Fused))


def is_sequence(value: object) -> bool:
    return type(value) in (tuple, list) or isinstance(value, tuple) and hasattr(value, "_make")


def _describe(value: Any, leaves: list[Any]) -> object:
    """All that a trace may know of an argument. Its arrays and numbers go to `leaves`."""
    kind = type(value)
    if kind is DeviceNDArray:
        leaves.append(value)
        return value._array.dtype, len(value._array.shape)
    if kind is np.ndarray:
        leaves.append(value)
        return kind, value.dtype, value.ndim
    if kind is float or kind is int:
        leaves.append(value)
        return kind
    if (describe := _DESCRIBERS.get(kind)) is None:
        describe = _DESCRIBERS[kind] = _describer_for(value)
    return describe(value, leaves)


def _constant(value: Any, leaves: list[Any]) -> object:
    return type(value), value


def _number(value: Any, leaves: list[Any]) -> object:
    leaves.append(value)
    return type(value)


def _array(value: Any, leaves: list[Any]) -> object:
    leaves.append(value)
    return type(value), value.dtype, value.ndim


def _bare_array(value: Any, leaves: list[Any]) -> object:
    from kdrv.cuda._array_base import device_view

    leaves.append(value)
    view = device_view(value, sync=False)
    return type(value), view is not None and (view.dtype, view.ndim)


def _matrix(value: Any, leaves: list[Any]) -> object:
    from kdrv import _sparse

    leaves.append(matrix := _sparse.flatten(value, f"argument {len(leaves) + 1}"))
    return type(value), matrix.dtype, matrix.index_dtype


def _nested(value: Any, leaves: list[Any]) -> object:
    raise _Nested


_Describer = Callable[[Any, list[Any]], object]
_DESCRIBERS: dict[type, _Describer] = {}


def _describer_for(value: Any) -> _Describer:
    from kdrv import _sparse
    from kdrv._trace_proxies import Proxy

    kind = type(value)
    if issubclass(kind, Proxy):
        return _nested
    if is_constant(value):
        return _constant
    if is_sequence(value):
        return lambda value, leaves: (kind, *[_describe(member, leaves) for member in value])
    if kind is dict:
        return lambda value, leaves: (kind, *[(name, _describe(member, leaves)) for name, member in value.items()])
    if isinstance(value, _NUMBERS):
        return _number
    if _sparse.is_sparse(value):
        return _matrix
    if isinstance(value, np.matrix | np.ma.MaskedArray):
        raise TypeError(f"a `{kind.__name__}` has operators of its own: pass a fused function a plain array")
    if isinstance(value, np.ndarray) or hasattr(value, "__cuda_array_interface__") or hasattr(kind, "__dlpack__"):
        return _array if hasattr(value, "dtype") and hasattr(value, "ndim") else _bare_array
    raise TypeError(
        f"a `{kind.__name__}` cannot be passed to a fused function: it takes arrays, sparse matrices, numbers, "
        "strings, None, dtypes and functions, and tuples, lists and dicts of these"
    )


def fuse(function: Callable[..., Any]) -> Fused:
    """Compile a function of NumPy arrays to the fewest GPU kernels. It also serves as a decorator.

    The function is traced, and compiled once for each class of arguments, not for each size. Its results are NumPy's:
    host arrays for host arguments, and device arrays if any argument is on the device.
    """
    return Fused(function)
