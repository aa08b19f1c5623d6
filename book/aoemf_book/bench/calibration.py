"""Coverage, error rates and power of the default method, on the scenarios and real problems."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from aoemf._statistics import compute_binomial_interval, compute_bootstrap_interval
from aoemf.experiments.cache import cached_map, register_run
from aoemf.methods import Method, method_named
from aoemf_book.bench.evaluation import DESIGNS, run_studies
from aoemf_book.problems.arms import Arms
from aoemf_book.problems.case import get_report_seeds
from aoemf_book.problems.real import REAL_CASES, STUDY_COUNTS
from aoemf_book.problems.scenarios import SCENARIO_CASES
from aoemf_book.summaries import save_summary

SCENARIO_SEEDS, POWER_SEEDS = get_report_seeds(100), get_report_seeds(50)
PROBABILITY_BINS = [0, 0.1, 0.25, 0.4, 0.6, 0.8, 0.95, 1]
PROPORTIONS = ["winner_covered", "lift_covered", "clear", "wrong"]
MIN_COVERAGE, MIN_POOLED_COVERAGE = 0.88, 0.93
MAX_WRONG_SHARE, MIN_LOSS_RATIO, MAX_WIDTH_RATIO = 0.05, 0.5, 1.2
LEAD_STANDARD_ERRORS, CLICKS_PER_CELL, MIN_POWER = 5, 300, 0.85


def _shrink_power_run(call: dict[str, Any]) -> dict[str, Any]:
    return {"method": method_named("random"), "problems": [Arms(0, 2, 0.3, 0.2)], "size": 200}


@register_run("detect_leaders", _shrink_power_run)
def detect_leaders(method: Method, problems: list[Arms], size: int) -> pd.DataFrame:
    """For each problem, whether one cell for each arm makes the best arm a clear winner."""
    detected = []
    for config in problems:
        problem = config.problem()
        study = problem.study(method=method, seed=config.seed)
        cells = [(candidate, size) for candidate in problem.truth.index]
        list(problem.iterate_trials(study, config.seed, cells=cells))
        best = study.recommend()
        detected.append(best.clear_winner and best.candidate == problem.truth.idxmax())
    return pd.DataFrame({"detected": detected})


def measure_power() -> list[dict[str, Any]]:
    """The best arm leads by ``LEAD_STANDARD_ERRORS`` of the difference between two cells."""
    calls, arm_counts = [], []
    for arm_count, rate in product([2, 5, 20], [0.3, 0.01]):
        size = round(CLICKS_PER_CELL / rate)
        lead = LEAD_STANDARD_ERRORS * np.sqrt(2 * rate * (1 - rate) / size)
        problems = [Arms(seed, arm_count, rate, lead) for seed in POWER_SEEDS]
        calls.append({"method": method_named("stacked"), "problems": problems, "size": size})
        arm_counts += [f"{arm_count} arms"] * len(problems)
    detected = cached_map(detect_leaders, calls)["detected"].reset_index(drop=True)
    return [
        {"group": "power", "problem": name} | _describe_proportion("detected", outcomes)
        for name, outcomes in [*detected.groupby(arm_counts, sort=False), ("all", detected)]
    ]


def collect_studies() -> pd.DataFrame:
    """One row per study: its final look, with ``clear`` and ``wrong`` taken over all looks."""
    runs = {
        ("single", "scenarios", name): run_studies(case, SCENARIO_SEEDS)
        for name, case in SCENARIO_CASES.items()
    }
    for design, (name, case) in product(DESIGNS, REAL_CASES.items()):
        seeds = get_report_seeds(STUDY_COUNTS[design][name])
        runs[design, case.half, name] = run_studies(case, seeds, design)
    trials = pd.concat(runs, names=["design", "group", "problem", None]).astype(float)
    by_study = trials.groupby(["design", "group", "problem", "seed"], sort=False)
    return by_study.last().assign(**by_study[["clear", "wrong"]].max()).reset_index()


def summarize_studies(studies: pd.DataFrame) -> list[dict[str, Any]]:
    """One row per ``check``, with its ``mean`` and, where it has one, its 95% interval."""
    rows = [_describe_proportion(name, studies[name]) for name in PROPORTIONS]
    coverage = compute_bootstrap_interval(studies["leaderboard_covered"])
    rows.append({"check": "leaderboard_covered"} | vars(coverage))
    if (studies["design"] == "single").all():  # a targeted trial's mean estimates no metric
        rows.append({"check": "width_ratio", "mean": studies["width_ratio"].median()})
    true_loss = studies["regret"].mean()
    if true_loss and studies["problem"].nunique() == 1:  # problems differ in their units
        rows.append({"check": "loss_ratio", "mean": studies["expected_loss"].mean() / true_loss})
    return [row | {"studies": len(studies)} for row in rows]


def summarize_reliability(studies: pd.DataFrame) -> list[dict[str, Any]]:
    """For each bin of the stated probability of being best, how often the winner was the best."""
    studies = studies.dropna(subset="is_best")
    bins = pd.cut(studies["p_best"], PROBABILITY_BINS, include_lowest=True)
    return [
        _describe_proportion("reliability", part["is_best"]) | {"stated": part["p_best"].mean()}
        for _, part in studies.groupby(bins, observed=True)
    ]


def list_missed_targets(summary: pd.DataFrame) -> pd.DataFrame:
    """The rows of ``summary`` whose point estimate misses its target, by problem or over all."""
    rows = summary[(summary["problem"] != "all") | (summary["group"] == "all")]
    check, value = rows["check"], rows["mean"]
    min_coverage = np.where(rows["problem"] == "all", MIN_POOLED_COVERAGE, MIN_COVERAGE)
    return rows[
        (check.str.endswith("covered") & (value < min_coverage))
        | ((check == "wrong") & (value > MAX_WRONG_SHARE))
        | ((check == "loss_ratio") & (value < MIN_LOSS_RATIO))
        | ((check == "width_ratio") & (value > MAX_WIDTH_RATIO))
    ]


def _describe_proportion(check: str, outcomes: pd.Series) -> dict[str, Any]:
    estimate = compute_binomial_interval(outcomes.sum(), len(outcomes))
    return {"check": check, "studies": len(outcomes)} | vars(estimate)


def main() -> None:
    studies, rows = collect_studies(), measure_power()
    pooled = pd.concat([studies, studies.assign(group="all")])
    for (design, group), part in pooled.groupby(["design", "group"], sort=False):
        labels = {"design": design, "group": group}
        problems = [] if group == "all" else list(part.groupby("problem", sort=False))
        for name, subset in [*problems, ("all", part)]:
            rows += [labels | {"problem": name} | row for row in summarize_studies(subset)]
        rows += [labels | {"problem": "all"} | row for row in summarize_reliability(part)]
    save_summary("calibration", pd.DataFrame(rows))
