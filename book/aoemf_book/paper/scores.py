"""Reduces simulated trials to one row of scores per run."""

import numpy as np
import pandas as pd

from aoemf._statistics import Estimate, compute_bootstrap_interval

RUN = ["label", "seed"]
FINAL_COLUMNS = ["best_observed", "gap", "surrogate_gap", "deployed_gap", "covered", "overestimate"]


def pivot_by_users(runs: pd.DataFrame, column: str) -> pd.DataFrame:
    """Return one series' ``column`` by (users, seed). A value holds until the next trial ends."""
    return runs.pivot(index="users", columns="seed", values=column).ffill()


def compute_time_average(runs: pd.DataFrame, column: str) -> pd.Series:
    """Return the mean over users spent, from when every run has a value, by (label, seed)."""
    curves = runs.pivot(index="users", columns=RUN, values=column).ffill().dropna()
    durations = np.diff(curves.index, append=curves.index[-1] + 1)
    return pd.Series(np.average(curves, axis=0, weights=durations), curves.columns)


def compute_scores(runs: pd.DataFrame, budgets: list[int] | None = None) -> pd.DataFrame:
    """Score each run as if it had stopped at each budget.

    Args:
        runs: Trials, as `aoemf.experiments.runs.run` returns them for `simulate_with_rules`.
        budgets: Numbers of users. Default: the most that any run spent.

    Returns:
        One row per budget, label and seed, with the last values of `FINAL_COLUMNS`, the
        ``average_gap``, the mean ``trial_gap`` of the deployed candidates, and the fractions of
        trials that repeat a candidate or its true metric, which equal policies share.
    """
    runs = runs.assign(
        repeated_candidate=runs.duplicated([*RUN, "candidate"]),
        repeated_policy=runs.duplicated([*RUN, "trial_gap"]),
    )
    tables = []
    for budget in budgets or [runs["users"].max()]:
        trials = runs[runs["users"] <= budget]
        if trials.empty:
            continue
        groups = trials.groupby(RUN, sort=False)
        scores = groups[FINAL_COLUMNS].last().astype(float)
        scores["average_gap"] = compute_time_average(trials, "gap")
        means = groups[["trial_gap", "repeated_candidate", "repeated_policy"]].mean()
        tables.append(scores.join(means.astype(float)).assign(budget=budget))
    return pd.concat(tables).reset_index()


def tabulate_scores(scores: pd.DataFrame) -> pd.DataFrame:
    """Return each series' means over seeds at the largest budget, with 95% intervals."""
    names = {"best_observed": "best observation", "gap": "final gap", "average_gap": "average gap"}
    final = scores[scores["budget"] == scores["budget"].max()]
    rows = [
        {"method": label}
        | {
            name: f"{compute_bootstrap_interval(series[column]):.4f}"
            for column, name in names.items()
        }
        | {"interval coverage": f"{series['covered'].mean():.0%}"}
        for label, series in final.groupby("label", sort=False)
    ]
    return pd.DataFrame(rows)


def compute_sweep_results(runs: pd.DataFrame, design_size: int) -> pd.DataFrame:
    """Return what a sweep gathers of each run, whose first ``design_size`` trials are random."""
    names = {"gap": "final gap", "average_gap": "average gap", "best_observed": "best observation"}
    results = compute_scores(runs).set_index(RUN)[list(names)].rename(columns=names)
    selected = runs[runs.groupby(RUN).cumcount() >= design_size]
    results["mean size chosen"] = selected.groupby(RUN)["size"].mean()
    return results.reset_index().rename(columns={"label": "line"})


def estimate_difference(first: pd.Series, second: pd.Series) -> Estimate:
    """Return the mean of ``first - second`` over their shared index, with a 95% interval."""
    return compute_bootstrap_interval((first - second).dropna())


def expand_budgets(summary: pd.DataFrame) -> pd.DataFrame:
    """Return a summary whose scores are lists over budgets with one row per budget instead."""
    columns = [name for name, value in summary.iloc[0].items() if isinstance(value, list)]
    scores = summary.explode(columns, ignore_index=True)
    return scores.astype(dict.fromkeys(columns, float) | {"budget": int})
