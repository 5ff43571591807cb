"""`kernel.explain()`, and the costs that it points out."""

import copy
import json
import os
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

from kdrv import cuda, float32, uint32

LARGE = (16384, 256)
PLANE = ((128, 128), (16, 16))

SCRIPT = """
import sys
import numpy as np
from kdrv import cuda

@cuda.jit(pipeline="none")
def fill(out):
    out[cuda.grid(1)] = 1

out = cuda.device_array(512, np.float32)
"""


@pytest.fixture(autouse=True)
def default_tuning(monkeypatch):
    monkeypatch.delenv("KDRV_TUNE", raising=False)
    monkeypatch.delenv("KDRV_PIPELINE", raising=False)


def array(shape=64, dtype=np.float32, order="C"):
    return cuda.to_device(np.zeros(shape, dtype, order))


def costs(function, *args, launch=LARGE, **options):
    """Each cost in the report, after the source line that it is under."""
    found, source = [], ""
    for line in cuda.jit(function, **options)[launch].explain(*args).splitlines():
        if quoted := re.match(r" +\d+ \| (.*)", line):
            source = quoted[1]
        elif cost := re.match(r" += cost: (.*)", line):
            found.append(f"{source} => {cost[1]}")
    return found


def scale(factor, x, out):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = factor * x[i]


def test_a_launch_is_explained_without_being_made():
    kernel, x, out = cuda.jit(scale), cuda.to_device(np.ones(64, np.float32)), array()
    report = kernel[LARGE].explain(np.float32(2), x, out)
    assert report.startswith("scale(factor: float32, x: float32[::1], out: float32[::1]): the tuned variant for sm_")
    assert re.search(r"\| out\[i\] = factor \* x\[i\]\n += vectorize: 4 loads from `x` are one access", report)
    assert "written as 16384 blocks of 256 threads, run as " in report
    assert not out.copy_to_host().any()
    assert kernel.explain() == "`scale` has not run: launch it, or call scale[grid, block].explain(*args)"


def test_each_variant_that_has_run_is_explained_once():
    kernel, x, out = cuda.jit(scale), array(), array()
    launches = [(np.float32(2), x, out), (np.float32(2), x[1:], out[1:]), (2.0, x, out)]
    for args in launches + launches:
        kernel[2, 32](*args)
    reports = kernel.explain().split("\n\n\n")
    assert reports == [kernel[2, 32].explain(*args) for args in launches]
    assert ["not 16-byte aligned" in report for report in reports] == [False, True, False]
    assert all("vectorize declined: the launch is too small" in report for report in reports)


def test_the_simulator_says_that_it_runs_other_code(device_kind):
    report = cuda.jit(scale)[LARGE].explain(2.0, array(), array())
    assert ("The simulator runs a kernel as written" in report) == (device_kind == "sim")


def test_a_grid_that_the_tuned_variant_cannot_cover_gets_the_general_one():
    @cuda.jit
    def reverse(x):
        tile = cuda.shared.array(256, float32)
        tile[cuda.threadIdx.x] = x[cuda.grid(1)]
        cuda.syncthreads()
        x[cuda.grid(1)] = tile[255 - cuda.threadIdx.x]

    assert "the tuned variant for" in reverse[LARGE].explain(array())
    report = reverse[(65536, 65535), 256].explain(array())
    assert "the general variant for" in report and "too large for the tuned variant" in report


def test_misuse_is_refused():
    with pytest.raises(TypeError, match="explain a kernel that calls it"):
        cuda.jit(scale, device=True).explain()
    with pytest.raises(TypeError, match="takes 3 arguments, not 1"):
        cuda.jit(scale)[1, 1].explain(2.0)


def test_doubles_are_traced_to_their_cause():
    def literal(x, out):
        total = 0.0
        for k in range(x.size):
            total += x[k]
        out[cuda.grid(1)] = total

    def mean(x, out):
        out[cuda.grid(1)] = x[0] / x.size

    x, prefix = array(), "this computes in float64 on float32 data, because of"
    assert costs(scale, 2.0, x, x) == [f"out[i] = factor * x[i] => {prefix} the argument `factor`"]
    assert costs(literal, x, x) == [f"total += x[k] => {prefix} the constant 0.0"]
    assert costs(mean, x, x) == [f"out[cuda.grid(1)] = x[0] / x.size => {prefix} an operand of type int64"]
    pixels = array(dtype=np.uint8)
    assert "float64 on uint8 data" in costs(scale, 0.5, pixels, pixels)[0]

    assert costs(scale, np.float32(2), x, x) == []
    assert costs(literal, x, x, literals="weak") == []
    assert costs(literal, x, array(dtype=np.float64)) == []


