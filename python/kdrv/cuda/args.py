"""Hints that say which way a host array is copied around a launch: `kernel[...](cuda.In(x), cuda.Out(y))`."""

from collections.abc import Callable, Sequence
from typing import Any

from kdrv import _kdrv

__all__ = ["ArgHint", "In", "InOut", "Out", "wrap_arg"]


class ArgHint:
    """A kernel's argument, with a hint. One that is not on the host is passed as it is."""

    # Whether it is copied to the device before the launch, and back after it.
    _copies = (True, True)

    def __init__(self, value: Any) -> None:
        self.value: Any = value.value if isinstance(value, ArgHint) else value


class In(ArgHint):
    """Copied to the device, and never back."""

    _copies = (True, False)


class Out(ArgHint):
    """Only copied back, so the kernel must set every element."""

    _copies = (False, True)


class InOut(ArgHint):
    """Copied both ways, as an array with no hint is."""


def wrap_arg(value: Any, default: type[ArgHint] = InOut) -> ArgHint:
    """`value` with the hint `default`, unless it has one."""
    return value if isinstance(value, ArgHint) else default(value)


class _Extended:
    """A launcher whose arguments go through `prepare_args` of each of a kernel's extensions, the last first."""

    def __init__(self, launcher: _kdrv.Launcher, extensions: Sequence[Any]) -> None:
        self._launcher, self._extensions = launcher, extensions

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_launcher"), name)

    def __call__(self, *args: Any) -> None:
        afterwards: list[Callable[[], object]] = []
        self._launcher(*[self._prepare(value, afterwards) for value in args])
        for step in afterwards:
            step()

    def _prepare(self, value: Any, afterwards: list[Callable[[], object]]) -> Any:
        from kdrv.types import typeof

        try:
            kind = typeof(wrap_arg(value).value)
        except (TypeError, ValueError):  # An extension is there to turn such a value into one that has a type.
            kind = None
        for extension in reversed(self._extensions):
            kind, value = extension.prepare_args(kind, value, stream=self._launcher.stream, retr=afterwards)
        return value
