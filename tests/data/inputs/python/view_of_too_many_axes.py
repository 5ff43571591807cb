from kdrv import cuda


@cuda.jit("void(int64[:])")
def k(a):
    x = a
    x = x[None, None, None, None, None, None, None, None, None, None, None, None, None, None, None, None]
    x = x[None, None, None, None, None, None, None, None, None, None, None, None, None, None, None, None]
    x = x[None, None, None, None, None, None, None, None, None, None, None, None, None, None, None, None]
    x = x[None, None, None, None, None, None, None, None, None, None, None, None, None, None, None, None]
    a[0] = x.size


# refused: has 65 axes
