"""Where each thread of a launch is, and what the lanes of a warp do together."""

import math

import numpy as np

from .arithmetic import F32, F64, I32, I64, U32, require

WARP = 32
SOURCE_LANES = {
    "shfl_sync": lambda lane, by: by,
    "shfl_up_sync": lambda lane, by: np.where(lane - by < 0, lane, lane - by),
    "shfl_down_sync": lambda lane, by: np.where(lane + by >= WARP, lane, lane + by),
    "shfl_xor_sync": lambda lane, by: lane ^ by,
}


class Threads:
    def __init__(self, grid: tuple[int, int, int], block: tuple[int, int, int]):
        size = math.prod(block)
        self.count = size * math.prod(grid)
        self.number = np.arange(self.count)
        self.block, place = np.divmod(self.number, size)
        self.warp, self.lane = self.block * -(-size // WARP) + place // WARP, place % WARP
        self.groups = np.stack([self.block, self.warp, self.number], axis=1)
        """For each thread: its block, its warp and itself."""
        self.alive = np.ones(self.count, bool)

        in_block, in_grid = np.unravel_index(place, block, "F"), np.unravel_index(self.block, grid, "F")
        self.position = tuple(in_grid[axis] * block[axis] + in_block[axis] for axis in range(3))
        self.total = tuple(np.full(self.count, grid[axis] * block[axis]) for axis in range(3))
        self.registers = {"cuda.laneid": self.lane.astype(I32)}
        for name, values in {"threadIdx": in_block, "blockIdx": in_grid, "blockDim": block, "gridDim": grid}.items():
            for axis, value in zip("xyz", values, strict=True):
                self.registers[f"cuda.{name}.{axis}"] = np.full(self.count, value, I32)

    def total_by(self, groups: np.ndarray, values: np.ndarray) -> np.ndarray:
        """For each thread, the sum over its group."""
        return np.bincount(groups, values)[groups].astype(I64)

    def require_together(self, groups: np.ndarray, active: np.ndarray, named: np.ndarray) -> None:
        is_reached = self.total_by(groups, active) > 0
        require(np.array_equal(active, is_reached & named & self.alive), "not all threads arrive")

    def barrier(self, name: str, active: np.ndarray, *predicate: np.ndarray) -> np.ndarray | None:
        self.require_together(self.block, active, self.alive)
        if name == "syncthreads":
            return None
        count = self.total_by(self.block, active & (predicate[0].astype(I32) != 0))
        results = {"count": count, "or": count > 0, "and": count == self.total_by(self.block, active)}
        return results[name.removeprefix("syncthreads_")].astype(I32)

    def in_warp(self, name: str, active: np.ndarray, mask: np.ndarray, *values: np.ndarray) -> np.ndarray | None:
        self.require_together(self.warp, active, (mask >> self.lane) & 1 == 1)
        if name == "syncwarp":
            require(np.all(mask == 0xFFFFFFFF), "`syncwarp` of some lanes")
            return None
        value = values[0]
        if name in SOURCE_LANES:
            require(value.dtype in (I32, I64, F32, F64), f"a shuffle of {value.dtype}")
            require(np.all((values[1] >= 0) & (values[1] < WARP) | ~active), "a shuffle by 32 lanes or more")
            source = self.number - self.lane + SOURCE_LANES[name](self.lane, values[1].astype(I64))
            source = np.where(active, source, self.number)
            require(np.all((self.warp[source] == self.warp) & (active[source] == active)), "a shuffle from no lane")
            return value[source]
        if name == "match_any_sync":
            require(value.dtype in (I32, I64), f"a match of {value.dtype}")
            peers = np.unique(np.stack([self.warp, value]), axis=1, return_inverse=True)[1].ravel()
            return self.total_by(peers, active * (1 << self.lane)).astype(U32).view(I32)
        require(value.dtype.kind == "b", f"a vote on {value.dtype}")
        ayes, voters = (self.total_by(self.warp, who * (1 << self.lane)) for who in (active & value, active))
        return {
            "ballot_sync": ayes.astype(U32).view(I32),
            "any_sync": ayes != 0,
            "all_sync": ayes == voters,
            "eq_sync": (ayes == 0) | (ayes == voters),
        }[name]
