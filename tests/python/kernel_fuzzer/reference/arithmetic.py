"""Numba's scalar types and operations."""

import operator

import numpy as np

BOOL, I8, I16, I32, I64, U8, U16, U32, U64, F32, F64 = map(np.dtype, "? i1 i2 i4 i8 u1 u2 u4 u8 f4 f8".split())
TYPES = {dtype.name: dtype for dtype in (BOOL, I8, I16, I32, I64, U8, U16, U32, U64, F32, F64)} | {"boolean": BOOL}

OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": operator.lshift,
    ">>": operator.rshift,
}
ORDERS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
ROUNDINGS = {"math.floor": np.floor, "math.ceil": np.ceil, "math.sqrt": np.sqrt, "math.fabs": np.fabs}
TESTS = {"math.isnan": np.isnan, "math.isinf": np.isinf, "math.isfinite": np.isfinite}


class Undefined(Exception):
    """The language does not say what this case gives."""


def require(holds: object, what: str) -> None:
    if not holds:
        raise Undefined(what)


def unified(*types: np.dtype) -> np.dtype:
    """The type of a variable where paths meet, and of `min` and `max`."""
    return np.result_type(*types)


def widened(dtype: np.dtype) -> np.dtype:
    return {"u": U64, "f": dtype}.get(dtype.kind, I64)


def result_type(op: str, left: np.dtype, right: np.dtype) -> np.dtype:
    if "f" in (left.kind, right.kind):
        require(op in ("+", "-", "*", "/"), f"`{op}` of floats")
        return F32 if {left, right} <= {F32, BOOL, I8, I16, U8} else F64
    if op == "/":
        return F64
    if op in ("<<", ">>"):
        require(left != BOOL, "a shift of a bool")
        return widened(left)
    if left == right == BOOL and op in ("&", "|", "^"):
        return BOOL
    return U64 if left.kind == right.kind == "u" else I64


class Arithmetic:
    """Operations on one value for each thread. Only the threads in `active` can make a case undefined."""

    def __init__(self, active: np.ndarray):
        self.active = active
        self.suits_numba = True
        """False once something has happened on which kdrv and numba-cuda differ on purpose."""

    def forbid(self, happens: np.ndarray, what: str) -> None:
        require(not (happens & self.active).any(), what)

    def excuse_numba(self, happens: np.ndarray) -> None:
        self.suits_numba = self.suits_numba and not (happens & self.active).any()

    def cast(self, value: np.ndarray, to: np.dtype) -> np.ndarray:
        if value.dtype.kind == "f" and to.kind in "iu":
            limits, whole = np.iinfo(to), np.trunc(value.astype(F64))
            self.forbid(~((whole >= float(limits.min)) & (whole < limits.max + 1.0)), "a conversion out of range")
        return value.astype(to, copy=False)

    def binary(self, op: str, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        dtype = result_type(op, left.dtype, right.dtype)
        left, right = left.astype(dtype), right.astype(dtype)
        if op in ("<<", ">>"):
            self.forbid(right.astype(U64) > 63, "a shift by the width or more")
        # NumPy too gives 0 for a divisor of 0.
        result = OPERATORS[op](left, right)
        if dtype == I64 and op in ("+", "-", "*"):
            self.excuse_numba(abs(OPERATORS[op](left.astype(F64), right.astype(F64))) >= 2.0**63 - 2**12)
        elif dtype == I64 and op == "//":
            self.excuse_numba((left == -(2**63)) & (right == -1))
        elif dtype.kind == "f" and op == "*":
            exact = left.astype(np.longdouble) * right.astype(np.longdouble)
            self.forbid((exact != result) & ~np.isnan(result), "a rounded product, which a fused sum would not see")
        return result

    def unary(self, op: str, value: np.ndarray) -> np.ndarray:
        if op == "not":
            return value == 0
        require(value.dtype != BOOL and (op == "-" or value.dtype.kind != "f"), f"`{op}` of {value.dtype}")
        return (-value if op == "-" else ~value).astype(widened(value.dtype))

    def compare(self, op: str, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        if "f" in (left.dtype.kind, right.dtype.kind):
            return ORDERS[op](left.astype(F64), right.astype(F64))
        if unified(left.dtype, right.dtype) != F64:
            return ORDERS[op](left, right)
        exact = ORDERS[op](left.astype(object), right.astype(object)).astype(BOOL)
        self.excuse_numba(exact != ORDERS[op](left.astype(F64), right.astype(F64)))
        return exact

    def function(self, name: str, *values: np.ndarray) -> np.ndarray:
        if name in ("min", "max"):
            return self.extreme(name, *values)
        (value,) = values
        is_float = value.dtype.kind == "f"
        if name in TYPES:
            return self.cast(value, TYPES[name])
        require(value.dtype != BOOL, f"`{name}` of a bool")
        if name == "abs":
            if value.dtype.kind == "i":
                self.excuse_numba(value == np.iinfo(value.dtype).min)
            return abs(value)
        if name in ("cuda.popc", "cuda.clz"):
            require(value.dtype in (U32, U64), f"`{name}` of {value.dtype}")
            width = 8 * value.itemsize
            count = int.bit_count if name == "cuda.popc" else lambda bits: width - bits.bit_length()
            return np.array([count(bits) for bits in value.tolist()], value.dtype)
        require(is_float, f"`{name}` of an integer")
        if name in ("int", "round"):
            return self.cast(np.rint(value) if name == "round" else value, I64)
        return (ROUNDINGS | TESTS)[name](value)

    def extreme(self, name: str, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        kinds = {left.dtype.kind, right.dtype.kind}
        require(kinds == {"f"} or kinds <= {"i", "u"}, f"`{name}` of {left.dtype} and {right.dtype}")
        dtype = unified(left.dtype, right.dtype)
        left, right = left.astype(dtype), right.astype(dtype)
        if dtype.kind == "f":
            self.forbid((left == right) & (np.signbit(left) != np.signbit(right)), f"`{name}` of 0.0 and -0.0")
        return (np.fmin if name == "min" else np.fmax)(left, right)
