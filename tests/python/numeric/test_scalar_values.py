"""The operators and the builtins, at the edges of each type, against Python and NumPy."""

import operator

import numpy as np
import pytest
from scalars import (
    COMPLEX,
    FLOATS,
    INTEGERS,
    Near,
    check,
    combinations,
    complex_grid,
    each,
    edges,
    exact,
    where_defined,
)

RELATIONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
MIXED = [
    (np.int8, np.uint8),
    (np.uint32, np.int16),
    (np.int32, np.int64),
    (np.uint8, np.uint64),
    (np.uint64, np.int64),
    (np.int8, np.uint64),
]


def wrap(value, dtype):
    info = np.iinfo(dtype)
    return (value - info.min) % 2**info.bits + info.min


def comparisons(x, y):
    return {f"x {sign} y": each(getattr(operator, name), bool, x, y) for sign, name in RELATIONS.items()}


@pytest.mark.parametrize(("left", "right"), [(dtype, dtype) for dtype in INTEGERS] + MIXED)
def test_integers_are_pythons_wrapped_to_64_bits(left, right):
    x, y = combinations(edges(left, 1), edges(right, 2))
    result = np.uint64 if x.dtype.kind == y.dtype.kind == "u" else np.int64
    widened = np.uint64 if x.dtype.kind == "u" else np.int64

    def wrapped(function, dtype=result):
        return each(lambda a, b: wrap(function(a, b), dtype), dtype, x, y)

    def dividing(function):
        return wrapped(lambda a, b: b and function(wrap(a, result), wrap(b, result)))

    check(
        {
            "x + y": wrapped(operator.add),
            "x - y": wrapped(operator.sub),
            "x * y": wrapped(operator.mul),
            "x // y": dividing(operator.floordiv),
            "x % y": dividing(operator.mod),
            "x / y": x.astype(np.float64) / y.astype(np.float64),
            "x ** y": exact(wrapped(lambda a, b: pow(a, abs(b), 2**64)), skip=y < 0),
            "x & y": wrapped(operator.and_),
            "x | y": wrapped(operator.or_),
            "x ^ y": wrapped(operator.xor),
            "x << y": wrapped(lambda a, b: a << min(b % 2**32, 64), widened),
            "x >> y": wrapped(lambda a, b: a >> min(b % 2**32, 64), widened),
            "-x": wrapped(lambda a, _: -a, left),
            "~x": wrapped(lambda a, _: ~a, left),
            "abs(x)": wrapped(lambda a, _: abs(a), left),
            "not x": x == 0,
            "min(x, y)": np.minimum(x, y),
            "max(x, y)": np.maximum(x, y),
            **comparisons(x, y),
        },
        x,
        y,
    )


