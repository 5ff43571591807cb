"""Chooses the shape of a launch, and makes its arguments as the kernel comes to need them."""

import itertools
import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from ..case import ArrayArgument, Buffer, ScalarArgument
from ..reference.arithmetic import BOOL, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64

T = TypeVar("T")

INTEGERS = (I8, I16, I32, I32, I64, I64, U8, U16, U32, U64)
FLOATS = (F32, F32, F64)
ELEMENTS = (*INTEGERS, *FLOATS, F32, BOOL)
INDICES = "ijk"
"""The variables that hold a thread's position along x, y and z."""

FREE_BLOCKS = {
    1: [(1,), (7,), (8,), (32,), (32,), (33,), (48,), (64,), (64,), (100,), (128,)],
    2: [(8, 4), (16, 2), (5, 3), (32, 2), (2, 16), (4, 8), (33, 2), (1, 12)],
    3: [(4, 2, 2), (8, 2, 3), (3, 3, 2), (2, 1, 8), (16, 2, 1)],
}
COOPERATING_BLOCKS = {
    1: [(64,)] * 7 + [(128,)] * 4 + [(96,), (96,), (32,), (40,), (40,), (256,)],
    2: [(16, 4), (16, 8), (32, 2), (32, 4), (8, 8), (48, 2), (10, 5), (8, 16)],
    3: [(8, 4, 2), (4, 4, 4), (32, 1, 2), (5, 3, 3)],
}
MOST_THREADS = 400


@dataclass(frozen=True)
class Field:
    """An array with elements for each position. A thread may use `cells`, which if it is written are its alone."""

    argument: ArrayArgument
    cells: tuple[tuple[str, ...], ...]

    @property
    def name(self) -> str:
        return self.argument.name

    @property
    def dtype(self) -> np.dtype:
        return self.argument.dtype


