"""Data, launch shape and right answer for each kernel of more_kernels.py. Needs CuPy and a GPU."""

import math
from collections.abc import Callable

import cupy as cp
import numpy as np

from cases import Case, close, poison, rand

LENGTH = 100_000_007
EVEN_PLANE = (8000, 12000)
ODD_PLANE = (8191, 10001)
VOLUME = (400, 450, 500)
MATMUL = (3000, 3001, 3002)
STRIDING_BLOCKS = 2048
CASES: dict[str, Callable[[], Case]] = {}


def case(make):
    CASES[make.__name__] = make
    return make


def plain(launch, args, right, moved=None):
    """A case with no CUDA C twin."""
    return Case(launch, args, 0, right, moved)


def cover(extents, block):
    """The launch with a thread for each element."""
    return tuple(-(-extent // threads) for extent, threads in zip(extents, block, strict=True)), block


def integers(low, high, shape, dtype):
    return cp.random.randint(low, high, shape, np.int32).astype(dtype)


def same(got, want):
    return bool((got == want).all())


def nbytes(*arrays):
    return sum(array.nbytes for array in arrays)


def block_sums(values, threads):
    padded = cp.concatenate([values, cp.zeros(-values.size % threads, values.dtype)])
    return padded.reshape(-1, threads).sum(1)


@case
def index_by_hand():
    x, y, out = rand(LENGTH), rand(LENGTH), poison(LENGTH)
    return plain(cover(x.shape, (128,)), (x, y, out, LENGTH), lambda: same(out, x * y), nbytes(x, y, out))


@case
def while_stride():
    x, out = rand(LENGTH) - 0.5, poison(LENGTH)
    return plain(((STRIDING_BLOCKS,), (256,)), (x, out), lambda: same(out, cp.abs(x)), nbytes(x, out))


@case
def clamp_in_place():
    x, low, high = rand(LENGTH), np.float32(0.25), np.float32(0.75)
    want = cp.clip(x, low, high)
    return plain(cover(x.shape, (100,)), (x, low, high), lambda: same(x, want), 2 * x.nbytes)


@case
def mix_i16():
    left, right = (integers(-32768, 32768, LENGTH, np.int16) for _ in range(2))
    out, want = poison(LENGTH, dtype=np.int16), cp.clip(left.astype(np.int32) + right, -32768, 32767)
    return plain(cover(out.shape, (512,)), (left, right, out), lambda: same(out, want), nbytes(left, right, out))


@case
def threshold_u16():
    depth, mask = integers(0, 65536, EVEN_PLANE, np.uint16), poison(*EVEN_PLANE, dtype=np.uint8)
    want = (depth < 40_000) * 255
    return plain(cover(EVEN_PLANE, (32, 32)), (depth, 40_000, mask), lambda: same(mask, want), nbytes(depth, mask))


@case
def rgb_to_gray():
    image, gray = integers(0, 256, (*EVEN_PLANE, 3), np.uint8), poison(*EVEN_PLANE, dtype=np.uint8)
    red, green, blue = (image[:, :, channel].astype(np.int32) for channel in range(3))
    want = (77 * red + 150 * green + 29 * blue) >> 8
    return plain(cover(EVEN_PLANE[::-1], (32, 8)), (image, gray), lambda: same(gray, want), nbytes(image, gray))


@case
def invert_rgba():
    pixels = integers(0, 256, (LENGTH, 4), np.uint8)
    want = pixels.copy()
    want[:, :3] = 255 - pixels[:, :3]
    return plain(cover((LENGTH,), (256,)), (pixels,), lambda: same(pixels, want), 2 * pixels.nbytes)


@case
def magnitude_iq():
    samples, out = rand(2 * LENGTH), poison(LENGTH)
    want = cp.hypot(samples[::2], samples[1::2])
    return plain(cover(out.shape, (192,)), (samples, out), lambda: close(out, want), nbytes(samples, out))


@case
def difference():
    x, out = rand(LENGTH), poison(LENGTH)
    want = out.copy()
    want[:-1] = x[1:] - x[:-1]
    return plain(cover(x.shape, (256,)), (x, out), lambda: same(out, want), nbytes(x, out))


@case
def scale_and_shift():
    a, scale, shift, out = rand(*ODD_PLANE), rand(ODD_PLANE[0]), rand(ODD_PLANE[1]), poison(*ODD_PLANE)
    args = (a, scale, shift, out)
    return plain(cover(ODD_PLANE, (16, 16)), args, lambda: close(out, a * scale[:, None] + shift), nbytes(*args))


@case
def flat_2d():
    (height, width), n = ODD_PLANE, math.prod(ODD_PLANE)
    a, b, out = rand(n), rand(n), poison(n)
    args = (a, b, out, width, height)
    return plain(cover((width, height), (20, 10)), args, lambda: same(out, cp.maximum(a, b)), nbytes(a, b, out))


@case
def heat_3d():
    u, out, rate, inner = rand(*VOLUME), poison(*VOLUME), np.float32(0.1), (slice(1, -1),) * 3
    around = sum(cp.roll(u, shift, axis) for shift in (-1, 1) for axis in range(3))
    want = out.copy()
    want[inner] = (u + rate * (around - 6 * u))[inner]
    return plain(cover(VOLUME, (8, 8, 4)), (u, out, rate), lambda: close(out, want, 1e-6), nbytes(u, out))


@case
def box_blur():
    (height, width), image, out = ODD_PLANE, rand(*ODD_PLANE), poison(*ODD_PLANE)
    want = out.copy()
    want[1:-1, 1:-1] = sum(image[y : height - 2 + y, x : width - 2 + x] for y in range(3) for x in range(3)) / 9
    return plain(cover((width, height), (32, 4)), (image, out), lambda: close(out, want, 1e-6), nbytes(image, out))


@case
def atomic_max():
    x, out = integers(0, 1 << 30, LENGTH // 2, np.int32), cp.zeros(1, np.int32)
    return plain(cover(x.shape, (256,)), (x, out), lambda: same(out, x.max()), x.nbytes)


@case
def summarize():
    x = integers(-1_000_000, 1_000_000, LENGTH // 2, np.int32)
    total, extremes, positives = cp.zeros(1, np.int64), cp.zeros(2, np.int32), cp.zeros(1, np.int32)

    def right():
        got = (total[0], extremes[0], extremes[1], positives[0])
        return all(map(same, got, (x.sum(dtype=np.int64), x.min(), x.max(), (x > 0).sum())))

    return plain(cover(x.shape, (256,)), (x, total, extremes, positives), right, x.nbytes)


@case
def count_labels():
    labels, counts = integers(0, 1000, LENGTH, np.int32), cp.zeros(1000, np.int64)
    want = cp.bincount(labels, minlength=1000)
    return plain(cover(labels.shape, (256,)), (labels, counts), lambda: same(counts, want), labels.nbytes)


@case
def weighted_histogram():
    # Whole weights keep each bin's sum exact, in any order.
    x, weights = rand(LENGTH // 2) * 10 - 5, integers(0, 4, LENGTH // 2, np.float32)
    bins, slots = cp.zeros(128, np.float32), cp.floor((x.astype(np.float64) + 4) * 16).astype(np.int32)
    inside = (slots >= 0) & (slots < 128)
    want = cp.bincount(slots[inside], weights[inside].astype(np.float64), 128)
    args = (x, weights, -4.0, 4.0, bins)
    return plain(((STRIDING_BLOCKS,), (256,)), args, lambda: same(bins, want), nbytes(x, weights))


@case
def tree_max():
    # Long-tailed, so that the greatest value occurs once.
    x, out = integers(1, 1 << 30, LENGTH, np.float32) ** -0.5, cp.zeros(1, np.float32)
    return plain(cover(x.shape, (128,)), (x, out), lambda: same(out, x.max()), x.nbytes)


@case
def shuffle_sum():
    x = rand(LENGTH)
    grid, block = cover(x.shape, (256,))
    partial = poison(*grid)
    return plain((grid, block), (x, partial), lambda: close(partial, block_sums(x, 256)), nbytes(x, partial))


@case
def dynamic_dot():
    x, y = rand(LENGTH), rand(LENGTH)
    grid, block = cover(x.shape, (512,))
    partial = poison(*grid)
    args = (x, y, partial)
    return plain((grid, block, 0, 4 * 512), args, lambda: close(partial, block_sums(x * y, 512)), nbytes(*args))


@case
def guarded_matmul():
    rows, depth, cols = MATMUL
    a, b, c = rand(rows, depth), rand(depth, cols), poison(rows, cols)
    return plain(cover((cols, rows), (16, 16)), (a, b, c), lambda: close(c, a.astype(np.float64) @ b))
