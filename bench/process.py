"""Time a whole script on each TARGET, kdrv or numba, and watch a process's memory: process.py [TARGET...]

The script imports the compiler, launches one kernel and reads its result. Its time is the median of seven runs, from
start to exit, with the targets taking turns. "Cold" has no cache of kdrv's or of the CUDA driver's. "No kernel" only
imports NumPy and opens the GPU, which any such script must do. Memory is the resident size of a kdrv process.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

SCRIPT = """
import numpy as np
np.row_stack = np.vstack  # numba-cuda 0.30 needs this name, which NumPy 2.5 removed
from {target} import cuda

@cuda.jit
def saxpy(a, x, y):
    i = cuda.grid(1)
    if i < y.size:
        y[i] += a * x[i]

x = cuda.to_device(np.ones(1 << 20, np.float32))
y = cuda.to_device(np.ones(1 << 20, np.float32))
saxpy[4096, 256](np.float32(2), x, y)
assert y.copy_to_host()[-1] == 3
"""
NO_KERNEL = """
import ctypes, numpy
driver = ctypes.CDLL("libcuda.so.1")
assert driver.cuInit(0) == driver.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0) == 0
"""
COLD = {"CUDA_CACHE_DISABLE": "1", "KDRV_CACHE_MB": "0"}


def time_scripts(targets: list[str]) -> None:
    runs = {f"{target}, cold": (SCRIPT.format(target=target), COLD) for target in targets}
    runs |= {"kdrv, cached": (SCRIPT.format(target="kdrv"), {}), "no kernel": (NO_KERNEL, {})}
    seconds: dict[str, list[float]] = {name: [] for name in runs}
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "script.py")
        for _ in range(7):
            for name, (source, variables) in runs.items():
                script.write_text(source)
                env = os.environ | {"KDRV_CACHE_DIR": folder} | variables
                start = time.perf_counter()
                subprocess.run([sys.executable, script], env=env, check=True)
                seconds[name].append(time.perf_counter() - start)
    for name, times in seconds.items():
        print(f"{name:14} {statistics.median(times):6.2f} s")


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def watch_memory() -> None:
    os.environ.update(COLD)
    warnings.simplefilter("ignore")
    from kdrv import cuda

    out = cuda.device_array(32, "f8")

    def new_kernel(value):
        @cuda.jit
        def fill(out):
            out[cuda.grid(1)] = value

        return fill

    kernel = new_kernel(0)
    steps = {
        "launches": (100_000, lambda _: kernel[1, 32](out)),
        "compiles": (1000, lambda n: new_kernel(n)[1, 32](out)),
    }
    for name, (count, step) in steps.items():
        sizes = []
        for n in range(count):
            step(n)
            if (n + 1) % (count // 5) == 0:
                cuda.synchronize()
                sizes.append(f"{resident_megabytes():.1f}")
        print(f"MB after each fifth of {count:,} {name}:", *sizes)


if __name__ == "__main__":
    if sys.argv[1:]:
        time_scripts(sys.argv[1:])
    watch_memory()
