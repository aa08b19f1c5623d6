"""A bandit whose means are known, for simulation."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from aoemf.bandits.model import MAX_SIGMAS, BanditParameters, validate_array

RELATIVE_TOLERANCE = 16 * np.finfo(float).eps  # lets a mean lie exactly on its bias bound


@dataclass(eq=False)
class Instance:
    """A multi-fidelity bandit with known means.

    Args:
        means: Of shape (arm, fidelity), cheapest fidelity first. The last column is the truth.
        zeta: The bound on each fidelity's bias, of shape (fidelity,).
        costs: The cost of one pull, of shape (fidelity,).
        sigma: The standard deviation of Gaussian rewards. Optional for Bernoulli rewards.
        rewards: ``"gaussian"`` or ``"bernoulli"``.
    """

    means: np.ndarray
    zeta: np.ndarray
    costs: np.ndarray
    sigma: float
    rewards: str

    def __init__(
        self,
        means: ArrayLike,
        zeta: ArrayLike,
        costs: ArrayLike,
        sigma: float | None = None,
        rewards: str = "gaussian",
    ) -> None:
        self.means = validate_array("means", means, ("arm", "fidelity"))
        self.parameters = BanditParameters.from_arguments(
            len(self.means), zeta, costs, sigma, rewards
        )
        self.zeta, self.costs = np.array(self.parameters.zeta), np.array(self.parameters.costs)
        self.sigma, self.rewards = self.parameters.sigma, rewards
        for array in (self.means, self.zeta, self.costs):
            array.flags.writeable = False
        self._validate_means()

    def __repr__(self) -> str:
        arm_count, fidelity_count = self.means.shape
        return f"<Instance: {arm_count} arms, {fidelity_count} fidelities, {self.rewards} rewards>"

    @property
    def truth(self) -> np.ndarray:
        """The means at the top fidelity, of shape (arm,)."""
        return self.means[:, -1]

    @property
    def best_arm(self) -> int:
        """The arm with the highest true mean. A tie raises ``ValueError``."""
        truth = self.truth.tolist()
        maximum = max(truth)
        tolerance = RELATIVE_TOLERANCE * abs(maximum)
        best = [arm for arm, mean in enumerate(truth) if maximum - mean <= tolerance]
        if len(best) > 1:
            raise ValueError(f"arms {best[0]} and {best[1]} tie at {maximum:g}: no arm is the best")
        return best[0]

    def top_only(self) -> "Instance":
        """Return the same arms with only their top fidelity: the single-fidelity baseline."""
        return Instance(self.means[:, -1:], [0], self.costs[-1:], self.sigma, self.rewards)

    def _validate_means(self) -> None:
        if self.means.shape[1] != len(self.costs):
            raise ValueError(
                f"means has shape {self.means.shape}, but must be (arm, fidelity)"
                f" with {len(self.costs)} fidelities"
            )
        if self.rewards == "bernoulli" and not ((self.means >= 0) & (self.means <= 1)).all():
            raise ValueError("Bernoulli means must lie in [0, 1]")
        magnitude = np.abs(self.means).max()
        if magnitude > MAX_SIGMAS * self.sigma:
            raise ValueError(f"a mean of size {magnitude:g} is over {MAX_SIGMAS:g} times sigma")
        bias = np.abs(self.means - self.truth[:, None])
        limit = self.zeta * (1 + 1e-6) + RELATIVE_TOLERANCE * magnitude
        for arm, fidelity in np.argwhere(bias > limit):
            raise ValueError(
                f"arm {arm} has a bias of {bias[arm, fidelity]:g} at fidelity {fidelity},"
                f" beyond zeta = {self.zeta[fidelity]:g}"
            )
