"""Selects the recommended candidate, and determines what keeps it from being a clear winner."""

from functools import cached_property

import numpy as np

from aoemf._argmax import THRESHOLDS, ArgmaxDistribution
from aoemf._data.results import get_decisions
from aoemf._state import StudyState, get_reference_method
from aoemf.acquisitions.choice import select_argmax_with_random_ties
from aoemf.methods import RECOMMENDATION_STREAM, StudyData


class Leader:
    """The best posterior mean among the candidates that probably meet the guardrails.

    Attributes:
        index: Its candidate index. If no candidate qualifies, that of the most probable to.
        qualifies: Whether it meets the guardrails with the required probability.
    """

    def __init__(self, state: StudyState) -> None:
        self._state, data = state, state.data
        self.belief, self.feasibility = state.get_belief(state.config.method), state.feasibility
        is_rated = np.isfinite(self.belief.mean) & ~data.space.is_excluded
        if not is_rated.any():
            raise ValueError("There is nothing to recommend: only barred candidates have results.")
        highest = self.feasibility[is_rated].max()
        self.qualifies = bool(highest >= THRESHOLDS.min_probability_feasible)
        is_eligible = self.feasibility >= min(highest, THRESHOLDS.min_probability_feasible)
        means = np.where(is_rated & is_eligible, self.belief.mean, -np.inf)
        self.index = select_argmax_with_random_ties(means, data.rng(RECOMMENDATION_STREAM))

    @cached_property
    def distribution(self) -> ArgmaxDistribution:
        return ArgmaxDistribution(self._state.data, self.belief, self.index, self.feasibility)

    @cached_property
    def is_significant(self) -> bool:
        """Whether it meets the thresholds under its own method's belief and the reference's."""
        state, reference = self._state, get_reference_method()
        # A few competitors usually settle it, which spares the covariance of the whole shortlist.
        nearest = ArgmaxDistribution(state.data, self.belief, self.index, self.feasibility, size=8)
        if nearest.has_close_competitor or not (
            self.qualifies and self.distribution.is_significant
        ):
            return False
        if state.config.method is reference:
            return True
        belief = state.get_belief(reference)
        return ArgmaxDistribution(state.data, belief, self.index, self.feasibility).is_significant

    @cached_property
    def untested(self) -> np.ndarray:
        """The candidates that must be deployed before it can be a clear winner.

        They are the leader itself, and others whose actions were mostly never logged. Labels need
        neither, because they determine the metric whichever candidate is deployed.
        """
        data = self._state.data
        if data.feedback_model == "label":
            return np.empty(0, int)
        groups = data.space.policy_group
        is_untried = ~np.isin(groups, groups[data.deployed])
        is_required = is_untried & (self.feasibility >= THRESHOLDS.min_probability_plausible)
        if is_required.any():
            is_required &= _compute_logged_share(data) < THRESHOLDS.min_logged_share
        is_required[self.index] = is_untried[self.index]
        return np.flatnonzero(is_required)


def _compute_logged_share(data: StudyData) -> np.ndarray:
    """Return each candidate's share of traffic on actions that some observed user received."""
    space, observations = data.space, data.observations
    is_logged = np.zeros(len(space.actions), bool)
    is_logged[observations.pair % len(space.actions)] = True
    for candidate in np.unique(observations.candidate[~observations.has_rows]):
        is_logged[get_decisions(space, candidate)[1]] = True
    if is_logged.all():
        return np.ones(len(space))
    return space.expectation(np.broadcast_to(is_logged * 1.0, space.shape))
