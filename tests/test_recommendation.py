from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import multivariate_normal, norm

from aoemf._argmax import ArgmaxDistribution
from aoemf.beliefs.low_rank import LowRankBelief
from tests.helpers import make_arms_study, tell_clicks


def make_observed_study(click_counts, names="ab", users=5000, **settings):
    study = make_arms_study(list(names), cell_sizes=[users], **settings)
    for candidate, click_count in zip(names, click_counts, strict=False):
        tell_clicks(study, candidate, click_count, users)
    return study


def test_argmax_probabilities_match_the_orthant_probabilities():
    rng, data = np.random.default_rng(0), make_arms_study(list("abcd")).data
    belief = LowRankBelief(
        1000 + np.array([1, 0.5, 0, -20]), 2 + rng.normal(size=(4, 2)), np.ones(4)
    )
    expected = []
    for index in range(4):
        contrast = np.delete(np.eye(4) - np.eye(4)[index], index, axis=0)
        covariance = contrast @ belief.covariance(np.arange(4)) @ contrast.T
        expected.append(multivariate_normal(contrast @ belief.mean, covariance).cdf(np.zeros(3)))
    actual = ArgmaxDistribution(data, belief, 0, np.ones(4)).probabilities
    assert actual == pytest.approx(expected, abs=0.02)


def test_expected_loss_and_feasibility_match_closed_forms():
    data = make_arms_study(["a", "b"]).data
    belief = LowRankBelief(np.array([1.0, 0]), np.zeros((2, 0)), np.array([0.5, 0.5]))
    distribution = ArgmaxDistribution(data, belief, 0, np.array([0.8, 0.5]))
    assert distribution.probabilities[0] == pytest.approx(0.8 * (1 - 0.5 * norm.sf(1)), abs=0.02)
    assert distribution.expected_loss == pytest.approx(0.5 * (norm.pdf(1) - norm.sf(1)), rel=0.15)


@pytest.mark.parametrize(("z", "expected"), [(2.2, False), (2.8, True)])
def test_two_candidates_need_the_minimum_margin(z, expected):
    data = make_arms_study(["a", "b"]).data
    belief = SimpleNamespace(mean=np.array([z, 0]), variance=np.full(2, 0.5))
    belief.covariance = lambda rows: np.diag(belief.variance[rows])
    assert ArgmaxDistribution(data, belief, 0, np.ones(2)).is_significant == expected


def test_untried_competitor_withholds_the_clear_winner_until_ask_deploys_it():
    study = make_observed_study([500, 500, 500, 4000, 500, 500, 500], "abcdefgh")
    assert study.recommend().candidate == "d" and not study.recommend().clear_winner
    trial = study.ask()
    assert trial.candidate == "h"
    study.tell_totals(trial, 5000, 0.1)
    assert study.recommend().clear_winner


def test_printout_says_when_identical_policies_count_as_one():
    study = make_arms_study(list("abc"), twins=True)
    tell_clicks(study, "a", 50, 100, action="same")
    assert "100.0%, counting 3 identical policies as one" in repr(study.recommend())
    assert "identical" not in repr(make_observed_study([500, 600]).recommend())


@pytest.mark.parametrize(
    ("click_counts", "settings", "decision", "reason"),
    [
        ([500, 800], {"control": "a"}, "ship", "is the best candidate"),
        ([500, 800], {"control": "a", "goal": "minimise"}, "keep_control", "no candidate beats"),
        ([500, 520], {"control": "a"}, "continue", "not clearly"),
        ([500, 520], {"control": "a", "budget": 10_000}, "keep_control", "budget"),
        ([500, 520], {"budget": 10_000}, "ship", "best estimate"),
        ([500, 800, 800], {"control": "a", "budget": 15_000}, "ship", "beats the control"),
        ([800, 500, 500], {"control": "a", "budget": 15_000, "goal": "minimise"}, "ship", "beats"),
    ],
)
def test_decision_follows_the_evidence_and_the_budget(click_counts, settings, decision, reason):
    best = make_observed_study(click_counts, "abc"[: len(click_counts)], **settings).recommend()
    assert best.decision == decision and reason in best.reason


def test_decision_waits_for_a_pending_trial():
    study = make_observed_study([500, 520], control="a", budget=15_000)
    study.ask()
    assert study.recommend().decision == "continue"


def test_relative_lift_matches_the_delta_method_on_raw_means():
    study = make_observed_study([10_000, 15_000], users=100_000, control="a", method="random")
    margin = 1.96 * 1.5 * np.sqrt(0.9 / 10_000 + 0.85 / 15_000)
    assert study.recommend().relative_lift == pytest.approx(0.5)
    expected = (0.5 - margin, 0.5 + margin)
    assert study.recommend().relative_lift_interval == pytest.approx(expected, abs=1e-4)
