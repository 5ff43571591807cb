"""Arrays and their views. An access that is out of range, races or reads what nothing wrote is undefined."""

from dataclasses import dataclass, replace

import numpy as np

from .arithmetic import I64, require

READ, WRITE, ATOMIC = range(3)
CONFLICTS = {READ: (WRITE, ATOMIC), WRITE: (READ, WRITE, ATOMIC), ATOMIC: (READ, WRITE)}
BLOCK, WARP = 0, 1
NOBODY, SEVERAL = -1, -2

ATOMICS = {
    "add": lambda old, value: old + value,
    "sub": lambda old, value: old - value,
    "max": max,
    "min": min,
    "and_": lambda old, value: old & value,
    "or_": lambda old, value: old | value,
    "xor": lambda old, value: old ^ value,
    "inc": lambda old, value: 0 if old >= value else old + old.dtype.type(1),
    "dec": lambda old, value: value if old == 0 or old > value else old - old.dtype.type(1),
    "exch": lambda old, value: value,
    "cas": lambda old, expected, value: value if old == expected else old,
}


class Memory:
    def __init__(self, cells: np.ndarray, is_set: bool):
        self.cells = cells
        self.is_set = np.full(cells.size, is_set)
        self.users: dict[int, np.ndarray] = {}
        """By kind of access, for each cell: the block that made one, the warp that has since the block's last barrier,
        and the thread that has since that warp last met."""

    def touch(self, kind: int, cells: np.ndarray, groups: np.ndarray) -> None:
        require(kind == WRITE or self.is_set[cells].all(), "a read of what nothing wrote")
        self.is_set[cells] = True
        if kind not in self.users:
            self.users[kind] = np.full((self.cells.size, 3), NOBODY)
        users = self.users[kind]
        earlier = users[cells]
        users[cells] = groups
        rows, levels = np.nonzero((users[cells] != groups) | (earlier != NOBODY) & (earlier != groups))
        users[cells[rows], levels] = SEVERAL
        for other in CONFLICTS[kind]:
            if other in self.users:
                others = self.users[other][cells]
                require(np.all((others == NOBODY) | (others == groups)), "a race")

    def meet(self, level: int, members: np.ndarray) -> None:
        """These blocks, or these warps, have each synchronised."""
        for users in self.users.values():
            users[np.isin(users[:, level], members), level + 1 :] = NOBODY


@dataclass(frozen=True)
class View:
    """Each thread has its own start and shape. The start and the strides count elements."""

    memory: Memory
    dtype: np.dtype
    start: np.ndarray
    shape: tuple[np.ndarray, ...]
    strides: tuple[int, ...]

    def transposed(self) -> "View":
        return replace(self, shape=self.shape[::-1], strides=self.strides[::-1])

    def select(self, items: list[np.ndarray | slice], active: np.ndarray) -> "View":
        require(len(items) <= len(self.shape), "too many indices")
        start, shape, strides = self.start, [], []
        for item, extent, stride in zip(items, self.shape, self.strides, strict=False):
            if isinstance(item, slice):
                first, length = clamped(item, extent)
                shape.append(length)
                strides.append(stride * item.step)
            else:
                require(item.dtype.kind in "iu", f"an index of {item.dtype}")
                first = np.where(item < 0, item.astype(I64) + extent, item.astype(I64))
                require(np.all((first >= 0) & (first < extent) | ~active), "an index out of range")
            start = start + first * stride
        rest = len(items)
        return View(self.memory, self.dtype, start, (*shape, *self.shape[rest:]), (*strides, *self.strides[rest:]))

    def access(self, kind: int, active: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The memory at this view's type, and the cell of each active thread."""
        require(not self.shape, "an array in place of a number")
        cells = self.start[active]
        if cells.size:
            self.memory.touch(kind, cells, groups[active])
        return self.memory.cells.view(self.dtype), cells


def clamped(cut: slice, extent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first position of a slice, and its length."""
    low, high = (0 * extent, extent) if cut.step > 0 else (0 * extent - 1, extent - 1)

    def bound(given: np.ndarray | None, default: np.ndarray) -> np.ndarray:
        if given is None:
            return default
        require(given.dtype.kind == "i", f"a slice by {given.dtype}")
        return np.clip(np.where(given < 0, given + extent, given), low, high)

    first, last = (low, high) if cut.step > 0 else (high, low)
    first, last = bound(cut.start, first), bound(cut.stop, last)
    return first, np.maximum(-((first - last) // cut.step), 0)
