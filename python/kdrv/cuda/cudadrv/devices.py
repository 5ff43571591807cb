"""The list of GPUs, and the thread's context."""

from kdrv.cuda._device import close as reset
from kdrv.cuda._device import current_context as get_context
from kdrv.cuda._device import gpus, require_context

__all__ = ["get_context", "gpus", "require_context", "reset"]
