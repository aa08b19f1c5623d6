"""The one step that headers, ids, numbers, booleans and dates pass through, whatever the source."""

import re
import unicodedata
import warnings
from collections.abc import Iterable, Mapping
from contextlib import suppress
from difflib import SequenceMatcher, get_close_matches
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from aoemf._data.validation import TableError, raise_for_invalid_rows, require_columns

# The first column of each table identifies its header.
STANDARD_COLUMNS = {
    "candidates": ("candidate", "barred", "offline_score"),
    "contexts": ("context", "weight"),
    "decisions": ("context", "candidate", "action", "probability"),
    "trials": (
        "trial",
        "candidate",
        "size",
        "status",
        "period",
        "concurrent_with",
        "users",
        "mean",
        "se",
    ),
    "allocations": ("trial", "context", "candidate", "users"),
    "log": ("context", "trial", "candidate", "action", "feedback", "period"),
    "events": ("context", "trial", "candidate", "action", "feedback", "period"),
}
# Optional columns, where a misspelt header would change the result without an error.
SPELL_CHECKED = ("barred", "offline_score", "weight", "probability", "period", "trial", "se")
MISSING = ["", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "-", r"\n"]
MISSING_SPELLINGS = [*MISSING, *map(str.upper, MISSING), "NaN", "NaT", "None", "Null"]
BOOLEANS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
BOOLEAN_LETTERS = {"t": "1", "y": "1", "f": "0", "n": "0"}
INTEGER = r"(?:0|-?[1-9]\d{0,17})"
DECIMAL = re.compile(r"(-?\d+)[.,](\d+)")
DURATION = r"(?:-?\d+ days?,? \+?)?\d+:\d\d:\d\d(?:\.\d+)?"
MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
YEAR_LAST_DATE = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})"
DATE = (
    rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d\d){{1,2}}"
    rf"|(?:\d\w*\W+{MONTH}|{MONTH}\W+\d\w*)\W+\d+)(?:[ t]\d\d?:[\d:.]+(?: [ap]m)?)?"
)
EPOCH_SECONDS_RANGE = (6e8, 7e9)  # 1989 to 2191: narrow enough to determine the unit
SAMPLE_ROWS = 1000


def normalize_name(name: object) -> str:
    """Return a header or a setting's name in lower case, with underscores between words."""
    return "_".join(str(name).lower().replace("_", " ").replace("-", " ").split())


def is_wide(table: str, names: Iterable[Any]) -> bool:
    """Return whether ``table``, with these standard column ``names``, is wide decisions."""
    return table == "decisions" and not {"candidate", "action"} <= set(names)


def normalize_table(
    table: str,
    frame: pd.DataFrame,
    columns: Mapping[str, str] | None = None,
    extra_names: Iterable[str] = (),
) -> pd.DataFrame:
    """Give the standard columns their standard names. It is idempotent.

    Args:
        table: A key of ``STANDARD_COLUMNS``.
        frame: The table. Index levels with a standard name become columns.
        columns: For each standard name, the user's header that holds it.
        extra_names: Further column names to match regardless of letter case.

    Returns:
        The table, in which a word such as NA for no period or no trial is a missing value.
    """
    require_columns(table, frame, [], allow_empty=True)
    standard = STANDARD_COLUMNS[table]
    sources = {name: source for name, source in (columns or {}).items() if name in standard}
    headers = {normalize_name(header) for header in (*frame.index.names, *frame.columns)}
    for name in sources.keys() - headers if table != "decisions" else ():
        if (expected := normalize_name(sources[name])) not in headers:
            for header in get_close_matches(expected, headers - set(standard), 1, 0.85):
                raise TableError(
                    f"The setting 'columns' maps {name!r} to {sources[name]!r}, which table "
                    f"{table!r} does not have. Did you mean {header!r}?"
                )
    sources = {n: source for n, source in sources.items() if normalize_name(source) in headers}
    if wide := is_wide(table, headers | set(sources)):  # its other headers are candidate ids
        standard = standard[:1]
        sources = {name: sources[name] for name in sources.keys() & standard}
    kept = (*extra_names, *standard)
    spellings = {normalize_name(name): name for name in (*sources.values(), *kept)}

    levels = [n for n in frame.index.names if normalize_name(n) in spellings and n not in frame]
    has_id_index = wide or table in ("candidates", "contexts", "trials")
    if levels and not (has_id_index and list(frame.index.names) == [standard[0]]):
        frame = frame.reset_index(levels)
    names = [spellings.get(normalize_name(header), header) for header in frame.columns]
    if names != list(frame.columns):
        frame = frame.set_axis(names, axis=1)
        require_columns(table, frame, [], allow_empty=True)
    for name, source in sources.items():
        values = frame[spellings[normalize_name(source)]]
        if name in frame and not frame[name].equals(values):
            frame = frame.rename(columns={name: f"{name}_original"})
        frame = frame.assign(**{name: values})
    if sources:
        mapped = {spellings[normalize_name(source)] for source in sources.values()}
        frame = frame.drop(columns=list(mapped - set(kept)))
    for name in SPELL_CHECKED:
        if name in standard and name not in frame and (table, name) != ("events", "trial"):
            _reject_misspelt_header(table, name, (h for h in frame if h not in kept))
    return _mask_missing_labels(frame) if "period" in standard else frame


