"""`cuda.fp16` and `cuda.bf16`. Operands and results travel as wider types, which hold them exactly."""

import operator
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
from rounding import MODES, WHOLE, rounded
from scalars import Near, check, combinations, each, exact

FORMATS = {"fp16": np.finfo(np.float16), "bf16": SimpleNamespace(nmant=7, minexp=-126, max=(2 - 2**-7) * 2**127)}
C_NAMES = {"fp16": "half", "bf16": "bfloat16"}
C_INTEGERS = {
    "short": np.int16,
    "ushort": np.uint16,
    "int": np.int32,
    "uint": np.uint32,
    "ll": np.int64,
    "ull": np.uint64,
}

pytestmark = pytest.mark.parametrize("module", FORMATS)


def narrowed(values, module, mode="rn"):
    def narrow(value):
        return rounded(value, FORMATS[module], mode) if abs(value) < np.inf and value else value

    return each(narrow, np.float64, np.asarray(values))


def check_in(module, expected, *operands):
    check({f"{module}.{call}": want for call, want in expected.items()}, *operands)


def test_arithmetic_and_comparisons(module):
    values = narrowed([0.1, -0.3, 0.75, 1, -7, 300, np.inf, -np.inf, np.nan], module)
    x, y = combinations(values, values)
    expected = {"habs(x)": abs(x), "hneg(x)": -x, "hmax(x, y)": np.fmax(x, y), "hmin(x, y)": np.fmin(x, y)}
    expected |= {"__hmax_nan(x, y)": np.maximum(x, y), "__hmin_nan(x, y)": np.minimum(x, y)}
    expected |= {"__hisnan(x)": np.isnan(x), "__hisinf(x)": np.isposinf(x) * 1 - np.isneginf(x)}
    expected |= {
        "hdiv(x, y)": narrowed(x / y, module),
        "__hfma_relu(x, y, y)": np.maximum(narrowed(x * y + y, module), 0),
    }
    for name, result in {"add": x + y, "sub": x - y, "mul": x * y, "fma": x * y + y}.items():
        operands, result = "x, y, y" if name == "fma" else "x, y", narrowed(result, module)
        expected[f"h{name}({operands})"] = expected[f"__h{name}{'' if name == 'fma' else '_rn'}({operands})"] = result
        expected[f"__h{name}_sat({operands})"] = exact(np.nan_to_num(result).clip(0, 1), signed_zeros=False)
    unordered = np.isnan(x) | np.isnan(y)
    for name in "eq ne lt le gt ge".split():
        holds = getattr(operator, name)(x, y)
        expected |= {f"h{name}(x, y)": holds & ~unordered, f"__h{name}u(x, y)": holds | unordered}
    check_in(module, expected, x, y)


def test_fma_rounds_once(module):
    # The product lies halfway between two neighbours, and the addend is too small for a float32 sum to see.
    bits = FORMATS[module].nmant
    x, y, z = np.full(2, 1.5 * 64), np.full(2, 64 + 64 * 2.0**-bits), np.array([2.0**-20, -(2.0**-20)])
    want = each(lambda a, b, c: rounded(Fraction(a) * Fraction(b) + Fraction(c), FORMATS[module], "rn"), float, x, y, z)
    assert want[0] != want[1]
    check_in(module, {"hfma(x, y, z)": want}, x, y, z)


def test_elementary_functions(module):
    x = np.array([0.125, 0.75, 1.5, 2.5, 3.75])
    smooth = {f"h{name}(x)": getattr(np, name)(x) for name in "sqrt sin cos tanh exp exp2 log log2 log10".split()}
    smooth |= {"hrsqrt(x)": x**-0.5, "hrcp(x)": 1 / x, "hexp10(x)": 10**x, "htanh_approx(x)": np.tanh(x)}
    step = 2.0 ** -FORMATS[module].nmant
    expected = {call: Near(values, absolute=abs(values) * step) for call, values in smooth.items()}
    expected |= {f"h{name}(-x)": getattr(np, name)(-x) for name in ["floor", "ceil", "trunc", "rint"]}
    check_in(module, expected, x)


def test_conversions_in_each_rounding_mode(module):
    x = np.array([0.1, -0.1, 0.5, -2.5, 200.7, 1e-9, -1e-42, 65519, -7e4, 3.4e38, 1e12], np.float32)
    # The last lies just above a tie, by less than a float32 or a float64 can hold.
    y = np.array(
        [0, -1, 257, -2049, 32767, 65519, 2**24 + 1, -(2**31), 2**63 - 1, 2**30 + 2**22 + 1, 2**62 + 2**54 + 1]
    )
    half, held = C_NAMES[module], narrowed(x, module).clip(-1e30, 1e30).tolist()

    def clamped(whole, mode):
        info = np.iinfo(whole)
        return np.array([max(info.min, min(info.max, WHOLE[mode](value))) for value in held], whole)

    expected = {f"__{name}2{half}(x)": narrowed(x, module) for name in ["float", "double"]}
    expected |= {f"__{half}2float(x)": narrowed(x, module).astype(np.float32)}
    expected |= {f"__{half}2char_rz(x)": clamped(np.int8, "rz"), f"__{half}2uchar_rz(x)": clamped(np.uint8, "rz")}
    for mode in MODES:
        expected[f"__float2{half}_{mode}(x)"] = narrowed(x, module, mode)
        for name, whole in C_INTEGERS.items():
            expected[f"__{half}2{name}_{mode}(x)"] = clamped(whole, mode)
            expected[f"__{name}2{half}_{mode}(y)"] = narrowed(y.astype(whole), module, mode)
    check_in(module, expected, x, y)


def test_bits_and_other_spellings(module):
    x, half, name = np.array([1.0, -2.0]), C_NAMES[module], {"fp16": "float16", "bf16": "bfloat16"}[module]
    bits = np.array([0x3C00 if module == "fp16" else 0x3F80, 0xC000], np.uint16)
    expected = {f"__{half}_as_ushort(x)": bits, f"{name}_as_int16(x)": bits.view(np.int16), f"__ushort_as_{half}(y)": x}
    expected |= {f"int16_as_{name}(y)": x, f"float32_to_{name}_rd(x / 3)": narrowed(x / 3, module, "rd")}
    expected[f"{'__half' if module == 'fp16' else 'bfloat16'}(x / 3)"] = narrowed(x / 3, module)
    check_in(module, expected, x, bits)
