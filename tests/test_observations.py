import numpy as np
import pandas as pd
import pytest

from aoemf._data.observations import count_pairs
from aoemf._statistics import compute_binomial_interval, compute_normal_interval
from tests.helpers import make_arms_study, make_click_events, tell_clicks


@pytest.mark.parametrize(
    ("periods", "expected"),
    [
        (["week 10", "Week 9", "week 11"], [1, 0, 2]),
        ([10, 9, "10.0"], [1, 0, 1]),
        ([0.5, 0.25, -1], [2, 1, 0]),
        (["1 Feb 2027", "2027-01-15", "20 Dec 2026"], [2, 1, 0]),
        (["Q1 2027", "Q4 2026"], [1, 0]),
        (["spring", "autumn", "spring"], [0, 1, 0]),
        ([None, 2, 1, None, 3, None], [1, 1, 0, 0, 2, 2]),
        ([None, None], [0, 0]),
    ],
)
def test_periods_are_numbered_chronologically(periods, expected):
    study = make_arms_study(["a", "b"])
    for period in periods:
        tell_clicks(study, "a", 1, 2, period)
    assert study.data.observations.period.tolist() == expected
    assert study.data.observations.has_periods == any(periods)


def test_unlabelled_historical_rows_come_first_and_cancelled_trials_keep_their_index():
    study = make_arms_study(["a", "b"], log=make_click_events("a", 1, 2))
    study.cancel(study.add_trial("a", 2))
    study.tell(study.add_trial("b", 3), make_click_events("b", 1, 3).assign(period=[2, 1, "2"]))
    observations = study.data.observations
    assert observations.trial.tolist() == [-1, 1, 1]
    assert observations.period_labels == ["", "1", "2"]
    assert observations.users.tolist() == [2, 1, 2]


def test_count_pairs_matches_groupby_for_large_pair_ids():
    rng = np.random.default_rng(0)
    pair, feedback = rng.integers(10**12, size=20)[rng.integers(20, size=300)], rng.random(300)
    counts, groups = count_pairs(pair, feedback, 10**6), pd.Series(feedback).groupby(pair)
    assert (counts.context * 10**6 + counts.action).tolist() == list(groups.groups)
    assert counts.users.tolist() == groups.size().tolist()
    assert counts.total == pytest.approx(groups.sum().to_numpy())


def test_average_by_candidate_weights_cells_by_users():
    study = make_arms_study(["a", "b"])
    tell_clicks(study, "a", 1000, 10_000)
    tell_clicks(study, "a", 9000, 30_000)
    mean, variance = study.data.observations.average_by_candidate(2)
    assert mean[0] == pytest.approx(0.25) and np.isnan(mean[1])
    assert variance[0] == pytest.approx((10_000 * 0.09 + 30_000 * 0.21) / 40_000**2, rel=0.01)


def get_standard_errors(users, totals):
    study = make_arms_study(["a", "b"])
    for candidate, (mean, se) in zip("ab", totals, strict=True):
        study.tell_totals(study.add_trial(candidate, users), users, mean, se)
    return np.sqrt(study.data.observations.noise)


def test_noise_of_skewed_totals_is_pooled():
    pooled = np.hypot(0.04, 0.16) / np.sqrt(2)
    assert get_standard_errors(2000, [(0.18, 0.04), (0.42, 0.16)]) == pytest.approx(pooled, 0.12)


@pytest.mark.parametrize(
    ("users", "totals"),
    [
        (10_000, [(10, 0.01), (11, 0.1)]),
        (10_000, [(0.0, 0.01), (0.01, 0.1)]),
        (10_000, [(0.01, 0.001), (0.1, 0.003)]),
        (2_000_000, [(0.3, 0.001), (0.3, 0.004)]),
    ],
)
def test_clearly_different_variances_of_totals_are_respected(users, totals):
    assert get_standard_errors(users, totals) == pytest.approx([se for _, se in totals], 0.05)


def test_intervals_match_reference_values():
    assert compute_normal_interval(0.1, 0.01, is_rate=True) == pytest.approx([0.1, 0, 0.296], 1e-3)
    assert compute_binomial_interval(0, 10).high == pytest.approx(1 - 0.025**0.1)
