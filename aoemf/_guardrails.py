"""Guardrails: bounds on further metrics, each modelled by the study's method."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtr

from aoemf._statistics import compute_normal_interval
from aoemf.methods import Method, StudyData

BATCH_SIZE = 128  # candidates in one covariance matrix
COLUMNS = ["bound", "limit", "mean", "low", "high", "probability"]


@dataclass(frozen=True, eq=False)
class Guardrail:
    """One metric and its limits, by ``"max"``, ``"min"``, ``"max_lift"`` or ``"min_lift"``."""

    name: str
    bounds: dict[Any, float]
    data: StudyData
    method: Method
    control: int | None
    get_design_effect: Callable[[str], float]

    @cached_property
    def probability(self) -> np.ndarray:
        """By candidate, the probability of meeting every bound (the union bound for several)."""
        risk = sum(1 - self._compute_probability(bound) for bound in self.bounds)
        return np.maximum(1 - risk, 0)

    def estimate(self, is_lift: bool = False) -> np.ndarray:
        """Return the mean and 95% interval of the metric or its lift, of shape (3, candidate)."""
        is_rate = self.data.observations.binary and not is_lift
        mean, variance = self._moments[int(is_lift)]
        return compute_normal_interval(mean, variance, is_rate)

    def describe(self, candidate: int) -> list[list[Any]]:
        """Return a row of ``COLUMNS`` for each bound."""
        return [
            [
                bound,
                limit,
                *self.estimate(bound.endswith("_lift"))[:, candidate],
                self._compute_probability(bound)[candidate],
            ]
            for bound, limit in self.bounds.items()
        ]

    def is_limited_by_control(self, candidate: int) -> bool:
        """Return whether a lift is bounded, and the control's metric is the less certain part."""
        variance = self._moments[0, 1]
        has_lift_bound = any(bound.endswith("_lift") for bound in self.bounds)
        return has_lift_bound and not variance[self.control] <= variance[candidate]

    def _compute_probability(self, bound: str) -> Any:
        mean, variance = self._moments[int(bound.endswith("_lift"))]
        slack = (self.bounds[bound] - mean) * (1 if bound.startswith("max") else -1)
        # The offsets make a bound that is met exactly, as a lift of 0 by the control, count as met.
        return np.nan_to_num(ndtr((slack + 1e-12) / (np.sqrt(variance) + 1e-15)), nan=0.5)

    @cached_property
    def _moments(self) -> np.ndarray:
        """Shape (metric or lift, mean or variance, candidate); NaN where there is no estimate."""
        count, control = len(self.data.space), self.control or 0
        moments = np.full((2, 2, count), np.nan)
        if self.method.can_learn_from(self.data.observations):
            belief = self.data.get_belief(self.method.belief)
            mean = np.where(np.isfinite(belief.mean), belief.mean, np.nan)
            moments[:, 0] = mean, mean - mean[control]
            for rows in np.split(np.arange(count), range(BATCH_SIZE, count, BATCH_SIZE)):
                rows = np.union1d(rows, control)
                covariance, index = belief.covariance(rows), np.searchsorted(rows, control)
                variance = covariance.diagonal()
                lift_variance = variance + variance[index] - 2 * covariance[index]
                moments[:, 1, rows] = np.maximum([variance, lift_variance], 0)
        moments[:, 1] *= self.get_design_effect(self.name)
        moments[1, :, control] = 0
        return moments
