"""A few smooth basis functions that approximate a kernel."""

import numpy as np
from scipy.spatial.distance import cdist

from aoemf._data.space import Space

BATCH_SIZE = 256  # so that a batch of the kernel stays in the CPU's cache
CONTEXT_RANK = 32  # linear inputs, and as many smooth ones


def subsample_indices(count: int, limit: int) -> np.ndarray:
    """Up to ``limit`` of ``count`` indices, in order, the same on every call."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, limit), replace=False))


def center_gram(gram: np.ndarray) -> np.ndarray:
    """The Gram matrix of the same points, less their mean."""
    return gram - gram.mean(axis=0) - gram.mean(axis=1)[:, None] + gram.mean()


def compute_top_eigenpairs(gram: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray]:
    """Up to ``rank`` of the largest eigenvalues that are not negligible, and their vectors."""
    values, vectors = np.linalg.eigh(gram)
    kept = np.flatnonzero(values > 1e-6 * values.max(initial=0) + 1e-12)[::-1][:rank]
    # The signs are arbitrary, so fix them: draws must not depend on the BLAS library.
    signs = np.where(np.sin(np.arange(len(gram)) + 1.0) @ vectors[:, kept] < 0, -1, 1)
    return values[kept], vectors[:, kept] * signs.astype(vectors.dtype)


def build_matern_basis(
    points: np.ndarray, rank: int, lengthscale_factor: float = 1.0, landmarks_per_rank: int = 5
) -> np.ndarray:
    """The leading eigenfunctions of a Matern-5/2 kernel (Nystrom's method), centred.

    Shape (point, at most ``rank``). Their inner products approximate the kernel, whose length
    scale is ``lengthscale_factor`` times the points' spread.
    """
    if not points.shape[1]:
        return points
    landmarks = points[subsample_indices(len(points), landmarks_per_rank * rank)]
    lengthscale = lengthscale_factor * np.sqrt(points.var(axis=0).sum())

    def kernel(rows: np.ndarray) -> np.ndarray:
        r = np.sqrt(5) * cdist(rows, landmarks) / lengthscale
        return (1 + r + r**2 / 3) * np.exp(-r)

    values, vectors = compute_top_eigenpairs(center_gram(kernel(landmarks)), rank)
    starts = range(0, len(points), BATCH_SIZE)
    basis = np.vstack([kernel(points[start : start + BATCH_SIZE]) @ vectors for start in starts])
    return (basis - basis.mean(axis=0)) / np.sqrt(values)


def build_context_basis(space: Space) -> np.ndarray:
    """A constant, principal components and smooth functions, each part of about unit size."""
    features = space.features - space.features.mean(axis=0)
    linear = features @ np.linalg.eigh(features.T @ features)[1][:, -CONTEXT_RANK:]
    parts = [np.ones((len(features), 1)), linear, build_matern_basis(space.features, CONTEXT_RANK)]
    return np.hstack([part / np.sqrt((part**2).sum(axis=1).mean() + 1e-12) for part in parts])
