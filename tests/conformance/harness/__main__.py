"""Prepares the environment of a run, and starts pytest in it."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import HOME, INSTALL, SUITE, VERSION, binaries
from kdrv import cuda


def in_suite(argument: str) -> str:
    """`cudapy/test_math.py::TestCudaMath` names a part of the suite, wherever that is."""
    path = argument.partition("::")[0]
    is_part = path and not os.path.isabs(path) and (SUITE / path).exists()
    return f"{SUITE}/{argument}" if is_part else argument


def main() -> int:
    if not (INSTALL / f"numba_cuda-{VERSION}.dist-info").is_dir():
        sys.exit(f"error: numba-cuda {VERSION} is not installed in {INSTALL}")
    arguments = [in_suite(argument) for argument in sys.argv[1:]]
    if not any(argument.startswith(str(SUITE)) for argument in arguments):
        arguments.append(str(SUITE))

    environment = dict(os.environ)
    if environment.get("KDRV_DEVICE", "auto") == "auto":
        environment["KDRV_DEVICE"] = "cuda" if cuda.is_available() else "sim"
    paths = [HOME / "site", *environment["PYTHONPATH"].split(os.pathsep)]
    environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, paths))
    # Other plugins may import Numba before the suite does.
    environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"

    with tempfile.TemporaryDirectory(prefix="kdrv-conformance-") as scratch:
        environment.setdefault("KDRV_CACHE_MB", "0")
        if "NUMBA_CUDA_TEST_BIN_DIR" not in environment and (built := binaries.build(Path(scratch))):
            environment["NUMBA_CUDA_TEST_BIN_DIR"] = str(built)
        workers = min(len(os.sched_getaffinity(0)), 8)
        options = ["-c", str(HOME / "pytest.ini"), f"--rootdir={SUITE}", "-p", "xdist.plugin", f"-n{workers}"]
        return subprocess.call([sys.executable, "-P", "-m", "pytest", *options, *arguments], env=environment)


sys.exit(main())
