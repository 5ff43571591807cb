"""A fixed set of the kernel fuzzer's seeds, and the parts of it that no passing seed reaches."""

import ast
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from kernel_fuzzer.campaign import ON_SIMULATOR, PASSES, UNDER_CHECKER, Campaign, shrunk_fixture
from kernel_fuzzer.case import ArrayArgument, Buffer, Case
from kernel_fuzzer.devices import set_up
from kernel_fuzzer.generator import generate
from kernel_fuzzer.reference import Undefined, interpret
from kernel_fuzzer.shrink import shrink
from kernel_fuzzer.workers import Bench, Lost, Worker

from kdrv import _kdrv

pytestmark = pytest.mark.skipif(_kdrv.describe_device()[0] != "sim", reason="the fuzzer chooses its own devices")

SEEDS = range(120)


def case_of(body, dtype="int64"):
    """Two blocks of 64 threads, with an element of `out` for each."""
    buffer = Buffer("out_all", np.dtype(dtype), (128,))
    out = ArrayArgument("out", buffer.dtype, buffer, (range(128),))
    return Case("", f"i = cuda.grid(1)\nt = cuda.threadIdx.x\n{body}", (out,), (2, 1, 1), (64, 1, 1))


def test_random_kernels_agree_with_the_reference_and_reach_every_pass():
    campaign, reports = Campaign([ON_SIMULATOR[0], *UNDER_CHECKER], 1, 120, print), []
    score = campaign.run(SEEDS, most_failures=1)
    for seed, differences in score.failures.items():
        reports.append(shrunk_fixture(campaign.benches[0], seed, differences[0]))
    campaign.stop()
    assert not reports, "\n".join(reports)
    assert (score.obstacle, score.cases) == (None, len(SEEDS))
    assert sorted(score.passes) == sorted(PASSES)
    assert {name: score.share(name) for name in PASSES if score.share(name) < 0.05} == {}


def test_the_tuned_variants_of_random_kernels_assemble(monkeypatch):
    monkeypatch.setenv("KDRV_TUNE", "always")
    for seed in SEEDS[:12]:
        kernel, arguments, _ = set_up(generate(seed)[0], ON_SIMULATOR[0])
        assert "registers: " in kernel.explain(*arguments), seed


def test_the_reference_does_not_import_kdrv():
    script = "import sys, kernel_fuzzer.generator as it; it.generate(0); sys.exit('kdrv' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parent).returncode == 0


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ("out[i // 2] = i", "a race"),
        ("out[i] = 1\ncuda.syncthreads()\nout[i] = out[127 - i]", "a race"),
        ("s = cuda.shared.array(64, int32)\ns[t] = t\ncuda.syncwarp()\nout[i] = s[63 - t]", "a race"),
        ("cuda.atomic.add(out, 0, 1)\nout[i] += 1", "a race"),
        ("out[i + 1] = 1", "an index out of range"),
        ("s = cuda.local.array(2, int32)\ns[0] = 1\nout[i] = s[1]", "a read of what nothing wrote"),
        ("if t < 32:\n    cuda.syncthreads()", "not all threads arrive"),
        ("if t % 2 == 0:\n    out[i] = cuda.shfl_sync(0xFFFFFFFF, i, 0)", "not all threads arrive"),
        ("out[i] = 1 / i", "a conversion out of range"),
        ("out[i] = (i / 3) * 0.1 + 1", "a rounded product"),
        (f"out[i] = {2**62} * 3", "literals that overflow"),
        ("out[i] = 1 << i", "a shift by the width"),
    ],
)
def test_the_reference_refuses_what_is_not_defined(body, why):
    with pytest.raises(Undefined, match=why):
        interpret(case_of(body))


@pytest.mark.parametrize(
    ("body", "suits"),
    [
        ("out[i] = i * 2", True),
        (f"out[i] = i * {2**62}", False),
        (f"out[i] = uint64({2**62}) < {2**62} + i", False),
    ],
)
def test_numba_is_left_out_where_kdrv_differs_on_purpose(body, suits):
    assert interpret(case_of(body)).suits_numba == suits


def test_a_wrong_value_and_an_exception_are_differences():
    bench, case = Bench(ON_SIMULATOR[:1], 120), case_of("out[i] = -0.0", "float32")
    [wrong] = bench.judge(case, interpret(case_of("out[i] = 0.0 if i == 5 else -0.0", "float32"))).differences
    [raised] = bench.judge(case_of("out[i + 1] = 0"), interpret(case)).differences
    bench.stop()
    assert wrong == ("sim", "wrong", "out_all[5] is -0.0, not 0.0 (1 wrong)")
    assert raised.kind == "IndexError"


def test_a_worker_is_replaced_after_a_crash_or_a_hang():
    worker = Worker("sim", set(), 120)
    with pytest.raises(Lost, match="crashed: status 3"):
        worker.call(os._exit, 3)
    assert worker.call(abs, -2) == 2
    with pytest.raises(Lost, match="hung"):
        worker.ask(0.1, time.sleep, 120)
    assert worker.call(abs, -3) == 3
    worker.stop()


def test_a_failure_shrinks_to_its_cause():
    case = next(case for case, _ in map(generate, SEEDS) if "cuda.atomic" in case.body and case.body.count("\n") > 10)
    small, expected = shrink(case, lambda candidate, _: "cuda.atomic" in candidate.body)
    assert len(ast.parse(small.body).body) == len(small.arguments) == 1
    assert small.grid == (1, 1, 1)
    assert "#: expect(" in small.fixture(expected.buffers)
