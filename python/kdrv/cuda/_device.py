"""The device that `KDRV_DEVICE` names. It is opened on first use, and stays for the life of the process."""

from dataclasses import dataclass

from kdrv import _kdrv


@dataclass(frozen=True)
class Device:
    """A description of the GPU, or of the simulator."""

    name: str
    compute_capability: tuple[int, int]
    MULTIPROCESSOR_COUNT: int
    id: int = 0
    WARP_SIZE: int = 32
    MAX_THREADS_PER_BLOCK: int = 1024


def get_current_device() -> Device:
    """The device that kernels run on."""
    _, name, capability, multiprocessors = _kdrv.describe_device()
    return Device(name, divmod(capability, 10), multiprocessors)


def is_available() -> bool:
    """Whether there is a GPU, or the simulator was asked for by name."""
    return _kdrv.is_available()


def synchronize() -> None:
    """Wait for every launch so far, and raise if one of them failed."""
    _kdrv.synchronize()


def require_default_stream(stream: object) -> None:
    if stream is not None and stream != 0:
        raise ValueError(f"streams other than the default are not supported: give 0, not {stream!r}")
