"""Plots of a study whose candidates have one feature, for the introductory chapters."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from aoemf._plotting import BLACK, GREEN, GREY, STYLES
from aoemf._statistics import Z_95
from aoemf.problems import Problem
from aoemf.study import Study


def deploy_cells(
    study: Study, problem: Problem, cells: Iterable[tuple[int, int]], seed: int
) -> Study:
    """Deploy each (candidate, size) of ``cells``, with users from ``seed``; return ``study``."""
    list(problem.iterate_trials(study, seed, cells=cells))
    return study


def plot_belief(axes: Axes, study: Study, problem: Problem) -> None:
    """Plot the truth, the cells' means, the belief, and Eq. 3 if that is the prior mean."""
    ((name, feature),) = problem.space.candidates.items()
    leaderboard, observations = study.leaderboard().sort_index(), study.data.observations
    color = STYLES[study.method.name][0]
    axes.plot(feature, problem.truth, color=GREY, lw=3, alpha=0.6, label="truth")
    if study.method.surrogate_belief and study.method.surrogate_belief is not study.method.belief:
        prior = study.data.get_belief(study.method.surrogate_belief).mean
        axes.plot(feature, prior, "--", color=GREEN, label="Eq. 3")
    axes.plot(feature, leaderboard["mean"], color=color, label=f"{study.method.name}, 95% band")
    axes.fill_between(
        feature, leaderboard["low"], leaderboard["high"], color=color, alpha=0.15, lw=0
    )
    positions, half_widths = (
        feature.iloc[observations.candidate],
        Z_95 * np.sqrt(observations.noise),
    )
    style: dict[str, Any] = {"fmt": "o", "ms": 4, "lw": 0.8, "color": BLACK, "mfc": "white"}
    axes.errorbar(positions, observations.mean, half_widths, label="cell, 95% bar", **style)
    margin = 0.6 * np.ptp(problem.truth)
    axes.set_ylim(problem.truth.min() - margin, problem.truth.max() + margin)
    axes.set(xlabel=name, ylabel="play rate")
