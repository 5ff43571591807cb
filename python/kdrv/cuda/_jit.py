"""The `cuda.jit` decorator."""

import warnings
from collections.abc import Callable
from typing import Any, overload

from kdrv import _kdrv, _numba, config
from kdrv._signatures import Signature, declare
from kdrv.cuda._dispatcher import Dispatcher
from kdrv.cuda._foreign import declare_device as declare_device
from kdrv.cuda._foreign import links_of
from kdrv.errors import NumbaInvalidConfigWarning
from kdrv.types import Type

Function = Callable[..., Any]


@overload
def jit(
    func_or_sig: Signature | list[Signature] | None = None, device: bool = False, **options: Any
) -> Callable[[Function], Dispatcher]: ...
@overload
def jit(func_or_sig: Function, device: bool = False, **options: Any) -> Dispatcher: ...
def jit(func_or_sig: Any = None, device: bool = False, **options: Any) -> Any:
    """Make a function a kernel or, with `device=True`, a device function.

    With no signature, a kernel is compiled for the types of each launch's arguments. With one, or a list of them, it is
    checked at once and takes only those types: `@cuda.jit("void(float32, float32[:])")`.

    The options include `fastmath`, `fma`, `debug`, `lineinfo`, `boundscheck`, `link`, `max_registers`, `launch_bounds`,
    `opt` and `pipeline`.
    """
    extensions = options.pop("extensions", None) or []
    options = checked_options({**options, "device": device})
    if callable(func_or_sig) and not isinstance(_numba.counterpart(func_or_sig), Type):
        return Dispatcher(func_or_sig, [], options, extensions)
    given = [] if func_or_sig is None else func_or_sig if isinstance(func_or_sig, list) else [func_or_sig]
    signatures, is_sole = [declare(signature) for signature in given], given is not func_or_sig and bool(given)
    return lambda function: Dispatcher(function, signatures, options, extensions, specialized=is_sole)


def checked_options(given: dict[str, Any]) -> dict[str, Any]:
    """The options with the defaults that `kdrv.config` sets. Warns the caller's caller of those that clash."""
    defaults = {"debug": config.CUDA_DEBUGINFO_DEFAULT, "opt": config.OPT != 0, "boundscheck": config.BOUNDSCHECK}
    options = given | {name: bool(value) for name, value in defaults.items() if given.get(name) is None}
    if "link" in options:
        options["link"] = links_of(options["link"])
    bounds = options.get("launch_bounds")
    if isinstance(bounds, tuple) and len(bounds) > 3:
        raise ValueError(f"Got {len(bounds)} launch bounds: there are three at most, and {bounds} has more")
    _check_carveout(options.get("shared_memory_carveout"))
    _kdrv.check_options(options)
    clashes = {
        "opt": "debug=True with opt=True is not supported by CUDA's debuggers, though its checks work: add opt=False",
        "lineinfo": "debug and lineinfo are mutually exclusive: debug=True gives the source lines too",
    }
    for name, message in clashes.items():
        if options["debug"] and options.get(name):
            warnings.warn(NumbaInvalidConfigWarning(message), stacklevel=3)
    return options


def _check_carveout(carveout: object) -> None:
    if isinstance(carveout, str):
        if carveout.lower() not in ("default", "maxl1", "maxshared"):
            raise ValueError(
                f"Invalid carveout value {carveout!r}: give 'MaxL1', 'MaxShared', 'default' or a percentage"
            )
    elif isinstance(carveout, int):
        if not -1 <= carveout <= 100:
            raise ValueError(f"shared_memory_carveout must be between -1 and 100, not {carveout}")
    elif carveout is not None:
        raise TypeError(f"shared_memory_carveout is a string or an integer, not a `{type(carveout).__name__}`")
