"""What a case must leave in memory. Nothing here imports kdrv.

All threads of the launch run together, each as one element of NumPy arrays, which is one of the schedules that a
kernel without races cannot tell apart. A case whose result is not certain raises `Undefined`.
"""

from .arithmetic import Undefined
from .interpreter import Expected, interpret

__all__ = ["Expected", "Undefined", "interpret"]
