"""Tells the user's code from that of libraries, on the stack of a function that is being traced."""

import dis
import functools
import itertools
import linecache
import os
import sys
from collections.abc import Mapping
from types import CodeType, FrameType
from typing import Any, NamedTuple

from kdrv._fuse import Fused
from kdrv._source import positions

Place = tuple[str, int, int, int, int]

# What `package_of` gives for the standard library.
STANDARD = "<python>"
# Libraries, wherever they are installed.
LIBRARIES = ("kdrv", "numpy", "scipy", "cupy", "cupyx", STANDARD)
_ROOT = ("kdrv._trace_call", "_trace_once")
_STANDARD_FOLDER = os.path.dirname(linecache.__file__) + os.sep


def package_of(space: Mapping[str, Any]) -> str | None:
    """The installed package that has these globals, if any has."""
    return _package(str(space.get("__name__")), str(space.get("__file__")))


@functools.lru_cache(1024)
def _package(module: str, file: str) -> str | None:
    name = module.partition(".")[0]
    if name in LIBRARIES or {"site-packages", "dist-packages"} & set(file.split(os.sep)):
        return name
    return STANDARD if file.startswith(_STANDARD_FOLDER) or name in sys.builtin_module_names else None


class Stack(NamedTuple):
    """The frames of a trace, outermost first."""

    frames: list[FrameType]
    # Those that are the user's: outside any installed package, or in that of a fused function.
    own: list[FrameType]

    @classmethod
    def now(cls, package: str | None) -> "Stack":
        """That of the innermost trace, which is of a function of `package`."""
        frames: list[FrameType] = []
        frame: FrameType | None = sys._getframe(1)
        while frame and (frame.f_globals.get("__name__"), frame.f_code.co_name) != _ROOT:
            frames.append(frame)
            frame = frame.f_back
        frames.reverse()
        # A frame that held itself would keep the function's arrays alive, so the tracer's own are left out.
        while frames and str(frames[-1].f_globals.get("__name__")).startswith("kdrv._trace"):
            frames.pop()
        nested = [inner for outer, inner in itertools.pairwise(frames) if outer.f_code is Fused.__call__.__code__]
        fused = {package, *[package_of(one.f_globals) for one in frames[:1] + nested]} - {"kdrv", "numpy", STANDARD}
        return cls(frames, [one for one in frames if package_of(one.f_globals) in (None, *fused)])

    def place(self) -> Place | None:
        """Where the user's code is."""
        if not self.own:
            return None
        frame = self.own[-1]
        file = frame.f_code.co_filename
        places = itertools.islice(positions(frame.f_code), frame.f_lasti // 2, None)
        line, last, start, end = next(places, (None,) * 4)
        line, last = line or frame.f_lineno, last or frame.f_lineno
        return file, line, _column(file, line, start or 0), last, _column(file, last, end or 0)

    def called(self) -> list[FrameType]:
        """The frames of what the user's code has called."""
        return self.frames[self.frames.index(self.own[-1]) + 1 :] if self.own else []

    def may_catch(self) -> bool:
        """Whether the user's code might handle an exception."""
        return any(_has_handler(frame.f_code) for frame in self.own)


def _column(file: str, line: int, offset: int) -> int:
    """Python counts bytes from 0, and a diagnostic characters from 1."""
    text = linecache.getline(file, line)
    return 1 + (offset if text.isascii() else len(text.encode()[:offset].decode(errors="ignore")))


@functools.lru_cache(256)
def _has_handler(code: CodeType) -> bool:
    names = " ".join(one.opname for one in dis.get_instructions(code))
    # An `except` with a class and a bare one, from Python 3.11 and before it.
    signs = ("CHECK_EXC_MATCH", "PUSH_EXC_INFO POP_TOP", "SETUP_FINALLY")
    return any(sign in names for sign in signs) or "suppress" in code.co_names


def instructions_from(frame: FrameType) -> list[dis.Instruction]:
    """The instruction that a frame is at, and those after it."""
    every = list(dis.get_instructions(frame.f_code))
    return every[sum(one.offset <= frame.f_lasti for one in every) - 1 :]