def _reject_misspelt_header(table: str, name: str, headers: Iterable[Any]) -> None:
    expected = name.replace("_", "")
    for header in headers:
        stem = re.sub(r"^is_|_?id$|s$|[\W_]", "", normalize_name(header))
        # Swapped or doubled letters, but not another word: height is no misspelling of weight.
        if set(stem) == set(expected) and SequenceMatcher(None, stem, expected).ratio() > 0.79:
            raise TableError(
                f"Table {table!r} has the column {header!r} but no column {name!r}. "
                f"Did you mean {name!r}? If not, give the column a more distinct name."
            )


def _mask_missing_labels(frame: pd.DataFrame) -> pd.DataFrame:
    """R and SQL write NA or NULL for no period or trial. A candidate may still have that id."""
    for names in (["period"], ["concurrent_with"], ["trial", "candidate"]):
        if names[0] in frame and frame[names[0]].dtype.kind == "O":
            labels = frame.filter(names)
            if (is_word := labels.isin(MISSING_SPELLINGS)).any(axis=None):
                is_missing = (is_word | labels.isna()).all(axis=1)
                frame = frame.assign(**{name: labels[name].mask(is_missing) for name in labels})
    return frame


def name_id_column(
    table: str, frame: pd.DataFrame, referrer: Any, *, strict: bool = False
) -> pd.DataFrame:
    """Choose between an unnamed index and the first column as the ids that ``referrer`` uses.

    Args:
        table: ``"candidates"``, ``"contexts"`` or ``"trials"``.
        frame: That table, normalised.
        referrer: The normalised decisions or, for trials, the log; None if there is none.
        strict: Whether to raise if both fit and differ. Otherwise the index is chosen.

    Returns:
        ``frame``, with its first column renamed to the id column if that holds the ids.
    """
    key, *standard = STANDARD_COLUMNS[table]
    if key in frame or frame.empty or list(frame.index.names) != [None]:
        return frame
    header, column_ids = frame.columns[0], pd.Index(frame.iloc[:, 0])
    if header in standard or not column_ids.is_unique:
        return frame
    used: Any = []
    if isinstance(referrer, pd.DataFrame) and key in referrer:
        used = referrer[key].dropna().unique()
    elif isinstance(referrer, pd.DataFrame) and table != "trials":  # wide decisions
        used = referrer.index if key == "context" else referrer.columns.difference(["context"])
    if (get_indices(used, column_ids) < 0).any():
        return frame
    has_id_name = re.search(r"(?i:\bid|_id)$|[a-z]I[dD]$", str(header))
    if has_id_name or not frame.index.is_unique or (get_indices(used, frame.index) < 0).any():
        return frame.rename(columns={header: key})
    if strict and not column_ids.equals(frame.index):
        raise TableError(
            f"Table {table!r}: either the index or the column {header!r} could hold the ids. "
            f"Name the one that does {key!r}."
        )
    return frame


def set_id_index(table: str, frame: pd.DataFrame, key: str) -> pd.DataFrame:
    """Return ``frame`` indexed by its ids, which are the column ``key`` or else the index."""
    require_columns(table, frame, [])
    in_column = key in frame.columns
    if frame.index.nlevels > 1 and not in_column:
        raise TableError(f"Table {table!r} needs one id for each row, not an index with levels.")
    ids = frame[key] if in_column else pd.Series(frame.index, name=key)
    raise_for_invalid_rows(table, ids, ids.isna(), "is not an id")
    keys = ids if ids.dtype.kind in "iu" else normalize_ids(ids)
    raise_for_invalid_rows(table, ids, keys.duplicated(), "is repeated")
    return frame.set_index(key) if in_column else frame.rename_axis(key)


