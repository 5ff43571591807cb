"""A kernel with a signature freezes globals when it is decorated, and one without does so at its first launch."""

import numpy as np

from kdrv import cuda, int64

TAPS = 3


def sum_taps(out):
    window = cuda.local.array(TAPS, int64)
    for k in range(TAPS):
        window[k] = k + 1
    for k in range(len(window)):
        out[0] += window[k]


def launch(kernel):
    out = np.zeros(1, np.int64)
    kernel[1, 1](out)
    return out[0]


def test_signature_freezes_globals_at_decoration(monkeypatch):
    eager = cuda.jit("void(int64[::1])")(sum_taps)
    lazy = cuda.jit(sum_taps)
    monkeypatch.setitem(globals(), "TAPS", 5)
    assert launch(eager) == sum(range(1, 4))
    assert launch(lazy) == sum(range(1, 6))
    monkeypatch.setitem(globals(), "TAPS", 8)
    assert launch(lazy) == sum(range(1, 6))
