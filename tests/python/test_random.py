"""`cuda.random`. The expected numbers are what numba-cuda 0.30.4 gives."""

import numpy as np
import pytest

from kdrv import cuda
from kdrv.cuda import random

STATES = [
    (9453079810665557108, 16242466236478186356),
    (2597645069605232943, 1167954634385444535),
    (16121511627229023847, 669446614814361671),
]
DRAWS = [0.20413357019424438, 0.9626297799139111, 0.35861989855766296, -2.231653437012329]


def test_a_seed_gives_numbas_states_and_numbers():
    @cuda.jit
    def draw(states, out):
        out[0] = random.xoroshiro128p_uniform_float32(states, 1)
        out[1] = random.xoroshiro128p_uniform_float64(states, 1)
        out[2] = random.xoroshiro128p_normal_float32(states, 1)
        out[3] = random.xoroshiro128p_normal_float64(states, 1)

    states, out = random.create_xoroshiro128p_states(1001, seed=42, subsequence_start=5), np.zeros(4)
    assert states.copy_to_host()[[0, 1, 1000]].tolist() == STATES
    draw[1, 1](states, out)
    assert list(out[:2]) == DRAWS[:2] and list(out[2:]) == pytest.approx(DRAWS[2:], rel=1e-5)


def test_a_kernel_seeds_and_jumps_as_the_host_does():
    @cuda.jit
    def seed(states):
        i = cuda.grid(1)
        random.init_xoroshiro128p_state(states, i, -1)
        for _ in range(i):
            random.xoroshiro128p_jump(states, i)

    states = np.zeros(11, random.xoroshiro128p_dtype)
    seed[1, 11](states)
    assert states.tolist() == random.create_xoroshiro128p_states(11, -1).copy_to_host().tolist()


def test_the_edges_of_a_sequence():
    assert random.create_xoroshiro128p_states(0, 1).shape == (0,)
    far = random.create_xoroshiro128p_states(2, 1, 2**60 - 1)
    assert far.copy_to_host()[1] == random.create_xoroshiro128p_states(1, 1, 2**60).copy_to_host()[0]
    with pytest.raises(ValueError, match="subsequence_start"):
        random.create_xoroshiro128p_states(1, 1, -1)
