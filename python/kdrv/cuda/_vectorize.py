"""`vectorize`: a function of scalars, applied to each element of arrays."""

import inspect
import warnings
from collections.abc import Callable, Hashable, Iterable
from typing import Any, overload

import numpy as np

from kdrv import _numba
from kdrv._signatures import Declared, Signature, declare
from kdrv.cuda._bodies import Applied, Body, core_of
from kdrv.cuda._dispatcher import Dispatcher
from kdrv.cuda._operands import Operand, result, spelt
from kdrv.types import Array, Type, _Signature

Function = Callable[..., Any]

# The options of `cuda.jit` that mean something here.
_OPTIONS = ("boundscheck", "cache", "fastmath", "fma", "literals", "pipeline", "shared_memory_carveout")


class UFunc(Applied):
    """What `vectorize` makes of a function."""

    def __init__(self, core: Dispatcher) -> None:
        self._define(core)

    def _define(self, core: Dispatcher, *details: Any) -> None:
        super()._define(core)
        for declared in core._declared:
            if any(isinstance(ty, Array) for ty in (*declared.args, declared.result)):
                raise TypeError(f"`vectorize` takes signatures of scalars: use `guvectorize` for {declared.text}")
            body = self._returning(self._typed(declared))
            self._bodies[body.parameters] = body
        # How many inputs it takes. It is empty if any number will do.
        self._counts = set(map(len, self._bodies)) or _counts_of(core.py_func)

    def __call__(self, *args: Any, out: Any = None, stream: Any = 0, **unknown: Any) -> Any:
        """Apply it to arrays and scalars, which are broadcast. The result is on the device if any argument is."""
        warn_of_keywords(unknown)
        if len(args) - 1 in self._counts and len(args) not in self._counts:
            if out is not None:
                raise TypeError("cannot specify argument 'out' as both positional and keyword")
            args, out = args[:-1], args[-1]
        inputs = [Operand(arg) for arg in args]
        if out is None:
            return self._run(inputs, None, stream)
        if isinstance(out, tuple) and len(out) == 1:
            (out,) = out
        given = Operand.output(out)
        if (target := _fitted(given, inputs)) is not None:
            self._run(inputs, target, stream)
        elif given.device is None:
            np.copyto(out, self._run(inputs, None, stream))
        else:
            given.view().setitem(..., self._run(inputs, None, stream), stream)
        return given.returned(out)

    def _run(self, inputs: list[Operand], target: Operand | None, stream: Any) -> Any:
        """Gives the result, unless that goes to `target`."""
        on_device = None if target is None else target.device
        key = *[each.kind for each in inputs], None if target is None else (target.dtype, on_device is None)
        function, body, dtype = self._calls.get(key) or self._plan(key, inputs, target)
        if on_device is not None:
            for each in inputs:
                each.detach_from(on_device, stream, allows_same=True)
        passed = [each.converted(wanted, 1) for each, wanted in zip(inputs, body.parameters, strict=True)]
        if target is not None and on_device is not None:
            function.call((*passed, target.passed, *body.captured), stream)
            return None
        made = result(function.call((*passed, *body.captured), stream)[0], dtype, stream)
        if target is None:
            return made if any(each.device is not None for each in inputs) else made.copy_to_host()
        if target.dtype == dtype:
            made.copy_to_host(target.passed, stream)
        else:
            np.copyto(target.passed, made.copy_to_host())
        return None

    def reduce(self, arg: Any, stream: Any = 0) -> Any:
        """Combine the elements of an array with one axis, in any order and grouping, and give a scalar of its dtype."""
        array = Operand(arg)
        if array.rank != 1:
            raise ValueError(f"`{self.__name__}.reduce` must use 1d array, and this one has the shape {array.shape}")
        if array.shape == (0,):
            raise TypeError("Reduction on an empty array.")
        key = "reduce", array.dtype
        if (function := self._calls.get(key)) is None:
            function = self._calls[key] = self._choose([array, array]).native.reduction([], False)
        return result(function.call((array.passed,), stream)[0], array.dtype, stream).copy_to_host()[()]

    def _plan(self, key: Hashable, inputs: list[Operand], target: Operand | None) -> tuple[Any, Body, np.dtype[Any]]:
        body = self._choose(inputs)
        dtype = body.result
        assert dtype is not None
        if target is not None and target.dtype != dtype and not _converts(dtype, target.dtype):
            raise TypeError(f"`{self.__name__}` gives {dtype}, which an output of {target.dtype} cannot hold")
        out = None if target is None or target.device is None else target.dtype
        ranks = [each.rank_as(wanted, 1) for each, wanted in zip(inputs, body.parameters, strict=True)]
        return self._calls.setdefault(key, (body.native.map(ranks, out), body, dtype))  # type: ignore[no-any-return]

    def _choose(self, inputs: list[Operand]) -> Body:
        """Arrays must have a signature's own types. Scalars are converted, unless one signature has theirs too."""
        given = tuple(each.dtype for each in inputs)
        if self._counts and len(given) not in self._counts:
            counts = " or ".join(map(str, sorted(self._counts)))
            raise TypeError(f"`{self.__name__}` takes {counts} argument{'s' * (counts != '1')}, not {len(given)}")
        if not self._core._declared or given in self._bodies:
            return self._returning(self._body_for(given))
        counted = (body for body in self._bodies.values() if len(body.parameters) == len(given))
        fitting = [body for body in counted if all(map(_suits, inputs, body.parameters))]
        if len(fitting) == 1:
            return fitting[0]
        problem, advice = ("No matching version", "arrays are not converted")
        if fitting:
            problem, advice = ("ambiguous signature", "give the scalars NumPy's types")
        raise TypeError(
            f"{problem} of `{self.__name__}` for ({spelt(inputs)}): it takes {self._signatures()}; {advice}"
        )

    def _returning(self, body: Body) -> Body:
        if body.result is None:
            raise TypeError(f"`{self.__name__}` must return a value to be vectorized")
        return body


