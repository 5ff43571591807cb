"""A global or a closure's variable is read again, however the function that reads it is reached."""

import functools
import types

import numpy as np
import pytest
from dense_checks import assert_same, check, sample

import kdrv

GAIN = 2


def amplified(x):
    return x * GAIN


class Base:
    def method(self, x):
        return x * self.gain()


class Model(Base):
    __slots__ = ("slot",)

    def __init__(self):
        self.slot = self.attribute = amplified

    def gain(self):
        return GAIN

    def __call__(self, x):
        return x * GAIN

    @property
    def factor(self):
        return GAIN

    @staticmethod
    def static(x):
        return x * GAIN


class Made:
    def __init__(self):
        self.value = GAIN


MODEL, TABLE = Model(), {"layers": [amplified]}
MODULE = types.ModuleType("settings")
MODULE.helper, MODULE.gain = amplified, 2
PARTIAL = functools.partial(lambda function, x: function(x), amplified)
DECORATED = np.errstate(all="ignore")(amplified)


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (lambda x, f: f(x), [amplified]),
        (lambda x, f: f(x), [kdrv.fuse(amplified)]),
        (lambda x, fs: fs["all"][0](x), [{"all": [amplified]}]),
        (lambda x, kind: kind.static(x), [Model]),
        (lambda x, f=amplified: f(x), []),
        (lambda x: MODEL.method(x), []),
        (lambda x: MODEL(x), []),
        (lambda x: x * MODEL.factor, []),
        (lambda x: MODEL.slot(x), []),
        (lambda x: MODEL.attribute(x), []),
        (lambda x: x * Made().value, []),
        (lambda x: TABLE["layers"][0](x), []),
        (lambda x: MODULE.helper(x), []),
        (lambda x: PARTIAL(x), []),
        (lambda x: DECORATED(x), []),
        (MODEL.method, []),
        (MODEL, []),
    ],
)
def test_a_rebound_global_is_seen(function, arguments, monkeypatch):
    x, fused = sample(5), kdrv.fuse(function)
    assert_same(fused(x, *arguments), x * 2)
    monkeypatch.setitem(globals(), "GAIN", 3)
    assert_same(fused(x, *arguments), x * 3)


def test_a_global_of_another_module_is_seen(monkeypatch):
    x = sample(5)
    fused = check(lambda x: x * MODULE.gain, x)
    monkeypatch.setattr(MODULE, "gain", 3)
    assert_same(fused(x), x * 3)


def test_the_closure_of_a_keyword_argument_is_seen():
    x, gain = sample(5), 2
    fused, scaled = kdrv.fuse(lambda x, f: f(x)), lambda x: x * gain
    assert_same(fused(x, f=scaled), x * 2)
    gain = 3
    assert_same(fused(x, f=scaled), x * 3)


def test_a_global_that_no_call_reads_causes_no_trace(monkeypatch):
    class Layer:
        def __init__(self):
            self.GAIN = GAIN

        def used(self, x):
            traces.append(x.ndim)
            return x * self.GAIN

        def idle(self, x):
            return x * GAIN

    traces, layer = [], Layer()
    fused = kdrv.fuse(lambda x: layer.used(x))
    fused(sample(5))
    monkeypatch.setitem(globals(), "GAIN", 3)
    fused(sample(5))
    assert len(traces) == 1
