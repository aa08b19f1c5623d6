"""CSV text as users save it: read into a table of strings, and written safely for spreadsheets."""

import csv
import io
from collections.abc import Collection
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from charset_normalizer import from_bytes
from pyarrow import csv as arrow_csv

from aoemf._data.normalization import normalize_name

DELIMITERS = ",;\t|"
# In order of preference. With more, short UTF-8 files are mistaken for East Asian encodings.
ENCODINGS = ["ascii", "utf_8", "utf_16", "cp1252"]
MAX_HEADER_ROWS = 60
FORMULA = r"'*[-=+@\t\r]"


class CsvLayout(NamedTuple):
    encoding: str
    delimiter: str
    names: list[str]
    header_end: int  # the number of lines up to and including the header
    has_key: bool  # whether the header holds an expected name
    has_rows: bool


def detect_encoding(content: bytes) -> str:
    """Return the name of the text's encoding, or raise `ValueError`."""
    # Ids and numbers score badly as natural language, so preference outranks the score.
    matches = from_bytes(
        content, threshold=np.inf, cp_isolation=ENCODINGS, preemptive_behaviour=False
    )
    if not matches:
        raise ValueError("it is not UTF-8, UTF-16 or Windows-1252 text. Save it as UTF-8.")
    return min((match.encoding for match in matches), key=ENCODINGS.index)


def decode_text(content: bytes) -> str:
    """Decode a text file's bytes, without the byte-order mark."""
    return content.decode(detect_encoding(content)).removeprefix("\ufeff")


def detect_layout(content: bytes, keys: Collection[str], delimiters: str = DELIMITERS) -> CsvLayout:
    """Find the delimiter and the header, which should hold one of the normalised names ``keys``."""
    encoding = detect_encoding(b"" if content.isascii() else content)  # avoids a decoded copy
    options = []
    for delimiter in delimiters:
        text = io.TextIOWrapper(io.BytesIO(content), encoding.replace("utf_8", "utf_8_sig"))
        reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
        try:
            records = [(row, reader.line_num) for row in islice(reader, MAX_HEADER_ROWS)]
        except csv.Error:  # with the wrong delimiter, a wide row is one oversized field
            continue
        rows = [[field.strip() for field in row] for row, _ in records]
        counts = [sum(map(bool, row)) for row in rows]
        if not any(counts):
            if any(field.strip() for row in reader for field in row):
                raise ValueError(f"there is no header in the first {MAX_HEADER_ROWS} lines.")
            return CsvLayout(encoding, delimiter, [], 0, False, False)
        keyed = [i for i, row in enumerate(rows) if set(map(normalize_name, set(row))) & set(keys)]
        # Otherwise the header is the first full row: a title is shorter, but ids may be unnamed.
        full = (
            i for i, row in enumerate(rows) if counts[i] and counts[i] + (not row[0]) >= max(counts)
        )
        header = max(keyed, key=counts.__getitem__) if keyed else next(full)
        score = bool(keyed), max(counts[header:]) <= len(rows[header]), len(rows[header]), -header
        names, end = rows[header], records[header][1]
        has_rows = header + 1 < len(rows) or len(rows) == MAX_HEADER_ROWS
        options.append((score, CsvLayout(encoding, delimiter, names, end, bool(keyed), has_rows)))
    if not options:
        raise ValueError("a field near its start is too long. Check for an unclosed quote.")
    return max(options, key=lambda option: option[0])[1]


def parse_csv(
    content: bytes, layout: CsvLayout, categorical: Collection[str] = (), as_matrix: bool = False
) -> pd.DataFrame:
    """Return the fields as stripped strings, indexed by line number.

    Empty rows are dropped, as are columns with neither a name nor a value.

    Args:
        content: The file's bytes.
        layout: Their `detect_layout`.
        categorical: The normalised names of the columns to store as categories.
        as_matrix: Whether to store all columns as one block, which is faster if there are many.
    """
    if not layout.has_rows:
        return pd.DataFrame()
    types = {False: pa.string(), True: pa.dictionary(pa.int32(), pa.string())}
    names = map(normalize_name, layout.names)
    schema = pa.schema([(str(i), types[name in categorical]) for i, name in enumerate(names)])
    lines, columns = _parse_fields(content, layout, schema)
    if as_matrix:
        fields = pa.chunked_array(chunk for column in columns for chunk in column.chunks)
        labels = _clean_column(fields.dictionary_encode()).to_pandas().to_numpy(object)
        frame = pd.DataFrame(labels.reshape(len(columns), -1).T, dtype=object, copy=False)
    else:
        frame = pa.table(list(map(_clean_column, columns)), schema.names).to_pandas()
    frame, is_filled = (
        frame.set_axis(lines).set_axis(layout.names, axis=1),
        frame.notna().to_numpy(),
    )
    if not (is_kept := is_filled.any(axis=0) | (frame.columns != "")).all():
        frame = frame.loc[:, is_kept]
    return frame[is_filled.any(axis=1)].sort_index()


