"""The arrays that a traced function uses, but was not passed.

NumPy works at once and a kernel later, so each use copies what the array holds then. When the function returns:

- An array that still holds that is passed on each call, and its copy is dropped.
- One that has changed, and is gone, was the function's own. Its copies are passed.
- One that has changed, and lives on, is from outside. Only running the function repeats that, so the trace serves once.
"""

import contextlib
import dataclasses
import gc
import mmap
import sys
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from kdrv import _sparse
from kdrv._trace_frames import instructions_from
from kdrv._trace_proxies import Array
from kdrv._trace_refusals import UNTRACED_TARGET
from kdrv.cuda._array_base import DeviceNDArrayBase, device_view

if TYPE_CHECKING:
    from kdrv._trace import Tracer

# Above so many bytes, a device array that is known to be from outside is not copied to see whether it changes.
_LARGE = 1 << 20
_FROM_OUTSIDE = "a fused function cannot write to an array from outside: return the result"
_SHARED = (
    "a fused function can write to a plain NumPy array only if it is one variable's alone, with no view, other name or "
    f"container: {UNTRACED_TARGET}"
)


@dataclasses.dataclass(slots=True)
class _Use:
    value: Any
    name: str
    # What it held, unless it is not watched.
    copy: Any
    slot: int
    array: Array

    def is_current(self) -> bool:
        if self.copy is None:
            return True
        if not isinstance(self.copy, _sparse.Matrix):
            return _is_same(self.copy, _on_host(self.value))
        pairs = zip(self.copy.parts, _sparse.flatten(self.value, self.name).parts, strict=True)
        return all(_is_same(_on_host(old), _on_host(new)) for old, new in pairs)


class Captures:
    def __init__(self, tracer: "Tracer") -> None:
        self._tracer = tracer
        # The uses of the same elements, of which the last may serve again.
        self._uses: dict[object, list[_Use]] = {}
        self._lists: dict[int, tuple[Any, Array]] = {}
        # The refusal of a write, until its target has gone in time.
        self._write: tuple[Exception, weakref.ref[Any]] | None = None

    def array(self, value: Any, name: str) -> Array:
        """The proxy for what `value` holds now. Each call passes it as if it were an argument."""
        tracer = self._tracer
        if isinstance(value, list | tuple | range):
            contents = np.array(tracer.pin(value))
            if id(value) not in self._lists or not _is_same(self._lists[id(value)][0], contents):
                self._lists[id(value)] = contents, self._parameter(tracer.slot_of(contents), name)
            return self._lists[id(value)][1]
        if isinstance(value, np.matrix | np.ma.MaskedArray):
            raise tracer.refusal(f"a `{type(value).__name__}` is not supported in a fused function")
        uses = self._uses.setdefault(_elements_of(value), [])
        if not uses or not uses[-1].is_current():
            now = _sparse.flatten(value, name) if _sparse.is_sparse(value) else value
            copy = _copy_of(now) if self._may_change(value, now) else None
            slot = tracer.slot_of(now if copy is None else copy)
            uses.append(_Use(value, name, copy, slot, self._parameter(slot, name)))
        return uses[-1].array

    def _parameter(self, slot: int, name: str) -> Array:
        array = self._tracer.argument(slot, name)
        assert type(array) is Array
        return array

    def _may_change(self, value: Any, now: Any) -> bool:
        if isinstance(value, np.ndarray):
            owner = _owner_of(value)
            return owner.flags.writeable or not isinstance(owner.base, bytes | mmap.mmap | None)
        is_matrix = isinstance(now, _sparse.Matrix)
        view = device_view(now.parts[2] if is_matrix else value, sync=False)
        if view is None or view.nbytes <= _LARGE:
            return True
        outside = self._tracer.outer().reached
        return not (id(value) in outside or any(_is_within(view, other) for other in outside.values()))

    def write(self, value: Any, store: Callable[[Array], Array]) -> Array:
        """What takes the place of a plain array, to whose proxy `store` writes.

        The write is never made, so nothing may read the array again. That holds if it is freed before any more of the
        user's code runs: `t += x` binds `t` to the proxy, and so drops the last reference, unless there are others.
        """
        tracer = self._tracer
        self.require_writes_unseen()
        owner = _owner_of(value) if isinstance(value, np.ndarray) else value
        if id(owner) in tracer.outer().reached:
            raise tracer.refusal(_FROM_OUTSIDE)
        if not isinstance(owner, np.ndarray):
            raise tracer.refusal(f"a fused function cannot write to a `{type(value).__name__}`: {UNTRACED_TARGET}")
        if not value.flags.writeable:
            raise ValueError("output array is read-only")
        frames = tracer.stack().frames
        if not owner.flags.owndata or not frames or (offsets := _until_stored(frames[-1])) is None:
            raise tracer.refusal(_SHARED)
        array, writer = store(Array(tracer, tracer.operand(value))), id(frames[-1])

        def freed(_: object) -> None:
            frame = sys._getframe().f_back
            if frame is not None and id(frame) == writer and frame.f_lasti in offsets:
                self._write = None

        self._release({id(owner)})
        self._write = tracer.refusal(_SHARED, may_be_caught=True), weakref.ref(owner, freed)
        return array

    def require_writes_unseen(self) -> None:
        if self._write is not None:
            raise self._write[0] from None

    def _release(self, owners: set[int]) -> None:
        """Lets go of these arrays and their views, whose copies then stand for them."""
        self._uses = {
            key: uses for key, uses in self._uses.items() if uses and id(_owner_of(uses[0].value)) not in owners
        }

    def settle(self, is_wanted: bool) -> bool:
        """Decides what each call passes. Whether the trace serves later calls, if that `is_wanted`."""
        changed = [
            _owner_of(uses[0].value)
            for uses in self._uses.values()
            if len(uses) > 1 or uses and not uses[0].is_current()
        ]
        # The memory of any other kind may outlive it.
        is_reusable = is_wanted and all(isinstance(one, np.ndarray) and one.flags.owndata for one in changed)
        owners = [weakref.ref(one) for one in changed] if is_reusable else []
        self._release(set(map(id, changed)))
        del changed
        if any(owner() is not None for owner in owners):
            gc.collect()
        for (use,) in self._uses.values():
            self._pass_itself(use.slot, use.value, use.name)
        self._uses.clear()
        return is_reusable and all(owner() is None for owner in owners)

    def _pass_itself(self, slot: int, value: Any, name: str) -> None:
        if _sparse.is_sparse(value):
            self._tracer.replace(slot, lambda: _sparse.flatten(value, name), self._tracer.slots[slot])
        else:
            self._tracer.replace(slot, lambda: value, value)


