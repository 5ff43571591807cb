"""Evaluates expressions of numbers in a kernel, and compares them with the values that they should have."""

import itertools
import runpy
import tempfile
from pathlib import Path

import numpy as np

from kdrv import cuda

INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]
FLOATS = [np.float32, np.float64]
COMPLEX = [np.complex64, np.complex128]

# NVIDIA's bounds for the precise functions reach 10 units in the last place, and the reference has its own error.
LIBRARY_ULPS = 16

HEADER = """
import cmath, math, operator
import numpy as np
from kdrv import cuda
from kdrv.cuda import bf16, fp16, libdevice
"""


def edges(dtype, seed=0, count=6):
    """The values of a type at which operations go wrong, and some seeded ones."""
    dtype, random = np.dtype(dtype), np.random.default_rng(seed)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        fixed = [0, 1, 2, 3, 7, info.bits - 1, info.bits, 64, info.max // 2 + 1, info.max - 1, info.max]
        fixed += [-1, -2, -7, info.min + 1, info.min] if info.min else []
        return np.append(np.array(fixed, dtype), random.integers(info.min, info.max, count, dtype))
    info = np.finfo(dtype)
    sizes = [0, info.smallest_subnormal, info.tiny, 0.1, 0.5, 1, 1.5, 2.5, 3, 2**info.nmant, info.max, np.inf]
    drawn = random.standard_normal(count) * 10.0 ** random.integers(-2, 3, count)
    return np.array([*sizes, *(-float(size) for size in sizes), np.nan, *drawn], dtype)


def combinations(*columns):
    """Arrays that together hold every choice of one value from each column."""
    return [grid.ravel() for grid in np.meshgrid(*columns, indexing="ij")]


def complex_grid(parts, dtype):
    return np.array([complex(*pair) for pair in itertools.product(parts, repeat=2)], dtype)


def load(source):
    """The globals of a module with this source."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "generated.py")
        path.write_text(HEADER + source)
        return runpy.run_path(str(path))


def evaluate(kinds, operands, options=""):
    """The values of expressions of `x`, `y` and `z`. `kinds` maps each to its dtype, and they come back widened."""
    names = "xyz"[: len(operands)]
    lines = [f"{name} = {name}s[i]" for name in names]
    for row, (expression, dtype) in enumerate(kinds.items()):
        lines.append(f"{'whole' if dtype.kind in 'biu' else 'inexact'}[{row}, i] = {expression}")
    parameters = ", ".join(f"{name}s" for name in names)
    head = f"@cuda.jit({options})\ndef kernel(whole, inexact, {parameters}):\n"
    head += "    i = cuda.grid(1)\n    if i < xs.size:\n"
    kernel = load(head + "".join(f"        {line}\n" for line in lines))["kernel"]
    shape = (len(kinds), len(operands[0]))
    outputs = [cuda.to_device(np.zeros(shape, dtype)) for dtype in (np.int64, np.complex128)]
    kernel[shape[1] // 32 + 1, 32](*outputs, *(cuda.to_device(np.ascontiguousarray(column)) for column in operands))
    whole, inexact = (output.copy_to_host() for output in outputs)
    return [(whole if dtype.kind in "biu" else inexact)[row] for row, dtype in enumerate(kinds.values())]


class Near:
    """Values that may be off by some units in their last place, or by an absolute amount, and unspecified at `skip`."""

    def __init__(self, values, ulps=LIBRARY_ULPS, absolute=0.0, skip=False, signed_zeros=True):
        self.values, self.ulps, self.absolute = np.asarray(values), ulps, absolute
        self.skip, self.signed_zeros = skip, signed_zeros

    def misses(self, got):
        want = self.values
        if want.dtype.kind in "biu":
            return (got != want.astype(np.int64)) & ~np.asarray(self.skip)
        info, wide = np.finfo(want.dtype), want.astype(np.complex128)
        size = np.maximum(*(np.where(np.isfinite(part), abs(part), 0) for part in (wide.real, wide.imag)))
        allowed = self.absolute + self.ulps * np.maximum(size * float(info.eps), float(info.smallest_subnormal))
        # A result of the right type survives the trip through that type.
        narrowed = (got if want.dtype.kind == "c" else got.real).astype(want.dtype)
        wrong = (narrowed != got) & ~np.isnan(got)
        for mine, theirs in ((got.real, wide.real), (got.imag, wide.imag)):
            # An error in the last place may carry the largest number over into infinity.
            error = abs((mine.clip(-info.max, info.max) if self.ulps else mine) - theirs)
            wrong |= ~((mine == theirs) | (np.isnan(mine) & np.isnan(theirs)) | (error <= allowed))
            if self.signed_zeros:
                wrong |= (mine == 0) & (theirs == 0) & (np.signbit(mine) != np.signbit(theirs))
        return wrong & ~np.asarray(self.skip)


def exact(values, **options):
    return Near(values, ulps=0, **options)


def check(expected, *operands, options=""):
    """`expected` maps each expression to a `Near`, or to its exact values."""
    expected = {text: want if isinstance(want, Near) else exact(want) for text, want in expected.items()}
    results = evaluate({text: want.values.dtype for text, want in expected.items()}, operands, options)
    faults = []
    for (text, want), got in zip(expected.items(), results, strict=True):
        assert want.values.shape == got.shape and not np.all(want.skip), text
        with np.errstate(all="ignore"):
            missed = np.flatnonzero(want.misses(got))
        for at in missed[:3]:
            given = ", ".join(repr(column[at]) for column in operands)
            faults.append(f"{text} of {given} is {got[at]}, not {want.values[at]} ({len(missed)} such)")
    assert not faults, "\n".join(faults)


def each(function, dtype, *operands):
    """A Python function of each row of the operands, as Python numbers."""
    with np.errstate(all="ignore"):
        return np.array([function(*row) for row in zip(*(column.tolist() for column in operands), strict=True)], dtype)


def where_defined(function, dtype, *operands, **options):
    """As `each`, but unspecified where Python raises an exception."""

    def attempt(*row):
        try:
            return function(*row), False
        except (ValueError, OverflowError, ZeroDivisionError):
            return 0, True

    values, raised = zip(*each(attempt, object, *operands), strict=True)
    with np.errstate(all="ignore"):
        return Near(np.array(values, dtype), skip=np.array(raised) | options.pop("skip", False), **options)
