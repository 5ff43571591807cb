"""Python functions as PTX, for other programs to launch or to link. No GPU is needed."""

from collections.abc import Callable, Iterator
from functools import cached_property
from types import FunctionType
from typing import Any

from kdrv import _kdrv, _numba, config, types
from kdrv._signatures import Declared, Signature, declare
from kdrv.cuda import _foreign
from kdrv.cuda._jit import checked_options
from kdrv.errors import CompileError, _KernelTypeError

Function = Callable[..., Any]
Capability = tuple[int, int] | tuple[int, int, str]

__all__ = ["compile", "compile_all", "compile_for_current_device", "compile_ptx", "compile_ptx_for_current_device"]


def compile(
    pyfunc: Function,
    sig: Signature,
    debug: bool | None = None,
    lineinfo: bool = False,
    device: bool = True,
    fastmath: bool = False,
    cc: Capability | None = None,
    opt: bool | None = None,
    abi: str = "c",
    abi_info: dict[str, str] | None = None,
    output: str = "ptx",
    forceinline: bool = False,
    launch_bounds: int | tuple[int, ...] | None = None,
) -> tuple[str, Any]:
    """The PTX of a function at one signature, and the type of its result. By default, a device function for C to call.

    `cc` is a compute capability such as `(8, 0)`. `abi_info={"abi_name": NAME}` names the function in the PTX.
    """
    options = {"debug": debug, "lineinfo": lineinfo, "fastmath": fastmath, "opt": opt, "launch_bounds": launch_bounds}
    if forceinline and output != "ltoir":
        raise ValueError("Can only designate forced inlining in LTO-IR: PTX has no way to ask its linker for it")
    code, _, result = _compile(pyfunc, sig, checked_options(options), device, cc, abi, abi_info, output)
    return code, result


def compile_all(
    pyfunc: Function,
    sig: Signature,
    debug: bool | None = None,
    lineinfo: bool = False,
    device: bool = True,
    fastmath: bool = False,
    cc: Capability | None = None,
    opt: bool | None = None,
    abi: str = "c",
    abi_info: dict[str, str] | None = None,
    output: str = "ltoir",
    forceinline: bool = False,
    launch_bounds: int | tuple[int, ...] | None = None,
) -> tuple[list[Any], Any]:
    """Like `compile`, but gives a list: the PTX, and then what its foreign functions link. Pass `output="ptx"`."""
    options = {"debug": debug, "lineinfo": lineinfo, "fastmath": fastmath, "opt": opt, "launch_bounds": launch_bounds}
    code, called, result = _compile(pyfunc, sig, checked_options(options), device, cc, abi, abi_info, output)
    links = dict.fromkeys(link for function in called for link in function._link)
    return [code, *map(_foreign.LinkableCode.from_path_or_obj, links)], result


def compile_ptx(
    pyfunc: Function,
    sig: Signature,
    debug: bool | None = None,
    lineinfo: bool = False,
    device: bool = False,
    fastmath: bool = False,
    cc: Capability | None = None,
    opt: bool | None = None,
    abi: str = "numba",
    abi_info: dict[str, str] | None = None,
    forceinline: bool = False,
    launch_bounds: int | tuple[int, ...] | None = None,
) -> tuple[str, Any]:
    """Like `compile`, but by default for a kernel, or with `device=True` for Numba's calling convention."""
    return compile(
        pyfunc, sig, debug, lineinfo, device, fastmath, cc, opt, abi, abi_info, "ptx", forceinline, launch_bounds
    )


def compile_for_current_device(
    pyfunc: Function,
    sig: Signature,
    debug: bool | None = None,
    lineinfo: bool = False,
    device: bool = True,
    fastmath: bool = False,
    opt: bool | None = None,
    **options: Any,
) -> tuple[str, Any]:
    """`compile`, for the compute capability of the current device."""
    return compile(pyfunc, sig, debug, lineinfo, device, fastmath, _current_capability(), opt, **options)


def compile_ptx_for_current_device(
    pyfunc: Function,
    sig: Signature,
    debug: bool | None = None,
    lineinfo: bool = False,
    device: bool = False,
    fastmath: bool = False,
    opt: bool | None = None,
    **options: Any,
) -> tuple[str, Any]:
    """`compile_ptx`, for the compute capability of the current device."""
    return compile_ptx(pyfunc, sig, debug, lineinfo, device, fastmath, _current_capability(), opt, **options)


