"""Ask, tell, recommend: the one loop, for simulations and for real users."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd

from aoemf import _diagnostics, _planning
from aoemf._checks import run_checks
from aoemf._config import StudyConfig, parse_config, parse_positive_integer
from aoemf._data.events import key_contexts_by_user, merge_rows, prepare_rows
from aoemf._data.journal import (
    CANCELLED,
    DONE,
    FEEDBACK,
    PENDING,
    Journal,
    Record,
    Trial,
    get_next_trial_id,
    get_total_columns,
)
from aoemf._data.normalization import normalize_table
from aoemf._data.replay import create_record, is_empty, replay
from aoemf._data.results import parse_rows, parse_totals
from aoemf._data.space import Decisions, Space
from aoemf._data.validation import TableError
from aoemf._printout import describe_unused_rows
from aoemf._state import StudyState, create_state
from aoemf._threads import limit_blas_threads
from aoemf._traffic import estimate_arrivals
from aoemf.methods import Method, StudyData
from aoemf.recommendation import Recommendation


class Study:
    """Finds the best candidate with few users. The tables are its only state.

    Args:
        candidates: One row for each candidate, with its features.
        contexts: One row for each user or segment, with its features and an optional ``weight``.
        decisions: Each candidate's action in each context: a wide table, a long one, or a
            function that takes the contexts and returns either.
        cell_sizes: The numbers of users that a trial may have.
        method: A method's name, or a `Method`.
        overhead: A trial costs ``overhead + size``.
        budget: The most that all trials may cost, or None for no limit.
        trials: The trials so far. Without it, they are inferred from the log.
        log: The results so far. Historical rows have no trial and no candidate.
        seed: The same tables and seed give the same next trial.
        goal: ``"maximise"`` or ``"minimise"`` the feedback.
        control: The candidate that lifts are measured from, and that opens each period.
        surrogate: A scikit-learn estimator or a `Surrogate`, instead of the method's default.
        redeploy: Whether a candidate may have a second single-candidate trial.
        initial_per_size: The number of random candidates tried first, at each cell size.
        design: ``"single"`` deploys one candidate to randomly arriving users. ``"targeted"``
            chooses the contexts to enrol, and a candidate for each.
        allocations: The allocations of the targeted trials so far.
        feedback_model: ``"label"`` if each context has one correct action, else ``"auto"``.
        guardrails: For further columns of the log, limits by ``"max"``, ``"min"``,
            ``"max_lift"`` or ``"min_lift"``, as in ``{"unsubscribed": {"max_lift": 0.005}}``.
        user_column: The log's column of user ids. With it, rows may be events.
        time_column: The log's column of timestamps, from which periods are derived.
        period_length: ``"day"``, ``"week"`` or ``"month"``, for ``time_column``.
        aggregate: ``"sum"``, ``"mean"`` or ``"max"`` combines a user's events; or a mapping from
            each metric's column to one of these.
        columns: The user's header for any standard column, as in ``{"feedback": "revenue"}``.
        max_fallback_share: The largest share of a trial's users whose action may differ from
            their candidate's decision.
        metric_name: The metric's name in the report.
        metric_unit: Its unit in the report.
    """

    def __init__(
        self,
        candidates: pd.DataFrame,
        contexts: pd.DataFrame,
        decisions: Decisions,
        cell_sizes: Sequence[int] = (1000, 5000),
        method: str | Method = "stacked",
        overhead: float = 0,
        budget: float | None = None,
        trials: pd.DataFrame | None = None,
        log: pd.DataFrame | None = None,
        seed: int = 0,
        *,
        goal: str = "maximise",
        control: Any = None,
        surrogate: Any = None,
        redeploy: bool = True,
        initial_per_size: int = 2,
        design: str = "single",
        allocations: pd.DataFrame | None = None,
        feedback_model: str = "auto",
        guardrails: Mapping[str, Mapping[str, float]] | None = None,
        user_column: str | None = None,
        time_column: str | None = None,
        period_length: str = "week",
        aggregate: str | Mapping[str, str] | None = None,
        columns: Mapping[str, str] | None = None,
        max_fallback_share: float = 0.05,
        metric_name: str = "feedback",
        metric_unit: str = "",
    ) -> None:
        arguments = locals()
        config = parse_config({name: arguments[name] for name in StudyConfig.model_fields})
        self.config, self._surrogate = config, surrogate
        self.method: Method = config.method
        self.cell_sizes, self.control = np.array(config.cell_sizes), config.control
        self.overhead, self.budget, self.seed = config.overhead, config.budget, config.seed
        self.redeploy, self.initial_per_size = config.redeploy, config.initial_per_size
        self._load(candidates, contexts, decisions, trials, allocations, log)

    @classmethod
    def from_folder(cls, path: str | PathLike[str], **settings: Any) -> Self:
        """Open the tables in the directory ``path``. ``settings`` override its study.yml."""
        from aoemf._io.directory import read_study_directory

        return cls(**read_study_directory(path, **settings))

    @property
    def data(self) -> StudyData:
        """The tables as arrays: all that a method may see."""
        return self._state.data

    @property
    def trials(self) -> pd.DataFrame:
        """One row for each trial. With `allocations` and `log`, it resumes the study."""
        return self._state.journal.build_trials_table()

    @property
    def allocations(self) -> pd.DataFrame:
        """The targeted trials' quotas: ``trial``, ``context``, ``candidate`` and ``users``."""
        return self._state.journal.build_allocations_table()

    @property
    def log(self) -> pd.DataFrame:
        """One row for each user so far."""
        return self._state.journal.build_log_table()

    @property
    def pending(self) -> list[Trial]:
        """The trials that are waiting for results."""
        return [deepcopy(record.trial) for record in self._state.journal.pending]

    @property
    def spent(self) -> float:
        """The cost of the trials so far, including what the pending ones reserve."""
        return sum(record.compute_cost(self.overhead) for record in self._state.journal.records)

    @property
    def has_results(self) -> bool:
        """Whether there are enough results for `recommend`."""
        return self._state.has_results

    @property
    def has_periods(self) -> bool:
        """Whether any trial or row has a period."""
        records = self._state.journal.records
        has_labels = any(record.trial.period is not None for record in records)
        return has_labels or self.data.observations.has_periods

    @property
    def is_in_initial_design(self) -> bool:
        """Whether `ask` will choose its candidate at random."""
        return _planning.is_in_initial_design(self._state)

    @property
    def unused_rows(self) -> dict[str, int]:
        """The number of historical rows that the method does not use, by reason."""
        return self._state.unused_rows

    @limit_blas_threads()
    def ask(self, period: Any = None) -> Trial | None:
        """Choose the next trial, and record it as pending. Ask again for concurrent trials.

        Args:
            period: The trial's period. The control opens each period, which separates drift
                from the candidates' effects.

        Returns:
            The trial; None if the budget or the candidates are exhausted, or if a targeted
            study has nothing left to learn.
        """
        if not (is_affordable := self._get_affordable_sizes()).any():
            return None
        horizon = self.spent if self.budget is None else self.budget
        costs = self.overhead + self.cell_sizes
        planner = _planning.Planner(self._state, costs, is_affordable, horizon)
        if self.config.design == "single":
            return self._create_trial(*planner.plan_single(period), period)
        allocation = planner.plan_targeted(period)
        size = int(allocation[2].sum())
        return self._create_trial(allocation, size, period) if size else None

    def add_trial(self, candidate: Any, size: int, period: Any = None) -> Trial:
        """Record as pending, and return, a trial of ``size`` users that was not asked for."""
        size = parse_positive_integer("size", size)
        return self._create_trial(self.data.space.get_candidate_index(candidate), size, period)

    def tell(self, trial: Trial | Any, events: pd.DataFrame, *, done: bool = True) -> None:
        """Add a pending trial's results.

        Args:
            trial: A `Trial` or its id.
            events: One row for each user, or with ``user_column`` for each event: ``context``,
                ``action``, ``feedback``, each guardrail, optionally ``period``, and for a
                targeted trial ``candidate``.
            done: If false, the rows count at once, and the trial stays open for more.
        """
        config, space, journal = self.config, self.data.space, self._state.journal
        index, record = self._find_pending(trial)
        if record.totals:
            raise TableError(f"Trial {record.trial.id!r} has totals, so it cannot take rows.")
        users, contexts = prepare_rows("events", events, space, config, callable(self._decisions))
        if contexts is not None:
            space = Space(space.candidates, contexts, self._decisions)
            journal = self._replay(space, self.trials, self.allocations, self.log)[1]
            record = journal.records[index]
        if record.rows:
            users = merge_rows(record.rows.table, users, config)
        rows = parse_rows("events", users, space, config, record)
        record = replace(record, rows=rows, status=DONE if done else PENDING)
        self._set_state(space, journal.replace_record(index, record))

    def tell_totals(
        self,
        trial: Trial | Any,
        users: int,
        mean: float,
        se: float | None = None,
        *,
        done: bool = True,
        guardrails: Mapping[str, float | tuple[float, float]] | None = None,
    ) -> None:
        """Give a single-candidate trial's totals so far, instead of rows.

        Args:
            trial: A `Trial` or its id.
            users: The number of users.
            mean: Their mean feedback.
            se: Its standard error, which rates do not need.
            done: If false, later totals may replace these.
            guardrails: By guardrail, its mean, or a tuple of its mean and standard error.
        """
        index, record = self._find_pending(trial)
        if record.rows or record.allocation is not None:
            reason = "has rows" if record.rows else "is targeted"
            raise TableError(f"Trial {record.trial.id!r} {reason}, so it cannot take totals.")
        for name in (guardrails or {}).keys() - self.config.guardrails.keys():
            raise ValueError(f"The study has no guardrail {name!r}.")
        row: dict[str, list[Any]] = {}
        for metric, value in {FEEDBACK: (mean, se), **(guardrails or {})}.items():
            values = (users, *(value if isinstance(value, tuple) else (value, None)))
            row |= {n: [v] for n, v in zip(get_total_columns(metric), values, strict=True)}
        totals = parse_totals(pd.DataFrame(row, [record.trial.id]), self.config)
        self._update_record(index, replace(record, totals=totals, status=DONE if done else PENDING))

    def finish(self, trial: Trial | Any) -> None:
        """Close a trial whose results have all been told with ``done=False``."""
        index, record = self._find_pending(trial)
        if not record.users:
            raise TableError(f"Trial {record.trial.id!r} has no results. Tell some, or cancel it.")
        self._update_record(index, replace(record, status=DONE))

    def cancel(self, trial: Trial | Any) -> None:
        """Release a pending trial's budget. Its rows stay in the log, but no longer count."""
        index, record = self._find_pending(trial)
        self._update_record(index, replace(record, status=CANCELLED))

    def update(
        self,
        candidates: pd.DataFrame | None = None,
        contexts: pd.DataFrame | None = None,
        decisions: Decisions | None = None,
    ) -> None:
        """Replace any of the three tables, as when candidates or contexts are added or barred."""
        space = self.data.space
        self._load(
            space.candidates if candidates is None else candidates,
            space.contexts if contexts is None else contexts,
            self._decisions if decisions is None else decisions,
            self.trials,
            self.allocations,
            self.log,
        )

    @limit_blas_threads()
    def recommend(self) -> Recommendation:
        """Return the best candidate so far, with its uncertainty. The study is unchanged."""
        if not self.has_results:
            raise ValueError("There is nothing to recommend yet: tell a trial's results first.")
        is_exhausted = not (self._get_affordable_sizes().any() or self._state.journal.pending)
        return Recommendation(self._state, is_exhausted)

    def leaderboard(self) -> pd.DataFrame:
        """Return `Recommendation.leaderboard`: every candidate's estimate and interval."""
        return self.recommend().leaderboard()

    @limit_blas_threads()
    def health(self, last: int = _diagnostics.DEFAULT_TRIAL_COUNT) -> pd.DataFrame:
        """Compare each of the ``last`` finished single-candidate trials with its prediction.

        Returns:
            By trial: ``candidate`` and ``users``; ``predicted``, ``low`` and ``high``, from the
            earlier trials alone; ``observed``; and whether that is ``inside`` the 95% interval.
        """
        last = parse_positive_integer("last", last)
        checks = _diagnostics.compute_predictive_checks(self._state, self.method, last)
        return checks[_diagnostics.COLUMNS[1:]]

    @limit_blas_threads()
    def run_checks(self) -> pd.DataFrame:
        """Run the data checks. A failure that threatens the comparison withholds a clear winner.

        Returns:
            The columns ``check``, ``passed`` and ``detail``, for the checks ``sample_ratio``,
            ``row_count``, ``user_overlap``, ``traffic_mix`` and ``predictive``.
        """
        return run_checks(self._state)

    @limit_blas_threads()
    def estimate_traffic(self, trial: Trial | Any = None) -> float:
        """Return the expected number of users who must arrive to fill a trial's quotas.

        Args:
            trial: A `Trial` or its id; None for the sum over all trials that are not cancelled.
        """
        journal = self._state.journal
        records = [record for record in journal.records if record.status != CANCELLED]
        if trial is not None:
            records = [journal.records[journal.get_index(trial)]]
        return sum(estimate_arrivals(record, self.data) for record in records)

    def __repr__(self) -> str:
        budget = "" if self.budget is None else f" of {self.budget:,.0f}"
        unused = describe_unused_rows(self._state)
        return (
            f"Study({self.method.name}: {len(self.data.space):,} candidates, "
            f"{len(self._state.journal.records)} trials, {len(self.pending)} pending, "
            f"{self.spent:,.0f}{budget} spent{unused and f'; unused historical rows: {unused}'})"
        )

    @limit_blas_threads()
    def _load(
        self,
        candidates: pd.DataFrame,
        contexts: pd.DataFrame,
        decisions: Decisions,
        trials: pd.DataFrame | None,
        allocations: pd.DataFrame | None,
        log: pd.DataFrame | None,
    ) -> None:
        self.config = key_contexts_by_user(self.config, contexts)
        if columns := self.config.columns:
            candidates = normalize_table("candidates", candidates, columns)
            contexts = normalize_table("contexts", contexts, columns)
            if isinstance(decisions, pd.DataFrame):
                decisions = normalize_table("decisions", decisions, columns)
        space = Space(candidates, contexts, decisions)
        function = decisions if callable(decisions) else None
        self._set_state(*self._replay(space, trials, allocations, log, function))
        self._decisions: Decisions = function or space.policies

    def _replay(
        self,
        space: Space,
        trials: pd.DataFrame | None,
        allocations: pd.DataFrame | None,
        log: Any,
        function: Decisions | None = None,
    ) -> tuple[Space, Journal]:
        """Return the space and the journal. A decisions ``function`` lets the log add contexts."""
        users = None
        if not is_empty(log):
            users, contexts = prepare_rows("log", log, space, self.config, function is not None)
            if function is not None and contexts is not None:
                space = Space(space.candidates, contexts, function)
        return space, replay(space, self.config, trials, allocations, users)

    def _set_state(self, space: Space, journal: Journal) -> None:
        previous = getattr(self, "_state", None)
        self._state: StudyState = create_state(
            self.config, space, journal, self._surrogate, previous
        )

    def _update_record(self, index: int, record: Record) -> None:
        self._set_state(self.data.space, self._state.journal.replace_record(index, record))

    def _create_trial(self, plan: Any, size: int, period: Any) -> Trial:
        journal = self._state.journal
        trial_id = get_next_trial_id([record.trial.id for record in journal.records])
        record = create_record(self.data.space, self.config, trial_id, plan, size, period)
        self._state = replace(self._state, journal=journal.append_record(record))
        return deepcopy(record.trial)  # its allocation is mutable

    def _find_pending(self, trial: Trial | Any) -> tuple[int, Record]:
        index = self._state.journal.get_index(trial)
        record = self._state.journal.records[index]
        if record.status != PENDING:
            raise TableError(f"Trial {record.trial.id!r} is already {record.status}.")
        return index, record

    def _get_affordable_sizes(self) -> np.ndarray:
        """By cell size, whether a trial fits the budget and some candidate may be deployed."""
        remaining = np.inf if self.budget is None else self.budget - self.spent
        is_affordable = self.overhead + self.cell_sizes <= remaining
        return is_affordable & _planning.get_deployable(self._state).any()
