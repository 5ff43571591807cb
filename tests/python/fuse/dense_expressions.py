"""Random NumPy programs, each with NumPy's results and a bound on how far a right answer may lie from them.

The data are small multiples of a quarter, so most sums are exact in any order, and most bounds are 0. A step that
jumps, such as a comparison or `argmax`, is drawn only for operands that are exact.
"""

import random
from typing import NamedTuple

import numpy as np

DTYPES = ["f4"] * 6 + ["f8"] * 3 + ["i4", "i4", "i8", "?", "i1", "u1", "i2", "u2", "u4", "u8", "f2", "c8", "c16"]
SHAPES = {
    "small": [(), (1,), (5,), (1, 1), (3, 1), (1, 7), (7, 5), (4, 8), (33, 17), (2, 3, 4), (5, 1, 3), (3, 2, 5, 4)],
    "empty": [(0,), (0, 3), (4, 0), (0, 0), (2, 0, 3)],
    "odd": [(1001,), (65, 129), (37, 64), (64, 64), (9, 300), (300, 9), (17, 8, 33), (6, 40, 12), (12, 12, 12)],
    "tall": [(20_011,), (3001, 2), (2500, 4), (2200, 7), (700, 32), (1100, 3, 2)],
    "wide": [(2, 3001), (3, 4096), (3, 5000), (2, 9001), (1, 20_000), (2, 40_000), (2, 70_001), (2, 2, 2100)],
}
JUMPING = [
    *(f"{{a}} {relation} {{b}}" for relation in ("<", "<=", "==", "!=", ">")),
    *("{a} // abs({b})", "{a} % abs({b})", "{a} & {b}", "{a} | {b}", "{a} ^ {b}", "~{a}", "np.logical_or({a}, {b})"),
    *("np.floor({a})", "np.ceil({a})", "np.sign({a})", "np.isnan({a})", "np.where({a} > {b}, {a}, {c})"),
    *("np.clip({a}, {b}, {c})", "np.sqrt(abs({a}))", "{a} ** 2", "np.nan_to_num({a}, posinf=9, neginf=-9)"),
    *("{a}.astype('f4')", "{a}.astype('f8')", "{a}.astype(bool)", "np.fmax({a}, {b})"),
]


class Unfit(Exception):
    """The step that was drawn has no bound that a test could rely on."""


class Known(NamedTuple):
    name: str
    value: object
    error: object = 0.0

    @property
    def is_exact(self):
        return not np.any(self.error)

    @property
    def size(self):
        return np.abs(np.asarray(self.value).astype("c16"))

    @property
    def errors(self):
        return np.broadcast_to(self.error, np.shape(self.value))


def require(holds):
    if not np.all(holds):
        raise Unfit


def epsilon(value):
    dtype = np.asarray(value).dtype
    return float(np.finfo(dtype).eps) if dtype.kind in "fc" else 0.0


def summing_error(terms, total, count, dtype):
    """That of adding `count` of the `terms` in any order. `total` adds up an array as the step does."""
    if dtype.kind not in "fc":
        return 0.0
    sizes = total(np.nan_to_num(np.abs(terms.real) + np.abs(terms.imag), posinf=0).astype("f8"))
    eps = float(np.finfo(dtype).eps)
    require(sizes < float(np.finfo(dtype).max) / 4)
    finite = terms[np.isfinite(terms)].astype("c16") * 16
    is_exact = np.all(finite == np.round(finite)) and np.all(sizes * 16 * eps <= 1)
    return 0.0 if is_exact else sizes * eps * (count + 2)


