"""Quotas of targeted trials: which are outstanding, and how much traffic fills them."""

import numpy as np
from scipy.special import gammainc

from aoemf._data.journal import Record
from aoemf._data.space import Space
from aoemf.methods import StudyData

QUADRATURE_POINTS = 400


def get_outstanding_users(record: Record, space: Space) -> np.ndarray:
    """Return a targeted trial's allocation, less the users already observed."""
    assert record.allocation is not None
    context, candidate, users = record.allocation
    if rows := record.rows:
        is_used = rows.pair >= 0
        keys = rows.pair[is_used] // len(space.actions) * len(space) + rows.candidate[is_used]
        quota = np.searchsorted(context * len(space) + candidate, keys)
        users = users - np.bincount(quota, minlength=len(users))
    return np.array([context, candidate, users])[:, users > 0]


def allocate_by_traffic(
    data: StudyData, candidate: int, users: float, rng: np.random.Generator
) -> np.ndarray:
    """Allocate users to one candidate in proportion to traffic, without the rarest contexts."""
    weights = data.traffic.weights
    weights = weights * (weights >= min(1 / max(users, 1), weights.max() / 10))
    counts = rng.multinomial(int(users), weights / weights.sum())
    return np.array([np.arange(len(counts)), np.full(len(counts), candidate), counts])


def estimate_arrivals(record: Record, data: StudyData) -> float:
    """Return the expected number of users who must arrive until all of a trial's quotas are full.

    With Poisson arrivals at unit rate, context c fills at an independent Gamma(quota, weight) time.
    The expectation of the latest of these is the integral of its survival function.
    """
    if record.allocation is None:
        return float(record.trial.size)
    quotas = np.bincount(record.allocation[0], record.allocation[2], len(data.space.contexts))
    terms = np.array([quotas, data.traffic.weights])[:, quotas > 0]
    (quotas, weights), counts = np.unique(terms, axis=1, return_counts=True)
    if not weights.all():
        return np.inf
    start = max(((quotas - 8 * np.sqrt(quotas)) / weights).max(), 0)
    end = ((quotas + 8 * np.sqrt(quotas) + 20) / weights).max()
    times = np.linspace(start, end, QUADRATURE_POINTS)
    survival = [1 - np.prod(gammainc(quotas, weights * time) ** counts) for time in times]
    return float(start + np.trapezoid(survival, times))
