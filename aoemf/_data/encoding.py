"""Features of candidates and contexts, of any type, as points in the unit cube."""

import numpy as np
import pandas as pd

from aoemf._data import normalization
from aoemf._data.validation import TableError

MAX_CATEGORIES = 32  # rarer categories are pooled, so a column of names adds no inputs
MAX_INPUTS = 2000


def encode(table: str, frame: pd.DataFrame) -> np.ndarray:
    """Encode the columns of ``frame`` as model inputs, independently of their order.

    Args:
        table: The table's name, for error messages.
        frame: Numbers, booleans, dates, durations or categories, with missing values allowed.

    Returns:
        An array of shape (row, input) in [0, 1], without constant inputs.
    """
    blocks, input_count = [np.empty((len(frame), 0))], 0
    for name in sorted(frame.columns, key=normalization.normalize_name):
        block = _encode_column(table, frame[name].infer_objects())
        blocks.append(block[:, np.ptp(block, axis=0) > 0])
        if (input_count := input_count + blocks[-1].shape[1]) > MAX_INPUTS:
            raise TableError(f"Table {table!r} makes more than {MAX_INPUTS:,} model inputs.")
    return np.hstack(blocks)


def _encode_column(table: str, column: pd.Series) -> np.ndarray:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _encode_categories(column)
    if column.dtype.kind in "MO":
        seconds = normalization.parse_date_feature(column)
        if seconds is not None:
            return _encode_numbers(seconds)
    numbers, is_category = normalization.parse_feature(table, column)
    if not is_category.any():
        return _encode_numbers(numbers)
    if np.isnan(numbers).all():
        return _encode_categories(column)
    # A mixed column, such as sqrt, 0.2, 0.4, keeps the order of its numbers.
    return np.hstack([_encode_numbers(numbers), _encode_categories(column.where(is_category))])


def _encode_numbers(values: np.ndarray) -> np.ndarray:
    is_missing = np.isnan(values)
    distinct = np.unique(values[~is_missing])
    if len(distinct) < 2:
        return is_missing[:, None].astype(float)
    if distinct[0] >= 0 and len(distinct) > 2:
        # Use a log scale if the values are closer to uniform on it. Zero, as in "no decay",
        # maps to one geometric step below the smallest positive value.
        lower_bound = distinct[0] or distinct[1] ** 2 / distinct[2]
        log_distinct = np.log(np.maximum(distinct, lower_bound))
        if _compute_nonuniformity(log_distinct) < _compute_nonuniformity(distinct) / 2:
            values = np.log(np.maximum(values, lower_bound))
    scaled = (values - np.nanmin(values)) / (np.nanmax(values) - np.nanmin(values))
    return np.column_stack([np.where(is_missing, np.nanmedian(scaled), scaled), is_missing])


def _compute_nonuniformity(ascending: np.ndarray) -> float:
    scaled = (ascending - ascending[0]) / (ascending[-1] - ascending[0])
    return float(np.abs(scaled - np.linspace(0, 1, len(scaled))).mean())


def _encode_categories(column: pd.Series) -> np.ndarray:
    codes, distinct = pd.factorize(column.astype(str), use_na_sentinel=False)
    folded_codes, labels = pd.factorize(normalization.fold_ids(distinct).fillna(""), sort=True)
    codes = folded_codes[codes]
    frequency = np.bincount(codes)
    kept = np.argsort(-frequency, kind="stable")[:MAX_CATEGORIES]
    if len(labels) > MAX_CATEGORIES:
        kept = kept[frequency[kept] > frequency[kept[-1]]]  # so that no label breaks a tie
    return (codes[:, None] == kept) / np.sqrt(2)  # two categories lie one unit apart
