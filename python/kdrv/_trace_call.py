"""Traces one call: puts proxies in its arguments, runs the function, and makes a recipe of what it returns."""

import contextlib
import functools
import inspect
import itertools
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from kdrv import _kdrv, _sparse
from kdrv._fuse import is_constant, is_sequence
from kdrv._trace import Tracer
from kdrv._trace_frames import package_of
from kdrv._trace_proxies import Array, Number
from kdrv._trace_recipe import Recipe
from kdrv._trace_refusals import disguised, swallowed
from kdrv.errors import NumbaWarning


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
    may_reuse: bool,
) -> tuple[Recipe, list[Any], bool]:
    """The recipe for this call, its slots, and whether it serves calls like this one too.

    A sparse matrix counts as its dense equivalent, so a function whose branch for one fails may take that for arrays.
    """
    code = getattr(function, "__code__", None)
    file, line = (code.co_filename, code.co_firstlineno) if code else ("<fused>", 1)
    roots, package = [function, *_constants((args, kwargs))], _package_behind(function)

    def attempt(shows_sparse: bool) -> tuple[Recipe, list[Any], bool]:
        tracer = Tracer(leaves, (file, line, 1, line, 1), roots, package, shows_sparse)
        return _trace_once(tracer, function, (args, kwargs), known, may_reuse)

    try:
        return attempt(shows_sparse=True)
    except Exception:
        if any(isinstance(leaf, _sparse.Matrix) for leaf in leaves):
            with contextlib.suppress(Exception):
                return attempt(shows_sparse=False)
        raise


def _trace_once(
    tracer: Tracer,
    function: Callable[..., Any],
    given: tuple[tuple[Any, ...], dict[str, Any]],
    known: dict[str, _kdrv.ArrayFunction],
    may_reuse: bool,
) -> tuple[Recipe, list[Any], bool]:
    args, kwargs = given
    slots = itertools.count()
    try:
        named = zip(args, _parameter_names(function), strict=False)
        positional = [_with_proxies(tracer, value, name, slots) for value, name in named]
        keywords = {name: _with_proxies(tracer, value, name, slots) for name, value in kwargs.items()}
        items: list[Any] = []
        assemble = _assembler(tracer, function(*positional, **keywords), items)
        tracer.captures.require_writes_unseen()
        if refusal := swallowed(tracer.refusals, {None, tracer.package}):
            message = f"a fused function has caught this, which NumPy would not have raised: {refusal}"
            warnings.warn_explicit(message, NumbaWarning, *tracer.origin[:2])
        name = getattr(function, "__name__", "function")
        compiled = tracer.graph.finish(name, tuple(items), tracer.origin, known) if items else None
        sources = tracer.sources()
    except Exception as error:
        tracer.captures.require_writes_unseen()
        if refusal := disguised(error, tracer.refusals, {None, tracer.package}):
            raise refusal from None
        raise
    else:
        # They hold the function's frames, and so its arrays.
        tracer.refusals.clear()
        is_reusable = tracer.captures.settle(may_reuse)
    finally:
        tracer.close()
    outer = tracer.outer()
    steps, matrices = tracer.steps, tracer.matrices
    recipe = Recipe(steps, outer.globals, outer.cells, compiled, sources, matrices, tracer.on_device, assemble)
    return recipe, tracer.slots, is_reusable
