"""Converts an event-level export to the log's rows: one for each user, with context and period."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from aoemf._config import StudyConfig
from aoemf._data import normalization
from aoemf._data.journal import EVENT_COLUMNS, FEEDBACK, MAX_ROWS
from aoemf._data.periods import floor_timestamps
from aoemf._data.space import Space
from aoemf._data.validation import check_limit, raise_for_invalid_rows, require_columns


def prepare_rows(
    table: str, events: pd.DataFrame, space: Space, config: StudyConfig, can_add_contexts: bool
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """Normalise and aggregate ``events``, which are the table ``"log"`` or ``"events"``.

    Returns:
        One row for each user; and the contexts with those of new users appended, or None if there
        are none or ``can_add_contexts`` is false.
    """
    features = _get_feature_names(space) if config.user_column else []
    names = [*config.guardrails, *filter(None, [config.user_column, config.time_column])]
    events = normalization.normalize_table(table, events, config.columns, [*names, *features])
    check_limit(len(events), MAX_ROWS, f"rows in {table}")
    is_historical = find_historical_rows(events) & (table == "log")
    required = [FEEDBACK] if config.user_column else EVENT_COLUMNS
    require_columns(table, events, required if is_historical.all() else required + names)
    for name in filter(None, [config.user_column, config.time_column]):
        if name in events:
            is_missing = events[name].isna() & ~is_historical
            raise_for_invalid_rows(table, events[name], is_missing, "is not allowed in a trial")

    if config.time_column and config.time_column in events:
        events = _assign_periods(table, events, config)
    if not (config.user_column and config.user_column in events):
        return events, None
    users = _aggregate_users(table, events, config, is_historical)
    return _assign_contexts(users, space, config, can_add_contexts)


def find_historical_rows(log: pd.DataFrame) -> np.ndarray:
    """Return, by row, whether it has neither a trial nor a candidate."""
    is_missing = [log[name].isna().to_numpy() for name in ("trial", "candidate") if name in log]
    return np.all([np.ones(len(log), bool), *is_missing], axis=0)


def merge_rows(earlier: pd.DataFrame, later: pd.DataFrame, config: StudyConfig) -> pd.DataFrame:
    """Combine two parts of one trial's results, which may share users."""
    if "candidate" in earlier and earlier["candidate"].nunique() > 1:
        require_columns("events", later, ["candidate"])
    users = pd.concat([earlier, later])
    if not config.user_column:
        return users
    ids = {name: ids.ffill().bfill() for name, ids in users.filter(["trial", "candidate"]).items()}
    return _aggregate_users("events", users.assign(**ids), config)


def key_contexts_by_user(config: StudyConfig, contexts: Any) -> StudyConfig:
    """Map ``context`` to ``user_column`` if that column holds the ids of the table ``contexts``."""
    if not (config.user_column and isinstance(contexts, pd.DataFrame)):
        return config
    headers = set(map(normalization.normalize_name, [*contexts.index.names, *contexts]))
    if "context" in headers or normalization.normalize_name(config.user_column) not in headers:
        return config
    return config.model_copy(update={"columns": {"context": config.user_column} | config.columns})


def _assign_periods(table: str, events: pd.DataFrame, config: StudyConfig) -> pd.DataFrame:
    """Parse the timestamps, and derive from them each period that is not stated."""
    column = events[config.time_column]
    is_present = column.notna().to_numpy()
    times = np.full(len(events), np.datetime64("NaT", "us"))
    times[is_present] = normalization.parse_timestamps(table, column[is_present])
    periods = floor_timestamps(times, config.period_length)
    if "period" in events:
        periods = np.where(events["period"].isna(), periods, events["period"].astype(object))
    return events.assign(**{column.name: times, "period": periods})


def _factorize(column: pd.Series, normalize: Callable[[Any], pd.Index]) -> np.ndarray:
    """Return a code for each row, equal for equal values in any spelling; -1 if missing."""
    codes, distinct = pd.factorize(column)
    if distinct.dtype.kind in "iuf":
        return codes
    return np.append(pd.factorize(normalize(distinct))[0], -1)[codes]


def _combine_codes(keys: list[np.ndarray]) -> np.ndarray:
    """Number the distinct combinations of codes in order of first appearance."""
    combined = np.zeros(len(keys[0]), int)
    for codes in keys:
        if combined.max() > 2**32:  # renumbering is slow, so it only prevents overflow
            combined = pd.factorize(combined)[0]
        combined = combined * (codes.max() + 2) + codes + 1
    return pd.factorize(combined)[0]