def _format_value(value: Any) -> str | None:
    if getattr(value, "ndim", None) == 0 and not isinstance(value, np.datetime64 | np.timedelta64):
        value = value.item()  # a numpy scalar, or a 0-d array or tensor
    if pd.isna(value) is True:
        return None
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def normalize_ids(values: Any) -> pd.Index:
    """Return ids as text, under which 7, 7.0 and "7" are one id, and "007" is another."""
    ids = pd.Index(values)
    if ids.dtype.kind not in "iu" and not isinstance(ids.dtype, pd.StringDtype):
        ids = pd.Index([_format_value(value) for value in ids], dtype=str)
    text = ids.astype(str).str.strip()
    return text if text.str.isascii().all() else text.str.normalize("NFC")


def fold_ids(values: Any) -> pd.Index:
    """Return keys that also ignore case and spacing, and equate "1.0", "true" and "yes" to 1."""
    return pd.Index([_fold_value(value) for value in pd.Index(values).tolist()], dtype=str)


def _fold_value(value: Any) -> str | None:
    if (text := value if isinstance(value, str) else _format_value(value)) is None:
        return None
    text = " ".join(unicodedata.normalize("NFKC", text).lower().split())
    if match := DECIMAL.fullmatch(text):
        # Three zeros could be a thousands group, and 2026.10 is not the same label as 2026.1.
        whole, fraction = match.groups()
        return whole if not fraction.strip("0") and len(fraction) != 3 else f"{whole}.{fraction}"
    return BOOLEANS.get(text, text)


def argsort_ids(ids: pd.Index) -> np.ndarray:
    """Return an order that depends on the ids alone, so that shuffling a table changes nothing."""
    if ids.dtype.kind in "iu":
        return ids.argsort()
    if all(re.fullmatch(INTEGER, str(_fold_value(value))) for value in ids):
        return np.lexsort((normalize_ids(ids), fold_ids(ids).astype(int)))
    return normalize_ids(ids).argsort()


def deduplicate_ids(values: Any) -> pd.Index:
    """Return the first spelling of each action. Letter case separates them; "3.0" and 3 are one."""
    ids, folded = pd.Index(values), fold_ids(values)
    is_numeric = folded.str.fullmatch(r"-?[\d.]+")
    is_first = ~folded.where(is_numeric, normalize_ids(ids)).duplicated()
    ids, folded = ids[is_first], folded[is_first]
    for key in folded[folded.duplicated() & (folded.str.len() > 1)][:1]:
        warnings.warn(
            f"The actions {ids[folded == key].tolist()} differ only in letter case or spacing, and "
            "count as different actions. If they are one, use one spelling in 'decisions'.",
            stacklevel=2,
        )
    return ids


def factorize_ids(values: Any) -> tuple[np.ndarray, pd.Index]:
    """Return each value's code, or -1 if it is missing, and the distinct values."""
    array = (values if isinstance(values, pd.Series) else pd.Index(values)).array
    if not isinstance(array, pd.Categorical):
        codes, distinct = array.factorize()
        return codes, pd.Index(distinct)
    used = np.flatnonzero(np.bincount(array.codes + np.int32(1))[1:])
    recode = np.full(len(array.categories) + 1, -1)
    recode[used] = np.arange(len(used))
    return recode[array.codes], array.categories[used]


def get_indices(values: Any, known: pd.Index) -> np.ndarray:
    """Return each value's index in ``known``: of the same id, else of the only one that folds
    to the same key, else -1."""
    codes, distinct = factorize_ids(values)
    indices = np.full(len(distinct), -1)
    kinds = {distinct.dtype.kind, known.dtype.kind}
    if len(kinds) == 1:  # across kinds pandas compares as floats, which rounds large ids
        indices = known.get_indexer(distinct)
    for normalize in () if kinds == {"i"} else (normalize_ids, fold_ids):
        if (is_unmatched := indices < 0).any():
            keys = normalize(known)
            unique = np.flatnonzero(~keys.duplicated(keep=False))
            matches = keys[unique].get_indexer(normalize(distinct[is_unmatched]))
            indices[is_unmatched] = np.append(unique, -1)[matches]
    return np.append(indices, -1)[codes]


