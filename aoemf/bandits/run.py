"""One run of a method up to its caps, and ``identify``, which simulates one."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from aoemf.bandits._engine import METHODS, compile_loop
from aoemf.bandits.instance import Instance
from aoemf.bandits.model import (
    BanditParameters,
    validate_delta,
    validate_positive,
    validate_vector,
)
from aoemf.bandits.state import (
    NONE,
    compute_pooling_weight,
    compute_precision,
    create_state,
    migrate_state,
)

DEFAULT_MAX_PULLS = 10_000_000


@dataclass(frozen=True)
class Result:
    """The outcome of a search so far.

    Attributes:
        arm: The best arm, or None unless the status is "decided".
        status: "decided", "undecided" (it reached a cap) or "running".
        cost: The total cost of the pulls.
        pulls: The pull counts, of shape (arm, fidelity).
        totals: The sums of the rewards, of shape (arm, fidelity).
        contradictions: The arms whose observed rewards contradict ζ.
        leader: ``arm`` if decided, and otherwise the arm with the highest estimate, which has no
            guarantee. None before the first pull.
    """

    arm: int | None
    status: str
    cost: float
    pulls: np.ndarray
    totals: np.ndarray
    contradictions: tuple[int, ...] = ()
    leader: int | None = None


class Run:
    """A method's state, with the parameters and caps that it runs under."""

    def __init__(
        self,
        parameters: BanditParameters,
        delta: float,
        method: str,
        mu_tilde: ArrayLike | None,
        bonus_scale: float | None,
    ) -> None:
        if not isinstance(method, str) or method not in METHODS:
            raise ValueError(f"unknown method {method!r}: choose from {', '.join(METHODS)}")
        self.parameters, self.method, self.state = parameters, method, create_state(parameters)
        run, sigma = self.state.run, parameters.sigma
        run["log_inverse_delta"] = -math.log(validate_delta(delta))
        run["log_union_bound"] = math.log(4 * self.state.stats.size) + run["log_inverse_delta"]
        if method in ("explore-a", "explore-b"):
            scale = 2 * sigma if bonus_scale is None else bonus_scale
            run["bonus_scale"] = validate_positive("bonus_scale", scale) / sigma
            best, second = _validate_mu_tilde(method, mu_tilde)
            run["best_mean_guess"], run["second_mean_guess"] = best / sigma, second / sigma

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        if "model" in attributes:  # pickled by version 0.1.0
            attributes["parameters"] = attributes.pop("model")
        vars(self).update(attributes)
        self.state = migrate_state(self.state, self.parameters)

    def set_caps(self, budget: float | None, max_pulls: int | None) -> None:
        default = DEFAULT_MAX_PULLS if budget is None else math.inf
        pull_limit = default if max_pulls is None else validate_positive("max_pulls", max_pulls)
        self.budget = math.inf if budget is None else validate_positive("budget", budget)
        self.state.run["budget"] = self.budget * (1 + 1e-12)  # 0.1 + 0.1 + 0.1 > 0.3
        self.state.run["max_pulls"] = min(pull_limit, 2**62)

    def run_pulls(self, means: np.ndarray, draws: np.ndarray, is_bernoulli: bool) -> bool:
        """Make one pull for each draw, and return whether the search needs another."""
        loop = compile_loop(self.method)
        return loop(self.state, means, draws, self.parameters.sigma, is_bernoulli)

    def record_rewards(self, *rewards: float) -> None:
        """Record observed rewards, as draws around zero means, and plan the next pull."""
        self.run_pulls(np.zeros(self.state.stats.shape), np.array(rewards, float), False)

    def get_result(self) -> Result:
        run, stats = self.state.run, self.state.stats
        winner, pulls = run["winner"].item(), stats["pull_count"].copy()
        status = "undecided" if run["is_finished"][0] else "running"
        return Result(
            arm=None if winner == NONE else winner,
            status=status if winner == NONE else "decided",
            cost=min(run["spent"].item(), self.budget),
            pulls=pulls,
            totals=pulls * stats["sample_mean"] * self.parameters.sigma,
            leader=self._find_leader() if winner == NONE else winner,
        )

    def _find_leader(self) -> int | None:
        counts, means = self.state.stats["pull_count"], self.state.stats["sample_mean"]
        pulled = np.flatnonzero(counts.any(axis=1))
        if not pulled.size:
            return None
        precision = compute_precision(counts[pulled], means[pulled], self.parameters.is_bernoulli)
        weights = compute_pooling_weight(precision, self.state.fidelities["zeta"])
        return int(pulled[np.average(means[pulled], axis=1, weights=weights).argmax()])


def identify(
    instance: Instance,
    delta: float = 0.1,
    method: str = "top-two",
    budget: float | None = None,
    seed: int | np.random.Generator = 0,
    *,
    max_pulls: int | None = None,
    mu_tilde: ArrayLike | None = None,
    bonus_scale: float | None = None,
    sub_gaussian: bool = False,
) -> Result:
    """Simulate a `Search` on an instance with known means.

    Args:
        instance: The bandit. Its best arm must be unique.
        delta: As in `Search`, and so are ``method``, ``budget``, ``max_pulls`` and ``bonus_scale``.
        seed: The seed or the generator of the rewards.
        mu_tilde: As in `Search`; the default is the two highest true means.
        sub_gaussian: Treat Bernoulli rewards as `Search` does when it is given only ``sigma=0.5``.

    Returns:
        The final result, "decided" or "undecided".
    """
    parameters, truth = instance.parameters, instance.truth.tolist()
    best_two = truth.pop(instance.best_arm), max(truth)
    assumed = replace(parameters, is_bernoulli=False) if sub_gaussian else parameters
    run = Run(assumed, delta, method, best_two if mu_tilde is None else mu_tilde, bonus_scale)
    run.set_caps(budget, max_pulls)
    rng, is_bernoulli = np.random.default_rng(seed), parameters.is_bernoulli
    means = instance.means.copy()  # Numba would compile the loop again for a read-only array
    # Python handles an interrupt only between blocks, so a block is limited to milliseconds.
    pull_count, max_block_size = 0, 2**20 // means.size
    while True:
        size = max(min(pull_count // 2, max_block_size), 512)
        draws = rng.random(size) if is_bernoulli else rng.normal(0, instance.sigma, size)
        if not run.run_pulls(means, draws, is_bernoulli):
            return run.get_result()
        pull_count += size


def _validate_mu_tilde(method: str, mu_tilde: ArrayLike | None) -> tuple[float, ...]:
    if mu_tilde is None:
        raise ValueError(f"{method} needs mu_tilde: estimates of the two highest true means")
    estimates = validate_vector("mu_tilde", mu_tilde)
    if len(estimates) != 2:
        raise ValueError(f"mu_tilde must contain two numbers, not {len(estimates)}")
    return estimates
