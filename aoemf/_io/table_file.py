"""One table's file, in CSV, Excel or Parquet format, as a DataFrame."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
from pandas.io.common import get_handle

from aoemf._data import normalization
from aoemf._data.validation import TableError, check_limit
from aoemf._io.csv_file import CsvLayout, detect_layout, parse_csv

MAX_BYTES = 2_000_000_000
CSV_SUFFIX = r"\.[ct]sv(\.(gz|bz2|xz|zip))?"
EXCEL_SUFFIX = r"\.(xls[xmb]?|ods)"
PARQUET_SUFFIX = r"(\.(snappy|gz|gzip|zstd|zst|brotli|lz4))?\.(parquet|pq)"


class TableFile(NamedTuple):
    frame: pd.DataFrame
    is_text: bool  # whether all values are strings
    decimal_mark: str | None = None  # the one that the format implies
    has_index: bool = False  # whether the file stores an unnamed index, which may hold the ids


def has_suffix(path: Path, pattern: str) -> bool:
    return re.search(f"(?:{pattern})$", path.name.lower()) is not None


def read_table(path: Path, keys: Collection[str], **options: Any) -> TableFile:
    """Read a file by its suffix. `detect_layout` takes ``keys``, and `parse_csv` ``options``."""
    try:
        if has_suffix(path, PARQUET_SUFFIX):
            return _read_parquet(path)
        content, layout = _read_csv_content(path, keys)
        decimal_mark = "." if layout.delimiter == "," else None
        return TableFile(parse_csv(content, layout, **options), True, decimal_mark)
    except (TableError, MemoryError):
        raise
    except Exception as error:  # each parser and decompressor has its own exception types
        raise TableError(f"{path.name} cannot be read: {error}") from error


def _read_csv_content(path: Path, keys: Collection[str]) -> tuple[bytes, CsvLayout]:
    """Return a CSV file, or the worksheet whose header has one of ``keys``, as CSV bytes."""
    if not has_suffix(path, EXCEL_SUFFIX):
        with get_handle(path, "rb", compression="infer", is_text=False) as handles:
            content = handles.handle.read(MAX_BYTES + 1)
        check_limit(len(content), MAX_BYTES, f"or more bytes in {path.name} when decompressed")
        return content, detect_layout(content, keys)
    sheets = pd.read_excel(
        path, None, header=None, dtype=object, na_filter=False, engine="calamine"
    )
    contents = {n: sheet.to_csv(header=False, index=False).encode() for n, sheet in sheets.items()}
    layouts = {name: detect_layout(content, keys, ",") for name, content in contents.items()}
    keyed = [name for name, layout in layouts.items() if layout.has_key]
    if len(keyed) > 1:
        raise ValueError(f"the sheets {keyed[0]!r} and {keyed[1]!r} both hold a table. Keep one.")
    name = max(keyed or layouts, key=lambda name: len(layouts[name].names))
    return contents[name], layouts[name]


def _read_parquet(path: Path) -> TableFile:
    from pyarrow import parquet

    table = parquet.read_table(path)
    # As floats, large ids would be rounded.
    has_gaps = any(pa.types.is_integer(c.type) and c.null_count for c in table.columns)
    nullable = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()} if has_gaps else {}
    frame = table.to_pandas(types_mapper=nullable.get)
    if levels := [name for name in frame.index.names if name is not None]:
        return TableFile(frame.drop(columns=levels, errors="ignore").reset_index(levels), False)
    has_index = bool((table.schema.pandas_metadata or {}).get("index_columns"))
    return TableFile(frame, False, has_index=has_index)


def mask_missing_words(text: pd.Series, known_ids: Iterable[Any] = ()) -> pd.Series:
    """Return ``text`` with missing values for words such as NULL that are not ``known_ids``."""
    is_missing = text.isin(set(normalization.MISSING_SPELLINGS).difference(known_ids))
    return text.mask(is_missing) if is_missing.any() else text


def convert_ids(text: pd.Series, pattern: str = normalization.INTEGER) -> pd.Series:
    """Return integers if every id matches ``pattern``. Otherwise text, which preserves 007."""
    if not text.iloc[: normalization.SAMPLE_ROWS].dropna().astype(str).str.fullmatch(pattern).all():
        return text
    codes, distinct = normalization.factorize_ids(text)
    if distinct.empty or not distinct.str.fullmatch(pattern).all():
        return text
    integers = distinct.str.replace("[.,]0+", "", regex=True).astype("int64[pyarrow]").to_numpy(int)
    values = pd.arrays.IntegerArray(integers[codes], codes < 0) if text.hasnans else integers[codes]
    return pd.Series(values, text.index, name=text.name)


def convert_wide_actions(frame: pd.DataFrame) -> pd.DataFrame:
    """Apply `convert_ids` to all actions of wide decisions together."""
    codes, distinct = pd.factorize(frame.to_numpy().ravel("F"), use_na_sentinel=False)
    actions = convert_ids(pd.Series(distinct, dtype=str))
    if actions.dtype == int:
        actions = pd.to_numeric(actions, downcast="integer")
    values = actions.to_numpy()[codes].reshape(frame.shape[::-1]).T
    return pd.DataFrame(values, frame.index, frame.columns, values.dtype, copy=False)
