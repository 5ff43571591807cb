"""Random programs agree with NumPy. `KDRV_SEEDS=100..2000` draws others, and more of each kind of kernel."""

import os
import re

import numpy as np
import pytest
from dense_checks import by_numpy, on_device
from dense_expressions import Program

import kdrv

SEEDS = range(*map(int, os.environ.get("KDRV_SEEDS", "0..24").split("..")))

ROWS, COLUMNS, ALL, REUSE = ("aggregate", 1), ("aggregate", 0), ("aggregate", None), ("arithmetic", 0, 1)
# A shape and some steps that lead to each kind of kernel, whatever the dtype, and what its plan says.
KINDS = {
    "flat": ((37, 27), [("arithmetic", 0, 0)], "cell by cell"),
    "row in a thread": ((301, 3), [ROWS, REUSE], r"registers of each ([24] threads|thread)"),
    "row in a warp": ((19, 100), [ROWS, REUSE, COLUMNS], r"registers of each (8|16|32) threads"),
    "row in a block": ((3, 4000), [ROWS, REUSE], r"registers of each \d\d\d+ threads"),
    "strips of cells": ((70, 45), [("with_row",)], "in strips"),
    "strips of aggregates": ((700, 24), [COLUMNS, ALL], "in strips.*combines"),
    "many columns": ((5, 8200), [COLUMNS], "in strips.*combines"),
    "long rows": ((2, 20_001), [ROWS], "shared among blocks.*combines"),
    "long rows, used again": ((2, 9001), [ROWS, REUSE], "shared among blocks.*combines.*in strips"),
    "everything": ((3, 7001), [ALL, ALL], "shared among blocks.*combines"),
    "scan by a thread": ((45, 70), [("scan", 0)], "a thread along each line"),
    "scan by a thread, in chunks": ((300, 33), [("scan", 0)], "each chunk.*a thread along each line"),
    "scan by part of a warp": ((37, 52), [("scan", 1)], "8 threads along each line"),
    "scan by a warp": ((9, 700), [("scan", 1)], "32 threads along each line"),
    "scan by blocks": ((2, 9001), [("scan", 1)], "each chunk.*256 threads along each line"),
}


def check(program, stays_on_host):
    """Gives the plan."""
    print(program)
    exec(program.source, names := {"np": np})
    fused, arguments = kdrv.fuse(names["program"]), list(program.arguments.values())
    stays_on_host |= not any(isinstance(value, np.ndarray) for value in arguments)
    results = fused(*(arguments if stays_on_host else map(on_device, arguments)))
    for got, want in zip(results, program.results, strict=True):
        got = got if stays_on_host else got.copy_to_host()
        assert (got.dtype, got.shape) == (want.value.dtype, want.value.shape), want.name
        is_near = by_numpy(lambda got, want: np.abs(got.astype("c16") - want.value) <= want.error, got, want)
        is_right = (got == want.value) | (np.isnan(got) & np.isnan(want.value)) | (is_near & (want.errors > 0))
        assert is_right.all(), f"{want.name} is {got[~is_right][:4]}, not {want.value[~is_right][:4]}"
    return fused.explain()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_program_agrees_with_numpy(seed):
    check(by_numpy(Program, seed), stays_on_host=seed % 4 == 0)


@pytest.mark.parametrize("seed", SEEDS[::40])
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_kernel_agrees_with_numpy(kind, seed):
    shape, opening, expected = KINDS[kind]
    plan = check(by_numpy(Program, f"{kind} {seed}", shape, opening), stays_on_host=False)
    assert re.search(expected, plan, re.DOTALL), plan
