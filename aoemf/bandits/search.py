"""Best-arm identification from observed rewards, by ask and tell or with a ``pull`` function."""

import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from numpy.typing import ArrayLike

from aoemf.bandits.model import BanditParameters
from aoemf.bandits.run import Result, Run
from aoemf.bandits.state import State

FALSE_ALARM_PROBABILITY = 0.001  # of any BiasWarning in a search whose ζ and σ are correct


class BiasWarning(UserWarning):
    """The rewards contradict ζ or σ, so the guarantee does not hold."""


class Pull(NamedTuple):
    arm: int
    fidelity: int


class Search:
    """Identifies the arm with the highest true mean, with error probability at most ``delta``.

    Args:
        arms: The number of arms.
        zeta: The bound on each fidelity's bias, of shape (fidelity,): non-increasing, ending in 0.
        costs: The cost of one pull, of shape (fidelity,): non-decreasing.
        sigma: The sub-Gaussian parameter of the rewards: a Gaussian's standard deviation, or half
            the range of a bounded reward. Optional with ``rewards="bernoulli"``.
        delta: The maximum probability of returning a suboptimal arm.
        method: One of `METHODS`.
        budget: The cap on the total cost.
        max_pulls: The cap on the number of pulls; ten million if there is no ``budget`` either.
        mu_tilde: Estimates of the two highest true means. Explore-A and Explore-B require them.
        bonus_scale: The factor on Explore-A's exploration bonus; 2σ by default.
        rewards: ``"gaussian"`` for any sub-Gaussian rewards, or ``"bernoulli"`` for 0 and 1 only,
            with which top-two needs far fewer pulls when the means are near 0 or 1.
    """

    def __init__(
        self,
        arms: int,
        zeta: ArrayLike,
        costs: ArrayLike,
        sigma: float | None = None,
        delta: float = 0.1,
        method: str = "top-two",
        budget: float | None = None,
        *,
        max_pulls: int | None = None,
        mu_tilde: ArrayLike | None = None,
        bonus_scale: float | None = None,
        rewards: str = "gaussian",
    ) -> None:
        parameters = BanditParameters.from_arguments(arms, zeta, costs, sigma, rewards)
        self._run = Run(parameters, delta, method, mu_tilde, bonus_scale)
        self._contradictions: set[int] = set()
        self.set_caps(budget, max_pulls)

    def set_caps(self, budget: float | None = None, max_pulls: int | None = None) -> None:
        """Replace both caps, so that an undecided search can resume.

        Args:
            budget: The cap on the total cost, counted from the first pull.
            max_pulls: The cap on the number of pulls, counted likewise.
        """
        self._run.set_caps(budget, max_pulls)
        self._run.record_rewards()

    def ask(self) -> Pull | None:
        """Return the next pull, the same one until it is told, or None if the search has ended."""
        run, queue = self._run.state.run, self._run.state.queue
        return None if run["is_finished"][0] else Pull(*queue[run["head"][0]].tolist())

    def tell(self, pull: Pull, reward: float) -> None:
        """Record one reward. A call that raises ``ValueError`` changes nothing.

        Args:
            pull: The pull that `ask` returned.
            reward: Its reward, a finite number.
        """
        expected = self.ask()
        if expected is None:
            raise ValueError(f"the search is over ({self.result().status}): it accepts no reward")
        if not isinstance(pull, tuple | list) or tuple(pull) != expected:
            raise ValueError(f"expected the reward of {expected}, not of {pull!r}")
        arm, fidelity = expected
        self._run.record_rewards(self._run.parameters.validate_reward(reward, arm, fidelity))
        if arm not in self._contradictions and _contradicts_zeta(self._run.state, arm, fidelity):
            self._contradictions.add(arm)
            cause = f"the fidelities of arm {arm} disagree by more than zeta and sigma allow"
            warnings.warn(f"{cause}, so the result has no guarantee", BiasWarning, stacklevel=2)

    def run(self, pull: Callable[[int, int], float]) -> Result:
        """Ask and tell until the search ends. After an exception, call it again to resume.

        Args:
            pull: A function of (arm, fidelity) that returns one reward.

        Returns:
            The final result, "decided" or "undecided".
        """
        while (next_pull := self.ask()) is not None:
            self.tell(next_pull, pull(*next_pull))
        return self.result()

    def result(self) -> Result:
        """Return the result so far."""
        return replace(self._run.get_result(), contradictions=tuple(sorted(self._contradictions)))


def _contradicts_zeta(state: State, arm: int, fidelity: int) -> bool:
    """Return whether this fidelity's mean differs from another's by more than ζ and noise explain.

    Each fidelity's normal-mixture martingale is √(ρ/(n+ρ)) exp(n² error² / 2(n+ρ)), with ρ = 1/4.
    Ville's inequality bounds the product of two at all times, with a union bound over the pairs.
    For Bernoulli rewards the Krichevsky–Trofimov mixture is at least exp(n KL) / 2√n, which gives
    the same test with σ² replaced by the largest variance between the two sample means.
    """
    rows, zeta = state.stats[arm].tolist(), state.fidelities["zeta"].tolist()
    log_threshold = math.log(state.stats.size * len(rows) / (2 * FALSE_ALARM_PROBABILITY))
    count, mean, *_ = rows[fidelity]
    for (other_count, other_mean, *_), other_zeta in zip(rows, zeta, strict=True):
        excess = abs(mean - other_mean) - zeta[fidelity] - other_zeta
        if other_count > 0 and excess > 0:
            variance = (count + 0.25) / count**2 + (other_count + 0.25) / other_count**2
            if state.run["is_bernoulli"][0]:  # in units of σ = 1/2, a mean m has variance m(2 − m)
                noisiest_mean = sorted((mean, other_mean, 1.0))[1]
                variance *= noisiest_mean * (2 - noisiest_mean)
            penalty = math.log((4 * count + 1) * (4 * other_count + 1))
            if excess**2 > variance * (2 * log_threshold + penalty):
                return True
    return False
