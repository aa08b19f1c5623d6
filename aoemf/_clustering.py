"""Widens a belief when the same users return under the same candidate in several trials."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from aoemf._config import StudyConfig
from aoemf._data.journal import Journal
from aoemf._data.normalization import normalize_ids
from aoemf.beliefs import Belief
from aoemf.beliefs.sampling import estimate_contrast_variance


@dataclass(frozen=True, eq=False)
class InflatedBelief:
    """A belief whose covariance is multiplied by ``factor``."""

    belief: Belief
    factor: float

    @property
    def mean(self) -> np.ndarray:
        return self.belief.mean

    @property
    def variance(self) -> np.ndarray:
        return self.factor * self.belief.variance

    def covariance(self, rows: np.ndarray) -> np.ndarray:
        return self.factor * self.belief.covariance(rows)

    def estimate_contrast_variance(self, leader: int) -> np.ndarray:
        return self.factor * estimate_contrast_variance(self.belief, leader)


def compute_design_effect(journal: Journal, config: StudyConfig, metric: str) -> float:
    """Return the ratio of the cluster-robust variance to that of independent rows, at least 1.

    A cluster holds one user's rows under one candidate. Where contexts are users, the model's own
    context effects account for it.
    """
    parts = [record.rows for record in journal.records if record.rows and record.has_results]
    if len(parts) < 2 or config.user_column in (None, config.columns.get("context")):
        return 1.0
    user = pd.factorize(normalize_ids(pd.concat([r.table[config.user_column] for r in parts])))[0]
    candidate = np.concatenate([rows.candidate for rows in parts])
    residuals = np.concatenate([r.metrics[metric] - r.metrics[metric].mean() for r in parts])
    sums = np.bincount(pd.factorize(candidate * len(user) + user)[0], residuals)
    return max(float(sums @ sums / (residuals @ residuals or 1)), 1.0)
