"""Rebuilds a journal from the tables ``trials``, ``allocations`` and ``log``."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from aoemf._config import StudyConfig
from aoemf._data import normalization
from aoemf._data.events import find_historical_rows
from aoemf._data.journal import (
    ALLOCATION_COLUMNS,
    CANCELLED,
    DONE,
    MAX_TRIALS,
    PENDING,
    STATUSES,
    Journal,
    Record,
    Trial,
    get_next_trial_id,
    get_total_columns,
)
from aoemf._data.normalization import parse_counts, require_indices
from aoemf._data.periods import floor_period
from aoemf._data.results import parse_rows, parse_totals
from aoemf._data.space import Space
from aoemf._data.validation import (
    check_limit,
    raise_for_invalid_rows,
    require_columns,
    to_python_scalar,
)

TRIAL_COLUMNS = ["candidate", "size", "status", "period", "concurrent_with"]


def is_empty(table: Any) -> bool:
    return table is None or (isinstance(table, pd.DataFrame) and not len(table))


def create_record(
    space: Space, config: StudyConfig, trial_id: Any, plan: Any, size: int, period: Any
) -> Record:
    """Return a pending trial of ``plan``: a candidate's index, or an allocation of indices."""
    if config.time_column:
        period = floor_period(period, config.period_length)
    if np.ndim(plan) == 0:
        candidate = to_python_scalar(space.candidates.index[plan])
        return Record(Trial(trial_id, candidate, size, period), int(plan))
    keys, quota = np.unique(plan[0] * len(space) + plan[1], return_inverse=True)
    allocation = np.array([*np.divmod(keys, len(space)), np.bincount(quota, plan[2])], int)
    ids = space.contexts.index[allocation[0]], space.candidates.index[allocation[1]], allocation[2]
    table = pd.DataFrame(dict(zip(ALLOCATION_COLUMNS, ids, strict=True)))
    return Record(Trial(trial_id, None, size, period, table), -1, allocation=allocation)


def replay(
    space: Space,
    config: StudyConfig,
    trials: pd.DataFrame | None,
    allocations: pd.DataFrame | None,
    log: pd.DataFrame | None,
) -> Journal:
    """Validate the tables of a study. ``log`` is the result of `events.prepare_rows`."""
    if is_empty(trials):
        trials = pd.DataFrame(columns=TRIAL_COLUMNS)
    else:
        trials = normalization.normalize_table("trials", trials, config.columns)
        trials = normalization.set_id_index("trials", trials, "trial")
        require_columns("trials", trials, TRIAL_COLUMNS[:3])
    historical, live = None, pd.DataFrame(columns=["trial"])
    if log is not None:
        is_historical = find_historical_rows(log)
        if is_historical.any():
            historical = parse_rows("log", log[is_historical], space, config, None)
            log = log[~is_historical]
        if len(log):
            live, trials = _complete_trials(log, trials, space, config)
    check_limit(len(trials), MAX_TRIALS, "trials")
    if normalization.normalize_ids(trials.index).str.isdecimal().all():
        trials = trials.iloc[normalization.argsort_ids(trials.index)]  # drift follows their order

    quotas = {}
    if not is_empty(allocations):
        allocations = normalization.normalize_table("allocations", allocations, config.columns)
        require_columns("allocations", allocations, ["trial", *ALLOCATION_COLUMNS])
        quotas = _group_by_trial("allocations", allocations, trials)
    rows = _group_by_trial("log", live, trials) if len(live) else {}
    return Journal(tuple(_parse_trials(trials, quotas, rows, space, config)), historical)


def _group_by_trial(table: str, frame: pd.DataFrame, trials: pd.DataFrame) -> dict[int, Any]:
    return dict(list(frame.groupby(require_indices(table, frame["trial"], trials.index, "trials"))))


