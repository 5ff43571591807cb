"""Runs statements. Both arms of a branch always run, if only for no thread, so that types unify where paths meet."""

import ast
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..case import ArrayArgument, Case
from .arithmetic import BOOL, I32, I64, Undefined, require, unified
from .memory import Memory, View
from .values import Evaluator, dotted, require_choice, symbol

MOST_PASSES = 300


class Expected(NamedTuple):
    buffers: dict[str, np.ndarray]
    suits_numba: bool


class Path(NamedTuple):
    """The threads that come one way, and their variables."""

    active: np.ndarray
    variables: dict[str, Any] | None


@dataclass
class Exits:
    breaks: list[Path] = field(default_factory=list)
    continues: list[Path] = field(default_factory=list)


def interpret(case: Case, is_backwards: bool = False) -> Expected:
    """With `is_backwards`, threads take their turns at an atomic in the opposite order."""
    interpreter = Interpreter(case, is_backwards)
    buffers = {buffer.name: buffer.contents() for buffer in case.buffers()}
    memories = {name: Memory(contents.reshape(-1), is_set=True) for name, contents in buffers.items()}
    interpreter.memories += memories.values()
    for argument in case.arguments:
        if isinstance(argument, ArrayArgument):
            like, skipped = argument.view_of(buffers[argument.buffer.name])
            start = interpreter.everywhere(skipped // like.itemsize)
            interpreter.variables[argument.name] = interpreter.view(memories[argument.buffer.name], like, start)
        else:
            interpreter.variables[argument.name] = interpreter.everywhere(argument.value, argument.value.dtype)
    with np.errstate(all="ignore"):
        interpreter.run(ast.parse(case.body).body)
    return Expected(buffers, interpreter.suits_numba)


def merged(values: list[np.ndarray], paths: list[Path]) -> np.ndarray:
    result = values[0].astype(unified(*(value.dtype for value in values)))
    for value, path in zip(values[1:], paths[1:], strict=True):
        np.copyto(result, value, "unsafe", path.active)
    return result


def types_in(variables: dict[str, Any]) -> dict[str, np.dtype]:
    return {name: value.dtype for name, value in variables.items()}


class Interpreter(Evaluator):
    def __init__(self, case: Case, is_backwards: bool):
        super().__init__(case, is_backwards)
        self.exits = Exits()
        self.returns: list[Path] = []

    def path(self) -> Path:
        return Path(self.active, self.variables)

    def join(self, paths: list[Path]) -> None:
        """A variable that some path lacks is forgotten."""
        paths = [path for path in paths if path.variables is not None]
        self.active = np.any([self.everywhere(False, BOOL), *(path.active for path in paths)], axis=0)
        self.variables = {} if paths else None
        for name in paths[0].variables if paths else ():
            values = [path.variables.get(name) for path in paths]
            if all(value is values[0] for value in values):
                self.variables[name] = values[0]
            elif all(isinstance(value, np.ndarray) for value in values):
                self.variables[name] = merged(values, paths)

    def leave(self, to: list[Path]) -> None:
        to.append(self.path())
        self.join([])

    def run(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            if self.variables is not None:
                self.statement(statement)

    def statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Assign([target], value):
                self.assign(target, self.value(value))
            case ast.AugAssign(target, op, value):
                self.assign(target, self.binary(symbol(op), self.value(target), self.value(value)))
            case ast.Expr(value):
                self.value(value)
            case ast.If(test, then, otherwise):
                self.branch(test, then, otherwise)
            case ast.While(test, body, otherwise):
                self.loop(lambda _: self.truth(test), body, otherwise)
            case ast.For(target, items, body, otherwise):
                self.loop(self.iterator(target, items), body, otherwise)
            case ast.Break():
                self.leave(self.exits.breaks)
            case ast.Continue():
                self.leave(self.exits.continues)
            case ast.Return(None):
                self.threads.alive &= ~self.active
                self.leave([])
            case ast.Return(value):
                self.variables = {"result": self.value(value)}
                self.leave(self.returns)
            case _:
                require(isinstance(node, ast.Pass), f"the statement `{ast.unparse(node)}`")

    def assign(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Name(name):
                require(isinstance(value, np.ndarray | View), "a variable that is no number or array")
                self.variables = self.variables | {name: value}
            case ast.Tuple(targets):
                require(isinstance(value, tuple) and len(value) == len(targets), "unpacking")
                for part, item in zip(targets, value, strict=True):
                    self.assign(part, item)
            case ast.Subscript(base, index):
                self.store(self.select(self.value(base), index), value)
            case _:
                raise Undefined(f"the target `{ast.unparse(target)}`")

    def branch(self, test: ast.expr, then: list[ast.stmt], otherwise: list[ast.stmt]) -> None:
        require_choice(test)
        holds, before, ends = self.truth(test), self.path(), []
        for takers, arm in ((holds, then), (~holds, otherwise)):
            self.active, self.variables = before.active & takers, before.variables
            self.run(arm)
            ends.append(self.path())
        self.join(ends)

    def iterator(self, target: ast.expr, items: ast.expr) -> Callable[[int], np.ndarray]:
        """A function that sets the target for a pass, and says which threads make that pass."""
        if isinstance(items, ast.Call) and dotted(items.func) == "range":
            bounds = [self.value(bound) for bound in items.args]
            require(all(bound.dtype in (I32, I64) for bound in bounds), "a range of other types")
            dtype, zero = unified(*(bound.dtype for bound in bounds)), self.everywhere(0)
            start, stop, step = [it.astype(I64) for it in [zero] * (len(bounds) == 1) + bounds + [zero + 1]][:3]
            self.forbid(step == 0, "a step of 0")
            count, view = -((start - stop) // step), None
        else:
            view = self.value(items)
            require(isinstance(view, View), "a loop over a number")
            count = view.shape[0]

        def advance(number: int) -> np.ndarray:
            with self.only(number < count):
                if view is None:
                    self.assign(target, (start + number * step).astype(dtype))
                else:
                    self.assign(target, self.load(view.select([self.everywhere(number)], self.active)))
            return number < count

        return advance

    def loop(self, advance: Callable[[int], np.ndarray], body: list[ast.stmt], otherwise: list[ast.stmt]) -> None:
        outer, entry, done = self.exits, self.path(), []
        nobody = self.everywhere(False, BOOL)

        def one_pass(number: int) -> None:
            head = self.variables
            goes_on = advance(number)
            done.append(Path(self.active & ~goes_on, head))
            self.active = self.active & goes_on
            self.exits.continues = []
            self.run(body)
            self.join([Path(nobody, head), self.path(), *self.exits.continues])

        # Passes that no thread makes settle the types.
        self.active, settled = nobody, None
        while settled != (settled := types_in(self.variables)):
            self.exits, done = Exits(), []
            one_pass(0)
        self.join([self.path(), entry])

        for number in range(MOST_PASSES + 1):
            if not self.active.any():
                break
            require(number < MOST_PASSES, "a long loop")
            one_pass(number)
        breaks, self.exits = self.exits.breaks, outer
        self.join(done)
        self.run(otherwise)
        self.join([self.path(), *breaks])

    def call_function(self, function: ast.FunctionDef, values: list[Any]) -> np.ndarray:
        caller, returns = self.path(), self.returns
        self.variables = {parameter.arg: value for parameter, value in zip(function.args.args, values, strict=True)}
        self.returns = []
        self.run(function.body)
        require(self.variables is None, "a function without a result")
        self.join(self.returns)
        result = self.variables["result"]
        (self.active, self.variables), self.returns = caller, returns
        return result
