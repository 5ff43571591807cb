"""Runs a range of seeds on several benches at once, and keeps the score."""

import collections
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from .case import Case
from .devices import Side
from .reference import Expected
from .shrink import shrink
from .workers import Bench, CannotStart, Difference, Lost

# `simplify` is no step of a pipeline: the others call it.
PASSES = "specialize regroup-threads fold-blocks merge-accesses overlap-loads pad-shared combine-atomics narrow".split()
SECONDS_TO_FINISH = 3

TUNED = Side("sim-tuned", "sim-tuned", counts_passes=True)
ON_SIMULATOR = [Side("sim", "sim"), TUNED]
UNDER_CHECKER = [Side("sim-check", "sim-check"), TUNED]
ON_GPU = [
    Side("none", "cuda", options=', pipeline="none"'),
    Side("default", "cuda", counts_passes=True),
    # With link-time optimisation it compiles each kernel twice.
    Side("numba-cuda", "cuda", package="numba", options=", lto=False"),
]


@dataclass
class Score:
    cases: int = 0
    suited_numba: int = 0
    passes: collections.Counter[str] = field(default_factory=collections.Counter)
    failures: dict[int, list[Difference]] = field(default_factory=dict)
    obstacle: str | None = None
    """Why a job could not go on."""

    def share(self, name: str) -> float:
        return self.passes[name] / max(self.cases, 1)


def describe(seed: int, differences: list[Difference]) -> str:
    return f"seed {seed}: " + "; ".join(f"{it.side}: {' '.join(it.detail.split())[:160]}" for it in differences)


def shrunk_fixture(bench: Bench, seed: int, difference: Difference) -> str:
    def fails(case: Case, expected: Expected) -> bool:
        return any(it.kind == difference.kind for it in bench.judge(case, expected, only=difference.side).differences)

    case, expected = shrink(bench.generate(seed)[0], fails)
    found = bench.judge(case, expected).differences or [difference._replace(detail="it does not fail every time")]
    notes = [f"# {line}".rstrip() for it in found for line in f"{it.side}: {it.detail}".splitlines()]
    return "\n".join([f"# Shrunk from seed {seed}.", *notes, case.fixture(expected.buffers)])


class Campaign:
    def __init__(self, sides: list[Side], jobs: int, patience: float, report: Callable[[str], None]):
        self.benches = [Bench(sides, patience) for _ in range(jobs)]
        self.report = report
        self.score = Score()
        self.lock = threading.Lock()
        self.is_ending = self.is_over = False

    def run(self, seeds: range, seconds: float = float("inf"), most_failures: float = float("inf")) -> Score:
        """It also ends, with the score so far, on `KeyboardInterrupt`."""
        waiting, deadline = iter(seeds), time.monotonic() + seconds
        jobs = [threading.Thread(target=self.work, args=(it, waiting, most_failures)) for it in self.benches]
        try:
            for job in jobs:
                job.daemon = True
                job.start()
            while any(job.is_alive() for job in jobs) and time.monotonic() < deadline + SECONDS_TO_FINISH:
                self.is_ending |= time.monotonic() >= deadline
                time.sleep(0.05)
        except KeyboardInterrupt:
            pass
        with self.lock:
            self.is_ending = self.is_over = True
        return self.score

    def stop(self) -> None:
        for bench in self.benches:
            bench.stop()

    def work(self, bench: Bench, waiting: Iterator[int], most_failures: float) -> None:
        for seed in waiting:
            if self.is_ending or len(self.score.failures) >= most_failures:
                return
            try:
                case, expected = bench.generate(seed)
                (differences, passes), suits_numba = bench.judge(case, expected), expected.suits_numba
            except Lost as lost:
                differences, passes, suits_numba = [Difference("generator", "lost", str(lost))], (), False
            except CannotStart as why:
                self.score.obstacle = str(why)
                return
            with self.lock:
                if self.is_over:
                    return
                self.score.cases += 1
                self.score.suited_numba += suits_numba
                self.score.passes.update(passes)
                if differences:
                    self.score.failures[seed] = differences
                    self.report(describe(seed, differences))
