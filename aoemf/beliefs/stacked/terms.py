"""The terms that are constant within a cell: its candidate's, and those of time."""

from typing import NamedTuple

import numpy as np

from aoemf._data.observations import Observations
from aoemf.beliefs.stacked.config import StackedConfig

MAX_EPOCHS = 4


class Epochs(NamedTuple):
    """Runs of cells between which the reward function takes a step of a random walk.

    Epoch 0 is the latest, and each earlier one is twice as long. The historical log is the last.
    """

    of_cell: np.ndarray
    steps: np.ndarray  # (epoch, step): the root of the walk's covariance, zero at epoch 0
    is_historical: np.ndarray  # (epoch, 0 or 1): a column only if there is a historical log


def assign_epochs(observations: Observations, config: StackedConfig) -> Epochs:
    is_trial = observations.is_trial_cell
    time = observations.period if observations.has_periods else observations.launch
    rank = np.unique(-time[is_trial], return_inverse=True)[1]
    age = rank / (1 if observations.has_periods else config.epoch_trials)
    epoch = np.ceil(np.log2(1 + age.astype(int))).astype(int).clip(max=MAX_EPOCHS - 1)
    mean_age = np.bincount(epoch, age) / np.bincount(epoch) if len(age) else np.zeros(1)
    of_cell = np.full(len(is_trial), len(mean_age))
    of_cell[is_trial] = epoch
    index = np.arange(len(mean_age) + (not is_trial.all()))[:, None]
    steps = (index > np.arange(len(mean_age) - 1)) * np.sqrt(np.diff(mean_age))
    return Epochs(of_cell, steps, (index == np.arange(len(mean_age), len(index))).astype(float))


def build_drift_terms(
    observations: Observations, config: StackedConfig
) -> dict[str, tuple[np.ndarray, float]]:
    """Each term's columns, of shape (cell, weight), and its prior scale.

    They are zero at the latest period or, without periods, on average over the trials.
    """
    is_trial = observations.is_trial_cell
    terms = {}
    if not is_trial.all():
        terms["historical_level"] = (~is_trial[:, None] * 1.0, config.effect_scale)
    if observations.has_periods:
        is_before = observations.period[:, None] <= np.arange(observations.period.max())
        return terms | {"walk": (is_before * 1.0, config.effect_scale)}
    order = np.zeros(len(is_trial), int)
    order[is_trial] = np.unique(observations.launch[is_trial], return_inverse=True)[1]
    steps = np.tri(order.max() + 1, order.max(), -1)
    walk = (steps - steps.mean(axis=0))[order] * is_trial[:, None]
    trend = walk.sum(axis=1, keepdims=True)
    return terms | {"walk": (walk, config.walk_scale), "trend": (trend, config.trend_scale)}


def find_unsampled_candidates(observations: Observations, candidate_count: int) -> np.ndarray:
    """Shape (candidate,): whether it has never been deployed to randomly arriving users."""
    sampled = observations.candidate[observations.is_trial_cell & ~observations.is_targeted]
    return np.bincount(sampled, minlength=candidate_count) == 0
