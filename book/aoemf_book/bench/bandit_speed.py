"""Pulls per CPU second of each bandit method, on one core, after compilation."""

import time
from collections.abc import Callable
from itertools import count

import numpy as np
import pandas as pd

from aoemf.bandits import METHODS, Result, Search, identify
from aoemf_book.bandits.instances import PUBLISHED, make_equal_gap_instance
from aoemf_book.summaries import save_timings

SECONDS = 1.0


def measure_pulls_per_second(run: Callable[[int], Result]) -> float:
    """Whole runs, one for each seed, with their set-up and random draws."""
    run(0)
    started, pulls = time.process_time(), 0
    for seed in count():
        pulls += run(seed).pulls.sum()
        if (elapsed := time.process_time() - started) > SECONDS:
            break
    return round(pulls / elapsed, -3)


def measure_speeds(method: str) -> dict[str, float]:
    small, large = PUBLISHED["4x5"], make_equal_gap_instance(gap=0.8, arms=1000)

    def run_ask_and_tell(seed: int) -> Result:
        rng, arguments = np.random.default_rng(seed), (4, small.zeta, small.costs, small.sigma)
        search = Search(*arguments, method=method, mu_tilde=np.sort(small.truth)[:-3:-1])
        return search.run(lambda arm, fidelity: rng.normal(small.means[arm, fidelity], small.sigma))

    runs = {
        "4x5, δ = 0.1": lambda seed: identify(small, 0.1, method, seed=seed),
        "4x5, δ = 1e-100": lambda seed: identify(small, 1e-100, method, seed=seed),
        "1,000 arms": lambda seed: identify(large, 0.1, method, seed=seed),
        "4x5, ask and tell": run_ask_and_tell,
    }
    return {name: measure_pulls_per_second(run) for name, run in runs.items()}


def main() -> None:
    table = pd.DataFrame([{"method": method, **measure_speeds(method)} for method in METHODS])
    print(table.to_string(index=False))
    save_timings("bandit_speed", table)
