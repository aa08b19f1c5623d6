"""The paper's two metrics against users spent, as in its Figures 1 to 3 and 6 to 8."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from aoemf._plotting import STYLES, add_shared_legend, create_figure
from aoemf_book.paper.scores import pivot_by_users

BEST, GAP, PREDICTION = "best observation", "metric gap", "metric gap of the AOE prediction"
METRICS = {"best_observed": BEST, "gap": GAP, "surrogate_gap": PREDICTION}
MIN_PLOTTED_GAP = 1e-4


def compute_curves(runs: pd.DataFrame, dashed: tuple[str, ...] = ()) -> pd.DataFrame:
    """Return the plotted values: the mean and sd over repeats, by method, metric and users.

    Args:
        runs: Trials, as `aoemf.experiments.runs.run` returns them.
        dashed: The labels for which the gap of Eq. 3's own argmax is included.
    """
    tables = []
    for label, series in runs.groupby("label", sort=False):
        for column, metric in METRICS.items():
            if metric != PREDICTION or label in dashed:
                values = pivot_by_users(series, column).astype(float)
                statistics = {"mean": values.mean(axis=1), "sd": values.std(axis=1)}
                curve = {"method": label, "metric": metric, "users": values.index} | statistics
                tables.append(pd.DataFrame(curve | {"repeats": values.shape[1]}))
    return pd.concat(tables, ignore_index=True).round(6)


def plot_means(curves: pd.DataFrame) -> Figure:
    """Plot `compute_curves` with one panel per metric, and all methods in each."""
    figure, (best_axes, gap_axes) = create_figure(columns=2, height=4.5)
    for index, ((label, metric), curve) in enumerate(_group_curves(curves)):
        _plot_curve(best_axes if metric == BEST else gap_axes, curve, label, metric, index // 2)
    _format_axes(best_axes, gap_axes, curves)
    best_axes.set(title="Higher is better", xlabel="users spent")
    gap_axes.set(title="Lower is better", xlabel="users spent")
    add_shared_legend(figure)
    return figure


def plot_bands(curves: pd.DataFrame) -> Figure:
    """Plot `compute_curves` as small multiples, with bands of one standard deviation."""
    labels = curves["method"].unique().tolist()
    figure, panels = create_figure(columns=len(labels), rows=2, height=5)
    best_row, gap_row = panels.reshape(2, -1)
    for (label, metric), curve in _group_curves(curves):
        row = best_row if metric == BEST else gap_row
        axes = row[labels.index(label)]
        _plot_curve(axes, curve, label, metric)
        if metric != PREDICTION:
            low, high = curve["mean"] - curve["sd"], curve["mean"] + curve["sd"]
            axes.fill_between(curve["users"], low, high, color=STYLES[label][0], alpha=0.2, lw=0)
            axes.set_title(label.replace(", ", ",\n"), fontsize=10)
            axes.tick_params(labelsize=9, labelleft=axes is row[0])
            if axes is not row[0]:
                axes.sharey(row[0])
                axes.sharex(row[0])
    _format_axes(best_row[0], gap_row[0], curves, tick_count=2, padding=4)
    best_row[0].autoscale()
    for axes in panels:
        axes.grid(axis="y", alpha=0.3)
    figure.supxlabel("users spent", fontsize=11)
    return figure


def _group_curves(curves: pd.DataFrame) -> pd.api.typing.DataFrameGroupBy:
    return curves.groupby(["method", "metric"], sort=False)


def _plot_curve(axes: Axes, curve: pd.DataFrame, label: str, metric: str, offset: int = 0) -> None:
    color, marker = STYLES[label]
    spacing = max(len(curve) // 6, 1)
    style = {"marker": marker, "ms": 5, "markevery": (offset % spacing, spacing), "label": label}
    if metric == PREDICTION:
        style = {"ls": "--", "label": f"{label}: AOE prediction"}
    axes.plot(curve["users"], curve["mean"], color=color, **style)


def _format_axes(
    best: Axes, gap: Axes, curves: pd.DataFrame, tick_count: int = 4, padding: float = 1.3
) -> None:
    gaps = curves[curves["metric"] != BEST]
    bottom = max(gaps["mean"].min() / padding, MIN_PLOTTED_GAP)
    top = max(1.1 * (gaps["mean"] + gaps["sd"].fillna(0)).max(), 10 * bottom)
    gap.set(yscale="log", ylim=(bottom, top), ylabel=f"{GAP} (log scale)")
    multiples = (1, 2, 5) if top < 100 * bottom else (1,)
    gap.yaxis.set(major_locator=LogLocator(subs=multiples), minor_locator=NullLocator())
    gap.yaxis.set_major_formatter("{x:g}")
    best.set_ylabel(f"{BEST} so far")
    for axes in (best, gap):
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.locator_params("x", nbins=tick_count)
