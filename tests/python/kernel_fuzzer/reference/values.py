"""Evaluates expressions."""

import ast
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from ..case import Case
from .arithmetic import BOOL, F64, I64, TYPES, Arithmetic, Undefined, require, unified
from .memory import ATOMIC, ATOMICS, BLOCK, READ, WARP, WRITE, Memory, View
from .threads import Threads

SYMBOLS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%"}
SYMBOLS |= {ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^", ast.LShift: "<<", ast.RShift: ">>"}
SYMBOLS |= {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}
SYMBOLS |= {ast.USub: "-", ast.Invert: "~", ast.Not: "not"}


def symbol(op: ast.AST) -> str:
    return SYMBOLS[type(op)]


def dotted(node: ast.expr) -> str:
    if isinstance(node, ast.Attribute):
        return f"{dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def require_choice(test: ast.expr) -> None:
    """A branch on a constant is dropped before typing, which this interpreter does not imitate."""
    names = (node.id for node in ast.walk(test) if isinstance(node, ast.Name))
    require(any(name not in TYPES for name in names), "a constant condition")


def require_same_if_folded(node: ast.expr, result: np.ndarray) -> None:
    """Python works out arithmetic on literals before Numba sees it, with integers of any size."""
    if result.dtype == I64 and not any(isinstance(part, ast.Name) for part in ast.walk(node)):
        with suppress(ZeroDivisionError):
            require(eval(ast.unparse(node)) == int(result[0]), "literals that overflow")


class Evaluator(Arithmetic):
    def __init__(self, case: Case, is_backwards: bool):
        self.threads = Threads(case.grid, case.block)
        super().__init__(self.threads.alive.copy())
        self.shared_bytes = case.shared_bytes
        self.is_backwards = is_backwards
        self.functions = {function.name: function for function in ast.parse(case.functions).body}
        self.variables: dict[str, Any] | None = {}
        """`None` where no path leads."""
        self.memories: list[Memory] = []

    def call_function(self, function: ast.FunctionDef, values: list[Any]) -> np.ndarray:
        raise NotImplementedError

    def everywhere(self, value: Any, dtype: np.dtype = I64) -> np.ndarray:
        return np.full(self.threads.count, value, dtype)

    @contextmanager
    def only(self, chosen: np.ndarray) -> Iterator[None]:
        before, self.active = self.active, self.active & chosen
        yield
        self.active = before

    def truth(self, node: ast.expr) -> np.ndarray:
        return self.value(node).astype(BOOL)

    def value(self, node: ast.expr) -> Any:
        match node:
            case ast.Name(name):
                return self.variables[name]
            case ast.Constant(number):
                return self.everywhere(number, {bool: BOOL, int: I64, float: F64}[type(number)])
            case ast.BinOp(left, op, right):
                result = self.binary(symbol(op), self.value(left), self.value(right))
                require_same_if_folded(node, result)
                return result
            case ast.UnaryOp(op, operand):
                return self.unary(symbol(op), self.value(operand))
            case ast.Compare(left, ops, rights):
                values = [self.value(operand) for operand in (left, *rights)]
                return np.all([self.compare(symbol(op), *values[at : at + 2]) for at, op in enumerate(ops)], axis=0)
            case ast.BoolOp(op, operands):
                return self.short_circuit(isinstance(op, ast.Or), operands)
            case ast.IfExp(test, then, otherwise):
                return self.choose(test, then, otherwise)
            case ast.Tuple(items):
                return tuple(map(self.value, items))
            case ast.Subscript(base, index):
                if isinstance(base := self.value(base), tuple):
                    return base[ast.literal_eval(index)]
                view = self.select(base, index)
                return view if view.shape else self.load(view)
            case ast.Attribute(base, name):
                if dotted(node) in self.threads.registers:
                    return self.threads.registers[dotted(node)]
                view = self.value(base)
                require(isinstance(view, View), f"`{name}` of a number")
                return {"T": view.transposed(), "shape": view.shape, "size": math.prod(view.shape)}[name]
            case ast.Call(function, arguments):
                return self.call(dotted(function), arguments)
        raise Undefined(f"the expression `{ast.unparse(node)}`")

    def short_circuit(self, decisive: bool, operands: list[ast.expr]) -> np.ndarray:
        is_open = self.everywhere(True, BOOL)
        for operand in operands:
            with self.only(is_open):
                value = self.value(operand)
            require(value.dtype == BOOL, "`and` or `or` of numbers")
            is_open = is_open & (value != decisive)
        return is_open != decisive

    def choose(self, test: ast.expr, then: ast.expr, otherwise: ast.expr) -> np.ndarray:
        holds = self.truth(test)
        with self.only(holds):
            first = self.value(then)
        with self.only(~holds):
            second = self.value(otherwise)
        if first.dtype != second.dtype:
            require_choice(test)
        dtype = unified(first.dtype, second.dtype)
        return np.where(holds, first.astype(dtype), second.astype(dtype))

    def select(self, view: View, index: ast.expr) -> View:
        def item(node: ast.expr) -> np.ndarray | slice:
            if not isinstance(node, ast.Slice):
                return self.value(node)
            first, last = (bound and self.value(bound) for bound in (node.lower, node.upper))
            return slice(first, last, ast.literal_eval(node.step) if node.step else 1)

        return view.select([item(it) for it in (index.elts if isinstance(index, ast.Tuple) else [index])], self.active)

    def load(self, view: View) -> np.ndarray:
        memory, cells = view.access(READ, self.active, self.threads.groups)
        result = self.everywhere(0, view.dtype)
        result[self.active] = memory[cells]
        return result

    def store(self, view: View, value: np.ndarray) -> None:
        memory, cells = view.access(WRITE, self.active, self.threads.groups)
        memory[cells] = self.cast(value, view.dtype)[self.active]

    def call(self, name: str, arguments: list[ast.expr]) -> Any:
        short = name.rpartition(".")[2]
        if name in ("cuda.shared.array", "cuda.local.array"):
            owners = self.threads.block if "shared" in name else self.threads.number
            return self.allocate(owners, ast.literal_eval(arguments[0]), TYPES[dotted(arguments[1])])
        if name.startswith("cuda.atomic."):
            view = self.select(self.value(arguments[0]), arguments[1])
            return self.atomic(short, view, [self.cast(self.value(it), view.dtype) for it in arguments[2:]])
        if name in ("cuda.grid", "cuda.gridsize"):
            axes = (self.threads.position if short == "grid" else self.threads.total)[: ast.literal_eval(arguments[0])]
            return axes if len(axes) > 1 else axes[0]
        values = [self.value(argument) for argument in arguments]
        if name in self.functions:
            return self.call_function(self.functions[name], values)
        if name == "len":
            require(isinstance(values[0], View), "`len` of a number")
            return values[0].shape[0]
        if short.startswith("syncthreads"):
            self.meet(BLOCK)
            return self.threads.barrier(short, self.active, *values)
        if short == "syncwarp":
            self.meet(WARP)
            return self.threads.in_warp(short, self.active, *values or [self.everywhere(0xFFFFFFFF)])
        if short.endswith("_sync"):
            return self.threads.in_warp(short, self.active, *values)
        return self.function(name, *values)

    def meet(self, level: int) -> None:
        members = np.unique(self.threads.groups[self.active, level])
        for memory in self.memories if members.size else ():
            memory.meet(level, members)

    def allocate(self, owners: np.ndarray, shape: int | tuple[int, ...], dtype: np.dtype) -> View:
        one = np.empty(shape or self.shared_bytes // dtype.itemsize, dtype)
        self.memories.append(Memory(np.zeros((owners[-1] + 1) * one.size, dtype), is_set=False))
        return self.view(self.memories[-1], one, owners * one.size)

    def view(self, memory: Memory, like: np.ndarray, start: np.ndarray) -> View:
        strides = tuple(stride // like.itemsize for stride in like.strides)
        return View(memory, like.dtype, start, tuple(map(self.everywhere, like.shape)), strides)

    def atomic(self, name: str, view: View, operands: list[np.ndarray]) -> np.ndarray:
        memory, cells = view.access(ATOMIC, self.active, self.threads.groups)
        olds, update = self.everywhere(0, view.dtype), ATOMICS[name]
        turns = list(zip(np.flatnonzero(self.active), cells, *(it[self.active] for it in operands), strict=True))
        for thread, cell, *own in reversed(turns) if self.is_backwards else turns:
            olds[thread] = old = memory[cell]
            memory[cell] = update(old, *own)
        return olds
