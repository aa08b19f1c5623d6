"""Selects the reproduction's reward tables by a rule that refers to no method's result."""

from itertools import count, islice
from math import inf
from typing import NamedTuple

import numpy as np
import pandas as pd

from aoemf._data.space import Space
from aoemf.experiments.cache import cached_map, register_run
from aoemf_book.paper.bias import compute_bias
from aoemf_book.problems.contextual_bandit import ContextualBandit

LOGIT_SCALE = 1.5
NEAR_BEST = 0.01
SEEDS_PER_BLOCK = 100


class Condition(NamedTuple):
    """Inclusive bounds on one statistic of a table, and the reason for them."""

    description: str
    minimum: float
    maximum: float
    reason: str


SEARCH_RULE = {
    "near_best": Condition(
        f"Fraction of candidates within {NEAR_BEST} of the best",
        -inf,
        0.02,
        "Otherwise a few random trials find a best candidate, and good methods tie.",
    ),
    "lead": Condition(
        "Lead of the best over the average candidate",
        0.1,
        inf,
        "About three standard errors of a cell of 200 users, so that a search can detect it.",
    ),
    "arms": Condition(
        "Arms that the best policy uses",
        3,
        inf,
        "Otherwise the context hardly matters, and the bandit is not contextual.",
    ),
    "edge_distance": Condition(
        "Distance from the centre of the best candidates to the grid's edge",
        0.15,
        inf,
        "A GP explores edges first, so it would find a best candidate there without searching.",
    ),
}
BIAS_RULE = {
    "low_bias": Condition(
        "Bias with 10 inducing points",
        -inf,
        0.015,
        "Figure 1 needs a surrogate that is nearly right.",
    ),
    "high_bias": Condition(
        "Bias with 5 inducing points", 0.04, inf, "Figure 2 needs one that is misleading."
    ),
}
RULE = SEARCH_RULE | BIAS_RULE


def make_config(table_seed: int, grid: int = 100) -> ContextualBandit:
    """Return the reproduction's problem on the reward table of ``table_seed``."""
    return ContextualBandit(table_seed, grid, LOGIT_SCALE)


def compute_search_statistics(space: Space, rewards: np.ndarray) -> dict[str, float]:
    """Return the statistics of `SEARCH_RULE` for ``rewards``, of shape (context, arm)."""
    truth = space.expectation(rewards[:, space.actions])
    centre = space.candidates[truth == truth.max()].mean()
    return {
        "near_best": np.mean(truth >= truth.max() - NEAR_BEST),
        "lead": truth.max() - truth.mean(),
        "arms": space.policies.get_action_probabilities(truth.argmax()).any(axis=0).sum(),
        "edge_distance": min(
            *(centre - space.candidates.min()), *(space.candidates.max() - centre)
        ),
    }


def compute_bias_statistics(config: ContextualBandit) -> dict[str, float]:
    """Return the statistics of `BIAS_RULE`."""
    return {"low_bias": compute_bias(config, 10), "high_bias": compute_bias(config, 5)}


def is_satisfied(rule: dict[str, Condition], statistics: dict[str, float]) -> bool:
    """Return whether ``statistics`` meet every condition of ``rule``."""
    return all(c.minimum <= statistics[name] <= c.maximum for name, c in rule.items())


@register_run("screen_tables", {"configs": [make_config(seed) for seed in (4, 46, 89)]})
def screen_tables(configs: list[ContextualBandit]) -> pd.DataFrame:
    """Return whether each table meets `RULE`. All ``configs`` must have the same grid."""
    space = configs[0].problem().space
    accepted = [
        is_satisfied(SEARCH_RULE, compute_search_statistics(space, config.sample_reward_table()))
        and is_satisfied(BIAS_RULE, compute_bias_statistics(config))
        for config in configs
    ]
    return pd.DataFrame({"table_seed": [c.table_seed for c in configs], "accepted": accepted})


def select_table_seeds(table_count: int) -> list[int]:
    """Return the first ``table_count`` seeds whose tables meet `RULE`."""

    def screen_block(start: int) -> pd.Series:
        configs = [make_config(seed) for seed in range(start, start + SEEDS_PER_BLOCK)]
        return cached_map(screen_tables, [{"configs": configs}]).query("accepted")["table_seed"]

    seeds = (int(seed) for start in count(0, SEEDS_PER_BLOCK) for seed in screen_block(start))
    return list(islice(seeds, table_count))


def tabulate_rule(config: ContextualBandit) -> pd.DataFrame:
    """Return one row per condition of `RULE`: its bound, the table's value, and its reason."""
    problem = config.problem()
    statistics = compute_search_statistics(problem.space, config.sample_reward_table())
    statistics |= compute_bias_statistics(config)
    rows = [
        {
            "statistic": c.description,
            "rule": f"≥\N{NBSP}{c.minimum:g}" if c.maximum == inf else f"≤\N{NBSP}{c.maximum:g}",
            "this table": f"{statistics[name]:.3g}",
            "met": "yes" if is_satisfied({name: c}, statistics) else "no",
            "reason": c.reason,
        }
        for name, c in RULE.items()
    ]
    return pd.DataFrame(rows)
