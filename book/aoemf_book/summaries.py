"""The committed summary of a benchmark: a table, with its provenance and its staleness."""

import json
import math
import os
import platform
import subprocess
from html import escape
from importlib import import_module
from importlib.metadata import distributions
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pandas as pd

from aoemf._io.atomic_write import atomic_path
from aoemf.experiments import _paths
from aoemf.experiments.cache import MissingRunsError
from aoemf_book.display import show_html
from aoemf_book.paths import BOOK
from aoemf_book.staleness import mark_stale
from aoemf_book.tooling.results import commit_runs

RESULTS = BOOK / "results"
PACKAGES = "numpy scipy pandas GPy emukit numba scikit-learn torch botorch ax-platform"
COMMAND = "make bench PART="


class StaleSummaryError(Exception):
    """A benchmark's committed runs aggregate to a table other than its committed summary."""


def run_benchmark(part: str) -> None:
    """Call ``main`` of the module that ``part`` names; text after a colon is its arguments."""
    module, *arguments = part.split(":")
    import_module(f"aoemf_book.bench.{module}").main(*arguments)


def save_summary(part: str, table: pd.DataFrame) -> None:
    """Write the summary of ``part``, and commit the runs that were requested since the last one.

    `find_stale_components` calls the benchmark again, so it must do all its expensive work
    through ``cached_map``.
    """
    if os.environ.get("AOEMF_STALE") == "raise":
        path = _get_path(part)
        if not (path.exists() and _are_close(_to_rows(table), _read_json(path)["rows"])):
            raise StaleSummaryError(f"the aggregation of {part}")
        return
    _write_summary(part, table, {})
    if (usage_directory := _paths.get_usage_directory()) is not None:
        commit_runs(f"bench.{part.replace(':', '.')}", usage_directory)


def save_timings(part: str, table: pd.DataFrame) -> None:
    """Write a summary that no rerun can validate. It is labelled with the commit instead."""
    command = ["git", "describe", "--always", "--exclude", "*"]
    commit = subprocess.run(command, cwd=BOOK, capture_output=True, text=True, check=False).stdout
    _write_summary(part, table, {"commit": commit.strip() or "unknown"})


def read_summary(part: str) -> pd.DataFrame:
    """Return a part's table, or its cases' tables under a column ``piece``."""
    paths = _list_paths(part)
    tables = [pd.DataFrame(_read_json(path)["rows"]).assign(piece=path.stem) for path in paths]
    table = pd.concat(tables, ignore_index=True)
    return table.drop(columns="piece") if paths == [_get_path(part)] else table


def load_summary(part: str) -> pd.DataFrame:
    """Return `read_summary`, display its provenance, and mark the page if it is stale."""
    paths = _list_paths(part)
    summaries = {path.stem: _read_json(path) for path in paths}
    setups = dict.fromkeys(
        (f"At commit {summary['commit']}, on " if "commit" in summary else "On ")
        + f"{summary['machine']}, with {summary['versions']}."
        for summary in summaries.values()
    )
    html = (
        f"<details><summary>Measured by <code>{COMMAND}{escape(part)}</code></summary>"
        f"{escape(' '.join(setups))}</details>"
    )
    if components := set().union(*map(find_stale_components, paths)):
        mark_stale(COMMAND + part, components)  # each later figure and table shows the notice
    show_html(html)
    return read_summary(part)


def list_summaries() -> list[Path]:
    return sorted(RESULTS.glob("bench/**/*.json"))


def find_stale_components(path: Path, usage_directory: str = "") -> set[str]:
    """Replay a summary's benchmark on committed runs alone, and return what has changed."""
    summary = _read_json(path)
    if "commit" in summary:
        return set()
    variables = {"AOEMF_RESULTS": str(RESULTS), "AOEMF_USED": usage_directory}
    with patch.dict(os.environ, variables, AOEMF_STALE="raise"):
        try:
            run_benchmark(summary["command"].removeprefix(COMMAND))
        except (MissingRunsError, StaleSummaryError) as error:
            return set(error.args)
        except Exception as error:  # a benchmark that cannot be replayed must not fail the book
            return {f"code or inputs that cannot be replayed ({error!r})"}
    return set()


def _get_path(part: str) -> Path:
    return RESULTS / "bench" / f"{part.replace(':', '/')}.json"


def _list_paths(part: str) -> list[Path]:
    return sorted(_get_path(part).with_suffix("").glob("*.json")) or [_get_path(part)]


def _read_json(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes())


def _to_rows(table: pd.DataFrame) -> list[dict[str, Any]]:
    rows = json.loads(table.to_json(orient="records", double_precision=6))
    return [{name: value for name, value in row.items() if value is not None} for row in rows]


def describe_environment() -> dict[str, str]:
    installed = {package.name.lower(): package.version for package in distributions()}
    versions = [f"{n} {installed[n.lower()]}" for n in PACKAGES.split() if n.lower() in installed]
    return {
        "machine": f"{os.cpu_count()} {platform.machine()} cores, {platform.system()}",
        "versions": ", ".join([f"Python {platform.python_version()}", *versions]),
    }


def _write_summary(part: str, table: pd.DataFrame, labels: dict[str, str]) -> None:
    header = {"command": COMMAND + part} | labels | describe_environment()
    lines = ",\n".join(map(json.dumps, _to_rows(table)))  # one row per line keeps diffs readable
    with atomic_path(_get_path(part)) as path:
        path.write_text(f'{json.dumps(header)[:-1]}, "rows": [\n{lines}\n]}}\n', encoding="utf-8")


def _are_close(new: Any, old: Any) -> bool:
    if isinstance(new, dict) and isinstance(old, dict):
        return new.keys() == old.keys() and all(_are_close(new[key], old[key]) for key in new)
    if isinstance(new, list) and isinstance(old, list):
        return len(new) == len(old) and all(map(_are_close, new, old))
    if isinstance(new, float) and isinstance(old, float):
        return math.isclose(new, old, rel_tol=1e-5, abs_tol=2e-6)
    return new == old
