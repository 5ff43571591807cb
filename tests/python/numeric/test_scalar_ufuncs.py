"""NumPy's ufuncs on numbers, against NumPy's own."""

import numpy as np
import pytest
from scalars import COMPLEX, FLOATS, INTEGERS, Near, check, combinations, complex_grid, edges, exact

ANY = """absolute abs add multiply equal not_equal less less_equal greater greater_equal logical_and logical_or
    logical_xor logical_not isnan isinf isfinite""".split()
EXTREMES = "maximum minimum fmax fmin".split()
NUMBERS = "negative positive conjugate conj square subtract".split()
REALS = "sign floor_divide remainder mod fmod divmod floor ceil trunc".split()
BITS = "bitwise_and bitwise_or bitwise_xor invert bitwise_not".split()
ELEMENTARY = """sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh
    arctanh""".split()


def numpys(names, x, y, compare=exact, **options):
    expected = {}
    for name in names:
        ufunc = getattr(np, name)
        call, values = f"np.{name}({', '.join('xy'[: ufunc.nin])})", ufunc(*(x, y)[: ufunc.nin])
        parts = {call: values} if ufunc.nout == 1 else {f"{call}[{at}]": part for at, part in enumerate(values)}
        expected |= {text: compare(part, **options) for text, part in parts.items()}
    return expected


def test_bools():
    x, y = combinations(edges(bool), edges(bool))
    check(numpys(ANY + EXTREMES + BITS, x, y), x, y)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_keep_their_width(dtype):
    x, y = combinations(edges(dtype, 11), edges(dtype, 12))
    expected = numpys([*ANY, *EXTREMES, *NUMBERS, *REALS, *BITS, "left_shift", "right_shift", "gcd", "lcm"], x, y)
    expected |= {f"np.{name}(x)": x for name in ["floor", "ceil", "trunc"]}
    expected["np.power(x, y)"] = exact(np.power(x, np.maximum(y, 0)), skip=y < 0)
    expected["np.reciprocal(x)"] = exact(np.reciprocal(x), skip=x == 0)
    check(expected, x, y)


@pytest.mark.parametrize("dtype", FLOATS)
def test_floats(dtype):
    x, y = combinations(edges(dtype, 13), edges(dtype, 14))
    others = "divide true_divide reciprocal rint fabs signbit copysign heaviside modf frexp".split()
    expected = numpys(ANY + NUMBERS + REALS + others, x, y) | numpys(EXTREMES, x, y, signed_zeros=False)
    expected |= numpys([*ELEMENTARY, *"cbrt arctan2 hypot deg2rad radians rad2deg degrees".split()], x, y, Near)
    expected |= numpys(["logaddexp", "logaddexp2"], x, y, Near, absolute=4 * np.finfo(dtype).eps, signed_zeros=False)
    expected |= numpys(["nextafter"], x, y, skip=x == y) | numpys(["spacing"], x, y)
    expected |= numpys(["power", "float_power"], x, y, Near)
    expected["np.ldexp(x, 3)"] = np.ldexp(x, 3)
    check(expected, x, y, options="fma=False")


@pytest.mark.parametrize("dtype", COMPLEX)
def test_complex_numbers(dtype):
    x, y = combinations(*[complex_grid([-1.5, 0.25, 2], dtype)] * 2)
    names = [*ANY, *EXTREMES, *NUMBERS, *ELEMENTARY, "divide", "reciprocal", "rint"]
    expected = numpys(names, x, y, Near, signed_zeros=False) | numpys(["power", "float_power"], x, y, Near, ulps=128)
    check(expected | {"np.sign(x)": Near(x / abs(x))}, x, y)


@pytest.mark.parametrize("dtype", COMPLEX)
def test_complex_order_with_nans(dtype):
    x, y = combinations(*[complex_grid([1, 2, np.nan], dtype)] * 2)
    check(numpys(["less", "less_equal", "greater", "greater_equal", "equal", "not_equal", *EXTREMES], x, y), x, y)


def test_mixed_types():
    x, y = combinations(edges(np.int8), edges(np.uint64))
    single = x.astype(np.float32)
    expected = {
        "np.add(x, np.uint8(y))": x + y.astype(np.uint8),
        "np.add(x, y)": x + y,
        "np.less(np.int64(y), y)": y >= 2**63,
        "np.sqrt(x)": np.sqrt(single),
        "np.sqrt(np.int32(x))": np.sqrt(x.astype(np.float64)),
        "np.divide(np.float32(x), 3)": single / np.float32(3),
        "np.divide(np.float32(x), 3.0)": x / 3.0,
        "np.divide(np.float16(x), np.float16(3))": single / np.float32(3),
    }
    check(expected, x, y)
