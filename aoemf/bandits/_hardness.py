"""Hardness and lower bounds. Arm 1 is the best and arm 2 the next; μ_k is a true mean."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import optimize, sparse

from aoemf.bandits.instance import Instance
from aoemf.bandits.model import validate_delta

GRID_SIZE = 201  # threshold means between a suboptimal arm's mean and the best


@dataclass(frozen=True)
class Hardness:
    """The quantities in the cost bounds of Wang et al. (2023).

    Attributes:
        gaps: Δ_km = μ_1 − (μ_km + ζ_m), but Δ_1m = (μ_1m − ζ_m) − μ_2.
        optimal_fidelities: Each arm's m*, which maximises r_km = Δ_km / √λ_m.
        H: Σ_k 1 / r²_{k m*}.
        G: Σ_k Σ_{m ≠ m*} 1 / (r_{k m*} − r_km)²; infinite if two fidelities tie.
        separation: LUCB, pulling at m*, can stop only if this is positive.
    """

    gaps: np.ndarray
    optimal_fidelities: np.ndarray
    H: float
    G: float
    separation: float


def hardness(instance: Instance) -> Hardness:
    """Compute the quantities that bound LUCB's cost.

    Args:
        instance: The bandit. Its best arm must be unique.

    Returns:
        The gaps, of shape (arm, fidelity), the optimal fidelities, of shape (arm,), and their sums.
    """
    best, arms = instance.best_arm, np.arange(len(instance.means))
    second, first = np.sort(instance.truth)[-2:]
    gaps = first - (instance.means + instance.zeta)
    gaps[best] = instance.means[best] - instance.zeta - second
    rates = gaps / np.sqrt(instance.costs)
    optimal = rates.argmax(axis=1)
    rate_gaps = rates[arms, optimal, None] - rates
    rate_gaps[arms, optimal] = np.inf
    with np.errstate(divide="ignore"):
        fidelity_hardness = float((rate_gaps**-2).sum())
    chosen, bias = instance.means[arms, optimal], instance.zeta[optimal]
    separation = (chosen - bias)[best] - np.delete(chosen + bias, best).max()
    arm_hardness = float((rates[arms, optimal] ** -2).sum())
    return Hardness(gaps, optimal, arm_hardness, fidelity_hardness, float(separation))


def best_allocation(instance: Instance) -> np.ndarray:
    """Compute the minimum-cost pull counts n for each unit of log(1/δ), with Gaussian noise.

    For each suboptimal arm b and each threshold mean x in [μ_b, μ_1],
    Σ_m n_1m (μ_1m − ζ_m − x)₊² + Σ_m n_bm (x − μ_bm − ζ_m)₊² ≥ 2σ².

    Args:
        instance: The bandit. Its best arm must be unique.

    Returns:
        The pull counts, of shape (arm, fidelity).
    """
    means, zeta, truth, best = instance.means, instance.zeta, instance.truth, instance.best_arm
    suboptimal = np.delete(np.arange(len(means)), best)
    grid = np.linspace(truth[suboptimal], truth[best], GRID_SIZE, axis=1)[..., None]
    margins = np.dstack([means[best] - zeta - grid, grid - (means[suboptimal] + zeta)[:, None]])
    indices = np.arange(means.size).reshape(means.shape)
    columns = np.hstack(
        [np.broadcast_to(indices[best], indices[suboptimal].shape), indices[suboptimal]]
    )
    # Each variable has its own unit, which keeps the linear program well scaled near a tie.
    rates = np.maximum(hardness(instance).gaps, 0).max(axis=1, keepdims=True) ** 2
    units = (rates * instance.costs / instance.costs[-1]).ravel()
    coefficients = np.maximum(margins, 0) ** 2 / units[columns][:, None]
    coefficients = np.minimum(coefficients, 1e12)  # the solver rejects larger values
    objective = np.repeat(rates.min() / rates, len(zeta))

    # Few constraints bind, so start with three for each arm and add the most violated.
    is_active = np.zeros(coefficients.shape[:2], dtype=bool)
    is_active[:, [0, GRID_SIZE // 2, -1]] = True
    while True:
        arm, point = is_active.nonzero()
        rows = np.repeat(np.arange(len(arm)), columns.shape[1])
        entries = (coefficients[arm, point].ravel(), (rows, columns[arm].ravel()))
        matrix = sparse.csr_array(entries, shape=(len(arm), means.size))
        solution = optimize.linprog(objective, -matrix, -np.ones(len(arm)))
        if not solution.success:
            raise RuntimeError(f"the best allocation was not found: {solution.message}")
        values = np.where(
            is_active, np.inf, np.einsum("blc,bc->bl", coefficients, solution.x[columns])
        )
        violated = np.flatnonzero(values.min(axis=1) < 1 - 1e-6)
        if not violated.size:
            return (2 * instance.sigma**2 * solution.x / units).reshape(means.shape)
        is_active[violated, values[violated].argmin(axis=1)] = True


def characteristic_cost(instance: Instance) -> float:
    """Compute C* of Poiani et al. (2024).

    Args:
        instance: The bandit. Its best arm must be unique.

    Returns:
        The cost of `best_allocation`.
    """
    return float((best_allocation(instance) @ instance.costs).sum())


def lower_bounds(instance: Instance, delta: float) -> dict[str, float]:
    """Compute lower bounds on the mean cost of any δ-correct method.

    Args:
        instance: A bandit with Gaussian rewards. Its best arm must be unique.
        delta: The maximum error probability.

    Returns:
        2σ²H log(1/2.4δ) under the key "H", and the tight C* log(1/2.4δ) under "C*".
    """
    if instance.rewards != "gaussian":
        raise ValueError("the lower bounds hold for Gaussian rewards only")
    log_term = max(-math.log(2.4 * validate_delta(delta)), 0)
    return {
        "H": 2 * instance.sigma**2 * hardness(instance).H * log_term,
        "C*": characteristic_cost(instance) * log_term,
    }
