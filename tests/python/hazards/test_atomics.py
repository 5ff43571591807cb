"""Combined or privatised atomics must leave, and return, what some order of the separate atomics would."""

import os

import numpy as np
import pytest

from kdrv import cuda

N = int(os.environ.get("HAZARD_SIZE", "2_000_003"))


def values(low, high, n=N):
    return np.random.default_rng(n).integers(low, high, n, dtype=np.int32)


@cuda.jit
def reserve(sizes, cursor, starts):
    i = cuda.grid(1)
    if i >= sizes.size or sizes[i] == 0:
        return
    starts[i] = cuda.atomic.add(cursor, 0, sizes[i])


@pytest.mark.parametrize(("block", "largest"), [(256, 1), (256, 5), (100, 5), (33, 1)])
def test_used_results_tile_the_counter_with_no_gap_or_overlap(block, largest):
    sizes = values(0, largest + 1)
    cursor, starts = cuda.to_device(np.array([7], np.int32)), cuda.to_device(np.full(N, -1, np.int32))
    reserve[N // block + 2, block](cuda.to_device(sizes), cursor, starts)
    starts = starts.copy_to_host()
    np.testing.assert_array_equal(starts == -1, sizes == 0)
    order = np.argsort(starts)
    ends = 7 + sizes[order].cumsum()
    taken = sizes[order] > 0
    np.testing.assert_array_equal((starts + sizes)[order][taken], ends[taken])
    assert cursor.copy_to_host()[0] == ends[-1]


@cuda.jit
def count_keys(keys, bins):
    i = cuda.grid(1)
    if i >= keys.size or i % 5 == 0:
        return
    cuda.atomic.add(bins, keys[i], 1)


@pytest.mark.parametrize("block", [256, 33])
def test_bins_of_any_number_take_negative_keys_and_keep_their_start(block):
    for size in (1, 10, 257, 12_289, 300_001):
        keys = values(-size, size)
        want = np.arange(size + 128, dtype=np.int32)
        got = cuda.to_device(want)
        count_keys[N // block + 2, block](cuda.to_device(keys), got[64:-64])
        want[64:-64] += np.bincount(keys[np.arange(N) % 5 != 0] % size, minlength=size)
        np.testing.assert_array_equal(got.copy_to_host(), want)


@cuda.jit
def summarise(keys, x, table):
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        cuda.atomic.add(table, 3 * keys[i], x[i])
        cuda.atomic.max(table, 3 * keys[i] + 1, x[i])
        cuda.atomic.min(table, 3 * keys[i] + 2, x[i])


def test_three_kinds_of_atomic_may_share_one_array():
    keys = values(0, 20)
    x = (np.abs(values(-500, 500, N + 1)[1:]) + 1 + keys) * np.where(keys % 2, 1, -1).astype(np.int32)
    want = np.tile(np.array([5, -9999, 9999], np.int32), 21)  # no key is 20, and no value is 0
    got = cuda.to_device(want)
    summarise[N // 512 + 1, 128](cuda.to_device(keys), cuda.to_device(x), got)
    for column, combine in enumerate([np.add, np.maximum, np.minimum]):
        combine.at(want, 3 * keys + column, x)
    np.testing.assert_array_equal(got.copy_to_host(), want)


@cuda.jit
def count_peers(keys, bins, peers):
    i = cuda.grid(1)
    slot = 8 * cuda.blockIdx.x + keys[i]
    cuda.atomic.add(bins, slot, 1)
    cuda.syncthreads()
    peers[i] = bins[slot]


@pytest.mark.parametrize("block", [100, 256])
def test_a_block_reads_its_own_bins_back_after_a_barrier(block):
    blocks = N // block + 1
    keys = values(0, 8, blocks * block)
    bins, peers = cuda.to_device(np.full(8 * blocks, 3, np.int32)), cuda.to_device(np.zeros_like(keys))
    count_peers[blocks, block](cuda.to_device(keys), bins, peers)
    slots = 8 * (np.arange(keys.size) // block) + keys
    want = 3 + np.bincount(slots, minlength=8 * blocks)
    np.testing.assert_array_equal(bins.copy_to_host(), want)
    np.testing.assert_array_equal(peers.copy_to_host(), want[slots])


@cuda.jit
def sum_by_key(keys, x, sums):
    i = cuda.grid(1)
    if i < x.size:
        cuda.atomic.add(sums, keys[i], x[i])


@cuda.jit
def sum_positive_else_nothing(x, amount, total):
    i = cuda.grid(1)
    if i < x.size and x[i] > 0:
        cuda.atomic.add(total, 0, amount)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_float_sums_keep_nan_infinity_and_negative_zero(dtype):
    keys = np.arange(N, dtype=np.int32) % 6
    x = np.where(keys == 0, -0.0, np.where(keys == 1, 0.0, 1.0)).astype(dtype)
    x[[6 * 3 + 2, 6 * 9 + 3, 6 * 11 + 4, 6 * 40 + 4]] = np.nan, np.inf, np.inf, -np.inf
    sums = cuda.to_device(np.full(7, -0.0, dtype))
    sum_by_key[N // 256 + 1, 256](cuda.to_device(keys), cuda.to_device(x), sums)
    sums = sums.copy_to_host()
    np.testing.assert_array_equal(sums, [0, 0, np.nan, np.inf, np.nan, (keys == 5).sum(), 0])
    np.testing.assert_array_equal(np.signbit(sums[[0, 1, 6]]), [True, False, True])
    for x, amount, want in [(keys * 0, np.nan, -0.0), (np.arange(N) == 77, np.inf, np.inf), (keys, -0.0, -0.0)]:
        total = cuda.to_device(np.array([-0.0], dtype))
        sum_positive_else_nothing[N // 100 + 1, 100](cuda.to_device(x.astype(np.int32)), dtype(amount), total)
        assert total.copy_to_host().tobytes() == dtype(want).tobytes()
