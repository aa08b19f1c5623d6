"""Period labels: deriving them from timestamps, and ordering them chronologically."""

import re
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from aoemf._data.normalization import normalize_periods
from aoemf._data.validation import check_limit

MAX_PERIODS = 1000
FREQUENCIES = {"day": "D", "week": "W-SUN", "month": "M"}


def check_period_count(count: int) -> None:
    check_limit(
        count, MAX_PERIODS, "values in the column 'period', which should hold days or weeks"
    )


def floor_timestamps(times: np.ndarray, period_length: str) -> pd.Categorical:
    """Return the ISO date on which each timestamp's day, week (from Monday) or month starts."""
    codes, days = pd.factorize(times.astype("datetime64[D]"))
    starts = pd.DatetimeIndex(days).to_period(FREQUENCIES[period_length]).start_time
    return pd.Categorical(starts.strftime("%Y-%m-%d")).take(codes, allow_fill=True)


def floor_period(period: Any, period_length: str) -> Any:
    """Map a date to the label of the period that contains it. Other labels are unchanged."""
    if match := re.match(r"\d{4}-\d\d-\d\d", normalize_periods([period])[0]):
        return floor_timestamps(np.array([match[0]], "datetime64[D]"), period_length)[0]
    return period


@lru_cache(maxsize=64)
def sort_periods(labels: tuple[str, ...]) -> tuple[str, ...]:
    """Sort distinct normalised labels chronologically, or else keep their given order."""
    check_period_count(len(labels))
    # A label such as 2026.10 is a year and a week or month, not a decimal number.
    if all(re.fullmatch(r"-?(\d+|\d{1,3}\.\d+)", label) for label in labels):
        return tuple(sorted(labels, key=float))
    # Dates that are not ISO by now are ambiguous in day and month.
    is_ambiguous = any(re.match(r"\d\d?[-/.]\d\d?[-/.]\d", label) for label in labels)
    if len({re.sub(r"\d+", "0", label) for label in labels}) == 1 and not is_ambiguous:
        return tuple(sorted(labels, key=_extract_numbers))
    return labels


def _extract_numbers(label: str) -> list[int]:
    """Return the label's integers, the year first, so that "q4 2026" precedes "q1 2027"."""
    numbers = re.findall(r"\d+", label)
    return [int(number) for number in sorted(numbers, key=lambda number: len(number) < 4)]
