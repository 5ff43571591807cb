"""Merging blocks, or running one in a warp, must keep each block's shared memory, barriers and lanes its own."""

import os

import numpy as np
import pytest

from kdrv import cuda, int32

N = int(os.environ.get("HAZARD_SIZE", "2_000_003"))


def values(n):
    return np.random.default_rng(n).integers(1, 1000, n, dtype=np.int32)


@cuda.jit
def scan(x, out):
    sums = cuda.shared.array(1024, int32)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    sums[t] = x[i]
    cuda.syncthreads()
    step = 1
    while step < cuda.blockDim.x:
        before = sums[t - step] if t >= step else 0
        cuda.syncthreads()
        sums[t] += before
        cuda.syncthreads()
        step *= 2
    out[i] = sums[t]


@pytest.mark.parametrize("block", [1, 33, 100, 256, 1000])
def test_every_thread_reads_before_any_writes_after_the_barrier(block):
    blocks = (N // block) | 1
    x = values(blocks * block)
    got = cuda.to_device(np.full(x.size + 8 * block, -1, np.int32))
    scan[blocks, block](cuda.to_device(np.append(x, x[: 8 * block])), got)
    want = np.append(x.reshape(blocks, block).cumsum(axis=1), np.full(8 * block, -1))
    np.testing.assert_array_equal(got.copy_to_host(), want)


@cuda.jit
def reverse_each_block(x, out):
    tile = cuda.shared.array(256, int32)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    if i >= x.size:
        return
    tile[t] = x[i]
    cuda.syncthreads()
    present = min(cuda.blockDim.x, x.size - (i - t))
    out[i] = tile[present - 1 - t]


@pytest.mark.parametrize("block", [100, 256])
def test_threads_that_returned_do_not_count_at_a_barrier(block):
    x = values(N)
    got = cuda.to_device(np.full(N + 64, -1, np.int32))
    reverse_each_block[N // block + 3, block](cuda.to_device(x), got)
    whole = N // block * block
    want = np.concatenate([x[:whole].reshape(-1, block)[:, ::-1].ravel(), x[whole:][::-1], np.full(64, -1)])
    np.testing.assert_array_equal(got.copy_to_host(), want)


@cuda.jit
def rotate_rows(x, out):
    row = cuda.shared.array(0, int32)
    b, width = cuda.blockIdx.x, x.shape[1]
    for k in range(cuda.threadIdx.x, width, cuda.blockDim.x):
        row[k] = x[b, k]
    cuda.syncthreads()
    for k in range(cuda.threadIdx.x, width, cuda.blockDim.x):
        out[b, k] = row[(k + 37) % width]


def test_each_block_has_all_its_dynamic_shared_memory():
    for width in (64, 131, 12_001):  # the last fits once in a block, and not twice
        x = values((N // width + 1) * width).reshape(-1, width)
        got = cuda.to_device(np.zeros_like(x))
        rotate_rows[len(x), 64, 0, 4 * width](cuda.to_device(x), got)
        np.testing.assert_array_equal(got.copy_to_host(), np.roll(x, -37, axis=1))


@cuda.jit
def block_votes(x, out):
    i = cuda.grid(1)
    count = cuda.syncthreads_count(int32(x[i] > 500))
    some = cuda.syncthreads_or(int32(x[i] > 995))
    every = cuda.syncthreads_and(int32(x[i] > 5))
    out[i] = 4 * count + (2 if some else 0) + (1 if every else 0)


@pytest.mark.parametrize("block", [33, 128])
def test_a_barrier_vote_counts_exactly_one_logical_block(block):
    x = values((N // block) * block).reshape(-1, block)
    got = cuda.to_device(np.full(x.size, -1, np.int32))
    block_votes[len(x), block](cuda.to_device(x.ravel()), got)
    want = 4 * (x > 500).sum(axis=1) + 2 * (x > 995).any(axis=1) + (x > 5).all(axis=1)
    np.testing.assert_array_equal(got.copy_to_host(), want.repeat(block))


@cuda.jit
def ask_the_warp(x, lanes, next_values, ballots):
    i, lane = cuda.grid(1), cuda.laneid
    present = min(32, cuda.blockDim.x - cuda.threadIdx.x // 32 * 32)
    mask = (1 << present) - 1
    lanes[i] = lane
    next_values[i] = cuda.shfl_sync(mask, x[i], (lane + 1) % present)
    ballots[i] = cuda.ballot_sync(mask, x[i] > 500)


@pytest.mark.parametrize("block", [33, 100, 128])
def test_lanes_shuffles_and_ballots_respect_a_partial_last_warp(block):
    x = values((N // block) * block).reshape(-1, block)
    outs = [cuda.to_device(np.zeros(x.size, np.uint32)) for _ in range(3)]
    ask_the_warp[len(x), block](cuda.to_device(x.ravel()), *outs)
    lanes, next_values, ballots = (out.copy_to_host().reshape(x.shape) for out in outs)
    for start in range(0, block, 32):
        warp = np.s_[:, start : start + 32]
        lane = np.broadcast_to(np.arange(x[warp].shape[1]), x[warp].shape)
        votes = ((x[warp] > 500).astype(np.int64) << lane).sum(axis=1, keepdims=True)
        np.testing.assert_array_equal(lanes[warp], lane)
        np.testing.assert_array_equal(next_values[warp], np.roll(x[warp], -1, axis=1))
        np.testing.assert_array_equal(ballots[warp], np.broadcast_to(votes, lane.shape))
