"""Words a refusal in terms of what the user wrote."""

import itertools
import sys
from types import FrameType
from typing import Any

import numpy as np

from kdrv import _sparse
from kdrv._trace_frames import Stack, instructions_from, package_of
from kdrv.cuda._bodies import Applied

UNTRACED_TARGET = "make it from an argument, as with `np.zeros_like(x)`, or write `t = t + x` for `t += x`"
OWN_UFUNC = "call it outside the fused function, or write its body with NumPy's functions"

_SHIFTED = "with `m = x.max(axis, keepdims=True)`, write "
_INSTEAD = {
    "scipy.special.logsumexp": "write `np.logaddexp.reduce(x, axis)`",
    "scipy.special.softmax": _SHIFTED + "`np.exp(x - m) / np.exp(x - m).sum(axis, keepdims=True)`",
    "scipy.special.log_softmax": _SHIFTED + "`x - m - np.log(np.exp(x - m).sum(axis, keepdims=True))`",
}
# The names of the exceptions by which a handler catches a refusal on purpose.
_REFUSALS = {"CompileError", "TypingError", "NumbaError", "Error"}


def of_values(stack: Stack, advice: str) -> str:
    """The message for taking the values of a traced array."""
    if stack.own and instructions_from(stack.own[-1])[0].opname in ("STORE_SUBSCR", "STORE_SLICE"):
        return f"a fused function cannot store traced values in a plain NumPy array: {UNTRACED_TARGET}"
    return f"this needs an array's values, which a fused function does not have while it is traced: {advice}"


def for_conversion(dtype: Any) -> str:
    """What to write in place of making a NumPy array or scalar of a traced array."""
    if dtype is None:
        return "write `x` for `np.asarray(x)`, and `x.copy()` for `np.array(x)`"
    name = f"np.{np.dtype(dtype).name}"
    return f"write `x.astype({name})` for `{name}(x)` or `np.asarray(x, {name})`"


def name_callee(error: Exception, stack: Stack) -> None:
    """If a refusal arose inside a library, makes it name the function that the user called."""
    frames = stack.called()
    if not frames:
        return
    first, newline, rest = str(error).partition("\n")
    owner = _owner(frames[0])
    if issubclass(type(owner), Applied):
        first = f"`{owner.__name__}` runs a kernel of its own, so it cannot take a traced array: {OWN_UFUNC}"
    elif frames := list(itertools.takewhile(lambda frame: package_of(frame.f_globals) != "kdrv", frames)):
        name = next(filter(None, map(_public_name, frames)), None) or _name(frames[0])
        if _sparse.is_sparse(owner) and not name.endswith(".__init__"):
            first = f"`{name}` of a matrix from outside cannot take a traced array: pass the matrix as an argument"
        else:
            advice = _INSTEAD.get(name, "write its work with NumPy's functions, or call it outside")
            first = f"`{name}` is not supported in a fused function: {advice}"
            rest += f"\nnote: inside it, {str(error).splitlines()[0].partition(': ')[0]}"
    error.args = (first + newline + rest,)


def _owner(frame: FrameType) -> Any:
    return frame.f_locals.get("self") if frame.f_code.co_varnames[:1] == ("self",) else None


def _name(frame: FrameType) -> str:
    return f"{frame.f_globals.get('__name__')}.{frame.f_code.co_name}"


def _public_name(frame: FrameType) -> str | None:
    """That of a frame's function, unless it has none, as a decorator's wrapper has not."""
    name = frame.f_code.co_name
    if (owner := _owner(frame)) is not None:
        return f"{type(owner).__name__}.{name}"
    parts = str(frame.f_globals.get("__name__")).split(".")
    modules = (".".join(parts[: count + 1]) for count in range(len(parts)))
    return next((f"{one}.{name}" for one in modules if name in getattr(sys.modules.get(one), "__dict__", ())), None)


def swallowed(refusals: list[Exception], own: set[str | None]) -> Exception | None:
    """One that the user's code took for an error of NumPy's, and so went a way that it would not have."""
    for error in refusals:
        if (frame := _catcher(error, own)) and not _REFUSALS & set(frame.f_code.co_names):
            return error
    return None


def disguised(error: Exception, refusals: list[Exception], own: set[str | None]) -> Exception | None:
    """The refusal that a library has turned into this error."""
    cause = error.__cause__ or error.__context__
    return next((one for one in refusals if one is cause and not _catcher(one, own)), None)


def _catcher(error: Exception, own: set[str | None]) -> FrameType | None:
    """The frame that caught it, if that is the user's."""
    frame = error.__traceback__ and error.__traceback__.tb_frame
    return frame if frame and package_of(frame.f_globals) in own else None