class Launch:
    def __init__(self, rng: random.Random):
        self.rng = rng
        self.cooperates = self.chance(0.33)
        self.is_tidy = self.chance(0.5)
        """Arrays are aligned and contiguous, and branches are on indices, so that accesses can merge."""
        self.strides = not self.cooperates and self.chance(0.15)
        """A thread goes along x in a grid-stride loop."""
        self.rank = self.pick([1, 1, 1, 1, 1, 2, 2, 2, 3])
        self.block = (*self.pick((COOPERATING_BLOCKS if self.cooperates else FREE_BLOCKS)[self.rank]), 1, 1)[:3]
        self.block_size = math.prod(self.block)
        grid = [1, 1, 1]
        for axis in range(self.rank):
            room = MOST_THREADS // (4 if self.strides else 1) // (self.block_size * math.prod(grid))
            grid[axis] = rng.randint(1, max(1, min(room, 9 if self.rank == 1 else 3)))
        self.is_tall = self.rank == 2 and not self.cooperates and not self.strides and self.chance(0.04)
        """It has so many rows that a capped grid must loop over them."""
        if self.is_tall:
            self.block, self.block_size, grid = (2, 64, 1), 128, [1, rng.randint(65, 70), 1]
        self.grid = tuple(grid)
        self.total = [self.grid[axis] * self.block[axis] for axis in range(self.rank)]
        self.extents = [max(1, total - self.pick([0, 0, 1, 2, 3, 5, total // 3])) for total in self.total]
        if self.strides:
            self.extents[0] = rng.randint(1, self.total[0] * self.pick([2, 5, 10]))
        self.order = list(reversed(range(self.rank)))
        """The axis of the launch that each axis of an array follows."""
        if self.chance(0.3) and not self.is_tall:
            rng.shuffle(self.order)
        self.arguments: list[ArrayArgument | ScalarArgument] = []
        self.numbers = itertools.count()

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def pick(self, choices: Sequence[T]) -> T:
        return self.rng.choice(choices)

    def weighted(self, choices: dict[T, float]) -> T:
        return self.rng.choices(list(choices), list(choices.values()))[0]

    def fresh(self, stem: str) -> str:
        return f"{stem}{next(self.numbers)}"

    def scalar(self, stem: str, dtype: np.dtype, value: float) -> str:
        self.arguments.append(ScalarArgument(self.fresh(stem), dtype.type(value)))
        return self.arguments[-1].name

    def buffer(self, name: str, dtype: np.dtype, shape: list[int]) -> Buffer:
        """Floats are few quarters, so that a product of two is exact."""
        period, step = self.pick([2, 7, 101, 251, 251]), self.pick([1, 37, 59])
        least = self.pick([0, -(period // 2)])
        scale = 0.25 if dtype.kind == "f" else self.pick([1, 1, 1, 259, 17_000_023, 2**33 + 1])
        return Buffer(f"{name}_all", dtype, tuple(shape), step, 3 if dtype == BOOL else period, least, scale)

    def array(self, stem: str, dtype: np.dtype, shape: list[int], start: int | None = None) -> ArrayArgument:
        """A view of a new buffer, which has the same value everywhere if `start` is given."""
        name, is_plain = self.fresh(stem), self.chance(0.92 if self.is_tidy else 0.4)
        is_transposed = len(shape) > 1 and not is_plain and self.chance(0.25)
        kept, lengths = [], []
        for extent in reversed(shape) if is_transposed else shape:
            step = 1 if is_plain else self.pick([1, 1, 1, 1, -1, -1, 2, -3 if len(shape) == 1 else 1])
            skipped = 0 if is_plain else self.pick([0, 1, 1, 2, 3])
            positions = range(skipped, skipped + (extent - 1) * abs(step) + 1, abs(step))
            kept.append(positions if step > 0 else positions[::-1])
            lengths.append(positions.stop + self.pick([0, 0, 2]))
        if is_plain and len(shape) > 1:
            # Rows start on 16 bytes, unless they are a few channels.
            row = -2 if shape[-1] <= 4 else -1
            lengths[-1] = shape[-1]
            lengths[row] += -lengths[row] % (16 // dtype.itemsize)
        buffer = self.buffer(name, dtype, lengths)
        if start is not None:
            buffer = Buffer(buffer.name, dtype, buffer.shape, least=start)
        self.arguments.append(ArrayArgument(name, dtype, buffer, tuple(kept), is_transposed))
        return self.arguments[-1]

    def plain_field(self, stem: str, dtype: np.dtype) -> Field:
        shape = [self.extents[axis] for axis in self.order]
        return Field(self.array(stem, dtype, shape), (tuple(INDICES[axis] for axis in self.order),))

    def field(self, dtype: np.dtype, is_written: bool, style: str | None = None) -> Field:
        stem, shape = "y" if is_written else "x", [self.extents[axis] for axis in self.order]
        names = [INDICES[axis] for axis in self.order]
        choices, last = [[name] for name in names], names[-1]
        odd = 0.2 if self.is_tidy else 1
        styles = {"plain": 4, "channels": self.rank < 3, "halo": 3 * (not is_written), "flat": self.rank == 2}
        styles |= {"descending": odd, "pairs": odd, "repeated": odd * (not is_written)}
        match style or self.weighted(styles):
            case "channels":
                shape.append(self.rng.randint(2, 5))
                choices.append([*map(str, range(shape[-1])), "-1"])
            case "halo":
                shape = [extent + 2 for extent in shape]
                choices = [[name, name, f"{name} + 1", f"{name} + 2", f"{name} - 1"] for name in names]
            case "flat":
                width = shape[1] + self.pick([0, 1, -shape[1] % 16])
                text = self.pick([str(width), self.scalar("width", self.pick([I32, I64]), width)])
                shape, choices = [shape[0] * width], [[f"{names[0]} * {text} + {last}"]]
            case "descending":
                choices[-1] = [f"{shape[-1] - 1} - {last}", f"-1 - {last}", f"~{last}"]
            case "pairs":
                shape[-1] *= 2
                choices[-1] = [f"2 * {last}", f"2 * {last} + 1"]
            case "repeated":
                choices[-1] = [f"{last} // 2", f"({last} - 3) // 4", f"{last} % 4", f"{last} & -2", f"{last} >> 1"]
                shape[-1] += 4
        return Field(self.array(stem, dtype, shape), tuple(itertools.product(*choices)))

    def alias(self, field: Field) -> Field:
        """Another argument through which each thread reaches the same cells as through `field`."""
        argument, cells = replace(field.argument, name=self.fresh("z")), field.cells
        match self.pick(["same", "same", "reversed", "transposed", "retyped"]):
            case "reversed":
                argument = replace(argument, kept=tuple(kept[::-1] for kept in argument.kept))
                cells = tuple(tuple(f"-1 - ({index})" for index in cell) for cell in cells)
            case "transposed" if len(argument.kept) > 1:
                argument = replace(argument, is_transposed=not argument.is_transposed)
                cells = tuple(cell[::-1] for cell in cells)
            case "retyped" if len(argument.kept) == 1 and argument.dtype.kind in "iu":
                kind = "u" if argument.dtype.kind == "i" else "i"
                argument = replace(argument, dtype=np.dtype(f"{kind}{argument.dtype.itemsize}"))
        self.arguments.append(argument)
        return Field(argument, cells)
