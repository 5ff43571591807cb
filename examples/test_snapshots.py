"""Tests that fail when a kernel's code changes. They need syrupy; `pytest --snapshot-update` accepts a change."""

import numpy as np
import pytest
from saxpy import saxpy
from softmax import softmax


@pytest.mark.parametrize("stage", ["simt", "tuned"])
def test_saxpy(stage, snapshot):
    assert saxpy.snapshot(stage) == snapshot


def test_softmax_is_one_pass(snapshot):
    assert softmax.snapshot("array", np.empty((64, 1024), np.float32)) == snapshot
