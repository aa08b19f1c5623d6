"""Ax with an outcome constraint: Thompson sampling, and its default Bayesian optimisation.

Both yield, after each cell, the candidate indices and Ax's estimates for them: the objective's
mean, and the constrained metric's mean and standard error.
"""

import logging
from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr

from aoemf_book.bench.outside.ax_thompson import (
    compute_standard_errors,
    compute_traffic,
    fit_sampler,
)
from aoemf_book.bench.outside.simulator import ArmStatistics, Simulator
from aoemf_book.problems.unsubscribes import METRIC

COLUMNS = ["feedback", METRIC]
Estimates = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


def run_constrained_thompson(
    simulator: Simulator, limit: float, arm_count: int
) -> Iterator[Estimates]:
    """Split each cell by the arms' probability of being the best one within ``limit``."""
    from ax.exceptions.model import ModelError

    candidates = simulator.design[:arm_count]
    metrics = [ArmStatistics(len(candidates)) for _ in COLUMNS]
    arms = metrics[0].allocate_evenly(np.arange(len(candidates)), simulator.size)
    for _ in range(simulator.cells):
        events = simulator.deploy(candidates[arms])
        for metric, column in zip(metrics, COLUMNS, strict=True):
            metric.add(arms, events[column])
        sampler = fit_sampler(metrics)
        yield candidates, *np.array(sampler.Ys), np.sqrt(sampler.Yvars[1])
        try:
            weights = compute_traffic(sampler, simulator.rng, (np.eye(2)[1:], np.array([[limit]])))
        except ModelError:  # Ax finds no arm feasible, so the split stays even
            weights = None
        arms = simulator.rng.choice(len(candidates), simulator.size, p=weights)


def run_constrained_client(
    simulator: Simulator, limit: float
) -> Iterator[tuple[Estimates, Estimates]]:
    """Deploy one candidate in each cell, as ``ax.Client`` proposes with its default strategy.

    The candidates must be a full grid of their settings, which become choice parameters.

    Yields:
        The estimates for all candidates, and for those deployed so far.
    """
    from ax import ChoiceParameterConfig, Client
    from ax.exceptions.core import UnsupportedError
    from ax.utils.common.logger import set_ax_logger_levels

    set_ax_logger_levels(logging.ERROR)
    table, parameters = simulator.space.candidates, []
    for name, column in table.items():
        values = column.unique().tolist()
        kind = type(values[0]).__name__
        parameters.append(ChoiceParameterConfig(name, values, kind, is_ordered=kind != "str"))
    client = Client(random_seed=simulator.seed)
    client.configure_experiment(parameters)
    client.configure_optimization("feedback", [f"{METRIC} <= {limit}"])
    points, results = table.to_dict("records"), {}
    ((trial, point),) = client.get_next_trials(1).items()
    for _ in range(simulator.cells):
        index, arms = points.index(point), np.zeros(simulator.size, int)
        events, results[index] = simulator.deploy(arms + index), {}
        for column in COLUMNS:
            metric = ArmStatistics(1)
            metric.add(arms, events[column])
            results[index][column] = metric.means.item(), compute_standard_errors(metric).item()
        client.complete_trial(trial, results[index])
        ((trial, point),) = client.get_next_trials(1).items()  # which also refits the model
        try:
            estimates = dict(enumerate(client.predict(points)))
        except UnsupportedError:  # the initial design has no model
            estimates = results
        yield _to_arrays(estimates), _to_arrays({index: estimates[index] for index in results})


def select_feasible(estimates: Estimates, limit: float, min_probability: float) -> int:
    """Return the best candidate that probably meets ``limit``, or else the likeliest to."""
    candidates, objective, mean, error = estimates
    probability = ndtr((limit - mean) / error)
    is_feasible = probability >= min_probability
    scores = np.where(is_feasible, objective, -np.inf) if is_feasible.any() else probability
    return int(candidates[scores.argmax()])


def _to_arrays(estimates: dict[int, dict[str, tuple[float, float]]]) -> Estimates:
    rows = [(row["feedback"][0], *row[METRIC]) for row in estimates.values()]
    return np.array(list(estimates)), *np.transpose(rows)
