from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm

import aoemf
from aoemf.beliefs.low_rank import LowRankBelief
from aoemf.methods import method_named
from tests.helpers import make_arms_study, make_click_events

RATES = {"a": (0.10, 0.002), "b": (0.13, 0.003), "c": (0.20, 0.02), "d": (0.05, 0.002)}


def deploy(study, trial, rates=RATES):
    click_rate, unsubscribe_rate = rates[trial.candidate]
    events = make_click_events(trial.candidate, click_rate * trial.size, trial.size)
    study.tell(trial, events.assign(unsubscribed=events.index < unsubscribe_rate * trial.size))


def make_study(bounds, users=20_000, rates=RATES, **settings):
    study = make_arms_study(
        list(rates),
        cell_sizes=[users],
        control="a",
        guardrails={"unsubscribed": bounds},
        **settings,
    )
    for candidate in rates:
        deploy(study, study.add_trial(candidate, users), rates)
    return study


@pytest.mark.parametrize(
    ("bounds", "expected"),
    [
        ({"max_lift": 0.005}, "b"),
        ({"max": 0.01}, "b"),
        ({"max": 0.05}, "c"),
        ({"min": 0.01}, "c"),
        ({"min_lift": 0.005}, "c"),
        ({"min": 0.0001, "max": 0.01}, "b"),
        ({"max_lift": -0.0}, "a"),
    ],
)
def test_recommendation_is_the_best_candidate_within_the_bounds(bounds, expected):
    best = make_study(bounds).recommend()
    assert best.candidate == expected and best.qualifies
    assert best.guardrails["bound"].tolist() == list(bounds)
    assert (best.guardrails["probability"] > 0.95).all()


def test_probability_matches_the_two_sample_formula():
    board = make_study({"max_lift": 0.0165}, method="random").leaderboard()
    error = np.sqrt((0.02 * 0.98 + 0.002 * 0.998) / 20_000)
    expected = norm.cdf((0.0165 - 0.018) / error)
    assert board.loc["c", "unsubscribed_probability"] == pytest.approx(expected, abs=0.02)
    assert board.loc["c", "unsubscribed_low"] < 0.02 < board.loc["c", "unsubscribed_high"]


def test_ask_avoids_a_violator_and_the_runner_up_ships():
    study = make_study({"max_lift": 0.005})
    assert study.recommend().decision == "ship" and study.recommend().p_best > 0.95
    assert "c" not in [study.ask().candidate for _ in range(5)]


def test_recommendation_says_when_no_candidate_qualifies():
    for budget, decision in ((None, "continue"), (80_000, "keep_control")):
        best = make_study({"max": 0.0001}, budget=budget).recommend()
        assert not (best.qualifies or best.clear_winner) and best.decision == decision
        assert "no candidate meets the guardrails" in repr(best)


def test_ask_deploys_best_candidate_with_uncertain_guardrail():
    rates = RATES | {"a": (0.1, 0.05), "b": (0.13, 0.04), "c": (0.3, 0.06)}
    study = make_study({"max_lift": 0.02}, 1000, rates)
    assert study.recommend().candidate != "c"
    while not study.recommend().clear_winner and len(study.trials) < 30:
        deploy(study, study.ask(), rates)
    assert study.recommend().candidate == "c" and study.recommend().clear_winner
    assert set(study.trials["candidate"][4:]) == {"a", "c"}


def test_guardrail_totals_round_trip_and_rows_require_the_column():
    settings = {"guardrails": {"latency": {"max": 100}}}
    study = make_arms_study(["a", "b"], log=make_click_events("a", 1, 10), **settings)
    assert not study.recommend().qualifies
    trial = study.add_trial("a", 1000)
    with pytest.raises(aoemf.TableError, match="no column 'latency'"):
        study.tell(trial, make_click_events("a", 1, 10))
    study.tell_totals(trial, 1000, 0.1, guardrails={"latency": (90, 1)})
    study.tell_totals(study.add_trial("b", 1000), 1000, 0.3, guardrails={"latency": (110, 1)})
    resumed = make_arms_study(["a", "b"], log=study.log, trials=study.trials, **settings)
    assert resumed.recommend().candidate == "a"
    assert repr(resumed.recommend()) == repr(study.recommend())


def test_lift_probability_uses_the_covariance_with_the_control_in_every_batch():
    names, rng = list(range(300)), np.random.default_rng(0)
    belief = LowRankBelief(rng.normal(size=300), 2 + rng.normal(size=(300, 2)), np.zeros(300))
    method = replace(method_named("random"), belief=lambda data: belief)
    study = make_arms_study(names, method=method, control=200, guardrails={"x": {"max_lift": 1}})
    study.tell(study.add_trial(0, 10), make_click_events(0, 5, 10).assign(x=0.5))
    deviation = np.linalg.norm(belief.factor - belief.factor[200], axis=1) + 1e-12
    expected = norm.cdf(1, belief.mean - belief.mean[200], deviation)
    assert study.leaderboard()["x_probability"][names].to_numpy() == pytest.approx(expected)
