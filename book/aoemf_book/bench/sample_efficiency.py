"""How many times fewer users a method needs than a baseline, for the same mean regret.

Each function that resamples returns its statistic first, followed by its bootstrap replicates.
"""

from collections.abc import Iterable

import numpy as np

from aoemf._statistics import RESAMPLES, Estimate


def count_cells_needed(mean_regrets: np.ndarray, target: np.ndarray | float) -> np.ndarray:
    """The first cell, counted from 1, from which the regret stays at or below ``target``.

    Cells run along the last axis. A regret that ends above ``target`` gives their count plus 1.
    """
    suffix_max = np.maximum.accumulate(mean_regrets[..., ::-1], axis=-1)
    return (suffix_max > np.asarray(target)[..., None] + 1e-9).sum(axis=-1) + 1


def resample_budget_ratio(
    regrets: np.ndarray, final_regrets: np.ndarray, cells: int, rng: np.random.Generator
) -> np.ndarray:
    """A baseline's budget, over the cells that the method needs for the baseline's final regret.

    Args:
        regrets: The method's, of shape (seed, cell). Cells beyond ``cells`` count only if the
            method does not reach the target within them.
        final_regrets: The baseline's, by seed.
        cells: The baseline's budget.
        rng: Resamples the paired seeds.
    """
    weights = _sample_seed_weights(len(regrets), rng)
    means, target = weights @ regrets, weights @ final_regrets
    needed = count_cells_needed(means[:, :cells], target)
    return cells / np.where(needed > cells, count_cells_needed(means, target), needed)


def resample_cost_ratio(
    regrets: np.ndarray, costs: np.ndarray, baseline_regrets: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The baseline's cost over the method's, to reach the larger of their two final regrets.

    Both reach that regret, so nothing is extrapolated, and neither pays for cells after it has.

    Args:
        regrets: The method's, of shape (seed, cell).
        costs: The method's cost of each cell, in units of the baseline's, of the same shape.
        baseline_regrets: Of the same shape, with the same seeds.
        rng: Resamples the paired seeds.
    """
    weights = _sample_seed_weights(len(regrets), rng)
    means, baseline_means = weights @ regrets, weights @ baseline_regrets
    target = np.maximum(means[:, -1], baseline_means[:, -1])
    last_index = count_cells_needed(means, target)[:, None] - 1
    cost = np.take_along_axis(weights @ costs.cumsum(axis=1), last_index, axis=1)[:, 0]
    return count_cells_needed(baseline_means, target) / cost


def resample_regret_ratio(
    regrets: np.ndarray, baseline_regrets: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The method's mean regret over the baseline's. Both have the shape (seed, cell)."""
    weights = _sample_seed_weights(len(regrets), rng)
    return (weights @ regrets.mean(axis=1)) / (weights @ baseline_regrets.mean(axis=1))


def combine_ratios(ratios: Iterable[np.ndarray]) -> np.ndarray:
    """The geometric mean over problems, replicate by replicate."""
    return np.exp(np.log(list(ratios)).mean(axis=0))


def summarize_resamples(resampled: np.ndarray) -> Estimate:
    """The statistic with its 95% percentile interval."""
    return Estimate(float(resampled[0]), *map(float, np.quantile(resampled[1:], [0.025, 0.975])))


def _sample_seed_weights(seed_count: int, rng: np.random.Generator) -> np.ndarray:
    uniform = np.full(seed_count, 1 / seed_count)
    return np.vstack([uniform, rng.multinomial(seed_count, uniform, RESAMPLES) / seed_count])
