"""Active Offline Policy Selection (Konyushkova et al., 2021), without offline estimates."""

from collections.abc import Iterator

import numpy as np
from scipy import linalg, optimize

from aoemf_book.bench.outside.simulator import ArmStatistics, Simulator

KERNEL_CONTEXTS = 1000  # as in the authors' code
MEDIAN_CANDIDATES = 50  # whose distances to all the others give the initial lengthscale
INITIAL_CELLS = 2  # a study's initial design
LOG_BOUNDS = [(-10, 10), (-4, 4), (-10, 20)]  # of v, ℓ and b, in their initial units


def run_active_selection(simulator: Simulator, exploration: float) -> Iterator[int]:
    """Deploy the largest mean + ``exploration`` · sd under a GP, and yield the largest mean."""
    space, candidates = simulator.space, simulator.design
    contexts = simulator.rng.choice(len(space.contexts), KERNEL_CONTEXTS, p=space.weights)
    actions = simulator.decisions[:, contexts].take(candidates, axis=0)

    def compute_distances(arm: int) -> np.ndarray:
        return np.count_nonzero(actions != actions[arm], axis=1) / KERNEL_CONTEXTS

    distances = {arm: compute_distances(arm) for arm in range(len(candidates))[:MEDIAN_CANDIDATES]}
    median = max(np.median(list(distances.values())), 1 / KERNEL_CONTEXTS)
    statistics, log_parameters, arm = ArmStatistics(len(candidates)), np.zeros(3), 0
    for cell in range(1, simulator.cells + 1):
        arms = np.full(simulator.size, arm)
        statistics.add(arms, simulator.deploy(candidates[arms])["feedback"])
        distances[arm] = compute_distances(arm)
        observed = np.flatnonzero(statistics.counts)
        cross = np.array([distances[index] for index in observed]) / median
        # The unit is one cell's standard error, which is also the scale of the prior on v.
        targets = statistics.means[observed] / np.sqrt(statistics.variance / simulator.size)
        data = targets, simulator.size / statistics.counts[observed]
        log_parameters = optimize.minimize(
            compute_negative_log_posterior,
            log_parameters,
            (cross[:, observed], *data),
            jac=True,
            bounds=LOG_BOUNDS,
        ).x
        mean, variance = predict_metric(log_parameters, cross, observed, *data)
        yield candidates[simulator.select_argmax(mean)]
        upper_bounds = mean + exploration * np.sqrt(variance)
        arm = cell if cell < INITIAL_CELLS else simulator.select_argmax(upper_bounds)


def compute_negative_log_posterior(
    log_parameters: np.ndarray, distances: np.ndarray, targets: np.ndarray, noise: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return it and its gradient, up to a constant, for the kernel v exp(−d/ℓ) + b.

    As in the authors' code without offline estimates, v has an inverse-gamma prior of shape 1.
    """
    variance, lengthscale, bias = np.exp(log_parameters)
    kernel = variance * np.exp(-distances / lengthscale)
    covariance = kernel + bias + np.diag(noise)
    precision = np.linalg.inv(covariance)
    weights = precision @ targets
    value = (targets @ weights + np.linalg.slogdet(covariance)[1]) / 2
    outer = (precision - np.outer(weights, weights)) / 2
    gradient = np.array(
        [(outer * d).sum() for d in (kernel, kernel * distances / lengthscale, bias)]
    )
    gradient[0] += 2 - 1 / variance
    return value + 2 * log_parameters[0] + 1 / variance, gradient


def predict_metric(
    log_parameters: np.ndarray,
    distances: np.ndarray,
    observed: np.ndarray,
    targets: np.ndarray,
    noise: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return every arm's posterior mean and variance; ``distances`` is (observed arm, arm)."""
    variance, lengthscale, bias = np.exp(log_parameters)
    cross = variance * np.exp(-distances / lengthscale) + bias
    weights = linalg.cho_solve(linalg.cho_factor(cross[:, observed] + np.diag(noise)), cross)
    return targets @ weights, np.maximum(variance + bias - (cross * weights).sum(axis=0), 0)
