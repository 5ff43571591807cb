"""CUDA's version. kdrv uses no runtime library, so this is the newest CUDA that the driver supports."""

from kdrv.cuda._device import Runtime, runtime

__all__ = ["Runtime", "get_version", "runtime"]

get_version = runtime.get_version
