import os
import subprocess
import sys
import textwrap

import pytest

from kdrv import _kdrv

# Small enough for the simulator. Without KDRV_TUNE=always, set a size above 2^18 to reach the tuned code.
os.environ.setdefault("HAZARD_SIZE", "20_003")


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
