"""Seconds for one decision: fit, score and choose. ``PART=decision:botorch`` skips slow emukit."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from aoemf.methods import Method, method_named
from aoemf.surrogates.sparse_gp import SparseGP
from aoemf_book.bench.decision import peers
from aoemf_book.bench.timing import measure_seconds, run_isolated
from aoemf_book.problems.contextual_bandit import ContextualBandit
from aoemf_book.summaries import save_timings

CELL_SIZES, CELL_COUNTS = [200, 1000], [20, 10]
SEEDS = range(2000, 2008)  # each gives a reward table and its cells; the first only warms up
ONE_THREAD = "botorch, one thread"
_botorch = replace(method_named("bo"), name="botorch", gain=peers.fit_and_score_with_botorch)
METHODS = {
    method.name: method
    for method in [
        method_named("stacked"),
        method_named("aoe-mf-pm"),
        _botorch,
        replace(_botorch, name=ONE_THREAD),
        replace(_botorch, name="emukit", gain=peers.fit_and_score_with_emukit),
    ]
}


def time_asks(method: Method, seed: int, count: int = 2) -> dict[str, object]:
    """Time a study's first ask, which also prepares the candidates' features, and a later one."""
    problem, rng = ContextualBandit(seed).problem(), np.random.default_rng(seed)
    cells = [(rng.choice(problem.truth.index), n) for n in np.repeat(CELL_SIZES, CELL_COUNTS)]
    surrogate = SparseGP() if method.name == "aoe-mf-pm" else None
    study = problem.study(method=method, cell_sizes=CELL_SIZES, surrogate=surrogate)
    list(problem.iterate_trials(study, seed, cells=cells))
    row: dict[str, object] = {"method": method.name, "state": seed}
    with threadpool_limits(1) if method.name == ONE_THREAD else nullcontext():
        for ask in ["first", "later"][:count]:
            row[ask] = measure_seconds(study.ask)
            [trial] = study.pending
            study.tell(trial, problem.deploy(trial, rng))
    return row


def compare_with_botorch() -> pd.DataFrame:
    methods = [method for name, method in METHODS.items() if name != "emukit"]
    rows = [time_asks(method, seed) for seed in SEEDS for method in methods]
    return pd.DataFrame(rows[len(methods) :])


def compare_with_emukit() -> pd.DataFrame:
    time_asks(METHODS["aoe-mf-pm"], SEEDS[0], 1)
    return pd.DataFrame([time_asks(METHODS[name], SEEDS[1], 1) for name in ("aoe-mf-pm", "emukit")])


COMPARISONS = {"botorch": compare_with_botorch, "emukit": compare_with_emukit}


def main(*names: str) -> None:
    if unknown := set(names) - set(COMPARISONS):
        raise SystemExit(f"Unknown case {unknown.pop()!r}; the cases are {', '.join(COMPARISONS)}.")
    for name in names or COMPARISONS:
        save_timings(f"decision:{name}", run_isolated(COMPARISONS[name]))
