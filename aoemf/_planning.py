"""Chooses the next trial: one candidate and a cell size, or a targeted allocation."""

from typing import Any

import numpy as np

from aoemf._argmax import THRESHOLDS
from aoemf._data.journal import CANCELLED
from aoemf._data.normalization import normalize_periods
from aoemf._data.periods import floor_period
from aoemf._data.results import get_decisions
from aoemf._diagnostics import predict_trial
from aoemf._state import StudyState, get_reference_method
from aoemf._traffic import allocate_by_traffic, get_outstanding_users
from aoemf._winner import Leader
from aoemf.acquisitions.choice import select_fidelity_and_candidate
from aoemf.beliefs.stacked.config import StackedConfig
from aoemf.methods import ACQUISITION_STREAM, INITIAL_DESIGN_STREAM, AcquisitionContext, Allocation

CONTROL_SHARE = 0.2  # of the first targeted trial in each period


def is_in_initial_design(state: StudyState) -> bool:
    """Return whether the next single-candidate trial is chosen at random."""
    config, journal = state.config, state.journal
    is_warm_started = config.method.supports_warm_start and journal.historical_rows is not None
    is_early = len(journal.records) < config.initial_per_size * len(config.cell_sizes)
    return config.design == "single" and (
        not state.has_results or (is_early and not is_warm_started)
    )


def get_deployable(state: StudyState) -> np.ndarray:
    """Return, by candidate, whether it is neither barred nor excluded by ``redeploy=False``."""
    is_deployable = ~state.data.space.is_excluded
    if not state.config.redeploy and state.config.design == "single":
        used = [r.candidate_index for r in state.journal.records if r.status != CANCELLED]
        is_deployable[[index for index in used if index >= 0]] = False
    return is_deployable


