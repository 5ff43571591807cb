"""Tells the compiler what the names in a kernel stand for, by looking at live objects.

The other half is `python/src/resolve.rs`.
"""

import contextlib
import enum
import functools
import linecache
import os
import time
import warnings
import weakref
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple, NoReturn

import numpy as np

_LOADED_AT = time.time()
_KNOWN_MODULES = {"kdrv", "kdrv.cuda", "kdrv.types", "math", "cmath", "numpy", "operator", "_operator", "builtins"}
_sources: weakref.WeakKeyDictionary[FunctionType, str] = weakref.WeakKeyDictionary()


class Intrinsic:
    """A name that has a meaning only inside a kernel, such as `cuda.grid`."""

    def __init__(self, path: str) -> None:
        self._path = path

    @property
    def _kdrv_name(self) -> str:
        return self._path

    def __repr__(self) -> str:
        return f"<{self._path}>"

    def __call__(self, *args: object, **keywords: object) -> NoReturn:
        raise TypeError(f"{self._path} can be called only inside a kernel")

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        raise AttributeError(f"{self._path}.{name} has no value outside a kernel")


class Scope:
    """The names that a function can see outside itself."""

    def __init__(self, function: FunctionType) -> None:
        self._cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        self._globals = function.__globals__
        self._builtins: dict[str, Any] = function.__builtins__  # type: ignore[attr-defined, unused-ignore]

    def lookup(self, name: str) -> tuple[object] | None:
        if name in self._cells:
            try:
                return (self._cells[name].cell_contents,)
            except ValueError:
                return None
        return next(((names[name],) for names in (self._globals, self._builtins) if name in names), None)

    def names(self) -> list[str]:
        return [*self._cells, *self._globals]


class Members:
    """The attributes of a module."""

    def __init__(self, module: ModuleType) -> None:
        self._module = module

    def lookup(self, name: str) -> tuple[object] | None:
        try:
            return (getattr(self._module, name),)
        except AttributeError:
            return None

    def names(self) -> list[str]:
        return dir(self._module)


class Definition(NamedTuple):
    """Where a function was written, and what it took from there."""

    file: str
    text: str
    name: str
    line: int
    inside: tuple[int, int] | None
    scope: Scope
    defaults: list[tuple[str, object]]


def classify(value: Any) -> tuple[str, Any]:
    """The kind of a value, and what the compiler needs of it."""
    if value is None:
        return "none", None
    if hasattr(type(value), "_kdrv_name"):
        return "library", value._kdrv_name
    if isinstance(value, np.generic) and value.dtype.kind in "biufc":
        return "typed", (value.dtype.name, value.item())
    if isinstance(value, enum.Enum):
        return "unusable", "a member of an enum, which is not supported yet"
    for kind in (bool, int, float, complex, str):
        if isinstance(value, kind):
            return kind.__name__, value
    if isinstance(value, tuple):
        return "tuple", (getattr(value, "_fields", None), tuple(value))
    if isinstance(value, list | set | frozenset):
        return "collection", tuple(value)
    if isinstance(value, FunctionType):
        return "function", (value, (), {})
    if isinstance(value, ModuleType):
        return ("library", value.__name__) if value.__name__ in _KNOWN_MODULES else ("module", Members(value))
    return _classify_other(value)


def _classify_other(value: Any) -> tuple[str, Any]:
    attributes = getattr(value, "__dict__", {})
    if "_kdrv_signatures" in attributes:
        return "function", (value._kdrv_function, value._kdrv_signatures, value._kdrv_options)
    if isinstance(value, np.dtype) and value.kind in "biufc" and value.isnative:
        return "library", f"numpy.{value.name}"
    if isinstance(value, type) and value in np.sctypeDict.values():
        return "library", f"numpy.{np.dtype(value).name}"
    if isinstance(value, np.ufunc):
        return "library", f"numpy.{value.__name__}"
    if isinstance(value, BuiltinFunctionType | type) and value.__module__ in _KNOWN_MODULES:
        return "library", f"{value.__module__}.{value.__name__}"
    if isinstance(value, np.ndarray) or hasattr(type(value), "__cuda_array_interface__"):
        return "unusable", "an array from outside the kernel, which is not supported yet"
    return "unusable", f"an object of type `{type(value).__name__}`"


def define(function: FunctionType) -> Definition:
    """Raises LookupError if the function's source cannot be had."""
    code = function.__code__
    positional = code.co_varnames[: code.co_argcount]
    defaults = [*zip(reversed(positional), reversed(function.__defaults__ or ()), strict=False)]
    defaults += (function.__kwdefaults__ or {}).items()
    places = [(line, start) for line, _, start, end in code.co_positions() if line and start is not None and end]
    inside = max(places, default=None)
    text = _sources.get(function) or _read_source(function)
    return Definition(code.co_filename, text, code.co_name, code.co_firstlineno, inside, Scope(function), defaults)


def remember(function: FunctionType, freeze: bool) -> FunctionType:
    """The function that callers compile. Its source is kept as it is now, since the file may be edited later.

    With `freeze`, so are its globals and its closure.
    """
    with contextlib.suppress(LookupError):  # Compiling it will report that.
        _read_source(function)
    if not freeze:
        return function
    code, scope = function.__code__, Scope(function)
    names = {name: found[0] for name in code.co_names if (found := scope.lookup(name))}
    cells = tuple(CellType(*scope.lookup(name) or ()) for name in code.co_freevars)
    frozen = FunctionType(code, names, function.__name__, function.__defaults__, cells)
    frozen.__kwdefaults__ = function.__kwdefaults__
    if function in _sources:
        _sources[frozen] = _sources[function]
    return frozen


def _read_source(function: FunctionType) -> str:
    code = function.__code__
    linecache.checkcache(code.co_filename)
    text = "".join(linecache.getlines(code.co_filename, function.__globals__))
    if not text:
        raise LookupError(f"kdrv compiles a function from its source, and `{code.co_filename}` has none to read")
    if _was_written_lately(code.co_filename) and not _compiles_to(text, code):
        raise LookupError(f"`{code.co_filename}` has changed since it was imported")
    _sources[function] = text
    return text


def _was_written_lately(file: str) -> bool:
    try:
        # A file's clock is coarser than the process's.
        return os.stat(file).st_mtime > _LOADED_AT - 2
    except OSError:
        return False


def _compiles_to(text: str, code: CodeType) -> bool:
    if any(name.startswith("@py") for name in code.co_names):
        return True  # pytest has rewritten its assertions, so no source would match.
    return _fingerprint(code) in _fingerprints(code.co_filename, text)


@functools.lru_cache(maxsize=1)
def _fingerprints(file: str, text: str) -> list[tuple[object, ...]]:
    try:
        with warnings.catch_warnings(action="ignore"):
            codes = [compile(text, file, "exec", dont_inherit=True)]
    except (SyntaxError, ValueError):
        return []
    for code in codes:
        codes.extend(constant for constant in code.co_consts if isinstance(constant, CodeType))
    return [_fingerprint(code) for code in codes]


def _fingerprint(code: CodeType) -> tuple[object, ...]:
    constants = [(type(constant), constant) for constant in code.co_consts if not isinstance(constant, CodeType)]
    return code.co_name, code.co_firstlineno, code.co_code, code.co_names, code.co_freevars, constants
