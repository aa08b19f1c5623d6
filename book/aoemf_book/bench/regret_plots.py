"""Grids of regret curves, with one panel for each problem."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator
from numpy.typing import ArrayLike

from aoemf._plotting import create_figure

COLUMN_COUNT = 3
BACKGROUND_STYLE = {"color": "#bbbbbb", "lw": 0.8, "zorder": 1}


def create_regret_grid(names: list[str]) -> tuple[Figure, dict[str, Axes]]:
    """A figure, and its titled panels by name, with regret on a logarithmic axis."""
    row_count = -(-len(names) // COLUMN_COUNT)
    figure, panels = create_figure(COLUMN_COUNT, row_count, 0.7 + 2.6 * row_count, 9.5)
    for axes, name in zip(panels, names, strict=False):
        axes.set(title=name, xlabel="users")
        axes.set_yscale("log", nonpositive="mask")
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.locator_params("x", nbins=3)
        axes.yaxis.set_major_locator(LogLocator(subs=[1, 3]))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
    for axes in panels[len(names) :]:
        axes.remove()
    figure.supylabel("mean regret", size=11)
    return figure, dict(zip(names, panels, strict=False))


def plot_regret(axes: Axes, curve: ArrayLike, size: int, **style: Any) -> None:
    """Plot the mean regret after each cell of ``size`` users. A regret of 0 is not drawn."""
    regrets = np.asarray(curve)
    axes.plot(size * np.arange(1, len(regrets) + 1), regrets, markevery=4, ms=5, **style)
