"""The `cuda.jit` decorator."""

import functools
import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any, NoReturn, overload

from kdrv import _kdrv, _resolve
from kdrv._signatures import Declared, Signature, declare
from kdrv.cuda._foreign import links_of
from kdrv.types import _named, Type

Function = Callable[..., Any]


class Overload:
    """A kernel at one signature."""

    def __init__(self, overloads: _kdrv.Overloads, position: int) -> None:
        self._overloads = overloads
        self._position = position

    def max_cooperative_grid_blocks(self, blockdim: int | tuple[int, ...], dynsmemsize: int = 0) -> int:
        """The most blocks of this shape that a launch may have if the kernel synchronises its grid."""
        return self._overloads.max_cooperative_grid_blocks(self._position, blockdim, dynsmemsize)


class Dispatcher:
    """A kernel, which `kernel[grid, block](args)` launches, or a device function, which kernels call."""

    __name__: str
    # Without this, having `__getitem__` would make it look iterable.
    __iter__ = None

    def __init__(self, function: Function, signatures: list[Declared], options: dict[str, Any]) -> None:
        if not isinstance(function, FunctionType):
            hint = "; it is jitted already" if isinstance(function, Dispatcher) else ""
            raise TypeError(f"cuda.jit takes a Python function, not a `{type(function).__name__}`{hint}")
        functools.update_wrapper(self, function, updated=())
        self.py_func = function
        self._declared = signatures
        # A call is converted to a signature of numbers and arrays. With any richer one, the call decides the types.
        is_plain = all(signature.forms is None for signature in signatures)
        self._kdrv_signatures = tuple(signature.text for signature in signatures if is_plain)
        self._kdrv_options = options
        self._kdrv_function = _resolve.remember(function, freeze=bool(signatures))
        self._overloads = None
        if not options.get("device"):
            flat = [(signature.text, signature.forms) for signature in signatures]
            self._overloads = _kdrv.Overloads(function, _positional_parameters(function), flat, options)

    @property
    def overloads(self) -> dict[tuple[Type, ...], Overload]:
        """The kernel at each signature that has been declared or launched, by the types of its arguments."""
        if self._overloads is None:
            return {}
        declared = {position: signature.args for position, signature in enumerate(self._declared) if signature.forms}
        return {
            declared.get(position) or tuple(map(_named, names)): Overload(self._overloads, position)
            for position, names in enumerate(self._overloads.signatures())
        }

    def explain(self) -> str:
        """A report on each variant that has run: what the optimiser did, by source line, and what the kernel costs.

        `kernel[grid, block].explain(*args)` reports on one launch, without making it.
        """
        name = self.__name__
        if self._overloads is None:
            raise TypeError(f"`{name}` is a device function: explain a kernel that calls it")
        reports = self._overloads.explain()
        return "\n\n\n".join(reports) or f"`{name}` has not run: launch it, or call {name}[grid, block].explain(*args)"

    def __getitem__(self, configuration: tuple[Any, ...]) -> _kdrv.Launcher:
        """The kernel with a grid and a block, each an integer or a tuple; then a stream and shared bytes."""
        if self._overloads is None:
            self._refuse_device_function()
        return self._overloads.configure(configuration)

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        if self._overloads is None:
            self._refuse_device_function()
        raise ValueError(f"a kernel needs a launch configuration: {self.__name__}[blocks, threads](...)")

    def __repr__(self) -> str:
        return f"<kdrv {'device function' if self._overloads is None else 'kernel'} {self.__name__}>"

    def _refuse_device_function(self) -> NoReturn:
        name = self.__name__
        raise TypeError(f"`{name}` is a device function: call it from a kernel, or run `{name}.py_func` on the host")


@overload
def jit(func_or_sig: Signature | list[Signature] | None = None, **options: Any) -> Callable[[Function], Dispatcher]: ...
@overload
def jit(func_or_sig: Function, **options: Any) -> Dispatcher: ...
def jit(func_or_sig: Any = None, **options: Any) -> Any:
    """Make a function a kernel or, with `device=True`, a device function.

    With no signature, a kernel is compiled for the types of each launch's arguments. With one, or a list of them, it is
    checked at once and takes only those types: `@cuda.jit("void(float32, float32[:])")`.

    The options include `fastmath`, `fma`, `debug`, `boundscheck`, `link`, `opt` and `pipeline`.
    """
    if "link" in options:
        options["link"] = links_of(options["link"])
    _kdrv.check_options(options)
    if callable(func_or_sig) and not isinstance(func_or_sig, Type):
        return Dispatcher(func_or_sig, [], options)
    given = [] if func_or_sig is None else func_or_sig if isinstance(func_or_sig, list) else [func_or_sig]
    signatures = [declare(signature) for signature in given]
    return lambda function: Dispatcher(function, signatures, options)


def _positional_parameters(function: FunctionType) -> list[str]:
    return [
        f"*{name}" if parameter.kind is parameter.VAR_POSITIONAL else name
        for name, parameter in inspect.signature(function, follow_wrapped=False).parameters.items()
        if parameter.kind not in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD)
    ]
