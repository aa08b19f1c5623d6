"""The committed runs: writing them, and comparing a sample with a fresh computation."""

import pickle
import shutil
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from aoemf.experiments import _paths
from aoemf.experiments._workers import Job, Run, compute_all
from aoemf.experiments.cache import (
    KEY_COLUMNS,
    SUFFIX,
    Key,
    get_run_name,
    read_committed_runs,
    read_runs,
    write_runs,
)

Usage = dict[Run, dict[Key, tuple[Job, pd.DataFrame]]]


def collect_usage(usage_directory: Path) -> Usage:
    """Return the runs that ``cached_map`` has recorded in the directory, and empty it."""
    usage: Usage = defaultdict(dict)
    for path in usage_directory.glob("*.pickle"):
        function, runs = pickle.loads(path.read_bytes())
        usage[function] |= runs
        path.unlink()
    return usage


def commit_runs(owner: str, usage_directory: Path) -> None:
    """Replace the committed runs of ``owner``, a page or a benchmark, with the recorded ones."""
    directory = _paths.get_results_directory() / "runs" / owner
    obsolete = set(directory.glob("*"))
    for function, runs in collect_usage(usage_directory).items():
        keys = sorted(runs)
        table = pd.concat([runs[key][1] for key in keys], keys=keys, names=[*KEY_COLUMNS, None])
        table = table.reset_index(KEY_COLUMNS).reset_index(drop=True)
        path = directory / f"{get_run_name(function)}{SUFFIX}"
        obsolete.discard(path)
        if not table.equals(read_runs(path)):
            write_runs(table, path)
    for path in obsolete:
        path.unlink()
    synchronize_references()


def synchronize_references() -> None:
    """Commit exactly the reference files that the committed runs name."""
    results, names = _paths.get_results_directory(), set()
    for path in results.glob(f"runs/*/*{SUFFIX}"):
        names |= set(" ".join(read_runs(path)["_dependencies"].unique()).split())
    (results / "references").mkdir(parents=True, exist_ok=True)
    for path in _paths.get_cache_directory().glob("references/*.json"):
        if path.stem in names and not (results / "references" / path.name).exists():
            shutil.copy(path, results / "references")
    for path in results.glob("references/*.json"):
        if path.stem not in names:
            path.unlink()


def reproduce_runs(usage: Usage, sample_size: int | None, seed: int) -> pd.DataFrame:
    """Recompute committed runs, and count those that agree.

    Args:
        usage: The runs that the pages and the benchmarks request.
        sample_size: The number of runs of each function and method, or None for all.
        seed: Selects the sample.

    Returns:
        One row per function and method: the numbers of committed, recomputed and agreeing runs.
    """
    rng, rows = np.random.default_rng(seed), []
    for function in sorted(usage, key=get_run_name):
        name, runs = get_run_name(function), usage[function]
        calls = {key.call for key in read_committed_runs(name, {key.call for key in runs})}
        strata = defaultdict(list)
        for key in sorted(key for key in runs if key.call in calls):
            method = runs[key][0].arguments.get("method", "")
            strata[getattr(method, "name", method)].append(runs[key])
        for method, entries in sorted(strata.items()):
            sample = [entries[index] for index in rng.permutation(len(entries))[:sample_size]]
            try:
                fresh = compute_all(function, [job for job, _ in sample])
                agreements = [_agree(run, sample[index][1]) for index, run in fresh]
            except (FileNotFoundError, ModuleNotFoundError) as error:
                print(f"Skipped {name} {method}: {error}")
                agreements = []
            rows.append((name, method, len(entries), len(agreements), sum(agreements)))
    return pd.DataFrame(rows, columns=["function", "method", "committed", "recomputed", "agree"])


def _agree(new: pd.DataFrame, old: pd.DataFrame) -> bool:
    if new.shape != old.shape or list(new.columns) != list(old.columns):
        return False
    return all(
        np.allclose(new[name], old[name], rtol=1e-5, atol=1e-8, equal_nan=True)
        if new[name].dtype.kind == "f"
        else all(map(np.array_equal, new[name], old[name]))
        for name in new.columns
    )
