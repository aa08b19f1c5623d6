"""The benchmark's sample-efficiency statistics, and its doubly robust baseline."""

import numpy as np
import pytest

from aoemf.surrogates import Feedback
from aoemf_book.bench.sample_efficiency import (
    count_cells_needed,
    resample_budget_ratio,
    resample_cost_ratio,
    resample_regret_ratio,
    summarize_resamples,
)
from aoemf_book.bench.suite.doubly_robust import fit_doubly_robust
from tests.helpers import make_small_problem


def test_count_cells_needed_matches_linear_search():
    rng = np.random.default_rng(0)
    for regrets, target in zip(rng.random((200, 6)), rng.random(200), strict=True):
        first = next(cell for cell in range(7) if (regrets[cell:] <= target).all())
        assert count_cells_needed(regrets, target) == first + 1


@pytest.mark.parametrize(
    ("curve", "expected"),
    [
        ([5, 1, 1, 1], 2),
        ([1, 5, 1, 1], 4 / 3),  # a temporary dip does not count
        ([5, 5, 5, 5, 5, 1], 4 / 6),  # the run exceeds the budget
        ([1, 1, 1, 1, 5, 5], 4),  # cells beyond the budget are ignored
    ],
)
def test_budget_ratio_matches_worked_examples(curve, expected):
    ratio = resample_budget_ratio(
        np.tile(curve, (3, 1)), np.full(3, 2.0), 4, np.random.default_rng(0)
    )
    np.testing.assert_allclose(ratio, expected)


@pytest.mark.parametrize(
    ("curve", "costs", "baseline_curve", "expected"),
    [
        ([5, 1, 1, 1], [1, 1, 1, 1], [5, 4, 3, 2], 4 / 2),
        ([5, 1, 1, 1], [1, 1, 1, 1], [5, 4, 2, 2], 3 / 2),  # the baseline stops paying too
        ([5, 1, 1, 1], [3, 5, 7, 9], [5, 4, 3, 2], 4 / 8),
        ([5, 5, 4, 3], [1, 1, 1, 1], [5, 3, 2, 1], 2 / 4),  # the method's final regret is larger
    ],
)
def test_cost_ratio_matches_worked_examples(curve, costs, baseline_curve, expected):
    arrays = (np.tile(values, (3, 1)) for values in (curve, costs, baseline_curve))
    np.testing.assert_allclose(resample_cost_ratio(*arrays, np.random.default_rng(0)), expected)


def test_regret_ratio_resamples_seeds_in_pairs():
    rng = np.random.default_rng(0)
    baseline = rng.exponential(size=(30, 5))
    paired = summarize_resamples(resample_regret_ratio(baseline / 2, baseline, rng))
    unpaired = summarize_resamples(resample_regret_ratio(baseline[::-1] / 2, baseline, rng))
    np.testing.assert_allclose([paired.mean, paired.low, paired.high, unpaired.mean], 0.5)
    assert unpaired.low < 0.45 and unpaired.high > 0.55


class ConstantSurrogate:
    binary_only = has_uncertainty = False

    def feedback(self, space, counts, contexts):
        return Feedback(np.tile([0.9, 0.1, 0.5], (len(contexts), 1)))


def test_doubly_robust_corrects_misspecified_outcome_model():
    problem = make_small_problem()
    study = problem.study(surrogate=ConstantSurrogate())
    list(problem.iterate_trials(study, 0, cells=[(c, 5000) for c in problem.truth.index]))
    direct = problem.space.expectation(ConstantSurrogate().feedback(None, None, range(12)).mean)
    assert np.abs(direct - problem.truth).mean() > 0.1
    np.testing.assert_allclose(fit_doubly_robust(study.data).mean, problem.truth, atol=0.015)
