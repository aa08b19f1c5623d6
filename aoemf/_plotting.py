"""The style of the figures in reports, sweeps and the book."""

from math import ceil

import matplotlib
import numpy as np
from matplotlib.figure import Figure

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY, GREY, BLACK = "#CC79A7", "#56B4E9", "#777777", "#000000"
# A colour and a marker for each line, the same on every page. Dashes mean Eq. 3 alone.
STYLES = {
    "random": (GREY, "x"),
    "bo": (BLUE, "s"),
    "bo-centred": (SKY, "D"),
    "aoe": (GREEN, "^"),
    "aoe-mf-ucb": (PURPLE, "v"),
    "aoe-mf-pm": (RED, "o"),
    "aoe-mf-pm-ei": (ORANGE, "P"),
    "aoe-mf-pm, small cells": (GREEN, "."),
    "aoe-mf-pm, chosen cells": (ORANGE, "*"),
    "stacked": (BLACK, "h"),
    "botorch": (BLUE, "<"),
    "botorch-multitask": (SKY, ">"),
    "doubly-robust": (PURPLE, "X"),
    "doubly-robust-clipped": (GREY, "d"),
    "top-two": (BLUE, "o"),
    "explore-a": (ORANGE, "s"),
    "explore-b": (GREEN, "^"),
    "iise": (PURPLE, "v"),
    "top only": (GREY, "x"),
}


def create_figure(
    columns: int = 1, rows: int = 1, height: float = 3.6, width: float = 9.0
) -> tuple[Figure, np.ndarray]:
    """Return a figure of ``width`` by ``height`` inches, and its axes in row-major order."""
    matplotlib.rc("axes.spines", top=False, right=False)
    matplotlib.rc("font", size=11)
    matplotlib.rc("legend", frameon=False, fontsize=10)
    figure = Figure(figsize=(width, height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False).ravel()


def add_shared_legend(figure: Figure, columns: int = 4) -> None:
    """Add one legend of at most ``columns`` columns below the panels, with each label once."""
    pairs = [zip(*axes.get_legend_handles_labels(), strict=True) for axes in figure.axes]
    handles = {label: handle for pair in pairs for handle, label in pair}
    column_count = ceil(len(handles) / ceil(len(handles) / columns))  # balances the rows
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=column_count)
