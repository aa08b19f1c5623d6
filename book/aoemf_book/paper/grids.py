"""Plots the verdicts over the open choices, and the advantage over bias and budget."""

import pandas as pd
from matplotlib.figure import Figure

from aoemf._plotting import BLUE, GREY, RED, add_shared_legend, create_figure
from aoemf_book import verdicts
from aoemf_book.paper.claims import AVERAGE_GAP, BEST, GAP, PM, UCB, Comparison
from aoemf_book.paper.scores import estimate_difference
from aoemf_book.paper.specifications import ALTERNATIVES

MARKERS = {
    verdicts.REPRODUCED: {"marker": "o", "color": BLUE},
    verdicts.INCONCLUSIVE: {"marker": "o", "color": GREY, "fillstyle": "none"},
    verdicts.NOT_REPRODUCED: {"marker": "X", "color": RED},
}
ABBREVIATIONS = {
    **{PM: "PM", UCB: "UCB", "bo": "BO", "aoe": "AOE", "random": "random", None: "0"},
    **{"beats": ">", "is no worse than": "≥", "equals": "≈", "is almost at": "≈"},
    **{BEST: "best", GAP: "gap", AVERAGE_GAP: "avg. gap"},
}


def plot_choice_grid(judged: pd.DataFrame) -> Figure:
    """Plot the verdicts of `judge_specifications` that change at most one choice.

    Each row ends with the number of all distinct combinations that reproduce its comparison.
    """
    groups = judged.groupby(judged["comparison"].map(_abbreviate), sort=False)
    figure, (axes,) = create_figure(height=2 + 0.24 * len(groups), width=7.5)
    columns = [[], *([change] for change in ALTERNATIVES)]
    for row, (_, group) in enumerate(groups):
        for changes, verdict in zip(group["changes"], group["verdict"], strict=True):
            if changes in columns:
                style = MARKERS[verdict] | {"ls": "", "ms": 8, "label": verdict}
                axes.plot(columns.index(changes), row, **style)
        count = (group["verdict"] == verdicts.REPRODUCED).sum()
        axes.text(
            len(columns) + 0.2, row, f"{count}/{len(group)}", ha="center", va="center", size=9
        )
    names = ["primary", *(name for name, _ in ALTERNATIVES.values()), "all combinations"]
    axes.set_xticks([*range(len(columns)), len(columns) + 0.2], names, rotation=90, size=10)
    axes.set_yticks(range(len(groups)), [name for name, _ in groups], size=9)
    axes.set(xlim=(-0.6, len(columns) + 1), ylim=(len(groups) - 0.4, -0.6))
    axes.xaxis.tick_top()
    axes.spines[:].set_visible(False)
    axes.grid(axis="y", alpha=0.25)
    axes.axvline(0.5, color=GREY, lw=0.8)
    add_shared_legend(figure)
    return figure


def tabulate_specifications(judged: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `judge_specifications` as text and numbers, for download."""
    rows = [
        {"claim": comparison.claim, "comparison": comparison.description}
        | {"metric": comparison.metric, "changes": "; ".join(ALTERNATIVES[c][1] for c in changes)}
        | {name: round(value, 6) for name, value in vars(estimate).items()}
        | {"verdict": verdict}
        for comparison, changes, estimate, verdict in judged.itertuples(index=False)
    ]
    return pd.DataFrame(rows)


def compute_advantage_map(scores: pd.DataFrame) -> pd.DataFrame:
    """Return AOE-MF-PM's advantage in the gap over BO and AOE, by inducing points and budget.

    Args:
        scores: One row per table, number of inducing points, label and budget.
    """
    rows = []
    for (points, budget), group in scores.groupby(["inducing_points", "budget"]):
        gaps = group.pivot(index="table_seed", columns="label", values="gap")
        cell = {"inducing_points": points, "bias": group["bias"].mean(), "budget": budget}
        rows += [
            {"baseline": name} | cell | vars(estimate_difference(gaps[name], gaps[PM]))
            for name in ("bo", "aoe")
        ]
    return pd.DataFrame(rows).round(6)


def plot_advantage_map(advantages: pd.DataFrame) -> Figure:
    """Plot `compute_advantage_map`, with one panel per baseline."""
    figure, panels = create_figure(columns=2, height=3.8)
    limit = 1.6 * advantages["mean"].abs().max()  # light enough for black text
    for axes, (name, cells) in zip(panels, advantages.groupby("baseline", sort=False), strict=True):
        means = cells.pivot(index="inducing_points", columns="budget", values="mean")
        axes.pcolormesh(means, cmap="RdBu", vmin=-limit, vmax=limit, ec="white")
        for cell in cells.itertuples():
            is_significant = cell.low > 0 or cell.high < 0
            axes.text(
                means.columns.get_loc(cell.budget) + 0.5,
                means.index.get_loc(cell.inducing_points) + 0.5,
                f"{cell.mean:+.3f}" if is_significant else f"({cell.mean:+.3f})",
                {"ha": "center", "va": "center", "size": 10},
                weight="bold" if is_significant else "normal",
            )
        bias = cells.groupby("inducing_points")["bias"].first()
        rows = [f"{value:.3f} ({points})" for points, value in bias.items()]
        axes.set_yticks([index + 0.5 for index in range(len(rows))], rows)
        budgets = [f"{budget:,}" for budget in means.columns]
        axes.set_xticks([index + 0.5 for index in range(len(budgets))], budgets)
        axes.set(xlabel="budget (users)", ylabel="bias (inducing points)")
        axes.set(title=f"AOE-MF-PM against {ABBREVIATIONS[name]}")
        axes.invert_yaxis()
    return figure


def _abbreviate(comparison: Comparison) -> str:
    words = comparison.first, comparison.relation, comparison.second, comparison.metric
    return "{}: {} {} {}, {}".format(comparison.claim, *map(ABBREVIATIONS.get, words))