class Planner:
    """Plans one trial.

    Args:
        state: The study.
        costs: By cell size, the cost of a trial.
        is_affordable: By cell size; true for one or more.
        horizon: The total cost that the study is expected to reach.
    """

    def __init__(
        self, state: StudyState, costs: np.ndarray, is_affordable: np.ndarray, horizon: float
    ) -> None:
        self._state, self._costs, self._is_affordable = state, costs, is_affordable
        self._sizes, self._step = state.data.cell_sizes, len(state.journal.records)
        self._rng = state.data.rng(ACQUISITION_STREAM, self._step)
        # Where no acquisition chooses the size, it balances the overhead of all trials against the
        # users by which the last one overshoots.
        waste = (costs - self._sizes) * horizon / self._sizes + self._sizes / 2
        self._batch_size = int(self._sizes[np.where(is_affordable, waste, np.inf).argmin()])
        self._feasibility = state.feasibility
        self._eligible = self._select_plausible(~state.data.space.is_excluded)
        self._allowed = self._select_plausible(get_deployable(state))

    def plan_single(self, period: Any) -> tuple[int, int]:
        """Return a candidate's index and a cell size."""
        state, top = self._state, np.flatnonzero(self._is_affordable)[-1]
        self._avoid_pending()
        if (control := self._get_due_control(period)) is not None:
            return control, int(self._sizes[top])
        if is_in_initial_design(state):
            level = min(self._step // max(state.config.initial_per_size, 1), top)
            return self._select_initial_candidate(), int(self._sizes[level])
        if (required := self._select_required_candidate()) is not None:
            return required, self._batch_size
        gains = state.config.method.gain(state.data, self._create_request())
        levels = self._is_affordable if gains.ndim == 2 else np.arange(len(self._costs)) == top
        level, candidate = select_fidelity_and_candidate(
            np.atleast_2d(gains), self._costs, np.outer(levels, self._allowed), self._rng
        )
        if state.config.method is get_reference_method():  # spares the predictive check a fit
            predict_trial(state, state.config.method, self._step, candidate)
        return candidate, int(self._sizes[level])

    def plan_targeted(self, period: Any) -> np.ndarray:
        """Return an allocation of shape (3, quota), with no quota if nothing is left to learn."""
        state, users, parts = self._state, self._batch_size, []
        control = self._get_due_control(period)
        if control is not None and state.data.feedback_model != "label":  # labels do not drift
            parts.append(allocate_by_traffic(state.data, control, CONTROL_SHARE * users, self._rng))
            users -= int(parts[0][2].sum())
        required = self._select_required_candidate() if state.has_results else None
        if required is not None:
            parts.append(allocate_by_traffic(state.data, required, users, self._rng))
        else:
            allocate = state.config.method.allocate
            parts.append(np.array(allocate(state.data, self._create_request(), users), int))
        allocation = np.hstack(parts)
        return allocation[:, allocation[2] > 0]

    def _create_request(self) -> AcquisitionContext:
        pending = self._state.journal.pending
        single = [
            (record.candidate_index, max(record.trial.size - record.users, 0))
            for record in pending
            if record.allocation is None
        ]
        targeted = tuple(
            Allocation(*get_outstanding_users(record, self._state.data.space))
            for record in pending
            if record.allocation is not None
        )
        return AcquisitionContext(self._allowed, single, self._rng, self._eligible, targeted)

    def _select_plausible(self, mask: np.ndarray) -> np.ndarray:
        """Drop the candidates that probably break a guardrail, but never all of them."""
        threshold = min(THRESHOLDS.min_probability_plausible, self._feasibility[mask].max())
        return mask & (self._feasibility >= threshold)

    def _avoid_pending(self) -> None:
        """Prefer a policy that is not running, or failing that a candidate that is not."""
        running = [r.candidate_index for r in self._state.journal.pending if r.allocation is None]
        if running:
            for group in (self._state.data.space.policy_group, np.arange(len(self._allowed))):
                if (is_different := self._allowed & ~np.isin(group, group[running])).any():
                    self._allowed = is_different
                    return

    def _select_initial_candidate(self) -> int:
        """One permutation serves the whole design, so all methods start on the same candidates."""
        count = len(self._allowed)
        order = self._state.data.rng(INITIAL_DESIGN_STREAM).permutation(count)
        order = order[self._allowed[order]]
        used = [r.candidate_index for r in self._state.journal.records if r.allocation is None]
        return int(order[np.bincount(used, minlength=count)[order].argmin()])

    def _is_control_unknown(self) -> bool:
        """Whether less than half a trial's users have had the control, or its typical action."""
        state, control, data = self._state, self._state.control, self._state.data
        if control is None or not self._allowed[control] or data.feedback_model == "label":
            return False
        records = [record for record in state.journal.records if record.status != CANCELLED]
        own_users = sum(
            record.trial.size * (record.candidate_index == control)
            if record.allocation is None
            else record.allocation[2] @ (record.allocation[1] == control)
            for record in records
        )
        context, action, probability = get_decisions(data.space, control)
        action_count = len(data.space.actions)
        users = np.bincount(data.observations.pair % action_count, minlength=action_count)
        action_users = (data.space.weights[context] * probability) @ users[action]
        return max(own_users, action_users) < self._sizes[0] / 2

    def _get_due_control(self, period: Any) -> int | None:
        """Return the control's index if no trial of ``period`` deploys it yet."""
        state, control = self._state, self._state.control
        if period is None or control is None or state.data.space.is_excluded[control]:
            return None
        if state.config.time_column:
            period = floor_period(period, state.config.period_length)
        periods = [
            record.trial.period
            for record in state.journal.records
            if record.status != CANCELLED
            and control
            in ([record.candidate_index] if record.allocation is None else record.allocation[1])
        ]
        label, *covered = normalize_periods([period, *periods])
        return None if label in covered else control

    def _select_required_candidate(self) -> int | None:
        """Return a candidate that must be deployed for a reason that the acquisition cannot see.

        Either its uncertain guardrails cause the regret, or it is a control that the data
        say nothing about, or it alone keeps the leader from being a clear winner. The baselines
        are spared the last two rules, so they run as published.
        """
        state = self._state
        is_reference = isinstance(state.config.method.config, StackedConfig)
        if not (state.guardrails or is_reference):
            return None
        leader = Leader(state)
        if state.guardrails:
            means = leader.belief.mean
            is_unresolved = means > means[leader.index]  # better, so they do not qualify yet
            is_unresolved[leader.index] = self._feasibility[leader.index] < 0.999
            candidate = leader.distribution.sample_by_regret(self._rng)
            if is_unresolved[candidate] and self._allowed[candidate]:
                guardrail = min(state.guardrails, key=lambda g: g.probability[candidate])
                if guardrail.is_limited_by_control(candidate) and self._allowed[state.control]:
                    return state.control
                return candidate
        if is_reference and self._is_control_unknown():
            return state.control
        untested = leader.untested[self._allowed[leader.untested]]
        if is_reference and len(untested) and leader.is_significant:
            return int(untested[leader.belief.mean[untested].argmax()])
        return None
