"""A whole kernel: its indices, its guard, its work, and the stores that show its variables."""

import ast
import random
import re
from collections.abc import Iterator
from contextlib import contextmanager

from ..case import Case
from ..reference.arithmetic import I32, I64
from .cooperation import BARRIER, CooperationWriter
from .expressions import Value
from .launch import FLOATS, INDICES, INTEGERS


class KernelWriter(CooperationWriter):
    def __init__(self, rng: random.Random):
        super().__init__(rng)
        self.out = self.plain_field("out", self.pick(INTEGERS))

    def case(self) -> Case:
        self.name_position()
        if self.cooperates:
            self.name_places()
            self.declare_variables()
            self.steps(2)
            if self.chance(0.08):
                # Threads that have returned do not count at a barrier.
                self.write(f"if {self.index_condition()}:", "    return", BARRIER)
            with self.within_fields():
                self.show_variables()
        else:
            with self.within_fields():
                self.declare_variables()
                self.statements(3)
                self.show_variables()
        body = ast.unparse(ast.parse("\n".join(self.declarations + self.lines)))
        words = set(re.findall(r"\w+", body))
        arguments = [argument for argument in self.arguments if argument.name in words]
        self.rng.shuffle(arguments)
        return Case("\n".join(self.functions), body, tuple(arguments), self.grid, self.block, self.shared_bytes)

    def name_position(self) -> None:
        if self.chance(0.7):
            return self.write(f"{', '.join(INDICES[: self.rank])} = cuda.grid({self.rank})")
        for name, axis in zip(INDICES[: self.rank], "xyz", strict=False):
            terms = [f"cuda.blockIdx.{axis} * cuda.blockDim.{axis}", f"cuda.threadIdx.{axis}"]
            self.write(f"{name} = {' + '.join(self.rng.sample(terms, 2))}")

    def extent(self, axis: int) -> str:
        if self.chance(0.25):
            return self.scalar("n", self.pick([I32, I64]), self.extents[axis])
        if self.rank == 1 and self.chance(0.7):
            return self.pick([f"{self.out.name}.size", f"len({self.out.name})"])
        return f"{self.out.name}.shape[{self.order.index(axis)}]"

    @contextmanager
    def within_fields(self) -> Iterator[None]:
        """What is written here runs only for positions that the fields have."""
        axes = [it for it in range(self.strides, self.rank) if self.extents[it] < self.total[it] or self.chance(0.6)]
        bounds = [(INDICES[axis], self.extent(axis)) for axis in axes]
        with self.having(is_inside=True, indent=self.indent, ways_out=self.ways_out):
            if bounds and not self.cooperates and self.chance(0.4):
                self.write(f"if {' or '.join(f'{name} >= {bound}' for name, bound in bounds)}:", "    return")
            elif bounds:
                form = self.pick(["{0} < {1}"] * 4 + ["{1} > {0}", "{0} <= {1} - 1", "{0} + 1 <= {1}"])
                self.write(f"if {' and '.join(form.format(*bound) for bound in bounds)}:")
                self.indent += 1
            if not self.strides:
                yield
            elif self.chance(0.7):
                head = f"for i in range(cuda.grid(1), {self.extent(0)}, cuda.gridsize(1))"
                with self.under(head, ways_out=["return", "continue", "break"]):
                    yield
            else:
                with self.under(f"while i < {self.extent(0)}"):
                    yield
                    self.write("i += cuda.gridsize(1)")

    def guarded(self) -> None:
        with self.within_fields():
            self.statements(1)

    def declare_variables(self) -> None:
        types = [self.pick([I64, I64, I64, *INTEGERS])]
        types += [self.pick(INTEGERS)] * self.chance(0.25) + [self.pick(FLOATS)] * self.chance(0.4)
        for name, dtype in zip("abc", types, strict=False):
            value = self.loaded("f" if dtype.kind == "f" else "iu") if self.chance(0.7) else self.index()
            self.write(f"{name} = {value.to(dtype)}")
            self.variables.append(Value(name, dtype))

    def show_variables(self) -> None:
        integers = " ^ ".join(variable.text for variable in self.variables if variable.dtype.kind != "f")
        if self.out.dtype.itemsize < 8 and self.chance(0.5):
            # So that the high bits show too.
            integers = f"({integers}) % 251"
        self.write(f"{self.element(self.out)} = {integers}")
        if real := self.variable("f"):
            self.write(f"{self.element(self.plain_field('out', self.pick([real.dtype, *FLOATS])))} = {real}")
