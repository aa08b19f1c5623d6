"""The journal's results, as arrays for the models."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from aoemf._data.journal import FEEDBACK, Journal, Rows, Totals, get_total_columns
from aoemf._data.normalization import normalize_ids, normalize_periods
from aoemf._data.periods import sort_periods
from aoemf._data.validation import TableError

TAIL_SAMPLE_SIZE = 20  # a cell's own variance gets half the weight at this many users per kurtosis
MAX_ASSUMED_KURTOSIS = 1000


@dataclass(frozen=True)
class Direction:
    """Maps a metric to minimise to one to maximise, and back. Binary feedback stays binary."""

    minimise: bool

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return 1 - values if self.minimise else values


class Counts(NamedTuple):
    """The user count and the feedback sum of each logged (context, action) pair."""

    context: np.ndarray
    action: np.ndarray
    users: np.ndarray
    total: np.ndarray
    within_squares: np.ndarray = np.zeros(0)  # of the rows about their pair's mean, if known


class Cell(NamedTuple):
    candidate: int
    period: str  # normalised; empty if unlabelled
    pair: np.ndarray
    feedback: np.ndarray
    totals: Totals


class Observations:
    """The results of the historical log and of all trials that are not cancelled.

    A cell holds the users of one trial, period and candidate. Cells are in journal order.

    Attributes:
        pair: By row, ``context * action_count + action``.
        feedback: By row; higher is better.
        cell: By row, the cell's index.
        trial: By cell, the trial's index in the journal; -1 in the historical log.
        launch: By cell, the same, but with one number for trials that were opened together.
        candidate: By cell, the candidate's index; -1 in the historical log.
        is_targeted: By cell, whether its contexts were chosen instead of sampled from traffic.
        period: By cell, numbered chronologically from 0. Unlabelled historical rows come first.
            An unlabelled trial shares the period of the nearest labelled trial before it.
        period_labels: By period, the normalised label; empty if unlabelled.
        has_periods: Whether any cell has a period label.
        users: By cell, the user count.
        mean: By cell, the mean feedback.
        noise: By cell, the sampling variance of ``mean``.
        has_rows: By cell; false for a trial given as totals.
        variance: The pooled variance of one user's feedback.
        binary: Whether all feedback is 0 or 1.
    """

    def __init__(self, journal: Journal, goal: Direction, metric: str = FEEDBACK) -> None:
        indexed = list(_iterate_cells(journal, metric))
        cells = [cell for _, cell in indexed]
        self.pair = np.concatenate([np.empty(0, int), *(cell.pair for cell in cells)])
        self.feedback = goal(np.concatenate([np.empty(0), *(cell.feedback for cell in cells)]))
        self.cell = np.repeat(np.arange(len(cells)), [len(cell.pair) for cell in cells])
        self.trial = np.array([index for index, _ in indexed], int)
        launches = [
            record.trial.id if record.concurrent_with is None else record.concurrent_with
            for record in journal.records
        ]
        self.launch = np.append(pd.factorize(normalize_ids(launches))[0], -1)[self.trial]
        self.candidate = np.array([cell.candidate for cell in cells], int)
        is_targeted = [record.allocation is not None for record in journal.records]
        self.is_targeted = np.array([*is_targeted, False])[self.trial]
        self.has_rows = np.array([len(cell.pair) > 0 for cell in cells], bool)
        self.period, self.period_labels = _number_periods(cells)
        self.has_periods = any(self.period_labels)

        totals = np.reshape([cell.totals for cell in cells], (-1, 3))
        self.users, mean, se = totals.T
        self.mean = goal(mean)
        # Totals count as rates unless their standard errors, or the rows, say otherwise.
        is_zero_or_one = (self.feedback == 0) | (self.feedback == 1)
        is_rate = is_zero_or_one.all() if len(self.pair) else np.isnan(se).all()
        self.binary = bool(is_rate and ((mean >= 0) & (mean <= 1)).all())
        if not (self.binary or self.has_rows.any()) and np.isnan(se).all():
            column = get_total_columns(metric)[2]
            raise TableError(
                f"Table 'trials', column {column!r}: totals that are not rates need it."
            )
        self.variance, self.noise = self._estimate_noise(mean, se)

    def _estimate_noise(self, stated_mean: np.ndarray, se: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the pooled variance of one user's feedback, and that of each cell's mean."""
        cell_variance = self.users * se**2
        if self.binary:
            cell_variance = np.where(np.isnan(se), self.mean * (1 - self.mean), cell_variance)
        is_known = ~np.isnan(cell_variance)
        # One pseudo-observation, half the range of feedback away, keeps the variance positive.
        span = 1 if self.binary else np.ptp(np.concatenate([self.feedback, self.mean])) or 1
        degrees_of_freedom = self.users[is_known] - 1
        sum_of_squares = degrees_of_freedom @ cell_variance[is_known] + span**2 / 4
        pooled = sum_of_squares / (degrees_of_freedom.sum() + 1)
        # A cell's own variance counts once it has sampled the tail. Until then, a cell that missed
        # the tail would have both a low mean and a low variance.
        if self.binary:
            kurtosis = 1 / pooled - 3
        elif len(self.feedback):
            squares = (self.feedback - self.mean[self.cell]) ** 2
            kurtosis = squares @ squares / len(squares) / pooled**2
        else:
            kurtosis = _guess_kurtosis(self.users[is_known], stated_mean[is_known], se[is_known])
        half_weight_size = TAIL_SAMPLE_SIZE * max(kurtosis, 1)
        weight = np.where(is_known, self.users / (self.users + half_weight_size), 0)
        cell_variance = np.nan_to_num(cell_variance)
        shrunk = weight * cell_variance + (1 - weight) * pooled
        # Stated variances may differ by orders of magnitude, so they shrink on the log scale.
        is_stated = ~self.has_rows & (se > 0)
        shrunk = np.where(is_stated, cell_variance**weight * pooled ** (1 - weight), shrunk)
        return float(pooled), shrunk / self.users

    @property
    def is_trial_cell(self) -> np.ndarray:
        """By cell, whether it belongs to a trial."""
        return self.candidate >= 0

    def count_by_pair(self, action_count: int) -> Counts:
        """Return the rows pooled by (context, action) pair."""
        return count_pairs(self.pair, self.feedback, action_count)

    def average_by_candidate(self, candidate_count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return each candidate's mean feedback and its variance, over single-candidate trials.

        Both have the shape (candidate,), and are NaN for a candidate with no such trial.
        """
        cells = self.is_trial_cell & ~self.is_targeted
        candidate, users = self.candidate[cells], self.users[cells]
        user_counts = np.bincount(candidate, users, candidate_count)
        share = users / user_counts[candidate]
        mean = np.bincount(candidate, share * self.mean[cells], candidate_count)
        variance = np.bincount(candidate, share**2 * self.noise[cells], candidate_count)
        return np.where(user_counts, mean, np.nan), np.where(user_counts, variance, np.nan)


def count_pairs(pair: np.ndarray, feedback: np.ndarray, action_count: int) -> Counts:
    """Pool rows by pair, in ascending order. Memory grows with the rows, not with the pairs."""
    codes, logged = pd.factorize(pair, sort=True)
    users, total = np.bincount(codes).astype(float), np.bincount(codes, feedback)
    squares = np.bincount(codes, (feedback - (total / users)[codes]) ** 2)
    context, action = np.divmod(logged, action_count)
    return Counts(context, action, users, total, squares)


def _guess_kurtosis(users: np.ndarray, mean: np.ndarray, se: np.ndarray) -> float:
    """Guess from totals alone: a non-negative metric with a large relative variance is skewed."""
    if not (mean >= se).all() or not mean.any():  # impossible for non-negative values
        return 3.0
    relative_variance = users @ (users * se**2) * users.sum() / (users @ mean) ** 2
    if np.allclose(users * se**2, mean * (1 - mean), rtol=0.1, atol=0):  # rates
        return relative_variance
    return min(3 + relative_variance**2, MAX_ASSUMED_KURTOSIS)


def _iterate_cells(journal: Journal, metric: str) -> Iterator[tuple[int, Cell]]:
    """Yield each cell after its trial's index."""
    records = {index: record for index, record in enumerate(journal.records) if record.has_results}
    rows_by_trial = {-1: journal.historical_rows} | {i: r.rows for i, r in records.items()}
    spellings = [record.trial.period for record in records.values()]
    spellings += [period for rows in rows_by_trial.values() if rows for period in rows.periods]
    spellings = list(dict.fromkeys(spellings))
    labels = dict(zip(spellings, normalize_periods(spellings), strict=True))
    for index, rows in rows_by_trial.items():
        if rows and metric in rows.metrics:
            key = metric, tuple(labels[period] for period in rows.periods)
            if key not in rows.cell_cache:
                rows.cell_cache[key] = _split_cells(rows, *key)
            yield from ((index, cell) for cell in rows.cell_cache[key])
        elif index >= 0 and (totals := (record := records[index]).totals.get(metric)):
            period, no_rows = labels[record.trial.period], np.empty(0, int)
            yield index, Cell(record.candidate_index, period, no_rows, no_rows, totals)


def _split_cells(rows: Rows, metric: str, labels: tuple[str, ...]) -> list[Cell]:
    distinct, codes = np.unique(labels, return_inverse=True)
    period, values = codes[rows.period], rows.metrics[metric]
    key = period * (rows.candidate.max() + 2) + rows.candidate
    used = np.flatnonzero((rows.pair >= 0) & ~np.isnan(values))
    used = used[np.argsort(key[used], kind="stable")]
    cells = []
    for members in filter(len, np.split(used, np.flatnonzero(np.diff(key[used])) + 1)):
        feedback, first = values[members], members[0]
        se = feedback.std(ddof=1) / np.sqrt(len(members)) if len(members) > 1 else np.nan
        label, totals = str(distinct[period[first]]), Totals(len(members), feedback.mean(), se)
        cells.append(Cell(int(rows.candidate[first]), label, rows.pair[members], feedback, totals))
    return cells


def _number_periods(cells: list[Cell]) -> tuple[np.ndarray, list[str]]:
    """Return each cell's period index, and each period's label."""
    labels = sort_periods(tuple(dict.fromkeys(cell.period for cell in cells if cell.period)))
    rank = {label: index + 1 for index, label in enumerate(labels)}
    trial_ranks = (rank[cell.period] for cell in cells if cell.period and cell.candidate >= 0)
    current, ranks = next(trial_ranks, len(labels)), []
    for cell in cells:
        if cell.candidate >= 0:
            current = rank.get(cell.period, current)
        ranks.append(current if cell.candidate >= 0 else rank.get(cell.period, 0))
    present, period = np.unique(np.array(ranks, int), return_inverse=True)
    return period, [("", *labels)[index] for index in present]
