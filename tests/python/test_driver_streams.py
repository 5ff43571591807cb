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

class Foreign:
    def __init__(self, array, stream=7):
        self.array = array
        self.__cuda_array_interface__ = array.__cuda_array_interface__ | {"stream": stream}

def inside(capsule, name):
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name)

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


def test_counters_that_were_left_zero_are_cleared_again_only_after_another_use(run):
    lines = run("""
        import kdrv, scipy.sparse as sp
        x, sums = sp.csr_array(np.ones((10, 1000), np.float32)), kdrv.fuse(lambda x: x.sum(axis=0))

        def fills():
            before = driver.mockFills()
            sums(x)
            cuda.synchronize()
            return driver.mockFills() - before

        counts = [fills(), fills(), fills()]
        cuda.device_array(17 * 1000, np.uint64)
        print(*counts, fills(), fills())
        """)
    assert lines[-1] == "1 0 0 1 0"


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


def test_the_pool_gives_way_to_code(run):
    assert run("""
        array = cuda.device_array(60 << 20, np.int8)
        cuda.device_array(4 << 20, np.int8)
        touch[1, 1](array)
        """) == ["launch"]


def test_a_launch_and_a_foreign_arrays_stream_follow_each_other(run):
    assert run("""
        foreign = Foreign(cuda.device_array(1))
        touch[1, 1](foreign)
        touch[1, 1, cuda.external_stream(7)](foreign)
        cuda.config.CUDA_ARRAY_INTERFACE_SYNC = 0
        touch[1, 1](foreign)
        used().__dlpack__(stream=8)
        """) == [
        *["stream 0 follows 7", "launch", "stream 7 follows 0"],
        *["launch on stream 7", "launch"],
        *["launch", "stream 8 follows 0"],
    ]


@pytest.mark.parametrize(
    "use",
    [
        "ours.copy_to_device(foreign)",
        "ours[::-1] = foreign",
        "negate(ours.reshape(2, 2), out=foreign)",
        "negate(ours[:1], out=foreign)",
        "cuda.reduce(lambda a, b: a + b)(ours, res=foreign)",
        "cuda.jit('void(uint64[:])')(touch.py_func)[1, 1](foreign)",
    ],
)
def test_a_foreign_arrays_stream_follows_any_call_that_uses_the_array(run, use):
    assert run(f"""
        negate = cuda.vectorize(lambda x: -x)
        ours, foreign = cuda.device_array(4, int), Foreign(cuda.device_array(4, int))
        {use}
        """)[-1:] == ["stream 7 follows 0"]


def test_a_view_that_is_kept_leaves_a_stream_alone_that_may_be_gone(run):
    assert run("""
        foreign = Foreign(cuda.device_array(4))
        views = cuda.as_cuda_array(foreign), cuda.to_device(foreign), cuda.vectorize(lambda x: x)(foreign, out=foreign)
        print("later")
        for view in views:
            touch[1, 1](view[1:])
        """)[-4:] == ["later", "launch", "launch", "launch"]


def test_work_on_one_of_our_streams_reaches_another_through_the_legacy_one(run):
    assert run("""
        first, second = cuda.stream(), cuda.stream()
        array = used(first)
        array.__dlpack__(stream=2)
        cuda.device_array(100, np.int8, stream=second).copy_to_device(array)
        """) == ["launch on stream 1000", "stream 2 follows 0", "stream 1001 follows 0"]


def test_the_stream_that_an_array_names_follows_all_its_work(run):
    lines = run("""
        own, other = cuda.stream(), cuda.stream()
        array = cuda.device_array(8, stream=own)
        for stream in own, other, own, 0, own:
            touch[1, 1, stream](array)
            print(array.__cuda_array_interface__["stream"])
        """)
    assert lines[1::2] == ["1000", "1", "1", "1", "1000"]


def test_a_dlpack_producer_is_told_of_the_launchs_stream(run):
    assert run(
        """
        class Tensor:
            array = cuda.device_array(1)
            __dlpack_device__ = array.__dlpack_device__

            def __dlpack__(self, stream, **keywords):
                print("for", stream)
                return self.array.__dlpack__(stream=-1, **keywords)

        for stream in 0, cuda.per_thread_default_stream(), cuda.stream():
            touch[1, 1, stream](Tensor())
        with cuda.gpus[1]:
            attempt(lambda: touch[1, 1](Tensor()))
        """,
        MOCK_GPUS="2",
    ) == [
        *["for 1", "launch", "for 1", "launch on stream 2", "for 1000", "launch on stream 1000"],
        "ValueError the `Tensor` is on GPU 0, and this thread on GPU 1",
    ]


