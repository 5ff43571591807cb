"""More plain kernels, in the many ways that users spell the same few ideas."""

import math

from target import cuda, float32, int32

TILE = 16


@cuda.jit
def index_by_hand(x, y, out, n):
    i = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
    if i >= n:
        return
    out[i] = x[i] * y[i]


@cuda.jit
def while_stride(x, out):
    i = cuda.threadIdx.x + cuda.blockDim.x * cuda.blockIdx.x
    stride = cuda.blockDim.x * cuda.gridDim.x
    while i < len(x):
        out[i] = abs(x[i])
        i += stride


@cuda.jit(device=True)
def clamp(value, low, high):
    if value < low:
        return low
    if value > high:
        return high
    return value


@cuda.jit(device=True)
def clamp_element(x, i, low, high):
    if i < x.shape[0]:
        x[i] = clamp(x[i], low, high)


@cuda.jit
def clamp_in_place(x, low, high):
    clamp_element(x, cuda.grid(1), low, high)


@cuda.jit
def mix_i16(left, right, out):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = clamp(left[i] + right[i], -32768, 32767)


@cuda.jit
def threshold_u16(depth, near, mask):
    row, col = cuda.grid(2)
    if row >= depth.shape[0]:
        return
    if col >= depth.shape[1]:
        return
    if depth[row, col] < near:
        mask[row, col] = 255
    else:
        mask[row, col] = 0


@cuda.jit
def rgb_to_gray(image, gray):
    x, y = cuda.grid(2)
    if y < image.shape[0] and x < image.shape[1]:
        gray[y, x] = (77 * image[y, x, 0] + 150 * image[y, x, 1] + 29 * image[y, x, 2]) >> 8


@cuda.jit
def invert_rgba(pixels):
    i = cuda.grid(1)
    if i < pixels.shape[0]:
        for channel in range(3):
            pixels[i, channel] = 255 - pixels[i, channel]


@cuda.jit
def magnitude_iq(samples, out):
    i = cuda.grid(1)
    if i < out.size:
        re, im = samples[2 * i], samples[2 * i + 1]
        out[i] = math.sqrt(re * re + im * im)


@cuda.jit
def difference(x, out):
    i = cuda.grid(1)
    if i + 1 < x.size:
        out[i] = x[i + 1] - x[i]


@cuda.jit
def scale_and_shift(a, row_scale, col_shift, out):
    i, j = cuda.grid(2)
    rows, cols = a.shape
    if i < rows and j < cols:
        out[i, j] = a[i, j] * row_scale[i] + col_shift[j]


@cuda.jit
def flat_2d(a, b, out, width, height):
    x = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
    y = cuda.blockIdx.y * cuda.blockDim.y + cuda.threadIdx.y
    if x >= width or y >= height:
        return
    at = y * width + x
    out[at] = max(a[at], b[at])


@cuda.jit
def heat_3d(u, out, rate):
    i, j, k = cuda.grid(3)
    nx, ny, nz = u.shape
    if 1 <= i < nx - 1 and 1 <= j < ny - 1 and 1 <= k < nz - 1:
        around = u[i - 1, j, k] + u[i + 1, j, k] + u[i, j - 1, k] + u[i, j + 1, k] + u[i, j, k - 1] + u[i, j, k + 1]
        out[i, j, k] = u[i, j, k] + rate * (around - 6 * u[i, j, k])


@cuda.jit
def box_blur(image, out):
    x, y = cuda.grid(2)
    height, width = image.shape
    if x < 1 or y < 1 or x >= width - 1 or y >= height - 1:
        return
    total = 0.0
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            total += image[y + dy, x + dx]
    out[y, x] = total / 9


@cuda.jit
def atomic_max(x, out):
    i = cuda.grid(1)
    if i < x.size:
        cuda.atomic.max(out, 0, x[i])


@cuda.jit
def summarize(x, total, extremes, positives):
    i = cuda.grid(1)
    if i >= x.size:
        return
    value = x[i]
    cuda.atomic.add(total, 0, value)
    cuda.atomic.min(extremes, 0, value)
    cuda.atomic.max(extremes, 1, value)
    if value > 0:
        cuda.atomic.add(positives, 0, 1)


@cuda.jit
def count_labels(labels, counts):
    i = cuda.grid(1)
    if i < labels.size:
        cuda.atomic.add(counts, labels[i], 1)


@cuda.jit
def weighted_histogram(x, weights, low, high, bins):
    width = (high - low) / bins.size
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        slot = int32(math.floor((x[i] - low) / width))
        if 0 <= slot < bins.size:
            cuda.atomic.add(bins, slot, weights[i])


@cuda.jit
def tree_max(x, out):
    best = cuda.shared.array(128, float32)
    t = cuda.threadIdx.x
    i = cuda.blockIdx.x * 128 + t
    best[t] = -math.inf
    if i < x.size:
        best[t] = x[i]
    cuda.syncthreads()
    step = 1
    while step < 128:
        if t % (2 * step) == 0:
            best[t] = max(best[t], best[t + step])
        step *= 2
        cuda.syncthreads()
    if t == 0:
        cuda.atomic.max(out, 0, best[0])


@cuda.jit(device=True)
def warp_sum(value):
    offset = 16
    while offset > 0:
        value += cuda.shfl_down_sync(0xFFFFFFFF, value, offset)
        offset >>= 1
    return value


@cuda.jit
def shuffle_sum(x, partial):
    sums = cuda.shared.array(32, float32)
    i = cuda.grid(1)
    lane, warp = cuda.threadIdx.x % 32, cuda.threadIdx.x // 32
    total = warp_sum(x[i] if i < x.size else float32(0))
    if lane == 0:
        sums[warp] = total
    cuda.syncthreads()
    if warp == 0:
        total = warp_sum(sums[lane] if lane < cuda.blockDim.x // 32 else float32(0))
        if lane == 0:
            partial[cuda.blockIdx.x] = total


@cuda.jit
def dynamic_dot(x, y, partial):
    products = cuda.shared.array(0, float32)
    t = cuda.threadIdx.x
    i = cuda.grid(1)
    if i < x.size:
        products[t] = x[i] * y[i]
    else:
        products[t] = 0
    half = cuda.blockDim.x >> 1
    while half:
        cuda.syncthreads()
        if t < half:
            products[t] += products[t + half]
        half >>= 1
    if t == 0:
        partial[cuda.blockIdx.x] = products[0]


@cuda.jit
def guarded_matmul(a, b, c):
    tile_a = cuda.shared.array((TILE, TILE), float32)
    tile_b = cuda.shared.array((TILE, TILE), float32)
    col, row = cuda.grid(2)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    rows, depth = a.shape
    cols = b.shape[1]
    total = float32(0)
    for tile in range((depth + TILE - 1) // TILE):
        start = tile * TILE
        tile_a[ty, tx] = 0
        tile_b[ty, tx] = 0
        if row < rows and start + tx < depth:
            tile_a[ty, tx] = a[row, start + tx]
        if col < cols and start + ty < depth:
            tile_b[ty, tx] = b[start + ty, col]
        cuda.syncthreads()
        for k in range(TILE):
            total += tile_a[ty, k] * tile_b[k, tx]
        cuda.syncthreads()
    if row < rows and col < cols:
        c[row, col] = total
