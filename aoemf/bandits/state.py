"""The state of one search, as the structured arrays that the compiled methods update.

Rewards, ζ and μ̃ are stored in units of σ, so the methods' formulas have σ = 1.
A method is one function, ``plan(state)``, which sets the winner or enqueues a round of pulls.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from aoemf.bandits.model import BERNOULLI_SIGMA, BanditParameters

NONE = -1

# These functions allocate nothing, so they can do without Numba's slow reference counting.
jit_inline = register_jitable(_nrt=False, error_model="numpy", forceinline=True)


def _make_dtype(integers: str, floats: str) -> np.dtype:
    fields = [(name, "i8") for name in integers.split()]
    return np.dtype(fields + [(name, "f8") for name in floats.split()])


# `migrate_state` matches fields by position, so a new field goes last.
FIDELITY = _make_dtype("", "zeta cost root_cost inverse_root_cost")
ARM_FIDELITY_STATS = _make_dtype(
    "pull_count",
    "sample_mean standard_error lower_bound upper_bound effective_cost",  # the last 3: top-two
)
ARM = _make_dtype(
    "pull_count fidelity is_eliminated bounds_are_current",  # fidelity: the selected one
    "spent log_pull_count estimate variance glr_statistic threshold_mean",
)
RUN = _make_dtype(
    "pull_count max_pulls is_finished winner leader phase head tail",  # queue[head:tail] is pending
    "spent budget log_inverse_delta log_union_bound"  # the union bound is 4KM/δ
    " best_mean_guess second_mean_guess bonus_scale is_bernoulli",
)


class State(NamedTuple):
    fidelities: np.ndarray  # (M,) of FIDELITY
    stats: np.ndarray  # (K, M) of ARM_FIDELITY_STATS
    arms: np.ndarray  # (K,) of ARM
    run: np.ndarray  # (1,) of RUN
    queue: np.ndarray  # one round of (arm, fidelity) rows


def create_state(parameters: BanditParameters) -> State:
    rows = zip(parameters.zeta, parameters.costs, strict=True)
    fidelities = np.array(
        [(zeta / parameters.sigma, cost, cost**0.5, cost**-0.5) for zeta, cost in rows], FIDELITY
    )
    stats = np.zeros((parameters.arms, len(fidelities)), ARM_FIDELITY_STATS)
    arms, run = np.zeros(parameters.arms, ARM), np.zeros(1, RUN)
    stats["standard_error"], arms["fidelity"], run["winner"] = np.inf, NONE, NONE
    run["is_bernoulli"] = parameters.is_bernoulli
    queue = np.zeros((max(parameters.arms, 2 * len(fidelities)), 2), np.int64)
    return State(fidelities, stats, arms, run, queue)


def migrate_state(stored: State, parameters: BanditParameters) -> State:
    """Copy an unpickled state, whose fields may have earlier names, into the current dtypes."""
    state = create_state(parameters)
    for target, source in zip(state[:-1], stored[:-1], strict=True):
        for name, old_name in zip(target.dtype.names or (), source.dtype.names or (), strict=False):
            target[name] = source[old_name]
    state.queue[:] = stored.queue
    return state


@jit_inline
def enqueue_pull(state: State, arm: int, fidelity: int) -> None:
    run = state.run[0]
    state.queue[run.tail, 0], state.queue[run.tail, 1] = arm, fidelity
    run.tail += 1


@jit_inline
def record_reward(state: State, arm: int, fidelity: int, reward: float) -> None:
    stats, totals, run = state.stats[arm, fidelity], state.arms[arm], state.run[0]
    stats.pull_count += 1
    weight = 1 / stats.pull_count
    stats.sample_mean += weight * (reward - stats.sample_mean)
    stats.standard_error = math.sqrt(weight)
    totals.pull_count += 1
    totals.spent += state.fidelities[fidelity].cost
    run.pull_count += 1
    run.spent += state.fidelities[fidelity].cost
    run.head += 1


@jit_inline
def compute_precision(count: Any, mean: Any, is_bernoulli: float) -> Any:
    """Return the inverse variance of a sample mean of ``count`` pulls, elementwise."""
    if not is_bernoulli:
        return count * 1.0
    rate = (count * mean * BERNOULLI_SIGMA + 0.5) / (count + 1)  # the Jeffreys estimate
    return count * BERNOULLI_SIGMA**2 / (rate * (1 - rate))


@jit_inline
def compute_pooling_weight(precision: Any, zeta: Any) -> Any:
    """Return a fidelity's weight in its arm's estimate, as if its bias were uniform on ±ζ."""
    return precision / (1 + precision * zeta**2 / 3)
