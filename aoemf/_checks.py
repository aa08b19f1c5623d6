"""Data checks: statistical tests for faults in assignment, in logging and in the model's fit."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtrc, chdtrc, ndtr, pdtrc

from aoemf._data.journal import DONE, Record
from aoemf._data.normalization import normalize_ids, normalize_periods
from aoemf._diagnostics import DEFAULT_TRIAL_COUNT, compute_predictive_checks
from aoemf._state import StudyState, get_reference_method


@dataclass(frozen=True)
class CheckConfig:
    significance: float = 0.002  # of each test, over all of a study's trials
    max_size_ratio: float = 1.5  # of a trial's users to its planned size
    max_shared_share: float = 0.01  # of concurrent trials' users, before the comparison is at risk
    min_traffic_effect: float = 0.1  # Cohen's w, so that rounded weights pass
    min_bin_users: int = 20


CONFIG = CheckConfig()


class CheckResult(NamedTuple):
    passed: bool
    detail: str
    is_harmless: bool = False  # a failure that does not threaten the comparison


def _group_concurrent(state: StudyState) -> list[list[Record]]:
    """Group the trials with results by period, or without one by when they were opened."""
    observations = state.data.observations
    groups: dict[tuple[str, str], list[Record]] = {}
    records = {i: record for i, record in enumerate(state.journal.records) if record.has_results}
    labels = normalize_periods([record.trial.period for record in records.values()])
    for (index, record), label in zip(records.items(), labels, strict=True):
        if record.rows and len(record.rows.periods) > 1 and not label:
            periods = observations.period[observations.trial == index]
            label = observations.period_labels[min(periods, default=0)]
        first = record.trial.id if record.concurrent_with is None else record.concurrent_with
        key = ("period", label) if label else ("trial", normalize_ids([first])[0])
        groups.setdefault(key, []).append(record)
    return list(groups.values())


def _list_ids(records: list[Record]) -> str:
    return ", ".join(str(record.trial.id) for record in records)


def _check_sample_ratio(state: StudyState) -> CheckResult:
    """Pearson's test of the users that concurrent trials reached against their planned sizes."""
    groups = [
        [record for record in group if record.status == DONE and record.allocation is None]
        for group in _group_concurrent(state)
    ]
    groups = [group for group in groups if len(group) > 1]
    for group in groups:
        users, sizes = np.array([(record.users, record.trial.size) for record in group]).T
        expected = sizes * users.sum() / sizes.sum()
        statistic = ((users - expected) ** 2 / expected).sum()
        if chdtrc(len(group) - 1, statistic) < CONFIG.significance / len(groups):
            counts = ", ".join(f"{u:,} of {size:,}" for u, size in zip(users, sizes, strict=True))
            return CheckResult(
                False,
                f"the concurrent trials {_list_ids(group)} reached {counts} planned users, "
                "which suggests lost rows or a faulty assignment",
            )
    if not groups:
        return CheckResult(True, "no finished single-candidate trials are concurrent")
    if all(record.users == record.trial.size for group in groups for record in group):
        return CheckResult(True, "the concurrent trials' sizes are inferred or were met exactly")
    return CheckResult(True, "concurrent trials reached users in proportion to their sizes")


def _check_row_count(state: StudyState) -> CheckResult:
    excessive = [
        record
        for record in state.journal.records
        if record.has_results
        and record.users > CONFIG.max_size_ratio * record.trial.size
        and pdtrc(record.users - 1, record.trial.size) < CONFIG.significance
    ]
    if not excessive:
        return CheckResult(True, "no trial has far more rows than planned users")
    record = max(excessive, key=lambda record: record.rows is not None)
    detail = f"trial {record.trial.id} has {record.users:,} results for {record.trial.size:,} users"
    if state.config.user_column or not record.rows:
        return CheckResult(False, f"{detail} planned, each from another user", is_harmless=True)
    advice = "if a user has several rows, set user_column and aggregate"
    return CheckResult(False, f"{detail} planned; {advice}")


