"""Check and time sparse work through kdrv.fuse and cupyx.scipy.sparse: sparse.py [--only a,b] [--dtype float64]

Each matrix is square, with about 25 million entries: 1% or 0.01% of its cells, in even rows or in rows whose lengths
follow a power law. Times are measured as in run.py. Memory is what one call needs beyond its arguments, results
included, in bytes for each stored entry: the sparser matrices have as many entries, and 100 times the cells.
"""

import argparse
import sys

import cupy as cp
import cupyx.scipy.sparse as sparse
import numpy as np

import kdrv
from kdrv import cuda
from run import device_microseconds

DENSITIES = (1e-2, 1e-4)
NARROW, RANK = 8, 16
THREADS = 256
# One kernel, because CuPy compiles each of its own on first use.
note_differences = cp.ElementwiseKernel(
    "T got, T want, float64 tolerance",
    "raw int32 differs",
    "if (!(fabs((double)got - (double)want) <= tolerance * fabs((double)want))) differs[0] = 1;",
    "note_differences",
)


def like(x, values):
    return sparse.csr_matrix((values, x.indices, x.indptr), shape=x.shape)


def rows_of(x):
    return x.tocoo(copy=False).row


def chain(x, v, w):
    return x.T @ (w * (x @ v))


# name -> (the function to fuse, the same through CuPy, the names of their arguments)
CASES = {
    "cell": (lambda x, v: np.log1p(x) * v * 2, lambda x, v: like(x, cp.log1p(x.data) * v[x.indices] * 2), "x v"),
    "two_patterns": (lambda x, y: x + 2 * y, lambda x, y: x + 2 * y, "x y"),
    "full_sums": (lambda x: (x.sum(), (x * x).sum()), lambda x: (x.data.sum(), (x.data * x.data).sum()), "x"),
    "row_norm": (lambda x: np.sqrt((x * x).sum(axis=1)), lambda x: cp.sqrt(x.power(2).sum(axis=1)), "x"),
    "column_norm": (lambda x: np.sqrt((x * x).sum(axis=0)), lambda x: cp.sqrt(x.power(2).sum(axis=0)), "x"),
    "normalise": (
        lambda x: x / x.sum(axis=1, keepdims=True),
        lambda x: like(x, x.data / x.sum(axis=1).ravel()[rows_of(x)]),
        "x",
    ),
    "matvec": (lambda x, v: x @ v, lambda x, v: x @ v, "x v"),
    "narrow": (lambda x, b: x @ b, lambda x, b: x @ b, "x b"),
    "matvec_chain": (chain, chain, "x v w"),
    "sampled": (
        lambda x, u, v: x * np.tanh(u @ v.T),
        lambda x, u, v: like(x, x.data * cp.tanh((u[rows_of(x)] * v[x.indices]).sum(axis=1))),
        "x left right",
    ),
}


@cuda.jit
def fill_rows(offsets, columns, values, seed):
    """A block cuts its row into as many equal parts as it has entries, and puts one at a random column of each."""
    row, width = cuda.blockIdx.x, len(offsets) - 1
    start, length = np.int64(offsets[row]), np.int64(offsets[row + 1] - offsets[row])
    for entry in range(cuda.threadIdx.x, length, THREADS):
        bits = start + entry + seed
        for _ in range(3):
            bits = ((bits ^ (bits >> 15)) * 0x2C1B3C6D + 1) & 0xFFFFFFFF
        low, high = entry * width // length, (entry + 1) * width // length
        columns[start + entry] = low + (bits * (high - low) >> 32)
        values[start + entry] = 0.5 + (bits & 0xFFFF) / 0x10000


def matrix(random, size, entries, is_even, dtype):
    weights = np.ones(size) if is_even else random.permutation(1 / np.arange(1, size + 1))
    scale = entries / weights.sum()
    for _ in range(10):
        scale *= entries / np.minimum(weights * scale, size).sum()
    offsets = np.append(0, np.minimum(weights * scale, size).round().cumsum()).astype(np.int32)
    count = int(offsets[-1])
    offsets, columns, values = cp.asarray(offsets), cp.empty(count, np.int32), cp.empty(count, dtype)
    fill_rows[size, THREADS](offsets, columns, values, int(random.integers(1 << 30)))
    made = sparse.csr_matrix((values, columns, offsets), shape=(size, size))
    made.has_canonical_format = True
    return made


def agree(got, want, tolerance=2e-3):
    if isinstance(want, tuple):
        return all(agree(*pair) for pair in zip(got, want, strict=True))
    if sparse.issparse(want):
        return agree(got.indptr, want.indptr, 0) and agree(got.indices, want.indices, 0) and agree(got.data, want.data)
    got, want, differs = cp.asarray(got).ravel(), want.ravel(), cp.zeros(1, np.int32)
    if (got.shape, got.dtype) != (want.shape, want.dtype):
        return False
    note_differences(got, want, float(tolerance), differs)
    return not differs.get()[0]


def peak_bytes(call):
    """Both libraries keep what they free, so what the driver has lent them after one call is the most it needed."""
    cuda.current_context().deallocations.clear()
    pool = cp.cuda.MemoryPool()
    with cp.cuda.using_allocator(pool.malloc):
        free = cp.cuda.runtime.memGetInfo()[0]
        call()
        taken = free - cp.cuda.runtime.memGetInfo()[0]
    pool.free_all_blocks()
    return taken


def measure(fused, theirs, args):
    """Whether kdrv is faster, and the figures."""
    calls = [lambda: fused(*args), lambda: theirs(*args)]
    own, other = (device_microseconds(cp, call, runs=5) for call in calls)
    own_bytes, other_bytes = (peak_bytes(call) / args[0].nnz for call in calls)
    return own < other, f"{own:8.0f} {other:8.0f} {other / own:7.2f} {own_bytes:8.1f} {other_bytes:8.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default=",".join(CASES))
    parser.add_argument("--dtype", choices=["float32", "float64"], default="float32")
    parser.add_argument("--entries", type=int, default=25_000_000)
    options = parser.parse_args()
    if unknown := set(options.only.split(",")) - CASES.keys():
        parser.error(f"no case is called {', '.join(sorted(unknown))}: there are {', '.join(CASES)}")
    fused = {name: kdrv.fuse(CASES[name][0]) for name in options.only.split(",")}

    random, faults = np.random.default_rng(0), 0
    print(f"{'':30} {'kdrv us':>8} {'CuPy us':>8} {'ratio':>7} {'kdrv B':>8} {'CuPy B':>8}")
    for density in DENSITIES:
        size = round((options.entries / density) ** 0.5)
        shapes = {"v": size, "w": size, "b": (size, NARROW), "left": (size, RANK), "right": (size, RANK)}
        given = {name: cp.asarray(random.random(shape, options.dtype) / 4) for name, shape in shapes.items()}
        for rows in ("even", "power"):
            given |= {name: matrix(random, size, options.entries, rows == "even", options.dtype) for name in "xy"}
            for name, own in fused.items():
                _, theirs, names = CASES[name]
                args = [given[each] for each in names.split()]
                try:
                    is_right = agree(own(*args), theirs(*args))
                    is_faster, figures = measure(own, theirs, args)
                    fault = "WRONG" if not is_right else "" if is_faster else "SLOWER"
                except Exception as error:
                    figures, fault = "", f"{type(error).__name__}: {error}"[:300]
                print(f"{name:17} {density:.2%} {rows:6} {figures} {fault}".rstrip(), flush=True)
                faults += bool(fault)
    sys.exit(f"{faults} rows are wrong or slower" if faults else None)


if __name__ == "__main__":
    main()
