"""Validates a trial's rows or totals against the space, and converts them to arrays."""

import numpy as np
import pandas as pd

from aoemf._config import StudyConfig
from aoemf._data.journal import (
    CANCELLED,
    EVENT_COLUMNS,
    FEEDBACK,
    Record,
    Rows,
    Totals,
    get_total_columns,
)
from aoemf._data.normalization import get_indices, parse_counts, parse_numbers, require_indices
from aoemf._data.periods import check_period_count
from aoemf._data.space import Space
from aoemf._data.validation import raise_for_invalid_rows, require_columns


def get_decisions(space: Space, candidate: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the context, action and probability of each of a candidate's possible decisions."""
    policies = space.policies
    row = policies.get_matrix(np.array([candidate])).sorted_indices()
    return policies.pair_context[row.indices], policies.pair_action[row.indices], row.data


def parse_rows(
    table: str, users: pd.DataFrame, space: Space, config: StudyConfig, record: Record | None
) -> Rows:
    """Validate one row for each user of ``record``'s trial, or with None of the historical log."""
    if record and config.user_column and "action" not in users:
        users = users.assign(action=np.nan)
    require_columns(table, users, EVENT_COLUMNS + (list(config.guardrails) if record else []))
    context = require_indices(table, users["context"], space.contexts.index, "contexts")
    metrics = {
        name: parse_numbers(table, users[name], optional=not record and name != FEEDBACK)
        for name in config.metrics
        if name in users
    }
    if config.feedback_model == "label":
        problem = "is not 0 or 1, as feedback_model='label' requires"
        raise_for_invalid_rows(table, users[FEEDBACK], ~np.isin(metrics[FEEDBACK], (0, 1)), problem)

    action, fallback_count = get_indices(users["action"], space.actions), 0
    if record:
        candidate = _parse_candidates(table, users, space, record, context)
        action, fallback_count = _resolve_fallbacks(
            table, users["action"], space, config, record, np.array([context, candidate, action])
        )
    else:
        candidate = np.full(len(users), -1)
        raise_for_invalid_rows(table, users["action"], users["action"].isna(), "is not an action")
        raise_for_invalid_rows(table, users["action"], action.max() < 0, "is taken by no candidate")

    period, periods = np.zeros(len(users), int), [record.trial.period if record else None]
    if "period" in users:
        codes, labels = pd.factorize(users["period"])
        check_period_count(len(labels))
        period, periods = codes + 1, [*periods, *labels]
    pair = np.where(action < 0, -1, context * len(space.actions) + action)
    return Rows(users.copy(), pair, candidate, period, tuple(periods), metrics, fallback_count)


def _parse_candidates(
    table: str, users: pd.DataFrame, space: Space, record: Record, context: np.ndarray
) -> np.ndarray:
    """Return each row's candidate index, or raise for a row that belongs to another trial."""
    trial = record.trial
    for name, expected in (("trial", trial.id), ("candidate", trial.candidate)):
        if name in users and expected is not None:
            is_foreign = (get_indices(users[name], pd.Index([expected])) < 0) & users[name].notna()
            problem = f"does not belong to trial {trial.id!r}"
            raise_for_invalid_rows(table, users[name], is_foreign, problem)
    if record.allocation is None:
        return np.full(len(users), record.candidate_index)
    require_columns(table, users, ["candidate"])
    candidate = require_indices(table, users["candidate"], space.candidates.index, "candidates")
    quotas = record.allocation[0] * len(space) + record.allocation[1]
    is_foreign = ~np.isin(context * len(space) + candidate, quotas)
    problem = f"is not allocated to that row's context in trial {trial.id!r}"
    raise_for_invalid_rows(table, users["candidate"], is_foreign, problem)
    return candidate


def _resolve_fallbacks(
    table: str,
    column: pd.Series,
    space: Space,
    config: StudyConfig,
    record: Record,
    indices: np.ndarray,
) -> tuple[np.ndarray, int]:
    """Return each row's action for the model, and the number of rows with a fallback action.

    Such a row counts under the assigned candidate's most probable action (intention to treat).
    A label describes the action that was shown, so that one stays.
    """
    context, candidate, action = indices
    is_fallback, resolved = np.zeros(len(action), bool), action.copy()
    for index in pd.unique(candidate):
        rows = np.flatnonzero(candidate == index)
        probability = space.policies.get_probabilities(index, context[rows], action[rows].clip(0))
        if not len(rows := rows[(action[rows] < 0) | (probability == 0)]):
            continue
        contexts, actions, probabilities = get_decisions(space, index)
        order = np.lexsort([-probabilities, contexts])
        modal = order[np.searchsorted(contexts[order], context[rows])]
        # An event export may omit the action, where the candidate determines it.
        is_implied = column.iloc[rows].isna().to_numpy() & (probabilities[modal] == 1)
        is_fallback[rows] = ~(is_implied & bool(config.user_column))
        is_label = is_fallback[rows] & (config.feedback_model == "label")
        resolved[rows] = np.where(is_label, action[rows], actions[modal])
    if is_fallback.mean() > config.max_fallback_share and record.status != CANCELLED:
        assigned = space.candidates.index[candidate[is_fallback]].tolist()[0]
        problem = (
            f"is not what candidate {assigned!r} decides in that row's context; "
            f"{is_fallback.mean():.1%} of trial {record.trial.id!r} has such a fallback action, "
            f"above max_fallback_share={config.max_fallback_share:g}"
        )
        raise_for_invalid_rows(table, column, is_fallback, problem)
    return resolved, int(is_fallback.sum())


def parse_totals(row: pd.DataFrame, config: StudyConfig) -> dict[str, Totals]:
    """Return each metric's totals from one row of ``trials``. A guardrail's may be missing."""
    totals = {}
    for metric in config.metrics:
        users, mean, se = (c for _, c in row.reindex(columns=get_total_columns(metric)).items())
        means = parse_numbers("trials", mean, optional=metric != FEEDBACK)
        errors = parse_numbers("trials", se, optional=True)
        raise_for_invalid_rows("trials", se, errors < 0, "is negative")
        if metric == FEEDBACK and config.feedback_model == "label":
            problem = "is not a rate, as feedback_model='label' requires"
            raise_for_invalid_rows("trials", mean, (means < 0) | (means > 1), problem)
        if not np.isnan(means[0]):
            user_count = int(parse_counts("trials", users)[0])
            totals[metric] = Totals(user_count, float(means[0]), float(errors[0]))
    return totals
