"""Compares random kernels, as kdrv runs them, with an independent interpreter."""

import argparse
import signal
import sys
import time

from .campaign import ON_GPU, ON_SIMULATOR, PASSES, UNDER_CHECKER, Campaign, Score, shrunk_fixture
from .generator import generate
from .workers import Bench

MOST_SHRUNK = 3


def seed_range(text: str) -> range:
    first, dots, end = text.partition("..")
    if not (first.isdigit() and dots and end.isdigit() and int(first) < int(end)):
        raise argparse.ArgumentTypeError(f"`{text}` is not FIRST..END, as in 0..1000")
    return range(int(first), int(end))


def positive(text: str) -> int:
    if not text.isdigit() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"`{text}` is not a positive whole number")
    return int(text)


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="fuzz-kernels", description=__doc__)
    add = parser.add_argument
    add("--check", action=argparse.BooleanOptionalAction, default=True, help="run sim-check (the default) or sim")
    add("--gpu", action="store_true", help='run pipeline="none", the default and numba-cuda on the GPU')
    add("--seeds", type=seed_range, default=range(1000), metavar="FIRST..END", help="default: 0..1000")
    add("--jobs", type=positive, default=1, metavar="N", help="cases at a time")
    add("--seconds", type=positive, default=float("inf"), metavar="S", help="start no case after this long")
    add("--failures", type=positive, default=float("inf"), metavar="N", help="start no case after so many have failed")
    add("--patience", type=positive, default=30, metavar="S", help="the time after which a launch has hung (30)")
    add("--shrink", type=int, metavar="SEED", help="run only this seed, and shrink it if it fails")
    add("--show", type=int, metavar="SEED", help="print this seed's case as a fixture, and run nothing")
    return parser


def summary(score: Score, seconds: float, is_on_gpu: bool) -> str:
    lines = [f"{score.cases} cases in {seconds:.0f} s, {len(score.failures)} failed"]
    if is_on_gpu:
        lines.append(f"{score.suited_numba} also ran on numba-cuda; the rest reach what kdrv defines differently")
    lines += [f"  {name:16} applied in {score.share(name):6.1%}" for name in PASSES]
    return "\n".join(lines + [f"error: {score.obstacle}"] * bool(score.obstacle))


def main() -> int:
    options = parser().parse_args()
    if options.show is not None:
        case, expected = generate(options.show)
        print(case.fixture(expected.buffers), end="")
        return 0
    sys.stdout.reconfigure(line_buffering=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sides = ON_GPU if options.gpu else UNDER_CHECKER if options.check else ON_SIMULATOR
    seeds = options.seeds if options.shrink is None else range(options.shrink, options.shrink + 1)
    campaign, start = Campaign(sides, options.jobs, options.patience, print), time.monotonic()
    score = campaign.run(seeds, options.seconds, options.failures)
    print(summary(score, time.monotonic() - start, options.gpu))
    campaign.stop()
    if options.shrink is not None or not options.gpu:
        bench = Bench(sides, options.patience)
        for seed, differences in sorted(score.failures.items())[:MOST_SHRUNK]:
            print(f"\n{shrunk_fixture(bench, seed, differences[0])}", end="")
        bench.stop()
    return int(bool(score.failures or score.obstacle or not score.cases))
