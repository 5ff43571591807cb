"""What a trace leaves: the work that each later call repeats on the host, and the function that it then runs."""

import dataclasses
import types
from collections.abc import Callable, Sequence
from typing import Any

from kdrv import _kdrv
from kdrv._trace_outer import Watch
from kdrv.cuda._array import DeviceNDArray

# A function, and the slots that hold its arguments. Its result fills the next slot.
Step = tuple[Callable[..., Any], Sequence[int]]


class Changed(Exception):
    """A value that the traced function depended on is another in this call."""


def raising(step: Callable[..., Any], error: Exception) -> Callable[..., None]:
    """A step that requires `step` to raise this again, since the function may have caught it."""
    spelt = repr(error)

    def check(*values: Any) -> None:
        try:
            step(*values)
        except Exception as again:
            if repr(again) == spelt:
                return
        raise Changed

    return check


@dataclasses.dataclass(slots=True)
class Recipe:
    steps: list[Step]
    globals: list[Watch]
    cells: list[tuple[types.CellType, object]]
    function: _kdrv.ArrayFunction | None
    # The slot of each of the function's arguments, and those of the sparse matrices among them.
    sources: list[int]
    matrices: list[int]
    on_device: bool
    # Gives what the traced function returned, from the results and the slots.
    assemble: Callable[[list[Any], list[Any]], Any]

    def replay(self, leaves: list[Any]) -> list[Any] | None:
        """The slots of a call, unless the function must be traced again. That also reports any error properly."""
        slots = leaves.copy()
        try:
            for names, name, value in self.globals:
                if names[name] is not value:
                    return None
            for cell, value in self.cells:
                if cell.cell_contents is not value:
                    return None
            for step, operands in self.steps:
                slots.append(step(*[slots[at] for at in operands]))
        except Exception:
            return None
        return slots

    def arguments(self, slots: list[Any]) -> tuple[Any, ...]:
        return tuple([slots[at] for at in self.sources])

    def run(self, slots: list[Any]) -> Any:
        results = self.function.call(self.arguments(slots), 0) if self.function else []
        deliver = DeviceNDArray._wrap if self.on_device else _to_host
        if not self.matrices:
            return self.assemble([deliver(result) for result in results], slots)

        from kdrv import _sparse

        results = _sparse.results(results, [slots[at] for at in self.matrices])
        return self.assemble([deliver(one) if isinstance(one, _kdrv.Array) else one for one in results], slots)


def _to_host(array: _kdrv.Array) -> Any:
    host = DeviceNDArray._wrap(array).copy_to_host()
    return host if host.ndim else host[()]
