"""The distribution of contexts, p(x), when the contexts have no ``weight``."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from aoemf._data.observations import Observations
from aoemf._data.space import Space

CONCENTRATIONS = np.geomspace(0.01, 1000, 21)  # of the Dirichlet prior, for each context


class Traffic(NamedTuple):
    """A Dirichlet posterior: with w = ``weights``, its covariance is variance × (diag(w) − ww')."""

    weights: np.ndarray
    variance: float = 0.0


def estimate_traffic(space: Space, observations: Observations) -> Traffic:
    """From the users who arrived at random in the trials. Uniform traffic stays uniform."""
    is_random = (observations.is_trial_cell & ~observations.is_targeted)[observations.cell]
    context_count = len(space.contexts)
    if "weight" in space.contexts or context_count == 1 or not is_random.any():
        return Traffic(space.weights)
    context, cell = observations.pair[is_random] // len(space.actions), observations.cell[is_random]
    counts = np.bincount(context, minlength=context_count)
    dispersion = _estimate_dispersion(context, cell, counts)
    values, frequencies = np.unique(counts, return_counts=True)
    total, prior = len(context) / dispersion, CONCENTRATIONS[:, None]
    log_likelihood = (gammaln(values / dispersion + prior) - gammaln(prior)) @ frequencies
    prior_total = context_count * CONCENTRATIONS
    log_likelihood += gammaln(prior_total) - gammaln(total + prior_total)
    best = log_likelihood.argmax()
    # Uniform traffic has as much prior probability as all concentrations together.
    if log_likelihood[best] - np.log(len(CONCENTRATIONS)) < -total * np.log(context_count):
        return Traffic(space.weights)
    posterior = counts / dispersion + CONCENTRATIONS[best]
    return Traffic(posterior / posterior.sum(), 1 / (posterior.sum() + 1))


def _estimate_dispersion(context: np.ndarray, cell: np.ndarray, counts: np.ndarray) -> float:
    """Pearson's statistic for equal traffic in all cells, over its degrees of freedom.

    It exceeds one when rows arrive in clusters, which then count as fewer observations.
    """
    cell_users = np.bincount(cell)
    freedom = (np.count_nonzero(counts) - 1) * (np.count_nonzero(cell_users) - 1)
    keys, observed = np.unique(cell * len(counts) + context, return_counts=True)
    margins = cell_users[keys // len(counts)] * counts[keys % len(counts)]
    statistic = len(context) * ((observed**2 / margins).sum() - 1)
    return max(statistic / freedom, 1.0) if freedom else 1.0
