"""The guardrail benchmark's problem, scores and Ax baselines."""

import numpy as np
import pandas as pd
import pytest

from aoemf import Trial
from aoemf.experiments._probes import ReferenceProblem
from aoemf_book.bench import guardrails
from aoemf_book.bench.outside.ax_constrained import select_feasible
from aoemf_book.problems.case import Schedule
from aoemf_book.problems.unsubscribes import METRIC, Unsubscribes

CONFIG = Unsubscribes(ReferenceProblem(), 8, (0.02, 0.5, 0.05), limit=0.17)


def test_unsubscribe_rate_matches_sampled_events():
    problem = CONFIG.problem()
    for index in (0, 7):
        trial = Trial(0, problem.truth.index[index], 50_000)
        means = problem.deploy(trial, np.random.default_rng(0))[["feedback", METRIC]].mean()
        expected = problem.truth.iloc[index], problem.unsubscribe_rates[index]
        np.testing.assert_allclose(means, expected, atol=0.007)


def test_regret_is_relative_to_best_feasible_candidate_and_penalizes_violation():
    problem = CONFIG.problem()
    scores, truth = problem.score_picks(list(range(8))), problem.truth.to_numpy()
    violates = problem.unsubscribe_rates > CONFIG.limit
    assert violates[truth.argmax()]
    assert scores["violates"].tolist() == violates.tolist()
    assert scores["regret"].min() == 0
    np.testing.assert_allclose(scores["regret"][violates], truth[~violates].max() - truth.min())


@pytest.mark.parametrize(
    ("limit", "probability", "expected"), [(3, 0.5, 12), (3, 0.95, 11), (0, 0.5, 10)]
)
def test_select_feasible_requires_probability_or_falls_back_to_likeliest(
    limit, probability, expected
):
    estimates = np.arange(10, 14), np.arange(4), np.array([0.5, 1, 2, 4]), np.ones(4)
    assert select_feasible(estimates, limit, probability) == expected


def test_constrained_thompson_finds_best_feasible_candidate():
    runs = guardrails.simulate_thompson(CONFIG, 0, Schedule(20_000, 6), 8)
    assert runs.groupby("min_probability")["regret"].last().tolist() == [0, 0, 0]


def test_ax_is_compared_at_its_best_setting():
    def make_runs(cell_count, final_regret):
        regret = np.where(np.arange(1, 21) < cell_count, 1, final_regret)
        return pd.DataFrame({"regret": np.tile(regret, 6), "violates": False})

    ax_runs = pd.concat(
        make_runs(cells, regret).assign(arms=arms, min_probability=0.5)
        for cells, regret, arms in [(2, 0.5, 8), (12, 0.1, 32)]
    )
    result = guardrails.compare_with_ax(make_runs(4, 0), ax_runs)
    assert (result["arms"], result["seeds"], result["ratio_mean"]) == pytest.approx((32, 6, 3))
