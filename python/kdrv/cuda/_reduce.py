"""`cuda.reduce`."""

from collections.abc import Callable
from typing import Any

from kdrv.cuda._array import DeviceNDArray
from kdrv.cuda._bodies import Applied, core_of
from kdrv.cuda._operands import Operand, result


class Reduce(Applied):
    """Combines the elements of an array with a function of two, in any order and grouping. It is a decorator too."""

    def __init__(self, functor: Callable[[Any, Any], Any]) -> None:
        self._define(core_of(functor, [], {}))

    def __call__(self, arr: Any, size: int | None = None, res: Any = None, init: Any = 0, stream: Any = 0) -> Any:
        """Reduce `init` and the first `size` elements of a host or device array with one axis.

        With `res`, a device array, the result goes to its first element, and nothing waits for it.
        """
        array = Operand(arr)
        if array.rank != 1:
            raise TypeError(f"`{self.__name__}` reduces only a 1D array, and this one has the shape {array.shape}")
        if size is not None:
            array = Operand(array.view()[:size])
        dtype, start = array.dtype, Operand(init)
        if start.rank is not None:
            start = Operand(start.view()[()])
            if start.rank is not None:
                raise TypeError(f"`init` must be a scalar, not {f'of shape {start.shape}' if start.shape else init}")
        first, target = start.converted(dtype, 0), None if res is None else _first_element(res, array)
        if array.shape == (0,):
            if target is not None:
                target.setitem((), first, stream)
            return first[()]
        key = dtype, target is not None
        if (function := self._calls.get(key)) is None:
            native = self._body_for((dtype, dtype), dtype).native
            function = self._calls[key] = native.reduction([start.rank_as(dtype, 0)], target is not None)
        if target is not None:
            function.call((array.passed, first, target), stream)
            return None
        return result(function.call((array.passed, first), stream)[0], dtype, stream).copy_to_host()[()]


def _first_element(res: Any, array: Operand) -> DeviceNDArray:
    target = Operand.output(res)
    if target.device is None or target.dtype != array.dtype:
        raise TypeError(f"`res` must be a device array of {array.dtype}, as the array that is reduced is")
    if 0 in target.shape:
        raise ValueError("`res` is empty, and has no room for the result")
    return DeviceNDArray._wrap(target.view()._array.view(0, array.dtype, (), ()))


reduce = Reduce
