"""Streams and events. The simulator does all work at once, so there a stream is always idle."""

import contextlib
import operator
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from kdrv import _kdrv

if TYPE_CHECKING:
    import asyncio

LEGACY = 1
_DEFAULT_NAMES = {0: "Default", LEGACY: "Legacy default", 2: "Per-thread default"}


class _Handle(int):
    """A handle that also has `value`, as one from ctypes does."""

    value = property(int)


class Stream:
    """A queue of launches and copies, which run in order."""

    # Another library may destroy a stream that one of its arrays once named.
    _may_be_gone = False

    def __init__(self, raw: _kdrv.Stream, handle: int, external: bool = False, owner: object = None) -> None:
        self._kdrv_stream = raw
        self._owner = owner
        self.handle = _Handle(handle)
        self.external = external

    def __int__(self) -> int:
        return int(self.handle)

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, int(self)

    def __repr__(self) -> str:
        if name := _DEFAULT_NAMES.get(self.handle):
            return f"<{name} CUDA stream>"
        return f"<{'External ' if self.external else ''}CUDA stream {self.handle:#x}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a stream cannot be pickled or copied")

    def synchronize(self) -> None:
        """Wait for all the work that is queued, and raise if any of it failed."""
        self._kdrv_stream.synchronize()

    @contextlib.contextmanager
    def auto_synchronize(self) -> Iterator["Stream"]:
        """A block that waits for the stream as it ends."""
        yield self
        self.synchronize()

    def add_callback(self, callback: Callable[["Stream", int, Any], object], arg: Any = None) -> None:
        """Call `callback(stream, status, arg)` once the work that is queued has ended. A status of 0 is success.

        Later work waits for it. It runs on one of the driver's threads, and may not use the GPU.
        """
        if not callable(callback):
            raise TypeError(f"a callback must be callable, and a `{type(callback).__name__}` is not")
        self._kdrv_stream.add_callback(lambda status: callback(self, status, arg))

    def async_done(self) -> "asyncio.Future[Stream]":
        """A future that gives the stream once the work that is queued has ended."""
        import asyncio

        from kdrv.cuda.cudadrv.error import CudaAPIError

        loop = asyncio.get_running_loop()
        future: asyncio.Future[Stream] = loop.create_future()

        def resolve(status: int) -> None:
            if future.done():
                return
            if status == 0:
                future.set_result(self)
            else:
                future.set_exception(CudaAPIError(status, f"the stream's work has failed with code {status}"))

        def notify(_: Stream, status: int, __: None) -> None:
            with contextlib.suppress(RuntimeError):  # The loop has closed, so nothing awaits the future.
                loop.call_soon_threadsafe(resolve, status)

        self.add_callback(notify)
        return future


class Event:
    """A mark in a stream, to wait for or to time."""

    def __init__(self, timing: bool = True) -> None:
        self._event = _kdrv.Event(bool(timing))
        self.handle = _Handle(self._event.handle)

    def record(self, stream: Any = 0) -> None:
        """Put the mark after the work that is now queued on `stream`."""
        self._event.record(_kdrv.Stream.of(stream))

    def query(self) -> bool:
        """Whether the work before the mark has ended."""
        return self._event.is_done()

    def synchronize(self) -> None:
        """Wait until the work before the mark has ended."""
        self._event.synchronize()

    def wait(self, stream: Any = 0) -> None:
        """Make later work on `stream` follow the mark. The host does not wait."""
        self._event.hold(_kdrv.Stream.of(stream))

    def elapsed_time(self, evtend: "Event") -> float:
        """The milliseconds from this mark to another. Both must have been reached."""
        if not isinstance(evtend, Event):
            raise TypeError(f"a time is between two events, and a `{type(evtend).__name__}` is not one")
        return self._event.milliseconds_until(evtend._event)


def stream() -> Stream:
    """A new stream. It runs beside other streams, but takes turns with the default one."""
    raw = _kdrv.Stream.create()
    return Stream(raw, raw.handle)


def default_stream() -> Stream:
    """The stream that 0 means, which is the legacy one."""
    return Stream(_kdrv.Stream.external(0), 0)


def legacy_default_stream() -> Stream:
    """The default stream that all threads share."""
    return Stream(_kdrv.Stream.external(LEGACY), LEGACY)


def per_thread_default_stream() -> Stream:
    """The default stream of whichever thread uses it."""
    return Stream(_kdrv.Stream.external(2), 2)


def external_stream(ptr: int) -> Stream:
    """Another library's stream, by its handle. The caller keeps it alive."""
    handle = operator.index(ptr)
    if not 0 <= handle < 2**64:
        raise ValueError(f"{handle} is not a stream's handle")
    return Stream(_kdrv.Stream.external(handle), handle, external=True)


def event(timing: bool = True) -> Event:
    """A new event. One without `timing` is cheaper."""
    return Event(timing)


def event_elapsed_time(evtstart: Event, evtend: Event) -> float:
    """The milliseconds between two events."""
    return evtstart.elapsed_time(evtend)


def is_given(stream: Any) -> bool:
    """Whether a `stream` argument is a stream, and so asks that the call should not wait."""
    return stream is not None and not (isinstance(stream, int | np.integer) and stream == 0)


def as_stream(given: Any) -> Stream | None:
    """A `stream` argument as one of ours, which keeps it alive."""
    if isinstance(given, Stream):
        return given
    if not is_given(given):
        return None
    raw = _kdrv.Stream.of(given)
    return Stream(raw, raw.handle, external=True, owner=given)
