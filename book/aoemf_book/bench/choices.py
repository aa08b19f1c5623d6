"""The regret of the methods that `decision` times, over whole studies with two cell sizes."""

from dataclasses import replace

import pandas as pd

from aoemf.experiments.cache import cached_map
from aoemf.experiments.runs import simulate
from aoemf.methods import method_named
from aoemf.surrogates.sparse_gp import SparseGP
from aoemf_book.bench.decision import peers
from aoemf_book.problems.contextual_bandit import ContextualBandit
from aoemf_book.summaries import save_summary

SEEDS, GRID = range(2000, 2030), 40
SETTINGS = {"cell_sizes": [200, 1000], "initial_per_size": 1, "budget": 4000}


def main() -> None:
    functions = {"belief": peers.fit_botorch, "gain": peers.score_with_botorch}
    series = {
        "stacked": (method_named("stacked"), SETTINGS),
        "aoe-mf-pm": (method_named("aoe-mf-pm"), SETTINGS | {"surrogate": SparseGP()}),
        "botorch": (replace(method_named("bo"), name="botorch-mf", **functions), SETTINGS),
    }
    rows = []
    for name, (method, settings) in series.items():
        shared = {"method": method, "settings": settings}
        calls = [{"world": ContextualBandit(seed, GRID), "seed": seed} | shared for seed in SEEDS]
        runs = cached_map(simulate, calls)
        after_design = runs[runs.groupby("call").cumcount() >= len(SETTINGS["cell_sizes"])]
        totals = after_design.eval("weighted = gap * size").groupby("call").sum()
        rows.append({"method": name, "by_seed": (totals["weighted"] / totals["size"]).tolist()})
    save_summary("choices", pd.DataFrame(rows))
