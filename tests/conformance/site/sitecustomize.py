"""Puts kdrv in Numba's place in every Python process of a conformance run, those that the tests start included."""

import os
import traceback

try:
    from harness import imports

    imports.install()
except BaseException:
    # Python would report it and carry on, perhaps with the real Numba.
    traceback.print_exc()
    os._exit(1)
