"""Spreads heat over a plate whose edges are held at 0. Each block reads its part of the plate into shared memory."""

import numpy as np

from kdrv import cuda, float32

TILE = 16
RATE = np.float32(0.2)  # A Python float would make the arithmetic float64.


@cuda.jit
def step(old, new):
    tile = cuda.shared.array((TILE + 2, TILE + 2), float32)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    rows, columns = old.shape

    # The tile has a border of one cell, so some threads load more than one.
    for y in range(ty, TILE + 2, TILE):
        for x in range(tx, TILE + 2, TILE):
            row, column = cuda.blockIdx.y * TILE + y - 1, cuda.blockIdx.x * TILE + x - 1
            tile[y, x] = old[row, column] if 0 <= row < rows and 0 <= column < columns else float32(0)
    cuda.syncthreads()  # Take this out, and KDRV_DEVICE=sim-check says what goes wrong.

    column, row = cuda.grid(2)
    if row < rows and column < columns:
        here = tile[ty + 1, tx + 1]
        around = tile[ty, tx + 1] + tile[ty + 2, tx + 1] + tile[ty + 1, tx] + tile[ty + 1, tx + 2]
        new[row, column] = here + RATE * (around - float32(4) * here)


def simulate(plate, steps):
    grid = (-(-plate.shape[1] // TILE), -(-plate.shape[0] // TILE))
    old, new = cuda.to_device(plate), cuda.device_array_like(plate)
    for _ in range(steps):  # The plate stays on the device between steps.
        step[grid, (TILE, TILE)](old, new)
        old, new = new, old
    return old.copy_to_host()


def simulate_in_numpy(plate, steps):
    for _ in range(steps):
        padded = np.pad(plate, 1)
        around = padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]
        plate = plate + RATE * (around - 4 * plate)
    return plate


if __name__ == "__main__":
    plate = np.random.default_rng(0).uniform(0, 100, (24, 40)).astype(np.float32)
    result = simulate(plate, steps=4)
    np.testing.assert_allclose(result, simulate_in_numpy(plate, steps=4), rtol=1e-5)
    print(f"the hottest cell has cooled from {plate.max():.1f} to {result.max():.1f}, as in NumPy")