def _parse_fields(
    content: bytes, layout: CsvLayout, schema: pa.Schema
) -> tuple[pd.Index, list[pa.ChunkedArray]]:
    width, ragged = len(layout.names), {}

    def defer_row(row: arrow_csv.InvalidRow) -> str:
        ragged[row.number] = row.text
        return "skip"

    table = arrow_csv.read_csv(
        pa.BufferReader(content),
        arrow_csv.ReadOptions(
            use_threads=False,  # threads lose the line numbers
            block_size=2**21 + 1024 * width,  # must exceed the longest line
            skip_rows=layout.header_end,
            column_names=schema.names,
            encoding=layout.encoding.replace("ascii", "utf_8"),
        ),
        arrow_csv.ParseOptions(
            delimiter=layout.delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=defer_row,
        ),
        arrow_csv.ConvertOptions(column_types=schema),
    )
    lines = pd.RangeIndex(len(table) + len(ragged)) + layout.header_end + 1
    # Arrow accepts an unclosed quote, and reads all later rows as part of that field.
    last_field = table[-1][-1].as_py() if len(table) and lines[-1] not in ragged else ""
    ends_in_quote = content[-64:].rstrip(b" \r\n\0").endswith(b'"')
    if len(last_field.strip().splitlines()) > 1 and not ends_in_quote:
        raise ValueError(f"line {lines[-1]} has a quote that is not closed.")
    if not ragged:
        return lines, table.columns
    rows = []  # Arrow reads only rows of the header's width, so pad or trim the others.
    for line, text in ragged.items():
        try:
            [row] = csv.reader(
                [text], delimiter=layout.delimiter, skipinitialspace=True, strict=True
            )
        except csv.Error:
            raise ValueError(f"line {line} has a quote that is not closed.") from None
        if any(field.strip() for field in row[width:]):
            raise ValueError(f"line {line} has {len(row)} fields, but the header has {width}.")
        rows.append((row + [""] * width)[:width])
    padded = pa.table(list(zip(*rows, strict=True)), schema=schema)
    lines = lines.drop(list(ragged)).append(pd.Index(list(ragged)))
    return lines, pa.concat_tables([table, padded]).columns


def _clean_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pa.types.is_dictionary(column.type):
        return pa.chunked_array(map(_clean_fields, column.chunks), column.type)
    encoded = column.combine_chunks()
    if not (labels := _clean_fields(encoded.dictionary)).equals(encoded.dictionary):
        encoded = labels.dictionary_encode().take(encoded.indices)
    return pa.chunked_array([encoded])


def _clean_fields(fields: pa.Array) -> pa.Array:
    if pc.any(pc.starts_with(fields, " ")).as_py():  # Arrow keeps quotes that follow a space
        fields = pc.replace_substring_regex(fields, r'^ +"(.*)" *$', r"\1")
    if pc.any(pc.starts_with(fields, "'")).as_py():  # the inverse of `format_csv`
        fields = pc.replace_substring_regex(fields, f"^'({FORMULA})", r"\1")
    trimmed = pc.utf8_trim_whitespace(fields)
    cleaned = pc.if_else(pc.equal(pc.binary_length(trimmed), 0), None, trimmed)
    return fields if cleaned.equals(fields) else cleaned  # so that no second copy stays in memory


def format_csv(frame: pd.DataFrame, delimiter: str = ",", header: bool = True) -> str:
    """Return ``frame`` as CSV without its index. Text that a spreadsheet would evaluate as a
    formula gets a leading apostrophe, which `parse_csv` removes."""
    escaped = frame.astype(object).replace(f"^(?={FORMULA})", "'", regex=True)
    return escaped.to_csv(index=False, header=header, sep=delimiter, lineterminator="\n")
