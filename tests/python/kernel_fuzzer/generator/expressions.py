"""Typed expressions, which read only within bounds."""

import random
from typing import NamedTuple

import numpy as np

from ..case import ArrayArgument
from ..reference.arithmetic import BOOL, F32, F64, I32, I64, ORDERS, U32, U64, result_type, unified, widened
from .launch import ELEMENTS, FLOATS, INDICES, INTEGERS, Field, Launch


class Value(NamedTuple):
    text: str
    dtype: np.dtype

    def __str__(self) -> str:
        return self.text

    def to(self, dtype: np.dtype) -> "Value":
        return self if dtype == self.dtype else Value(f"{dtype}({self})", dtype)


def binary(op: str, left: Value, right: Value) -> Value:
    return Value(f"({left} {op} {right})", result_type(op, left.dtype, right.dtype))


def literal(number: int) -> Value:
    return Value(f"({number})", I64)


EDGES = [0, 1, 2, 3, 7, -1, -3, 31, 100, 255, 256, 65535, 2**31 - 1, 2**31, -(2**31), 2**32 - 1, 2**32 + 5, 2**62]


class ExpressionWriter(Launch):
    def __init__(self, rng: random.Random):
        super().__init__(rng)
        self.counters = [Value(name, I64) for name in INDICES[: self.rank]]
        """The integers in scope that depend on no memory."""
        self.variables: list[Value] = []
        self.is_inside = False
        """Whether the thread's position is known to lie within the fields."""
        self.is_in_function = False
        self.inputs: list[Field] = []
        self.outputs: list[Field] = []
        self.tables: list[ArrayArgument] = []
        self.scalars: dict[str, Value] = {}

    def parameter(self, kinds: str) -> Value:
        """A small number that only the launch knows."""
        if self.is_in_function:
            return Value("2.5", F64) if kinds == "f" else literal(5)
        if kinds not in self.scalars:
            dtype = self.pick(FLOATS if kinds == "f" else [I32, I64, I64])
            number = self.rng.randint(-20, 20) / 4 if kinds == "f" else self.pick([-2, 0, 1, 3, 6, 13, 40, 77])
            self.scalars[kinds] = Value(self.scalar("s" if kinds == "f" else "m", dtype, number), dtype)
        return self.scalars[kinds]

    def input(self, kinds: str) -> Field:
        fitting = [field for field in self.inputs if field.dtype.kind in kinds]
        if fitting and self.chance(0.75):
            return self.pick(fitting)
        self.inputs.append(self.field(self.pick([it for it in ELEMENTS if it.kind in kinds]), is_written=False))
        return self.inputs[-1]

    def table(self, kinds: str) -> ArrayArgument:
        """A read-only array of one axis, whose length has nothing to do with the launch."""
        fitting = [table for table in self.tables if table.dtype.kind in kinds]
        if not fitting:
            length = self.rng.randint(1, min(self.total[0] * self.pick([2, 10, 18]), 1500))
            fitting.append(self.array("table", self.pick([it for it in ELEMENTS if it.kind in kinds]), [length]))
            self.tables += fitting
        return fitting[0]

    def element(self, field: Field) -> Value:
        """One of the thread's cells, reached directly or through a view."""
        name, cell = field.name, self.pick(field.cells)
        first, rest = cell[0], ", ".join(cell[1:])
        spellings = {f"{name}[{', '.join(cell)}]": 25 if self.is_tidy else 8}
        if rest:
            spellings[f"{name}[{first}][{rest}]"] = 1
            spellings[f"{name}[:, {rest}][{first}]"] = 1
            spellings[f"{name}.T[{', '.join(reversed(cell))}]"] = 1
        else:
            spellings[f"{name}[{first}:][0]"] = 0.5
            spellings[f"{name}[::-1][-1 - ({first})]"] = 0.5
        return Value(self.weighted(spellings), field.dtype)

    def index(self) -> Value:
        """An integer whose form and range the optimiser can work out."""
        name, other, small = self.pick(self.counters), self.counter(), literal(self.rng.randint(1, 9))
        match self.weighted({"plain": 4, "offset": 2, "affine": 1, "descending": 1, "divided": 2, "wide": 2.5}):
            case "plain":
                return self.pick([name, other])
            case "offset":
                return binary(self.pick("+-"), name, small)
            case "affine":
                return binary(self.pick("+-"), binary("*", small, name), other)
            case "descending":
                return binary("-", literal(self.pick([3, 64, 100])), name)
            case "divided":
                return binary(self.pick(["//", "%", ">>", "&"]), binary(self.pick("+-"), name, other), small)
        return self.wide(name)

    def counter(self) -> Value:
        if self.chance(0.5):
            return self.pick(self.counters)
        if self.chance(0.3):
            return self.parameter("i")
        register = self.pick(["threadIdx", "threadIdx", "blockIdx", "blockIdx", "blockDim", "gridDim"])
        return Value(f"cuda.{register}.{self.pick('xyz'[: self.rank] + 'x')}", I32)

    def wide(self, name: Value) -> Value:
        """Something small, by way of something that passes 32 bits in some threads."""
        shift, edge = self.rng.randint(22, 33), self.pick([2**31, 2**31, 2**32]) - self.rng.randint(1, 40)
        bounded = self.pick([name, name, binary("&", name, literal(63)), binary("%", name, literal(100))])
        large = self.pick(
            [
                binary("*", bounded, literal(2**shift + self.pick([0, 1, -1]))),
                binary("<<", bounded.to(I64), literal(shift)),
                binary("+", bounded, literal(edge)),
                binary("+", bounded, literal(edge)).to(self.pick([I32, U32])),
                binary("-", literal(-edge), bounded),
            ]
        )
        op, by = self.pick([("%", 1009), ("%", 7), ("//", 2**shift - 1), (">>", shift), (">>", 31)])
        return binary(op, large, literal(by))

    def position(self, length: str | int) -> str:
        """Any index of an axis with this length, from either end."""
        source = self.index() if self.chance(0.7) else self.integer(0)
        return f"{source} % {length}" + self.pick(["", "", "", f" - {length}"])

    def loaded(self, kinds: str, may_change: bool = True) -> Value:
        written = [field for field in self.outputs if field.dtype.kind in kinds]
        if self.is_inside and written and may_change and self.chance(0.3):
            return self.element(self.pick(written))
        if self.is_inside and self.chance(0.97 if self.is_tidy else 0.7):
            return self.element(self.input(kinds))
        table = self.table(kinds)
        return Value(f"{table.name}[{self.position(f'{table.name}.size')}]", table.dtype)

    def variable(self, kinds: str) -> Value | None:
        fitting = [variable for variable in self.variables if variable.dtype.kind in kinds]
        return self.pick(fitting) if fitting else None

    def number(self, dtype: np.dtype, depth: int) -> Value:
        """What can be converted to `dtype` whatever its value."""
        if dtype == BOOL:
            return Value(self.condition(0), BOOL) if self.chance(0.6) else self.integer(depth)
        return self.real(depth) if dtype.kind == "f" and self.chance(0.85) else self.integer(depth)

    def integer(self, depth: int) -> Value:
        if depth == 0:
            match self.weighted({"variable": 3, "load": 4 * (not self.is_in_function), "index": 2, "literal": 1}):
                case "variable":
                    return self.variable("iu") or self.index()
                case "load":
                    return self.loaded("iu")
                case "index":
                    return self.index()
            return literal(self.pick(EDGES)).to(self.pick([I64, I64, I64, I32, U64]))
        left = self.integer(depth - 1)
        forms = {"sum": 6, "divide": 2, "shift": 1.5, "cast": 3, "unary": 1.5, "choice": 2, "truth": 1}
        match self.weighted(forms | {"rounded": 0.7, "bits": 0.3}):
            case "sum":
                return binary(self.pick("++--*&|^"), left, self.integer(depth // 2))
            case "divide":
                by = self.integer(0) if self.chance(0.3) else literal(self.pick([2, 3, 4, 7, 16, -2, -5, 1000]))
                return binary(self.pick(["//", "%"]), left, by)
            case "shift":
                by = binary("&", self.integer(0), literal(self.pick([7, 31, 63])))
                return binary(self.pick(["<<", ">>", ">>"]), left, self.pick([by, literal(self.rng.randrange(34))]))
            case "cast":
                return left.to(self.pick(INTEGERS))
            case "unary":
                op = self.pick(["-", "~", "abs"])
                return Value(f"({op}({left}))", left.dtype if op == "abs" else widened(left.dtype))
            case "choice":
                right = self.integer(0)
                return self.choice(left, right if unified(left.dtype, right.dtype) != F64 else right.to(left.dtype))
            case "truth":
                return binary(self.pick("+*^"), left, Value(f"({self.condition(0)})", BOOL))
            case "rounded":
                name = self.pick(["int", "round", "int32", "int64"])
                return binary("+", left, Value(f"{name}({self.short_real()})", I32 if name == "int32" else I64))
        return Value(f"int64(cuda.{self.pick(['popc', 'clz'])}({self.pick(['uint32', 'uint64'])}({left})))", I64)

    def choice(self, left: Value, right: Value) -> Value:
        dtype = unified(left.dtype, right.dtype)
        if self.chance(0.4) and (left.dtype.kind == "f") == (right.dtype.kind == "f"):
            return Value(f"{self.pick(['min', 'max'])}({left}, {right})", dtype)
        test = self.condition(0) if left.dtype == right.dtype else self.index_condition()
        return Value(f"({left} if {test} else {right})", dtype)

    def short_real(self) -> Value:
        """A finite float with at most 10 significant bits."""
        match self.weighted({"load": 5 * (not self.is_in_function), "parameter": 1, "literal": 1, "converted": 1}):
            case "load":
                return self.loaded("f", may_change=False)
            case "parameter":
                return self.parameter("f")
            case "literal":
                return Value(self.pick(["0.5", "1.25", "(-3.0)", "0.0", "100.0"]), F64).to(self.pick(FLOATS))
        return Value(f"{self.pick(['int8', 'uint8'])}({self.index()})", I32).to(self.pick(FLOATS))

    def real(self, depth: int) -> Value:
        """Sums and quotients round. Products are exact, so it cannot show which of them are fused."""
        if depth == 0:
            if self.chance(0.3) and not self.is_in_function:
                return self.loaded("f")
            return self.chance(0.5) and self.variable("f") or self.short_real()
        if self.chance(0.2):
            return binary("*", self.short_real(), self.short_real())
        left = self.real(depth - 1)
        match self.weighted({"sum": 4, "mixed": 2, "scaled": 1, "ratio": 0.5, "cast": 1, "function": 2, "choice": 1.5}):
            case "sum":
                return binary(self.pick("++--/"), left, self.real(depth // 2))
            case "mixed":
                return binary(self.pick("+-/"), *self.rng.sample([left, self.integer(0)], 2))
            case "scaled":
                return binary("*", left, Value(self.pick(["0.5", "2.0", "(-4.0)"]), F64).to(self.pick(FLOATS)))
            case "ratio":
                return binary("+", left, binary("/", self.integer(0), self.integer(0)))
            case "cast":
                return left.to(F32 if left.dtype == F64 else F64)
            case "function":
                name = self.pick(["-", "abs", "math.floor", "math.ceil", "math.sqrt", "math.fabs"])
                return Value(f"({name}({left}))", left.dtype)
        return self.choice(left, self.real(0) if self.chance(0.7) else self.integer(0))

    def index_condition(self) -> str:
        """One that no compiler can settle before it types the kernel."""
        name, order = self.pick(self.counters), self.pick(list(ORDERS))
        bound = self.parameter("i") if self.chance(0.3) else self.rng.randint(0, max(self.extents))
        forms = {
            f"{name} {order} {bound}": 4,
            f"{name} + 3 {order} {bound}": 1,
            f"40 - {name} {order} {bound}": 1,
            f"{self.rng.randint(0, 5)} <= {name} < {bound}": 1,
            f"{name} % {self.rng.randint(2, 5)} {order} 1": 1,
            f"{name} * {2**26} {order} {2**31 + self.pick([-1, 0, 2**28])}": 0.7,
            f"{name} + {2**31 - 9} {order} {2**31 - 1}": 0.7,
        }
        return self.weighted(forms)

    def condition(self, depth: int) -> str:
        if depth > 0 and self.chance(0.4):
            left, right = self.condition(depth - 1), self.condition(0)
            op = self.pick(["and", "and", "or", "and not", "&", "|", "^", "=="])
            return f"({left}) {op} ({right})"
        if self.chance(0.8 if self.is_tidy else 0.3):
            return self.index_condition()
        order = self.pick(list(ORDERS))
        match self.weighted({"index": 2, "integer": 3, "real": 2, "class": 0.4, "flag": 0.5 * self.is_inside}):
            case "index":
                return f"{self.index()} {order} {self.index()}"
            case "integer":
                return f"{self.variable('iu') or self.index()} {order} {self.integer(0)}"
            case "real":
                return f"{self.real(0)} {order} {self.variable('fiu') or self.index()}"
            case "class":
                return f"math.{self.pick(['isnan', 'isinf', 'isfinite'])}({self.real(0)} / {self.index()})"
        return self.element(self.input("b")).text
