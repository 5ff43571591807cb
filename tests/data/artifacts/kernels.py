"""The source of version_1.kdrv, which holds each kind of launch rule. Never make that file again."""

from kdrv import cuda, float32


@cuda.jit("void(float32, float32[:])")
def scale(factor, x):
    i = cuda.grid(1)
    if i < x.size:
        x[i] *= factor


@cuda.jit("void(float32[:], float32[:])")
def total(x, out):
    i = cuda.grid(1)
    if i < x.size:
        cuda.atomic.add(out, 0, x[i])


@cuda.jit("void(float32[:], float32[:])")
def block_sums(x, out):
    s = cuda.shared.array(256, float32)
    t = cuda.threadIdx.x
    s[t] = x[cuda.grid(1)]
    step = 128
    while step > 0:
        cuda.syncthreads()
        if t < step:
            s[t] += s[t + step]
        step //= 2
    if t == 0:
        out[cuda.blockIdx.x] = s[0]


@cuda.jit("void(float32[:])", boundscheck=True)
def beyond(x):
    x[x.size] = 0
