"""What the fuzzer of pipeline lists compiles, and the fuzzer of artifacts starts from."""

from kdrv import cuda, float32, fuse


@cuda.jit("void(float32, float32[:])")
def scale(a, x):
    i = cuda.grid(1)
    if i < x.size:
        x[i] /= a


@cuda.jit("void(float32[:, :], float32[:, :])")
def transpose(x, out):
    tile = cuda.shared.array((16, 16), float32)
    i, j = cuda.grid(2)
    tile[cuda.threadIdx.y, cuda.threadIdx.x] = x[j, i]
    cuda.syncthreads()
    out[j, i] = tile[cuda.threadIdx.x, cuda.threadIdx.y]


@cuda.jit("void(uint8[:], int32[:])")
def count(x, bins):
    i = cuda.grid(1)
    if i < x.size:
        cuda.atomic.add(bins, x[i], 1)


@cuda.jit("void(float32[:], float32[:])")
def total(x, out):
    own = float32(0)
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        own += x[i]
    cuda.atomic.add(out, 0, own)


@fuse
def centre(x):
    return x - x.max(axis=1, keepdims=True)
