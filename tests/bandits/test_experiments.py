import numpy as np
import pandas as pd
import pytest

from aoemf import bandits
from aoemf._statistics import Estimate
from aoemf_book.bandits import checks, instances
from aoemf_book.bandits.runs import count_outcomes
from aoemf_book.bandits.shortlist import calibrate_pool
from aoemf_book.verdicts import INCONCLUSIVE, REPRODUCED, get_verdict


def make_runs(costs, undecided=False):
    return pd.DataFrame({"seed": range(len(costs)), "cost": costs, "undecided": undecided})


def test_format_cost_discloses_undecided_runs():
    assert checks.format_cost(make_runs([100.0, 300.0])) == "200 ± 100"
    assert (
        checks.format_cost(make_runs([100.0, 300.0], [False, True]))
        == "over 200 (1 of 2 undecided)"
    )


def test_undecided_runs_never_favour_their_method():
    cheap, expensive = np.linspace(10, 11, 8), np.linspace(90, 99, 8)[::-1]
    assert (
        get_verdict(
            checks.estimate_cost_ratio(make_runs(cheap), make_runs(expensive, True)), below=1
        )
        == REPRODUCED
    )
    assert (
        get_verdict(
            checks.estimate_cost_ratio(make_runs(cheap, True), make_runs(expensive)), below=1
        )
        == INCONCLUSIVE
    )
    assert (
        get_verdict(checks.estimate_mean(cheap, make_runs(cheap, True)), below=100) == INCONCLUSIVE
    )


@pytest.mark.parametrize("estimate", [checks.estimate_cost_ratio, checks.estimate_unpaired_ratio])
def test_cost_ratio_interval_has_nominal_coverage(estimate):
    samples = np.random.default_rng(0).gamma(3, [[1], [2]], (200, 2, 20))
    ratios = [estimate(make_runs(costs), make_runs(reference)) for costs, reference in samples]
    assert 0.9 <= np.mean([ratio.low < 0.5 < ratio.high for ratio in ratios]) <= 0.99


def test_share_below_counts_rows_by_mean_and_by_interval():
    below, unclear, above = Estimate(0.5, 0.4, 0.6), Estimate(0.9, 0.7, 1.1), Estimate(2, 1.5, 3)
    probably_above = Estimate(1.1, 0.9, 1.3)
    ratios = pd.DataFrame({"a": [below] * 4, "b": [below, unclear, probably_above, above]})
    assert checks.estimate_share_below(ratios, 1) == Estimate(0.5, 0.25, 0.75)


@pytest.mark.parametrize(
    ("exponent", "bound", "expected"),
    [
        (1.02, 1, "as fast as the bound"),
        (0.3, 1, "slower than the bound"),
        (0.3, 0, "faster than the bound"),
        (0.02, 0, "not at all"),
        (0.85, 1, "unclear"),
    ],
)
def test_describe_growth_compares_exponent_with_bound(exponent, bound, expected):
    estimate = Estimate(exponent, exponent - 0.05, exponent + 0.05)
    assert checks.describe_growth(estimate, bound, 0.15) == expected


def test_highest_error_ratio_divides_each_rate_by_its_own_delta():
    outcomes = pd.DataFrame({"runs": 1000, "wrong": [100, 20], "delta": [0.2, 0.01]})
    ratio = checks.estimate_highest_error_ratio(outcomes)
    assert (ratio.low, ratio.mean, ratio.high) == pytest.approx((1.226, 2, 3.072), abs=1e-3)


def test_worst_case_is_estimate_furthest_from_target():
    estimates = [Estimate(1.1, 1.05, 1.15), Estimate(0.95, 0.7, 1.2), Estimate(1, 0.99, 1.01)]
    assert checks.estimate_worst_case(estimates, 1) == estimates[1]


def test_fit_exponents_recovers_power_law():
    table = pd.DataFrame({"seed": [0, 0, 1, 1], "x": [1, 4, 1, 4], "cost": [3, 6, 1, 16]})
    np.testing.assert_allclose(checks.fit_exponents(table, "x"), [0.5, 2])


def test_outcome_counts_separate_undecided_from_wrong_runs():
    counts = count_outcomes(instances.NON_TERMINATING_INSTANCE, "explore-b", 3, {"max_pulls": 100})
    assert counts.to_dict("records") == [{"runs": 3, "undecided": 3, "wrong": 0}]


def test_instance_families_vary_only_their_own_quantity():
    base, middle, expensive = (
        bandits.hardness(instances.make_equal_gap_instance(**change))
        for change in ({}, {"middle": 0.82}, {"top_cost": 3000})
    )
    assert pytest.approx([base.H] * 2) == [middle.H, expensive.H]
    assert middle.G > 1000 * base.G
    assert bandits.hardness(instances.make_separated_instance(0.01)).separation == pytest.approx(
        0.01
    )


def test_low_fidelity_mean_equals_mean_calibrated_probability():
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=500)
    is_correct = rng.random((500, 60)) < np.linspace(0.2, 0.9, 60)
    predictions = np.where(is_correct, labels[:, None], (labels[:, None] + 1) % 3)
    probabilities = 0.5 * np.eye(3)[labels] + 0.5 * rng.dirichlet([1, 1, 1], 500)
    pool = calibrate_pool(predictions, labels, probabilities, 1, seed=0)
    by_image = np.take_along_axis(pool.chances, predictions, axis=1)
    np.testing.assert_allclose(pool.low_fidelity_means, by_image.mean(axis=0), atol=1e-6)
    assert not set(pool.known) & set(pool.unknown)
    rows, instance = next(pair for pair in pool.iterate_shortlists(3, 20) if pair[1])
    np.testing.assert_allclose(instance.truth, is_correct[:, rows].mean(axis=0))
