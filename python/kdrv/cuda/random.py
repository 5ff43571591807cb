"""Random numbers in kernels, by xoroshiro128+. A seed gives the same numbers as in `numba.cuda.random`.

Each thread needs a state of its own. The states are 2^64 steps apart in one sequence, so their numbers do not overlap.
"""

import functools
import math
import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kdrv import cuda, types

xoroshiro128p_dtype = np.dtype([("s0", np.uint64), ("s1", np.uint64)], align=True)
xoroshiro128p_type = types.from_dtype(xoroshiro128p_dtype)

_u64 = np.uint64
_ALL_BITS = 2**64 - 1
# Blackman and Vigna's polynomial for a jump of 2^64 steps.
_JUMP = (_u64(0xBEAC0467EBA5FACB), _u64(0xD86B048B86AA9922))
_UNIT = np.float64(2.0**-53)
_TURN_32, _TURN_64 = np.float32(math.tau), np.float64(math.tau)

_Words = NDArray[np.uint64]


def _step(first: Any, second: Any) -> tuple[Any, Any]:
    """The next state, in a kernel or for NumPy's arrays."""
    mixed = first ^ second
    turned = first << _u64(55) | first >> _u64(9)
    return turned ^ mixed ^ mixed << _u64(14), mixed << _u64(36) | mixed >> _u64(28)


def _jumped(first: Any, second: Any) -> tuple[Any, Any]:
    low, high = first ^ first, second ^ second
    for word in _JUMP:
        for bit in range(64):
            if word >> _u64(bit) & _u64(1):
                low, high = low ^ first, high ^ second
            first, second = _step(first, second)
    return low, high


def _scrambled(seed: Any) -> Any:
    """One step of SplitMix64, so that small seeds give states with many bits set."""
    word = seed + _u64(0x9E3779B97F4A7C15)
    word = (word ^ word >> _u64(30)) * _u64(0xBF58476D1CE4E5B9)
    word = (word ^ word >> _u64(27)) * _u64(0x94D049BB133111EB)
    return word ^ word >> _u64(31)


def init_xoroshiro128p_state(states: Any, index: Any, seed: Any) -> None:
    """In a kernel, set one state from a seed."""
    state = states[np.int64(index)]
    state["s0"] = state["s1"] = _scrambled(_u64(seed))


def xoroshiro128p_next(states: Any, index: Any) -> Any:
    """In a kernel, the next `uint64` of `states[index]`."""
    state = states[np.int64(index)]
    first, second = state["s0"], state["s1"]
    state["s0"], state["s1"] = _step(first, second)
    return np.add(first, second)


def xoroshiro128p_jump(states: Any, index: Any) -> None:
    """In a kernel, move `states[index]` on by 2^64 steps."""
    state = states[np.int64(index)]
    state["s0"], state["s1"] = _jumped(state["s0"], state["s1"])


def uint64_to_unit_float64(x: Any) -> Any:
    """The `float64` in [0, 1) that the upper 53 bits make."""
    return np.float64(_u64(x) >> _u64(11)) * _UNIT


def uint64_to_unit_float32(x: Any) -> Any:
    """The same rounded to `float32`, which gives 1.0 once in 2^25 times."""
    return np.float32(uint64_to_unit_float64(x))


def xoroshiro128p_uniform_float32(states: Any, index: Any) -> Any:
    """In a kernel, a uniform `float32` from 0 to 1."""
    return uint64_to_unit_float32(xoroshiro128p_next(states, index))


def xoroshiro128p_uniform_float64(states: Any, index: Any) -> Any:
    """In a kernel, a uniform `float64` in [0, 1)."""
    return uint64_to_unit_float64(xoroshiro128p_next(states, index))


def xoroshiro128p_normal_float32(states: Any, index: Any) -> Any:
    """In a kernel, a standard normal `float32`, by Box and Muller's method. It takes two steps."""
    radius = math.sqrt(np.float32(-2) * math.log(xoroshiro128p_uniform_float32(states, index)))
    return radius * math.cos(_TURN_32 * xoroshiro128p_uniform_float32(states, index))


def xoroshiro128p_normal_float64(states: Any, index: Any) -> Any:
    """In a kernel, a standard normal `float64`. As in Numba, it is made of two uniform `float32`."""
    radius = math.sqrt(np.float64(-2) * math.log(xoroshiro128p_uniform_float32(states, index)))
    return radius * math.cos(_TURN_64 * xoroshiro128p_uniform_float32(states, index))


def create_xoroshiro128p_states(n: int, seed: int, subsequence_start: int = 0, stream: Any = 0) -> Any:
    """A device array of `n` states. The first is `subsequence_start` jumps on from the seed's own."""
    states = cuda.device_array(n, dtype=xoroshiro128p_dtype, stream=stream)
    init_xoroshiro128p_states(states, seed, subsequence_start, stream)
    return states


def init_xoroshiro128p_states(states: Any, seed: int, subsequence_start: int = 0, stream: Any = 0) -> None:
    """Fill a device array of `xoroshiro128p_dtype` as `create_xoroshiro128p_states` does."""
    start = operator.index(subsequence_start)
    if not 0 <= start <= _ALL_BITS:
        raise ValueError(f"subsequence_start must be from 0 to 2^64 - 1, not {start}")
    words = _scrambled(np.full((1, 2), int(seed) & _ALL_BITS, np.uint64))
    for power in range(start.bit_length()):
        if start >> power & 1:
            words = _after_jumps(words, power)
    count = math.prod(states.shape)
    while len(words) < count:
        words = np.concatenate([words, _after_jumps(words[: count - len(words)], len(words).bit_length() - 1)])
    states.copy_to_device(words[:count].view(xoroshiro128p_dtype).reshape(states.shape), stream=stream)


def _after_jumps(words: _Words, power: int) -> _Words:
    """Each row of two words after 2^power jumps. Jumping is linear in the bits, so each byte's share is looked up."""
    table, octets = _jump_table(power), words.view(np.uint8)
    result = np.zeros_like(words)
    for position in range(16):
        result ^= table[position].take(octets[:, position], axis=0)
    return result


@functools.cache
def _jump_table(power: int) -> _Words:
    """What 2^power jumps make of each value of each byte of a state that is otherwise 0."""
    bits = np.packbits(np.eye(128, dtype=np.uint8), axis=1, bitorder="little").view(np.uint64)
    if power == 0:
        images = np.stack(_jumped(bits[:, 0], bits[:, 1]), axis=1)
    else:
        images = _after_jumps(_after_jumps(bits, power - 1), power - 1)
    table = np.zeros((16, 1, 2), np.uint64)
    for bit in range(8):
        table = np.concatenate([table, table ^ images[bit::8, None]], axis=1)
    return table
