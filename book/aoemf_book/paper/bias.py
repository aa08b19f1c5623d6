"""The bias of the sparse GP on a reward table."""

import numpy as np

from aoemf._data.observations import Counts
from aoemf.surrogates.sparse_gp import SparseGP
from aoemf_book.problems.contextual_bandit import ContextualBandit

USERS_PER_PAIR = 120  # the budget of 6,000 users, spread evenly


def predict_metric(config: ContextualBandit, inducing_points: int) -> np.ndarray:
    """Return Eq. 3 by candidate, under a surrogate fitted to uniform, noise-free feedback."""
    problem = config.problem()
    context, action = np.indices(problem.space.shape).reshape(2, -1)
    users = np.full(len(context), float(USERS_PER_PAIR))
    counts = Counts(context, action, users, users * problem.rewards.ravel())
    feedback = SparseGP(inducing_points).feedback(problem.space, counts, np.unique(context))
    return problem.space.expectation(feedback.mean)


def compute_bias(config: ContextualBandit, inducing_points: int) -> float:
    """Return the root mean square, over candidates, of the error of `predict_metric`."""
    error = predict_metric(config, inducing_points) - config.problem().truth
    return float(np.sqrt(np.mean(error**2)))
