import numpy as np
import pytest
from scipy.integrate import quad
from scipy.stats import norm

from aoemf.acquisitions.choice import select_argmax_with_random_ties, select_fidelity_and_candidate
from aoemf.acquisitions.entropy_search import entropy_search
from aoemf.acquisitions.expected_improvement import expected_improvement
from aoemf.beliefs.gp import CellObservations, PriorMeanGP
from aoemf.beliefs.low_rank import LowRankBelief
from aoemf.beliefs.sampling import select_candidate_set
from tests.oracles import compute_entropy_reduction


def test_expected_improvement_matches_quadrature():
    mean, sd = np.array([0.5, 0.3, 0.55, 0.49]), np.array([0.01, 0.1, 0.02, 0.3])
    belief = LowRankBelief(mean, np.empty((4, 0)), sd**2)
    expected = [
        quad(lambda v, m=m, s=s: (v - 0.5) * norm.pdf(v, m, s), 0.5, m + 10 * s)[0]
        for m, s in zip(mean, sd, strict=True)
    ]
    np.testing.assert_allclose(expected_improvement(belief, np.array([0, 1])), expected, rtol=1e-6)


@pytest.mark.parametrize(("seed", "fidelity_count"), [(0, 1), (1, 1), (2, 2)])
def test_entropy_search_matches_brute_force(seed, fidelity_count):
    rng = np.random.default_rng(seed)
    observations = CellObservations(
        np.arange(4), np.arange(4) % fidelity_count, rng.normal(0, 0.1, 4), np.full(4, 0.004)
    )
    gp = PriorMeanGP(rng.random((9, 2)), np.zeros(9), observations, fidelity_count)
    representers, noise = np.arange(2, 8), np.array([0.008, 0.002])[-fidelity_count:]
    actual = entropy_search(gp, representers, noise, rng).ravel()

    shifts = []
    for fidelity in range(fidelity_count):
        variance, cross = gp.predict_cross_covariance(np.arange(9), fidelity, representers)
        shifts += list(cross / np.sqrt(variance + noise[fidelity])[:, None])
    expected = compute_entropy_reduction(gp.mean[representers], gp.covariance(representers), shifts)
    np.testing.assert_allclose(actual, expected, atol=0.08 * expected.max())
    assert expected[actual.argmax()] > 0.9 * expected.max()


def test_select_fidelity_clips_negative_acquisition_values():
    values, allowed, rng = np.full((2, 5), -1e-4), np.ones((2, 5), bool), np.random.default_rng(0)
    assert select_fidelity_and_candidate(values, np.array([1000, 5000]), allowed, rng)[0] == 0


@pytest.mark.parametrize(("costs", "expected"), [([1, 5], (1, 1)), ([1, 6], (0, 1))])
def test_select_fidelity_maximises_value_per_cost_among_allowed_trials(costs, expected):
    values, allowed = np.array([[1.0, 2, 9], [3, 11, 12]]), np.array([[1, 1, 0]] * 2, bool)
    rng = np.random.default_rng(0)
    assert select_fidelity_and_candidate(values, np.array(costs), allowed, rng) == expected


def test_argmax_breaks_ties_at_random():
    values, rng = np.array([0.3, 0.1 + 0.2, 0.0, 0.3]), np.random.default_rng(0)
    assert {select_argmax_with_random_ties(values, rng) for _ in range(40)} == {0, 1, 3}


@pytest.mark.parametrize("seed", range(3))
def test_representers_follow_the_posterior_not_the_prior_mean(seed):
    observations = CellObservations(
        np.array([0, 25, 49]), np.zeros(3), np.array([0.5, 0.4, 0.9]), np.full(3, 1e-4)
    )
    gp = PriorMeanGP(np.linspace(0, 1, 50)[:, None], np.linspace(0.7, 0.3, 50), observations)
    assert 49 in select_candidate_set(gp, np.ones(50), 24, np.random.default_rng(seed))
