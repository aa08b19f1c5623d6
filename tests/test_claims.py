"""The values behind the paper's verdicts and curves, on runs small enough to check by eye."""

from math import inf

import numpy as np
import pandas as pd
import pytest

from aoemf._statistics import Estimate
from aoemf.experiments.runs import simulate
from aoemf.methods import method_named
from aoemf.surrogates.sparse_gp import SparseGP
from aoemf_book import verdicts
from aoemf_book.paper import claims, curves, grids, specifications, tables
from aoemf_book.paper.claims import BEST, GAP, PM, UCB, Comparison
from aoemf_book.paper.evidence import Evidence, Score
from aoemf_book.paper.runs import simulate_with_rules
from aoemf_book.paper.scores import compute_scores
from aoemf_book.verdicts import INCONCLUSIVE, NOT_REPRODUCED, REPRODUCED


def make_trials(label, seed, users, gap, **columns):
    defaults = {"best_observed": 0.5, "surrogate_gap": gap, "deployed_gap": gap, "trial_gap": gap}
    defaults |= {"candidate": 0, "covered": True, "overestimate": 0.0}
    return pd.DataFrame(
        {"label": label, "seed": seed, "users": users, "gap": gap} | defaults | columns
    )


def make_scores(series):
    """Six seeds of each label. ``series`` maps a label to its columns, over three trials."""
    runs = pd.concat(
        make_trials(label, seed, [1, 2, 3], **{"gap": 0.02} | columns)
        for label, columns in series.items()
        for seed in range(6)
    )
    return compute_scores(runs.reset_index(drop=True), [1, 2, 3])


def judge(series, comparisons):
    judged = specifications.judge_specifications(make_scores(series), comparisons)
    return specifications.tabulate_verdicts(judged)


@pytest.mark.parametrize(
    ("low", "high", "bounds", "expected"),
    [
        (0.1, 0.3, (0, inf), REPRODUCED),
        (-0.3, -0.1, (0, inf), NOT_REPRODUCED),
        (-0.1, 0.3, (0, inf), INCONCLUSIVE),
        (0.0, 0.3, (0, inf), INCONCLUSIVE),
        (-0.1, 0.1, (-0.2, 0.2), REPRODUCED),
        (0.3, 0.4, (-0.2, 0.2), NOT_REPRODUCED),
        (-inf, inf, (0, inf), INCONCLUSIVE),
    ],
)
def test_verdict_compares_interval_with_bounds(low, high, bounds, expected):
    assert verdicts.get_verdict(Estimate(high, low, high), *bounds) == expected


def test_estimate_has_enough_digits_to_show_its_verdict():
    assert verdicts.format_estimate(Estimate(0.1, 2e-5, 0.2)) == "+0.10000 [+0.00002, +0.20000]"
    assert "-0.00501" in verdicts.format_estimate(Estimate(0.1, -0.00501, 0.2), above=-0.005)
    assert verdicts.format_estimate(Estimate(0.1, 0, 0.2)) == "+0.1000 [+0.0000, +0.2000]"


def test_scores_weight_gaps_by_users_and_stop_at_the_budget():
    runs = pd.concat(
        [
            make_trials("a", 0, [10, 20, 50], [0.9, 0.4, 0.1], candidate=[7, 8, 7]),
            make_trials("b", 0, [20, 40], [0.3, 0.2]),
        ],
        ignore_index=True,
    )
    scores = compute_scores(runs, [20, 50]).set_index(["label", "budget"])
    assert scores["gap"].to_dict() == {
        ("a", 20): 0.4,
        ("b", 20): 0.3,
        ("a", 50): 0.1,
        ("b", 50): 0.2,
    }
    assert scores.loc[("a", 50), "average_gap"] == pytest.approx((30 * 0.4 + 0.1) / 31)
    assert scores.loc[("b", 50), "average_gap"] == pytest.approx((20 * 0.3 + 11 * 0.2) / 31)
    assert scores.loc[("a", 50), "repeated_candidate"] == pytest.approx(1 / 3)


