"""Regret minimisation: eliminate at the top fidelity, then exploit at the lowest.

A pull earns its arm's true mean at any fidelity, so R(Λ) = (Λ/λ_1) μ_1 − E Σ_t μ_{I_t}.
The algorithm is reconstructed from the abstract of Wang et al. (2023).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from aoemf.bandits.instance import Instance
from aoemf.bandits.model import BanditParameters, validate_positive

MAX_PULLS = 1e15  # counts stay exact in a float64


@dataclass(frozen=True)
class Play:
    """The outcome of `play`.

    Attributes:
        pulls: The pull counts, of shape (arm, fidelity).
        survivors: The arms that shared the rest of the budget.
        cost: The total cost of the pulls.
    """

    pulls: np.ndarray
    survivors: np.ndarray
    cost: float


def play(
    arms: int,
    costs: ArrayLike,
    sigma: float,
    pull: Callable[[int, int], float],
    budget: float,
    epsilon: float | None = None,
) -> Play:
    """Minimise regret within a budget. It learns only at the top fidelity, so it needs no ζ.

    Args:
        arms: The number of arms.
        costs: The cost of one pull, of shape (fidelity,): non-decreasing.
        sigma: The sub-Gaussian parameter of the rewards.
        pull: A function of (arm, fidelity) that returns one reward.
        budget: The total cost Λ to pull_active_arms.
        epsilon: Arms within about this gap of the best may survive. The default,
            2σ(K log T / T)^⅓ with T = Λ/λ_1, gives the worst-case rate; a value below the smallest
            gap gives the logarithmic one.

    Returns:
        The pull counts, the surviving arms and the cost.
    """
    parameters = BanditParameters.from_arguments(arms, np.zeros(np.size(costs)), costs, sigma)

    def sample_reward_sums(counts: np.ndarray, fidelity: int) -> np.ndarray:
        sums, pulled = np.zeros(arms), np.flatnonzero(counts).tolist()
        for round_index in range(counts.max()):
            for arm in pulled:
                if round_index < counts[arm]:
                    sums[arm] += parameters.validate_reward(pull(arm, fidelity), arm, fidelity)
        return sums

    return _run_elimination(parameters, sample_reward_sums, budget, epsilon)


def regret(
    instance: Instance,
    budget: float,
    epsilon: float | None = None,
    seed: int | np.random.Generator = 0,
) -> float:
    """Simulate one `play`.

    Args:
        instance: The bandit.
        budget: As in `play`, and so is ``epsilon``.
        seed: The seed or the generator of the rewards.

    Returns:
        The regret R(Λ) of that run.
    """
    rng = np.random.default_rng(seed)

    def sample_reward_sums(counts: np.ndarray, fidelity: int) -> np.ndarray:
        means = instance.means[:, fidelity]
        if instance.rewards == "bernoulli":
            return rng.binomial(counts, means)
        return rng.normal(counts * means, instance.sigma * np.sqrt(counts))

    pulls = _run_elimination(instance.parameters, sample_reward_sums, budget, epsilon).pulls.sum(
        axis=1
    )
    best = instance.truth.max()
    forgone_pulls = budget / instance.costs[0] - pulls.sum()
    return float(forgone_pulls * best + pulls @ (best - instance.truth))


def _run_elimination(
    parameters: BanditParameters,
    sample_reward_sums: Callable[[np.ndarray, int], np.ndarray],
    budget: float,
    epsilon: float | None,
) -> Play:
    """``sample_reward_sums(counts, fidelity)`` makes ``counts[arm]`` pulls of each arm."""
    horizon = validate_positive("budget", budget) / parameters.costs[0]
    if horizon > MAX_PULLS:
        raise ValueError(f"the budget buys {horizon:g} pulls; the limit is {MAX_PULLS:g}")
    scale = 2 * parameters.sigma  # 1 for rewards in [0, 1]
    if epsilon is None:
        epsilon = scale * (parameters.arms * math.log(max(horizon, math.e)) / horizon) ** (1 / 3)
    phase_count = math.log2(2 * scale) - math.log2(validate_positive("epsilon", epsilon))
    pulls = np.zeros((parameters.arms, len(parameters.costs)), np.int64)
    active, sums, top = (
        np.arange(parameters.arms),
        np.zeros(parameters.arms),
        len(parameters.costs) - 1,
    )

    def pull_active_arms(fidelity: int, max_count: float) -> np.ndarray:
        """Divide up to ``max_count`` pulls among the active arms, within the budget."""
        remaining_budget = budget * (1 + 4e-16) - pulls.sum(axis=0) @ parameters.costs
        pull_count = int(min(max_count, max(remaining_budget, 0) / parameters.costs[fidelity]))
        quotient, remainder = divmod(pull_count, len(active))
        counts = np.zeros(parameters.arms, np.int64)
        counts[active] = quotient + (np.arange(len(active)) < remainder)
        pulls[:, fidelity] += counts
        return sample_reward_sums(counts, fidelity)

    for phase in range(math.ceil(phase_count)):
        target = math.ceil(4**phase * max(1, math.log(budget / (4**phase * parameters.costs[top]))))
        sums += pull_active_arms(top, target * len(active) - pulls[active, top].sum())
        if pulls[active, top].min() < target:
            break
        means = sums[active] / target
        active = active[means.max() - means < scale * 2.0 ** (1 - phase)]
        if len(active) == 1:
            break
    pull_active_arms(0, math.inf)
    return Play(pulls, active, min(float(pulls.sum(axis=0) @ parameters.costs), budget))