class Program:
    """With a `shape`, it starts from a contiguous matrix, and its steps are those of `opening`."""

    def __init__(self, seed, shape=None, opening=()):
        self.random, self.generator = random.Random(seed), np.random.default_rng(list(str(seed).encode()))
        family = self.random.choice(["small", "small", "odd", "odd", "tall", "wide", "empty"])
        self.arguments, self.known, self.lines = {}, [], []
        self.dtype, self.is_contiguous = self.random.choice(DTYPES), shape is not None
        self.known.append(self.argument(shape or self.random.choice(SHAPES[family])))
        for name, *options in opening:
            self.draw(lambda name=name, options=options: getattr(self, name)(*options))
        steps = [self.arithmetic] * 3 + [self.aggregate] * 4 + [self.jump, self.jump, self.other, self.other]
        for _ in range(0 if opening else self.random.randint(1, 7)):
            self.draw(lambda: self.random.choice(steps)())
        share = 1 if opening else 0.3
        self.results = [one for one in self.known[1:-1] if self.random.random() < share] + self.known[-1:]

    def draw(self, step):
        """Adds a line, from the first try of `step` that NumPy accepts and that has a bound."""
        for _ in range(200):
            before = dict(self.arguments)
            try:
                return self.keep(*step())
            except (Unfit, TypeError, ValueError, OverflowError):
                self.arguments = before
        raise AssertionError(f"no step follows from {self.lines}")

    @property
    def source(self):
        body = [*self.lines, f"return {', '.join(one.name for one in self.results)},"]
        return f"def program({', '.join(self.arguments)}):\n" + "".join(f"    {line}\n" for line in body)

    def __str__(self):
        def described(value):
            return f"{value.dtype}{value.shape}, strides {value.strides}" if np.ndim(value) else repr(value)

        return self.source + "".join(f"# {name}: {described(value)}\n" for name, value in self.arguments.items())

    def argument(self, shape):
        dtype = np.dtype(self.dtype if self.random.random() < 0.7 else self.random.choice(DTYPES))
        values = np.asarray(
            self.generator.integers(0 if dtype.kind in "ub" else -8, 2 if dtype.kind == "b" else 9, shape)
        )
        if dtype.kind in "fc":
            values = np.asarray(values / 4)
        if dtype.kind == "c":
            values = np.asarray(values + 1j * self.generator.integers(-4, 5, shape))
        if dtype.kind == "f" and values.size and self.random.random() < 0.3:
            for special in self.random.choices([np.nan, np.inf, -np.inf], k=self.random.randint(1, 3)):
                values.flat[self.random.randrange(values.size)] = special
        return self.parameter(self.laid_out(values.astype(dtype)))

    def parameter(self, value):
        self.arguments[name := f"x{len(self.arguments)}"] = value
        return Known(name, value)

    def laid_out(self, values):
        if not values.ndim:
            return self.random.choice([values, values[()]])
        if self.is_contiguous:
            return values
        order = list(range(values.ndim))
        if self.random.random() < 0.35:
            self.random.shuffle(order)
        steps = [self.random.choice([1, 1, 2, -1]) if self.random.random() < 0.3 else 1 for _ in order]
        starts = [int(self.random.random() < 0.1) for _ in order]
        room = [values.shape[axis] * abs(steps[axis]) + starts[axis] for axis in order]
        whole = np.zeros(room, values.dtype).transpose(np.argsort(order))
        view = whole[tuple(slice(start, None) for start in starts)][tuple(slice(None, None, step) for step in steps)]
        view[...] = values
        return view

    def pick(self):
        return self.known[-1] if self.random.random() < 0.5 else self.random.choice(self.known)

    def beside(self, other):
        """An operand that may broadcast with `other`."""
        draw, shape = self.random.random(), np.shape(other.value)
        if draw < 0.55:
            return self.random.choice(self.known)
        if draw < 0.7:
            number = self.random.choice([2, 3, -1, 0.5, 1.25, True])
            return self.parameter(number) if self.random.random() < 0.5 else Known(f"({number})", number)
        kept = [extent if self.random.random() < 0.7 else 1 for extent in shape]
        return self.argument(tuple(kept[self.random.choice([0, 0, 1]) :]))

    def evaluate(self, source):
        return eval(source, {"np": np}, self.arguments | {one.name: one.value for one in self.known})

    def keep(self, source, error=0.0):
        value = self.evaluate(source)
        require(isinstance(value, np.ndarray | np.generic) and value.size <= 300_000)
        is_finite = np.isfinite(value)
        error = np.where(is_finite, error, 0.0)
        # Near the largest float, one rounding decides whether there is an overflow.
        require(np.isfinite(error) & (is_finite | (value.dtype.kind != "c")))
        require(not error.any() or np.abs(value[is_finite]) + error[is_finite] < float(np.finfo(value.dtype).max) / 4)
        self.known.append(Known(name := f"t{len(self.lines)}", value, error))
        self.lines.append(f"{name} = {source}")

    def arithmetic(self, *positions):
        a = self.known[positions[0]] if positions else self.pick()
        b = self.known[positions[1]] if positions[1:] else self.beside(a)
        kind = self.random.choice(["+", "-", "*", "*", "/", "maximum", "minimum"])
        a, b = self.random.sample([a, b], 2)
        source = {"/": f"{a.name} / abs({b.name})"}.get(kind, f"{a.name} {kind} {b.name}")
        source = f"np.{kind}({a.name}, {b.name})" if kind.isalpha() else source
        value = self.evaluate(source)
        if a.is_exact and b.is_exact and not np.iscomplexobj(value):
            return source, 0.0
        require(not kind.isalpha() or not np.iscomplexobj(value))
        error = a.error + b.error
        if kind in "*/":
            require(not np.isinf(a.size).any() and not np.isinf(b.size).any() and not np.isinf(value).any())
            error = a.size * b.error + b.size * a.error + a.error * b.error
        if kind == "/":
            require(~(b.size <= 2 * b.error))
            error = 2 * error / b.size**2
        return source, error + 4 * epsilon(value) * (np.abs(value) + np.finfo(np.asarray(value).dtype).tiny)

    def jump(self):
        a = self.pick()
        template = self.random.choice(JUMPING)
        b, c = (self.beside(a) if f"{{{name}}}" in template else a for name in "bc")
        require([one.is_exact and not np.iscomplexobj(one.value) for one in (a, b, c)])
        if "where" in template and type(c.value) is int:
            # Before NumPy 2.5, `where` wraps an integer that does not fit.
            require(c.value >= 0 or a.value.dtype.kind != "u")
        return (template.format(a=a.name, b=b.name, c=c.name),)

    def with_row(self):
        return f"np.where(x0 > 0, x0, {self.argument(self.known[0].value.shape[1:]).name})", 0.0

    def aggregate(self, *axes):
        a = self.known[0] if axes else self.pick()
        cells, rank = np.asarray(a.value), np.ndim(a.value)
        kind = self.random.choice("sum sum sum prod min max mean var any all argmin argmax".split())
        some = tuple(axis for axis in range(rank) if self.random.random() < 0.5)
        one = self.random.randrange(-rank, rank) if rank else None
        axis = self.random.choice(axes or [None, one, one, one, one if kind.startswith("arg") else some])
        over = {"axis": axis, "keepdims": bool(axes) or self.random.random() < 0.5}
        operand = a.name
        if kind == "prod" and cells.dtype.kind in "fc":
            operand = f"np.where({a.name} == 0, 1, np.sign({a.name}))"
        source = f"{operand}.{kind}(axis={axis}, keepdims={over['keepdims']})"
        value = self.evaluate(source)
        require(cells.dtype.kind != "c" or kind in ("sum", "mean", "var", "any", "all"))
        if kind not in ("sum", "mean", "var"):
            require(a.is_exact or kind in ("min", "max"))
            return source, 0.0 if a.is_exact else a.errors.max(**over)
        count, eps = cells.size // max(value.size, 1), epsilon(value)
        if kind == "var":
            require(a.is_exact and (cells.dtype != "f2" or count < 50))
            return source, (a.size**2).mean(**over) * eps * (count + 8) + np.finfo(value.dtype).tiny
        error = a.errors.sum(**over) + summing_error(cells, lambda terms: terms.sum(**over), count, value.dtype)
        return source, error if kind == "sum" else error / count + 2 * eps * np.abs(value)

    def other(self):
        return self.random.choice([self.scan, self.scan, self.product, self.product, self.view, self.smooth])()

    def scan(self, *axes):
        a = self.pick()
        cells, rank = np.asarray(a.value), np.ndim(a.value)
        axis = self.random.choice(axes or [None, *range(rank), *range(-rank, 0)])
        kind = self.random.choice(["cumsum", "cumsum", "cumprod", "minimum.accumulate", "maximum.accumulate"])
        require(a.is_exact and (cells.dtype.kind != "c" or kind == "cumsum"))
        is_signs = kind == "cumprod" and cells.dtype.kind == "f"
        source = f"np.{kind}({f'np.where({a.name} == 0, 1, np.sign({a.name}))' if is_signs else a.name}, axis={axis})"
        dtype = self.evaluate(source).dtype
        count = cells.size if axis is None else cells.shape[axis]
        return source, summing_error(cells, lambda terms: terms.cumsum(axis), count, dtype) if kind == "cumsum" else 0.0

    def product(self):
        a = self.pick()
        require(a.is_exact and np.ndim(a.value) > 0)
        if self.random.random() < 0.4:
            a = Known(f"{a.name}.T", a.value.T)
        inner = a.value.shape[-1]
        fitting = [one for one in self.known if one.is_exact and np.shape(one.value)[:1] == (inner,)]
        is_known = fitting and self.random.random() < 0.5
        b = self.random.choice(fitting) if is_known else self.argument(self.random.choice([(inner,), (inner, 3)]))
        require(a.value.size * b.value.size <= 600_000 * max(inner, 1))
        value = a.value @ b.value
        # BLAS may skip a product with 0, and so lose a NaN.
        require(np.isfinite(a.value).all() and np.isfinite(b.value).all() and np.isfinite(value).all())
        sizes, eps = a.size @ b.size, epsilon(value)
        is_exact = all(np.all(one.value * 4.0 == np.round(one.value * 4.0)) for one in (a, b)) and np.all(
            sizes * 16 * eps <= 1
        )
        return f"{a.name} @ {b.name}", 0.0 if is_exact else sizes * eps * (inner + 4)

    def view(self):
        a = self.pick()
        template = self.random.choice(
            ["{}.T", "{}.T", "{}[..., None]", "{}[None]", "{}.ravel()", "np.moveaxis({}, 0, -1)"]
        )
        return template.format(a.name), eval(template.format("errors"), {"np": np, "errors": a.errors})

    def smooth(self):
        """A function whose slope is at most 1."""
        a = self.pick()
        require(not np.iscomplexobj(a.value) and np.asarray(a.value).dtype.kind == "f")
        source = self.random.choice(["np.exp(-abs({}))", "np.tanh({})", "np.log1p(abs({}))"]).format(a.name)
        value = self.evaluate(source)
        return source, a.error + 8 * epsilon(value) * (np.abs(value) + np.finfo(value.dtype).tiny)
