"""Threads that skip work with continue still meet the others at the loop's one syncthreads_or."""

import numpy as np

from kdrv import cuda


@cuda.jit
def drain(stock, rounds):
    t = cuda.threadIdx.x
    busy = 1
    done = 0
    while cuda.syncthreads_or(busy):
        done += 1
        busy = 0
        for k in range(stock.shape[1]):
            if stock[t, k] == 0:
                continue
            stock[t, k] -= 1
            busy = 1
        if busy == 0:
            continue
        rounds[t, 1] += 1
    rounds[t, 0] = done


def test_continue_before_voting_barrier():
    start = (np.arange(80, dtype=np.int32).reshape(40, 2) // 3) % 5
    stock, rounds = start.copy(), np.zeros((40, 2), np.int32)
    drain[1, 40](stock, rounds)
    assert not stock.any()
    np.testing.assert_array_equal(rounds[:, 0], start.max() + 1)
    np.testing.assert_array_equal(rounds[:, 1], start.max(axis=1))
