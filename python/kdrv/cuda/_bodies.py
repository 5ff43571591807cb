"""What ufuncs and reductions share: a function that is typed at some signatures, and its kernels for each call."""

import functools
from collections.abc import Callable, Hashable
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from kdrv import _dtypes, _kdrv, types
from kdrv._signatures import Declared, declare
from kdrv.cuda._dispatcher import Dispatcher
from kdrv.cuda._jit import checked_options

Dtypes = tuple[np.dtype[Any], ...]


class Body(NamedTuple):
    """The function at one signature."""

    native: _kdrv.UfuncBody
    # That of each parameter, or of its items.
    parameters: Dtypes
    # The device arrays that it uses, which every call passes last.
    captured: tuple[Any, ...]
    # The positions of the arrays that it takes to be contiguous in C order.
    contiguous: tuple[int, ...]

    @property
    def result(self) -> np.dtype[Any] | None:
        name = self.native.result
        return None if name is None else types.bfloat16.dtype if name == "bfloat16" else np.dtype(name)


class Applied:
    """The base of what applies a function to whole arrays. It pickles by value, as a kernel does."""

    __name__: str
    _kdrv_is_for_host = True

    def _define(self, core: Dispatcher, *details: Any) -> None:
        functools.update_wrapper(self, core.py_func, updated=())  # type: ignore[arg-type]
        self._core, self._details = core, details
        self._bodies: dict[Dtypes, Body] = {}
        # What each kind of call runs.
        self._calls: dict[Hashable, Any] = {}

    def __repr__(self) -> str:
        return f"<kdrv {type(self).__name__} {self.__name__}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (type(self), self._core, self._details)

    def _typed(self, declared: Declared) -> Body:
        core, parameters = self._core, tuple(map(self._dtype_of, declared.args))
        result = None if declared.result in (None, types.void) else self._dtype_of(declared.result)
        native = _kdrv.UfuncBody(core._kdrv_function, declared.flat, result, core._kdrv_options)
        contiguous = tuple(at for at, ty in enumerate(declared.args) if getattr(ty, "layout", None) == "C")
        return Body(native, parameters, tuple(native.captured), contiguous)

    def _body_for(self, dtypes: Dtypes, result: np.dtype[Any] | None = None) -> Body:
        """The body for scalars of these types, which is typed now if need be."""
        if dtypes not in self._bodies:
            args = tuple(map(types.from_dtype, dtypes))
            signature = args if result is None else types._signature(types.from_dtype(result), *args)
            self._bodies[dtypes] = self._typed(declare(signature))
        return self._bodies[dtypes]

    def _dtype_of(self, given: Any) -> np.dtype[Any]:
        item = given.dtype if isinstance(given, types.Array) else given
        if not isinstance(item, types._Scalar) or _dtypes.storage(item.dtype).item_bytes is not None:
            raise TypeError(f"`{self.__name__}` can work on numbers and times only, not on {given}")
        return item.dtype

    def _signatures(self) -> str:
        return ", ".join(f"({', '.join(map(str, dtypes))})" for dtypes in self._bodies)


def core_of(function: Callable[..., Any], signatures: list[Declared], options: dict[str, Any]) -> Dispatcher:
    """`function`, which may be jitted already, as a device function. With signatures, its globals are frozen."""
    if isinstance(function, Dispatcher):
        options = function._kdrv_options | options
    plain = getattr(function, "py_func", function)
    if not isinstance(plain, FunctionType):
        raise TypeError(f"a ufunc or a reduction is made of a Python function, not a `{type(function).__name__}`")
    return Dispatcher(plain, signatures, checked_options(options | {"device": True}))


def _rebuild(kind: type[Applied], core: Dispatcher, details: tuple[Any, ...]) -> Applied:
    """A worker gets the same `core` with each task, and so compiles once."""
    if (made := vars(core).get("_applied")) is None:
        made = kind.__new__(kind)
        made._define(core, *details)
        vars(core)["_applied"] = made
    return made
