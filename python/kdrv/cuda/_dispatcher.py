"""What `cuda.jit` makes of a function."""

import functools
import inspect
import operator
import weakref
from collections.abc import Callable, Iterable
from types import FunctionType
from typing import Any, NoReturn

from kdrv import _kdrv, _numba, _resolve, types
from kdrv._report import Report
from kdrv._signatures import Declared, Signature, declare, has_pointers
from kdrv.cuda._conversions import launch_with_pointers
from kdrv.cuda._inspection import ByTypes, DeviceOverload, Inspection, KernelOverload
from kdrv.errors import _DeviceFunctionError

# A block of this size fits a multiprocessor however many registers its threads have.
_FORALL_THREADS = 256


class Dispatcher(Inspection):
    """A kernel, which `kernel[grid, block](args)` launches, or a device function, which kernels call."""

    # Without this, having `__getitem__` would make it look iterable.
    __iter__ = None

    py_func: Any
    """The plain function."""
    specialized: bool
    """Whether it takes one signature only."""
    specializations: dict[tuple[types.Type, ...], "Dispatcher"]
    """What `specialize` has made."""
    extensions: list[Any]
    """Objects whose `prepare_args` may replace each argument of a launch."""

    def __init__(
        self,
        function: Callable[..., Any],
        signatures: list[Declared],
        options: dict[str, Any],
        extensions: Iterable[Any] = (),
        specialized: bool = False,
    ) -> None:
        if not isinstance(function, FunctionType):
            hint = "; it is jitted already" if isinstance(function, Dispatcher) else ""
            raise TypeError(f"cuda.jit takes a Python function, not a `{type(function).__name__}`{hint}")
        self._adopt(function, signatures, options, extensions, specialized)
        self._kdrv_function = _resolve.remember(function, freeze=bool(signatures))
        self._define()

    def _adopt(
        self,
        function: FunctionType,
        signatures: list[Declared],
        options: dict[str, Any],
        extensions: Iterable[Any],
        specialized: bool,
    ) -> None:
        """All that a caller needs. Unpickling does this for each function before it defines any kernel."""
        functools.update_wrapper(self, function, updated=())
        self.py_func = self._kdrv_function = function
        self.specialized, self.specializations = specialized, {}
        self.extensions = list(extensions)
        self._declared = signatures
        # A call is converted to a signature of numbers and arrays. With any richer one, the call decides the types.
        is_plain = all(signature.forms is None for signature in signatures)
        self._kdrv_signatures = tuple(signature.text for signature in signatures if is_plain)
        self._kdrv_options = options
        self._overloads: _kdrv.Overloads | None = None
        self._device_signatures = {given.args: given for given in signatures}
        self._takes_pointers = any(map(has_pointers, signatures))

    def _define(self) -> None:
        if self._kdrv_options.get("device"):
            return
        flat = [(signature.text, signature.forms) for signature in self._declared]
        parameters = _positional_parameters(self.py_func)
        self._overloads = _kdrv.Overloads(weakref.ref(self), self.py_func, parameters, flat, self._kdrv_options)

    @property
    def targetoptions(self) -> dict[str, Any]:
        """A copy of the options that `cuda.jit` was given."""
        return dict(self._kdrv_options)

    @property
    def overloads(self) -> dict[tuple[types.Type, ...], Any]:
        """The function at each signature that has been declared, compiled or launched, by its arguments' types."""
        if self._overloads is None:
            return ByTypes({args: DeviceOverload(self, given) for args, given in self._device_signatures.items()})
        declared = {signature.flat: signature.args for signature in self._declared}
        found = ByTypes()
        for names, forms, compiled in self._overloads.signatures():
            leaves = iter(names)
            args = tuple(types._of_form(form, leaves) for form in forms or [None] * len(names))
            args = declared.get((f"({', '.join(names)})", forms), args)
            found[args] = KernelOverload(self.__name__, args, compiled, self._kdrv_options)
        return found

    @property
    def signatures(self) -> list[tuple[types.Type, ...]]:
        """The keys of `overloads`."""
        return list(self.overloads)

    def compile(self, sig: Signature) -> Any:
        """Type the function at this signature now, and give that overload."""
        declared = declare(sig)
        if known := self.overloads.get(declared.args):
            return known
        if self._declared:
            raise RuntimeError(f"Compilation disabled: `{self.__name__}` takes only the signatures that it declares")
        if self._overloads is None:
            overload = DeviceOverload(self, declared)
            overload._typed()
            self._device_signatures[declared.args] = declared
            return overload
        if has_pointers(declared):
            raise TypeError("a kernel takes a CPointer only by the signature in its decorator")
        self._overloads.add((declared.text, declared.forms))
        return self.overloads[declared.args]

    def compile_device(self, args: Iterable[types.Type], return_type: types.Type | None = None) -> Any:
        """Type it as a device function of these arguments, and give that overload."""
        signature = tuple(args) if return_type is None else types._signature(return_type, *args)
        return self.compile(signature) if self._overloads is None else DeviceOverload(self, declare(signature))

    def specialize(self, *args: Any) -> "Dispatcher":
        """The kernel for the types of these arguments only. An array type may stand for such an array."""
        if self.specialized:
            raise RuntimeError(f"Dispatcher already specialized: `{self.__name__}` takes one signature")
        own = map(_numba.counterpart, args)
        key = tuple(arg if isinstance(arg, types.Array) else types.typeof(arg) for arg in own)
        if key not in self.specializations:
            made = Dispatcher(self.py_func, [declare(key)], self._kdrv_options, self.extensions, specialized=True)
            self.specializations.setdefault(key, made)
        return self.specializations[key]

    def configure(self, griddim: Any, blockdim: Any, stream: Any = 0, sharedmem: int = 0) -> _kdrv.Launcher:
        """The same as `kernel[griddim, blockdim, stream, sharedmem]`."""
        return self[griddim, blockdim, stream, sharedmem]

    def forall(self, ntasks: int, tpb: int = 0, stream: Any = 0, sharedmem: int = 0) -> Callable[..., None]:
        """The kernel with a grid of at least `ntasks` threads, in blocks of `tpb`. It must test `cuda.grid(1)`."""
        ntasks, tpb = operator.index(ntasks), operator.index(tpb)
        if ntasks < 0:
            raise ValueError(f"Can't create ForAll with negative task count: {ntasks}")
        if ntasks == 0:
            return lambda *args: None
        threads = tpb or min(_FORALL_THREADS, KernelOverload._bound(self._kdrv_options))
        return self[-(-ntasks // max(threads, 1)), threads, stream, sharedmem]

    def explain(self) -> str:
        """A report on each variant that has run: what the optimiser did, by source line, and what the kernel costs.

        `kernel[grid, block].explain(*args)` reports on one launch, without making it.
        """
        name = self.__name__
        if self._overloads is None:
            raise TypeError(f"`{name}` is a device function: explain a kernel that calls it")
        report = Report(self._overloads.explain(), "\n\n\n")
        return report or f"`{name}` has not run: launch it, or call {name}[grid, block].explain(*args)"

    def snapshot(self, stage: str, signature: Signature | None = None) -> str:
        """A stage from `simt` to `ptx`, for `sm_90`, with no paths: at `signature`, or at each declared one."""
        self._require_kernel("take a snapshot")
        if signature is None and not self._declared:
            raise TypeError(f"`{self.__name__}` declares no signature, so its snapshot needs one")
        if signature is None:
            overloads = [self.overloads[declared.args] for declared in self._declared]
        else:
            overloads = [self.compile(signature)]
        return "\n".join(overload._compiled.snapshot(stage) for overload in overloads)

    def __getitem__(self, configuration: tuple[Any, ...]) -> _kdrv.Launcher:
        """The kernel with a grid and a block, each an integer or a tuple; then a stream and shared bytes."""
        if self._overloads is None:
            self._refuse_device_function()
        if self.extensions or self._takes_pointers:
            return self._converting(self._overloads.configure(configuration))  # type: ignore[no-any-return]
        return self._overloads.configure(configuration)

    def _converting(self, launch: Any) -> Any:
        if self._takes_pointers:
            launch = functools.partial(launch_with_pointers, launch, self._declared)
        if self.extensions:
            from kdrv.cuda.args import _Extended

            launch = _Extended(launch, self.extensions)
        return launch

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        if self._overloads is None:
            self._refuse_device_function()
        raise ValueError(
            f"the kernel's launch configuration was not specified: write {self.__name__}[blocks, threads](...)"
        )

    def __repr__(self) -> str:
        return f"<kdrv {'device function' if self._overloads is None else 'kernel'} {self.__name__}>"

    def __reduce__(self) -> tuple[Any, ...]:
        from kdrv.cuda import _pickling

        return _pickling.reduce(self)

    def _refuse_device_function(self) -> NoReturn:
        name = self.__name__
        raise _DeviceFunctionError(
            f"Cannot compile a device function as a kernel. `{name}` is a device function: call it from a kernel, or "
            f"run `{name}.py_func` on the host"
        )


CUDADispatcher = Dispatcher


def _positional_parameters(function: FunctionType) -> list[str]:
    return [
        f"*{name}" if parameter.kind is parameter.VAR_POSITIONAL else name
        for name, parameter in inspect.signature(function, follow_wrapped=False).parameters.items()
        if parameter.kind not in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD)
    ]
