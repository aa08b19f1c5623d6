"""Seconds for every public call, on a small input and on large ones of unusual shapes."""

import subprocess
import sys
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from aoemf import Study, bandits
from aoemf_book.bandits.instances import PUBLISHED, make_equal_gap_instance
from aoemf_book.bench.synthetic_tables import make_tables, write_tables
from aoemf_book.bench.timing import measure_seconds, run_isolated
from aoemf_book.summaries import save_timings

SMALL = {"candidate_count": 300, "context_count": 200, "row_count": 4000}
SHAPES = {
    "small": SMALL,
    "1,000 actions": SMALL | {"action_count": 1000},
    "200 settings": SMALL | {"candidate_count": 5000, "setting_count": 200},
    "200 trials": SMALL | {"row_count": 200_000, "trial_count": 200},
    "20,000 contexts": SMALL | {"context_count": 20_000, "row_count": 200_000},
}


def time_study_calls(shape: dict[str, int]) -> dict[str, float]:
    """Time the calls in a typical order, so that each pays for what it is the first to need."""
    tables = make_tables(**shape)
    seconds = {"Study": measure_seconds(Study, **tables)}
    study = Study(**tables)
    seconds["first ask"] = measure_seconds(study.ask)
    seconds["ask, one pending"] = measure_seconds(study.ask)
    first, second = study.pending
    events = tables["decisions"][first.candidate].rename("action").reset_index()
    events = events.sample(first.size, replace=True, random_state=0).eval("feedback = context % 2")
    calls = {
        "tell": lambda: study.tell(first, events, done=False),
        "finish": lambda: study.finish(first),
        "tell_totals": lambda: study.tell_totals(second, second.size, 0.3),
        "add_trial, cancel": lambda: study.cancel(study.add_trial(0, 1000)),
        "recommend": lambda: repr(study.recommend()),
        "leaderboard": study.leaderboard,
        "run_checks": lambda: study.run_checks(),
        "health": study.health,
        "trials, log": lambda: (study.trials, study.log),
        "update": lambda: study.update(tables["candidates"]),
        "first targeted ask": Study(**tables, design="targeted").ask,
    }
    seconds |= {name: measure_seconds(call) for name, call in calls.items()}
    with TemporaryDirectory() as directory:
        write_tables(tables, directory)
        seconds["from_folder, CSV"] = measure_seconds(Study.from_folder, directory)
        command = [sys.executable, "-m", "aoemf", "report", directory]
        command += ["--out", f"{directory}/report.html"]
        seconds["aoemf report"] = measure_seconds(subprocess.check_output, command)
    return seconds


def time_bandit_calls(instance: bandits.Instance) -> dict[str, float]:
    search = bandits.Search(len(instance.means), instance.zeta, instance.costs, instance.sigma)

    def pull_repeatedly() -> None:
        for _ in range(1000):
            search.tell(search.ask(), 0.0)

    calls = {
        "identify": lambda: bandits.identify(instance),
        "Search: 1,000 pulls": pull_repeatedly,
        "hardness": lambda: bandits.hardness(instance),
        "lower_bounds": lambda: bandits.lower_bounds(instance, 0.1),
        "best_allocation": lambda: bandits.best_allocation(instance),
        "characteristic_cost": lambda: bandits.characteristic_cost(instance),
        "regret": lambda: bandits.regret(instance, 1e9),
    }
    return {name: measure_seconds(call) for name, call in calls.items()}


def time_import() -> float:
    code = "import time; t = time.perf_counter(); from aoemf import Study; "
    command = [sys.executable, "-c", code + "print(time.perf_counter() - t)"]
    return np.median([float(subprocess.check_output(command)) for _ in range(3)])


def time_all_calls() -> pd.DataFrame:
    rows = [("import", "", "from aoemf import Study", time_import())]
    for name, shape in SHAPES.items():
        rows += [("study", name, *item) for item in time_study_calls(shape).items()]
    time_bandit_calls(PUBLISHED["4x5"])  # compiles
    for name, instance in [
        ("4 arms", PUBLISHED["4x5"]),
        ("1,000 arms", make_equal_gap_instance(0.8, 1000)),
    ]:
        rows += [("bandits", name, *item) for item in time_bandit_calls(instance).items()]
    return pd.DataFrame(rows, columns=["of", "input", "call", "seconds"])


def main() -> None:
    save_timings("calls", run_isolated(time_all_calls))
