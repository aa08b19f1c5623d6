"""Repeated bandit runs, in the form that ``cached_map`` takes. Seeds count from 0."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from aoemf.bandits import (
    BiasWarning,
    Instance,
    Result,
    Search,
    best_allocation,
    characteristic_cost,
    hardness,
    identify,
    regret,
)
from aoemf.experiments.cache import register_run

REFERENCE_MEANS = [[0.75, 0.8], [0.45, 0.4], [0.15, 0.2]]


def shrink_call(call: dict[str, Any]) -> dict[str, Any]:
    """Return the overrides of a reference run, which keeps the method and the kind of reward."""
    instance = Instance(REFERENCE_MEANS, [0.05, 0], [1, 4], 0.5, call["instance"].rewards)
    options = {k: v for k, v in call.get("options", {}).items() if k == "sub_gaussian"}
    overrides = {"instance": instance, "repeats": 4, "options": options | {"delta": 0.1}}
    overrides |= {"assumed_zeta": [0, 0], "budgets": [3000, 30_000]}
    return {name: value for name, value in overrides.items() if name in call}


@register_run("identifications", shrink_call)
def run_identifications(
    instance: Instance, method: str, repeats: int, options: dict[str, Any]
) -> pd.DataFrame:
    """One row for each seed. ``options`` go to ``identify``.

    ``sub_gaussian`` defaults to true here, so that all methods make the same noise assumption.
    """
    options = {"sub_gaussian": True} | options
    results = [identify(instance, method=method, seed=s, **options) for s in range(repeats)]
    pulls = np.array([result.pulls for result in results])
    optimal = hardness(instance).optimal_fidelities
    at_optimal = pulls[:, np.arange(len(optimal)), optimal].sum(axis=1)
    return pd.DataFrame(
        {
            "seed": range(repeats),
            "cost": np.array([result.cost for result in results], np.float32),
            "undecided": [result.arm is None for result in results],
            "wrong": [result.arm not in (None, instance.best_arm) for result in results],
            "optimal_share": (at_optimal / pulls.sum(axis=(1, 2))).round(3),
        }
    )


@register_run("outcomes", shrink_call)
def count_outcomes(
    instance: Instance, method: str, repeats: int, options: dict[str, Any]
) -> pd.DataFrame:
    """One row of counts, where the runs are too many to store."""
    counts = run_identifications(instance, method, repeats, options)[["undecided", "wrong"]].sum()
    return pd.DataFrame([{"runs": repeats, **counts}])


@register_run("misspecified_outcomes", shrink_call)
def count_misspecified_outcomes(
    instance: Instance, assumed_zeta: list[float], repeats: int
) -> pd.DataFrame:
    """One row of counts for top-two on Gaussian rewards, given a ζ that may be misspecified."""

    def run_search(rng: np.random.Generator) -> Result:
        search = Search(len(instance.means), assumed_zeta, instance.costs, instance.sigma)
        return search.run(lambda k, m: rng.normal(instance.means[k, m], instance.sigma))

    with warnings.catch_warnings(action="ignore", category=BiasWarning):
        results = [run_search(np.random.default_rng(seed)) for seed in range(repeats)]
    counts = {
        "undecided": sum(result.arm is None for result in results),
        "wrong": sum(result.arm not in (None, instance.best_arm) for result in results),
        "warned": sum(bool(result.contradictions) for result in results),
    }
    return pd.DataFrame([{"runs": repeats, **counts}])


@register_run("difficulty", shrink_call)
def compute_difficulty(instance: Instance) -> pd.DataFrame:
    """C* with and without the lower fidelities, and the pulls of the best allocation."""
    row = {
        "best": characteristic_cost(instance),
        "top_only": characteristic_cost(instance.top_only()),
        "pulls": best_allocation(instance).sum(),
    }
    return pd.DataFrame([row])


@register_run("regrets", shrink_call)
def simulate_regrets(
    instance: Instance, budgets: list[float], epsilon: float | None, repeats: int
) -> pd.DataFrame:
    rows = [
        (budget, seed, regret(instance, budget, epsilon, seed))
        for budget in budgets
        for seed in range(repeats)
    ]
    return pd.DataFrame(rows, columns=["budget", "seed", "regret"])
