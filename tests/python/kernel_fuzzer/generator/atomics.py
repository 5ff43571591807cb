"""Atomics whose effect is the same in every order."""

import random
from collections.abc import Callable

from ..case import ArrayArgument
from ..reference.arithmetic import F32, F64, I32, I64, U32, U64
from .expressions import Value
from .statements import StatementWriter

WORDS = (I32, I32, I64, U32, U64)


class AtomicWriter(StatementWriter):
    def __init__(self, rng: random.Random):
        super().__init__(rng)
        self.has_atomics = self.chance(0.35) or self.is_tall
        self.totals: list[tuple[ArrayArgument, str]] = []
        """Each array with the one kind of atomic that it takes."""
        self.desk: tuple[ArrayArgument, list[str]] | None = None
        """The counter of tickets, and the lines that mark ticket `{0}` as drawn."""

    def kinds_of_statement(self) -> dict[Callable[[], None], float]:
        weight = self.has_atomics and not self.is_in_function
        own = {self.combine: 7 * weight, self.ticket: 5 * weight, self.on_own_cell: 1 * weight * self.is_inside}
        return super().kinds_of_statement() | own

    def combine(self) -> None:
        if not self.totals or self.chance(0.4):
            dtype = self.pick([*WORDS, F32, F64])
            kinds = ["add"] * 4 + ["max", "min"] + ["and_", "or_", "xor"] * (dtype.kind != "f")
            shape = self.pick([[1], [3], [7], [16], [300], [3, 4]])
            kind = self.pick(kinds + ["inc", "dec"] * (dtype == U32))
            self.totals.append((self.array("total", dtype, shape), kind))
        total, kind = self.pick(self.totals)
        shape = [len(kept) for kept in total.kept][:: -1 if total.is_transposed else 1]
        match self.weighted({"constant": 3, "given": 1, "by block": 1, "any": 4}):
            case "constant":
                index = [str(self.rng.randrange(-extent, extent)) for extent in shape]
            case "given":
                index = [f"{self.parameter('i')} % {extent}" for extent in shape]
            case "by block":
                index = [f"cuda.{self.pick(['blockIdx.x', 'threadIdx.y'])} % {extent}" for extent in shape]
            case _:
                index = [self.position(extent) for extent in shape]
        if kind in ("inc", "dec"):
            amount = "200"
        elif total.dtype.kind == "f":
            # Small whole numbers add up exactly in any grouping.
            amount = f"{total.dtype}({self.integer(0).to(I64)} % 16 - 5)"
        else:
            amount = "1" if self.chance(0.2) else self.integer(1).to(total.dtype).text
        name = self.pick(["add", "add", "sub"]) if kind == "add" else kind
        array = total.name + "[::-1]" * self.chance(0.08)
        self.write(f"cuda.atomic.{name}({array}, ({', '.join(index)}), {amount})")

    def ticket(self) -> None:
        """Whoever draws a ticket marks it in the same way, so one that is drawn twice or never shows."""
        if self.desk is None:
            counter = self.array("counter", self.pick(WORDS), [2], start=self.pick([0, 0, 5]))
            if self.chance(0.5):
                marks = self.array("marks", I32, [61], start=0).name
                lines = [f"cuda.atomic.add({marks}, {{0}} % 61, 1)"]
            else:
                marks = self.array("marks", I32, [self.pick([50, 400])], start=-1).name
                lines = [f"if {{0}} < {marks}.size:", f"    {marks}[{{0}}] = 3 * {{0}}"]
            self.desk = counter, lines
        (counter, lines), ticket = self.desk, self.fresh("ticket")
        amount = self.pick(["1", "1", "2", self.fresh("amount")])
        if not amount.isdigit():
            self.write(f"{amount} = {self.integer(0).to(I64)} & 3")
        head = f"if {self.condition(0)}" if self.chance(0.5) else None
        with self.under(head) if head else self.having():
            self.write(f"{ticket} = int64(cuda.atomic.add({counter.name}, 1, {amount}))")
            if amount == "1":
                self.write(*(line.format(ticket) for line in lines))
            else:
                with self.under(f"for {ticket}_each in range({ticket}, {ticket} + {amount})"):
                    self.write(*(line.format(f"{ticket}_each") for line in lines))

    def on_own_cell(self) -> None:
        """With no other thread at the cell, any atomic has a certain result."""
        field = self.plain_field("y", self.pick(WORDS))
        self.outputs.append(field)
        kind, operands = self.pick(["add", "max", "xor", "exch", "cas"]), [self.integer(0).to(field.dtype)]
        if kind == "cas":
            operands.insert(0, self.element(field) if self.chance(0.5) else Value(f"{field.dtype}(1)", field.dtype))
        call = f"cuda.atomic.{kind}({field.name}, ({', '.join(field.cells[0])}), {', '.join(map(str, operands))})"
        self.absorb(Value(call, field.dtype))
