"""`math` and `cmath`, against Python's."""

import cmath
import math

import numpy as np
import pytest
from scalars import COMPLEX, FLOATS, Near, check, combinations, complex_grid, each, edges, where_defined

UNARY = """sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh
    atanh erf erfc degrees radians""".split()
ELEMENTARY = "sqrt exp log log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh".split()
TESTS = ["isnan", "isinf", "isfinite"]


@pytest.mark.parametrize("dtype", FLOATS)
def test_math_of_one_float(dtype):
    x = edges(dtype, 8, count=20)
    expected = {f"math.{name}(x)": where_defined(getattr(math, name), dtype, x) for name in UNARY}
    expected["math.gamma(x)"] = where_defined(math.gamma, dtype, x, ulps=32, signed_zeros=False)
    # NVIDIA gives no bound between -23 and -2, where the function has its zeros, and Python's is loose near the others.
    expected["math.lgamma(x)"] = where_defined(math.lgamma, dtype, x, skip=(-24 < x) & (x < -2), absolute=1e-14)
    expected |= {f"math.{name}(x)": getattr(np, name)(x) for name in ["floor", "ceil", "trunc", "fabs", *TESTS]}
    for position, part in enumerate([dtype, np.int32]):
        expected[f"math.frexp(x)[{position}]"] = each(math.frexp, None, x)[:, position].astype(part)
        expected[f"math.modf(x)[{position}]"] = each(math.modf, dtype, x)[:, position]
    check(expected, x)


@pytest.mark.parametrize("dtype", FLOATS)
def test_math_of_two_floats(dtype):
    x, y = combinations(edges(dtype, 9), edges(dtype, 10))
    expected = {
        f"math.{name}(x, y)": where_defined(getattr(math, name), dtype, x, y) for name in ["atan2", "hypot", "pow"]
    }
    for name in ["fmod", "remainder", "copysign"]:
        expected[f"math.{name}(x, y)"] = where_defined(getattr(math, name), dtype, x, y, ulps=0, skip=np.isnan(y))
    expected["math.log(x, y)"] = where_defined(math.log, dtype, x, y)
    expected["math.nextafter(x, y)"] = Near(np.nextafter(x, y), ulps=0, skip=x == y)
    check(expected, x, y)


@pytest.mark.parametrize("dtype", FLOATS)
def test_ldexp_takes_any_exponent(dtype):
    x, y = combinations(edges(dtype), np.array([-(2**40), -1080, -140, -1, 0, 3, 130, 1030, 2**32]))
    check({"math.ldexp(x, y)": np.ldexp(x, y.clip(-9999, 9999).astype(np.int32))}, x, y)


def test_math_of_integers():
    x, y = combinations(*[np.array([0, 1, -4, 6, 35, 2**31 - 1, -(2**31)], np.int32)] * 2)
    expected = {f"math.{name}(x, y)": each(getattr(math, name), np.int64, x, y) for name in ["gcd", "lcm"]}
    expected |= {"math.sqrt(x)": np.sqrt(x), "math.hypot(x, y)": Near(np.hypot(x, y)), "math.floor(x)": x * 1.0}
    check(expected | {f"math.{name}(x)": getattr(np, name)(x) for name in TESTS}, x, y)


def complex_edges(dtype):
    info = np.finfo(dtype)
    steep = math.log(info.max) + 0.3
    sizes = [
        0,
        float(info.smallest_subnormal) * 4,
        1e-25,
        1e-4,
        0.6,
        1,
        1.25,
        30,
        steep,
        1e20,
        float(info.max),
        math.inf,
    ]
    return complex_grid([*map(float, sizes), *(-float(size) for size in sizes), math.nan], dtype)


@pytest.mark.parametrize("dtype", COMPLEX)
def test_cmath_has_pythons_cuts_and_special_values(dtype):
    x = complex_edges(dtype)
    part = x.real.dtype
    expected = {}
    for name in ELEMENTARY:
        want = where_defined(getattr(cmath, name), dtype, x)
        # C leaves open some signs of a result whose operand is not finite.
        expected[f"cmath.{name}(x)"] = Near(want.values, skip=want.skip | ~np.isfinite(x))
        sizes = want.values.copy()
        sizes.real, sizes.imag = abs(sizes.real), abs(sizes.imag)
        text = f"complex(abs(cmath.{name}(x).real), abs(cmath.{name}(x).imag))"
        expected[text] = Near(sizes, skip=want.skip)
        is_settled = np.isinf(x) & ~np.isnan(want.values) & (want.values.real != 0) & (want.values.imag != 0)
        if is_settled.any():
            expected[f"+cmath.{name}(x)"] = Near(want.values, skip=~is_settled)
    expected |= {f"cmath.{name}(x)": each(getattr(cmath, name), bool, x) for name in TESTS}
    expected["cmath.phase(x)"] = expected["cmath.polar(x)[1]"] = where_defined(cmath.phase, part, x)
    expected["cmath.polar(x)[0]"] = where_defined(abs, part, x)
    expected["cmath.rect(x.real, x.imag)"] = where_defined(cmath.rect, dtype, x.real, x.imag, signed_zeros=False)
    check(expected, x)


def test_cmath_of_real_numbers_and_in_a_base():
    x = np.array([-4.0, 0.25, 9.0])
    check(
        {
            "cmath.sqrt(x)": Near(each(cmath.sqrt, complex, x)),
            "cmath.sqrt(np.float32(x))": Near(each(cmath.sqrt, np.complex64, x)),
            "cmath.log(x, 2 + 1j)": Near(each(lambda value: cmath.log(value, 2 + 1j), complex, x)),
            "cmath.infj + x": x + cmath.infj,
            "cmath.isnan(cmath.nanj)": x == x,
            "cmath.pi * x": x * cmath.pi,
        },
        x,
    )
