"""Maps a kernel over a Dask array on a cluster of processes. It needs `pip install "dask[array,distributed]"`.

The kernel reaches each worker as a pickle, with its source and all that it calls, and is compiled there once.
"""

import dask.array as da
import numpy as np
from dask.distributed import Client

from kdrv import cuda

LIMIT = 50


@cuda.jit(device=True)
def escape_time(c):
    z = 0j
    for step in range(LIMIT):
        z = z * z + c
        if z.real * z.real + z.imag * z.imag > 4:
            return step
    return LIMIT


@cuda.jit
def mandelbrot(points, steps):
    i = cuda.grid(1)
    if i < points.size:
        steps[i] = escape_time(points[i])


def on_block(points, kernel):
    steps = cuda.device_array(points.size, np.int32)
    kernel.forall(points.size)(cuda.to_device(points.ravel()), steps)
    return steps.copy_to_host().reshape(points.shape)


if __name__ == "__main__":
    axis = da.linspace(-2, 2, 512, chunks=256)
    plane = axis[None, :] + 1j * axis[:, None]
    with Client(n_workers=2, threads_per_worker=1, processes=True, dashboard_address=None, host="127.0.0.1"):
        steps = plane.map_blocks(on_block, mandelbrot, meta=np.empty((0, 0), np.int32)).compute()
    print(f"the area of the set is about {16 * np.mean(steps == LIMIT):.1f}")
