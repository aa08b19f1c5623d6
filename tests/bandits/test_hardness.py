import numpy as np
import pytest
from scipy import optimize

from aoemf import bandits
from aoemf_book.bandits.instances import NON_TERMINATING_INSTANCE, PUBLISHED, make_random_instance

INSTANCES = {**PUBLISHED, "forever": NON_TERMINATING_INSTANCE}
# m* counted from 1, H, G, C*, separation
REFERENCE = {
    "5x2": ([1, 1, 1, 1, 2], 700.00, 456.63, 26.65, 0.100),
    "4x5": ([2, 4, 1, 2], 48.32, 22985, 2.000, 0.063),
    "mu3": ([1, 1, 3, 2], 45.28, 1693.9, 1.967, 0.090),
    "forever": ([1, 1], 125.00, 299.12, 4000, -0.020),
}


@pytest.mark.parametrize("name", REFERENCE)
def test_hardness_matches_reference_values(name):
    optimal, h, g, c, separation = REFERENCE[name]
    result = bandits.hardness(INSTANCES[name])
    assert (result.optimal_fidelities + 1).tolist() == optimal
    assert pytest.approx((h, g), rel=1e-4) == (result.H, result.G)
    assert result.separation == pytest.approx(separation, abs=5e-4)
    assert bandits.characteristic_cost(INSTANCES[name]) == pytest.approx(c, rel=2e-4)


def test_optimal_fidelity_respects_sign_of_gap():
    result = bandits.hardness(bandits.Instance([[0.5, 0.6], [0.5, 0.5]], [1, 0], [1, 4], 1))
    np.testing.assert_allclose(result.gaps, [[-1, 0.1], [-0.9, 0.1]])
    assert result.optimal_fidelities.tolist() == [1, 1]


def test_g_is_infinite_for_tied_fidelities():
    assert np.isinf(bandits.hardness(bandits.Instance([[1, 1], [0, 0]], [0, 0], [1, 1], 1)).G)


@pytest.mark.parametrize("gap", [1, 1e-3, 1e-9])
def test_characteristic_cost_matches_two_arm_closed_form(gap):
    instance = bandits.Instance([[gap], [0], [-1e4]], [0], [3], 2)
    assert bandits.characteristic_cost(instance) == pytest.approx(8 * 3 * 2**2 / gap**2, rel=1e-2)


@pytest.mark.parametrize("seed", [1, 2, 4, 7, 8])
def test_best_allocation_matches_dense_linear_program(seed):
    instance = make_random_instance(seed)
    means, zeta, best = instance.means, instance.zeta, instance.best_arm
    rows = []
    for arm in set(range(len(means))) - {best}:
        for threshold_mean in np.linspace(means[arm, -1], means[best, -1], 201):
            row = np.zeros(means.shape)
            row[best], row[arm] = (
                means[best] - zeta - threshold_mean,
                threshold_mean - means[arm] - zeta,
            )
            rows.append(row.clip(0).ravel() ** 2 / (2 * instance.sigma**2))
    expected = optimize.linprog(
        np.tile(instance.costs, len(means)), -np.array(rows), [-1] * len(rows)
    )
    assert bandits.characteristic_cost(instance) == pytest.approx(expected.fun, rel=1e-4)
    assert (rows @ bandits.best_allocation(instance).ravel()).min() == pytest.approx(1, rel=1e-4)


@pytest.mark.parametrize("seed", [1, 2, 4, 5, 7, 8, 10, 11])
def test_tight_bound_lies_between_loose_and_top_fidelity_bounds(seed):
    instance = make_random_instance(seed)
    bounds = bandits.lower_bounds(instance, 0.01)
    assert 0 < bounds["H"] <= bounds["C*"]
    assert bounds["C*"] <= bandits.lower_bounds(instance.top_only(), 0.01)["C*"] * 1.0001


def test_lower_bounds_scale_with_delta_and_are_nonnegative():
    bounds = bandits.lower_bounds(PUBLISHED["5x2"], 1 / (2.4 * np.e))
    assert bounds == pytest.approx({"H": 2 * 0.1**2 * 700, "C*": 26.65}, rel=1e-3)
    assert bandits.lower_bounds(PUBLISHED["5x2"], 0.9) == {"H": 0, "C*": 0}


def test_lower_bounds_reject_bernoulli_rewards():
    with pytest.raises(ValueError, match="Gaussian"):
        bandits.lower_bounds(make_random_instance(3), 0.1)