def _complete_trials(
    live: pd.DataFrame, trials: pd.DataFrame, space: Space, config: StudyConfig
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Give every row a trial, and infer the trials that only the log has."""
    ids = live.reindex(columns=["trial", "candidate", "period"])
    has_trial = ids["trial"].notna().to_numpy()
    if trials.empty and has_trial.any():
        require_columns("log", live, ["candidate"])
        is_missing = ids["candidate"].isna()
        raise_for_invalid_rows("log", ids["candidate"], is_missing, "is not a candidate")
        groups = ids.groupby("trial", sort=False, observed=True)["candidate"]
        candidates = groups.first() if config.design == "single" else None
        trials = pd.DataFrame({"candidate": candidates, "size": groups.size(), "status": DONE})
        if trials.index.dtype.kind == "f" and not (trials.index % 1 > 0).any():
            trials.index = trials.index.astype(int)  # the historical rows' gaps made them floats
    if has_trial.all():
        return live, trials
    if not config.user_column or config.design == "targeted":
        problem = "needs a 'trial'; historical rows have neither"
        raise_for_invalid_rows("log", ids["candidate"], ~has_trial, problem)
    trial_ids = ids["trial"].to_numpy(object, copy=True)
    trial_ids[~has_trial], trials = _match_trials(ids[~has_trial], trials, space, config)
    return live.assign(trial=trial_ids), trials


def _match_trials(
    rows: pd.DataFrame, trials: pd.DataFrame, space: Space, config: StudyConfig
) -> tuple[np.ndarray, pd.DataFrame]:
    """Return each row's trial id, and ``trials`` with the inferred ones appended.

    A row belongs to its candidate's last trial in its period, else to one with no period.
    """
    candidate = require_indices("log", rows["candidate"], space.candidates.index, "candidates")
    codes, periods = pd.factorize(rows["period"], use_na_sentinel=False)
    listed = trials.reindex(columns=TRIAL_COLUMNS)
    stated = list(listed["period"])
    if config.time_column:
        stated = [floor_period(period, config.period_length) for period in stated]
    labels = normalization.normalize_periods([*periods, *stated])
    deployed = normalization.get_indices(listed["candidate"], space.candidates.index)
    keys = list(zip(labels[len(periods) :], deployed, strict=True))
    order = np.argsort(_normalize_statuses(listed["status"]) != CANCELLED, kind="stable")
    id_by_key = {keys[index]: trials.index[index] for index in order}

    trial_ids = np.empty(len(rows), object)
    added: dict[int, list[Any]] = {}
    groups = pd.Series(codes).groupby([np.array(labels)[codes], candidate]).indices
    check_limit(len(groups), MAX_TRIALS, "combinations of a period and a candidate in log")
    for (label, index), members in sorted(groups.items()):
        if (trial_id := id_by_key.get((label, index), id_by_key.get(("", index)))) is None:
            trial_id = get_next_trial_id([*trials.index, *added])
            period = periods[codes[members[0]]]
            added[trial_id] = [space.candidates.index[index], len(members), DONE, period]
        trial_ids[members] = trial_id
    inferred = pd.DataFrame.from_dict(added, "index", columns=TRIAL_COLUMNS[:4])
    return trial_ids, pd.concat([table for table in (trials, inferred) if len(table)])


def _normalize_statuses(column: pd.Series) -> np.ndarray:
    return normalization.fold_ids(column).str.replace("canceled", CANCELLED).to_numpy()


def _parse_trials(
    trials: pd.DataFrame,
    quotas: dict[int, pd.DataFrame],
    rows: dict[int, pd.DataFrame],
    space: Space,
    config: StudyConfig,
) -> Iterator[Record]:
    """Yield each trial's record. ``quotas`` and ``rows`` hold the other tables by trial index."""
    total_columns = list(dict.fromkeys(c for m in config.metrics for c in get_total_columns(m)))
    extra = trials.drop(columns=TRIAL_COLUMNS + total_columns, errors="ignore").to_dict("index")
    trials = trials.reindex(columns=TRIAL_COLUMNS + total_columns)
    has_quotas, has_rows = (np.isin(range(len(trials)), list(keys)) for keys in (quotas, rows))
    is_single = trials["candidate"].notna().to_numpy() | (~has_quotas & (config.design == "single"))
    has_totals = trials[total_columns].notna().to_numpy().any(axis=1)
    statuses, sizes = _normalize_statuses(trials["status"]), parse_counts("trials", trials["size"])
    candidates = normalization.get_indices(trials["candidate"], space.candidates.index)
    is_unallocated = ~is_single & ~has_quotas & (~has_rows | (statuses == PENDING))
    is_missing = (statuses == DONE) & ~has_rows & ~has_totals
    for name, is_invalid, problem in [
        ("candidate", is_single & (candidates < 0), "is not in candidates"),
        ("candidate", is_single & has_quotas, "must be empty, as 'allocations' has this trial"),
        ("candidate", is_unallocated, "marks a targeted trial, but 'allocations' lacks its rows"),
        ("status", ~np.isin(statuses, STATUSES), f"is not in {STATUSES}"),
        ("status", is_missing, "needs rows in the log, or totals in 'users' and 'mean'"),
    ]:
        raise_for_invalid_rows("trials", trials[name], is_invalid, problem)
    for _, column in trials[total_columns].items():
        problem = "is a total, but the log has this trial's rows; keep one of the two"
        raise_for_invalid_rows("trials", column, column.notna() & has_rows, problem)
        problem = "is a total, but a targeted trial needs rows"
        raise_for_invalid_rows("trials", column, column.notna() & ~is_single, problem)

    labels = trials[["period", "concurrent_with"]].astype(object)
    for index, (trial_id, *values) in enumerate(labels.where(labels.notna(), None).itertuples()):
        period, concurrent_with = map(to_python_scalar, values)
        plan = candidates[index]
        if has_quotas[index]:
            plan = _parse_allocation("allocations", quotas[index], space)
        elif not is_single[index]:
            plan = _parse_allocation("log", rows[index].assign(users=1), space)
        record = replace(
            create_record(
                space, config, to_python_scalar(trial_id), plan, int(sizes[index]), period
            ),
            status=statuses[index],
            concurrent_with=concurrent_with,
            extra_columns=extra[trial_id],
            totals=parse_totals(trials.iloc[[index]], config) if has_totals[index] else {},
        )
        if has_rows[index]:  # grouping has already matched the rows' trial
            users = rows[index].drop(columns="trial")
            record = replace(record, rows=parse_rows("log", users, space, config, record))
        yield record


def _parse_allocation(table: str, quotas: pd.DataFrame, space: Space) -> np.ndarray:
    require_columns(table, quotas, ALLOCATION_COLUMNS)
    context = require_indices(table, quotas["context"], space.contexts.index, "contexts")
    candidate = require_indices(table, quotas["candidate"], space.candidates.index, "candidates")
    return np.array([context, candidate, parse_counts(table, quotas["users"])], int)
