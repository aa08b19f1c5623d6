"""Estimates, tables and curves from bandit runs. Each one discloses undecided runs."""

from collections.abc import Iterable, Mapping
from dataclasses import astuple
from math import inf
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import stats

from aoemf._plotting import STYLES
from aoemf._statistics import Z_95, Estimate, compute_binomial_interval, compute_bootstrap_interval
from aoemf.bandits import Instance
from aoemf.experiments.cache import Run, cached_map
from aoemf.experiments.records import record
from aoemf_book.bandits.instances import PUBLISHED
from aoemf_book.bandits.runs import run_identifications
from aoemf_book.display import make_anchor, show_table
from aoemf_book.verdicts import REPRODUCED, format_claimed_range, get_verdict

BASELINES = ["explore-a", "explore-b", "iise"]
HEADLINE_OPTIONS = {"delta": 0.1, "max_pulls": 2_000_000}
HEADLINE_REPEATS = 1000


def run_methods(
    cases: Mapping[Any, tuple[Instance, dict[str, Any]]],
    methods: Iterable[str],
    repeats: int | Mapping[Any, int],
    run: Run = run_identifications,
) -> pd.DataFrame:
    """Run each method on each case, which is an instance and the options of ``identify``.

    The method "top only" is top-two without the lower fidelities.

    Returns:
        The rows of ``run``, with the columns "case" and "method".
    """
    labels = [(case, method) for case in cases for method in methods]
    calls = [
        {
            "instance": cases[case][0].top_only() if method == "top only" else cases[case][0],
            "method": "top-two" if method == "top only" else method,
            "repeats": repeats if isinstance(repeats, int) else repeats[case],
            "options": cases[case][1],
        }
        for case, method in labels
    ]
    table = pd.DataFrame(labels, columns=["case", "method"]).join(cached_map(run, calls))
    return table.reset_index(drop=True)


def compute_headline_ratios(
    repeats: int = HEADLINE_REPEATS, options: dict[str, Any] = HEADLINE_OPTIONS
) -> pd.DataFrame:
    """Return each baseline's mean cost over top-two's on the published instances.

    Returns:
        The columns instance, baseline, mean, low and high.
    """
    cases = {name: (instance, options) for name, instance in PUBLISHED.items()}
    runs = run_methods(cases, ["top-two", *BASELINES], repeats)
    groups = dict(iter(runs.groupby(["case", "method"])))
    rows = [
        {"instance": name, "baseline": method}
        | vars(estimate_cost_ratio(groups[name, method], groups[name, "top-two"]))
        for name in cases
        for method in BASELINES
    ]
    return pd.DataFrame(rows)


