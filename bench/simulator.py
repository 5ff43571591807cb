"""Time kdrv's simulators beside Numba's, with no GPU: simulator.py

Each figure comes from a process of its own: the best of three launches after the first, and how far the resident size
rose above that of a process whose kernel is compiled. Numba's simulator gets one launch, and only the smallest size.
"""

import json
import os
import resource
import subprocess
import sys
import time
import warnings

import numpy as np

THREADS = 256
SIZES = (1 << 12, 1 << 20, 10 << 20)
SIMULATORS = {
    "numba": {"TARGET": "numba", "NUMBA_ENABLE_CUDASIM": "1"},
    "sim": {"TARGET": "kdrv", "KDRV_DEVICE": "sim"},
    "sim-check": {"TARGET": "kdrv", "KDRV_DEVICE": "sim-check"},
}


def launch_seconds(name: str, size: int) -> float:
    import kernels

    cuda, blocks, x = kernels.cuda, size // THREADS, np.full(size, 3, np.float32)
    if name == "saxpy":
        args, expected = (np.float32(2), cuda.to_device(x), cuda.to_device(x), cuda.device_array(size, np.float32)), 9
    else:
        args, expected = (cuda.to_device(x), cuda.device_array(blocks, np.float32)), 3 * THREADS
    start = time.perf_counter()
    getattr(kernels, name)[blocks, THREADS](*args)
    seconds = time.perf_counter() - start
    if not (args[-1].copy_to_host() == expected).all():
        sys.exit(f"{name} gave a wrong answer")
    return seconds


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure(simulator: str, name: str, size: int) -> tuple[float, float]:
    warnings.simplefilter("ignore")
    launch_seconds(name, THREADS)
    before = peak_megabytes()
    seconds = min(launch_seconds(name, size) for _ in range(1 if simulator == "numba" else 3))
    return seconds, peak_megabytes() - before


def measure_apart(simulator: str, name: str, size: int) -> list[float]:
    command = [sys.executable, __file__, simulator, name, str(size)]
    return json.loads(subprocess.check_output(command, env=os.environ | SIMULATORS[simulator]))


def main() -> None:
    print(f"{'':9} {'':10} {'threads':>11} {'ms':>10} {'MB':>6} {'vs Numba':>9}")
    for name in ("saxpy", "tree_sum"):
        theirs = measure_apart("numba", name, SIZES[0])[0]
        print(f"{name:9} {'numba':10} {SIZES[0]:11,} {1000 * theirs:10.2f}")
        for simulator in ("sim", "sim-check"):
            for size in SIZES:
                seconds, megabytes = measure_apart(simulator, name, size)
                ratio = f"{theirs / seconds:9,.0f}" if size == SIZES[0] else ""
                print(f"{name:9} {simulator:10} {size:11,} {1000 * seconds:10.2f} {megabytes:6.0f} {ratio}", flush=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(measure(sys.argv[1], sys.argv[2], int(sys.argv[3]))))
    else:
        main()
