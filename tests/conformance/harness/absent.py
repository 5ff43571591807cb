"""Placeholders for the internals of Numba that a test file imports and kdrv does not have.

A file may do anything with one while it is imported. A test that uses one fails, whatever it catches.
"""

import contextlib
from collections.abc import Iterator
from types import FunctionType

used: list[str] = []
_imports_under_way = 0


class UsesInternals(Exception):
    """Some tests wait for ever for a child process that a `BaseException` has ended."""


@contextlib.contextmanager
def tolerated() -> Iterator[None]:
    global _imports_under_way
    _imports_under_way += 1
    try:
        yield
    finally:
        _imports_under_way -= 1


def is_tolerated() -> bool:
    return _imports_under_way > 0


class Absent:
    def __init__(self, name: str) -> None:
        self.__name = name

    def __repr__(self) -> str:
        return f"<absent {self.__name}>"

    def __use(self) -> "Absent":
        if not is_tolerated():
            used.append(self.__name)
            raise UsesInternals(self.__name)
        return self

    def __getattr__(self, name: str) -> "Absent":
        # pytest and unittest probe a module's globals for marks.
        if name.startswith(("__", "_Absent", "_pytest", "_fixture", "pytest")):
            raise AttributeError(name)
        return Absent(f"{self.__name}.{name}")

    def __call__(self, *args: object, **keywords: object) -> object:
        self.__use()
        is_decorating = len(args) == 1 and isinstance(args[0], FunctionType | type)
        # A decorated test must still be collected, to be counted.
        return args[0] if is_decorating and args[0].__name__.lower().startswith("test") else self

    def __mro_entries__(self, bases: object) -> tuple[type]:
        self.__use()
        return (type("AbsentBase", (), {"__init__": lambda *args, **keywords: self.__use() and None}),)

    def __iter__(self) -> Iterator[object]:
        # A loop over nothing would let a test pass without checking anything.
        return iter([self.__use()])

    def __bool__(self) -> bool:
        return bool(self.__use() is self)

    def __eq__(self, other: object) -> bool:
        return self.__use() is other

    def __len__(self) -> int:
        return int(bool(self))

    def __hash__(self) -> int:
        return id(self)

    def __operate(self, *others: object) -> "Absent":
        return self.__use()

    __getitem__ = __setitem__ = __or__ = __ror__ = __add__ = __lt__ = __le__ = __gt__ = __ge__ = __operate
    __enter__ = __exit__ = __instancecheck__ = __operate
