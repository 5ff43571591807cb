"""kdrv's own exceptions. A bad call raises Python's usual ones: TypeError, ValueError, IndexError, MemoryError."""

__all__ = ["CompileError", "DeviceError", "Error"]


class Error(Exception):
    """The base of kdrv's exceptions."""


class CompileError(Error):
    """A kernel cannot be compiled. The message shows the line and the cause."""


class DeviceError(Error):
    """There is no usable GPU, its driver reported a failure, or a kernel made an invalid access or deadlocked."""
