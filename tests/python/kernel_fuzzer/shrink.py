"""Makes a failing case smaller, while it stays well defined and fails in the same way."""

import ast
import re
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace

from .case import Case
from .reference import Expected, Undefined, interpret
from .workers import first_difference


def shrink(case: Case, fails: Callable[[Case, Expected], bool], seconds: float = 120) -> tuple[Case, Expected]:
    deadline, expected, tried = time.monotonic() + seconds, interpret(case), {case}
    # After a success it goes on from the same place, and it ends after a whole round without one.
    place, has_shrunk = 0, False
    while time.monotonic() < deadline:
        candidates = list(map(without_unused, smaller(case)))
        for number, candidate in enumerate(candidates[place:], place):
            # A fixture needs an array to expect something of.
            if candidate in tried or not candidate.buffers() or time.monotonic() > deadline:
                continue
            tried.add(candidate)
            if (result := certain_result(candidate)) and fails(candidate, result):
                case, expected, place, has_shrunk = candidate, result, number, True
                break
        else:
            if not has_shrunk:
                break
            place, has_shrunk = 0, False
    return case, expected


def certain_result(case: Case) -> Expected | None:
    try:
        with warnings.catch_warnings(action="error"):
            compile(case.module(), "<case>", "exec")
        forwards, backwards = interpret(case), interpret(case, is_backwards=True)
    except (Undefined, SyntaxError, LookupError, AttributeError, TypeError, ValueError):
        # An edit may leave a name unset, or an array where a number belongs.
        return None
    return None if first_difference(forwards.buffers, backwards.buffers) else forwards


def smaller(case: Case) -> Iterator[Case]:
    for edit in (fewer_statements, simpler_expressions):
        yield from (replace(case, body=text) for text in edit(case.body))
        yield from (replace(case, functions=text) for text in edit(case.functions))
    for axis, blocks in enumerate(case.grid):
        for fewer in {1, blocks - 1} - {0, blocks}:
            yield replace(case, grid=(*case.grid[:axis], fewer, *case.grid[axis + 1 :]))


def without_unused(case: Case) -> Case:
    words = set(re.findall(r"\w+", case.body))
    arguments = [argument for argument in case.arguments if argument.name in words]
    functions = [ast.unparse(function) for function in ast.parse(case.functions).body if function.name in words]
    return replace(case, arguments=tuple(arguments), functions="\n".join(functions))


def fewer_statements(source: str) -> Iterator[str]:
    """Without one statement, or with one of its arms in its place."""
    tree = ast.parse(source)
    for node in list(ast.walk(tree)):
        for name in ("body", "orelse"):
            block = getattr(node, name, None)
            for at, statement in reversed(list(enumerate(block))) if isinstance(block, list) else ():
                if isinstance(statement, ast.FunctionDef) or (isinstance(statement, ast.Pass) and name == "body"):
                    continue
                for rest in ([], *filter(None, (getattr(statement, arm, None) for arm in ("body", "orelse")))):
                    setattr(node, name, block[:at] + rest + block[at + 1 :] or [ast.Pass()] * (name == "body"))
                    yield ast.unparse(tree)
                setattr(node, name, block)


def simpler_expressions(source: str) -> Iterator[str]:
    """With one expression replaced by an operand of its own, or by 1."""
    tree = ast.parse(source)
    for parent in list(ast.walk(tree)):
        for name, held in ast.iter_fields(parent):
            for at, node in enumerate(held) if isinstance(held, list) else [(None, held)]:
                if name in ("func", "targets", "target") or isinstance(parent, ast.Expr | ast.Attribute):
                    continue
                for simpler in replacements(node):
                    setattr(parent, name, simpler if at is None else [*held[:at], simpler, *held[at + 1 :]])
                    yield ast.unparse(tree)
                setattr(parent, name, held)


def replacements(node: object) -> list[ast.expr]:
    if isinstance(node, ast.Call):
        return [*node.args, ast.Constant(1)]
    if isinstance(node, ast.BinOp | ast.UnaryOp | ast.BoolOp | ast.IfExp):
        return [*(it for it in ast.iter_child_nodes(node) if isinstance(it, ast.expr)), ast.Constant(1)]
    return [ast.Constant(1)] if isinstance(node, ast.Subscript | ast.Name) else []