def test_curves_hold_each_value_until_the_next_trial_and_are_plotted_unchanged():
    runs = pd.concat(
        [
            make_trials(PM, 0, [10, 20, 30], [0.5, 0.3, 0.1], surrogate_gap=0.7),
            make_trials(PM, 1, [10, 30], [0.3, 0.1], surrogate_gap=0.5, best_observed=[0.6, 0.9]),
        ]
    )
    table = curves.compute_curves(runs, dashed=(PM,))
    gap = table[table["metric"] == curves.GAP]
    np.testing.assert_allclose(gap["sd"], [0.02**0.5, 0, 0], atol=1e-6)
    for figure in (curves.plot_means(table), curves.plot_bands(table)):
        best_axes, gap_axes = figure.axes
        np.testing.assert_allclose(best_axes.lines[0].get_ydata(), [0.55, 0.55, 0.7])
        np.testing.assert_allclose(
            gap_axes.lines[0].get_xydata().T, [[10, 20, 30], [0.4, 0.3, 0.1]]
        )
        np.testing.assert_allclose(gap_axes.lines[1].get_ydata(), 0.6)
        assert gap_axes.get_yscale() == "log"
    band = gap_axes.collections[0].get_paths()[0].vertices[:, 1]
    assert band.max() == pytest.approx(0.4 + 0.02**0.5, abs=1e-6)


LOW_BIAS_AS_PUBLISHED = {
    PM: {"gap": 0.001, "best_observed": 0.7},
    UCB: {"gap": 0.01, "best_observed": 0.7},
    **{label: {"gap": 0.03} for label in ("random", "bo", "aoe")},
}
HIGH_BIAS_AS_PUBLISHED = {
    PM: {"gap": 0.012, "best_observed": 0.695},
    "bo": {"gap": 0.01, "best_observed": 0.7},
    "random": {"gap": 0.03, "best_observed": 0.65},
    UCB: {"gap": 0.08, "best_observed": 0.6},
    "aoe": {"gap": 0.081, "best_observed": 0.55},
}
CNNS_AS_PUBLISHED = {
    claims.CHOSEN: {"gap": 0, "best_observed": 0.6},
    PM: {},
    "bo": {},
    "random": {},
}


@pytest.mark.parametrize(
    ("series", "comparisons"),
    [
        (LOW_BIAS_AS_PUBLISHED, claims.LOW_BIAS),
        (HIGH_BIAS_AS_PUBLISHED, claims.HIGH_BIAS),
        (CNNS_AS_PUBLISHED, claims.CNNS),
    ],
)
def test_published_ranking_reproduces_every_comparison_and_its_reverse_none(series, comparisons):
    assert judge(series, comparisons)["verdict"].tolist() == [REPRODUCED] * len(comparisons)
    reverse = {
        label: {
            "gap": 1 - 9 * s.get("gap", 0.02),
            "best_observed": -9 * s.get("best_observed", 0.5),
        }
        for label, s in series.items()
    }
    reproduced = judge(reverse, comparisons).query("verdict != @NOT_REPRODUCED")["comparison"]
    assert set(reproduced) <= {"aoe-mf-pm is no worse than bo"}  # there, BO led within the margin


@pytest.mark.parametrize(
    ("first", "series", "condition"),
    [
        (PM, {"aoe-mf-pm-ei": {"gap": 0.01}}, "AOE-MF-PM uses expected improvement"),
        (PM, {"bo-centred": {"gap": 0.04}}, "BO's prior mean is centred"),
        (PM, {PM: {"gap": [0.01, 0.03, 0.03]}}, "the budget is a third"),
        (PM, {PM: {"gap": [0.03, 0.01, 0.03]}}, "the budget is two thirds"),
        (UCB, {UCB: {"gap": 0.03, "surrogate_gap": 0.01}}, "AOE-MF-UCB recommends by Eq. 3"),
        (
            UCB,
            {UCB: {"gap": 0.03, "deployed_gap": 0.01}},
            "AOE-MF-UCB recommends a deployed candidate",
        ),
        (
            PM,
            {f"{PM}, no redeploying": {"gap": 0.04}, "bo, no redeploying": {"gap": 0.05}},
            "no candidate is redeployed",
        ),
    ],
)
def test_conditional_verdict_names_the_deciding_choice(first, series, condition):
    series = {first: {"gap": 0.03}, "bo": {"gap": 0.02}} | series
    row = judge(series, [Comparison(1, first, "bo", GAP)]).iloc[0]
    assert (row["primary"], row["verdict"]) == (NOT_REPRODUCED, f"reproduced if {condition}")
    assert row["estimate"] == "-0.0100 [-0.0100, -0.0100]"
    assert row["conditional"] == "+0.0100 [+0.0100, +0.0100]"


