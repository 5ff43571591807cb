"""NVIDIA's library of mathematical functions, for use inside kernels."""

from kdrv.cuda._intrinsics import members_of as _members_of

__getattr__ = _members_of("libdevice")
