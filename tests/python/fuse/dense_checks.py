"""Compares a fused function with NumPy."""

import re
import warnings

import numpy as np

import kdrv
from kdrv import cuda


def on_device(value):
    """A device array with the strides of a host array, which `to_device` would pack."""
    if not isinstance(value, np.ndarray):
        return value
    owner = value if value.base is None else value.base
    if not value.size or not value.ndim or not owner.flags.c_contiguous:
        return cuda.to_device(value)
    memory = cuda.to_device(owner)
    description = dict(memory.__cuda_array_interface__, shape=value.shape, strides=value.strides)
    description["data"] = (description["data"][0] + value.ctypes.data - owner.ctypes.data, False)
    return cuda.from_cuda_array_interface(description, owner=memory)


def by_numpy(function, *args, **kwargs):
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        return function(*args, **kwargs)


def assert_same(got, want, ulps=0, what=""):
    """Class, dtype, shape and values agree."""
    if isinstance(want, tuple | list | dict):
        assert type(got) is type(want) and len(got) == len(want)
        for key in want if isinstance(want, dict) else range(len(want)):
            assert_same(got[key], want[key], ulps, f"{what} result {key}")
        return
    assert isinstance(got, np.ndarray) == (np.ndim(want) > 0), what
    got, want = np.asarray(got), np.asarray(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape), what
    if ulps and want.dtype.kind in "fc":
        limits, wide = np.finfo(want.dtype), np.promote_types(want.dtype, "f8")
        rtol, atol = ulps * float(limits.eps), ulps * float(limits.smallest_subnormal)
        by_numpy(np.testing.assert_allclose, got.astype(wide), want.astype(wide), rtol, atol, err_msg=what)
    else:
        np.testing.assert_array_equal(got, want, err_msg=what)


def check(function, *args, ulps=0, **kwargs):
    fused = kdrv.fuse(function)
    assert_same(fused(*args, **kwargs), by_numpy(function, *args, **kwargs), ulps)
    return fused


def kernels(fused):
    """How many the one plan of a function has."""
    (count,) = re.findall(r" is (\d+) kernel", fused.explain())
    return int(count)


def passes(fused):
    """How many of them go over the arrays."""
    return kernels(fused) - fused.explain().count("combines what the blocks have left")


def sample(*shape, dtype="f4", seed=0):
    """Small whole numbers, whose sums are exact in any order."""
    least = 0 if np.dtype(dtype).kind in "ub" else -4
    return np.random.default_rng([seed, *shape]).integers(least, 5, shape).astype(dtype)
