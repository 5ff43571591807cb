"""What the threads of a block do together. `t` is a thread's number in its block, and `tx`, `ty` its column and row.

A step that shares memory ends with a barrier, after which the memory is free again.
"""

import random

import numpy as np

from ..reference.arithmetic import BOOL, F32, F64, I16, I32, I64, U8
from .atomics import AtomicWriter
from .expressions import Value

BARRIER = "cuda.syncthreads()"
FULL = "0xFFFFFFFF"


class CooperationWriter(AtomicWriter):
    def __init__(self, rng: random.Random):
        super().__init__(rng)
        self.shared_bytes = 0
        self.width = self.block[0] if self.block[0] < self.block_size else self.pick([8, 16, 32])
        self.height = -(-self.block_size // self.width)

    def guarded(self) -> None:
        raise NotImplementedError

    def name_places(self) -> None:
        x, y, z = self.block
        if x == self.block_size:
            self.write("t = int64(cuda.threadIdx.x)", f"tx, ty = t % {self.width}, t // {self.width}")
        else:
            row = f"cuda.threadIdx.y + {y} * cuda.threadIdx.z" if z > 1 else "int64(cuda.threadIdx.y)"
            self.write(f"tx, ty = int64(cuda.threadIdx.x), {row}", f"t = tx + {x} * ty")
        self.counters += [Value("t", I64), Value("tx", I64)]

    def steps(self, most: int) -> None:
        for _ in range(self.rng.randint(1, most)):
            kinds = {self.line: 2, self.tile: 4.5, self.tree: 1, self.tally: 0.7, self.in_warp: 3, self.vote: 0.4}
            kinds |= {self.through_global: 0.5, self.even_control: 1.5 * (self.nesting == 0)}
            self.weighted(kinds)()
            if self.chance(0.3):
                self.guarded() if self.chance(0.5) else self.statements(1)

    def shared(self, shape: int | tuple[int, int], dtype: np.dtype | None = None) -> Value:
        name, dtype = self.fresh("shared"), dtype or self.pick([I32, I32, I64, I16, U8, F32, F32, F64])
        if isinstance(shape, int) and not self.shared_bytes and self.chance(0.15):
            self.shared_bytes, shape = shape * dtype.itemsize, 0
        self.declarations.append(f"{name} = cuda.shared.array({shape}, {dtype})")
        return Value(name, dtype)

    def own_value(self, dtype: np.dtype) -> str:
        return f"{self.variable('fiu' if dtype.kind == 'f' else 'iu')} + {self.pick(['t', self.number(dtype, 0)])}"

    def exchange(self, array: Value, written: str, read: str) -> None:
        self.write(f"{array}[{written}] = {self.own_value(array.dtype)}", BARRIER)
        self.absorb(Value(f"{array}[{read}]", array.dtype))
        self.write(BARRIER)

    def line(self) -> None:
        size = self.block_size
        read = self.pick([self.position(size), f"{size - 1} - t", "t // 2", "t - 1", "0", f"(t + 1) % {size}"])
        self.exchange(self.shared(size), self.pick(["t", "t", f"{size - 1} - t", "-1 - t"]), read)

    def tile(self) -> None:
        """Written down its columns, so that padding pays."""
        width, height = self.width, self.height
        if width * height != self.block_size:
            return self.line()
        row = self.pick([height, 16, 32, 32]) if height <= 16 else height
        tile = self.shared((width, row))
        if self.chance(0.25):
            counter = self.fresh("q")
            self.write(f"{tile}[tx, ty] = {self.own_value(tile.dtype)}", BARRIER)
            with self.under(f"for {counter} in range({height})"):
                self.absorb(Value(f"{tile}[tx, {counter}]", tile.dtype))
            return self.write(BARRIER)
        reads = [f"t // {height}, t % {height}", f"-1 - tx, {height - 1 - row}", f"{self.position(width)}, ty"]
        self.exchange(tile, "tx, ty", self.pick([*reads, f"tx, ty - {tile}.shape[1]", "tx][0"]))

    def tree(self) -> None:
        size, line, half = self.block_size, self.shared(self.block_size), self.fresh("half")
        self.write(f"{line}[t] = {self.own_value(line.dtype)}", f"{half} = {1 << (size - 1).bit_length() - 1}")
        with self.under(f"while {half} > 0"):
            self.write(BARRIER, f"if t < {half} and t + {half} < {size}:", f"    {line}[t] += {line}[t + {half}]")
            self.write(self.pick([f"{half} //= 2", f"{half} >>= 1"]))
        self.write(BARRIER)
        self.absorb(Value(f"{line}[0]", line.dtype))
        self.write(BARRIER)

    def tally(self) -> None:
        tally = self.shared(4, self.pick([I32, I64]))
        self.write("if t < 4:", f"    {tally}[t] = 0", BARRIER)
        index, amount = self.pick(["0", "t % 4", self.position(4)]), self.integer(0).to(tally.dtype)
        self.write(f"cuda.atomic.{self.pick(['add', 'add', 'max', 'xor'])}({tally}, {index}, {amount})", BARRIER)
        self.absorb(Value(f"{tally}[t % 4]", tally.dtype))
        self.write(BARRIER)

    def through_global(self) -> None:
        """No load of an argument may be carried across a barrier."""
        x, y, z = self.grid
        array = self.array("scratch", self.pick([I32, I64, F32]), [x * y * z, self.block_size])
        row = f"cuda.blockIdx.x + {x} * (cuda.blockIdx.y + {y} * cuda.blockIdx.z)" if y * z > 1 else "cuda.blockIdx.x"
        self.absorb(Value(f"{array.name}[{row}, -1 - t]", array.dtype))
        self.write(BARRIER)
        self.exchange(Value(array.name, array.dtype), f"{row}, t", f"{row}, -1 - t")

    def vote(self) -> None:
        self.absorb(Value(f"cuda.syncthreads_{self.pick(['count', 'and', 'or'])}(int32({self.condition(0)}))", I32))

    def in_warp(self) -> None:
        is_whole = self.block_size % 32 == 0
        guards = {(None, FULL): 5, ("t // 32 == 1", FULL): 1, (f"t // 32 != {self.parameter('i')} % 2", FULL): 1}
        guard, mask = self.weighted(guards | {("t % 32 < 16", "0xFFFF"): is_whole})
        kinds = {"shuffle": 5 * is_whole, "vote": 2, "match": 0.5, "lane": 0.5, "memory": is_whole and mask == FULL}
        with self.under(f"if {guard}") if guard else self.having():
            match self.weighted(kinds):
                case "shuffle":
                    value = self.pick(self.variables)
                    value = value if value.dtype in (I32, I64, F32, F64) else value.to(self.pick([I32, I64]))
                    kind = self.pick(["", "_xor", "_up"] + ["_down"] * 2 * (mask == FULL))
                    lanes = 32 if mask == FULL else 16
                    by = self.rng.randrange(lanes) if self.chance(0.7) else f"int32({self.index()} % {lanes})"
                    result = Value(f"cuda.shfl{kind}_sync({mask}, {value}, {by})", value.dtype)
                case "vote":
                    kind = self.pick(["ballot", "ballot", "any", "all", "eq"])
                    result = Value(f"cuda.{kind}_sync({mask}, {self.condition(0)})", I32 if kind == "ballot" else BOOL)
                case "match":
                    result = Value(f"cuda.match_any_sync({mask}, {self.integer(0).to(I64)} & 3)", I32)
                case "lane":
                    result = Value("cuda.laneid", I32)
                case _:
                    line = self.shared(self.block_size)
                    self.write(f"{line}[t] = {self.own_value(line.dtype)}", "cuda.syncwarp()")
                    result = Value(f"{line}[t ^ {self.rng.randint(1, 31)}]", line.dtype)
            # A name keeps the operation out of any expression that only some lanes evaluate.
            name = self.fresh("got")
            self.write(f"{name} = {result}", *["cuda.syncwarp()"] * result.text.startswith("shared"))
            self.absorb(Value(name, result.dtype))

    def even_control(self) -> None:
        """A branch or a loop that a block takes as one, though blocks may differ."""
        name, given = self.fresh("q"), self.parameter("i")
        match self.pick(["for", "for", "while", "if", "return"]):
            case "for":
                head = f"for {name} in range({self.pick(['2', f'{given} % 3', 'cuda.blockIdx.x, 3, cuda.gridDim.x'])})"
            case "while":
                self.write(f"{name} = 1")
                head = f"while {name} < 3 + cuda.blockIdx.x"
            case "if":
                head = self.pick([f"if cuda.blockIdx.x % 2 == {given} % 2", f"if {self.table('iu').name}[0] < {given}"])
            case _:
                return self.write("if cuda.blockIdx.x == 1:", "    return")
        with self.under(head, nesting=1):
            self.steps(1)
            self.write(*[f"{name} *= 2"] * head.startswith("while"))
