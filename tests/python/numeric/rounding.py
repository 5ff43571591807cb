"""IEEE 754's rounding modes, in exact arithmetic."""

import math
from fractions import Fraction

WHOLE = {"rn": round, "rz": math.trunc, "rd": math.floor, "ru": math.ceil}
MODES = list(WHOLE)


def rounded(value, info, mode):
    """A finite number, rounded to the format whose `nmant`, `minexp` and `max` are in `info`."""
    value, most = Fraction(value), Fraction(float(info.max))
    exponent = abs(value.numerator).bit_length() - value.denominator.bit_length()
    exponent -= abs(value) < Fraction(2) ** exponent
    step = Fraction(2) ** (max(exponent, int(info.minexp)) - int(info.nmant))
    result = WHOLE[mode](value / step) * step
    if abs(result) > most:
        result = math.inf if mode in ("rn", "ru" if value > 0 else "rd") else most
    return math.copysign(result, -1 if value < 0 else 1)