def _compile(
    pyfunc: Any,
    sig: Signature,
    options: dict[str, Any],
    device: bool,
    cc: Capability | None,
    abi: str,
    abi_info: dict[str, str] | None,
    output: str,
) -> tuple[str, list[_foreign.ExternFunction], Any]:
    if abi not in ("numba", "c"):
        raise NotImplementedError(f"Unsupported ABI: {abi}; give 'numba' or 'c'")
    if abi == "c" and not device:
        raise NotImplementedError("The C ABI is not supported for kernels: pass abi='numba', or device=True")
    if output not in ("ptx", "ltoir"):
        raise NotImplementedError(f"Unsupported output type: {output}; give 'ptx'")
    function = getattr(pyfunc, "py_func", pyfunc)
    if not isinstance(function, FunctionType):
        raise TypeError(f"only a Python function can be compiled, not a `{type(pyfunc).__name__}`")
    standalone = _Standalone(function, declare(sig), options, abi if device else "kernel")
    if (symbol := (abi_info or {}).get("abi_name")) is not None:
        standalone.symbol = _foreign.checked_name(symbol)
    code, called = standalone.code(cc or config.CUDA_DEFAULT_PTX_CC)
    if output == "ltoir":
        raise NotImplementedError("kdrv does not make LTO-IR: pass output='ptx'")
    return code, called, _numba.like(sig, standalone.result)


def _current_capability() -> tuple[int, int]:
    from kdrv.cuda import get_current_device

    major, minor = get_current_device().compute_capability
    return major, minor


class _Standalone:
    """A function at one signature. `convention` is `kernel`, `numba` or `c`."""

    def __init__(self, function: FunctionType, declared: Declared, options: dict[str, Any], convention: str) -> None:
        self._function, self._declared, self._options, self._convention = function, declared, options, convention
        name = "".join(c if c.isascii() else f"_u{ord(c):04x}" for c in function.__code__.co_name.strip("<>"))
        self.symbol = None if convention == "kernel" else name

    @cached_property
    def typed(self) -> tuple[list[str | None], str]:
        """Of a device function: the numbers that it returns, and its IR."""
        return _kdrv.Exporter(_caller(self._function, None), self._declared.flat, self._options).type_call()

    @cached_property
    def result(self) -> types.Type:
        result = self._declared.result
        if self._convention == "kernel":
            if result not in (None, types.void):
                raise _KernelTypeError(f"a kernel must have void return type, not {result}: pass device=True")
            return types.void
        if result is None:
            numbers = self.typed[0]
            result = types.void if not numbers else types._named(numbers[0]) if numbers[0] and not numbers[1:] else None
        if not isinstance(result, types.Number | types.Boolean | types.NoneType):
            name = self._function.__name__
            raise CompileError(f"to stand alone, `{name}` must return one number or nothing: write others to an array")
        return result

    def code(self, cc: Capability | None, as_llvm: bool = False) -> tuple[str, list[_foreign.ExternFunction]]:
        """The code for this capability or the current one, and the foreign functions that it calls."""
        major, minor, *_ = cc or _current_capability()
        result, function, receiver = self.result, self._function, None
        if self._convention != "kernel":
            # `driver/src/export.rs` knows it by this name.
            receiver = None if result == types.void else _foreign.declare_device("kdrv_result", types.void(result))
            function = _caller(function, receiver)
        arrays = [passing for arg in self._declared.args for passing in _passing(arg)]
        exporter = _kdrv.Exporter(function, self._declared.flat, self._options)
        try:
            code, called = exporter.export(
                10 * major + minor, (self.symbol, self._convention, result.name), arrays, as_llvm
            )
        except CompileError as error:
            if "a kernel cannot return a value" not in str(error).partition("\n")[0]:
                raise
            raise _KernelTypeError(f"a kernel must have void return type: {error}") from None
        return code, [foreign for foreign in called if foreign is not receiver]


def _caller(function: Function, receiver: Any) -> Any:
    """A kernel that calls a device function, and hands its result on."""

    def caller(*arguments: Any) -> None:
        if receiver is None:
            function(*arguments)
        else:
            receiver(function(*arguments))

    return caller


def _passing(arg: types.Type) -> Iterator[tuple[bool, int | None]]:
    """For each array that stands for `arg`: whether Numba passes an array, and the length of an axis that it omits."""
    if isinstance(arg, types._Tuple):
        for item in arg.types:
            yield from _passing(item)
    elif isinstance(arg, types._Pointer):
        yield False, 0  # A negative index then counts from the start.
    elif isinstance(arg, types.Array):
        has_bytes = isinstance(arg.dtype, types._Item) and arg.dtype.dtype.kind not in "mM"
        yield True, arg.dtype.dtype.itemsize if has_bytes else None
    elif isinstance(arg, types.Record):
        yield False, arg.dtype.itemsize
    elif any("[" in leaf for leaf in arg._leaves):
        raise TypeError(f"code that stands alone cannot take a {arg}")
