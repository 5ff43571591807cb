"""A branch on a tuple's length is settled at compile time, so the other arm may index past the tuple's end."""

import numpy as np

from kdrv import cuda


@cuda.jit(device=True)
def squared_norm(point):
    if len(point) == 3:
        return point[0] * point[0] + point[1] * point[1] + point[2] * point[2]
    return point[0] * point[0] + point[1] * point[1]


@cuda.jit
def norms(xyz, flat, full):
    t = cuda.grid(1)
    x, y, z = xyz[t, 0], xyz[t, 1], xyz[t, 2]
    flat[t] = squared_norm((x, y))
    full[t] = squared_norm((x, y, z))


def test_tuple_length_branch_is_dropped():
    xyz = np.arange(-5.0, 7.0).reshape(4, 3)
    flat, full = np.zeros(4), np.zeros(4)
    norms[1, 4](xyz, flat, full)
    np.testing.assert_array_equal(flat, (xyz[:, :2] ** 2).sum(axis=1))
    np.testing.assert_array_equal(full, (xyz**2).sum(axis=1))
