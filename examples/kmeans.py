"""Clusters points by k-means. NumPy expressions and a kernel with atomics work on the same device arrays."""

import numpy as np

import kdrv
from kdrv import cuda


@kdrv.fuse
def nearest(points, centres):
    # NumPy would store the difference of every point from every centre.
    return ((points[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)


@cuda.jit
def add_up(points, labels, sums, counts):
    i = cuda.grid(1)
    if i < labels.size:
        cuda.atomic.add(counts, labels[i], 1)
        for axis in range(points.shape[1]):
            cuda.atomic.add(sums, (labels[i], axis), points[i, axis])


def cluster(points, centres, steps):
    points = cuda.to_device(points)
    for _ in range(steps):
        labels = nearest(points, centres)  # An argument is on the device, so the result stays there.
        sums, counts = np.zeros_like(centres), np.zeros(len(centres), np.int32)
        sums, counts = cuda.to_device(sums), cuda.to_device(counts)
        add_up.forall(len(points))(points, labels, sums, counts)
        centres = sums.copy_to_host() / counts.copy_to_host()[:, None].astype(np.float32)
    return centres


def cluster_in_numpy(points, centres, steps):
    for _ in range(steps):
        labels = np.linalg.norm(points[:, None] - centres, axis=2).argmin(axis=1)
        centres = np.stack([points[labels == label].mean(axis=0) for label in range(len(centres))])
    return centres


if __name__ == "__main__":
    blobs = np.random.default_rng(0).normal([(2, 2), (10, 4), (5, 11)], 1, (100, 3, 2))
    points = blobs.reshape(-1, 2).astype(np.float32)
    centres = cluster(points, points[:3], steps=3)
    # Atomics add in any order, so the last digits may differ between runs.
    np.testing.assert_allclose(centres, cluster_in_numpy(points, points[:3], steps=3), rtol=1e-4)
    print("the centres are", *(f"({x:.1f}, {y:.1f})," for x, y in centres), "as in NumPy")
