"""The one compiled loop, which serves both simulated and observed rewards."""

import functools
import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numba
import numpy as np

from aoemf.bandits._iise import plan_iise
from aoemf.bandits._lucb import plan_explore_a, plan_explore_b
from aoemf.bandits._top_two import plan_top_two
from aoemf.bandits.state import NONE, State, record_reward

METHODS = {
    "top-two": plan_top_two,
    "explore-a": plan_explore_a,
    "explore-b": plan_explore_b,
    "iise": plan_iise,
}

Loop = Callable[[State, np.ndarray, np.ndarray, float, bool], bool]


@functools.cache
def compile_loop(method: str) -> Loop:
    plan = METHODS[method]

    def run_pulls(
        state: State, means: np.ndarray, draws: np.ndarray, sigma: float, is_bernoulli: bool
    ) -> bool:
        """Make one pull for each draw, and return whether the search needs another.

        A reward is its mean plus the draw or, if ``is_bernoulli``, whether the draw is below it.
        """
        run, index = state.run[0], 0
        while True:
            if run.head == run.tail and run.winner == NONE:
                run.head = run.tail = 0
                plan(state)
            arm, fidelity = state.queue[run.head, 0], state.queue[run.head, 1]
            exceeds_budget = run.spent + state.fidelities[fidelity].cost > run.budget
            is_capped = exceeds_budget or run.pull_count >= run.max_pulls
            run.is_finished = run.winner != NONE or is_capped
            if run.is_finished or index == len(draws):
                return not run.is_finished
            mean = means[arm, fidelity]
            reward = 1.0 * (draws[index] < mean) if is_bernoulli else mean + draws[index]
            record_reward(state, arm, fidelity, reward / sigma)
            index += 1

    # Numba names its cache file after the function, and misses edits to the files that it calls.
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    run_pulls.__qualname__ = f"{plan.__name__}_{hashlib.sha256(sources).hexdigest()[:12]}"
    compiled = numba.njit(run_pulls, error_model="numpy")
    with suppress(RuntimeError):  # no directory is writable: compile in each process
        compiled.enable_caching()
    return compiled
