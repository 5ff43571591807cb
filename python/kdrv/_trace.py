"""Records what a function does to its proxies.

Work on arrays goes to `_kdrv.Trace`. Work on numbers and extents stays on the host, as *steps* that each later call
repeats, so that it has Python's own meaning. Where the function needs the value itself, a step *pins* it: a call in
which it differs is traced again.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from kdrv import _kdrv, _sparse
from kdrv._trace_captures import Captures
from kdrv._trace_frames import Place, Stack, package_of
from kdrv._trace_outer import Outer
from kdrv._trace_proxies import Array, Number, Proxy
from kdrv._trace_recipe import Changed, Step, raising
from kdrv._trace_refusals import name_callee
from kdrv._trace_rehearsal import foreseen
from kdrv._trace_sparse import Form, form_after
from kdrv.cuda._array_base import device_view
from kdrv.errors import CompileError

_WEAK = {int: "int64", float: "float64", complex: "complex128"}
_POWERS = ("power", "pow")
# The calls whose first arguments are operands, and not axes or options. A ufunc's all are.
_OPERANDS = {"where": 3, "clip": 3, "full_like": 2, "dot": 2, "isclose": 4, "allclose": 4}
_OPERAND_KEYWORDS = ("initial", "ddof", "min", "max", "a_min", "a_max", "fill_value", "nan", "rtol", "atol", "default")


class Tracer:
    def __init__(
        self, leaves: list[Any], origin: Place, roots: list[Any], package: str | None, shows_sparse: bool
    ) -> None:
        self.graph = _kdrv.Trace()
        self.slots, self.origin, self.is_open = leaves.copy(), origin, True
        self.steps: list[Step] = []
        self.matrices: list[int] = []
        self.on_device = False
        # The installed package of the function, and all whose code has worked on its proxies.
        self.package, self.packages = package, {None, package}
        self.captures = Captures(self)
        # The items that are numbers: the value of each, and its slot if it may vary.
        self.numbers: dict[_kdrv.Traced, tuple[Any, int | None]] = {}
        # The items that pass for sparse matrices; and by the slot of each matrix, its name and its transpose.
        self.forms: dict[_kdrv.Traced, Form] = {}
        self.names: dict[int, str] = {}
        self.transposes: dict[int, Any] = {}
        self.shows_sparse = shows_sparse
        self._roots, self._errors = roots, np.geterr()
        self.refusals: list[Exception] = []
        self._has_pins = False
        # By the position of a parameter: the slot of its value, and those of its arguments.
        self._values: dict[int, int] = {}
        self._sources: dict[int, list[int]] = {}
        self._known: dict[object, Any] = {}

    def step(self, function: Callable[..., Any], *operands: int) -> int:
        """Runs a step, and gives the slot of its result."""
        self.require_open()
        if (errors := np.geterr()) != self._errors:
            function = _under(errors, function)
        try:
            result = function(*[self.slots[at] for at in operands])
        except Exception as error:
            self.slots.append(None)
            self.steps.append((raising(function, error), operands))
            raise
        self.slots.append(result)
        self.steps.append((function, operands))
        return len(self.slots) - 1

    def replace(self, slot: int, function: Callable[[], Any], value: Any) -> None:
        """Fills a slot otherwise: with `value` in this call, and by `function` in later ones."""
        self.steps[slot - len(self.slots)], self.slots[slot] = (function, ()), value

    def close(self) -> None:
        """Also breaks the cycles that would keep a call's arguments in memory."""
        self.is_open = False
        del self.captures, self.transposes, self.refusals

    def require_open(self) -> None:
        if not self.is_open:
            raise self.refusal("this value comes from the tracing of a fused function, and has no meaning outside it")

    def slot_of(self, value: Any) -> int:
        return value._slot if type(value) is Number else self.step(lambda: value)

    def guard(self, test: Callable[..., Any], *operands: int) -> Any:
        """What `test` gives for these slots. A call for which it gives something else is traced again."""
        slot = self.step(test, *operands)
        expected, (test, _) = self.slots[slot], self.steps[-1]
        # Unlike equality, this tells 1 from 1.0 and 0.0 from -0.0, and holds of NaN.
        spelt = repr(expected)

        def check(*values: Any) -> None:
            if repr(test(*values)) != spelt:
                raise Changed

        self.steps[-1] = check, operands
        return expected

    def guard_once(self, test: Callable[..., Any], *operands: int) -> Any:
        if (test, operands) not in self._known:
            self._known[test, operands] = self.guard(test, *operands)
        return self._known[test, operands]

    def pin(self, value: Any) -> Any:
        """`value`, with plain numbers in place of proxies."""
        if type(value) is Number:
            if ("pin", value._slot) not in self._known:
                self._known["pin", value._slot] = self.guard(lambda number: number, value._slot)
            self._has_pins = True
            return self.slots[value._slot]
        if type(value) is slice:
            return slice(*self.pin((value.start, value.stop, value.step)))
        return type(value)(map(self.pin, value)) if type(value) in (tuple, list) else value

    def outer(self) -> Outer:
        return Outer(self._roots, self.packages)

    def stack(self) -> Stack:
        stack = Stack.now(self.package)
        self.packages.update(package_of(frame.f_globals) for frame in stack.frames)
        return stack

    def place(self) -> Place:
        """Where the user's code is."""
        return self.stack().place() or self.origin

    def refusal(self, message: str, may_be_caught: bool = False) -> Exception:
        """Unless it `may_be_caught`, as where NumPy would raise too, a handler for any error draws a warning."""
        error = _kdrv.Trace.refusal(message, self.place())
        name_callee(error, self.stack())
        if self.is_open and not may_be_caught:
            self.refusals.append(error)
        return error

    def _record(self, name: str, args: tuple[Any, ...], keywords: dict[str, Any] | None) -> Any:
        """Adds a call to the graph, or with no `keywords` an operator."""
        stack = self.stack()
        place = stack.place() or self.origin
        failure = foreseen(self, name, args, keywords or {}) if stack.may_catch() else None
        # The graph would go on to convert the number.
        if isinstance(failure, OverflowError):
            raise failure
        try:
            if keywords is None:
                item = self.graph.operator(name, args, place)
            else:
                item = self.graph.call(name, args, keywords, place)
        except CompileError as error:
            name_callee(error, stack)
            self.refusals.append(error)
            raise
        if failure:
            raise failure
        if self.forms and (form := form_after(self, name, args, keywords or {}, item)):
            self.forms[item] = form
        return self._proxy(item)

    def argument(self, slot: int, name: str) -> Proxy:
        """The proxy for what a slot holds."""
        value = self.slots[slot]
        if isinstance(value, int | float | complex | np.generic):
            return Number(self, slot)
        if isinstance(value, _sparse.Matrix):
            item, position = self.graph.parameter(name, value.dtype.name, 2, value.index_dtype.name)
            sources = [self.step(lambda matrix, at=at: matrix.parts[at], slot) for at in range(4)]
            self.matrices.append(slot)
            self.forms[item], self.names[slot] = Form(value.family, False, slot), name
        else:
            view = value if isinstance(value, np.ndarray) else device_view(value, sync=False)
            if view is None:
                raise TypeError(f"`{name}` is a `{type(value).__name__}` that is not on the GPU: pass a NumPy array")
            if view.dtype.kind not in "biufc" or view.dtype.char in "gG":
                raise TypeError(f"`{name}` is an array of {view.dtype}, and a fused function works on numbers")
            item, position = self.graph.parameter(name, view.dtype.name, view.ndim, None)
            sources = [slot if view.dtype.isnative else self.step(_in_native_order, slot)]
        self._values[position], self._sources[position] = slot, sources
        return Array(self, item, source=slot)

    def shape(self, item: _kdrv.Traced) -> tuple[int, ...]:
        """The slot of each extent."""
        return tuple(map(self._extent, self.graph.extents(item)))

    def _extent(self, extent: tuple[Any, Any]) -> int:
        if extent not in self._known:
            head, rest = extent
            if head == "product":
                slot = self.step(lambda *factors: math.prod(factors), *map(self._extent, rest))
            elif head != "broadcast":
                slot = self.step(lambda array: int(_shape_of(array)[rest]), self._values[head])
            else:
                slot = self._extent(rest[0]) if len(rest) == 1 else self.step(_broadcast, *map(self._extent, rest))
            self._known[extent] = slot
        return int(self._known[extent])

    def operand(self, value: Any, may_vary: bool = True) -> Any:
        """An array or a number, as the graph takes it."""
        if isinstance(value, Proxy) and value._tracer is not self:
            raise self.refusal("this value comes from the tracing of another call")
        if type(value) is Array:
            return value._current()
        if type(value) is Number:
            return self._supplied(value._slot) if may_vary else self.operand(self.pin(value), may_vary=False)
        if isinstance(value, np.generic) and value.dtype.kind in "biufc":
            if may_vary and self._is_suspect(value):
                return self._supplied(self.slot_of(value))
            item = self.graph.call(value.dtype.name, (value.item(),), {}, self.place())
            self.numbers[item] = value, None
            return item
        if isinstance(value, int | float | complex):
            return self._supplied(self.slot_of(value)) if may_vary and self._is_suspect(value) else value
        return self.captures.array(value, f"captured{len(self._sources)}")._current()

    def _is_suspect(self, number: Any) -> bool:
        """Whether a constant may follow from a pinned value. If each call supplies it, their traces share kernels."""
        is_wide = type(number) is int and _kind_of(number) is None
        return self._has_pins and not self.matrices and type(number) is not bool and not is_wide

    def _supplied(self, slot: int) -> Any:
        if ("number", slot) not in self._known:
            value = self.slots[slot]
            kind = self.guard(_kind_of, slot)
            if isinstance(value, np.generic):
                item, position = self.graph.parameter(f"number{slot}", value.dtype.name, None, None)
                self._sources[position] = [slot]
            elif kind in _WEAK:
                item = _kdrv.Traced.supplied(slot, _WEAK[kind])
            else:
                item = self.pin(Number(self, slot))
            if type(item) is _kdrv.Traced:
                self.numbers[item] = value, slot
            self._known["number", slot] = item
        return self._known["number", slot]

    def option(self, value: Any) -> Any:
        """An argument that is usually not an operand: an axis, a dtype, a flag."""
        if type(value) in (tuple, list):
            return tuple(map(self.option, value))
        value = self.pin(value)
        if type(value) is Array:
            return self.operand(value)
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, type | np.dtype):
            return np.dtype(value).name
        is_plain = value is None or value is ... or isinstance(value, str | int | float | complex | slice)
        return value if is_plain else self.operand(value)

    def _operands(self, name: str, values: tuple[Any, ...]) -> tuple[Any, ...]:
        # Whether zeros stay zero may depend on the number beside a sparse matrix.
        is_sparse = any(type(value) is Array and self.graph.may_be_sparse(value._item) for value in values)
        may_vary = not is_sparse or name in ("multiply", "divide", "true_divide")
        if name in _POWERS and len(values) == 2:
            base, exponent = values
            is_free = may_vary and type(exponent) is Number and self.guard(_special_exponent, exponent._slot) is None
            return self.operand(base, may_vary), self.operand(exponent, is_free)
        return tuple(None if value is None and name == "clip" else self.operand(value, may_vary) for value in values)

    def operator(self, name: str, *values: Any) -> Any:
        self.require_open()
        return self._record(name, self._operands(name, values), None)

    def call(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any], operands: int = 1) -> Any:
        """NumPy's function `name`, of which so many arguments are operands."""
        self.require_open()
        if not _kdrv.Trace.knows(name, False):
            self._record(name, (), {})
        if name == "clip" and type(array := args[0]) is Array and array.dtype.kind in "iu":
            limits = np.iinfo(array.dtype)
            args = (array, *[self._bound(bound, at == 0, limits) for at, bound in enumerate(args[1:3])], *args[3:])
            bounds = kwargs.keys() & {"min", "max", "a_min", "a_max"}
            kwargs = kwargs | {key: self._bound(kwargs[key], key.endswith("min"), limits) for key in bounds}
        operands = 0 if name in ("einsum", "select") else _OPERANDS.get(name, operands)
        others = self._members if name == "select" else self.option
        given = (*self._operands(name, args[:operands]), *map(others, args[operands:]))
        keywords = {}
        for keyword, value in kwargs.items():
            if keyword == "dtype" and value is not None:
                keywords[keyword] = np.dtype(value).name
            elif keyword in _OPERAND_KEYWORDS and value is not None:
                keywords[keyword] = self.operand(value, may_vary=not self.matrices)
            elif value is not np._NoValue:
                keywords[keyword] = self.option(value)
        return self._record(name, given, keywords)

    def _bound(self, bound: Any, is_least: bool, limits: "np.iinfo[Any]") -> Any:
        """A bound of `clip`, unless it is a Python integer that limits nothing, and so need not fit the dtype."""
        if bound.__class__ is not int:
            return bound
        is_idle = self.guard(lambda n: n <= limits.min if is_least else n >= limits.max, self.slot_of(bound))
        return None if is_idle else bound

    def _members(self, value: Any) -> Any:
        return tuple(map(self.operand, value)) if type(value) in (tuple, list) else self.operand(value)

    def _proxy(self, item: Any) -> Any:
        return tuple(map(self._proxy, item)) if isinstance(item, tuple) else Array(self, item)

    def sources(self) -> list[int]:
        """The slot of each argument of the finished function."""
        for position, slot, dtype in sorted(self.graph.supplied()):
            self._sources[position] = [self.step(np.dtype(dtype).type, slot)]
        return [slot for _, slots in sorted(self._sources.items()) for slot in slots]


def _under(errors: Any, function: Callable[..., Any]) -> Callable[..., Any]:
    """A later call is outside the function's `np.errstate`, which decides what raises."""

    def step(*values: Any) -> Any:
        with np.errstate(**errors):
            return function(*values)

    return step


def _kind_of(number: Any) -> type | None:
    return None if type(number) is int and not -(2**63) <= number < 2**63 else type(number)


def _special_exponent(number: Any) -> Any:
    """Those that have a formula of their own, or that an integer cannot be raised to."""
    return number if number in (0, 0.5, 1, 2, 3, 4, -1) or isinstance(number, int) and number < 0 else None


def _in_native_order(array: Any) -> Any:
    return array.astype(array.dtype.newbyteorder("="))


def _shape_of(array: Any) -> Any:
    return array.shape if hasattr(array, "shape") else getattr(device_view(array, sync=False), "shape", ())


def _broadcast(*extents: int) -> int:
    """The compiled function checks that they match."""
    return next((extent for extent in extents if extent != 1), 1)
