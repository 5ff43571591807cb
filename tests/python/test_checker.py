"""`sim-check` from Python. tests/src/checker.rs has a case of each fault."""

import textwrap

import pytest

HEAD = """
import numpy as np
from kdrv import cuda, errors

@cuda.jit
def copy(source, target):
    i = cuda.grid(1)
    if i < target.size:
        target[i] = source[i]

def reads(source):
    try:
        copy[1, 32](source, cuda.device_array(source.size, source.dtype))
    except errors.DeviceError as error:
        return str(error).splitlines()[0].split("`")[1]
"""


@pytest.fixture
def check(run_script):
    def run(source):
        done = run_script(HEAD + textwrap.dedent(source), KDRV_DEVICE="sim-check")
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def test_what_is_written_is_followed_through_copies_and_launches(check):
    assert check("""
        a = cuda.device_array(8, np.uint8)
        print(reads(a))
        a[:3] = np.full(3, 0xCD, np.uint8)
        a[4::2] = 0xCD
        print(reads(a), reads(a[:3]), reads(a[4::2]))
        b = cuda.to_device(np.zeros(8, np.uint8))
        b.copy_to_device(a)
        print(reads(b))
        copy[1, 32](np.full(8, 0xCD, np.uint8), b)
        print(reads(b))
    """).split() == ["source[0]", "source[3]", "None", "None", "source[3]", "None"]


def test_memory_that_the_host_shares_counts_as_written(check):
    assert check("""
        for make in (cuda.mapped_array, cuda.managed_array):
            a = make(8, np.uint8)
            a[:] = 0xCD
            print(reads(a))
    """).split() == ["None", "None"]


def test_an_index_in_constant_memory(check):
    assert check("""
        WEIGHTS = np.arange(6).reshape(2, 3)

        @cuda.jit
        def weigh(out, columns):
            weights = cuda.const.array_like(WEIGHTS)
            out[cuda.grid(1)] = weights[0, cuda.grid(1) % columns]

        weigh[1, 8](np.zeros(8), 3)
        try:
            weigh[1, 8](np.zeros(8), 4)
        except IndexError as error:
            print(str(error).replace(__file__, "script.py"))
    """) == (
        "index 3 is out of bounds for axis 1 with size 3, in `weights` at script.py:22, "
        "in thread (3, 0, 0) of block (0, 0, 0)\n"
    )


def test_a_race_between_two_arguments_that_overlap(check):
    assert "data race on `target[1]`, in global memory" in check("""
        a = cuda.to_device(np.arange(33))
        copy[1, 32](a[:32], a[:32])
        try:
            copy[1, 32](a[1:], a[:32])
        except errors.DeviceError as error:
            print(error)
    """)
