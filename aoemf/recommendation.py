"""The best candidate so far, its uncertainty, and the decision that follows."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from aoemf import _guardrails, _printout
from aoemf._argmax import RELATIVE_TOLERANCE
from aoemf._checks import iterate_threats, run_checks
from aoemf._data.validation import to_python_scalar
from aoemf._state import StudyState
from aoemf._statistics import compute_normal_interval
from aoemf._threads import limit_blas_threads
from aoemf._winner import Leader


class Recommendation:
    """The best posterior mean among the candidates that meet the guardrails.

    It is a snapshot: later trials do not change it.

    Attributes:
        candidate: Its id.
        mean: The estimate of its metric.
        interval: The ends of that estimate's 95% interval.
        qualifies: Whether it meets all guardrails with a probability of 95% or more. If not, no
            candidate does, and ``candidate`` is the one most likely to.
    """

    def __init__(self, state: StudyState, is_exhausted: bool) -> None:
        self._state, self._is_exhausted = state, is_exhausted
        self._leader = Leader(state)
        self.candidate: Any = self._get_id(self._leader.index)
        self.qualifies: bool = self._leader.qualifies
        mean, low, high = self._estimate_metric(self._leader.index)
        self.mean: float = mean
        self.interval: tuple[float, float] = (low, high)

    @cached_property
    @limit_blas_threads()
    def p_best(self) -> float:
        """The probability that it is the best candidate that meets the guardrails.

        Identical policies count as one, unless the data separate them.
        """
        return float(self._leader.distribution.probabilities[self._leader.index])

    @cached_property
    @limit_blas_threads()
    def expected_loss(self) -> float:
        """The cost of stopping now: the best candidate's expected lead over it."""
        return self._leader.distribution.expected_loss

    @cached_property
    @limit_blas_threads()
    def clear_winner(self) -> bool:
        """Whether it almost surely beats every different candidate, and the data checks pass.

        It must have been deployed, as must any competitor about whose actions nothing is known.
        """
        leader = self._leader
        return leader.is_significant and not len(leader.untested) and self._threat is None

    @property
    def lift(self) -> float | None:
        """Its metric less the control's; None without a control, or an estimate of it."""
        return None if self.lift_interval is None else sum(self.lift_interval) / 2

    @cached_property
    def lift_interval(self) -> tuple[float, float] | None:
        """The ends of the lift's 95% interval."""
        if self._pair_moments is None:
            return None
        (mean, covariance), sign = self._pair_moments, np.array([1, -1])
        _, low, high = compute_normal_interval(sign @ mean, sign @ covariance @ sign).tolist()
        return low, high

    @property
    def relative_lift(self) -> float | None:
        """The lift as a fraction of the control's absolute metric; None if that could be zero."""
        return None if self.relative_lift_interval is None else sum(self.relative_lift_interval) / 2

    @cached_property
    def relative_lift_interval(self) -> tuple[float, float] | None:
        """The ends of the relative lift's 95% interval, by the delta method."""
        if self._pair_moments is None:
            return None
        (value, control), covariance = self._pair_moments
        if np.prod(compute_normal_interval(control, covariance[1, 1])[1:]) <= 0:
            return None
        lift, gradient = (value - control) / abs(control), np.array([1, -value / control]) / control
        _, low, high = compute_normal_interval(lift, gradient @ covariance @ gradient).tolist()
        return low, high

    @property
    def guardrails(self) -> pd.DataFrame:
        """A row for each bound, indexed by metric.

        The columns are ``bound`` and ``limit``; the ``mean``, ``low`` and ``high`` of the bounded
        metric or lift; and the ``probability`` that the bound is met.
        """
        guardrails = self._state.guardrails
        rows = [row for guardrail in guardrails for row in guardrail.describe(self._leader.index)]
        names = pd.Index([g.name for g in guardrails for _ in g.bounds], name="guardrail")
        return pd.DataFrame(rows, names, _guardrails.COLUMNS)

    @cached_property
    @limit_blas_threads()
    def checks(self) -> pd.DataFrame:
        """The result of `Study.run_checks` for this snapshot."""
        return run_checks(self._state)

    @property
    def decision(self) -> str:
        """``"ship"``, ``"continue"`` or ``"keep_control"``.

        It is ``"continue"`` until there is a clear winner or no further trial is possible. Then
        it is ``"ship"`` only if the checks pass, the guardrails are met and the 95% interval of
        the lift over any control shows an improvement.
        """
        return self._decision[0]

    @property
    def reason(self) -> str:
        """Why `decision` was reached, as a clause in plain words."""
        return self._decision[1]

    @limit_blas_threads()
    def leaderboard(self) -> pd.DataFrame:
        """Return a row for every candidate: the recommended one, then by posterior mean.

        Returns:
            The columns ``mean``, ``low``, ``high``, ``p_best``, ``users``, ``observed`` (the raw
            mean of its single-candidate trials), ``twins`` (the number of other identical
            policies) and ``barred``. Each guardrail adds ``<name>_mean``, ``<name>_low``,
            ``<name>_high`` and ``<name>_probability``.
        """
        data, belief = self._state.data, self._leader.belief
        space, observations = data.space, data.observations
        mean = data.goal(np.where(np.isfinite(belief.mean), belief.mean, np.nan))
        estimates = compute_normal_interval(mean, belief.variance, observations.binary)
        board = pd.DataFrame(estimates.T, space.candidates.index, ["mean", "low", "high"])
        board.iloc[self._leader.index] = [self.mean, *self.interval]  # equal up to rounding
        board["p_best"] = self._leader.distribution.probabilities
        cells = observations.is_trial_cell
        users = np.bincount(observations.candidate[cells], observations.users[cells], len(space))
        board["users"] = users.astype(int)
        board["observed"] = data.goal(observations.average_by_candidate(len(space))[0])
        board["twins"] = np.bincount(space.policy_group)[space.policy_group] - 1
        board["barred"] = space.is_excluded
        for guardrail in self._state.guardrails:
            names = [f"{guardrail.name}_{name}" for name in _guardrails.COLUMNS[2:]]
            board[names] = np.c_[guardrail.estimate().T, guardrail.probability]
        return board.iloc[np.lexsort([-belief.mean, np.arange(len(space)) != self._leader.index])]

    def __repr__(self) -> str:
        return "\n".join(f"{name}: {value}" for name, value in self._list_facts().items())

    def _repr_html_(self) -> str:
        return _printout.render_html(self._list_facts())

    @limit_blas_threads()
    def _list_facts(self) -> dict[str, str]:
        return _printout.list_facts(self, self._state, self._leader.distribution.merged_count)

    def _get_id(self, index: int) -> Any:
        return to_python_scalar(self._state.data.space.candidates.index[index])

    def _estimate_metric(self, index: int) -> list[float]:
        data, belief = self._state.data, self._leader.belief
        mean, variance = data.goal(belief.mean[index]), belief.covariance(np.array([index])).item()
        return compute_normal_interval(mean, variance, data.observations.binary).tolist()

    @cached_property
    @limit_blas_threads()
    def _pair_moments(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The mean and covariance of its metric and the control's."""
        belief, control = self._leader.belief, self._state.control
        if control is None or not np.isfinite(belief.mean[control]):
            return None
        rows, order = np.unique([self._leader.index, control], return_inverse=True)
        covariance = belief.covariance(rows)[np.ix_(order, order)]
        return self._state.data.goal(belief.mean[rows[order]]), covariance

    @cached_property
    def _threat(self) -> str | None:
        """The first failed check that threatens the comparison."""
        could_stop = self._is_exhausted or self._leader.is_significant
        return next(iterate_threats(self._state, include_predictive=could_stop), None)

    @cached_property
    @limit_blas_threads()
    def _decision(self) -> tuple[str, str]:
        state, leader, name = self._state, self._leader, self.candidate
        is_determined = state.data.feedback_model == "label" and self.expected_loss < 1e-9
        is_final = self._is_exhausted or is_determined
        obstacle = self._threat
        if not (obstacle or self.qualifies):
            obstacle = "no candidate meets the guardrails with a probability of 95%"
        if obstacle:
            return "keep_control" if is_final else "continue", obstacle

        probability = f"with a probability of {min(self.p_best, 0.999):.1%}"
        if not (self.clear_winner or is_final):
            if not leader.is_significant:
                return "continue", f"{name} leads, but not clearly: it is the best {probability}"
            return "continue", f"{self._get_id(leader.untested[0])} has not been tried yet"

        is_improvement = state.control is None
        if state.control is not None and self.lift_interval is not None:
            groups, (low, high) = state.data.space.policy_group, self.lift_interval
            min_gain = -high if state.data.goal.minimise else low
            is_improvement = min_gain > RELATIVE_TOLERANCE * abs(self.mean)
            if self.clear_winner and groups[leader.index] != groups[state.control]:
                is_improvement = True
        if self.clear_winner:
            if is_improvement:
                return "ship", f"it is the best candidate {probability}"
            return "keep_control", f"no candidate beats it, {probability}"
        ending = "nothing is left to learn" if is_determined else "no further trial fits the budget"
        if not is_improvement:
            return "keep_control", f"{ending}, and no candidate has been shown to beat it"
        evidence = "is the best estimate" if state.control is None else "beats the control"
        return "ship", f"{ending}, and it {evidence}, though it is no clear winner"
