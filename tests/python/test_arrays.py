"""Device arrays behave as NumPy's do."""

import gc
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from kdrv import cuda, float32

DTYPES = "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16".split()


def numbered(*shape, dtype=np.int32):
    return np.arange(np.prod(shape, dtype=int)).reshape(shape).astype(dtype)


def random_key(rng, shape):
    def bound(extent):
        return None if rng.random() < 0.5 else int(rng.integers(-extent - 2, extent + 3))

    def item(extent):
        if extent and rng.random() < 0.2:
            return int(rng.integers(-extent, extent))
        return slice(bound(extent), bound(extent), int(rng.choice([1, 1, -1, 2, -2, 3])))

    key = [item(extent) for extent in shape[: rng.integers(len(shape) + 1)]]
    if rng.random() < 0.2:
        key.insert(rng.integers(len(key) + 1), None)
    return (*key, ...)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (5,), (2, 3, 4)], ids=str)
def test_every_dtype_makes_the_round_trip(dtype, shape):
    host = numbered(*shape, dtype=dtype)
    device = cuda.to_device(host)
    assert (device.shape, device.strides, device.dtype) == (host.shape, host.strides, host.dtype)
    assert (device.size, device.ndim, device.nbytes) == (host.size, host.ndim, host.nbytes)
    assert_array_equal(device.copy_to_host(), host, strict=True)


@pytest.mark.parametrize("seed", range(4))
def test_random_views_read_and_write_what_numpys_do(seed):
    rng = np.random.default_rng(seed)
    for _ in range(100):
        whole = np.array(numbered(*rng.integers(2, 8, rng.integers(1, 5))), order=rng.choice(["C", "F"]))
        device_whole = cuda.to_device(whole)
        host, device = whole, device_whole
        for _ in range(2):
            key = random_key(rng, host.shape)
            axes = rng.permutation(host[key].ndim)
            host, device = host[key].transpose(axes), device[key].transpose(axes)
        assert_array_equal(device.copy_to_host(), host, strict=True)
        assert (device.is_c_contiguous(), device.is_f_contiguous()) == (
            host.flags.c_contiguous,
            host.flags.f_contiguous,
        )
        assert host.size == 0 or device.strides == host.strides
        host[...] = -1 - numbered(*host.shape)
        device.copy_to_device(host)
        assert_array_equal(device_whole.copy_to_host(), whole)


def test_a_host_array_of_any_strides_is_read_and_filled():
    frame = numbered(6, 8)
    window = frame[::-2, 1:7:3]
    device = cuda.to_device(window)
    assert_array_equal(device.copy_to_host(), window)
    want = frame.copy()
    want[::-2, 1:7:3] = device[...] = 77
    assert device.copy_to_host(window) is window
    assert_array_equal(frame, want)
    assert_array_equal(cuda.to_device(np.broadcast_to(frame[0], (3, 8))).copy_to_host(), [frame[0]] * 3)


def test_fortran_order_is_kept():
    host = np.asfortranarray(numbered(3, 4))
    assert cuda.to_device(host).copy_to_host().strides == host.strides
    assert cuda.device_array_like(host).strides == host.strides
    assert cuda.device_array((3, 4), np.int32, order="F").strides == host.strides


def test_strides_may_be_given():
    device = cuda.device_array((2, 3), float32, strides=(-64, 8))
    device[...] = numbered(2, 3)
    assert device.strides == (-64, 8)
    assert_array_equal(device.copy_to_host(), numbered(2, 3, dtype=np.float32), strict=True)


def test_elements_are_read_and_assigned_with_broadcasting():
    host = numbered(3, 4)
    device = cuda.to_device(host)
    for array in (host, device):
        array[1, -1] = 50
        array[:, 0] = [7, 8, 9]
        array[::2, 1:] = array[1, :3]
    assert_array_equal(np.asarray(device), host)
    assert type(device[1, 3]) is np.int32
    assert [row[0] for row in device] == [7, 8, 9]


def test_reshape_ravel_and_view_share_memory():
    host = numbered(4, 6)
    device = cuda.to_device(host)
    assert_array_equal(device.reshape(2, -1, 3).copy_to_host(), host.reshape(2, -1, 3))
    assert_array_equal(device.T.reshape((3, 8), order="F").copy_to_host(), host.T.reshape((3, 8), order="F"))
    assert_array_equal(device[::2].view(np.uint8).copy_to_host(), host[::2].view(np.uint8))
    device.ravel()[7] = -1
    assert device[1, 1] == -1


def test_a_view_keeps_its_memory_and_the_host_array_is_apart():
    host = numbered(1000)
    view = cuda.to_device(host)[500:503]
    host[:] = 0
    gc.collect()
    cuda.to_device(host)
    assert view.copy_to_host().tolist() == [500, 501, 502]


def test_to_device_fills_a_given_array():
    target = cuda.device_array(3, np.int32)
    assert cuda.to_device(numbered(3), to=target) is target
    assert cuda.to_device(target) is target
    assert target.copy_to_host().tolist() == [0, 1, 2]