def _counts_of(function: Function) -> set[int]:
    if function.__code__.co_flags & inspect.CO_VARARGS:
        return set()
    most = function.__code__.co_argcount
    return set(range(most - len(function.__defaults__ or ()), most + 1))


def _converts(source: np.dtype[Any], target: np.dtype[Any]) -> bool:
    """Whether both are numbers, and no imaginary part is lost. A time is stored as an integer, but is not one."""
    return all(own.kind not in "mMOSU" and not own.names for own in (source, target)) and (
        source.kind != "c" or target.kind == "c"
    )


def _suits(given: Operand, dtype: np.dtype[Any]) -> bool:
    if given.rank is not None:
        return given.dtype == dtype
    # An integer beyond 64 bits has no dtype of numbers.
    own = np.dtype(int) if given.dtype == object else given.dtype
    return _converts(own, dtype) or np.can_cast(own, dtype, "same_kind")


def _fitted(target: Operand, inputs: list[Operand]) -> Operand | None:
    """The output in the shape of the result, or `None` if the result must be broadcast to it.

    As in Numba, a scalar has one axis, and any contiguous shape of the right size will do.
    """
    shapes = {each.shape for each in inputs if each.rank is not None}
    if shapes == {target.shape} and target.shape:
        return target
    shape = np.broadcast_shapes(*shapes, *[(1,) for each in inputs if each.rank is None])
    if shape == target.shape:
        return target
    if (reshaped := target.reshaped(shape)) is not None:
        return reshaped
    pairs = zip(reversed(shape), reversed(target.shape), strict=False)
    if len(shape) > len(target.shape) or any(own not in (1, other) for own, other in pairs):
        raise ValueError(f"output shape mismatch: the result has the shape {shape}, and the output {target.shape}")
    return None


def warn_of_keywords(unknown: dict[str, Any]) -> None:
    if unknown:
        warnings.warn(f"unrecognized keywords: {', '.join(unknown)}", stacklevel=3)


def declare_all(given: Any) -> list[Declared]:
    """One signature, or any number of them. A tuple of types is one."""
    own = _numba.counterpart(given)
    is_types = isinstance(own, tuple) and any(isinstance(_numba.counterpart(item), Type) for item in own)
    is_one = is_types or isinstance(own, str | _Signature) or not isinstance(own, Iterable)
    return [declare(signature) for signature in ([own] if is_one else own)]


def split_options(options: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """Those for the compiler, and the names of those that mean nothing."""
    rest = dict(options)
    if (target := rest.pop("target", "cuda")) != "cuda":
        raise ValueError(f"Unsupported target: {target}. kdrv compiles for target='cuda' only")
    if (identity := rest.pop("identity", None)) not in (None, 0, 1, "reorderable"):
        raise ValueError(f"Invalid identity value {identity!r}: give 0, 1, None or 'reorderable'")
    return {name: rest.pop(name) for name in _OPTIONS if name in rest}, [name for name in rest if name != "nopython"]


@overload
def vectorize(
    ftylist_or_function: Signature | Iterable[Signature] = (), target: str = "cuda", **options: Any
) -> Callable[[Function], UFunc]: ...
@overload
def vectorize(ftylist_or_function: Function, target: str = "cuda", **options: Any) -> UFunc: ...
def vectorize(ftylist_or_function: Any = (), target: str = "cuda", **options: Any) -> Any:
    """Make a function of scalars a ufunc that runs on the GPU: `@vectorize(["float32(float32, float32)"])`.

    With no signatures, it is compiled for the types of each call's arguments.
    """
    known, unknown = split_options(options | {"target": target})
    if unknown:
        raise KeyError(f"Unrecognized options for `vectorize`: {', '.join(unknown)}")
    if "nopython" in options:
        warnings.warn("nopython kwarg for cuda target is redundant", RuntimeWarning, stacklevel=2)
    if callable(ftylist_or_function) and not isinstance(_numba.counterpart(ftylist_or_function), Type):
        return UFunc(core_of(ftylist_or_function, [], known))
    signatures = declare_all(ftylist_or_function)
    return lambda function: UFunc(core_of(function, signatures, known))
