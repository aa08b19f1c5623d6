"""Checks whose errors name the table, the column and the row."""

from typing import Any

import numpy as np
import pandas as pd


class TableError(ValueError):
    """A table is invalid. The message names the table, and the column and row where known."""


def to_python_scalar(value: Any) -> Any:
    """Convert a numpy scalar to the Python type, and return any other value unchanged."""
    return value.item() if isinstance(value, np.generic) else value


def raise_for_invalid_rows(table: str, column: pd.Series, is_invalid: Any, problem: str) -> None:
    """Raise for the first invalid row, named by its label: in a text file, its line number."""
    rows = np.flatnonzero(is_invalid)
    if len(rows):
        value = to_python_scalar(column.iloc[rows[0]])
        row = to_python_scalar(column.index[rows[0]])
        description = "an empty or NaN value" if pd.isna(value) is True else repr(value)
        suffix = f" (and {len(rows) - 1:,} more)" if len(rows) > 1 else ""
        raise TableError(
            f"Table {table!r}, column {column.name!r}, row {row!r}: "
            f"{description} {problem}{suffix}."
        )


def require_columns(table: str, frame: Any, columns: list[str], allow_empty: bool = False) -> None:
    """Raise unless ``frame`` is a DataFrame with rows, unique headers and these ``columns``."""
    if not isinstance(frame, pd.DataFrame):
        raise TableError(f"Table {table!r} must be a DataFrame, not {type(frame).__name__}.")
    if not (len(frame) or allow_empty):
        raise TableError(f"Table {table!r} has no rows.")
    if frame.columns.has_duplicates:
        repeated = to_python_scalar(frame.columns[frame.columns.duplicated()][0])
        raise TableError(f"Table {table!r} has the column {repeated!r} more than once.")
    for name in columns:
        if name not in frame.columns:
            raise TableError(f"Table {table!r} has no column {name!r}, only {list(frame)[:10]}.")


def check_limit(count: int, limit: int, description: str) -> None:
    """Raise if there are more than ``limit`` of the items that ``description`` names."""
    if count > limit:
        raise TableError(f"There are {count:,} {description}; the limit is {limit:,}.")