def _check_user_overlap(state: StudyState) -> CheckResult:
    if not (name := state.config.user_column):
        return CheckResult(True, "not tested without user_column")
    result, max_share = CheckResult(True, "no user is in two concurrent trials"), 0.0
    for group in _group_concurrent(state):
        if columns := [record.rows.table[name] for record in group if record.rows]:
            is_repeated = normalize_ids(pd.concat(columns)).duplicated()
            if is_repeated.mean() > max_share:
                max_share = is_repeated.mean()
                detail = (
                    f"{is_repeated.sum():,} of the {len(is_repeated):,} users of the concurrent "
                    f"trials {_list_ids(group)} are enrolled more than once"
                )
                result = CheckResult(False, detail, max_share <= CONFIG.max_shared_share)
    return result


def _check_traffic_mix(state: StudyState) -> CheckResult:
    """Pearson's test of randomly arriving users' contexts against the stated weights."""
    space, observations = state.data.space, state.data.observations
    is_sampled = (observations.is_trial_cell & ~observations.is_targeted)[observations.cell]
    if "weight" not in space.contexts or not is_sampled.any():
        return CheckResult(True, "not tested without weights and randomly arriving users")
    context = observations.pair[is_sampled] // len(space.actions)
    counts = np.bincount(context, minlength=len(space.contexts)) * (space.weights > 0)
    # Rare contexts share bins, so that every expected count is large enough for the test.
    expected, order = space.weights * counts.sum(), np.argsort(space.weights, kind="stable")
    starts = (expected[order].cumsum() - expected[order]) // CONFIG.min_bin_users
    last = max(counts.sum() // CONFIG.min_bin_users - 1, 0)
    bins = pd.factorize(starts.clip(0, last))[0]
    observed, predicted = np.bincount(bins, counts[order]), np.bincount(bins, expected[order])
    statistic, freedom = ((observed - predicted) ** 2 / predicted.clip(1)).sum(), len(observed) - 1
    is_large = freedom and statistic - freedom > CONFIG.min_traffic_effect**2 * counts.sum()
    if not (is_large and chdtrc(freedom, statistic) < CONFIG.significance):
        return CheckResult(True, "the users' contexts match the stated weights")
    worst = np.abs(counts - expected).argmax()
    return CheckResult(
        False,
        f"context {space.contexts.index[worst]} has {counts[worst] / counts.sum():.1%} of the "
        f"users but a weight of {space.weights[worst]:.1%}; correct or remove the column weight",
    )


def _check_predictions(state: StudyState) -> CheckResult:
    """Fail if too many trials miss their intervals, or if a replication misses by far.

    A new candidate or a new period may be far from its prediction without any fault.
    """
    table = compute_predictive_checks(state, get_reference_method(), DEFAULT_TRIAL_COUNT)
    miss_count = len(table) - int(table["inside"].sum())
    detail = f"{miss_count} of the last {len(table)} predicted trials missed their 95% interval"
    if miss_count and bdtrc(miss_count - 1, len(table), 0.05) < CONFIG.significance:
        return CheckResult(False, detail)
    errors = table["z"][table["is_replication"].astype(bool)].abs()
    if len(errors) and 2 * ndtr(-errors.max()) < CONFIG.significance / len(errors):
        return CheckResult(
            False,
            f"trial {errors.idxmax()} is {errors.max():.1f} standard deviations from what "
            "earlier trials of the same candidate predicted",
        )
    return CheckResult(True, detail if len(table) else "no trial has a prediction yet")


# The last one fits models, so callers that stop at the first failure rarely pay for it.
CHECKS: dict[str, Callable[[StudyState], CheckResult]] = {
    "sample_ratio": _check_sample_ratio,
    "row_count": _check_row_count,
    "user_overlap": _check_user_overlap,
    "traffic_mix": _check_traffic_mix,
    "predictive": _check_predictions,
}


def run_checks(state: StudyState) -> pd.DataFrame:
    """Return the columns ``check``, ``passed`` and ``detail``, with a row for each check."""
    rows = [(name, *check(state)[:2]) for name, check in CHECKS.items()]
    return pd.DataFrame(rows, columns=["check", "passed", "detail"])


def iterate_threats(state: StudyState, include_predictive: bool) -> Iterator[str]:
    """Lazily yield a description of each failed check that threatens the comparison."""
    for name, check in CHECKS.items():
        if include_predictive or check is not _check_predictions:
            passed, detail, is_harmless = check(state)
            if not (passed or is_harmless):
                yield f"the {name.replace('_', ' ')} check failed: {detail}"
