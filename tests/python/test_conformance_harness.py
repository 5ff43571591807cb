"""The harness of `scripts/conformance`, on a made-up suite: it must not let a test pass that should not."""

import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts/conformance"

SUITE = """
import os, pathlib, runpy, subprocess, sys, unittest
from numba import cuda
from numba.cuda.no_such_module import internal

class TestForAll(unittest.TestCase):
    def test_forall_1(self):
        self.assertEqual(cuda.__name__, "kdrv.cuda")
        self.assertFalse(hasattr(cuda, "no_such_name"))
        subprocess.run([sys.executable, "-c", "import numba; assert numba.cuda.__name__ == 'kdrv.cuda'"], check=True)

    def test_forall_2(self):
        for fails in (True, False):
            with self.subTest(fails=fails):
                self.assertFalse(fails)

    @unittest.skip("")
    def test_forall_no_work(self):
        pass

    def test_crash(self):
        os._exit(1)

    def test_hidden_use_of_internals(self):
        with self.assertRaises(BaseException):
            internal()

    def test_numbas_compiler(self):
        runpy.run_path(str(pathlib.Path(__file__).parents[2] / "compiler.py"))
"""


def test_only_a_real_pass_counts(tmp_path):
    pytest.importorskip("xdist")
    (tmp_path / "numba_cuda-0.30.4.dist-info").mkdir()
    package = tmp_path / "numba_cuda/numba/cuda"
    (package / "tests/cudapy").mkdir(parents=True)
    (package / "compiler.py").write_text("")
    (package / "tests/cudapy/test_forall.py").write_text(SUITE)
    variables = {"KDRV_PYTHON": sys.executable, "KDRV_NUMBA_CUDA": str(tmp_path), "NUMBA_CUDA_TEST_BIN_DIR": ""}

    command = [SCRIPT, "-n1", f"--junitxml={tmp_path}/results.xml"]
    run = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)

    assert run.returncode == 1, run.stdout + run.stderr
    unlisted = {line.rpartition("::")[2] for line in run.stdout.splitlines() if line.startswith("fails, and is not")}
    assert unlisted == {"test_forall_2", "test_crash", "test_hidden_use_of_internals", "test_numbas_compiler"}
    assert "public: 1 of 4 pass" in run.stdout
    assert ElementTree.parse(tmp_path / "results.xml").find(".//testcase[@name='test_forall_1']") is not None
