"""The default method of an earlier release, on the real problems with the same users."""

import re
import subprocess
import sys
import tarfile
from functools import cache
from importlib import import_module
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from aoemf import Trial
from aoemf.experiments.cache import cached_map, register_run
from aoemf.problems import ProblemConfig
from aoemf_book.paths import ROOT
from aoemf_book.problems.case import Case, Schedule

RELEASE = "d748b23"


def get_release_regrets(case: Case, seeds: range) -> np.ndarray:
    """The release's cached regret, of shape (seed, trial)."""
    call = {"commit": RELEASE, "schedule": case.schedule}
    calls = [call | {"config": case.get_config(seed), "seed": seed} for seed in seeds]
    return cached_map(simulate_release, calls)["regret"].to_numpy(float).reshape(len(seeds), -1)


@register_run("simulate_release", None)  # a commit cannot change
def simulate_release(
    config: ProblemConfig, commit: str, seed: int, schedule: Schedule
) -> pd.DataFrame:
    """The ``regret`` after each trial of a study with the default settings at ``commit``."""
    problem, size = config.problem(), schedule.size
    study = import_module(_extract_release(commit)[0]).Study(
        *_convert_tables(config, commit), [size], budget=size * schedule.cells, seed=seed
    )
    picks = [study.recommend().candidate for _ in problem.iterate_trials(_Adapter(study), seed)]
    regret = problem.truth.max() - problem.truth[picks].to_numpy()
    return pd.DataFrame({"regret": regret}, dtype="float32")


class _Adapter:
    """Translates between today's `Trial` and the release's."""

    def __init__(self, study: Any) -> None:
        self._study = study

    def ask(self, period: Any = None) -> Trial | None:
        trial = self._study.ask(period)
        return trial and Trial(trial.id, trial.candidate, trial.size, trial.period)

    def tell(self, trial: Trial, events: pd.DataFrame) -> None:
        self._study.tell(trial.id, events)


@cache
def _extract_release(commit: str) -> tuple[str, TemporaryDirectory]:
    """Make the package at ``commit`` importable under a new name, while the directory lives."""
    name, directory = f"aoemf_{commit}", TemporaryDirectory()
    archive = subprocess.check_output(["git", "archive", f"{commit}:aoemf"], cwd=ROOT)
    with tarfile.open(fileobj=BytesIO(archive)) as files:
        files.extractall(Path(directory.name, name), filter="data")
    for path in Path(directory.name).rglob("*.py"):
        path.write_text(re.sub(r"\baoemf\b", name, path.read_text("utf-8")), "utf-8")
    sys.path.append(directory.name)
    return name, directory


@cache
def _convert_tables(config: ProblemConfig, commit: str) -> tuple[pd.DataFrame, pd.DataFrame, Any]:
    space = config.problem().space
    actions = [
        space.actions[space.policies.get_action_probabilities(index).argmax(axis=1)]
        for index in range(len(space))
    ]
    table = np.array(actions, np.uint16).T
    decisions = pd.DataFrame(table, space.contexts.index, space.candidates.index)
    space_class = import_module(f"{_extract_release(commit)[0]}.tables.space").Space
    policies = space_class(space.candidates, space.contexts, decisions).policies
    return space.candidates, space.contexts, policies
