"""Joint draws of the metric, on a shortlist of the candidates that could be best."""

import numpy as np
import pandas as pd
from scipy.special import log_ndtr

from aoemf.beliefs import Belief, SupportsScreening

SHORTLIST_SIZE = 192


def estimate_contrast_variance(belief: Belief, leader: int) -> np.ndarray:
    """Shape (candidate,): roughly, the variance of each metric less that of ``leader``."""
    if isinstance(belief, SupportsScreening):
        return belief.estimate_contrast_variance(leader)
    return belief.variance + belief.variance[leader]


def sample_by_improvement_probability(
    belief: Belief, weights: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Order the candidates at random, favouring those likely to exceed the best mean.

    Sampling, unlike ranking, does not fill a shortlist with one peak's neighbours.

    Args:
        belief: The posterior.
        weights: Shape (candidate,): scales each candidate's probability; zero leaves it out.
        rng: The source of random numbers.

    Returns:
        Candidate indices, starting with the best mean.
    """
    rows = np.flatnonzero((weights > 0) & np.isfinite(belief.mean))
    mean = belief.mean[rows]
    leader = mean.argmax()
    variance = estimate_contrast_variance(belief, rows[leader])[rows]
    keys = log_ndtr((mean - mean[leader]) / np.sqrt(variance + 1e-300))
    keys += np.log(weights[rows]) + rng.gumbel(size=len(rows))  # sampling without replacement
    keys[leader] = np.inf
    return rows[np.argsort(-keys)]


def select_candidate_set(
    belief: Belief,
    weights: np.ndarray,
    count: int,
    rng: np.random.Generator,
    shortlist_size: int = SHORTLIST_SIZE,
) -> np.ndarray:
    """Return ``count`` indices: the best mean, the winners of posterior draws, then others.

    All come from the first ``shortlist_size`` of `sample_by_improvement_probability`.
    """
    shortlist = sample_by_improvement_probability(belief, weights, rng)[:shortlist_size]
    winners = shortlist[draws(belief, shortlist, 4 * count, rng).argmax(axis=1)]
    return pd.unique(np.concatenate([shortlist[:1], winners, shortlist]))[:count]


def compute_jittered_cholesky(covariance: np.ndarray) -> np.ndarray:
    """Return a lower triangular root, also where equal candidates make ``covariance`` singular."""
    jitter = 1e-8 * covariance.diagonal().max() + 1e-300
    return np.linalg.cholesky(covariance + jitter * np.eye(len(covariance)))


def sample_antithetic_normals(count: int, dimensions: int, rng: np.random.Generator) -> np.ndarray:
    """Shape (count, dimensions): standard normal draws in mirrored pairs, with a mean of zero."""
    half = rng.standard_normal((count // 2, dimensions))
    return np.concatenate([half, -half])


def draws(belief: Belief, rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Sample the metrics of the candidates ``rows`` jointly.

    Returns:
        Shape (count, len(rows)); an odd ``count`` is rounded down.
    """
    normals = sample_antithetic_normals(count, len(rows), rng)
    return belief.mean[rows] + normals @ compute_jittered_cholesky(belief.covariance(rows)).T
