"""Judges the paper's claims under every combination of the choices that it leaves open."""

from itertools import product
from typing import NamedTuple

import pandas as pd

from aoemf._statistics import compute_bootstrap_interval
from aoemf_book import verdicts
from aoemf_book.paper.claims import AVERAGE_GAP, BEST, GAP, PM, STATEMENTS, UCB, Comparison

COLUMNS = {BEST: "best_observed", GAP: "gap", AVERAGE_GAP: "average_gap"}
NO_REDEPLOYING = ", no redeploying"  # the suffix of the labels of runs with redeploy=False


class Specification(NamedTuple):
    """One value for each open choice. The defaults are the primary analysis."""

    acquisition: str = PM  # the series that stands for AOE-MF-PM
    recommendation: str = "gap"  # the column that stands for AOE-MF-UCB's gap
    redeploying: str = ""  # the suffix of every label
    prior_mean: str = "bo"  # the series that stands for BO
    budget_thirds: int = 3


# Each other value of a field of Specification, with its short name and its condition.
ALTERNATIVES = {
    ("acquisition", "aoe-mf-pm-ei"): ("PM uses EI", "AOE-MF-PM uses expected improvement"),
    ("recommendation", "surrogate_gap"): ("UCB: Eq. 3", "AOE-MF-UCB recommends by Eq. 3"),
    ("recommendation", "deployed_gap"): (
        "UCB: deployed",
        "AOE-MF-UCB recommends a deployed candidate",
    ),
    ("redeploying", NO_REDEPLOYING): ("no redeploying", "no candidate is redeployed"),
    ("prior_mean", "bo-centred"): ("BO centred", "BO's prior mean is centred"),
    ("budget_thirds", 2): ("2/3 budget", "the budget is two thirds"),
    ("budget_thirds", 1): ("1/3 budget", "the budget is a third"),
}


def list_budgets(budget: int) -> list[int]:
    """Return the budgets at which `judge_specifications` needs scores."""
    return [budget * thirds // 3 for thirds in (1, 2, 3)]


def list_changes(specification: Specification) -> list[tuple[str, object]]:
    """Return the keys of `ALTERNATIVES` by which ``specification`` differs from the primary."""
    return [item for item in specification._asdict().items() if item in ALTERNATIVES]


def list_specifications() -> list[Specification]:
    """Return every combination of the open choices, with the fewest changes first."""
    values = [
        [default, *(value for name, value in ALTERNATIVES if name == field)]
        for field, default in Specification._field_defaults.items()
    ]
    return sorted(map(Specification._make, product(*values)), key=lambda s: len(list_changes(s)))


def judge_specifications(
    scores: pd.DataFrame, comparisons: list[Comparison], unit: str = "seed"
) -> pd.DataFrame:
    """Judge each comparison under each specification that affects it and that was run.

    Args:
        scores: As `compute_scores` returns them. The largest budget is the primary one.
        comparisons: What the paper asserts.
        unit: The column whose values pair the methods, and which the bootstrap resamples.

    Returns:
        One row per comparison and specification: ``comparison``, ``changes`` (keys of
        `ALTERNATIVES`), the advantage's ``estimate``, and the ``verdict``.
    """
    groups = scores.set_index(unit).groupby(["budget", "label"])
    series, budgets = dict(iter(groups)), list_budgets(scores["budget"].max())

    def locate_score(method: str, metric: str, choices: Specification) -> tuple:
        label = {PM: choices.acquisition, "bo": choices.prior_mean}.get(method, method)
        column = choices.recommendation if (method, metric) == (UCB, GAP) else COLUMNS[metric]
        return (budgets[choices.budget_thirds - 1], label + choices.redeploying), column

    rows, specifications = {}, list_specifications()
    for comparison, specification in product(comparisons, specifications):
        methods = filter(None, [comparison.first, comparison.second])
        locations = tuple(locate_score(m, comparison.metric, specification) for m in methods)
        if (comparison, locations) in rows or any(key not in series for key, _ in locations):
            continue
        first, *second = (series[key][column] for key, column in locations)
        sign = 1 if comparison.metric == BEST else -1
        estimate = compute_bootstrap_interval(sign * (first - sum(second)).dropna())
        verdict = verdicts.get_verdict(estimate, comparison.above, comparison.below)
        rows[comparison, locations] = comparison, list_changes(specification), estimate, verdict
    return pd.DataFrame(rows.values(), columns=["comparison", "changes", "estimate", "verdict"])


def tabulate_verdicts(judged: pd.DataFrame) -> pd.DataFrame:
    """Return one row per comparison of `judge_specifications`, for display.

    ``estimate`` is that of the primary analysis. If that does not reproduce the comparison but
    some single change does, ``verdict`` names each such change, and ``conditional`` holds their
    estimates.
    """
    rows = []
    for _, group in judged.groupby(judged["comparison"].map(str), sort=False):
        comparison, changes, estimate, verdict = group.iloc[0]
        if changes:  # the primary analysis was not run
            continue
        bounds = comparison.above, comparison.below
        is_reproduced = group["verdict"] == verdicts.REPRODUCED
        rescued = group[is_reproduced & (group["changes"].map(len) == 1) & ~is_reproduced.iloc[0]]
        conditions = ", or ".join(ALTERNATIVES[change][1] for [change] in rescued["changes"])
        rows.append(
            {
                "claim": comparison.claim,
                "statement": STATEMENTS[comparison.claim],
                "comparison": comparison.description,
                "metric": comparison.metric,
                "margin": verdicts.format_claimed_range(*bounds),
                "estimate": verdicts.format_estimate(estimate, *bounds),
                "primary": verdict,
                "verdict": verdicts.format_conditional_verdict(conditions)
                if conditions
                else verdict,
                "conditional": "; ".join(
                    verdicts.format_estimate(value, *bounds) for value in rescued["estimate"]
                ),
                "anchor": f"claim {comparison.claim} {comparison.description} {comparison.metric}",
            }
        )
    return pd.DataFrame(rows)
