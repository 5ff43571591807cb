"""`guvectorize`: a function of the last axes of arrays, applied for each index of the others."""

import math
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from kdrv import _kdrv, config, types
from kdrv._signatures import Signature
from kdrv.cuda._bodies import Applied, Body, Dtypes, core_of
from kdrv.cuda._dispatcher import Dispatcher
from kdrv.cuda._memory import to_device
from kdrv.cuda._operands import Operand, is_number, result, spelt
from kdrv.cuda._vectorize import Function, declare_all, split_options, warn_of_keywords
from kdrv.errors import NumbaPerformanceWarning

# A row is one thread's work. Fewer than so many blocks of so many leave most of a GPU idle.
_ENOUGH_BLOCKS = _BLOCK_ROWS = 128


class GUFunc(Applied):
    """What `guvectorize` makes of a function."""

    def __init__(self, core: Dispatcher, layout: str) -> None:
        self._define(core, layout)

    def _define(self, core: Dispatcher, *details: Any) -> None:
        super()._define(core, *details)
        (self._layout,), self._has_warned = details, False
        self._input_ranks, self._output_ranks = _kdrv.core_ranks(self._layout)
        for declared in core._declared:
            if declared.result not in (None, types.void):
                raise TypeError(
                    f"guvectorized functions cannot return values: a signature of `{self.__name__}` specifies "
                    f"{declared.result} return type"
                )
            body = self._typed(declared)
            body.native.check(self._layout)
            self._bodies[body.parameters[: len(self._input_ranks)]] = body

    def __call__(self, *args: Any, out: Any = None, stream: Any = 0, **unknown: Any) -> Any:
        """Apply it to the inputs. Outputs may follow those, or be `out`; new ones are on the device if any input is."""
        warn_of_keywords(unknown)
        count = len(self._input_ranks)
        given = self._outputs_among(args, out)
        inputs, originals = [Operand(arg) for arg in args[:count]], [Operand.output(each) for each in given]
        outputs = self._fitted(originals, inputs)
        key = *[each.kind for each in inputs], *[each.kind for each in outputs]
        function, body = self._calls.get(key) or self._plan(key, inputs, outputs)
        operands = inputs + outputs
        for at in body.contiguous:
            if at < len(operands):
                operands[at] = self._with_contiguous_cores(operands[at], at)
        inputs = operands[:count]
        targets = [
            Operand(to_device(each.passed, stream)) if each.device is None else each for each in operands[count:]
        ]
        for target in outputs:
            if target.device is not None:
                for each in inputs:
                    each.detach_from(target.device, stream, allows_same=False)
        passed = [each.converted(wanted, 0) for each, wanted in zip(inputs, body.parameters, strict=False)]
        made = function.call((*passed, *[target.passed for target in targets], *body.captured), stream)
        if outputs:
            for each, target in zip(outputs, targets, strict=True):
                if each.device is None:
                    target.passed.copy_to_host(each.passed, stream)
            results = list(map(Operand.returned, originals, given))
        else:
            results = [result(array, dtype, stream) for array, dtype in zip(made, body.parameters[count:], strict=True)]
            if all(each.device is None for each in inputs):
                results = [array.copy_to_host() for array in results]
        if config.CUDA_LOW_OCCUPANCY_WARNINGS and not (self._has_warned or config.DISABLE_PERFORMANCE_WARNINGS):
            self._warn_if_small(results[0].shape)
        return results[0] if len(results) == 1 else tuple(results)

    def _outputs_among(self, args: tuple[Any, ...], out: Any) -> tuple[Any, ...]:
        inputs, outputs = len(self._input_ranks), len(self._output_ranks)
        if out is not None and len(args) > inputs:
            raise ValueError("cannot specify argument 'out' as both positional and keyword")
        if len(args) not in (inputs, inputs + outputs):
            few, all_, got = (f"{n} positional argument{'s' * (n != 1)}" for n in (inputs, inputs + outputs, len(args)))
            raise TypeError(f"This gufunc accepts {few} (its inputs) or {all_} (its outputs too). Got {got}.")
        given = args[inputs:] if out is None else out if isinstance(out, tuple) else (out,)
        if out is not None and len(given) != outputs:
            raise ValueError(f"`{self.__name__}` has {outputs} outputs: `out` must be a tuple of as many arrays")
        return given

    def _fitted(self, outputs: list[Operand], inputs: list[Operand]) -> list[Operand]:
        """The outputs with as many axes as the results. As in Numba, a contiguous one may have others."""
        spare = [len(each.shape) - rank for each, rank in zip(inputs, self._input_ranks, strict=True)]
        if min(spare) < 0:
            number = spare.index(min(spare)) + 1
            raise ValueError(f"arg #{number}: insufficient inner dimension for the layout {self._layout}")

        def fitted(output: Operand, rank: int) -> Operand:
            if (own := len(output.shape) - rank) == max(spare):
                return output
            outer = np.broadcast_shapes(*[each.shape[:count] for each, count in zip(inputs, spare, strict=True)])
            if own < 0 or (reshaped := output.reshaped(outer + output.shape[own:])) is None:
                wanted = f"{outer}, and then {rank} for its core"
                raise ValueError(f"output shape mismatch: {output.shape} should have the axes {wanted}")
            return reshaped

        return list(map(fitted, outputs, self._output_ranks))

    def _with_contiguous_cores(self, operand: Operand, position: int) -> Operand:
        if operand.device is None:
            return operand if operand.rank is None else Operand(np.asarray(operand.passed, order="C"))
        step, rank = operand.dtype.itemsize, [*self._input_ranks, *self._output_ranks][position]
        for extent, stride in list(zip(operand.shape, operand.device.strides, strict=True))[::-1][:rank]:
            if extent > 1 and stride != step and 0 not in operand.shape:
                problem = f"a device array with the strides {operand.device.strides}"
                raise TypeError(f"arg #{position + 1} of `{self.__name__}` is declared contiguous, and is {problem}")
            step *= extent
        return operand

    def _plan(self, key: tuple[Any, ...], inputs: list[Operand], outputs: list[Operand]) -> tuple[Any, Body]:
        body = self._bodies[self._choose(inputs)]
        for each, dtype in zip(inputs, body.parameters, strict=False):
            if each.device is not None and each.dtype != dtype:
                problem = f"a device array of {each.dtype}, which does not support .astype()"
                raise TypeError(f"`{self.__name__}` needs {dtype} for {problem}")
        for each, dtype in zip(outputs, body.parameters[len(inputs) :], strict=False):
            if each.dtype != dtype:
                raise TypeError(f"`{self.__name__}` gives {dtype} for these inputs, and the output holds {each.dtype}")
        ranks = [each.rank_as(dtype, 0) for each, dtype in zip(inputs, body.parameters, strict=False)]
        planned = self._calls[key] = body.native.apply(self._layout, ranks, bool(outputs)), body
        return planned

    def _choose(self, inputs: list[Operand]) -> Dtypes:
        """The inputs' own types; else the first that are no wider, as in Numba; else the first that hold them."""
        rules: list[Callable[[Operand, np.dtype[Any]], bool]] = [
            lambda each, dtype: each.dtype == dtype,
            lambda each, dtype: is_number(dtype) == is_number(each.dtype) and np.can_cast(dtype, each.dtype),
            lambda each, dtype: np.can_cast(each.dtype, dtype, "same_kind" if each.rank is None else "safe"),
        ]
        for rule in rules:
            for dtypes in self._bodies:
                if all(map(rule, inputs, dtypes)):
                    return dtypes
        raise TypeError(
            f"no matching signature of `{self.__name__}` for ({spelt(inputs)}): it takes {self._signatures()}"
        )

    def _warn_if_small(self, first_output: tuple[int, ...]) -> None:
        rows = math.prod(first_output[: len(first_output) - self._output_ranks[0]])
        if 0 < (blocks := -(-rows // _BLOCK_ROWS)) < _ENOUGH_BLOCKS:
            message = f"Grid size {blocks} will likely result in GPU under-utilization due to low occupancy"
            warnings.warn(NumbaPerformanceWarning(f"{message}: a gufunc has a thread for each row."), stacklevel=3)
            self._has_warned = True


def guvectorize(
    ftylist: Signature | Iterable[Signature], signature: str | None = None, **options: Any
) -> Callable[[Function], GUFunc]:
    """Make a function a generalised ufunc on the GPU: `@guvectorize(["void(float32[:], float32[:])"], "(n)->()")`.

    The layout `signature` names the axes that the function sees of each input and output. It writes its outputs.
    """
    known, unknown = split_options(options)
    if not options.get("nopython", True):
        raise TypeError("nopython flag must be True")
    if unknown := [name for name in unknown if name != "writable_args" or options[name]]:
        raise TypeError(f"The following target options are not supported: {', '.join(map(repr, unknown))}")
    if not isinstance(signature, str) or not (signatures := declare_all(ftylist)):
        raise TypeError('guvectorize takes a list of signatures, and then a layout such as "(n)->()"')
    return lambda function: GUFunc(core_of(function, signatures, known), signature)
