"""Cooperative groups, for use inside kernels: `cuda.cg.this_grid().sync()`."""

from typing import Any as _Any

from kdrv._resolve import Intrinsic as _Intrinsic

this_grid: _Any = _Intrinsic("cuda.cg.this_grid")
