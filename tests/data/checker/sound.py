"""Kernels that only look faulty. They take the arguments of those in faults.py, and leave `out[0]` at 128."""

from kdrv import cuda, int32, uint8


@cuda.jit(device=True)
def wait_for_block():
    cuda.syncthreads()


@cuda.jit
def one_barrier_reached_two_ways(out, grid, flags, fresh, repaired):
    if cuda.threadIdx.x % 2:
        cuda.atomic.add(out, 0, 2)
        wait_for_block()
    else:
        wait_for_block()
        grid[0, 0] = 1


@cuda.jit
def threads_that_return_before_a_barrier(out, grid, flags, fresh, repaired):
    for turn in range(64):
        if turn % 2:
            cuda.syncthreads()
        if turn == cuda.threadIdx.x:
            cuda.atomic.add(out, 0, 1)
            return


@cuda.jit
def each_thread_stores_the_value_that_it_reads(out, grid, flags, fresh, repaired):
    s = cuda.shared.array(1, int32)
    s[0] = 128
    cuda.ballot_sync(0xFFFFFFFF, True)
    out[0] = s[0]


@cuda.jit
def one_thread_puts_back_what_all_read(out, grid, flags, fresh, repaired):
    i = cuda.grid(1)
    if i == 0:
        out[0] = 128
    cuda.cg.this_grid().sync()
    out[i] = out[0]


@cuda.jit
def first_guess_of_a_swap(out, grid, flags, fresh, repaired):
    seen = out[0]
    while True:
        found = cuda.atomic.cas(out, 0, seen, seen + 1)
        if found == seen:
            break
        seen = found


@cuda.jit
def lock_opened_by_a_store(out, grid, flags, fresh, repaired):
    while cuda.atomic.cas(flags, 0, 0, 1) != 0:
        pass
    out[0] += 1
    cuda.threadfence()
    flags[0] = 0


@cuda.jit
def turns_passed_down_by_plain_flags(out, grid, flags, fresh, repaired):
    while flags[0] != 127 - cuda.grid(1):
        cuda.threadfence()
    out[0] += 1
    cuda.threadfence()
    flags[0] = 128 - cuda.grid(1)


@cuda.jit
def lock_of_one_block(out, grid, flags, fresh, repaired):
    s = cuda.shared.array(2, int32)
    if cuda.threadIdx.x < 2:
        s[cuda.threadIdx.x] = 0
    cuda.syncthreads()
    while cuda.atomic.cas(s, 0, 0, 1) != 0:
        pass
    s[1] += 1
    cuda.threadfence_block()
    cuda.atomic.exch(s, 0, 0)
    cuda.syncthreads()
    if cuda.threadIdx.x == 9:
        cuda.atomic.add(out, 0, s[1])


@cuda.jit
def neighbouring_bytes(out, grid, flags, fresh, repaired):
    i = cuda.grid(1)
    fresh.view(uint8)[i] = 1
    cuda.syncthreads()
    cuda.atomic.add(out, 0, fresh[i // 4] == 0x01010101)


@cuda.jit
def exchange_into_unwritten_memory(out, grid, flags, fresh, repaired):
    cuda.atomic.exch(fresh, cuda.grid(1), 1)
    cuda.atomic.add(out, 0, fresh[cuda.grid(1)])
