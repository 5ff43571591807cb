"""Arithmetic on float16, for use inside kernels."""

from kdrv.cuda._intrinsics import members_of as _members_of

__getattr__ = _members_of("fp16")
