"""Runs numba-cuda's test suite on kdrv. docs/testing.md describes it."""

import os
from pathlib import Path

HOME = Path(__file__).parent.parent
VERSION = "0.30.4"
INSTALL = Path(os.environ["KDRV_NUMBA_CUDA"]).resolve()
SUITE = INSTALL / "numba_cuda/numba/cuda/tests"
