"""The contextual bandit on the next reward tables, under every open choice and level of bias."""

from itertools import product

import pandas as pd

from aoemf.experiments.cache import cached_map, register_run
from aoemf.experiments.runs import Arm
from aoemf.surrogates.sparse_gp import SparseGP
from aoemf_book.paper.bias import compute_bias
from aoemf_book.paper.claims import BY_INDUCING_POINTS, PM, UCB
from aoemf_book.paper.runs import run_with_rules
from aoemf_book.paper.scores import compute_scores
from aoemf_book.paper.specifications import NO_REDEPLOYING
from aoemf_book.paper.tables import make_config, select_table_seeds
from aoemf_book.problems.contextual_bandit import ContextualBandit
from aoemf_book.summaries import save_summary

TABLE_COUNT, REPEATS = 20, 3
METHODS = ["random", "bo", "bo-centred", "aoe", UCB, PM, "aoe-mf-pm-ei"]
MAP_METHODS, INDUCING_POINTS = ["bo", "aoe", PM], [3, 5, 7, 10, 20]
SETTINGS, BUDGETS = {"cell_sizes": [200], "budget": 6000}, [1000, 2000, 4000, 6000]
KEY = ["table_seed", "inducing_points", "label"]


@register_run("measure_bias", {"config": ContextualBandit(0, 10), "inducing_points": [5]})
def measure_bias(config: ContextualBandit, inducing_points: list[int]) -> pd.DataFrame:
    """Return the table's bias for each number of inducing points."""
    rows = [(config.table_seed, n, compute_bias(config, n)) for n in inducing_points]
    return pd.DataFrame(rows, columns=["table_seed", "inducing_points", "bias"])


def list_series(table_seeds: list[int]) -> dict[tuple[int, int, str], Arm]:
    """Return each series by its `KEY`. Every table has seeds of its own."""
    series = {}
    for table_seed, points in product(table_seeds, INDUCING_POINTS):
        is_claimed = points in BY_INDUCING_POINTS
        seeds = range(1000 * table_seed, 1000 * table_seed + REPEATS)
        variants = product(METHODS, [True, False]) if is_claimed else product(MAP_METHODS, [True])
        for method, redeploy in variants:
            settings = SETTINGS | {"redeploy": redeploy, "surrogate": SparseGP(points)}
            key = table_seed, points, method + ("" if redeploy else NO_REDEPLOYING)
            series[key] = Arm(str(key), make_config(table_seed), method, seeds, settings)
    return series


def main() -> None:
    table_seeds = select_table_seeds(1 + TABLE_COUNT)[1:]  # the figures use the first
    series = list_series(table_seeds)
    scores = compute_scores(run_with_rules(list(series.values())), BUDGETS)
    means = scores.drop(columns="seed").groupby(["label", "budget"], sort=False).mean().round(5)
    # One list over BUDGETS for each score keeps the summary small.
    lists = means.reset_index("budget").groupby("label", sort=False).agg(list)
    summary = pd.DataFrame(series.keys(), map(str, series), KEY).join(lists)
    calls = [{"config": make_config(s), "inducing_points": INDUCING_POINTS} for s in table_seeds]
    summary["repeats"] = REPEATS
    save_summary("other_tables", summary.merge(cached_map(measure_bias, calls)))
