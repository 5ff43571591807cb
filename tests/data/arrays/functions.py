import numpy as np

from kdrv import cuda, float32, fuse, guvectorize, vectorize

SCALE = 10


def centred(x, axis):
    return x - x.mean(axis=axis, keepdims=True)


@fuse
def cell(x, y, gain):
    return np.where(x > 0, np.floor(x * SCALE) * gain, y // 2)


@fuse
def moments(x, y):
    return (x * x).sum(), (x * y).sum(axis=0), x.argmax(axis=1)


@fuse
def normalise(x):
    d = centred(x, 1)
    d /= np.sqrt((d * d).sum(axis=1))[:, None]
    return d


@fuse
def centre_columns(x):
    return centred(x, 0)


@fuse
def chain(x, v, w):
    return x.T @ (w * (x @ v))


@fuse
def running(x):
    return np.cumsum(x * x, axis=-1) + 1


@vectorize(["float32(float32, float32)"], target="cuda")
def axpy(x, y):
    return float32(2) * x + y


@guvectorize(["void(float32[:], float32[:])"], "(n)->()", target="cuda")
def row_total(row, out):
    out[0] = 0
    for value in row:
        out[0] += value


@cuda.reduce
def larger(a, b):
    return max(a, b)
