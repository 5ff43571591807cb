"""Asks NumPy what a traced call would do, by making it on tiny arrays.

A kernel's call checks shapes and integers only once the function has returned, which is too late for a handler in it.
"""

import bisect
import math
import operator
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from kdrv import _kdrv

if TYPE_CHECKING:
    from kdrv._trace import Tracer

# Those that can fail for the shape of their only array.
_DEMANDING = ("min", "max", "ptp", "squeeze", "einsum")
# The integers between two of these fit the same dtypes.
_LIMITS = sorted({0, *(limit for bits in (8, 16, 32, 64) for limit in (-(2 ** (bits - 1)), 2 ** (bits - 1), 2**bits))})


def arrays_in(tracer: "Tracer", values: tuple[Any, ...]) -> list[_kdrv.Traced]:
    return [item for item in _items_in(values) if item not in tracer.numbers]


def _items_in(values: tuple[Any, ...]) -> Iterator[_kdrv.Traced]:
    for value in values:
        if type(value) is tuple:
            yield from _items_in(value)
        elif type(value) is _kdrv.Traced:
            yield value


def rehearse(
    tracer: "Tracer", name: str, args: tuple[Any, ...], keywords: dict[str, Any], make: Callable[[_kdrv.Traced], Any]
) -> Any:
    """What the function `name` gives, with an array from `make` for each traced one."""

    def plain(value: Any) -> Any:
        if type(value) is tuple:
            return tuple(map(plain, value))
        if type(value) is not _kdrv.Traced:
            return value
        return tracer.numbers[value][0] if value in tracer.numbers else make(value)

    function = operator.attrgetter(name)(sys.modules["scipy"] if name.startswith("special.") else np)
    with np.errstate(all="ignore"):
        return function(*plain(args), **{keyword: plain(value) for keyword, value in keywords.items()})


def foreseen(tracer: "Tracer", name: str, args: tuple[Any, ...], keywords: dict[str, Any]) -> Exception | None:
    """What a call raises for these shapes and integers. Those for which it might do otherwise are traced again."""
    given = (*args, *keywords.values())
    shapes = {array: tracer.shape(array) for array in arrays_in(tracer, given)}
    numbers = [tracer.numbers[item] for item in _items_in(given) if item in tracer.numbers]
    integers = [slot for number, slot in numbers if type(number) is int and slot is not None]
    if all(np.dtype(array.dtype).kind in "fc" for array in shapes):
        integers = []
    if len(arrays_in(tracer, given)) < 2 and not integers and not any(part in name for part in _DEMANDING):
        return None
    if name == "vdot":
        shapes = {array: (tracer.step(lambda *all: math.prod(all), *shape),) for array, shape in shapes.items()}
    for slot in integers:
        tracer.guard_once(_width, slot)
    slots = sorted({slot for shape in shapes.values() for slot in shape})
    tiny = dict(zip(slots, tracer.guard_once(_shrunk, *slots), strict=True))
    try:
        rehearse(tracer, name, args, keywords, lambda array: np.ones([tiny[at] for at in shapes[array]], array.dtype))
    except OverflowError as error:
        return error.with_traceback(None)
    except ValueError as error:
        # Unlike its others, these messages of NumPy's name no extent.
        if "zero-size" in str(error) or "empty sequence" in str(error):
            return error.with_traceback(None)
        file, line, *_ = tracer.place()
        spelt = " and ".join(str(tuple(tracer.slots[at] for at in shape)) for shape in shapes.values())
        return ValueError(f"{file}:{line}: `{name}` cannot take shapes {spelt}")
    except Exception:
        # A method may have no such function, or other parameters than it.
        pass
    return None


def _width(integer: int) -> int:
    return bisect.bisect(_LIMITS, integer)


def _shrunk(*extents: int) -> tuple[int, ...]:
    """Small extents that are 0, 1 or equal where these are."""
    small = {0: 0, 1: 1}
    return tuple([small.setdefault(extent, len(small)) for extent in extents])
