"""What pip builds kdrv with: maturin, once the system packages are known to be there."""

import subprocess
import sys
from pathlib import Path
from typing import Any

import maturin

# A build that lacks one would fail only minutes later, and deep in some crate's log.
if subprocess.call([Path(__file__).with_name("setup"), "--check"]) != 0:
    sys.exit(1)


def __getattr__(hook: str) -> Any:
    return getattr(maturin, hook)
