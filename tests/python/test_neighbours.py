"""DLPack, and the libraries that kdrv shares a GPU with. Those are tested only where they are installed."""

import gc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from kdrv import cuda


@cuda.jit
def increment(x):
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        x[i] += 1


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack_device__ = array.__dlpack_device__
        self.array = array

    def __dlpack__(self, **keywords):
        return self.array.__dlpack__(**keywords)


class OldDLPack(OnlyDLPack):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


@pytest.fixture
def library(device_kind):
    if device_kind != "cuda":
        pytest.skip("other libraries need a GPU")
    return pytest.importorskip


@pytest.mark.parametrize("kind", [OnlyDLPack, OldDLPack])
def test_dlpack_shares_memory_and_keeps_it_alive(kind):
    whole = cuda.to_device(np.arange(6, dtype=np.int16))
    increment[1, 32](kind(whole[::-2]))
    view = cuda.from_dlpack(kind(whole.reshape(2, 3).T))
    whole[0] = 9
    del whole
    gc.collect()
    assert view.copy_to_host().tolist() == [[9, 4], [2, 4], [2, 6]]


@pytest.mark.parametrize("dtype", "? i1 u2 i4 u8 f2 f4 f8 c8 c16".split())
def test_numpy_reads_the_simulators_capsules(dtype, device_kind):
    if device_kind == "cuda":
        pytest.skip("NumPy cannot address a GPU's memory")
    host = np.arange(12).reshape(3, 4).astype(dtype)
    assert_array_equal(np.from_dlpack(cuda.to_device(host)[::-1, 1::2]), host[::-1, 1::2], strict=True)


def test_what_dlpack_cannot_carry_is_refused():
    with pytest.raises(BufferError, match="only numbers"):
        cuda.device_array(2, "M8[s]").__dlpack__()
    with pytest.raises(BufferError, match="cannot be had on"):
        cuda.device_array(2).__dlpack__(dl_device=(10, 0))
    with pytest.raises(TypeError, match="not in the device's memory"):
        increment[1, 1](OnlyDLPack(np.zeros(2)))


def test_a_copy_by_dlpack_is_apart():
    class Copied(OnlyDLPack):
        def __dlpack__(self, **keywords):
            return self.array.__dlpack__(copy=True, **keywords)

    source = cuda.to_device(np.arange(3))
    copy = cuda.from_dlpack(Copied(source))
    source[:] = 0
    assert copy.copy_to_host().tolist() == [0, 1, 2]


def test_a_launch_takes_its_turn_on_a_cupy_arrays_stream(library):
    cupy = library("cupy")
    with cupy.cuda.Stream(non_blocking=True):
        x = cupy.zeros(1 << 22, np.int32)
        for _ in range(10):
            x *= 2
            increment[8, 256](x)
        assert int(x.min()) == int(x.max()) == 1023


@pytest.mark.parametrize("take", ["asarray", "from_dlpack"])
def test_cupy_sees_the_work_that_is_queued_on_our_array(library, take):
    cupy, stream = library("cupy"), cuda.stream()
    ours = cuda.to_device(np.zeros(1 << 22, np.int32), stream)
    increment[1, 32, stream](ours)
    with cupy.cuda.Stream(non_blocking=True):
        theirs = getattr(cupy, take)(ours)
        assert (theirs.data.ptr, int(theirs.min())) == (ours.device_ctypes_pointer.value, 1)


@pytest.mark.filterwarnings("ignore:ExternalStream is deprecated")
@pytest.mark.parametrize("is_ours", [False, True])
def test_launches_are_captured_in_a_graph_while_arrays_come_and_go(library, is_ours):
    cupy, own = library("cupy"), cuda.stream()
    x, spare = cuda.to_device(np.zeros(100)), cuda.device_array(100)
    increment[1, 32](spare)
    theirs = cupy.cuda.ExternalStream(int(own)) if is_ours else cupy.cuda.Stream(non_blocking=True)
    stream = own if is_ours else theirs
    theirs.begin_capture(cupy.cuda.runtime.streamCaptureModeGlobal)
    increment[1, 64, stream](x)
    del spare
    copy = cuda.device_array(12345)[:100]
    copy.copy_to_device(x, stream)
    graph = theirs.end_capture()
    for _ in range(3):
        graph.launch(theirs)
    theirs.synchronize()
    assert x.copy_to_host().tolist() == copy.copy_to_host().tolist() == [3] * 100


def test_pytorch_tensors_go_both_ways(library):
    torch = library("torch")
    tensor, stream = torch.zeros(8, device="cuda"), torch.cuda.Stream()
    increment[1, 32](tensor[::2])
    torch.cuda.synchronize()
    increment[1, 32, stream](OnlyDLPack(tensor))
    stream.synchronize()
    ours = cuda.as_cuda_array(tensor)
    for theirs in torch.from_dlpack(ours), torch.as_tensor(ours, device="cuda"):
        assert (theirs.data_ptr(), theirs.tolist()) == (tensor.data_ptr(), [2, 1] * 4)


def test_jax_arrays_go_both_ways(library, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = library("jax")
    if jax.default_backend() != "gpu":
        pytest.skip("this JAX has no GPU")
    ours = cuda.device_array(4, np.float32)
    ours[:] = jax.numpy.arange(4, dtype=np.float32)
    increment[1, 32](ours)
    assert jax.numpy.from_dlpack(ours).tolist() == [1, 2, 3, 4]
