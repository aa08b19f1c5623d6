"""Section 4.1: quadratic policies for a five-armed bandit with ten contexts."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy.special import expit

from aoemf.problems import Problem

CONTEXTS = np.linspace(0, 2, 10)
ARMS = np.arange(5)
SMOOTHNESS = 0.3  # the reward table's lengthscale, as a fraction of each axis


@dataclass(frozen=True)
class ContextualBandit:
    """The paper's contextual bandit, on a random reward table.

    Args:
        table_seed: Determines the reward table.
        grid: The number of values of alpha, and of beta.
        logit_scale: Multiplies the table's standard normal logits, unless it is None.
    """

    table_seed: int
    grid: int = 100
    logit_scale: float | None = None

    def problem(self) -> Problem:
        """Build the problem."""
        return _build_problem(self)

    def sample_reward_table(self) -> np.ndarray:
        """Return click probabilities by (context, arm): the logistic of an RBF GP's sample."""

        def compute_cholesky(count: int) -> np.ndarray:
            axis = np.linspace(0, 1, count) / SMOOTHNESS
            kernel = np.exp(-((axis[:, None] - axis) ** 2) / 2)
            return np.linalg.cholesky(kernel + 1e-6 * np.eye(count))

        white = np.random.default_rng(self.table_seed).standard_normal((len(CONTEXTS), len(ARMS)))
        logits = compute_cholesky(len(CONTEXTS)) @ white @ compute_cholesky(len(ARMS)).T
        return expit(logits if self.logit_scale is None else self.logit_scale * logits)


@lru_cache(maxsize=2)
def _build_problem(config: ContextualBandit) -> Problem:
    if not 2 <= config.grid <= 700:
        raise ValueError(f"grid must be 2 to 700, not {config.grid}.")
    axis = np.linspace(0, 2, config.grid)
    alpha, beta = np.repeat(axis, config.grid), np.tile(axis, config.grid)
    output = alpha * (CONTEXTS[:, None] - beta) ** 2  # Eq. 10
    nearest_arm = np.minimum(output.round(9).round(), ARMS[-1]).astype(np.uint8)
    return Problem(
        candidates=pd.DataFrame({"alpha": alpha, "beta": beta}),
        contexts=pd.DataFrame({"x": CONTEXTS}),
        decisions=pd.DataFrame(nearest_arm),
        rewards=config.sample_reward_table(),
    )
