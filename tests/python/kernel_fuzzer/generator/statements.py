"""What one thread does by itself. It stores only to its own cells."""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..case import spelling
from ..reference.arithmetic import BOOL, F64, I32, I64, result_type, unified
from .expressions import ExpressionWriter, Value, binary
from .launch import ELEMENTS, FLOATS, INDICES, INTEGERS, Field

MOST_NESTING = 2


class StatementWriter(ExpressionWriter):
    def __init__(self, rng: random.Random):
        super().__init__(rng)
        self.lines: list[str] = []
        self.indent = 0
        self.nesting = 0
        self.ways_out = [] if self.cooperates else ["return"]
        self.declarations: list[str] = []
        self.functions: list[str] = []

    def write(self, *lines: str) -> None:
        self.lines += ["    " * self.indent + line for line in lines]

    @contextmanager
    def under(self, head: str, **state: object) -> Iterator[None]:
        """Writes the body of a compound statement, in which these attributes have other values."""
        self.write(f"{head}:")
        with self.having(indent=self.indent + 1, **state):
            yield

    @contextmanager
    def having(self, **state: object) -> Iterator[None]:
        before = {name: getattr(self, name) for name in state}
        vars(self).update(state)
        yield
        vars(self).update(before)

    def kinds_of_statement(self) -> dict[Callable[[], None], float]:
        nests, has_memory = self.nesting < MOST_NESTING, not self.is_in_function
        seldom = (0.3 if self.is_tidy else 1) * has_memory
        return {
            self.assignment: 4,
            self.leave: 1.2 * bool(self.ways_out),
            self.branch: 2 * nests,
            self.loop: 1.7 * nests,
            self.promotion: 0.7,
            self.store: 4 * self.is_inside,
            self.through_alias: 1.2 * self.is_inside,
            self.channels: 0.8 * (self.is_inside and self.rank < 3),
            self.stencil: 0.8 * self.is_inside,
            self.strided_sum: 1.0 * has_memory * (self.nesting == 0),
            self.window: 0.6 * seldom * nests,
            self.local_array: 0.6 * seldom * (self.nesting == 0),
            self.call: 0.7 * has_memory * (not self.functions),
        }

    def statements(self, most: int) -> None:
        for _ in range(self.rng.randint(1, most)):
            self.weighted(self.kinds_of_statement())()

    def nested(self) -> None:
        with self.having(nesting=self.nesting + 1):
            self.statements(2 if self.chance(0.4) else 1)

    def absorb(self, value: Value) -> None:
        """Makes a variable depend on `value`, and keeps its type."""
        target = self.variable("f" if value.dtype.kind == "f" else "iu")
        if target is None:
            target = self.variable("iu")
            value = Value(f"(int64({value}) if abs({value}) < 1e9 else 7)", I64)
        op = self.pick("+-" if target.dtype.kind == "f" else "++-^")
        if result_type(op, target.dtype, value.dtype) == target.dtype:
            self.write(f"{target} {op}= {value}")
        else:
            self.write(f"{target} = {binary(op, target, value).to(target.dtype)}")

    def assignment(self) -> None:
        target = self.pick(self.variables)
        value = self.number(target.dtype, self.rng.randint(1, 2))
        if self.chance(0.7):
            self.absorb(value)
        else:
            self.write(f"{target} = {value.to(target.dtype)}")

    def promotion(self) -> None:
        """A variable whose type is decided where paths meet."""
        name, first = self.fresh("p"), self.number(self.pick([I64, I64, F64]), 0)
        second = self.number(self.pick([I64, F64]), 0)
        self.write(f"{name} = {first}")
        if self.chance(0.5):
            self.write(f"if {self.index_condition()}:", f"    {name} = {second}")
            dtype = unified(first.dtype, second.dtype)
        else:
            self.write(f"for _ in range({self.pick(self.counters)} % 3):", f"    {name} += {second}")
            dtype = first.dtype
            for _ in range(3):
                dtype = unified(dtype, result_type("+", dtype, second.dtype))
        self.absorb(Value(name, dtype))

    def output(self) -> Field:
        if not self.outputs or self.chance(0.25):
            self.outputs.append(self.field(self.pick(ELEMENTS), is_written=True))
        return self.pick(self.outputs)

    def store(self, field: Field | None = None) -> None:
        field = field or self.output()
        for _ in range(min(len(field.cells), self.pick([1, 1, 2]))):
            op = "" if field.dtype == BOOL else self.pick(["", "", "", "+", "-" if field.dtype.kind == "f" else "^"])
            self.write(f"{self.element(field)} {op}= {self.number(field.dtype, self.rng.randint(0, 2))}")

    def through_alias(self) -> None:
        """A thread must see its own store through another argument."""
        field = self.output()
        alias = self.alias(field)
        cell = self.rng.randrange(len(field.cells))
        written, read = (Field(it.argument, (it.cells[cell],)) for it in self.rng.sample([field, alias], 2))
        if self.chance(0.7):
            self.absorb(self.element(read))
        self.store(written)
        self.absorb(self.element(read))
        if self.chance(0.3):
            self.outputs.append(alias)

    def channels(self) -> None:
        field = self.field(self.pick([*INTEGERS, *FLOATS]), is_written=True, style="channels")
        pixel, name = ", ".join(field.cells[0][:-1]), self.fresh("q")
        if self.chance(0.5):
            with self.under(f"for {name} in range({field.name}.shape[-1])"):
                self.write(f"{field.name}[{pixel}, {name}] += {self.number(field.dtype, 0)}")
        else:
            self.write(f"{name} = {field.name}[{pixel}]")
            self.write(f"{name}[1], {name}[0] = {name}[0] + {name}[-1], {self.number(field.dtype, 0)}")
        self.outputs.append(field)

    def stencil(self) -> None:
        """Neighbours read the same elements. Without its guard, it wraps at the edge."""
        field = self.field(self.pick([*INTEGERS, *FLOATS]), is_written=False, style="halo")
        total = self.element(field)
        for _ in range(self.rng.randint(1, 3)):
            total = binary(self.pick("+-"), total, self.element(field))
        guard = " and ".join(self.pick(["{} >= 1", "0 < {}"]).format(name) for name in INDICES[: self.rank])
        with self.under(f"if {guard}") if self.chance(0.7) else self.having():
            self.absorb(total)

    def leave(self) -> None:
        self.write(f"if {self.condition(1)}:", f"    {self.pick(self.ways_out)}")

    def branch(self) -> None:
        for head in self.pick([["if"], ["if"], ["if", "else"], ["if", "else"], ["if", "elif", "else"]]):
            with self.under(head if head == "else" else f"{head} {self.condition(1)}"):
                self.nested()

    def loop(self) -> None:
        name, own, given = self.fresh("q"), self.pick(self.counters), self.parameter("i")
        counters, jumps = [*self.counters, Value(name, I64)], [*self.ways_out[:1], "break", "continue"]
        if self.chance(0.35):
            start, stop = self.pick([("0", f"{given} % 7"), (f"{own} % 5", "6"), ("-3", f"{own} % 4"), ("1", "9")])
            step = self.pick([f"{name} += 1", f"{name} += 2", f"{name} += {given} % 3 + 1"])
            steps_first = self.chance(0.4)
            self.write(f"{name} = int64({start})")
            # A `continue` would skip a step that comes last.
            ways_out = jumps if steps_first else [way for way in jumps if way != "continue"]
            with self.under(f"while {name} < {stop}", counters=counters, ways_out=ways_out):
                self.write(*[step] * steps_first)
                self.nested()
                self.write(*[step] * (not steps_first))
            if self.chance(0.4):
                self.absorb(Value(name, I64))
            return
        even = ["2", "3", f"{given} % 5", f"5, {given} % 3, -2", f"{2**31 - 2}, {2**31 - 2} + {given} % 5"]
        uneven = [f"{own} % 4", f"{own} % 64, 70, 32", f"{own}, {own} + 3", f"{own} % 3, -2, -1"]
        bounds = self.pick(even if self.is_tidy else even + uneven)
        if self.chance(0.1):
            bounds, counters[-1] = f"int32({own} % 3), int32(4)", Value(name, I32)
        with self.under(f"for {name} in range({bounds})", counters=counters, ways_out=jumps):
            self.nested()
        if self.chance(0.1):
            with self.under("else"):
                self.assignment()

    def strided_sum(self) -> None:
        table, name = self.table(self.pick(["iu", "f"]) if self.variable("f") else "iu"), self.fresh("q")
        start, step = self.pick([("cuda.grid(1)", "cuda.gridsize(1)")] * 4 + [("cuda.threadIdx.x", "cuda.blockDim.x")])
        if self.block[0] < 8:
            step = "cuda.gridsize(1)"
        is_for = self.chance(0.7)
        if not is_for:
            self.write(f"{name} = int64({start})")
        stop = f"{table.name}.size"
        with self.under(f"for {name} in range({start}, {stop}, {step})" if is_for else f"while {name} < {stop}"):
            self.absorb(Value(f"{table.name}[{name}]", table.dtype))
            self.write(*[f"{name} += {step}"] * (not is_for))

    def window(self) -> None:
        """A slice whose bounds wrap and clamp."""
        table, name, first = self.table("iu"), self.fresh("w"), self.fresh("first")
        self.write(f"{first} = {self.index()}")
        cut = self.pick(["{0}:{0} + 3", "{0}:{0} + 5:2", "{0} + 2:{0}:-1", "-4:{0}", "{0} % 4::-1"]).format(first)
        self.write(f"{name} = {table.name}[{cut}]")
        if self.chance(0.5):
            with self.under(f"for {name}_item in {name}"):
                self.absorb(Value(f"{name}_item", table.dtype))
        else:
            self.absorb(Value(f"(int64({name}[{self.pick([0, -1])}]) + len({name}) if {name}.size > 0 else -1)", I64))

    def local_array(self) -> None:
        name, dtype, length = self.fresh("own"), self.pick([*INTEGERS, *FLOATS]), self.rng.randint(1, 5)
        self.declarations.append(f"{name} = cuda.local.array({length}, {spelling(dtype)})")
        counter = Value(self.fresh("q"), I64)
        with self.under(f"for {counter} in range({length})", counters=[*self.counters, counter]):
            self.write(f"{name}[{counter}] = {self.number(dtype, 0)} + {counter}")
        if self.chance(0.6):
            self.write(f"{name}[{self.position(length)}] += {self.number(dtype, 0)}")
        self.absorb(Value(f"{name}[{self.position(length) if self.chance(0.7) else -1}]", dtype))

    def call(self) -> None:
        """A device function, which takes an array or only numbers and may return from anywhere."""
        name, passed = self.fresh("helper"), self.integer(0)
        table = self.table("iu") if self.chance(0.4) else None
        parameter, at = Value("u", passed.dtype), Value("at", I64)
        scope = {"variables": [parameter], "counters": [at], "ways_out": ["return u"], "is_inside": False}
        with self.having(lines=[], indent=0, nesting=1, is_in_function=True, **scope):
            with self.under(f"def {name}(u, at{', source' * bool(table)})"):
                if table:
                    self.absorb(Value("source[at % len(source)]", table.dtype))
                self.statements(2)
                self.write(f"return {self.integer(1).to(passed.dtype)}")
            self.functions += self.lines
        extra = f", {table.name}{self.pick(['', '[::-1]', '[::2]'])}" if table else ""
        for _ in range(self.pick([1, 1, 2])):
            self.absorb(Value(f"{name}({passed}, {self.index().to(I64)}{extra})", passed.dtype))
