"""Random programs of branches, loops and early exits must do in a kernel what they do in Python."""

import random
import runpy
from unittest import mock

import numpy as np
import pytest

from kdrv import cuda

VARIABLES = "abc"
THREADS = 16
PROGRAMS = 6


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.loops = 0

    def pick(self, *options):
        return self.random.choice(options)

    def number(self):
        name, constant = self.pick(*VARIABLES, "t"), self.random.randrange(1, 6)
        other = self.pick(*VARIABLES, "log[t]", constant)
        plain = (name, constant, f"({name} * {constant} + {other}) % 11", f"({name} - {other}) // {constant} % 7")
        return self.pick(*plain, f"({name} if {self.comparison()} else {other})", f"({name} % 3 or {other})")

    def comparison(self):
        name, constant = self.pick(*VARIABLES, "t", "log[t]"), self.random.randrange(2, 5)
        return self.pick(f"{name} % {constant} == 0", f"1 < {name} % 7 <= t", f"{name} in (1, {constant}, t)")

    def test(self):
        first, second = self.comparison(), self.comparison()
        return self.pick(first, first, f"not {first}", f"{first} and {second}", f"{first} or {second}", "FLAG")

    def block(self, depth, in_loop, result):
        lines = [line for _ in range(self.random.randint(1, 3)) for line in self.statement(depth, in_loop, result)]
        if self.random.random() < 0.35 and depth < 3:
            lines.append(self.pick(f"return {result}", *["break", "continue"] * 2 * in_loop))
        return ["    " + line for line in lines]

    def statement(self, depth, in_loop, result):
        kind = self.pick("assign", "log", *["if", "if", "for", "while"] * (depth > 0))
        if kind == "assign":
            return [f"{', '.join(self.random.sample(VARIABLES, 2))} = {self.number()}, {self.number()}"]
        if kind == "log":
            return [f"log[t] = (log[t] * 31 + {self.number()}) % 1009"]
        if kind == "if":
            lines = [f"if {self.test()}:"]
        elif kind == "for":
            items = self.pick("range(t % 4)", f"range({self.number()} % 5, 0, -2)", "(3, 1)", "(t, a)")
            lines = [f"for {self.pick(*VARIABLES)} in {items}:"]
        else:
            self.loops += 1
            fuel = f"fuel{self.loops}"
            lines = [f"{fuel} = 3", f"while ({fuel} := {fuel} - 1) >= 0 and ({self.test()}):"]
        lines += self.block(depth - 1, in_loop or kind != "if", result)
        if self.random.random() < 0.4:
            lines += ["else:", *self.block(depth - 1, in_loop, result)]
        return lines

    def program(self, name):
        """A kernel and a device function."""
        return [
            f"def {name}_helper(log, t, a, b, c):",
            *self.block(3, False, "a, b + c"),
            "    return b, c",
            f"def {name}(log):",
            "    t = cuda.grid(1)",
            f"    a, b, c = t, *{name}_helper(log, t, t % 3, 1, t // 2)",
            *self.block(3, False, ""),
            "    log[t] = log[t] * 1000 + a + 2 * b + 3 * c",
        ]


@pytest.mark.parametrize("seed", range(4))
def test_a_random_program_matches_python(seed, tmp_path):
    writer = Writer(seed)
    lines = ["from kdrv import cuda", f"FLAG = {seed % 2 == 0}"]
    for number in range(PROGRAMS):
        lines += writer.program(f"program{number}")
    path = tmp_path / "programs.py"
    path.write_text("\n".join(lines) + "\n")
    programs = runpy.run_path(str(path))
    for number in range(PROGRAMS):
        program = programs[f"program{number}"]
        wanted, got = list(range(THREADS)), np.arange(THREADS)
        for thread in range(THREADS):
            with mock.patch.object(cuda, "grid", mock.Mock(return_value=thread)):
                program(wanted)
        cuda.jit("void(int64[::1])")(program)[1, THREADS](got)
        assert got.tolist() == wanted, f"program{number} of {path}"
