"""Launches a case. This runs in a worker, since a process has one kind of device."""

import functools
import gc
import importlib
import linecache
import os
import traceback
import warnings
from typing import Any, NamedTuple

import numpy as np

from .case import ArrayArgument, Case


class Side(NamedTuple):
    """One of the things that are compared with the reference."""

    name: str
    device: str
    package: str = "kdrv"
    options: str = ""
    counts_passes: bool = False


class Outcome(NamedTuple):
    buffers: dict[str, np.ndarray]
    passes: tuple[str, ...] = ()
    error: str | None = None
    is_device_lost: bool = False


def configure(device: str) -> None:
    os.environ.pop("KDRV_PIPELINE", None)
    os.environ.update(KDRV_DEVICE=device, KDRV_TUNE="always", KDRV_CACHE_MB="0", CUDA_CACHE_DISABLE="1")
    os.environ["NUMBA_DISABLE_PERFORMANCE_WARNINGS"] = "1"
    warnings.simplefilter("ignore")


@functools.cache
def cuda_of(package: str) -> Any:
    if package == "numba":
        np.row_stack = np.vstack  # numba-cuda 0.30 needs this name, which NumPy 2.5 removed
        # Numba otherwise spends a quarter of its time collecting garbage.
        gc.set_threshold(100_000)
    return importlib.import_module(f"{package}.cuda")


def open_device(package: str) -> None:
    cuda_of(package).to_device(np.zeros(1)).copy_to_host()


def define(text: str) -> Any:
    file, names = "<case>", {"__name__": "case"}
    linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
    exec(compile(text, file, "exec"), names)
    return names["kernel"]


def device_view(cuda: Any, argument: ArrayArgument, contents: np.ndarray, on_device: Any) -> Any:
    """By address, since numba-cuda copies for `.T`."""
    view, skipped = argument.view_of(contents)
    address = on_device.__cuda_array_interface__["data"][0] + skipped
    description = {"shape": view.shape, "strides": view.strides, "typestr": view.dtype.str, "version": 3}
    return cuda.from_cuda_array_interface(description | {"data": (address, False)}, owner=on_device)


def set_up(case: Case, side: Side) -> tuple[Any, list[Any], dict[str, Any]]:
    """The configured kernel, its arguments, and the buffers on the device."""
    cuda = cuda_of(side.package)
    kernel = define(case.module(side.package, side.options))[case.grid, case.block, 0, case.shared_bytes]
    contents = {buffer.name: buffer.contents() for buffer in case.buffers()}
    on_device = {name: cuda.to_device(values) for name, values in contents.items()}
    arguments = [
        device_view(cuda, it, contents[it.buffer.name], on_device[it.buffer.name])
        if isinstance(it, ArrayArgument)
        else it.value
        for it in case.arguments
    ]
    return kernel, arguments, on_device


def launch(case: Case, side: Side) -> Outcome:
    try:
        kernel, arguments, on_device = set_up(case, side)
        kernel(*arguments)
        buffers = {name: array.copy_to_host() for name, array in on_device.items()}
        return Outcome(buffers, tuple(kernel._passes(*arguments)) if side.counts_passes else ())
    except BaseException as error:  # A panic is not an `Exception`.
        return Outcome({}, (), traceback.format_exception_only(error)[-1].strip(), not works(side.package))


def works(package: str) -> bool:
    """A fault on a GPU spoils the context for good."""
    try:
        cuda_of(package).synchronize()
        open_device(package)
    except Exception:
        return False
    return True
