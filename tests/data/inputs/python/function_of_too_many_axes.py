#! signature f4[:]
from kdrv import fuse


@fuse
def f(x):
    x = x[None, None, None, None, None, None, None, None, None, None, None, None, None, None, None, None]
    x = x[None, None, None, None, None, None, None, None, None, None, None, None, None, None, None, None]
    x = x[None, None, None, None, None, None, None, None, None, None, None, None, None, None, None, None]
    x = x[None, None, None, None, None, None, None, None, None, None, None, None, None, None, None, None]
    return x + 1


# refused: has 65 axes
