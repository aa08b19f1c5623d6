"""The view of a problem that an outside method gets: its decisions, and cells of users."""

from functools import cache

import numpy as np
import pandas as pd

from aoemf import Trial
from aoemf.methods import INITIAL_DESIGN_STREAM
from aoemf.problems import USER_STREAM, ProblemConfig
from aoemf_book.problems.case import Schedule

METHOD_STREAM = 2**22


class Simulator:
    """Serves the same users, cell by cell, as a `Study` with the same seed. It hides the truth.

    Attributes:
        design: The candidates in the order of a study's initial design, one for each policy.
    """

    def __init__(self, config: ProblemConfig, seed: int, schedule: Schedule) -> None:
        self._config, self._problem, self.seed = config, config.problem(), seed
        self.space, self.size, self.cells = self._problem.space, schedule.size, schedule.cells
        self.rng, self.cell_count = np.random.default_rng([METHOD_STREAM, seed]), 0
        order = np.random.default_rng([seed, 1, INITIAL_DESIGN_STREAM]).permutation(len(self.space))
        self.design = order[~pd.Index(self.space.policy_group[order]).duplicated()]

    @property
    def decisions(self) -> np.ndarray:
        """Each deterministic candidate's action index, of shape (candidate, context)."""
        return _get_decisions(self._config)

    def deploy(self, candidates: np.ndarray, contexts: np.ndarray | None = None) -> pd.DataFrame:
        """Run the next cell, and return one row of events for each user.

        Args:
            candidates: Each user's candidate index, of shape (user,).
            contexts: Each user's context index. By default, users arrive at random.
        """
        if len(candidates) > self.size or self.cell_count == self.cells:
            raise ValueError(f"The budget is {self.cells} cells of {self.size} users.")
        space, rng = self.space, np.random.default_rng([USER_STREAM, self.seed, self.cell_count])
        if contexts is None:
            contexts = rng.choice(len(space.contexts), len(candidates), p=space.weights)
        ids = {
            "context": space.contexts.index[contexts],
            "candidate": space.candidates.index[candidates],
        }
        allocation = pd.DataFrame(ids | {"users": 1})
        trial = Trial(self.cell_count, None, len(candidates), allocation=allocation)
        self.cell_count += 1
        return self._problem.deploy(trial, rng)

    def select_argmax(self, values: np.ndarray) -> int:
        """Return the index of the maximum, breaking ties at random."""
        return int(self.rng.choice(np.flatnonzero(values == values.max())))


class ArmStatistics:
    """Each arm's user count and feedback sum, and the variance of feedback pooled over arms."""

    def __init__(self, arm_count: int) -> None:
        self.counts, self.sums = np.zeros(arm_count), np.zeros(arm_count)
        self._sum_of_squares, self.is_binary = 0.0, True

    def add(self, arms: np.ndarray, feedback: pd.Series) -> None:
        values = feedback.to_numpy(float)
        self.counts += np.bincount(arms, minlength=len(self.counts))
        self.sums += np.bincount(arms, values, len(self.counts))
        self._sum_of_squares += values @ values
        self.is_binary &= bool(np.isin(values, (0, 1)).all())

    @property
    def means(self) -> np.ndarray:
        """Minus infinity for an arm without users."""
        return np.where(self.counts > 0, self.sums / np.maximum(self.counts, 1), -np.inf)

    @property
    def variance(self) -> float:
        """The within-arm variance, with half a unit outlier so that it is never zero."""
        residual = self._sum_of_squares - self.sums @ (self.sums / np.maximum(self.counts, 1))
        return (residual + 0.5) / (self.counts.sum() - np.count_nonzero(self.counts) + 1)

    def allocate_evenly(self, arms: np.ndarray, size: int) -> np.ndarray:
        """Return the arm of each of ``size`` users: round robin, the least sampled arms first."""
        return np.resize(arms[np.argsort(self.counts[arms], kind="stable")], size)


@cache
def _get_decisions(config: ProblemConfig) -> np.ndarray:
    space = config.problem().space
    policies = map(space.policies.get_action_probabilities, range(len(space)))
    return np.array([policy.argmax(axis=1).astype(np.int16) for policy in policies])
