"""Sparse matrices of indicators, and products with them."""

import numpy as np
from scipy.sparse import csr_array


def make_indicator(
    index: np.ndarray, size: int, values: np.ndarray | np.floating | float = 1.0
) -> csr_array:
    """Shape (len(index), size), with ``values[i]`` at ``(i, index[i])``; -1 gives an empty row."""
    is_set = index >= 0
    entries = np.broadcast_to(values, index.shape)[is_set], index[is_set]
    return csr_array((*entries, np.append(0, is_set.cumsum())), shape=(len(index), size))


def compute_weighted_gram(matrix: csr_array, weights: np.ndarray) -> np.ndarray:
    """``matrix @ diag(weights) @ matrix.T``, dense, for non-negative ``weights``."""
    is_shared = np.bincount(matrix.indices, minlength=len(weights)) > 1
    gram = np.diag(matrix.power(2) @ (weights * ~is_shared))
    shared = np.flatnonzero(is_shared & (weights > 0))
    batch_size = max(1, 20_000_000 // matrix.shape[0])
    for start in range(0, len(shared), batch_size):
        columns = shared[start : start + batch_size]
        block = matrix[:, columns].toarray() * np.sqrt(weights[columns], dtype=np.float32)
        gram += block @ block.T
    return gram
