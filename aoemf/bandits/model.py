"""The parameters that are known before the first pull, and their validation."""

import math
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral, Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

MAX_ARMS = 10_000  # each step scans the arms
MAX_FIDELITIES = 32
MAX_COST_RATIO = 1e12
MAX_SIGMAS = 1e12  # further from zero, a float64 no longer resolves the noise
BERNOULLI_SIGMA = 0.5  # the sub-Gaussian parameter of any reward in [0, 1]


@dataclass(frozen=True)
class BanditParameters:
    """K arms, the bias bound ζ and the cost λ of each fidelity, and the reward distribution."""

    arms: int
    zeta: tuple[float, ...]
    costs: tuple[float, ...]
    sigma: float
    is_bernoulli: bool = False

    @classmethod
    def from_arguments(
        cls,
        arms: int,
        zeta: ArrayLike,
        costs: ArrayLike,
        sigma: float | None,
        rewards: str = "gaussian",
    ) -> Self:
        """Validate the arguments that `Search` and `Instance` share."""
        if not isinstance(arms, Integral) or not 2 <= arms <= MAX_ARMS:
            raise ValueError(f"the number of arms must be from 2 to {MAX_ARMS:,}, not {arms!r}")
        zeta, costs = validate_vector("zeta", zeta), validate_vector("costs", costs)
        if len(zeta) != len(costs):
            raise ValueError(f"zeta has {len(zeta)} fidelities but costs has {len(costs)}")
        if not 1 <= len(costs) <= MAX_FIDELITIES:
            raise ValueError(f"there must be 1 to {MAX_FIDELITIES} fidelities, not {len(costs)}")
        if costs[0] <= 0 or any(a > b for a, b in pairwise(costs)):
            raise ValueError(f"costs must be positive and sorted, cheapest first: {costs}")
        if zeta[-1] != 0 or any(a < b for a, b in pairwise(zeta)):
            raise ValueError(f"zeta must be non-increasing, and 0 at the top fidelity: {zeta}")
        if costs[-1] > MAX_COST_RATIO * costs[0]:
            raise ValueError(f"costs must lie within a factor of {MAX_COST_RATIO:g}: {costs}")
        sigma = _validate_sigma(sigma, rewards)
        if zeta[0] > MAX_SIGMAS * sigma:
            raise ValueError(f"zeta, {zeta[0]:g}, is over {MAX_SIGMAS:g} times sigma")
        return cls(int(arms), zeta, costs, sigma, rewards == "bernoulli")

    def validate_reward(self, reward: object, arm: int, fidelity: int) -> float:
        reward = reward.item() if isinstance(reward, np.generic) else reward
        subject = f"the reward of arm {arm} at fidelity {fidelity}"
        if not isinstance(reward, int | float) or not abs(reward) < math.inf:
            raise ValueError(f"{subject} must be one finite number, not {reward!r}")
        if self.is_bernoulli and reward not in (0, 1):
            raise ValueError(f"{subject} must be 0 or 1 with rewards='bernoulli', not {reward!r}")
        if abs(reward) > MAX_SIGMAS * self.sigma:
            raise ValueError(f"{subject}, {reward}, is over {MAX_SIGMAS:g} times sigma")
        return float(reward)


Model = BanditParameters  # the class name in a `Search` pickled by version 0.1.0


def validate_array(name: str, values: ArrayLike, axes: tuple[str, ...]) -> np.ndarray:
    """Return a float copy of ``values``, which must be finite and have the named ``axes``."""
    try:
        array = np.array(values, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a regular array of numbers: {error}") from None
    if array.ndim != len(axes):
        raise ValueError(f"{name} must have shape ({', '.join(axes)}), not {array.shape}")
    if not all(map(math.isfinite, array.flat)):
        raise ValueError(f"{name} must be finite, but contains NaN or infinity")
    return array


def validate_vector(name: str, values: ArrayLike) -> tuple[float, ...]:
    return tuple(validate_array(name, values, ("length",)).tolist())


def validate_positive(name: str, value: float) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be a positive, finite number, not {value!r}")
    return float(value)


def validate_delta(delta: float) -> float:
    if not isinstance(delta, Real) or not 0 < float(delta) < 1:
        raise ValueError(f"delta must lie strictly between 0 and 1, not {delta!r}")
    return float(delta)


def _validate_sigma(sigma: float | None, rewards: str) -> float:
    if not isinstance(rewards, str) or rewards not in ("gaussian", "bernoulli"):
        raise ValueError(f"rewards must be 'gaussian' or 'bernoulli', not {rewards!r}")
    if sigma is None and rewards == "gaussian":
        raise ValueError("sigma is required unless rewards='bernoulli'")
    sigma = BERNOULLI_SIGMA if sigma is None else validate_positive("sigma", sigma)
    if rewards == "bernoulli" and sigma != BERNOULLI_SIGMA:
        raise ValueError(f"Bernoulli rewards have sigma 0.5, not {sigma}: omit sigma")
    return sigma
