"""Time and memory of large tasks, each in its own process. ``PART=scale:events`` runs one."""

import subprocess
import sys
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from aoemf import Study
from aoemf._io.directory import read_study_directory
from aoemf_book.bench.synthetic_tables import make_tables, write_tables
from aoemf_book.bench.timing import get_peak_gigabytes, measure_seconds, run_isolated
from aoemf_book.paths import BOOK
from aoemf_book.problems.contextual_bandit import ContextualBandit
from aoemf_book.summaries import save_timings

Row = dict[str, Any]
REPEATS = 3
EVENTS_PER_USER = 5


def time_first_ask(candidate_count: int, context_count: int, row_count: int) -> Row:
    tables = make_tables(candidate_count, context_count, row_count)
    seconds = measure_seconds(lambda: Study(**tables).ask())
    task = f"{candidate_count:,} candidates, {context_count:,} contexts, {row_count:,} rows"
    return {"task": f"Study and ask: {task}", "seconds": seconds, "peak GB": get_peak_gigabytes()}


def time_study(trial_count: int) -> Row:
    def run_study(seed: int) -> None:
        problem = ContextualBandit(seed).problem()
        study = problem.study(cell_sizes=[200], budget=200 * trial_count, seed=seed)
        for _ in problem.iterate_trials(study, seed):
            study.recommend().interval

    run_study(0)  # loads the modules
    pairs = []
    for seed in range(REPEATS):
        default_seconds = measure_seconds(run_study, seed)
        with threadpool_limits(1):
            pairs.append((default_seconds, measure_seconds(run_study, seed)))
    return _compare(f"A study of {trial_count} trials", "one thread", pairs)


def time_allocation(candidate_count: int, context_count: int) -> Row:
    tables = make_tables(candidate_count, context_count, 20_000)
    pairs = [
        [
            measure_seconds(Study(**tables, design=design, seed=seed).ask)
            for design in ("targeted", "single")
        ]
        for seed in range(REPEATS)
    ]
    task = f"A targeted ask: {candidate_count:,} candidates, {context_count:,} contexts"
    return _compare(task, "a single-candidate ask", pairs)


def time_aggregation(event_count: int) -> Row:
    rng, user_count = np.random.default_rng(0), event_count // EVENTS_PER_USER
    tables = make_tables(300, 200, user_count)
    users = tables.pop("log").assign(user_id="user-" + pd.RangeIndex(user_count).astype(str))
    events = users.take(rng.integers(user_count, size=event_count)).reset_index(drop=True)
    offsets = events["trial"].to_numpy() // 4 * 7 * 86_400 + rng.integers(86_400, size=event_count)
    events["timestamp"] = np.datetime64("2024-01-01", "s") + offsets
    settings = {"user_column": "user_id", "time_column": "timestamp", "aggregate": "sum"}
    seconds = measure_seconds(Study, **tables, log=events, **settings)
    task = f"Study from {event_count:,} events"
    return {"task": task, "seconds": seconds, "peak GB": get_peak_gigabytes()}


def time_reading(row_count: int) -> Row:
    tables = make_tables(300, 200, row_count)
    tables["log"]["feedback"] *= np.random.default_rng(0).exponential(20, row_count).round(2)
    with TemporaryDirectory() as directory:
        write_tables(tables, directory)
        pairs = [
            (
                measure_seconds(read_study_directory, directory),
                measure_seconds(pd.read_csv, f"{directory}/log.csv"),
            )
            for _ in range(REPEATS)
        ]
    return _compare(f"Reading a CSV log of {row_count:,} rows", "pandas.read_csv", pairs)


def time_report() -> Row:
    with TemporaryDirectory() as directory:
        command = [sys.executable, "-m", "aoemf", "report", BOOK / "example"]
        command += ["--out", f"{directory}/report.html"]
        seconds = [measure_seconds(subprocess.check_output, command) for _ in range(REPEATS)]
    return {"task": "aoemf report book/example", "seconds": np.median(seconds)}


def _compare(task: str, baseline: str, pairs: list) -> Row:
    seconds, baseline_seconds = np.transpose(pairs)
    ratio = np.median(seconds / baseline_seconds)
    return {"task": task, "seconds": np.median(seconds), "baseline": baseline, "ratio": ratio}


CASES = {  # a function, and its arguments for each row
    "studies": (time_first_ask, [(100_000, 1000, 10_000), (3000, 50_000, 1_000_000)]),
    "threads": (time_study, [(20,)]),
    "targeted": (time_allocation, [(3000, 10_000)]),
    "events": (time_aggregation, [(10_000_000,)]),
    "files": (time_reading, [(3_000_000,)]),
    "report": (time_report, [()]),
}


def main(*names: str) -> None:
    if unknown := set(names) - set(CASES):
        raise SystemExit(f"Unknown case {unknown.pop()!r}; the cases are {', '.join(CASES)}.")
    for name in names or CASES:
        function, sizes = CASES[name]
        rows = [run_isolated(function, *size) for size in sizes]
        save_timings(f"scale:{name}", pd.DataFrame(rows))