def require_indices(
    table: str, column: pd.Series, known: pd.Index, reference_table: str
) -> np.ndarray:
    """Return `get_indices`, or raise for the first row whose id is not in ``reference_table``."""
    indices = get_indices(column, known)
    raise_for_invalid_rows(table, column, indices < 0, f"is not in {reference_table}")
    return indices


def _cast_text(column: pd.Series, arrow_type: pa.DataType) -> np.ndarray:
    """Convert canonically spelt text, or raise ``ArrowInvalid``."""
    pa.array(column.iloc[:SAMPLE_ROWS]).cast(arrow_type)  # Arrow is slow to fail on many rows
    return pa.array(column).cast(arrow_type).to_numpy(zero_copy_only=False)


def _parse_decimal_variants(text: pd.Index) -> tuple[np.ndarray, np.ndarray]:
    """Parse lower-case text with a decimal point, and with a decimal comma; NaN on failure."""
    is_fullwidth = text.str.contains("[\uff10-\uff19]")
    text = text.str.normalize("NFKC") if is_fullwidth.any() else text
    text = text.str.replace("−", "-").str.replace("infinity", "inf")
    currencies = [symbol for symbol in "$€£¥₹" if text.str.contains(symbol, regex=False).any()]
    if len(currencies) == 1:
        text = text.str.replace(
            rf"^(-?)[{currencies[0]}] ?|[ \xa0]?[{currencies[0]}]$", r"\1", regex=True
        )
    text = text.str.replace("[ \u00a0\u202f'\u2019](\\d{3})", r"\1", regex=True)
    scale = np.where(text.str.endswith("%"), 100, 1)
    text = text.str.removesuffix("%").str.strip()

    def parse(decimal: str, group: str) -> np.ndarray:
        whole = rf"\d+|[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+"
        pattern = rf"[-+]?(?:inf|(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[-+]?\d+)?)"
        canonical = text.str.replace(group, "").str.replace(decimal, ".")
        valid = canonical.where(text.str.fullmatch(pattern))
        return _cast_text(valid.to_series(), pa.float64()) / scale

    return parse(".", ","), parse(",", ".")


def _get_decimal_marks(point: np.ndarray, comma: np.ndarray) -> set[str]:
    exclusive = {".": np.isnan(comma) > np.isnan(point), ",": np.isnan(point) > np.isnan(comma)}
    return {mark for mark, is_exclusive in exclusive.items() if is_exclusive.any()}


def infer_decimal_mark(frame: pd.DataFrame) -> str | None:
    """Return the one mark that the first rows of text require: 1,5 requires one, 1,500 none."""
    text = pd.Index(pd.unique(frame.head(SAMPLE_ROWS).to_numpy().ravel()), dtype=str)
    marks = _get_decimal_marks(*_parse_decimal_variants(text.str.lower()))
    return marks.pop() if len(marks) == 1 else None


