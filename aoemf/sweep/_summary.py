"""A sweep's means, and their plot against its first parameter."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from aoemf._plotting import STYLES, create_figure
from aoemf._statistics import compute_bootstrap_interval

MAX_PANELS, MAX_LINES = 12, 20
DASHES = ["-", "--", ":", "-."]


def summarize_results(results: pd.DataFrame, grid: list[str]) -> pd.DataFrame:
    """Return the mean over seeds and its 95% interval, by grid point, line and metric."""
    keys = [*grid, "line", "metric"]
    groups = results.groupby(keys, sort=False, dropna=False)["value"]
    with np.errstate(invalid="ignore"):  # an infinite metric has no interval, and is not drawn
        rows = [
            (*key, len(values), *vars(compute_bootstrap_interval(values)).values())
            for key, values in groups
        ]
    summary = pd.DataFrame(rows, columns=[*keys, "seeds", "mean", "low", "high"])
    return summary.replace([np.inf, -np.inf], np.nan)


def plot_summary(summary: pd.DataFrame) -> Figure:
    """Return a panel for each metric, with the first parameter's values evenly spaced."""
    x_parameter, *other_parameters = summary.columns[: list(summary).index("line")]
    tick_index, ticks = pd.factorize(summary[x_parameter].map(str))
    metrics = summary["metric"].unique()[:MAX_PANELS]
    columns = min(len(metrics), 2)
    rows = -(-len(metrics) // columns)
    figure, panels = create_figure(columns, rows, height=0.9 + 2.9 * rows)
    unused_styles = cycle(
        style for name, style in STYLES.items() if name not in set(summary["line"])
    )
    legend, groups = {}, summary.assign(tick_index=tick_index).groupby("line", sort=False)
    for line_index, (line, points) in enumerate(groups):
        color, marker = STYLES.get(str(line)) or next(unused_styles)
        suffix = (
            points[other_parameters].apply(
                lambda row: "".join(f", {k}={v}" for k, v in row.items()), axis=1
            )
            if other_parameters
            else [""] * len(points)
        )
        for dash, (rest, part) in zip(cycle(DASHES), points.groupby(np.array(suffix), sort=False)):
            for axes, metric in zip(panels, metrics, strict=False):
                if len(subset := part[part["metric"] == metric]):
                    x = subset["tick_index"] + 0.2 * (line_index - (len(groups) - 1) / 2) / len(
                        groups
                    )
                    axes.vlines(x, subset["low"], subset["high"], color, lw=1)
                    artists = axes.plot(x, subset["mean"], dash, color=color, marker=marker)
                    legend[f"{line}{rest}"] = artists[0]
    for axes, metric in zip(panels, metrics, strict=False):
        axes.set_xticks(range(len(ticks)), [tick[:24] for tick in ticks], parse_math=False)
        axes.set_xlabel(str(x_parameter).replace("_", " "), parse_math=False)
        axes.set_ylabel(metric, parse_math=False)
    for axes in panels[len(metrics) :]:
        axes.set_visible(False)
    names = list(legend)[:MAX_LINES]
    figure_legend = figure.legend(
        [legend[name] for name in names],
        names,
        loc="outside lower center",
        ncols=2 if other_parameters else 5,
    )
    for text in figure_legend.get_texts():
        text.set_parse_math(False)
    return figure
