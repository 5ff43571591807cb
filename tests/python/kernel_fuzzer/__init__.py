"""Writes random kernels, and compares what kdrv makes of them with an interpreter of its own. See docs/testing.md."""