def _parse_values(
    table: str, column: pd.Series, decimal_mark: str | None, booleans: dict[str, str]
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's number or NaN, and whether the row holds text that is not a number."""
    no_text = np.zeros(len(column), bool)
    if column.dtype.kind == "m":
        return column.dt.total_seconds().to_numpy(float, na_value=np.nan), no_text
    if column.dtype.kind in "iufb":
        return column.to_numpy(float, na_value=np.nan), no_text
    is_text_column = isinstance(column.dtype, pd.StringDtype | pd.CategoricalDtype)
    text_column = column if is_text_column else pd.Series(normalize_ids(column))
    if decimal_mark == "." and isinstance(text_column.dtype, pd.StringDtype):
        with suppress(pa.ArrowInvalid):
            return _cast_text(text_column, pa.float64()), no_text
    codes, distinct = factorize_ids(text_column)
    text = normalize_ids(distinct).insert(len(distinct), "").str.lower()  # code -1 is missing
    if (is_boolean := text.isin(booleans)).any():
        text = text.where(~is_boolean, text.map(booleans))
    point, comma = _parse_decimal_variants(text)
    if (is_duration := text.str.fullmatch(DURATION)).any():
        point[is_duration] = comma[is_duration] = pd.to_timedelta(text[is_duration]).total_seconds()
    is_text = np.isnan(point) & np.isnan(comma) & ~text.isin(MISSING)
    marks = _get_decimal_marks(point, comma) or set(decimal_mark or "")
    if len(marks) == 2:
        problem = "has a decimal comma, while others in its column have a point"
        raise_for_invalid_rows(table, column, (np.isnan(point) > np.isnan(comma))[codes], problem)
    if not marks:
        problem = "could have a decimal mark or a thousands separator; write it without the latter"
        raise_for_invalid_rows(table, column, ((point < comma) | (point > comma))[codes], problem)
    return (comma if marks == {","} else point)[codes], is_text[codes]


def parse_numbers(
    table: str, column: pd.Series, optional: bool = False, decimal_mark: str | None = "."
) -> np.ndarray:
    """Return a column as finite floats. Booleans are 0 and 1, and durations are seconds.

    Args:
        table: The table's name, for error messages.
        column: Values of any type.
        optional: Whether a missing value becomes NaN. Otherwise it is an error.
        decimal_mark: Applies where the column does not determine it. With None, that is an error.
    """
    values, is_text = _parse_values(table, column, decimal_mark, BOOLEANS | BOOLEAN_LETTERS)
    is_invalid = is_text | np.isinf(values) if optional else ~np.isfinite(values)
    raise_for_invalid_rows(table, column, is_invalid, "is not a finite number")
    return values


def parse_counts(table: str, column: pd.Series) -> np.ndarray:
    """Return a column of positive integers, as floats."""
    values = parse_numbers(table, column)
    is_invalid = (values < 1) | (values % 1 > 0)
    raise_for_invalid_rows(table, column, is_invalid, "is not a positive integer")
    return values


def parse_booleans(table: str, column: pd.Series) -> np.ndarray:
    """Return a column of flags, where x is true and a missing value is false."""
    values, is_text = _parse_values(table, column, ".", BOOLEANS | BOOLEAN_LETTERS | {"x": "1"})
    is_invalid = is_text | ~np.isin(np.nan_to_num(values), (0, 1))
    raise_for_invalid_rows(table, column, is_invalid, "is neither true nor false")
    return values == 1


def parse_feature(
    table: str, column: pd.Series, decimal_mark: str | None = "."
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's finite number or NaN, and whether the row holds a category instead."""
    values, is_category = _parse_values(table, column, decimal_mark, BOOLEANS)
    if is_category.any() and np.isfinite(values).any():
        text = pd.Index(column[is_category].astype(str))
        is_malformed = text.str.fullmatch(r"#[A-Z/0]+[!?]")  # a spreadsheet's error value
        if is_category.sum() == 1 and np.isfinite(values).sum() > 2:  # "about 30", but not "sqrt"
            is_malformed |= text.str.contains(r"(?:^| )[\d.,]+(?: |$)")
        raise_for_invalid_rows(table, column[is_category], is_malformed, "is not a number")
    is_category = is_category | np.isinf(values)
    return np.where(is_category, np.nan, values), is_category


def _parse_dates(text: pd.Index) -> pd.DatetimeIndex | None:
    """Parse dates to UTC, with NaT on failure. Return None if day and month are ambiguous."""
    text = text.str.replace(r"^(\d\d?[-/.]\d\d?[-/.])(\d\d)\b", r"\g<1>20\2", regex=True)
    orders = [
        text.str.replace(YEAR_LAST_DATE, iso, regex=True) for iso in (r"\3-\2-\1", r"\3-\1-\2")
    ]
    valid = [iso for iso in orders if not iso.str.match(r"\d{4}-(?:1[3-9]|[2-9]\d)").any()]
    if len(valid) != 1 and not orders[0].equals(orders[1]):
        return None
    dates = pd.to_datetime((valid or orders)[0], format="mixed", utc=True, errors="coerce")
    return dates.tz_localize(None)


def parse_date_feature(column: pd.Series) -> np.ndarray | None:
    """Return seconds since the first date, or None unless all values are unambiguous dates."""
    codes, distinct = factorize_ids(column)
    text = normalize_ids(distinct)
    is_date = text.str.lower().str.match(DATE) & text.str.contains(r"\d{4}")  # 1.2.10 is a version
    if text.empty or not is_date.all() or (dates := _parse_dates(text)) is None or dates.hasnans:
        return None
    return np.append((dates - dates.min()).total_seconds(), np.nan)[codes]


def parse_timestamps(table: str, column: pd.Series) -> pd.Series:
    """Return datetimes, text or Unix times (s, ms, us or ns) as timezone-naive UTC datetimes."""
    if column.dtype.kind == "M":
        times = pd.to_datetime(column, utc=True).dt.tz_localize(None).to_numpy()
    elif normalize_ids(column.iloc[:SAMPLE_ROWS]).str.fullmatch(r"\d+(?:\.\d+)?").any():
        numbers, (low, high) = parse_numbers(table, column), EPOCH_SECONDS_RANGE
        seconds = numbers / 1000.0 ** np.floor(np.log10(np.maximum(numbers / low, 1)) / 3)
        seconds[(seconds < low) | (seconds > high)] = np.nan
        times = (seconds * 1000).round().astype("datetime64[ms]")
    else:
        times = _parse_timestamp_text(table, column)
    raise_for_invalid_rows(table, column, np.isnat(times), "is not a timestamp")
    return pd.Series(times, column.index, name=column.name)


def _parse_timestamp_text(table: str, column: pd.Series) -> np.ndarray:
    text = column.astype(str)
    if text.iloc[:SAMPLE_ROWS].str.endswith(" UTC").any():  # as BigQuery writes them
        text = text.str.replace(" UTC", "Z")
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            return _cast_text(text, pa.timestamp("ns", zone))
    codes, distinct = pd.factorize(text, use_na_sentinel=False)
    # Without a full date, pandas would take the missing fields from today.
    dates = _parse_dates(distinct.where(distinct.str.lower().str.contains(DATE)))
    if dates is None:
        problem = "is ambiguous in day and month; write dates as YYYY-MM-DD"
        raise_for_invalid_rows(table, column, text.str.match(r"\d\d?\D"), problem)
    return np.asarray(dates)[codes]


def normalize_periods(values: Iterable[Any]) -> list[str]:
    """Return one key for each period: equal for equal periods, and "" for a missing one.

    Pass all of a study's periods at once, because they determine the order of day and month.
    """
    labels = [_format_value(value) or "" for value in values]
    keys = _get_period_keys(frozenset(labels))
    return [keys[label] for label in labels]


@lru_cache(16)  # each `tell` passes the same labels again
def _get_period_keys(labels: frozenset[str]) -> dict[str, str]:
    spellings = pd.Index(sorted(labels), dtype=str)
    keys = fold_ids(spellings.str.replace("_", " "))
    keys = keys.str.replace(r"(:\d\d)(?:z| utc|[+-]\d\d:?\d\d)$", r"\1", regex=True)
    is_date = keys.str.fullmatch(DATE)
    if is_date.any() and (is_serial := keys.str.fullmatch(r"[3-6]\d{4}|20\d{6}")).any():
        raise TableError(
            f"Column 'period' has the date {spellings[is_date][0]!r} and the number "
            f"{spellings[is_serial][0]!r}, which may encode a date. Write all dates as YYYY-MM-DD."
        )
    text, dates = keys[is_date], _parse_dates(keys[is_date])
    if dates is not None:
        canonical = dates.astype(str).str.removesuffix(" 00:00:00").where(dates.notna(), text)
    else:  # In a single format, the labels identify periods whichever field is the day.
        canonical = text.str.replace(r"\b0(\d)", r"\1", regex=True)
        formats = canonical.str.replace(r"\b\d\d?\b", "d", regex=True)
        formats = formats.str.replace(r"\d+", "y", regex=True)
        swapped = canonical.str.replace(r"^(\d+)(\D)(\d+)", r"\3\2\1", regex=True)
        is_conflict = swapped.isin(canonical) & (swapped != canonical)
        is_conflict |= canonical.str.match(r"(?:\d\d?\D)?(?:1[3-9]|[2-9]\d)\D")  # both orders occur
        conflicts = spellings[is_date][
            is_conflict if is_conflict.sum() > 1 else ~formats.duplicated()
        ]
        if len(conflicts) > 1:
            raise TableError(
                f"Column 'period' has the dates {conflicts[0]!r} and {conflicts[1]!r}, in which "
                "day and month are ambiguous. Write all dates as YYYY-MM-DD."
            )
    by_date = dict(zip(text, canonical, strict=True))
    return {label: by_date.get(key, key) for label, key in zip(spellings, keys, strict=True)}