def test_dlpack_orders_and_copies_on_the_arrays_own_gpu(run):
    assert run(
        """
        with cuda.gpus[1]:
            array = used()
        capsule = array.__dlpack__(stream=8, copy=True)
        tensor = inside(capsule, b"dltensor")
        print(list((ctypes.c_int * 2).from_address(tensor + 8)))
        """,
        MOCK_GPUS="2",
    ) == ["launch on GPU 1", "stream 8 follows 0 on GPU 1", "[2, 1]"]


def test_dlpack_gives_the_host_a_copy_and_says_so(run):
    assert run("""
        import types

        array = cuda.to_device(np.arange(6).reshape(2, 3)).T
        export = lambda **_: array.__dlpack__(dl_device=(1, 0), max_version=(1, 0))
        capsule = export()
        print("flags", ctypes.c_uint64.from_address(inside(capsule, b"dltensor_versioned") + 24).value)
        print(np.from_dlpack(types.SimpleNamespace(__dlpack__=export)).tolist())
        attempt(lambda: array.__dlpack__(dl_device=(1, 0), copy=False))
        """) == [
        *["flags 2", "[[0, 3], [1, 4], [2, 5]]"],
        "BufferError the array is on DLPack's device (2, 0), and cannot be had on (1, 0)",
    ]


@pytest.mark.parametrize(("pageable", "waits"), [("0", []), ("1", []), ("2", ["wait for stream 1000"])])
def test_a_copy_waits_if_the_gpu_might_read_ordinary_memory_later(run, pageable, waits):
    assert (
        run(
            """
        stream = cuda.stream()
        cuda.to_device(cuda.pinned_array(4), stream)
        cuda.to_device(np.zeros(4), stream)
        """,
            MOCK_PAGEABLE=pageable,
        )
        == waits
    )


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
        old.__dlpack__(stream=int(stream))
        new.bind(stream).copy_to_device(old)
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


def test_pages_that_the_host_cannot_write_are_pinned(run):
    assert run("""
        import mmap
        with cuda.mapped(np.frombuffer(mmap.mmap(-1, 4096, prot=mmap.PROT_READ))) as view:
            print(view.copy_to_host().sum())
        """) == ["0.0"]


def test_dropping_an_open_ipc_handle_waits_without_the_gil(run):
    assert run("""
        cuda.device_array(4).get_ipc_handle().open()
        print(driver.mockWaitedWithGil())
        """) == ["close an IPC handle", "0"]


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


def test_a_copy_follows_the_stream_that_its_array_is_bound_to(run):
    assert run("""
        bound = cuda.device_array(4, stream=cuda.external_stream(7))
        touch[1, 1, cuda.external_stream(8)](bound)
        bound.copy_to_host()
        named = cuda.as_cuda_array(Foreign(cuda.device_array(4), 9), sync=False)
        touch[1, 1](named)
        print("a stream that was only named may be gone")
        named.copy_to_host()
        """) == ["launch on stream 8", "stream 0 follows 7", "launch", "a stream that was only named may be gone"]


@pytest.mark.parametrize(
    ("variables", "libraries"),
    [
        ({}, 1),
        ({"MOCK_VERSION": "11080"}, 0),
        ({"MOCK_GPUS": "2"}, 0),
        ({"MOCK_FAIL": "cuLibraryLoadData:1"}, 0),
        ({"MOCK_FAIL": "cuLibraryGetModule:1"}, 0),
    ],
)
def test_code_is_a_library_where_it_can_be_and_otherwise_a_module(run, variables, libraries):
    source = """
        import gc
        used()
        cuda.current_context().deallocations.clear()
        print(driver.mockLibraries())
        del touch
        gc.collect()
        cuda.current_context().deallocations.clear()
        print(driver.mockLibraries())
        """
    assert run(source, **variables) == ["launch", str(libraries), "0"]
