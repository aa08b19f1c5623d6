"""`stacked` against every baseline on the simulated suite. ``PART=suite:cnns`` runs one problem."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from aoemf.experiments._probes import ReferenceProblem
from aoemf.experiments.cache import cached_map, register_run
from aoemf.experiments.runs import simulate
from aoemf.methods import Method, method_named
from aoemf.problems import ProblemConfig
from aoemf_book.bench.sample_efficiency import resample_budget_ratio
from aoemf_book.bench.suite.baselines import BASELINES
from aoemf_book.bench.suite.cases import (
    BENCHMARK_CASES,
    DEVELOPMENT_SEEDS,
    REPORT_SEEDS,
    BenchmarkCase,
)
from aoemf_book.summaries import save_summary

SCORED_CELL_COUNT = 5  # the last cells of a development run: one alone is noisier


def _shrink_baseline(call: dict[str, Any]) -> dict[str, Any]:
    """The reference run covers the aggregation; methods and problems have their own."""
    studies = [(ReferenceProblem(), 0)]
    call = {"method": method_named("random"), "settings": {"cell_sizes": [20], "budget": 120}}
    return call | {"development": studies, "reported": studies}


@register_run("summarize_baseline", _shrink_baseline)
def summarize_baseline(
    method: Method,
    settings: dict[str, Any],
    development: list[tuple[ProblemConfig, int]],
    reported: list[tuple[ProblemConfig, int]],
) -> pd.DataFrame:
    """One baseline on one problem, from pairs of a config and a seed.

    Returns:
        Rows of ``statistic`` and ``value``: the "development" score, the mean regret "curve" by
        cell, and the final regret "by_seed".
    """
    development_regrets, regrets = (
        np.array([simulate(config, method, seed, settings)["gap"] for config, seed in studies])
        for studies in (development, reported)
    )
    statistics = {
        "development": [development_regrets[:, -SCORED_CELL_COUNT:].mean()],
        "curve": regrets.mean(axis=0),
        "by_seed": regrets[:, -1],
    }
    rows = [(name, float(value)) for name, values in statistics.items() for value in values]
    return pd.DataFrame(rows, columns=["statistic", "value"])


def list_baseline_calls(case: BenchmarkCase) -> dict[str, dict[str, Any]]:
    """The arguments of `summarize_baseline`, by baseline."""
    studies = {
        name: [(case.get_config(seed), seed) for seed in seeds]
        for name, seeds in [("development", DEVELOPMENT_SEEDS), ("reported", REPORT_SEEDS)]
    }
    return {
        name: {"method": method, "settings": case.get_settings(method)} | studies
        for name, method in BASELINES.items()
        if case.supports_method(method)
    }


def compute_default_regrets(case: BenchmarkCase, cells: int) -> np.ndarray:
    """Shape (seed, cell). Like the baselines, the method starts with the initial design."""
    method = replace(method_named("stacked"), supports_warm_start=False)
    call = {"method": method, "settings": case.get_settings(method, cells)}
    calls = [call | {"world": case.get_config(seed), "seed": seed} for seed in REPORT_SEEDS]
    return cached_map(simulate, calls)["gap"].to_numpy(float).reshape(len(calls), -1)


def measure_case(case: BenchmarkCase) -> pd.DataFrame:
    """One row per method. `stacked` has its regret by seed and cell, a baseline its statistics."""
    calls, rows = list_baseline_calls(case), []
    runs = cached_map(summarize_baseline, list(calls.values()))
    for index, name in enumerate(calls):
        row = runs.loc[index].groupby("statistic")["value"].agg(list).to_dict()
        rows.append({"method": name} | row | {"development": row["development"][0]})
    final_regrets = np.array(min(rows, key=lambda row: row["development"])["by_seed"])
    regrets = compute_default_regrets(case, case.cells)
    ratio = resample_budget_ratio(regrets, final_regrets, case.cells, np.random.default_rng(0))
    # A censored ratio biases the overall mean, which leaves out the misspecified problems.
    if ratio[0] < 1 and not (case.is_misspecified or case.is_slow):
        regrets = compute_default_regrets(case, 2 * case.cells)
    return pd.DataFrame([*rows, {"method": "stacked", "by_seed": regrets}])


def main(*names: str) -> None:
    if unknown := set(names) - set(BENCHMARK_CASES):
        raise SystemExit(f"Unknown problem {unknown.pop()!r}; use {', '.join(BENCHMARK_CASES)}.")
    for name in names or BENCHMARK_CASES:
        save_summary(f"suite:{name}", measure_case(BENCHMARK_CASES[name]))
