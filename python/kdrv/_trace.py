"""Runs a function on proxies, and records what it does.

Work on arrays goes to `_kdrv.Trace`. Work on numbers and extents stays on the host, as *steps* that each later call
repeats, so that it has Python's own meaning. Where the function needs the value itself, a step *pins* it: a call in
which it differs is traced again.
"""

import functools
import inspect
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from kdrv import _kdrv, _sparse
from kdrv._fuse import is_constant, is_sequence
from kdrv._trace_frames import Place, Stack, package_of
from kdrv._trace_outer import Outer
from kdrv._trace_proxies import Array, Number, Proxy
from kdrv._trace_recipe import Changed, Recipe, Step
from kdrv._trace_refusals import disguised, name_callee, swallowed
from kdrv.cuda._array_base import device_view
from kdrv.errors import CompileError

_WEAK = {int: "int64", float: "float64", complex: "complex128"}
_POWERS = ("power", "pow")
# The calls whose first arguments are operands, and not axes or options. A ufunc's all are.
_OPERANDS = {"where": 3, "clip": 3, "full_like": 2, "dot": 2, "isclose": 4, "allclose": 4}
_OPERAND_KEYWORDS = ("initial", "ddof", "min", "max", "a_min", "a_max", "fill_value", "nan", "rtol", "atol", "default")


class Tracer:
    def __init__(self, leaves: list[Any], origin: Place, package: str | None) -> None:
        self.graph = _kdrv.Trace()
        self.slots, self.origin, self.is_open = leaves.copy(), origin, True
        self.steps: list[Step] = []
        self.matrices: list[int] = []
        self.on_device = False
        # The installed package of the function, and all whose code has worked on its proxies.
        self.package, self.packages = package, {None, package}
        self.refusals: list[Exception] = []
        self._has_pins = False
        # By the position of a parameter: the slot of its value, and those of its arguments.
        self._values: dict[int, int] = {}
        self._sources: dict[int, list[int]] = {}
        self._known: dict[object, Any] = {}

    def step(self, function: Callable[..., Any], *operands: int) -> int:
        """Runs a step, and gives the slot of its result."""
        self._require_open()
        self.slots.append(function(*[self.slots[at] for at in operands]))
        self.steps.append((function, operands))
        return len(self.slots) - 1

    def _require_open(self) -> None:
        if not self.is_open:
            raise self.refusal("this value comes from the tracing of a fused function, and has no meaning outside it")

    def slot_of(self, value: Any) -> int:
        return value._slot if type(value) is Number else self.step(lambda: value)

    def guard(self, test: Callable[..., Any], *operands: int) -> Any:
        """What `test` gives for these slots. A call for which it gives something else is traced again."""
        expected = test(*[self.slots[at] for at in operands])
        # Unlike equality, this tells 1 from 1.0 and 0.0 from -0.0, and holds of NaN.
        spelt = repr(expected)

        def check(*values: Any) -> None:
            if repr(test(*values)) != spelt:
                raise Changed

        self.step(check, *operands)
        return expected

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

    def stack(self) -> Stack:
        stack = Stack.below(trace.__code__, self.package)
        self.packages.update(package_of(frame.f_globals) for frame in stack.frames)
        return stack

    def place(self) -> Place:
        """Where the user's code is."""
        return self.stack().place() or self.origin

    def refusal(self, message: str, is_numpys_too: bool = False) -> Exception:
        """With `is_numpys_too`, NumPy would raise as well, so the function may catch it."""
        error = _kdrv.Trace.refusal(message, self.place())
        name_callee(error, self.stack())
        if self.is_open and not is_numpys_too:
            self.refusals.append(error)
        return error

    def _record(self, name: str, args: tuple[Any, ...], keywords: dict[str, Any] | None) -> Any:
        """Adds a call to the graph, or with no `keywords` an operator."""
        stack = self.stack()
        place = stack.place() or self.origin
        try:
            if keywords is None:
                item = self.graph.operator(name, args, place)
            else:
                item = self.graph.call(name, args, keywords, place)
        except CompileError as error:
            name_callee(error, stack)
            self.refusals.append(error)
            raise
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
            return self.graph.call(value.dtype.name, (value.item(),), {}, self.place())
        if isinstance(value, int | float | complex):
            return self._supplied(self.slot_of(value)) if may_vary and self._is_suspect(value) else value
        return self._captured(value)._current()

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
            self._known["number", slot] = item
        return self._known["number", slot]

    def _captured(self, value: Any) -> Array:
        """An array that is not an argument. Each call passes it as if it were."""
        if ("captured", id(value)) not in self._known:
            name = f"captured{len(self._sources)}"
            if _sparse.is_sparse(value):
                slot = self.step(lambda: _sparse.flatten(value, name))
            elif isinstance(value, list | tuple | range):
                slot = self.slot_of(np.array(self.pin(value)))
            elif isinstance(value, np.matrix | np.ma.MaskedArray):
                raise self.refusal(f"a `{type(value).__name__}` is not supported in a fused function")
            elif isinstance(value, np.ndarray) or device_view(value, sync=False) is not None:
                slot = self.slot_of(value)
            else:
                raise TypeError(f"a `{type(value).__name__}` is not an array or a number")
            self._known["captured", id(value)] = self.argument(slot, name), value
        array: Array = self._known["captured", id(value)][0]
        return array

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
        self._require_open()
        return self._record(name, self._operands(name, values), None)

    def call(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any], operands: int = 1) -> Any:
        """NumPy's function `name`, of which so many arguments are operands."""
        self._require_open()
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


