"""The entry point of the `kdrv` command."""

import signal
import sys

from kdrv import _kdrv


def main() -> int:
    # Python's own handler would only run once the command had ended.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _kdrv.run_command(["kdrv", *sys.argv[1:]])