def test_only_accesses_that_stay_scattered_are_blamed():
    def copy(a, out):
        i, j = cuda.grid(2)
        out[i, j] = a[i, j]

    def transpose(a, out):
        i, j = cuda.grid(2)
        out[j, i] = a[i, j]

    a, fortran = array((64, 64)), array((64, 64), order="F")
    assert costs(copy, a, array((64, 64)), launch=PLANE) == []
    assert len(costs(copy, a, array((64, 64)), launch=PLANE, pipeline="none")) == 2
    assert costs(copy, fortran, fortran, launch=PLANE, pipeline="none") == []
    assert costs(copy, a, a, launch=((1, 1), (1, 64))) == []
    assert costs(transpose, a, array((64, 64)), launch=PLANE) == [
        "out[j, i] = a[i, j] => this load from `a` cannot coalesce: "
        "a warp's threads walk along axis 0, and the contiguous axis is 1"
    ]
    (strided,) = costs(scale, np.float32(2), array()[::2], array(32))
    assert strided.endswith("`x` cannot coalesce: no axis of the array is contiguous")


def test_strides_that_are_spelt_out_are_seen():
    def mixed(x, keys, pixels, n, out):
        i = cuda.grid(1)
        total = x[i * 16]
        total += x[i * n + 1]
        total += x[2 * i] + x[i // 4] + x[i % 64] + x[keys[i]] + x[n * cuda.blockIdx.x] + pixels[i, 1]
        if cuda.threadIdx.x == 0:
            total += x[i * 32]
        out[i] = total

    why = "this load from `x` cannot coalesce: neighbouring threads are"
    assert costs(mixed, array(), array(dtype=np.int32), array((64, 3)), 5, array()) == [
        f"total = x[i * 16] => {why} 16 elements apart",
        f"total += x[i * n + 1] => {why} a run-time stride apart",
    ]


def test_only_the_local_array_that_stays_in_memory_is_blamed():
    def pick(x, n, out):
        unrolled = cuda.local.array(4, float32)
        picked = cuda.local.array(8, float32)
        for k in range(4):
            unrolled[k] = x[k]
        for k in range(8):
            picked[k] = x[k] * unrolled[k % 4]
        out[cuda.grid(1)] = picked[n]

    assert costs(pick, array(), 3, array()) == [
        "out[cuda.grid(1)] = picked[n] => `picked` takes 32 bytes of local memory, not registers, "
        "because this index is known only at run time"
    ]


def test_a_local_array_can_be_too_long_for_registers():
    def reverse(x):
        copy = cuda.local.array(4096, float32)
        for k in range(4096):
            copy[k] = x[k]
        for k in range(4096):
            x[k] = copy[4095 - k]

    (cost,) = costs(reverse, array(4096), launch=(1, 1))
    assert cost.startswith("copy[k] = x[k] => `copy` takes 16384 bytes") and cost.endswith("too long to unroll")


def test_only_divisions_that_stay_wide_are_blamed():
    def divide(keys, n, out):
        i = cuda.grid(1)
        total = keys[i] // n
        total += keys[i] // 10 + i % out.size + uint32(keys[i]) // uint32(n)
        out[i] = total

    (cost,) = costs(divide, array(dtype=np.int64), 3, array(dtype=np.int64))
    assert cost.startswith("total = keys[i] // n => this divides in 64 bits")


def test_resources_are_measured(device_kind):
    report = cuda.jit(scale)[2, 256].explain(np.float32(2), array(), array())
    assert f"Resources, from {'the driver' if device_kind == 'cuda' else 'ptxas'}\n" in report
    assert 4 <= int(re.search(r"registers: (\d+) a thread", report)[1]) <= 32
    assert "spills: none\n  shared memory: none\n  occupancy: 100%" in report


def test_a_gpu_gives_its_own_figures(run_on_mock):
    process = run_on_mock(SCRIPT + "print(fill[1, 512, 0, 100].explain(out))")
    assert process.stderr == "" and "the general variant for sm_86" in process.stdout
    assert process.stdout.split("\n\n")[-1].splitlines() == [
        "Resources, from the driver",
        "  registers: 40 a thread",
        "  spills: the driver counts any as local memory",
        "  local memory: 24 bytes a thread",
        "  shared memory: 100 bytes a block, 100 of them dynamic",
        "  occupancy: 100%: a multiprocessor holds 3 blocks, or 48 of its 48 warps",
    ]


@pytest.mark.skipif(
    any(Path(root, "bin/ptxas").exists() for root in ("/usr/local/cuda", "/opt/cuda", "/usr/lib/cuda")),
    reason="a CUDA toolkit is installed where kdrv always looks",
)
def test_without_a_gpu_or_ptxas_the_report_says_so(run_script):
    hidden = dict.fromkeys(["PATH", "HOME", "CUDA_HOME", "CUDA_PATH", "VIRTUAL_ENV", "CONDA_PREFIX"], os.devnull)
    process = run_script(SCRIPT + "sys.path.clear()\nprint(fill[1, 32].explain(out))", KDRV_DEVICE="sim", **hidden)
    assert process.stderr == ""
    assert "registers, spills and occupancy are not known" in process.stdout
    assert "neither was found; run `pip install 'kdrv[cuda]'`" in process.stdout


def test_a_report_is_still_a_string():
    report = cuda.jit(scale)[2, 32].explain(2.0, array(), array())
    text = "".join(report)
    assert isinstance(report, str) and repr(report) == repr(text) and {text: 1}[report]
    assert json.loads(json.dumps(report)) == pickle.loads(pickle.dumps(report)) == copy.deepcopy(report) == text
