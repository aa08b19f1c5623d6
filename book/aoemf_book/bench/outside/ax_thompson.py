"""Ax's empirical-Bayes Thompson sampling, through the generator that Ax's adapter calls."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from aoemf_book.bench.outside.simulator import ArmStatistics, Simulator

SAMPLE_COUNT = 1000  # posterior samples for each cell's traffic; Ax's default is 10,000
MIN_ARM_USERS = 2  # Ax needs a mean and a standard error for every arm


def run_ax_thompson(simulator: Simulator, arm_count: int) -> Iterator[int]:
    """Split each cell over ``arm_count`` random candidates by their probability of being best.

    Yields:
        The candidate with the highest James-Stein estimate.
    """
    candidates = simulator.design[:arm_count]
    statistics, weights = ArmStatistics(len(candidates)), None
    for _ in range(simulator.cells):
        if weights is None:
            arms = statistics.allocate_evenly(np.arange(len(candidates)), simulator.size)
        else:
            arms = simulator.rng.choice(len(candidates), simulator.size, p=weights)
        statistics.add(arms, simulator.deploy(candidates[arms])["feedback"])
        estimates = statistics.means
        if statistics.counts.min() >= MIN_ARM_USERS:
            sampler = fit_sampler([statistics])
            weights = compute_traffic(sampler, simulator.rng)
            # Full shrinkage makes all estimates equal, so the raw means break ties.
            estimates = np.array(sampler.Ys[0]) + 1e-9 * statistics.means
        yield candidates[simulator.select_argmax(estimates)]


def compute_standard_errors(statistics: ArmStatistics) -> np.ndarray:
    """Return Ax's Agresti-Coull standard errors for rates, and pooled ones for other feedback."""
    from ax.utils.stats.statstools import agresti_coull_sem  # Ax is optional, and slow to import

    if statistics.is_binary:
        return agresti_coull_sem(statistics.sums, statistics.counts)
    return np.sqrt(statistics.variance / statistics.counts)


def fit_sampler(metrics: list[ArmStatistics]) -> Any:
    """Return Ax's generator, fitted to the objective and then any constrained metrics."""
    from ax.generators.discrete.eb_thompson import EmpiricalBayesThompsonSampler

    arms = list(range(len(metrics[0].counts)))
    sampler = EmpiricalBayesThompsonSampler(SAMPLE_COUNT, min_weight=0)
    sampler.fit(
        Xs=[[[arm] for arm in arms]] * len(metrics),
        Ys=[metric.means.tolist() for metric in metrics],
        Yvars=[(compute_standard_errors(metric) ** 2).tolist() for metric in metrics],
        parameter_values=[arms],
        outcome_names=[f"metric_{index}" for index in range(len(metrics))],
    )
    return sampler


def compute_traffic(
    sampler: Any,
    rng: np.random.Generator,
    outcome_constraints: tuple[np.ndarray, np.ndarray] | None = None,
) -> np.ndarray:
    """Return each arm's probability of being the best one that satisfies A y ≤ b, if given."""
    from ax.utils.common.random import with_rng_seed

    objective_weights = np.eye(len(sampler.Ys))[0]
    with with_rng_seed(int(rng.integers(2**31))):  # Ax uses the global generator
        *_, metadata = sampler.gen(len(sampler.X), [], objective_weights, outcome_constraints)
    return np.array([weight for _, weight in metadata["arms_to_weights"]])
