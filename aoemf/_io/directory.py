"""A study's directory: one file for each table, and an optional study.yml."""

import re
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from aoemf._config import StudyConfig, parse_config
from aoemf._data import normalization
from aoemf._data.events import key_contexts_by_user
from aoemf._data.journal import get_total_columns
from aoemf._data.normalization import STANDARD_COLUMNS, normalize_name
from aoemf._data.validation import TableError, check_limit
from aoemf._io import table_file
from aoemf._io.csv_file import detect_layout
from aoemf._io.table_file import CSV_SUFFIX, EXCEL_SUFFIX, PARQUET_SUFFIX, TableFile, has_suffix
from aoemf._io.yaml_file import read_mapping

REQUIRED_TABLES = ("candidates", "contexts", "decisions")
TABLES = (*REQUIRED_TABLES, "trials", "allocations", "log")
FEATURE_TABLES = ("candidates", "contexts")
ID_COLUMNS = ("trial", "candidate", "context", "action", "period", "concurrent_with")
NUMBER_COLUMNS = ("weight", "probability", "size", "users", "offline_score")
UNNAMED_HEADER = r"|unnamed: \d+|__index_level_0__|\.\.\.1"
TABLE_SUFFIX = f"{CSV_SUFFIX}|{EXCEL_SUFFIX}|{PARQUET_SUFFIX}"
DATA_SUFFIX = r"\.([ct]sv|txt|xls|ods|parq|pq|json|feather|arrow|numbers|gz|bz2|xz|zip|zst)"
SETTINGS_SUFFIX = r"\.(ya?ml|toml|ini|json)"
BACKUP_NAME = r"backup|\.bak$|\.orig$|~$"


def read_study_directory(path: str | PathLike[str], **overrides: Any) -> dict[str, Any]:
    """Return the arguments for `Study`. ``overrides`` replace settings, or whole tables."""
    directory = Path(path).expanduser()
    if not directory.is_dir():
        raise FileNotFoundError(f"There is no directory {directory}.")
    arguments, config = _read_settings(find_file(directory, "study"), overrides)
    files = {table: find_file(directory, table) for table in TABLES if table not in overrides}
    for table in REQUIRED_TABLES:
        if table in files and files[table] is None:
            raise FileNotFoundError(f"{directory} has no {table}.csv, .xlsx or .parquet.")
    config = key_contexts_by_user(config, overrides.get("contexts"))
    for table, file in files.items():
        if file is None:
            continue
        check_limit(file.stat().st_size, table_file.MAX_BYTES, f"bytes in {file.name}")
        repeated = _get_repeated_names(config, arguments["contexts"]) if table == "log" else set()
        keys, as_matrix = _get_header_keys(table, config), table == "decisions"
        source = table_file.read_table(file, keys, categorical=repeated, as_matrix=as_matrix)
        if table == "contexts":
            config = key_contexts_by_user(config, source.frame)
        arguments[table] = _convert_table(table, source, config, arguments)
    for table in ("candidates", "contexts", "trials"):
        if files.get(table):
            referrer = arguments.get("log" if table == "trials" else "decisions")
            frame = arguments[table]
            arguments[table] = normalization.name_id_column(table, frame, referrer, strict=True)
    return arguments | {"columns": config.columns}


def _read_settings(
    file: Path | None, overrides: dict[str, Any]
) -> tuple[dict[str, Any], StudyConfig]:
    # Values stay text until the config converts them: YAML would make 7 of the id 007.
    arguments = (
        _drop_empty_values(read_mapping(file, yaml.BaseLoader)) if file else {}
    ) | overrides
    objects = overrides.keys() & {*TABLES, "surrogate"}
    try:
        return arguments, parse_config({n: v for n, v in arguments.items() if n not in objects})
    except ValueError as error:
        is_in_file = file and not any(name in str(error) for name in overrides)
        raise ValueError(f"{file.name}: {error}" if file and is_in_file else str(error)) from None


