"""A kernel and one launch of it, and their text as a module and as a fixture."""

import ast
import math
import re
import textwrap
from dataclasses import dataclass

import numpy as np

TYPE_NAMES = "boolean float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64".split()
BODY = "    "


def spelling(dtype: np.dtype) -> str:
    return "boolean" if dtype.kind == "b" else dtype.name


@dataclass(frozen=True)
class Buffer:
    """An allocation in C order, whose element `e` starts as `((e * step + 1) % period + least) * scale`."""

    name: str
    dtype: np.dtype
    shape: tuple[int, ...]
    step: int = 0
    period: int = 1
    least: int = 0
    scale: float = 1

    def contents(self) -> np.ndarray:
        ramp = (np.arange(math.prod(self.shape)) * self.step + 1) % self.period + self.least
        return (ramp * self.scale).astype(self.dtype).reshape(self.shape)

    def script(self) -> str:
        flat = " + ".join(f"{math.prod(self.shape[axis + 1 :]) * self.step} * {'ijk'[axis]}" for axis in self.axes())
        value = f"(({flat} + 1) % {self.period} + {self.least}) * {self.scale}"
        return f"{self.name} = array({spelling(self.dtype)}, {self.shape}, {spelling(self.dtype)}({value}))"

    def axes(self) -> range:
        return range(len(self.shape))


@dataclass(frozen=True)
class ArrayArgument:
    """A view of a buffer: the positions that it keeps of each axis. `dtype` has the size of the buffer's."""

    name: str
    dtype: np.dtype
    buffer: Buffer
    kept: tuple[range, ...]
    is_transposed: bool = False

    def slices(self) -> tuple[slice, ...]:
        return tuple(slice(kept.start, kept.stop if kept.stop >= 0 else None, kept.step) for kept in self.kept)

    def view_of(self, contents: np.ndarray) -> tuple[np.ndarray, int]:
        """The view, and the bytes before its first element."""
        view = contents.view(self.dtype)[self.slices()]
        return view.T if self.is_transposed else view, view.ctypes.data - contents.ctypes.data

    def is_whole(self) -> bool:
        return self.kept == tuple(map(range, self.buffer.shape)) and not self.is_transposed

    def declared(self) -> str:
        axes = [":"] * (len(self.kept) - 1) + ["::1" if self.is_whole() else ":"]
        return f"{spelling(self.dtype)}[{', '.join(axes)}]"

    def script(self) -> str:
        text = self.buffer.name + (f".view({self.dtype})" if self.dtype != self.buffer.dtype else "")
        cuts = ", ".join(f"{cut.start}:{'' if cut.stop is None else cut.stop}:{cut.step}" for cut in self.slices())
        return text if self.is_whole() else f"{text}[{cuts}]{'.T' * self.is_transposed}"


@dataclass(frozen=True)
class ScalarArgument:
    name: str
    value: np.generic

    def declared(self) -> str:
        return spelling(self.value.dtype)

    def script(self) -> str:
        return f"{self.declared()}({self.value})"


@dataclass(frozen=True)
class Case:
    functions: str
    """The source of the device functions, without decorators."""
    body: str
    """The kernel's statements, not indented."""
    arguments: tuple[ArrayArgument | ScalarArgument, ...]
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    shared_bytes: int = 0

    def buffers(self) -> list[Buffer]:
        return list(dict.fromkeys(it.buffer for it in self.arguments if isinstance(it, ArrayArgument)))

    def signature(self) -> str:
        return f"void({', '.join(argument.declared() for argument in self.arguments)})"

    def module(self, package: str = "kdrv", options: str = "") -> str:
        parts = [f"@cuda.jit(device=True)\n{ast.unparse(function)}" for function in ast.parse(self.functions).body]
        head = f"def kernel({', '.join(argument.name for argument in self.arguments)}):"
        parts.append(f'@cuda.jit("{self.signature()}"{options})\n{head}\n{textwrap.indent(self.body, BODY)}')
        words = set(re.findall(r"\w+", re.sub(r'"void.*"', "", "\n".join(parts))))
        imports = "import math\n\n" * ("math" in words)
        imports += f"from {package} import {', '.join(['cuda', *(name for name in TYPE_NAMES if name in words)])}"
        return "\n\n\n".join([imports, *parts]) + "\n"

    def fixture(self, expected: dict[str, np.ndarray]) -> str:
        script = [buffer.script() for buffer in self.buffers()]
        arguments = ", ".join(argument.script() for argument in self.arguments)
        script.append(f"kernel[{self.grid}, {self.block}, 0, {self.shared_bytes}]({arguments})")
        for buffer in self.buffers():
            values = expected[buffer.name]
            if values.tobytes() == buffer.contents().tobytes():
                script.append(f"expect({buffer.name}, {buffer.name}[{', '.join('ijk'[: values.ndim])}])")
            else:
                script.append(f"expect({buffer.name}, {values.ravel().tolist()})")
        lines = [line for statement in script for line in textwrap.wrap(statement, 117, subsequent_indent=BODY)]
        return self.module() + "\n\n" + "".join(f"#: {line}\n" for line in lines)
