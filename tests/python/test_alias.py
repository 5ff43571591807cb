"""`python -m kdrv` and `kdrv.install()`, with Numba and without."""

import importlib.util
import os
import subprocess
import sys
import textwrap

import pytest

needs_numba = pytest.mark.skipif(importlib.util.find_spec("numba") is None, reason="Numba is not installed")

WITHOUT_NUMBA = """
import importlib.machinery, sys

class AllButNumba(importlib.machinery.PathFinder):
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        return None if name == "numba" else super().find_spec(name, path, target)

sys.meta_path[sys.meta_path.index(importlib.machinery.PathFinder)] = AllButNumba
"""

PROGRAM = """
import sys
import numpy as np
from numba import cuda

@cuda.jit
def fill(x):
    x[cuda.grid(1)] = 7

if __name__ == "__main__":
    x = np.zeros(2, int)
    fill[1, 2](x)
    print(cuda.__name__, x, sys.argv[1:], "llvmlite" in sys.modules)
    sys.exit(3)
"""


@pytest.fixture
def kdrv(tmp_path):
    def run(*arguments, source="", **options):
        (tmp_path / "program.py").write_text(textwrap.dedent(source))
        paths = [os.path.abspath(path) for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
        env = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
        command = [sys.executable, "-m", "kdrv", *arguments]
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=120, **options)

    return run


@pytest.mark.parametrize("way", [["program.py"], ["-m", "program"], ["-c", PROGRAM], ["-"]], ids=lambda way: way[0])
def test_a_program_runs_unchanged_and_never_loads_numbas_compiler(kdrv, way):
    done = kdrv(*way, "-v", "x", source=PROGRAM, input=PROGRAM)
    assert (done.stdout, done.returncode) == ("kdrv.cuda [7 7] ['-v', 'x'] False\n", 3), done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [([], "give a program"), (["-m"], "give a program"), (["no.py"], "cannot open"), (["-m", "no"], "no module")],
)
def test_a_wrong_call_is_explained(kdrv, arguments, message):
    done = kdrv(*arguments)
    assert done.returncode == 2 and message in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize("start", [WITHOUT_NUMBA, pytest.param("", marks=needs_numba)], ids=["absent", "installed"])
def test_the_usual_imports_give_kdrv(kdrv, start):
    source = """
        import warnings
        import numpy as np
        import kdrv
        from numba.core.errors import NumbaInvalidConfigWarning, TypingError
        from numba import config, cuda, float32, literal_unroll, types, void
        from numba.cuda.random import create_xoroshiro128p_states
        from numba.cuda.compiler import compile_ptx
        from numba.cuda.np.numpy_support import from_dtype
        import numba.cuda.libdevice

        assert cuda is kdrv.cuda and numba.cuda.libdevice is kdrv.cuda.libdevice
        assert (cuda.__name__, cuda.__spec__.name) == ("kdrv.cuda", "kdrv.cuda")
        config.CUDA_LOW_OCCUPANCY_WARNINGS = 0
        assert kdrv.config.CUDA_LOW_OCCUPANCY_WARNINGS == 0

        warnings.simplefilter("ignore")
        warnings.simplefilter("error", NumbaInvalidConfigWarning)
        try:
            cuda.jit(debug=True)
        except NumbaInvalidConfigWarning:
            print("warned")

        @cuda.jit(void(float32[::1], types.UniTuple(types.int32, 2)))
        def kernel(x, pair):
            tile = cuda.shared.array(1, float32)
            tile[0] = types.float32(0.5)
            for item in literal_unroll(pair):
                tile[0] += item
            x[0] = tile[0]

        x = np.zeros(1, np.float32)
        kernel[1, 1](x, (1, 2))
        assert (float32[::1], types.UniTuple(types.int32, 2)) in kernel.overloads
        assert compile_ptx(lambda x: x, (float32,), device=True)[1] is float32
        try:
            cuda.jit(lambda: undefined)[1, 1]()
        except TypingError:
            print(x)
        try:
            import numba.cuda.lowering
        except ModuleNotFoundError as error:
            print(error.name)
    """
    done = kdrv("program.py", source=start + textwrap.dedent(source))
    assert done.stdout == "warned\n[3.5]\nnumba.cuda.lowering\n", done.stderr


def test_without_numba_its_cpu_compiler_is_asked_for(kdrv):
    assert "pip install numba" in kdrv("program.py", source=WITHOUT_NUMBA + "from numba import njit").stderr


@needs_numba
@pytest.mark.parametrize("first", ["", "import numba"])
def test_numbas_cpu_compiler_works_beside_it(run_script, first):
    done = run_script(f"""
        {first}
        import kdrv
        kdrv.install()
        kdrv.install()
        import numpy as np
        from numba import cuda, njit

        @njit
        def cube(x):
            return x**3

        @cuda.jit
        def kernel(x):
            x[0] = cube(x[0])

        x = np.full(1, cube(2))
        kernel[1, 1](x)
        print(x, cube(3), len(cube.signatures))
    """)
    assert done.stdout == "[512] 27 1\n", done.stderr


def test_it_is_too_late_once_numbas_own_is_imported(run_script):
    done = run_script("import sys, kdrv; sys.modules['numba.cuda'] = sys; kdrv.install()")
    assert "call kdrv.install() before" in done.stderr


def test_a_spawned_process_has_the_alias(kdrv):
    source = """
        import multiprocessing
        from numba import cuda

        def name():
            return cuda.__name__

        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.apply_async(name).get(60))
    """
    done = kdrv("program.py", source=source)
    assert done.stdout == "kdrv.cuda\n", done.stderr


def test_numbas_variables_set_the_switches(run_script):
    source = (
        "from kdrv import config as c; print(c.OPT, c.CUDA_DEBUGINFO_DEFAULT, c.CUDA_DEFAULT_PTX_CC, c.BOUNDSCHECK)"
    )
    variables = {"OPT": "max", "CUDA_DEBUGINFO": "1", "CUDA_DEFAULT_PTX_CC": "8.6", "BOUNDSCHECK": "yes"}
    done = run_script(source, **{f"NUMBA_{name}": value for name, value in variables.items()})
    assert done.stdout == "3 1 (8, 6) 0\n" and "NUMBA_BOUNDSCHECK must be an integer" in done.stderr