def _rebuilt(model: Any, members: list[Any]) -> Any:
    if type(model) is dict:
        return dict(zip(model, members, strict=True))
    return model._make(members) if hasattr(model, "_make") else type(model)(members)


def _with_proxies(tracer: Tracer, value: Any, name: str, slots: Iterator[int]) -> Any:
    if is_constant(value):
        return value
    if type(value) is dict or is_sequence(value):
        named = value.items() if type(value) is dict else enumerate(value)
        return _rebuilt(value, [_with_proxies(tracer, member, f"{name}[{key}]", slots) for key, member in named])
    leaf = tracer.slots[slot := next(slots)]
    is_host = isinstance(leaf, int | float | complex | np.generic | np.ndarray)
    tracer.on_device |= leaf.on_device if isinstance(leaf, _sparse.Matrix) else not is_host
    return tracer.argument(slot, name)


def _assembler(tracer: Tracer, value: Any, items: list[Any]) -> Callable[[list[Any], list[Any]], Any]:
    """What rebuilds a returned value in a later call. Its arrays go to `items`."""
    if type(value) is Number:
        slot = value._slot
        return lambda results, slots: slots[slot]
    if type(value) is not Array:
        if type(value) is dict or is_sequence(value):
            members = list(value.values() if type(value) is dict else value)
            parts = [_assembler(tracer, member, items) for member in members]
            model = _rebuilt(value, [None] * len(members))
            return lambda results, slots: _rebuilt(model, [part(results, slots) for part in parts])
        if is_constant(value) or isinstance(value, int | float | complex | np.generic):
            return lambda results, slots: value
        if not hasattr(value, "shape"):
            raise TypeError(f"a fused function returns arrays and numbers, not a `{type(value).__name__}`")
    position = len(items)
    items.append(tracer.operand(value))
    return lambda results, slots: results[position]


def _parameter_names(function: Callable[..., Any]) -> Iterator[str]:
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    named = [one.name for one in parameters if one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD)]
    return itertools.chain(named, (f"argument{at + 1}" for at in itertools.count(len(named))))


def _package_behind(function: Any) -> str | None:
    """The installed package of the function that was written, behind any wrappers."""
    while isinstance(function := inspect.unwrap(function), functools.partial):
        function = function.func
    return package_of(getattr(function, "__globals__", {}))


def _constants(value: Any) -> list[Any]:
    if type(value) is dict or is_sequence(value):
        return [one for member in (value.values() if type(value) is dict else value) for one in _constants(member)]
    return [value] if is_constant(value) else []


def trace(
    function: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    leaves: list[Any],
    known: dict[str, _kdrv.ArrayFunction],
) -> tuple[Recipe, list[Any]]:
    """The recipe for calls like this one, and its slots for this one."""
    code = getattr(function, "__code__", None)
    file, line = (code.co_filename, code.co_firstlineno) if code else ("<fused>", 1)
    tracer, slots = Tracer(leaves, (file, line, 1, line, 1), _package_behind(function)), itertools.count()
    roots = [function, *_constants((args, kwargs))]
    try:
        named = zip(args, _parameter_names(function), strict=False)
        positional = [_with_proxies(tracer, value, name, slots) for value, name in named]
        keywords = {name: _with_proxies(tracer, value, name, slots) for name, value in kwargs.items()}
        items: list[Any] = []
        assemble = _assembler(tracer, function(*positional, **keywords), items)
        if refusal := swallowed(tracer.refusals, {None, tracer.package}):
            raise refusal
        name = getattr(function, "__name__", "function")
        compiled = tracer.graph.finish(name, tuple(items), tracer.origin, known) if items else None
        sources = tracer.sources()
    except Exception as error:
        if refusal := disguised(error, tracer.refusals, {None, tracer.package}):
            raise refusal from None
        raise
    finally:
        tracer.is_open = False
        tracer.refusals.clear()
    outer = Outer(roots, tracer.packages)
    steps, matrices = tracer.steps, tracer.matrices
    recipe = Recipe(steps, outer.globals, outer.cells, compiled, sources, matrices, tracer.on_device, assemble)
    return recipe, tracer.slots