def test_comparison_is_paired_by_seed():
    scores = make_scores({PM: {"best_observed": 0.501}, "bo": {}})
    scores["best_observed"] += scores["seed"]
    scores = scores.sample(frac=1, random_state=0)
    judged = specifications.judge_specifications(scores, [Comparison(1, PM, "bo", BEST)])
    assert judged["estimate"][0].low == pytest.approx(0.001)


def test_advantage_map_is_positive_where_aoe_mf_pm_has_the_smaller_gap():
    scores = make_scores({PM: {"gap": [0.05, 0.02, 0.01]}, "bo": {"gap": 0.03}, "aoe": {}})
    scores = scores.rename(columns={"seed": "table_seed"}).assign(inducing_points=5, bias=0.1)
    means = grids.compute_advantage_map(scores).groupby("baseline")["mean"].agg(list)
    np.testing.assert_allclose([means["bo"], means["aoe"]], [[-0.02, 0.01, 0.02], [-0.03, 0, 0.01]])


def test_search_statistics_match_direct_enumeration():
    config = tables.make_config(46)
    rewards, axis, x = config.sample_reward_table(), np.linspace(0, 2, 100), np.linspace(0, 2, 10)
    output = axis[:, None, None] * (x - axis[:, None]) ** 2
    arms = np.abs(output[..., None] - np.arange(5)).argmin(axis=-1)
    metric = rewards[np.arange(10), arms].mean(axis=-1)
    is_best = metric == metric.max()
    centre = axis[np.argwhere(is_best)].mean(axis=0)
    expected = {
        "near_best": np.mean(metric > metric.max() - 0.01),
        "lead": metric.max() - metric.mean(),
        "arms": len(set(arms[is_best][0])),
        "edge_distance": np.minimum(centre, 2 - centre).min(),
    }
    actual = tables.compute_search_statistics(config.problem().space, rewards)
    assert actual == pytest.approx(expected, abs=1e-3)


def test_rule_rejects_a_table_whose_best_policy_ignores_the_context():
    configs = [tables.make_config(seed) for seed in (3, 46)]
    assert tables.screen_tables(configs)["accepted"].tolist() == [False, True]


def test_simulate_with_rules_extends_simulate():
    config, method = tables.make_config(46, grid=10), method_named(UCB)
    settings = {"cell_sizes": [200], "budget": 1200, "surrogate": SparseGP(5)}
    expected, actual = (f(config, method, 0, settings) for f in (simulate, simulate_with_rules))
    pd.testing.assert_frame_equal(actual[expected.columns], expected)
    truth = config.problem().truth
    np.testing.assert_allclose(
        actual["trial_gap"], truth.max() - truth[actual["candidate"]], atol=1e-7
    )
    assert actual["deployed_gap"][1] == actual["trial_gap"][actual["observed"][:2].idxmax()]


def test_evidence_subtracts_the_second_score_and_leaves_missing_runs_empty():
    main = make_scores({PM: {"gap": [0.05, 0.02, 0.01]}, "bo": {}}).assign(inducing_points=10)
    pooled = main.query("label == 'bo'").rename(columns={"seed": "table_seed"})
    rows = {"mean": [Score("bo", budget=3)], "lead": [Score(PM, budget=1), Score("bo", budget=3)]}
    assert Evidence(main, pooled).tabulate(rows).to_numpy().tolist() == [
        ["mean", "0.020 [0.020, 0.020]", "0.020 [0.020, 0.020]"],
        ["lead", "+0.030 [+0.030, +0.030]", ""],
    ]
