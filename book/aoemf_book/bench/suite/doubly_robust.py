"""Doubly robust off-policy selection from random deployments (Dudik, Langford and Li, 2011)."""

import numpy as np

from aoemf._data.observations import count_pairs
from aoemf.beliefs.low_rank import LowRankBelief, build_belief_from_feedback
from aoemf.methods import StudyData
from aoemf.surrogates import Feedback

FOLD_COUNT = 4
MAX_WEIGHT = 2.0


def fit_doubly_robust(data: StudyData) -> LowRankBelief:
    return _estimate_metrics(data, np.inf)


def fit_clipped(data: StudyData) -> LowRankBelief:
    return _estimate_metrics(data, MAX_WEIGHT)


def _estimate_metrics(data: StudyData, max_weight: float) -> LowRankBelief:
    """Eq. 3 under the cross-fitted surrogate, plus its residuals weighted by propensity.

    The logging policy is the mixture of all deployed candidates, which gives smaller weights
    than each cell's own. A historical log has no propensities, so it only trains the surrogate.
    """
    space, observations = data.space, data.observations
    pair, feedback, live = observations.pair, observations.feedback, observations.is_trial_cell
    contexts, fold = np.arange(len(space.contexts)), np.arange(len(pair)) % FOLD_COUNT
    predicted = np.empty((FOLD_COUNT, np.prod(space.shape)))
    for held_out in range(FOLD_COUNT):
        counts = count_pairs(pair[fold != held_out], feedback[fold != held_out], space.shape[1])
        predicted[held_out] = data.surrogate.feedback(space, counts, contexts).mean.ravel()
    residual = (feedback - predicted[fold, pair]) * live[observations.cell]
    users = observations.users[live]
    shown = map(space.policies.get_action_probabilities, observations.candidate[live])
    propensity = sum(count * policy for count, policy in zip(users, shown, strict=True))
    weight = np.minimum(users.sum() / np.maximum(propensity, 1), max_weight)
    summed = np.bincount(pair, residual, np.prod(space.shape)).reshape(space.shape)
    correction = weight * summed / (users.sum() * space.weights[:, None])
    return build_belief_from_feedback(
        space, Feedback(predicted.mean(axis=0).reshape(space.shape) + correction)
    )
