import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import aoemf
from aoemf import _diagnostics
from tests.helpers import make_arms_study, make_click_events, tell_clicks


def list_failures(study):
    checks = study.run_checks()
    assert list(checks) == ["check", "passed", "detail"]
    return checks.loc[~checks["passed"], "check"].tolist()


@pytest.mark.parametrize("period", [None, "week 1"])
def test_lost_rows_in_a_concurrent_trial_withhold_the_winner(period):
    study = make_arms_study(["a", "b"], control="a")
    trials = [study.add_trial(candidate, 15_000, period) for candidate in "ab"]
    study.tell(trials[0], make_click_events("a", 1800, 15_000))
    study.tell(trials[1], make_click_events("b", 1800, 12_360))
    resumed = make_arms_study(["a", "b"], control="a", trials=study.trials, log=study.log)
    for best in (study.recommend(), resumed.recommend()):
        assert best.p_best > 0.99 and not best.clear_winner and best.decision == "continue"
        assert "12,360 of 15,000" in repr(best)
    assert list_failures(resumed) == ["sample_ratio"]


def test_small_trials_pass_if_alone_or_proportional():
    study = make_arms_study(["a", "b"])
    study.tell(study.add_trial("a", 5000), make_click_events("a", 100, 1000))
    trials = study.add_trial("a", 1000), study.add_trial("b", 4000)
    study.tell(trials[0], make_click_events("a", 50, 510))
    study.tell(trials[1], make_click_events("b", 600, 1990))
    assert list_failures(study) == [] and study.recommend().clear_winner


def test_excess_rows_withhold_the_winner_unless_they_are_distinct_users():
    for settings in ({}, {"user_column": "user"}):
        study = make_arms_study(["a", "b"], **settings)
        for candidate, click_count in (("a", 300), ("b", 900)):
            events = make_click_events(candidate, click_count, 3000).assign(user=range(3000))
            study.tell(study.add_trial(candidate, 1000), events)
        assert list_failures(study) == ["row_count"]
        assert study.recommend().clear_winner == bool(settings)


@pytest.mark.parametrize(("shared_count", "is_clear"), [(1, True), (200, False)])
def test_user_in_two_concurrent_trials_is_flagged(shared_count, is_clear):
    study = make_arms_study(["a", "b"], user_column="user")
    for candidate, click_count, first in (("a", 100, 0), ("b", 300, 1000 - shared_count)):
        events = make_click_events(candidate, click_count, 1000).assign(
            user=range(first, first + 1000)
        )
        study.tell(study.add_trial(candidate, 1000, "week 1"), events)
    assert list_failures(study) == ["user_overlap"]
    assert study.recommend().clear_winner == is_clear


@pytest.mark.parametrize(
    ("weights", "traffic", "expected"),
    [
        ([0.5, 0.5], [0.8, 0.2], ["traffic_mix"]),
        ([0.5, 0.5], [0.52, 0.48], []),
        ([1, 0], [0.5, 0.5], []),
        (np.arange(1, 3001), np.arange(1, 3001), []),
        (np.arange(1, 3001), np.ones(3000), ["traffic_mix"]),
    ],
)
def test_traffic_is_compared_with_the_stated_weights(weights, traffic, expected):
    contexts = pd.DataFrame({"weight": weights})
    decisions = pd.DataFrame({"a": 0, "b": 1}, contexts.index)
    study = aoemf.Study(pd.DataFrame(index=["a", "b"]), contexts, decisions)
    context = np.random.default_rng(0).choice(len(weights), 20_000, p=traffic / np.sum(traffic))
    study.tell(
        study.add_trial("a", 20_000), make_click_events(0, 5000, 20_000).assign(context=context)
    )
    assert list_failures(study) == expected


def test_failed_replication_withholds_the_winner():
    study = make_arms_study(["a", "b"])
    for candidate, click_count in zip("abab", (100, 500, 105, 490), strict=True):
        tell_clicks(study, candidate, click_count, 1000)
    assert study.recommend().clear_winner
    tell_clicks(study, "b", 800, 1000)
    assert list_failures(study) == ["predictive"]
    assert not study.recommend().clear_winner and "trial 4" in study.recommend().reason


def test_many_moderate_misses_fail_the_predictive_check(monkeypatch):
    study = make_arms_study(list("abcdef"))
    for candidate in "abcdef":
        tell_clicks(study, candidate, 500, 1000)
    for mean, expected in ((0.52, []), (0.54, ["predictive"])):
        monkeypatch.setattr(_diagnostics, "predict_trial", lambda *_, mean=mean: (mean, 0))
        assert list_failures(study) == expected


def test_checking_after_every_trial_fits_each_prediction_once(monkeypatch):
    calls, observations = [], _diagnostics.Observations
    monkeypatch.setattr(
        _diagnostics, "Observations", lambda *a: calls.append(a) or observations(*a)
    )
    study = make_arms_study(["a", "b"])
    for candidate in "ababab":
        tell_clicks(study, candidate, 100 if candidate == "a" else 500, 1000)
        is_clear = study.recommend().clear_winner
    study.health()
    assert is_clear and len(calls) == 6


def test_long_study_shares_fits_and_predicts_from_earlier_trials_only(monkeypatch):
    def run_study(late_clicks):
        study = make_arms_study(["a", "b"])
        for index in range(72):
            clicks = late_clicks if index >= 68 else 100 + 100 * (index % 2) + index % 7
            study.tell_totals(study.add_trial("ab"[index % 2], 1000), 1000, clicks / 1000)
        return study

    calls, observations = [], _diagnostics.Observations
    monkeypatch.setattr(
        _diagnostics, "Observations", lambda *a: calls.append(a) or observations(*a)
    )
    table = run_study(400).health(last=8)
    assert len(calls) == 2 and table["inside"].tolist() == [True] * 4 + [False] * 4
    np.testing.assert_allclose(table["predicted"], run_study(20).health(last=8)["predicted"], 1e-9)


@pytest.mark.parametrize("shift", [55, 65])
def test_sample_ratio_agrees_with_the_exact_binomial_test(shift):
    study = make_arms_study(["a", "b"])
    trials = study.add_trial("a", 500), study.add_trial("b", 1500)
    for trial, users in zip(trials, (500 + shift, 1500 - shift), strict=True):
        study.tell_totals(trial, users, 0.1)
    is_mismatch = binomtest(500 + shift, 2000, 0.25).pvalue < 0.002
    assert ("sample_ratio" in list_failures(study)) == is_mismatch == (shift == 65)