@pytest.mark.parametrize("dtype", ["i2", "S3"])
def test_random_views_are_assigned_on_the_device_even_if_they_overlap(dtype):
    rng = np.random.default_rng(0)
    host = numbered(6, 6, dtype=dtype)
    device = cuda.to_device(host)
    lines = [slice(start, None, step) for start, step in [(0, 2), (1, 2), (5, -2), (3, 1), (2, -1)]]
    for _ in range(30):
        to, source = ((lines[rng.integers(5)], lines[rng.integers(5)]) for _ in range(2))
        source = source if rng.random() < 0.7 else (source[0], slice(1))
        host[to], device[to] = host[source].T.copy(), device[source].T
        assert_array_equal(device.copy_to_host(), host)


def test_a_large_array_is_filled_and_a_device_value_is_converted():
    device = cuda.device_array((600, 300), np.float64)
    device[...] = np.arange(300)
    device[0] = cuda.to_device(np.array([7], np.int8))
    assert_array_equal(device.copy_to_host(), np.vstack([np.full(300, 7), np.tile(np.arange(300), (599, 1))]))


def test_squeeze_split_and_raw_memory_are_views():
    device = cuda.to_device(numbered(1, 5))
    assert [part.copy_to_host().tolist() for part in device.squeeze().split(2)] == [[0, 1], [2, 3], [4]]
    freed = []
    memory = cuda.MemoryPointer(None, device.device_ctypes_pointer, 20, device, lambda: freed.append(True))
    memory.view(4, 8).memset(255)
    view = cuda.DeviceNDArray(2, (4,), np.int32, gpu_data=memory)
    del memory
    assert (view.copy_to_host().tolist(), freed) == ([0, -1], [])
    del view
    assert freed == [True]


@pytest.mark.parametrize("align", [False, True])
def test_a_record_is_a_view_whose_fields_can_be_set(align):
    @cuda.jit
    def count(record):
        record.tag += 1

    host = np.zeros(2, np.dtype([("tag", "i1"), ("mass", "f8"), ("at", "f4", 2)], align=align))
    device = cuda.to_device(host)
    for array in host, device:
        array[1]["mass"], array[1]["at"] = 2.5, [3, 4]
        array[0] = array[1]
    count[1, 1](device[0])
    host[0]["tag"] = 1
    assert_array_equal(device.copy_to_host(), host)
    assert (device[1]["mass"], device[1]["at"][1], device[0].item()[:2]) == (2.5, 4, (1, 2.5))
    assert device[0] == cuda.to_device(host[0]) != host[1]


BAD_CALLS = [
    (lambda a: a.__setitem__(0, a[:, 0]), ValueError, r"broadcast input array from shape \(3,\) into shape \(4,\)"),
    (lambda a: a[3], IndexError, "index 3 is out of bounds for axis 0 with size 3"),
    (lambda a: a[0, -5], IndexError, "index -5 is out of bounds for axis 1"),
    (lambda a: a[0, 0, 0], IndexError, "too many indices"),
    (lambda a: a[..., ...], IndexError, "only one"),
    (lambda a: a[[0, 1]], IndexError, "not `list`"),
    (lambda a: a[True], IndexError, "not `bool`"),
    (lambda a: a[::0], ValueError, "step cannot be zero"),
    (lambda a: a.reshape(5, -1), ValueError, "size 12 into shape"),
    (lambda a: a[:, ::3].ravel(), ValueError, "not C-contiguous"),
    (lambda a: a.transpose(0, 0), ValueError, "repeated axis"),
    (lambda a: a.T.view(np.int8), ValueError, "last axis must be contiguous"),
    (lambda a: a[:, 1:3].view(np.int64), ValueError, "aligned to 8 bytes"),
    (lambda a: a.copy_to_device(numbered(4, 3)), ValueError, "incompatible shape"),
    (lambda a: a.copy_to_device(numbered(3, 4, dtype="f4")), TypeError, "incompatible dtype"),
    (lambda a: a.copy_to_host(np.broadcast_to(numbered(3, 4), (3, 4))), ValueError, "read-only"),
    (lambda a: a.copy_to_host([]), TypeError, "not a `list`"),
    (lambda a: a.copy_to_host(stream=5), ValueError, "streams come from"),
    (lambda a: pickle.dumps(a), TypeError, "copy_to_host"),
    (lambda a: cuda.to_device(np.array([None])), TypeError, "dtype `.O` is not supported"),
    (lambda a: cuda.to_device(np.zeros(1, ">f4")), TypeError, "big-endian"),
    (lambda a: cuda.to_device(np.ma.array([1])), TypeError, "masked"),
    (lambda a: cuda.device_array(-1), ValueError, "negative"),
    (lambda a: cuda.device_array(2.5), TypeError, "integer"),
    (lambda a: cuda.device_array((2**40, 2**40)), ValueError, "too large"),
    (lambda a: cuda.device_array(2**57), MemoryError, "cannot allocate"),
]


@pytest.mark.parametrize(("call", "error", "message"), BAD_CALLS)
def test_a_bad_call_names_its_cause_and_changes_nothing(call, error, message):
    device = cuda.to_device(numbered(3, 4))
    with pytest.raises(error, match=message):
        call(device)
    assert_array_equal(device.copy_to_host(), numbered(3, 4))
