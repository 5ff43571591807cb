import functools
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from kdrv import _kdrv

# Small enough for the simulator. Without KDRV_TUNE=always, set a size above 2^18 to reach the tuned code.
os.environ.setdefault("HAZARD_SIZE", "20_003")
# Every test compiles what it runs.
os.environ.setdefault("KDRV_CACHE_MB", "0")
# Tests compare what their scripts write to stderr, and most launch small grids on host arrays.
os.environ.setdefault("NUMBA_DISABLE_PERFORMANCE_WARNINGS", "1")


@pytest.fixture
def device_kind():
    """`cuda`, `sim` or `sim-tuned`."""
    return _kdrv.describe_device()[0]


@pytest.fixture
def run_script(tmp_path):
    """Runs Python source in a new process, in which only the given variables configure kdrv."""

    def run(source, **variables):
        script = tmp_path / "script.py"
        script.write_text(textwrap.dedent(source))
        switches = {"KDRV_DEVICE", "KDRV_PIPELINE", "KDRV_TUNE", "NUMBA_ENABLE_CUDASIM"}
        env = {name: value for name, value in os.environ.items() if name not in switches} | variables
        return subprocess.run([sys.executable, script], env=env, capture_output=True, text=True, timeout=120)

    return run


@pytest.fixture(scope="session")
def mock_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    source = Path(__file__).with_name("mock_driver.cpp")
    subprocess.run(["c++", "-shared", "-fPIC", "-o", folder / "libcuda.so", source], check=True)
    return folder


@pytest.fixture
def run_on_mock(run_script, mock_folder):
    """Like `run_script`, with a mock in place of NVIDIA's driver."""
    return functools.partial(run_script, LD_LIBRARY_PATH=str(mock_folder), PYTHONUNBUFFERED="1")
