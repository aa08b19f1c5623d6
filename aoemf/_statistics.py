"""Confidence intervals."""

from dataclasses import dataclass
from math import inf

import numpy as np
from numpy.typing import ArrayLike

Z_95 = 1.959964
RESAMPLES = 10_000
MIN_SAMPLE_SIZE = 5  # with fewer values, even a unanimous sign has a two-sided p-value above 0.1


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval."""

    mean: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        return f"{self.mean:{spec}} [{self.low:{spec}}, {self.high:{spec}}]"


def compute_normal_interval(
    mean: ArrayLike, variance: ArrayLike, is_rate: bool = False
) -> np.ndarray:
    """Return the mean and the ends of its 95% interval, of shape (3, ...); a rate's in [0, 1]."""
    margin = Z_95 * np.sqrt(np.maximum(variance, 0))
    estimates = np.asarray(mean) + np.multiply.outer([0, -1, 1], margin)
    return estimates.clip(0, 1) if is_rate else estimates


def compute_binomial_interval(success_count: float, total_count: float) -> Estimate:
    """Return a proportion with its exact (Clopper-Pearson) 95% interval."""
    from scipy.stats import binomtest  # slow to import

    interval = binomtest(int(success_count), int(total_count)).proportion_ci()
    return Estimate(float(success_count / total_count), *map(float, interval))


def compute_bootstrap_interval(values: ArrayLike) -> Estimate:
    """Return the mean of one value per seed with its percentile bootstrap interval."""
    sample = np.asarray(values, dtype=float)
    if len(sample) < MIN_SAMPLE_SIZE:
        return Estimate(float(sample.mean()), -inf, inf)
    means = np.random.default_rng(0).choice(sample, (RESAMPLES, len(sample))).mean(axis=1)
    low, high = np.quantile(means, [0.025, 0.975])
    return Estimate(float(sample.mean()), float(low), float(high))