def get_sweep_results(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the columns of each run that a sweep collects."""
    line = runs["case"].astype(str) + ", " + runs["method"]
    return runs[["seed", "cost", "undecided", "wrong"]].assign(line=line)


def format_cost(runs: pd.DataFrame) -> str:
    """Format the mean cost and its standard error, or a lower bound if any run is undecided."""
    mean, undecided_count = runs.cost.mean(), runs.undecided.sum()
    digits = ",.0f" if mean >= 100 else ".1f"
    if undecided_count:
        return f"over {mean:{digits}} ({undecided_count} of {len(runs)} undecided)"
    return f"{mean:{digits}} ± {runs.cost.sem():{digits}}"


def tabulate_costs(runs: pd.DataFrame, rows: str, columns: str) -> pd.DataFrame:
    table = runs.groupby([rows, columns], sort=False).apply(format_cost).unstack()
    table = table.loc[runs[rows].unique(), runs[columns].unique()]
    return table.rename_axis(columns=None).reset_index()


def fit_slopes(runs: pd.DataFrame, x: str, y: str = "cost") -> np.ndarray:
    """Return each seed's least-squares slope of the column ``y`` on the column ``x``."""
    table = runs.pivot_table(y, x, "seed").astype(float)
    return np.polyfit(table.index, table, 1)[0]


def fit_exponents(runs: pd.DataFrame, x: str, y: str = "cost") -> np.ndarray:
    """Return each seed's slope on logarithmic axes."""
    return fit_slopes(runs.assign(**{x: np.log(runs[x]), y: np.log(runs[y])}), x, y)


def estimate_mean(values: np.ndarray, runs: pd.DataFrame) -> Estimate:
    """Estimate the mean of one value per seed; the interval is infinite if a run is undecided."""
    estimate = compute_bootstrap_interval(values)
    return Estimate(estimate.mean, -inf, inf) if runs.undecided.any() else estimate


def estimate_cost_ratio(runs: pd.DataFrame, reference: pd.DataFrame) -> Estimate:
    """Estimate the ratio of mean costs, from the paired differences of the shared seeds.

    An undecided run's cost is only a lower bound, so it leaves one end of the interval open.
    """
    pairs = runs.merge(reference, on="seed", suffixes=("", "_reference"))
    costs, reference_costs = pairs.cost.to_numpy(float), pairs.cost_reference.to_numpy(float)
    ratio = costs.mean() / reference_costs.mean()
    differences = costs / costs.mean() - reference_costs / reference_costs.mean()
    margin = stats.t.ppf(0.975, len(pairs) - 1) * stats.sem(differences)
    low = 0 if pairs.undecided_reference.any() else ratio * np.exp(-margin)
    return Estimate(ratio, low, inf if pairs.undecided.any() else ratio * np.exp(margin))


def estimate_unpaired_ratio(runs: pd.DataFrame, reference: pd.DataFrame) -> Estimate:
    """Like `estimate_cost_ratio`, but from all seeds of both, as independent samples."""
    ratio = runs.cost.mean() / reference.cost.mean()
    error = np.hypot(*(rows.cost.sem() / rows.cost.mean() for rows in (runs, reference)))
    margin = stats.t.ppf(0.975, min(len(runs), len(reference)) - 1) * error
    low = 0 if reference.undecided.any() else ratio * np.exp(-margin)
    return Estimate(ratio, low, inf if runs.undecided.any() else ratio * np.exp(margin))


def estimate_share_below(ratios: pd.DataFrame, below: float) -> Estimate:
    """Estimate the share of rows whose `Estimate` values are all below ``below``.

    The mean counts rows by their point estimates. The ends count them by their intervals.
    """
    shares = [
        ratios.map(lambda ratio, end=end: getattr(ratio, end) < below).all(axis=1).mean()
        for end in ("mean", "high", "low")
    ]
    return Estimate(*shares)


def tabulate_error_rates(outcomes: pd.DataFrame) -> pd.DataFrame:
    """Tabulate rows of `count_outcomes`, which also have a column "delta", with a column per δ."""
    rows = [
        {"instance": name, "method": method}
        | {
            f"δ = {row.delta:g}": f"{compute_binomial_interval(row.wrong, row.runs):.1%}"
            for row in group.itertuples()
        }
        | {"undecided": f"{group.undecided.sum() / group.runs.sum():.0%}"}
        for (name, method), group in outcomes.groupby(["case", "method"], sort=False)
    ]
    return pd.DataFrame(rows)


def estimate_highest_error_ratio(outcomes: pd.DataFrame) -> Estimate:
    """Return the maximum over ``outcomes`` of error rate ÷ δ, and of each end of its interval."""
    ratios = [
        np.divide(astuple(compute_binomial_interval(row.wrong, row.runs)), row.delta)
        for row in outcomes.itertuples()
    ]
    return Estimate(*np.max(ratios, axis=0))


def estimate_worst_case(estimates: Iterable[Estimate], target: float) -> Estimate:
    """Return the estimate whose interval extends furthest from ``target``."""
    return max(estimates, key=lambda e: max(abs(e.low - target), abs(e.high - target)))


def judge_claim(
    statement: str, quantity: str, estimate: Estimate, above: float = -inf, below: float = inf
) -> dict[str, str]:
    """Return a row of `show_verdicts`, on the claim that ``quantity`` lies between two bounds."""
    return {
        "statement": statement,
        "quantity": quantity,
        "measured": f"{estimate:.3f}",
        "claimed": format_claimed_range(round(above, 3), round(below, 3)),
        "verdict": get_verdict(estimate, above, below),
    }


def show_verdicts(rows: list[dict[str, str]]) -> None:
    """Display rows from `judge_claim` with anchors, and record them for the first page."""
    table = pd.DataFrame(rows)
    show_table(table, anchors=table["statement"])
    record("verdicts", table.assign(anchor=table["statement"].map(make_anchor)))


def describe_growth(exponent: Estimate, bound: float, tolerance: float) -> str:
    """Say how an exponent compares with that of an upper bound. Slower growth is no failure."""
    if get_verdict(exponent, above=bound + tolerance) == REPRODUCED:
        return "faster than the bound"
    if get_verdict(exponent, below=bound - tolerance) == REPRODUCED:
        return "slower than the bound"
    is_equal = get_verdict(exponent, bound - tolerance, bound + tolerance) == REPRODUCED
    return ("as fast as the bound" if bound else "not at all") if is_equal else "unclear"


def plot_means(axes: Axes, runs: pd.DataFrame, x: str, y: str = "cost") -> None:
    """Plot each method's mean with 95% bars. An arrow marks a mean that has undecided runs."""
    for method, rows in runs.groupby("method", sort=False):
        points, (color, marker) = rows.groupby(x), STYLES[str(method)]
        mean, has_undecided = points[y].mean(), points.undecided.any()
        margins = Z_95 * points[y].sem()
        axes.errorbar(mean.index, mean, margins, marker=marker, ms=4, color=color, label=method)
        axes.plot(mean[has_undecided], linestyle="", marker=r"$\uparrow$", ms=16, color=color)
