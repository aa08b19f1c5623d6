"""A study's state: its trials, their allocations and their results."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from aoemf._data.normalization import get_indices
from aoemf._data.validation import TableError, check_limit

MAX_TRIALS = 1000
MAX_ROWS = 20_000_000
PENDING, DONE, CANCELLED = STATUSES = ("pending", "done", "cancelled")
FEEDBACK = "feedback"  # the main metric's name; each guardrail is another metric
EVENT_COLUMNS = ["context", "action", FEEDBACK]
ALLOCATION_COLUMNS = ["context", "candidate", "users"]


@dataclass(frozen=True)
class Trial:
    """A request to deploy, whose results are told under ``id``.

    Attributes:
        id: The trial's id in the tables.
        candidate: The candidate that serves randomly arriving users; None in a targeted trial.
        size: The planned number of users.
        period: The period's label, or None.
        allocation: In a targeted trial, how many ``users`` of each ``context`` to enrol, and the
            ``candidate`` that serves them; otherwise None.
    """

    id: Any
    candidate: Any
    size: int
    period: Any = None
    allocation: pd.DataFrame | None = field(default=None, repr=False, hash=False)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Trial) and self._to_tuple() == other._to_tuple()

    def _to_tuple(self) -> tuple[Any, ...]:
        rows = None if self.allocation is None else self.allocation.to_numpy().tolist()
        return self.id, self.candidate, self.size, self.period, rows


class Totals(NamedTuple):
    users: int
    mean: float
    se: float  # NaN if unknown


@dataclass(frozen=True, eq=False)
class Rows:
    """Validated log rows, one for each user, of one trial or of the historical log."""

    table: pd.DataFrame
    pair: np.ndarray  # context * action_count + action; -1 if no candidate takes the action
    candidate: np.ndarray  # -1 in the historical log
    period: np.ndarray  # an index into ``periods``
    periods: tuple[Any, ...]  # as spelt in the tables; None if unlabelled
    metrics: dict[str, np.ndarray]  # NaN where a historical row lacks a guardrail
    fallback_count: int = 0
    cell_cache: dict[Any, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Record:
    """A trial and its results: rows or totals, never both."""

    trial: Trial
    candidate_index: int  # -1 in a targeted trial
    status: str = PENDING
    allocation: np.ndarray | None = None  # shape (3, quota): context, candidate, users
    concurrent_with: Any = None  # the id of the first trial that was opened together with it
    rows: Rows | None = None
    totals: dict[str, Totals] = field(default_factory=dict)  # by metric
    extra_columns: dict[str, Any] = field(default_factory=dict)

    @property
    def users(self) -> int:
        if self.rows:
            return len(self.rows.table)
        return self.totals[FEEDBACK].users if self.totals else 0

    @property
    def has_results(self) -> bool:
        return self.status != CANCELLED and self.users > 0

    def compute_cost(self, overhead: float) -> float:
        """A pending trial reserves its size; any other costs the users that it reached."""
        users = max(self.users, self.trial.size) if self.status == PENDING else self.users
        return overhead + users if users else 0


def get_total_columns(metric: str) -> list[str]:
    """Return the columns of the table ``trials`` that hold a metric's `Totals`."""
    prefix = "" if metric == FEEDBACK else f"{metric}_"
    return ["users", f"{prefix}mean", f"{prefix}se"]


def get_next_trial_id(ids: list[Any]) -> int:
    return max([len(ids)] + [int(text) + 1 for text in map(str, ids) if text.isdecimal()])


@dataclass(frozen=True)
class Journal:
    """It is immutable, so a rejected change leaves the study as it was."""

    records: tuple[Record, ...] = ()
    historical_rows: Rows | None = None

    def __post_init__(self) -> None:
        check_limit(len(self.records), MAX_TRIALS, "trials")
        check_limit(sum(len(rows.pair) for _, rows in self._list_rows()), MAX_ROWS, "rows in log")

    @property
    def pending(self) -> list[Record]:
        return [record for record in self.records if record.status == PENDING]

    def get_index(self, trial: Any) -> int:
        """Return the index of a `Trial`, or of a trial id, in ``records``."""
        trial_id = trial.id if isinstance(trial, Trial) else trial
        ids = [record.trial.id for record in self.records]
        index = (
            ids.index(trial_id) if trial_id in ids else get_indices([trial_id], pd.Index(ids))[0]
        )
        if index < 0:
            raise TableError(f"Table 'trials' has no trial {trial_id!r}.")
        candidate = self.records[index].trial.candidate
        if isinstance(trial, Trial) and str(trial.candidate) != str(candidate):
            raise TableError(f"Trial {trial_id!r} deploys {candidate!r}, not {trial.candidate!r}.")
        return int(index)

    def append_record(self, record: Record) -> Self:
        """Also note which trials it was opened with, if no period says so."""
        for earlier in reversed(self.records):
            if earlier.status != PENDING or earlier.users or record.trial.period is not None:
                break
            record = replace(record, concurrent_with=earlier.trial.id)
        return replace(self, records=(*self.records, record))

    def replace_record(self, index: int, record: Record) -> Self:
        return replace(self, records=(*self.records[:index], record, *self.records[index + 1 :]))

    def build_trials_table(self) -> pd.DataFrame:
        rows = []
        for record in self.records:
            trial = record.trial
            row = {"candidate": trial.candidate, "size": trial.size, "status": record.status}
            optional = {"period": trial.period, "concurrent_with": record.concurrent_with}
            row |= {name: value for name, value in optional.items() if value is not None}
            for metric, totals in record.totals.items():
                row |= dict(zip(get_total_columns(metric), totals, strict=True))
            rows.append(row | record.extra_columns)
        ids = pd.Index([record.trial.id for record in self.records], name="trial")
        table = pd.DataFrame(rows, ids, None if rows else ["candidate", "size", "status"])
        for name in table.filter(["candidate", "concurrent_with"]):
            if table[name].dtype.kind == "f":  # a nullable type keeps integer ids exact
                table[name] = pd.array([row.get(name) for row in rows])
        return table

    def build_allocations_table(self) -> pd.DataFrame:
        trials = [record.trial for record in self.records]
        tables = [t.allocation.assign(trial=t.id) for t in trials if t.allocation is not None]
        columns = ["trial", *ALLOCATION_COLUMNS]
        return (
            pd.concat(tables, ignore_index=True)[columns]
            if tables
            else pd.DataFrame([], None, columns)
        )

    def build_log_table(self) -> pd.DataFrame:
        tables = []
        for trial, rows in self._list_rows():
            ids = {} if trial is None else {"trial": trial.id}
            if trial and trial.candidate is not None:
                ids["candidate"] = trial.candidate
            categorical = rows.table.select_dtypes("category").items()
            plain = {name: np.asarray(column) for name, column in categorical}
            table = rows.table.assign(**(plain | ids))
            if self.historical_rows:  # a nullable type keeps integer ids exact beside the gaps
                names = list(table.filter(["trial", "candidate"]))
                table = (
                    table.assign(**table[names].convert_dtypes())
                    if trial
                    else table.drop(columns=names)
                )
            tables.append(table)
        log = pd.concat(tables or [pd.DataFrame(columns=EVENT_COLUMNS)], ignore_index=True)
        return log.reindex(columns=list(dict.fromkeys(["trial", "candidate", *log])))

    def _list_rows(self) -> list[tuple[Trial | None, Rows]]:
        historical = [(None, self.historical_rows)] if self.historical_rows else []
        return [*historical, *((r.trial, r.rows) for r in self.records if r.rows)]
