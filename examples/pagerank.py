"""Ranks the pages of a random web, whose links are a sparse matrix. It needs SciPy.

Each call copies a SciPy matrix to the device. On a GPU, pass a CuPy matrix, which stays there.
"""

import numpy as np
import scipy.sparse

import kdrv

DAMPING = 0.85


def step(links, rank):
    """`links[i, j]` is 1 if page i links to page j. A page with no links shares its rank among all."""
    degree = links.sum(axis=1)
    followed = links.T @ (rank / np.maximum(degree, 1))
    stranded = np.where(degree == 0, rank, 0).sum()
    return DAMPING * followed + (DAMPING * stranded + 1 - DAMPING) / rank.size


def iterate(step, links, steps):
    rank = np.full(links.shape[0], 1 / links.shape[0], np.float32)
    for _ in range(steps):
        rank = step(links, rank)
    return rank


if __name__ == "__main__":
    dense = (np.random.default_rng(0).random((100, 100)) < 0.03).astype(np.float32)
    # One function serves both: fused, it visits only the stored entries; plain, it is NumPy's on the dense matrix.
    rank = iterate(kdrv.fuse(step), scipy.sparse.csr_array(dense), steps=5)
    np.testing.assert_allclose(rank, iterate(step, dense, steps=5), rtol=1e-5)
    print(f"page {rank.argmax()} comes first, with {rank.max():.1%} of the rank, as in NumPy")
