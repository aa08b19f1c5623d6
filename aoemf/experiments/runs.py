"""Simulated studies: ask, deploy, tell, and record the recommendation's regret."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from aoemf.experiments._probes import ReferenceProblem
from aoemf.experiments._workers import Run
from aoemf.experiments.cache import cached_map, register_run
from aoemf.methods import Method, method_named
from aoemf.problems import ProblemConfig
from aoemf.study import Study


@dataclass(frozen=True)
class Arm:
    """One series of a figure: a method on a problem, with one run for each seed.

    Args:
        label: The series' name.
        world: The problem's config.
        method: A method's name.
        seeds: Each seeds one study and its users.
        settings: Further arguments of `Study`, including ``budget``.
    """

    label: str
    world: ProblemConfig
    method: str
    seeds: Iterable[int]
    settings: dict[str, Any]


def _shrink_simulation(call: dict[str, Any]) -> dict[str, Any]:
    """The reference run covers the loop and the initial design; methods have their own."""
    settings = {"cell_sizes": [20, 50], "budget": 300, "overhead": 10}
    method = method_named("random")
    return {"world": ReferenceProblem(), "method": method, "seed": 0, "settings": settings}


@register_run("simulate", _shrink_simulation)
def simulate(
    world: ProblemConfig, method: Method, seed: int, settings: dict[str, Any]
) -> pd.DataFrame:
    """Run one study until its budget is spent.

    Args:
        world: The problem's config.
        method: The study's method.
        seed: Seeds the study and its users.
        settings: Further arguments of `Study`, including ``budget``.

    Returns:
        One row per trial: its ``size`` and ``observed`` mean, the simple regret (the paper's metric
        gap) of the recommendation, ``gap``, and of Eq. 3's argmax, ``surrogate_gap``, and whether
        the recommendation's interval ``covered`` its true metric.
    """
    problem = world.problem()
    study = problem.study(method=method, seed=seed, **settings)
    if study.budget is None or study.budget < study.overhead + study.cell_sizes[0]:
        raise ValueError(f"A simulation needs a budget of one trial or more, not {study.budget}.")
    truth, rows = problem.truth, []
    for trial, events in problem.iterate_trials(study, seed):
        best = study.recommend()
        value = truth[best.candidate]
        rows.append(
            {
                "size": trial.size,
                "observed": events["feedback"].mean(),
                "gap": truth.max() - value,
                "surrogate_gap": truth.max() - _get_surrogate_argmax_metric(study, truth),
                "covered": best.interval[0] <= value <= best.interval[1],
            }
        )
    return pd.DataFrame(rows).astype(dict.fromkeys(["observed", "gap", "surrogate_gap"], "float32"))


def run(arms: list[Arm], simulation: Run = simulate) -> pd.DataFrame:
    """Simulate every seed of ``arms``, in parallel and through the cache.

    Args:
        arms: The series.
        simulation: A function with the parameters and at least the columns of `simulate`.

    Returns:
        The rows of `simulate`, with ``label``, ``seed``, the cumulative ``users``, and the running
        maximum ``best_observed``.
    """
    calls, names = [], []
    for arm in arms:
        method, settings = method_named(arm.method), dict(arm.settings)
        if method.default_surrogate is None:  # so experiments that differ in it share these runs
            settings.pop("surrogate", None)
        for seed in arm.seeds:
            calls.append({"world": arm.world, "method": method, "seed": seed, "settings": settings})
            names.append((arm.label, seed))
    if not calls:
        raise ValueError("There is nothing to run: name a method, and at least one repeat.")
    trials = cached_map(simulation, calls)
    trials["users"] = trials.groupby("call")["size"].cumsum()
    trials["best_observed"] = trials.groupby("call")["observed"].cummax()
    return pd.DataFrame(names, columns=["label", "seed"]).join(trials).reset_index(drop=True)


def _get_surrogate_argmax_metric(study: Study, truth: pd.Series) -> float:
    """Return the true metric of the candidate that maximizes Eq. 3 under the surrogate."""
    if study.method.surrogate_belief is None:
        return np.nan
    return truth.iloc[study.data.get_belief(study.method.surrogate_belief).mean.argmax()]
