"""Kernels that are not written in a file. The alias cannot be undone, so each test has its own process."""

import subprocess
import sys
import textwrap

import pytest

START = """
import numpy as np
import kdrv
from kdrv import cuda

def run(function):
    out = np.zeros(1)
    cuda.jit(function)[1, 1](out)
    return float(out[0])
"""


def test_each_generated_kernel_keeps_its_own_source(run_script):
    source = """
        import ast
        kdrv.install()

        def made(code):
            names = {}
            exec(code, names)
            return names["kernel"]

        text = "def kernel(out):\\n    def inner(): return {}\\n    out[0] = inner()".format
        kernels = [made(compile(text(2), "<made>", "exec")), made(text(0.0)), made(text(-0.0)), made(text(3).encode())]
        tree = ast.parse("\\n\\n" + text(0))
        tree.body[0].body[0].body[0].value.value = 4
        kernels += [made(compile(tree, "<tree>", "exec")), eval("  lambda out: out.fill(5)")]
        for filler in range(300):
            made(text(filler))
        print(*map(run, kernels), end=" ")
        early, late = compile(text(1), "<made>", "exec"), compile(text(2), "<made>", "exec")
        print(run(made(early)))
    """
    done = run_script(START + textwrap.dedent(source))
    assert done.stdout == "2.0 0.0 -0.0 3.0 4.0 5.0 1.0\n", done.stderr


def test_without_the_alias_the_error_says_what_to_do(run_script):
    done = run_script(START + "exec('def kernel(out): out[0] = 1'); run(kernel)")
    assert "has none to read" in done.stderr and "call `kdrv.install()` first" in done.stderr


def test_a_command_line_is_source_too():
    command = [sys.executable, "-c", START + "def kernel(out): out[0] = 6\nprint(run(kernel))", "argument"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.stdout == "6.0\n", done.stderr


@pytest.mark.parametrize("install", ["", "kdrv.install()"])
def test_notebook_cells(run_script, tmp_path, install):
    pytest.importorskip("IPython")
    cells = [
        START + install,
        "import math\n@cuda.jit(device=True)\ndef root(x):\n    return math.sqrt(x)",
        "%env UNUSED=1\ndef kernel(out):\n    out[0] = root(49.0)",
        "print('got', run(kernel))",
    ]
    source = f"""
        from IPython.core.interactiveshell import InteractiveShell
        shell = InteractiveShell.instance()
        for cell in {cells!r}:
            shell.run_cell(cell, store_history=True).raise_error()
    """
    done = run_script(source, IPYTHONDIR=str(tmp_path))
    assert "got 7.0" in done.stdout, done.stdout + done.stderr
