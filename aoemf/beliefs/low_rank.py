"""Beliefs whose covariance is low-rank plus diagonal."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aoemf._data.observations import Observations
from aoemf._data.space import Space
from aoemf.surrogates import Feedback


@dataclass(frozen=True, eq=False)
class LowRankBelief:
    """The covariance is ``factor @ factor.T + diag(diagonal_variance)``."""

    mean: np.ndarray
    factor: np.ndarray  # (candidate, rank)
    diagonal_variance: np.ndarray

    @cached_property
    def variance(self) -> np.ndarray:
        return np.einsum("ij,ij->i", self.factor, self.factor) + self.diagonal_variance

    def covariance(self, rows: np.ndarray) -> np.ndarray:
        return self.factor[rows] @ self.factor[rows].T + np.diag(self.diagonal_variance[rows])


def build_belief_from_feedback(space: Space, feedback: Feedback) -> LowRankBelief:
    """Eq. 3. It is linear in the expected feedback, so it maps the factor as it maps the mean."""
    factor = np.empty((len(space), 0))
    if feedback.factor is not None:
        factor = space.expectation(feedback.factor)
    return LowRankBelief(space.expectation(feedback.mean), factor, np.zeros(len(space)))


def build_belief_from_cell_means(space: Space, observations: Observations) -> LowRankBelief:
    """Eq. 2: each deployed candidate's own average, and no estimate for the others."""
    mean, variance = observations.average_by_candidate(len(space))
    mean = np.nan_to_num(mean, nan=-np.inf)
    return LowRankBelief(mean, np.empty((len(space), 0)), np.nan_to_num(variance))
