"""Kernels that never end. They take the arguments of those in faults.py."""

from kdrv import cuda, int32


@cuda.jit
def plain_spin(out, grid, flags, fresh, repaired):
    while flags[0] == 0:
        pass


@cuda.jit
def spin_that_counts_and_backs_off(out, grid, flags, fresh, repaired):
    tries, pause = 0, 8
    while cuda.atomic.add(flags, 0, 0) == 0:
        tries += 1
        cuda.nanosleep(pause)
        pause = min(2 * pause, 256)
    out[cuda.grid(1)] = tries


@cuda.jit
def spin_with_a_fence_and_a_break(out, grid, flags, fresh, repaired):
    tries = 0
    while True:
        cuda.threadfence()
        if flags[0] == 1:
            break
        tries += 1
    out[cuda.grid(1)] = tries


@cuda.jit
def lock_that_is_never_opened(out, grid, flags, fresh, repaired):
    seen = 0
    while seen == 0:
        seen = cuda.atomic.cas(flags, 0, seen, 1) ^ 1
        cuda.threadfence()


@cuda.jit
def lock_held_across_a_barrier(out, grid, flags, fresh, repaired):
    while cuda.atomic.cas(flags, 0, 0, 1) != 0:
        pass
    cuda.syncthreads()
    cuda.atomic.exch(flags, 0, 0)


@cuda.jit
def block_that_polls_together(out, grid, flags, fresh, repaired):
    while cuda.syncthreads_or(cuda.atomic.add(flags, 0, 0)) == 0:
        cuda.threadfence()


@cuda.jit
def one_thread_polls_for_its_block(out, grid, flags, fresh, repaired):
    seen = cuda.shared.array(1, int32)
    while True:
        if cuda.threadIdx.x == 0:
            seen[0] = cuda.atomic.add(flags, 0, 0)
        cuda.syncthreads()
        if seen[0]:
            break
        cuda.syncthreads()


@cuda.jit
def warp_that_polls_together(out, grid, flags, fresh, repaired):
    while not cuda.any_sync(0xFFFFFFFF, cuda.atomic.add(flags, 0, 0) != 0):
        cuda.syncwarp()
