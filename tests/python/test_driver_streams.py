"""What kdrv asks of the driver for frees, streams, captures and several GPUs, seen by a mock of it."""

import textwrap

import pytest

PRELUDE = """
import ctypes
import numpy as np
from kdrv import cuda

driver = ctypes.CDLL("libcuda.so")

@cuda.jit
def touch(out):
    out[0] = 1

def used(stream=0, size=100):
    array = cuda.device_array(size, np.int8)
    touch[1, 1, stream](array)
    return array

def where(array):
    return array._array.location

def attempt(call):
    try:
        call()
    except Exception as error:
        print(type(error).__name__, error)
"""


@pytest.fixture
def run(run_on_mock):
    """The lines that a script and the mock print, with the shapes and parameters of launches left out."""

    def run(source, **variables):
        process = run_on_mock(PRELUDE + textwrap.dedent(source), KDRV_PIPELINE="none", **variables)
        assert (process.returncode, process.stderr) == (0, "")
        lines = process.stdout.replace(" 1x1x1 of 1x1x1", "").splitlines()
        return [line.partition(":")[0] if line.startswith("launch") else line for line in lines]

    return run


def test_a_free_does_not_wait_and_its_block_is_reused_only_after_every_stream_has_finished(run):
    assert run("""
        stream = cuda.stream()
        array = used()
        touch[1, 1, stream](array)
        address, kept = where(array), []
        del array
        print(driver.mockUnfinished(0), driver.mockUnfinished(1000))
        for finish in (lambda: None), cuda.default_stream().synchronize, stream.synchronize:
            finish()
            kept.append(cuda.device_array(100, np.int8))
            print(where(kept[-1]) == address)
        """) == ["launch", "launch on stream 1000", "1 1", "False", "False", "wait for stream 1000", "True"]


@pytest.mark.parametrize(
    "escape", ["array.__cuda_array_interface__", "array.__dlpack__()", "touch[1, 1, cuda.external_stream(7)](array)"]
)
def test_a_block_that_others_may_use_waits_for_the_whole_gpu(run, escape):
    assert run(f"""
        array = cuda.device_array(100, np.int8)
        {escape}
        address = where(array)
        del array
        first = cuda.device_array(100, np.int8)
        cuda.synchronize()
        print(where(first) == address, where(cuda.device_array(100, np.int8)) == address)
        """)[-1:] == ["False True"]


def test_the_pool_is_bounded_and_gives_way_when_memory_is_short(run):
    lines = run("""
        free = lambda: cuda.current_context().get_memory_info().free >> 20
        for _ in range(100):
            used(size=1 << 20)
        print(free() >= 56)
        with cuda.defer_cleanup():
            cuda.device_array(32 << 20, np.int8)
            print(free() <= 32)
        cuda.close()
        cuda.device_array(4 << 20, np.int8)
        print(free(), cuda.device_array(62 << 20, np.int8).size >> 20, free())
        """)
    assert lines[-3:] == ["True", "True", "60 62 64"]


def test_a_launch_and_a_foreign_arrays_stream_follow_each_other(run):
    assert run("""
        class Foreign:
            array = cuda.device_array(1)
            __cuda_array_interface__ = array.__cuda_array_interface__ | {"stream": 7}

        touch[1, 1](Foreign())
        touch[1, 1, cuda.external_stream(7)](Foreign())
        cuda.config.CUDA_ARRAY_INTERFACE_SYNC = 0
        touch[1, 1](Foreign())
        used().__dlpack__(stream=8)
        """) == [
        *["stream 0 follows 7", "launch", "stream 7 follows 0"],
        *["launch on stream 7", "launch"],
        *["launch", "stream 8 follows 0"],
    ]


def test_only_a_copy_to_pinned_memory_returns_before_it_ends(run):
    assert run("""
        stream, array = cuda.stream(), cuda.device_array(4)
        for host in cuda.pinned_array(4), np.empty(4):
            array.copy_to_host(host, stream)
            print(driver.mockUnfinished(1000))
        """) == ["1", "wait for stream 1000", "0"]


@pytest.mark.parametrize("make", ["cuda.stream()", "cuda.external_stream(7)"])
def test_nothing_spoils_a_capture(run, make):
    lines = run(f"""
        stream, checked = {make}, cuda.jit(touch.py_func, boundscheck=True)
        old, large, pinned = used(), used(size=16 << 20), cuda.pinned_array(100, np.int8)
        driver.mockBeginCapture(int(stream))
        new = used(stream)
        new.copy_to_host(pinned, stream)
        del old, large, pinned
        attempt(lambda: touch[1, 1, stream](np.zeros(1)))
        attempt(lambda: checked[1, 1, stream](new))
        attempt(lambda: new.copy_to_host(stream=stream))
        attempt(stream.synchronize)
        print(driver.mockEndCapture())
        """)
    assert lines[2].startswith("launch on stream")
    assert all("captured" in line for line in lines[3:7])
    assert lines[7:] == ["1"]


def test_a_callback_may_not_use_the_gpu_but_may_drop_an_array(run):
    assert run("""
        arrays = [used(cuda.stream())]
        cuda.stream().add_callback(lambda *_: (arrays.clear(), attempt(cuda.synchronize)))
        cuda.close()
        print(driver.mockLiveAllocations())
        """)[1:] == ["CudaDriverError cannot finish the GPU's work: a stream's callback may not use the GPU", "0"]


def test_host_memory_and_ipc_are_given_back(run):
    assert run("""
        host = np.zeros(8)
        for _ in range(2):
            with cuda.mapped(host) as view:
                touch[1, 1](view)
        with cuda.to_device(np.arange(5))[2:].get_ipc_handle() as opened:
            print(opened.copy_to_host())
        cuda.pinned_array(3), cuda.managed_array(3)
        with cuda.profiling():
            cuda.close()
        print(driver.mockLiveAllocations())
        """) == ["launch", "launch", "[2 3 4]", "close an IPC handle", "start profiling", "stop profiling", "0"]


def test_each_gpu_has_its_own_arrays_streams_and_code(run):
    assert run(
        """
        first = cuda.to_device(np.arange(4))
        with cuda.gpus[1]:
            second, stream = used(), cuda.stream()
            copy = cuda.device_array(4, int)
            attempt(lambda: touch[1, 1](first))
        touch[1, 1](cuda.device_array(1, np.int8))
        attempt(lambda: touch[1, 1, stream](first))
        copy.copy_to_device(first)
        copy[:2] = first[::-2]
        print(copy.copy_to_host(), len(cuda.gpus), cuda.gpus.current.id, cuda.gpus[1].uuid[:8])
        attempt(cuda.require_context(lambda: cuda.select_device(1)))
        """,
        MOCK_GPUS="2",
    ) == [
        "launch on GPU 1",
        "ValueError argument 1 is on GPU 0, and the kernel on GPU 1",
        "launch",
        "ValueError the stream is on GPU 1, and the work on GPU 0",
        "[3 1 2 3] 2 0 GPU-a1a1",
        "RuntimeError Cannot switch CUDA-context. A function under `require_context` is running",
    ]


def test_cuda_can_be_disabled(run):
    assert run("print(cuda.is_available(), len(cuda.gpus)); attempt(used)", NUMBA_DISABLE_CUDA="1") == [
        "False 0",
        "CudaSupportError CUDA is disabled due to setting NUMBA_DISABLE_CUDA=1",
    ]
