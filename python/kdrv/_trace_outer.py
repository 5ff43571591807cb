"""Finds the globals and the closure cells that a function may read, itself or through what it calls.

The search follows names. It enters an attribute of an object, a class or a module if any code that it has met names
that attribute, so it may find more than a call uses. Attributes and items lead to functions, but are not watched.
"""

import collections
import contextlib
import dis
import functools
import itertools
import sys
import types
from collections.abc import Iterable, Mapping
from typing import Any

from kdrv import _source
from kdrv._trace_frames import LIBRARIES, package_of

# A namespace, one of its names, and what that held.
Watch = tuple[Any, str, object]

# Containers may hold data without end. So many of their members are searched, the nearest first.
_MOST_MEMBERS = 4096
_PLAIN = frozenset((int, float, complex, bool, str, bytes, types.NoneType, types.BuiltinFunctionType))
# What holds a function under these names.
_WRAPPERS: dict[type, tuple[str, ...]] = {
    types.MethodType: ("__func__", "__self__"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    property: ("fget",),
    functools.cached_property: ("func",),
    functools.partial: ("func", "args", "keywords"),
    functools.partialmethod: ("func", "args", "keywords"),
}


class Outer:
    """What is within reach of `roots`. The classes and modules of installed packages are left, but for `packages`."""

    def __init__(self, roots: Iterable[object], packages: set[str | None]) -> None:
        self.globals: list[Watch] = []
        self.cells: list[tuple[types.CellType, object]] = []
        # Every object met, by its `id`.
        self.reached: dict[int, object] = {}
        self._packages = {None, *packages} - set(LIBRARIES)
        self._names = {"__wrapped__"}
        self._pending = list(roots)
        self._containers: collections.deque[Iterable[object]] = collections.deque()
        self._holders: list[tuple[object, Mapping[str, Any]]] = []
        self._watched: set[tuple[int, str]] = set()
        self._search()

    def _search(self) -> None:
        room = _MOST_MEMBERS
        while self._pending:
            while self._pending:
                if type(value := self._pending.pop()) not in _PLAIN and id(value) not in self.reached:
                    self.reached[id(value)] = value
                    self._visit(value)
            while self._containers and room:
                members = list(itertools.islice(self._containers.popleft(), min(room, _MOST_MEMBERS // 8)))
                self._pending += members
                room -= len(members)
            for holder, space in self._holders:
                self._enter(holder, space)

    def _visit(self, value: Any) -> None:
        # `isinstance` would believe a proxy's `__class__`.
        kind = type(value)
        if kind is types.FunctionType:
            self._visit_function(value)
        elif kind in _WRAPPERS:
            self._pending += [getattr(value, name) for name in _WRAPPERS[kind]]
        elif issubclass(kind, types.ModuleType):
            if package_of(vars(value)) in self._packages:
                self._holders.append((value, vars(value)))
        elif issubclass(kind, type):
            self._visit_class(value, value)
        else:
            if issubclass(kind, dict):
                self._containers.append(dict.values(value))
            elif issubclass(kind, list | tuple):
                self._containers.append(value)
            with contextlib.suppress(Exception):
                if isinstance(space := object.__getattribute__(value, "__dict__"), dict):
                    self._holders.append((value, space))
            self._visit_class(value, kind)

    def _visit_function(self, function: types.FunctionType) -> None:
        held = [(cell, cell.cell_contents) for cell in function.__closure__ or () if _is_filled(cell)]
        self._pending += [value for _, value in held]
        if package_of(function.__globals__) in LIBRARIES:
            self._pending.append(vars(function).get("__wrapped__"))
            return
        self.cells += held
        self._pending += [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        self._names |= _source.names_in(function.__code__)
        self._watch(function.__globals__, _globals_in(function.__code__))

    def _visit_class(self, holder: object, kind: type) -> None:
        done = () if holder is kind else ("__new__", "__init__", "__post_init__")
        for base in kind.__mro__:
            if package_of(getattr(sys.modules.get(base.__module__), "__dict__", {})) in self._packages:
                self._holders.append((holder, space := vars(base)))
                # Syntax calls these without naming them.
                special = [value for name, value in space.items() if str(name).startswith("__") and name not in done]
                self._pending += [value for value in special if type(value) in (types.FunctionType, staticmethod)]

    def _enter(self, holder: object, space: Mapping[str, Any]) -> None:
        names = space.keys() & self._names
        if issubclass(type(holder), types.ModuleType):
            self._watch(space, names)
            return
        for value in map(space.get, names):
            if type(value) is types.MemberDescriptorType:
                with contextlib.suppress(AttributeError, TypeError):
                    value = value.__get__(holder)
            if type(value) not in _PLAIN and id(value) not in self.reached:
                self._pending.append(value)

    def _watch(self, space: Mapping[str, Any], names: Iterable[str]) -> None:
        for name in names:
            if name in space and (id(space), name) not in self._watched:
                self._watched.add((id(space), name))
                self.globals.append((space, name, space[name]))
                self._pending.append(space[name])


@functools.lru_cache(1024)
def _globals_in(code: types.CodeType) -> frozenset[str]:
    """Not its attributes: `self.w` must not cause a trace each time a script rebinds `w`."""
    instructions = (one for inner in _source.nested(code) for one in dis.get_instructions(inner))
    return frozenset(one.argval for one in instructions if "GLOBAL" in one.opname or one.opname == "LOAD_NAME")


def _is_filled(cell: types.CellType) -> bool:
    try:
        cell.cell_contents  # noqa: B018
    except ValueError:
        return False
    return True