def _until_stored(frame: Any) -> range | None:
    """The offsets of a frame's instruction, and of the next if that binds a local. None if it may bind another."""
    current, *later = (one for one in instructions_from(frame) if one.opname != "EXTENDED_ARG")
    if later[0].opname.startswith("STORE_FAST") or (
        later[0].opname == "STORE_DEREF" and later[0].argval in frame.f_code.co_cellvars
    ):
        return range(current.offset, later[1].offset)
    is_call = "CALL" in current.opname and not later[0].opname.startswith("STORE")
    return range(current.offset, later[0].offset) if is_call else None


def _owner_of(value: Any) -> Any:
    while isinstance(value, np.ndarray) and isinstance(value.base, np.ndarray):
        value = value.base
    return value


def _elements_of(value: Any) -> object:
    """What is equal for two arrays that are the same view of the same memory."""
    if _sparse.is_sparse(value):
        return id(value)
    if isinstance(value, np.ndarray):
        return id(_owner_of(value)), value.__array_interface__["data"][0], value.shape, value.strides, value.dtype
    if (view := device_view(value, sync=False)) is None:
        raise TypeError(f"a `{type(value).__name__}` is not an array or a number")
    return view._array.span, view.shape, view.strides, view.dtype


def _is_within(view: DeviceNDArrayBase, other: Any) -> bool:
    if hasattr(type(other), "__cuda_array_interface__"):
        # An array may decline to be exported.
        with contextlib.suppress(Exception):
            if (whole := device_view(other, sync=False)) is not None:
                return whole._array.span[0] <= view._array.span[0] < whole._array.span[1]
    return False


def _on_host(array: Any) -> Any:
    view = None if isinstance(array, np.ndarray) else device_view(array)
    return np.asarray(array) if view is None else view.copy_to_host()


def _copy_of(value: Any) -> Any:
    if isinstance(value, _sparse.Matrix):
        offsets, columns, values, width = value.parts
        return value._replace(parts=(offsets.copy(), columns.copy(), values.copy(), width))
    if not isinstance(value, np.ndarray):
        return _on_host(value)
    distinct = np.asarray(value)[(*[slice(None if stride else 1) for stride in value.strides], ...)].copy("K")
    return distinct if distinct.shape == value.shape else np.broadcast_to(distinct, value.shape)


def _is_same(old: Any, new: Any) -> bool:
    """Bit for bit, which tells 0.0 from -0.0, and holds of NaN."""
    if (old.dtype, old.shape) != (new.dtype, new.shape):
        return False
    if old.dtype.kind == "c":
        return _is_same(old.real, new.real) and _is_same(old.imag, new.imag)
    return np.array_equal(old.view(f"u{old.itemsize}"), new.view(f"u{old.itemsize}"))