def _drop_empty_values(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    empty = ("", "~", "null", "Null", "NULL")
    return {name: _drop_empty_values(item) for name, item in value.items() if item not in empty}


def find_file(directory: Path, name: str) -> Path | None:
    """Return the file of a table, or of ``"study"``. Raise for any other file that resembles it,
    because skipping that could lose data."""
    is_table = name != "study"
    supported = TABLE_SUFFIX if is_table else r"\.ya?ml"
    paths = {path: path.name.lower() for path in sorted(directory.expanduser().iterdir())}
    files = [path for path, text in paths.items() if re.fullmatch(f"{name}({supported})", text)]
    if len(files) > 1:
        raise TableError(f"{directory} has both {files[0].name} and {files[1].name}. Keep one.")
    stems = f"{name.removesuffix('s')}s?" + ("" if is_table or files else "|settings|config")
    suffix = DATA_SUFFIX if is_table else SETTINGS_SUFFIX
    for path, text in paths.items():
        if path in files or (files and re.search(BACKUP_NAME, text)):
            continue
        is_misnamed = not files and re.fullmatch(rf"{name}(\.txt|\.rtf)?", text)
        if is_misnamed or re.match(rf"\s*(copy of )?({stems})(?![a-z]).*{suffix}", text):
            expected = (
                f"{name}.csv (or .tsv, .csv.gz, .xlsx, .parquet)" if is_table else "study.yml"
            )
            raise TableError(
                f"{path.name} resembles {expected}, but only one file with that name is read. "
                "Rename or merge it, or move it out of the directory."
            )
    return files[0] if files else None


def _get_extra_names(table: str, config: StudyConfig) -> list[str]:
    """Return the names of the columns that the settings add to ``table``."""
    names: dict[str, list[Any]] = {
        "contexts": [config.user_column],
        "trials": [name for metric in config.metrics for name in get_total_columns(metric)],
        "log": [config.user_column, config.time_column, *config.metrics],
    }
    return list(filter(None, names.get(table, [])))


def _get_header_keys(table: str, config: StudyConfig) -> set[str]:
    """Return the names that identify a header. A feature or an action could equal any other."""
    standard = STANDARD_COLUMNS[table][: 1 if table in REQUIRED_TABLES else None]
    mapped = [config.columns.get(name, name) for name in standard]
    return set(map(normalize_name, [*standard, *mapped, *_get_extra_names(table, config)]))


def _get_repeated_names(config: StudyConfig, contexts: pd.DataFrame) -> set[str]:
    """Return the headers of the log whose values repeat: ids and the features of contexts."""
    names = [config.columns.get(name, name) for name in ID_COLUMNS]
    return set(map(normalize_name, [*names, *(contexts if config.user_column else [])]))


def _name_columns(
    table: str, frame: pd.DataFrame, config: StudyConfig, has_id_column: bool
) -> pd.DataFrame:
    """Normalise the headers. With ``has_id_column``, the first column is the default one."""
    extra_names = [] if table == "contexts" else _get_extra_names(table, config)
    frame = normalization.normalize_table(table, frame, config.columns, extra_names)
    key, first = STANDARD_COLUMNS[table][0], frame.columns[0]
    if has_id_column and key not in frame and first not in STANDARD_COLUMNS[table]:
        return frame.rename(columns={first: key})
    is_row_number = re.fullmatch(UNNAMED_HEADER, str(first).lower())
    return frame.iloc[:, 1:] if is_row_number else frame


def _convert_table(
    table: str, source: TableFile, config: StudyConfig, tables: Mapping[str, Any]
) -> pd.DataFrame:
    """Return a file's table with standard headers and typed values, given the earlier tables."""
    if not len(source.frame):
        return source.frame
    has_id_column = table not in ("log", "allocations") and not source.has_index
    if source.has_index and table == "decisions":  # if wide, every other column is a candidate
        has_id_column = source.frame.shape[1] == len(tables["candidates"]) + 1
    frame = _name_columns(table, source.frame, config, has_id_column)
    if not source.is_text:
        return frame
    if normalization.is_wide(table, frame.columns):
        contexts = pd.Index(table_file.convert_ids(frame.pop("context")))
        return table_file.convert_wide_actions(frame).set_axis(contexts)
    frame = frame.astype(str) if table == "decisions" else frame

    standard, extra_names = STANDARD_COLUMNS[table], _get_extra_names(table, config)
    labels = [
        n for n in (config.user_column, config.time_column) if n in extra_names and n in frame
    ]
    ids = [n for n in frame if n in standard and n in ID_COLUMNS]
    numbers = [n for n in frame if (n in standard and n in NUMBER_COLUMNS) or n in extra_names]
    numbers = [n for n in numbers if n not in labels]
    features = [n for n in frame if n not in (*standard, *extra_names)]
    if table not in FEATURE_TABLES:  # other columns stay text, except the users' features
        contexts = tables["contexts"] if table == "log" and config.user_column else []
        features = [n for n in features if normalize_name(n) in map(normalize_name, contexts)]
    for name in labels:
        frame[name] = table_file.mask_missing_words(frame[name])
    if table in ("trials", "log") and "candidate" in frame:  # targeted trials, historical rows
        known = tables["candidates"].get("candidate", tables["candidates"].index)
        frame["candidate"] = table_file.mask_missing_words(frame["candidate"], known)
    for name in {*ids, *labels} - {config.time_column}:
        # Missing values make some tools write trial 3 as 3.0.
        decimals = "(?:[.,]0)?" if name in ("trial", "concurrent_with") else ""
        frame[name] = table_file.convert_ids(frame[name], normalization.INTEGER + decimals)
    mark = normalization.infer_decimal_mark(frame[numbers + features]) or source.decimal_mark
    if mark == "," and source.decimal_mark:  # a quoted "64,32" may be a decimal or a list
        mark = None
    for name in numbers:
        frame[name] = normalization.parse_numbers(table, frame[name], True, mark)
    for name in features:
        values, is_category = normalization.parse_feature(table, frame[name], mark)
        if not is_category.any():
            frame[name] = values
        elif np.isfinite(values).any():
            frame[name] = frame[name].astype(object).where(is_category, values)
    return frame


def read_csv_layout(
    file: Path, table: str, columns: Mapping[str, str] | None = None
) -> tuple[str, list[str]] | None:
    """Return the delimiter and each field's standard name, for rows to append to ``file``.

    The result is None unless the file is uncompressed CSV with a header.
    """
    if not has_suffix(file, r"\.[ct]sv"):
        return None
    config = parse_config({"columns": columns or {}})
    layout = detect_layout(file.read_bytes(), _get_header_keys(table, config))
    if not layout.names:
        return None
    headers = [name or f"unnamed: {index}" for index, name in enumerate(layout.names)]
    indices = pd.DataFrame([range(len(headers))], columns=headers)
    named = _name_columns(table, indices, config, table == "trials")
    name_at = {index: name for name, index in named.iloc[0].items()}
    return layout.delimiter, [name_at.get(index, name) for index, name in enumerate(headers)]
