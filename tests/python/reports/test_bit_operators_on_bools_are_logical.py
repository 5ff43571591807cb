"""On booleans, &, |, ^ and ~ are the logical operations, as on NumPy's, and with an integer a boolean is 0 or 1."""

import numpy as np

from kdrv import cuda


@cuda.jit
def classify(n, out):
    t = cuda.grid(1)
    even, big = n[t] % 2 == 0, n[t] > 10
    either = even
    either |= big
    out[0, t] = even & ~big
    out[1, t] = either
    out[2, t] = ~(even ^ big)
    out[3, t] = n[t] ^ big


def test_bit_operators_on_bools_are_logical():
    n = np.array([-4, 7, 12, 15], np.int32)
    out = np.full((4, 4), 99)
    classify[1, 4](n, out)
    even, big = n % 2 == 0, n > 10
    np.testing.assert_array_equal(out, [even & ~big, even | big, even == big, n ^ big])