@pytest.mark.parametrize(
    ("left", "right", "result"),
    [
        (np.float32, np.float32, np.float32),
        (np.float64, np.float64, np.float64),
        (np.float32, np.float64, np.float64),
        (np.float32, np.int16, np.float32),
        (np.int32, np.float32, np.float64),
        (np.uint64, np.float64, np.float64),
    ],
)
def test_floats_are_numpys(left, right, result):
    x, y = combinations(edges(left, 3), edges(right, 4))
    a, b = x.astype(result), y.astype(result)
    expected = {"x + y": a + b, "x - y": a - b, "x * y": a * b, "x / y": a / b, "x // y": a // b, "x % y": a % b}
    expected |= {"divmod(x, y)[0]": a // b, "divmod(x, y)[1]": a % b, **comparisons(a, b)}
    if x.dtype.kind == y.dtype.kind:
        expected["x ** y"] = Near(np.power(a.astype(np.float64), b.astype(np.float64)).astype(result))
        expected["min(x, y)"] = exact(np.fmin(a, b), signed_zeros=False)
        expected["max(x, y)"] = exact(np.fmax(a, b), signed_zeros=False)
        expected["max(x, y, x)"] = each(max, result, a, b)
        expected |= {"-x": -x, "abs(x)": abs(x), "bool(x)": x != 0}
    check(expected, x, y)


def test_halves_round_each_operation():
    x, y = combinations(edges(np.float16, 5), edges(np.float16, 6))
    check({"x + y": x + y, "x - y": x - y, "x * y": x * y, "x / y": x / y, "-x": -x, **comparisons(x, y)}, x, y)


@pytest.mark.parametrize("dtype", COMPLEX)
def test_complex_numbers_are_pythons(dtype):
    x, y = combinations(*[complex_grid([0, -1.5, 0.25, 3], dtype)] * 2)

    def pythons(function, ulps=8):
        return where_defined(function, dtype, x, y, ulps=ulps, signed_zeros=False)

    check(
        {
            "x + y": x + y,
            "x - y": x - y,
            "x * y": pythons(operator.mul),
            "x / y": pythons(operator.truediv),
            # The angle, which reaches 14, carries the error of `atan2` and `log`.
            "x ** y": pythons(operator.pow, ulps=128),
            "x ** np.int8(3)": pythons(lambda a, _: a**3),
            "x ** y.real": pythons(lambda a, b: a**b.real, ulps=128),
            "abs(x)": Near(abs(x)),
            "x == y": x == y,
            "bool(x)": x != 0,
        },
        x,
        y,
    )


@pytest.mark.parametrize("source", [np.bool_, *INTEGERS, np.float16, *FLOATS])
def test_casts_keep_what_fits(source):
    x = edges(source, 7, count=30)
    expected = {f"np.{dtype.__name__}(x)": x.astype(dtype) for dtype in [np.float16, *FLOATS, *COMPLEX]}
    for dtype in INTEGERS:
        info = np.iinfo(dtype)
        outside = each(lambda value, info=info: not info.min - 1 < value < info.max + 1, bool, x)
        expected[f"np.{dtype.__name__}(x)"] = exact(x.astype(dtype), skip=outside & (x.dtype.kind == "f"))
    check(expected | {"bool(x)": x != 0}, x)


@pytest.mark.parametrize("dtype", FLOATS)
def test_conversions_to_integers_saturate(dtype):
    x = np.delete(edges(dtype), np.isnan(edges(dtype)))

    def clamped(function, result):
        info = np.iinfo(result)
        return each(lambda value: max(info.min, min(info.max, function(max(-1e30, min(1e30, value))))), result, x)

    expected = {f"np.{result.__name__}(x)": clamped(int, result) for result in INTEGERS[2:]}
    check(expected | {"int(x)": clamped(int, np.int64), "round(x)": clamped(round, np.int64)}, x)


@pytest.mark.parametrize("dtype", FLOATS)
def test_round_to_digits(dtype):
    values = np.append(edges(dtype), np.array([0.125, 0.375, 15, 25, -1250, 1234.5678, 3.14159e-25, 1e30], dtype))
    x, y = combinations(values, np.array([-(2**63), -400, -30, -2, -1, 0, 1, 2, 5, 27, 400, 2**63 - 1]))
    rounded = where_defined(round, dtype, x, y, ulps=2)
    check({"round(x, y)": rounded, "round(x, ndigits=y)": rounded}, x, y)


def test_operator_module():
    x, y = combinations(np.array([-7, 0, 3, 12]), np.array([1, 2, 5]))
    arithmetic = "add sub mul truediv floordiv mod pow lshift rshift xor".split()
    binary = [*arithmetic, *(f"i{name}" for name in arithmetic), "and_", "or_", "iand", "ior", *RELATIONS.values()]
    expected = {f"operator.{name}(x, y)": each(getattr(operator, name), None, x, y) for name in binary}
    for name in "neg pos invert inv not_ abs index truth".split():
        expected[f"operator.{name}(x)"] = each(getattr(operator, name), None, x)
    expected["operator.contains((0, 3), x)"] = np.isin(x, (0, 3))
    expected["operator.is_(x > 0, True)"] = x > 0
    expected["operator.is_not(x, None)"] = np.full(x.shape, True)
    expected |= {"pow(x, y)": x**y, "divmod(x, y)[0]": x // y, "divmod(x, y)[1]": x % y}
    check(expected, x, y)
