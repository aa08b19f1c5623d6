"""Predictive checks: each trial's result against the prediction from the trials before it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from aoemf._data.journal import DONE
from aoemf._data.observations import Observations
from aoemf._state import StudyState
from aoemf._statistics import compute_normal_interval
from aoemf.methods import Method

COLUMNS = ["trial", "candidate", "users", "predicted", "low", "high", "observed", "inside"]
DEFAULT_TRIAL_COUNT = 20
EXACT_INDEX_BITS = 5  # each of the first 32 trials is predicted from all earlier ones
SHARED_DATA = "shared data"  # the memo's key for the fit that the next trial reuses


def count_predicting_trials(index: int) -> int:
    """Return how many of the first trials predict the one at ``index``.

    In a long study, consecutive trials share a fit, which omits under 1/16 of the earlier ones.
    """
    return index - index % 2 ** max(index.bit_length() - EXACT_INDEX_BITS, 0)


def predict_trial(
    state: StudyState, method: Method, index: int, candidate: int
) -> tuple[float, float]:
    """Return the mean and variance of a candidate's metric, given the trials before ``index``.

    The result is memoized, so a check after every trial fits the model once more at most.
    The mean is infinite if there is no prediction.
    """
    count, memo = count_predicting_trials(index), state.predictions
    earlier = state.journal.records[:count]
    history = tuple(record for record in earlier if record.has_results)
    if memo.get((method.belief, index), (None,))[0] != (candidate, history):
        data, prediction = state.data, (np.inf, 0.0)
        if memo.get(SHARED_DATA, (None,))[0] == history:
            data = memo[SHARED_DATA][1]
        elif any(record.has_results for record in state.journal.records[count:]):
            journal = replace(state.journal, records=earlier)
            data = replace(data, observations=Observations(journal, data.goal))
        if count_predicting_trials(index + 1) == count:
            memo[SHARED_DATA] = history, data
        if method.can_learn_from(data.observations):
            belief = data.get_belief(method.belief)
            variance = belief.covariance(np.array([candidate])).item()
            drift_variance = (1 + index - count) * getattr(belief, "drift_variance", 0)
            prediction = belief.mean[candidate], variance + drift_variance
        memo[method.belief, index] = (candidate, history), prediction
    return memo[method.belief, index][1]


def compute_predictive_checks(state: StudyState, method: Method, last: int) -> pd.DataFrame:
    """Return ``COLUMNS`` for the ``last`` finished single-candidate trials that have a prediction.

    Intervals include the trial's sampling noise, so about 95% of the trials should be inside.
    Two more columns serve the test of fit: ``z``, the standardised error, and ``is_replication``,
    whether the candidate was deployed before and the period is not new.
    """
    observations, goal, records = state.data.observations, state.data.goal, state.journal.records
    finished = [i for i, r in enumerate(records) if r.status == DONE and r.allocation is None]
    rows = []
    for index in finished[-last:]:
        record, cells = records[index], observations.trial == index
        mean, variance = predict_trial(state, method, index, record.candidate_index)
        if not (np.isfinite(mean) and cells.any()):
            continue
        share = observations.users[cells] / observations.users[cells].sum()
        observed = goal(share @ observations.mean[cells])
        variance += share**2 @ observations.noise[cells]
        mean = float(goal(np.asarray(mean)))
        predicted, low, high = compute_normal_interval(mean, variance, observations.binary)
        is_earlier = observations.is_trial_cell & (
            observations.trial < count_predicting_trials(index)
        )
        is_replication = record.candidate_index in observations.candidate[is_earlier] and bool(
            np.isin(observations.period[cells], observations.period[is_earlier]).all()
        )
        ids = record.trial.id, record.trial.candidate, record.users
        test = bool(low <= observed <= high), (observed - mean) / np.sqrt(variance), is_replication
        rows.append((*ids, predicted, low, high, observed, *test))
    return pd.DataFrame(rows, columns=[*COLUMNS, "z", "is_replication"]).set_index("trial")
