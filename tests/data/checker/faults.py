"""Kernels with one fault each, for two blocks of 64 threads. With `repaired` true, each has none.

`out` has 128 zeros, `grid` is 8 by 16, `flags` has 4 zeros, and nothing has written `fresh`.
"""

from kdrv import cuda, int32, uint8

FULL = 0xFFFFFFFF


@cuda.jit
def index_in_global(out, grid, flags, fresh, repaired):
    if cuda.grid(1) == 70:
        grid[1, 15 if repaired else 16] = 1


@cuda.jit
def index_in_shared(out, grid, flags, fresh, repaired):
    tile = cuda.shared.array((8, 8), int32)
    t = cuda.threadIdx.x
    tile[t // 8, t % 8 + (0 if repaired else 1)] = t


@cuda.jit
def index_in_local(out, grid, flags, fresh, repaired):
    window = cuda.local.array(3, int32)
    for k in range(3 if repaired else 4):
        window[k] = k
    out[cuda.grid(1)] = window[2]


@cuda.jit
def race_in_lockstep_tree(out, grid, flags, fresh, repaired):
    s = cuda.shared.array(64, int32)
    t = cuda.threadIdx.x
    s[t] = t
    cuda.syncthreads()
    if t < 32:
        for step in (32, 16, 8, 4, 2, 1):
            if repaired:
                value = s[t] + s[t + step]
                cuda.syncwarp()
                s[t] = value
                cuda.syncwarp()
            else:
                s[t] += s[t + step]
    if t == 0:
        out[cuda.blockIdx.x] = s[0]


@cuda.jit
def race_between_warps(out, grid, flags, fresh, repaired):
    s = cuda.shared.array(64, int32)
    t = cuda.threadIdx.x
    s[t] = t
    if repaired:
        cuda.syncthreads()
    else:
        cuda.syncwarp()
    out[cuda.grid(1)] = s[63 - t]


@cuda.jit
def race_that_this_schedule_wins(out, grid, flags, fresh, repaired):
    s = cuda.shared.array(1, int32)
    if cuda.threadIdx.x == 0:
        s[0] = 7
    if repaired:
        cuda.syncthreads()
    out[cuda.grid(1)] = s[0]


@cuda.jit
def race_with_the_next_turn(out, grid, flags, fresh, repaired):
    s = cuda.shared.array(1, int32)
    for turn in range(3):
        if cuda.threadIdx.x == 63:
            s[0] = turn
        cuda.syncthreads()
        out[cuda.grid(1)] += s[0]
        if repaired:
            cuda.syncthreads()


@cuda.jit
def race_outside_a_partial_syncwarp(out, grid, flags, fresh, repaired):
    s = cuda.shared.array(64, int32)
    t = cuda.threadIdx.x
    s[t] = t
    cuda.syncwarp(0xFFFF << (t & 16))
    out[cuda.grid(1)] = s[t ^ (8 if repaired else 16)]


@cuda.jit
def race_across_a_shuffle(out, grid, flags, fresh, repaired):
    s = cuda.shared.array(64, int32)
    t = cuda.threadIdx.x
    s[t] = t
    other = cuda.shfl_xor_sync(FULL, t, 1)
    if repaired:
        cuda.syncwarp()
    out[cuda.grid(1)] = s[other]


@cuda.jit
def race_between_blocks(out, grid, flags, fresh, repaired):
    i = cuda.grid(1)
    out[i] = i
    if repaired:
        cuda.cg.this_grid().sync()
    else:
        cuda.syncthreads()
    grid[i // 16, i % 16] = out[max(i - 1, 0)]


@cuda.jit
def race_in_place(out, grid, flags, fresh, repaired):
    i = cuda.grid(1)
    result = fresh if repaired else out
    result[i] = out[min(i + 1, 127)]


@cuda.jit
def race_of_updates(out, grid, flags, fresh, repaired):
    if repaired:
        cuda.atomic.add(grid, (2, 5), 1)
    else:
        grid[2, 5] += 1


@cuda.jit
def race_of_different_values(out, grid, flags, fresh, repaired):
    if cuda.threadIdx.x == 1:
        out[0] = 1
    else:
        out[0] = 1 if repaired else 2


@cuda.jit
def race_with_atomics(out, grid, flags, fresh, repaired):
    count = cuda.shared.array(1, int32)
    if cuda.threadIdx.x == 0:
        count[0] = 0
    cuda.syncthreads()
    cuda.atomic.add(count, 0, 1)
    if repaired:
        cuda.syncthreads()
    if cuda.threadIdx.x == 63:
        out[cuda.blockIdx.x] = count[0]


@cuda.jit
def race_of_atomics_with_their_zero(out, grid, flags, fresh, repaired):
    count = cuda.shared.array(1, int32)
    if cuda.threadIdx.x == 0:
        count[0] = 0
    if repaired:
        cuda.syncthreads()
    cuda.atomic.add(count, 0, 1)


@cuda.jit
def race_through_another_type(out, grid, flags, fresh, repaired):
    i = cuda.grid(1)
    out[i] = i
    octets = out.view(uint8)
    octets[4 * (i if repaired else max(i - 1, 0)) + 2] = 9


@cuda.jit
def race_of_a_flag_without_a_fence(out, grid, flags, fresh, repaired):
    if cuda.grid(1) == 64:
        out[0] = 42
        if repaired:
            cuda.threadfence()
        cuda.atomic.exch(flags, 0, 1)
    elif cuda.grid(1) == 0:
        while cuda.atomic.add(flags, 0, 0) == 0:
            pass
        out[1] = out[0]


@cuda.jit
def race_of_a_last_block_with_a_narrow_fence(out, grid, flags, fresh, repaired):
    is_last = cuda.shared.array(1, int32)
    i = cuda.grid(1)
    out[i] = i
    if repaired:
        cuda.threadfence()
    else:
        cuda.threadfence_block()
    cuda.syncthreads()
    if cuda.threadIdx.x == 0:
        is_last[0] = cuda.atomic.add(flags, 0, 1) == cuda.gridDim.x - 1
    cuda.syncthreads()
    if is_last[0] and cuda.threadIdx.x == 5:
        flags[0] = 0
        for k in range(out.size):
            flags[1] += out[k]


@cuda.jit
def race_after_the_fence_of_a_lock(out, grid, flags, fresh, repaired):
    while cuda.atomic.compare_and_swap(flags, 0, 1) != 0:
        pass
    cuda.threadfence()
    out[0] += 1
    if repaired:
        cuda.threadfence()
    cuda.atomic.exch(flags, 0, 0)


@cuda.jit
def unwritten_global(out, grid, flags, fresh, repaired):
    i = cuda.grid(1)
    if repaired or i != 100:
        fresh[i] = i
    cuda.syncthreads()
    out[i] = fresh[i]


@cuda.jit
def unwritten_shared(out, grid, flags, fresh, repaired):
    s = cuda.shared.array(64, int32)
    t = cuda.threadIdx.x
    if repaired or cuda.blockIdx.x == 0 or t < 60:
        s[t] = t
    cuda.syncthreads()
    out[cuda.grid(1)] = s[63 - t]


@cuda.jit
def unwritten_local(out, grid, flags, fresh, repaired):
    sums = cuda.local.array(4, int32)
    for k in range(4 if repaired or cuda.grid(1) < 9 else 3):
        sums[k] = 0
    for k in range(4):
        sums[k] += k
    out[cuda.grid(1)] = sums[3]


@cuda.jit
def unwritten_counter(out, grid, flags, fresh, repaired):
    counters = flags if repaired else fresh
    cuda.atomic.add(counters, 2, 1)


@cuda.jit
def unwritten_bound_of_a_loop(out, grid, flags, fresh, repaired):
    i = cuda.grid(1)
    if repaired:
        fresh[i] = 3
    value = 0
    while value != fresh[i]:
        value += 1
    out[i] = value


@cuda.jit
def barrier_in_a_branch(out, grid, flags, fresh, repaired):
    if cuda.threadIdx.x < 48:
        cuda.syncthreads()
    elif repaired:
        return
    out[cuda.grid(1)] = 1


@cuda.jit
def barriers_in_two_branches(out, grid, flags, fresh, repaired):
    if (cuda.blockIdx.x if repaired else cuda.threadIdx.x) % 2:
        out[cuda.grid(1)] = 1
        cuda.syncthreads()
    else:
        cuda.syncthreads()


@cuda.jit
def barrier_in_an_uneven_loop(out, grid, flags, fresh, repaired):
    total = 0
    for k in range(cuda.threadIdx.x, 128 if repaired else 100, 64):
        total += k
        cuda.syncthreads()
    out[cuda.grid(1)] = total


@cuda.jit
def mask_without_the_caller(out, grid, flags, fresh, repaired):
    if not repaired or cuda.laneid < 16:
        out[cuda.grid(1)] = cuda.ballot_sync(0xFFFF, True)


@cuda.jit
def mask_with_a_lane_that_goes_on(out, grid, flags, fresh, repaired):
    value = cuda.laneid
    if value < 16:
        value = cuda.shfl_sync(0xFFFF if repaired else FULL, value, 3)
    out[cuda.grid(1)] = value


@cuda.jit
def mask_with_a_lane_that_waits(out, grid, flags, fresh, repaired):
    if cuda.laneid < 16:
        cuda.syncwarp(0xFFFF if repaired else FULL)
    cuda.syncthreads()


@cuda.jit
def shuffle_from_outside_the_mask(out, grid, flags, fresh, repaired):
    value = cuda.laneid
    if value < 16:
        other = cuda.shfl_xor_sync(0xFFFF, value, 8) if repaired else cuda.shfl_down_sync(0xFFFF, value, 8)
        out[cuda.grid(1)] = other
