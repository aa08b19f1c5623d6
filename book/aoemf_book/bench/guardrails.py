"""Users needed against Ax with an outcome constraint, where the top candidate breaks a guardrail.

Ax gets whichever of its settings is best on the reported seeds, which favours it.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from aoemf._statistics import compute_binomial_interval
from aoemf.experiments._probes import ReferenceProblem
from aoemf.experiments.cache import cached_map, register_run
from aoemf.methods import Method, method_named
from aoemf_book.bench.outside import SELECTION_CELLS
from aoemf_book.bench.outside.ax_constrained import (
    Estimates,
    run_constrained_client,
    run_constrained_thompson,
    select_feasible,
)
from aoemf_book.bench.outside.simulator import Simulator
from aoemf_book.bench.sample_efficiency import resample_cost_ratio, summarize_resamples
from aoemf_book.problems.case import Schedule, get_report_seeds
from aoemf_book.problems.hillstrom import Hillstrom
from aoemf_book.problems.unsubscribes import METRIC, Unsubscribes
from aoemf_book.summaries import save_summary

SCHEDULE = Schedule(5000)
SEEDS, CLIENT_SEEDS = get_report_seeds(30), get_report_seeds(5)  # a Client run takes a minute
MIN_PROBABILITIES = (0.5, 0.8, 0.95)  # of meeting the guardrail, for Ax's recommendation
# Each problem, and the numbers of random candidates that Thompson sampling may take as arms.
CASES = {
    "405 policies": (Unsubscribes(Hillstrom("visit")), (8, 32, 128)),
    "12 policies": (Unsubscribes(Hillstrom("visit"), 12), (12,)),
}
OURS, THOMPSON, CLIENT = "aoemf", "Ax, Thompson sampling", "Ax, Bayesian optimisation"
REFERENCE_CALL = {
    "config": Unsubscribes(ReferenceProblem(), 8, (0.02, 0.2, 0.05), limit=0.09),
    "seed": 0,
    "schedule": Schedule(300, 4),
}


@register_run("guardrail_study", REFERENCE_CALL)
def simulate_study(
    config: Unsubscribes, method: Method, seed: int, schedule: Schedule
) -> pd.DataFrame:
    """Return the ``regret`` of the recommendation after each cell, and whether it ``violates``."""
    problem = config.problem()
    study = problem.study(
        method=method,
        seed=seed,
        cell_sizes=[schedule.size],
        budget=schedule.size * schedule.cells,
        guardrails={METRIC: {"max": config.limit}},
    )
    picks = [study.recommend().candidate for _ in problem.iterate_trials(study, seed)]
    return problem.score_picks([problem.space.get_candidate_index(pick) for pick in picks])


@register_run("guardrail_thompson", REFERENCE_CALL | {"arm_count": 8})
def simulate_thompson(
    config: Unsubscribes, seed: int, schedule: Schedule, arm_count: int
) -> pd.DataFrame:
    simulator = Simulator(config, seed, schedule)
    return _score_estimates(config, run_constrained_thompson(simulator, config.limit, arm_count))


@register_run("guardrail_client", None)  # even a short reference run would slow the book's build
def simulate_client(config: Unsubscribes, seed: int, schedule: Schedule) -> pd.DataFrame:
    simulator = Simulator(config, seed, schedule)
    overall, deployed = zip(*run_constrained_client(simulator, config.limit), strict=True)
    scopes = {len(simulator.space): overall, schedule.cells: deployed}
    return pd.concat(_score_estimates(config, cells).assign(arms=n) for n, cells in scopes.items())


def run_thompson(name: str) -> pd.DataFrame:
    config, arm_counts = CASES[name]
    return pd.concat(
        cached_map(simulate_thompson, _list_calls(config, SEEDS, arm_count=n)).assign(arms=n)
        for n in arm_counts
    )


def run_client(name: str) -> pd.DataFrame:
    config = CASES[name][0]
    return cached_map(simulate_client, _list_calls(config, CLIENT_SEEDS))


def summarize_runs(runs: pd.DataFrame) -> dict[str, Any]:
    """Return the mean regret by cell, and how often the final recommendation violates."""
    violations = _get_matrix(runs, "violates")[:, -1]
    interval = compute_binomial_interval(violations.sum(), len(violations))
    curve = _get_matrix(runs, "regret").mean(axis=0)
    return {"seeds": len(violations), "curve": curve} | _prefix_fields("violation", interval)


def compare_with_ax(ours: pd.DataFrame, ax_runs: pd.DataFrame) -> dict[str, Any]:
    """Summarise Ax at its best setting, with its users over ours for the same mean regret."""
    (arm_count, min_probability), runs = min(
        ax_runs.groupby(["arms", "min_probability"]),
        key=lambda group: _get_matrix(group[1], "regret")[:, -SELECTION_CELLS:].mean(),
    )
    baseline = _get_matrix(runs, "regret")
    regrets, rng = _get_matrix(ours, "regret")[: len(baseline)], np.random.default_rng(0)
    ratio = summarize_resamples(resample_cost_ratio(regrets, np.ones_like(regrets), baseline, rng))
    setting = {"arms": arm_count, "min_probability": min_probability}
    return setting | summarize_runs(runs) | _prefix_fields("ratio", ratio)


def main() -> None:
    rows = []
    for name, (config, _) in CASES.items():
        ours = cached_map(
            simulate_study, _list_calls(config, SEEDS, method=method_named("stacked"))
        )
        results = {OURS: summarize_runs(ours), THOMPSON: compare_with_ax(ours, run_thompson(name))}
        if not config.candidate_count:  # only the full grid is a search space for the Client
            results[CLIENT] = compare_with_ax(ours, run_client(name))
        facts = {"problem": name} | cached_map(describe_problem, [{"config": config}]).iloc[
            0
        ].to_dict()
        rows += [facts | {"method": method} | result for method, result in results.items()]
    save_summary("guardrails", pd.DataFrame(rows))


@register_run("guardrail_problem", {"config": REFERENCE_CALL["config"]})
def describe_problem(config: Unsubscribes) -> pd.DataFrame:
    problem = config.problem()
    rates = problem.unsubscribe_rates
    facts = {"limit": config.limit, "top_rate": rates[problem.truth.argmax()]}
    return pd.DataFrame([facts | {"feasible_share": (rates <= config.limit).mean()}])


def _score_estimates(config: Unsubscribes, estimates: Iterable[Estimates]) -> pd.DataFrame:
    problem, by_cell, tables = config.problem(), list(estimates), []
    for probability in MIN_PROBABILITIES:
        picks = [select_feasible(cell, config.limit, probability) for cell in by_cell]
        tables.append(problem.score_picks(picks).assign(min_probability=probability))
    return pd.concat(tables, ignore_index=True)


def _list_calls(config: Unsubscribes, seeds: range, **arguments: Any) -> list[dict[str, Any]]:
    return [{"config": config, "seed": seed, "schedule": SCHEDULE} | arguments for seed in seeds]


def _get_matrix(runs: pd.DataFrame, column: str) -> np.ndarray:
    """Return the shape (seed, cell)."""
    return runs[column].to_numpy(float).reshape(-1, SCHEDULE.cells)


def _prefix_fields(prefix: str, estimate: Any) -> dict[str, float]:
    return {f"{prefix}_{name}": value for name, value in vars(estimate).items()}
