"""Looking at what a function compiles to: its code at each stage, and what it asks of a GPU."""

from collections.abc import Callable
from functools import cached_property
from typing import IO, Any

from kdrv import _kdrv, _numba, types
from kdrv._signatures import Declared, Signature, declare
from kdrv.errors import _DeviceFunctionError


class ByTypes(dict[tuple[types.Type, ...], Any]):
    """A dictionary by tuples of types, in which Numba's own types find their equals."""

    def __missing__(self, key: Any) -> Any:
        if key in self:
            return self[_own(key)]
        raise KeyError(key)

    def __contains__(self, key: object) -> bool:
        return super().__contains__(_own(key))


def _own(key: Any) -> Any:
    return tuple(map(_numba.counterpart, key)) if isinstance(key, tuple) else key


class KernelOverload:
    """A kernel at one signature. Its figures are those of the general variant, which launches as written."""

    def __init__(self, name: str, args: tuple[types.Type, ...], compiled: _kdrv.Compiled, options: dict[str, Any]):
        self._name, self._compiled, self._options = name, compiled, options
        self.argument_types = args
        self.signature = types.void(*args)

    def max_cooperative_grid_blocks(self, blockdim: int | tuple[int, ...], dynsmemsize: int = 0) -> int:
        """The most blocks of this shape that a launch may have if the kernel synchronises its grid."""
        return self._compiled.max_cooperative_grid_blocks(blockdim, dynsmemsize)

    @property
    def cooperative(self) -> bool:
        """Whether all its blocks must run at once."""
        return self._demands[2]

    @property
    def regs_per_thread(self) -> int:
        """The registers of each thread."""
        return self._usage[0]

    @property
    def local_mem_per_thread(self) -> int:
        """Each thread's bytes of local arrays, spills and stack."""
        return self._usage[1]

    @property
    def shared_mem_per_block(self) -> int:
        """The bytes of its static shared arrays."""
        return self._demands[0]

    @property
    def const_mem_size(self) -> int:
        """The bytes of its constant arrays and strings."""
        return self._demands[1]

    @property
    def max_threads_per_block(self) -> int:
        """The largest block that its registers and its `launch_bounds` allow."""
        # Each of four files of 16,384 registers gives them to whole warps, 8 at a time for each thread.
        warps = 4 * (16384 // (32 * 8 * max(1, -(-self.regs_per_thread // 8))))
        return min(32 * warps, self._bound(self._options))

    def inspect_llvm(self) -> str:
        """The optimised LLVM IR of the general variant, and of the one for the usual launch."""
        return self._compiled.emit("llvm")

    def inspect_asm(self, cc: object = None) -> str:
        """The PTX of the general variant, and of the one for the usual launch, for the current device."""
        return self._compiled.emit("ptx")

    def inspect_sass(self) -> str:
        """The machine code of those. It needs NVIDIA's `ptxas` and `nvdisasm`."""
        return self._compiled.disassemble(False)

    def inspect_sass_cfg(self) -> str:
        """The flow of control in the machine code, for Graphviz."""
        return self._compiled.disassemble(True)

    def _typed(self) -> str:
        return self._compiled.emit("simt")

    @cached_property
    def _demands(self) -> tuple[int, int, bool]:
        return self._compiled.demands()

    @cached_property
    def _usage(self) -> tuple[int, int]:
        return self._compiled.thread_usage()

    @staticmethod
    def _bound(options: dict[str, Any]) -> int:
        bounds = options.get("launch_bounds") or 1024
        return int(bounds[0] if isinstance(bounds, tuple) else bounds)


class DeviceOverload:
    """A device function at one signature, as it would stand alone. In a kernel it is inlined."""

    def __init__(self, dispatcher: Any, declared: Declared) -> None:
        from kdrv.cuda._compile import _Standalone

        self._standalone = _Standalone(dispatcher._kdrv_function, declared, dispatcher._kdrv_options, "numba")
        self.argument_types = declared.args

    @property
    def signature(self) -> Any:
        """Its result and its arguments."""
        return self._standalone.result(*self.argument_types)

    def inspect_llvm(self) -> str:
        """Its optimised LLVM IR."""
        return self._standalone.code(None, as_llvm=True)[0]

    def inspect_asm(self) -> str:
        """Its PTX, in Numba's calling convention."""
        return self._standalone.code(None)[0]

    def _typed(self) -> str:
        return self._standalone.typed[1]


class Inspection:
    """The methods of a dispatcher that answer for one signature or, given none, with a dictionary for all."""

    __name__: str
    specialized: bool
    _kdrv_options: dict[str, Any]

    @property
    def overloads(self) -> dict[tuple[types.Type, ...], Any]:
        raise NotImplementedError

    def inspect_types(self, file: IO[str] | None = None) -> None:
        """Print the typed IR of each overload: the `simt` stage."""
        for args, overload in self.overloads.items():
            print(f"{self.__name__} {args}\n{overload._typed()}", file=file)

    def inspect_llvm(self, signature: Signature | None = None) -> Any:
        """The optimised LLVM IR."""
        return self._ask(signature, lambda overload: overload.inspect_llvm())

    def inspect_asm(self, signature: Signature | None = None) -> Any:
        """The PTX, for the current device."""
        return self._ask(signature, lambda overload: overload.inspect_asm())

    def inspect_lto_ptx(self, signature: Signature | None = None) -> Any:
        """The same as `inspect_asm`, since kdrv optimises nothing at link time."""
        return self.inspect_asm(signature)

    def inspect_sass(self, signature: Signature | None = None) -> Any:
        """The machine code of a kernel. It needs NVIDIA's `ptxas` and `nvdisasm`."""
        self._require_kernel("inspect SASS")
        return self._ask(signature, KernelOverload.inspect_sass)

    def inspect_sass_cfg(self, signature: Signature | None = None) -> Any:
        """The flow of control in a kernel's machine code, for Graphviz."""
        self._require_kernel("inspect the CFG")
        return self._ask(signature, KernelOverload.inspect_sass_cfg)

    def get_regs_per_thread(self, signature: Signature | None = None) -> Any:
        """The registers of each thread."""
        return self._figure(signature, "regs_per_thread")

    def get_local_mem_per_thread(self, signature: Signature | None = None) -> Any:
        """Each thread's bytes of local arrays, spills and stack."""
        return self._figure(signature, "local_mem_per_thread")

    def get_shared_mem_per_block(self, signature: Signature | None = None) -> Any:
        """The bytes of the static shared arrays."""
        return self._figure(signature, "shared_mem_per_block")

    def get_const_mem_size(self, signature: Signature | None = None) -> Any:
        """The bytes of the constant arrays and strings."""
        return self._figure(signature, "const_mem_size")

    def get_max_threads_per_block(self, signature: Signature | None = None) -> Any:
        """The largest block that the registers and `launch_bounds` allow."""
        return self._figure(signature, "max_threads_per_block")

    def _figure(self, signature: Signature | None, name: str) -> Any:
        self._require_kernel("tell the resources")
        if signature is None and self.specialized:
            return getattr(next(iter(self.overloads.values())), name)
        return self._ask(signature, lambda overload: getattr(overload, name))

    def _ask(self, signature: Signature | None, question: Callable[[Any], Any]) -> Any:
        overloads = self.overloads
        if signature is None:
            return ByTypes({args: question(overload) for args, overload in overloads.items()})
        args = declare(signature).args
        if args not in overloads:
            raise KeyError(f"`{self.__name__}` has not been compiled for {args}, only for {list(overloads)}")
        return question(overloads[args])

    def _require_kernel(self, action: str) -> None:
        if self._kdrv_options.get("device"):
            raise _DeviceFunctionError(
                f"Cannot {action} of a device function: ask a kernel that calls `{self.__name__}`"
            )
