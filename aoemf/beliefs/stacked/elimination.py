"""Integrates the nested random effects of contexts and pairs out of the regression.

Rows are pooled into units: one pair in one epoch. Units nest in pairs, and pairs in contexts. Each
level adds a rank-one block to the covariance, so one Sherman-Morrison step removes it.
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack, vstack

MAX_DENSE_INDICATORS = 64  # below this, sparse products cost more than they save


class Design(NamedTuple):
    """A design matrix: dense columns, starting with the response, and then sparse ones."""

    dense: np.ndarray
    sparse: csr_array | None = None

    def compute_gram(self, weights: np.ndarray) -> np.ndarray:
        dense, sparse = self.scale_rows(np.sqrt(weights))
        if sparse is None:
            return dense.T @ dense
        cross = sparse.T @ dense
        return np.block([[dense.T @ dense, cross.T], [cross, (sparse.T @ sparse).toarray()]])

    def scale_rows(self, weights: np.ndarray) -> "Design":
        return Design(*(part * weights[:, None] for part in self if part is not None))

    def sum_rows(self, summation: csr_array) -> "Design":
        return Design(*(summation @ part for part in self if part is not None))

    def multiply(self, coefficients: np.ndarray) -> np.ndarray:
        parts = zip(self, np.split(coefficients, [self.dense.shape[1]]), strict=True)
        return reduce(np.add, (part @ values for part, values in parts if part is not None))


def make_design(dense: np.ndarray, indicators: list[csr_array]) -> Design:
    if sum(part.shape[1] for part in indicators) > MAX_DENSE_INDICATORS:
        return Design(dense, hstack(indicators, "csr"))
    return Design(np.hstack([dense, *(part.toarray() for part in indicators)]))


def stack_designs(designs: Sequence[Design]) -> Design:
    dense, sparse = zip(*designs, strict=True)
    stacked = None if sparse[0] is None else vstack(sparse, "csr", np.float32)
    return Design(np.vstack(dense, dtype=np.float32), stacked)


class Level(NamedTuple):
    """The effects of one level, each shared by a run of consecutive rows of the level below."""

    summation: csr_array  # (effect, row): weighted by the rows' precisions
    sums: Design
    precision: np.ndarray  # of the data on each effect
    variance: np.ndarray  # its posterior variance, given the weights and the levels above
    retained: np.ndarray  # that variance over the prior's


def eliminate_level(
    design: Design,
    weights: np.ndarray,
    precision: np.ndarray,
    starts: np.ndarray,
    prior_variance: float,
) -> Level:
    """Sum the rows from each of ``starts`` to the next, under ``weights``."""
    summation = csr_array((weights, np.arange(len(weights)), np.append(starts, len(weights))))
    precision = summation @ precision
    retained = 1 / (1 + prior_variance * precision)
    sums = design.sum_rows(summation)
    return Level(summation, sums, precision, prior_variance * retained, retained)


def eliminate_effects(
    design: Design,
    precision: np.ndarray,
    pair_starts: np.ndarray,
    context_starts: np.ndarray,
    pair_variance: float,
    context_variance: float,
) -> tuple[np.ndarray, Level, Level]:
    """Z'V⁻¹Z for the units' design Z and covariance V, and the levels of pairs and of contexts."""
    pairs = eliminate_level(design, precision, np.ones(len(precision)), pair_starts, pair_variance)
    contexts = eliminate_level(
        pairs.sums, pairs.retained, pairs.precision, context_starts, context_variance
    )
    gram = design.compute_gram(precision)
    for level in (pairs, contexts):
        gram -= level.sums.compute_gram(level.variance)
    return gram, pairs, contexts


def compute_pair_scores(
    pairs: Level, contexts: Level, by_pair: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """z'Py and z'Pz for the indicator z of each pair; P is the marginal precision.

    ``by_pair`` holds the pairs' sums of the residual, and then of the weights' root.
    """
    by_context = contexts.summation @ by_pair
    context = np.repeat(np.arange(len(by_context)), np.diff(contexts.summation.indptr))
    shrunk, context_variance = pairs.precision * pairs.retained, contexts.variance[context]
    centered = by_pair - (pairs.precision * context_variance)[:, None] * by_context[context]
    return _subtract_weights(centered, pairs.retained, shrunk - shrunk**2 * context_variance)


def compute_context_scores(contexts: Level) -> tuple[np.ndarray, np.ndarray]:
    """The same for each context, from a level that was eliminated from ``by_pair``."""
    curvature = contexts.precision * contexts.retained
    return _subtract_weights(contexts.sums.dense, contexts.retained, curvature)


def _subtract_weights(
    sums: np.ndarray, retained: np.ndarray, curvature: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    explained = retained**2 * np.einsum("ij,ij->i", sums[:, 1:], sums[:, 1:])
    return retained * sums[:, 0], np.maximum(curvature - explained, 0)
