"""Numba's CUDA kernels, tuned as they are launched: `from kdrv import cuda, float32`."""

from kdrv import _kdrv, config, cuda, errors, types
from kdrv._fuse import fuse
from kdrv.cuda import guvectorize, vectorize
from kdrv.types import *  # noqa: F403

__version__ = _kdrv.VERSION
__all__ = ["config", "cuda", "errors", "fuse", "guvectorize", "install", "literal_unroll", "types", "vectorize"]
__all__ += types.__all__

literal_unroll = cuda.literal_unroll


def install() -> None:
    """Make `numba.cuda` mean `kdrv.cuda` in this process, and in those that `multiprocessing` starts from it.

    Call it before anything imports `numba.cuda`. From then on, kernels that `exec` makes can be compiled too.
    """
    from kdrv import _alias

    _alias.install()