def _reduce_groups(function: np.ufunc, values: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Return each group's extreme value. This is several times faster than ``groupby``."""
    result = np.empty(group.max() + 1, values.dtype)
    result[group] = values
    function.at(result, group, values)
    return result


def _aggregate_users(
    table: str, events: pd.DataFrame, config: StudyConfig, is_historical: Any = False
) -> pd.DataFrame:
    """Return each user's first event in each trial, with the metrics aggregated over all of them.

    The result may be aggregated again with later events. In the historical log, a user has a row
    for each period and action, and a row with no user id stands alone.
    """
    user = _factorize(events[config.user_column], normalization.normalize_ids)
    keys = [np.where(user < 0, len(user) + np.arange(len(user)), user)]
    for name, column in events.filter(["trial", "candidate", "period", "action"]).items():
        is_key = is_historical if name in ("period", "action") else True
        if np.any(is_key):
            keys.append(np.where(is_key, _factorize(column, normalization.normalize_ids), -1))
    group = _combine_codes(keys)
    rows = np.arange(len(events))
    if config.time_column and config.time_column in events:
        times = events[config.time_column].to_numpy().view(np.int64)
        rows = np.flatnonzero(times == _reduce_groups(np.minimum, times, group)[group])
    first = _reduce_groups(np.minimum, rows, group[rows])
    users, is_historical = events.iloc[first], np.broadcast_to(is_historical, len(events))[first]

    for metric in filter(events.__contains__, config.metrics):
        if (function := config.get_aggregate(metric)) is None:
            problem = (
                "has several rows; set `aggregate` to 'sum', 'mean' or 'max' "
                f"to combine each user's values of {metric!r}"
            )
            is_repeated = pd.Index(group).duplicated()
            raise_for_invalid_rows(table, events[config.user_column], is_repeated, problem)
            continue
        values = normalization.parse_numbers(table, events[metric], optional=True)
        counts, count_name = 1.0 * ~np.isnan(values), f"{metric}_event_count"
        if function == "mean" and count_name in events:
            weights = normalization.parse_numbers(table, events[count_name], optional=True)
            counts *= np.nan_to_num(weights, nan=1)
        count, result = (
            np.bincount(group, counts),
            np.bincount(group, np.nan_to_num(values) * counts),
        )
        if function == "mean":
            users, result = users.assign(**{count_name: count.astype(int)}), result / count.clip(1)
        elif function == "max":
            result = _reduce_groups(np.fmax, values, group)
        # A sum of no values is 0, unless the historical log did not record this guardrail.
        is_missing = (count == 0) & ((function != "sum") | (is_historical & (metric != FEEDBACK)))
        users = users.assign(**{metric: np.where(is_missing, np.nan, result)})
    return users


def _get_feature_names(space: Space) -> list[Any]:
    return [name for name in space.contexts if name != "weight"]


def _assign_contexts(
    users: pd.DataFrame, space: Space, config: StudyConfig, can_add_contexts: bool
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """Fill in missing contexts, from the features if those identify one and else the user id."""
    contexts, features = space.contexts, _get_feature_names(space)
    has_features = set(features) <= set(users)
    ids = users["context"] if "context" in users else pd.Series(None, users.index, object)
    if (is_missing := ids.isna().to_numpy()).any():
        inferred = users[config.user_column].to_numpy(object)
        if has_features and (features or len(contexts) == 1):
            inferred = _match_features(users[features], contexts, inferred, can_add_contexts)
        ids = pd.Series(np.where(is_missing, inferred, ids.astype(object))).infer_objects()
        users = users.assign(context=ids.array)
    is_new = normalization.get_indices(ids, contexts.index) < 0
    is_new &= ids.notna().to_numpy() & ~ids.duplicated().to_numpy()
    if not (can_add_contexts and has_features and is_new.any()):
        return users, None
    added = users[is_new].set_index("context")[features]
    # Stated weights define the population, so a new context informs the model but adds no weight.
    return users, pd.concat([contexts, added.assign(weight=0)[contexts.columns]])


def _match_features(
    features: pd.DataFrame, contexts: pd.DataFrame, user_ids: np.ndarray, can_add_contexts: bool
) -> np.ndarray:
    """Return the first context with each row's features; else an id after its first such user."""
    both = pd.concat([contexts[features.columns], features], ignore_index=True)
    keys = [_factorize(column, normalization.fold_ids) for _, column in both.items()]
    group = _combine_codes(keys or [np.zeros(len(both), int)])
    first = np.unique(group, return_index=True)[1][group]
    known_count = len(contexts)
    if not can_add_contexts and (first[:known_count] != np.arange(known_count)).any():
        return user_ids  # contexts with equal features may have different decisions
    ids = np.concatenate([contexts.index.to_numpy(object), user_ids])
    unmatched = np.unique(first[first >= known_count])
    if len(unmatched):
        new_ids = pd.Index(ids[unmatched]).infer_objects()
        is_taken = (normalization.get_indices(new_ids, contexts.index) >= 0) | new_ids.duplicated()
        for row in unmatched[is_taken]:
            ids[row] = ", ".join(f"{name}={value}" for name, value in both.iloc[row].items())
    return ids[first[known_count:]]
