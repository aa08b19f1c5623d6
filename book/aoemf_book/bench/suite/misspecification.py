"""Two misspecifications: a surrogate with negated predictions, and preferences that drift."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from aoemf import Study, Trial
from aoemf._data.observations import Counts
from aoemf._data.space import Space
from aoemf.problems import Problem, click
from aoemf.surrogates import Feedback
from aoemf.surrogates.ridge import Ridge
from aoemf_book.problems.scenarios import sample_uniform_log
from aoemf_book.problems.segments import Segments

HISTORICAL_LOG_SIZE = 4000
DRIFT_TRIAL_COUNT = 10


@dataclass(frozen=True)
class NegatedSurrogate(Ridge):
    def feedback(self, space: Space, counts: Counts, contexts: np.ndarray) -> Feedback:
        mean, factor = super().feedback(space, counts, contexts)
        return Feedback(2 * counts.total.sum() / counts.users.sum() - mean, factor)


@dataclass(frozen=True)
class Drifting:
    """In a historical log, half of each item's reward is that of another item.

    That share falls to zero over the first trials. The true metric is the stationary one.
    """

    stationary: Segments

    def problem(self) -> Problem:
        return _DriftingProblem(self.stationary.problem(), self.stationary.seed)


class _DriftingProblem(Problem):
    def __init__(self, stationary: Problem, seed: int) -> None:
        space = stationary.space
        super().__init__(space.candidates, space.contexts, space.policies, stationary.rewards)
        self._seed = seed

    def study(self, **settings: Any) -> Study:
        rng = np.random.default_rng([HISTORICAL_LOG_SIZE, self._seed])
        log = sample_uniform_log(self._get_rewards(0), HISTORICAL_LOG_SIZE, rng)
        return super().study(log=log, **settings)

    def _get_rewards(self, trial_index: int) -> np.ndarray:
        share = max(1 - trial_index / DRIFT_TRIAL_COUNT, 0) / 2
        return (1 - share) * self.rewards + share * np.roll(self.rewards, 1, axis=1)

    def deploy(self, trial: Trial, rng: np.random.Generator) -> pd.DataFrame:
        events = super().deploy(trial, rng)
        probabilities = self._get_rewards(trial.id)[events["context"], events["action"]]
        return events.assign(feedback=click(probabilities, rng))
