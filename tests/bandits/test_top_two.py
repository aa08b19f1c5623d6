import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

from aoemf import bandits
from aoemf._statistics import compute_binomial_interval
from aoemf.bandits import _stopping
from aoemf.bandits.model import BanditParameters
from aoemf.bandits.state import State, create_state
from aoemf_book.bandits.instances import PUBLIC_COSTS, PUBLISHED


def make_state(pulls, means, zeta):
    """A state that the compiled functions can read as plain Python, with σ = 1."""
    state = create_state(BanditParameters.from_arguments(len(pulls), zeta, np.ones(len(zeta)), 1))
    state.stats["pull_count"], state.stats["sample_mean"] = pulls, means
    state.arms["pull_count"], state.arms["estimate"] = np.sum(pulls, axis=1), np.mean(means, axis=1)
    return State(*(array.view(np.recarray) for array in state))


def sample_pair(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(1, 6)
    pulls = (10 ** rng.uniform(-0.5, 3.5, (2, size))).astype(int)
    pulls[:, 0] += 1
    means = rng.normal([[0.4], [0]], 0.3, (2, size))
    return pulls, means, np.linspace(0, 0.2, size)[::-1]


def compute_scores(pulls, means, zeta, x):
    return pulls * (np.array([[1], [-1]]) * (means - x) - zeta)


def compute_reference_log_e_value(pulls, means, zeta, x):
    z = compute_scores(pulls, means, zeta, x) / np.sqrt(pulls + 1)
    log_e = np.log(2 / np.sqrt(pulls + 1)) + z**2 / 2 + special.log_ndtr(z)
    log_factors = np.logaddexp(np.log(len(zeta)), log_e[:, :-1]) - np.log(len(zeta) + 1)
    return log_factors.sum() + log_e[:, -1].sum()


def minimize_reference_log_e_value(*pair):
    return optimize.minimize_scalar(lambda x: compute_reference_log_e_value(*pair, x)).fun


@pytest.mark.parametrize(("n", "mean"), [(1, 0.5), (30, -0.4), (200, 0.7), (4000, -1.0)])
def test_gaussian_e_value_matches_numerical_integration(n, mean):
    def integrand(eta):
        return np.exp(eta * n * mean - n * eta**2 / 2) * stats.halfnorm.pdf(eta)

    mixture = integrate.quad(integrand, 0, 10, points=[1e-3, 1e-2, abs(mean)])[0]
    value, _ = _stopping.compute_log_e_value(make_state([[n], [0]], [[mean], [0]], [0]), 0, 1, 0.0)
    assert value == pytest.approx(np.log(mixture), rel=1e-7)


@pytest.mark.parametrize("seed", range(40))
def test_log_e_value_slope_and_minimum_match_scipy(seed):
    pair = sample_pair(seed)
    state = make_state(*pair)
    for x in (-2, 0.2, 2):
        value, slope = _stopping.compute_log_e_value(state, 0, 1, x)
        difference = compute_reference_log_e_value(*pair, x + 1e-5) - compute_reference_log_e_value(
            *pair, x - 1e-5
        )
        assert value == pytest.approx(compute_reference_log_e_value(*pair, x), abs=1e-7)
        assert slope == pytest.approx(difference / 2e-5, rel=1e-4, abs=1e-5)
    minimum = minimize_reference_log_e_value(*pair)
    assert _stopping.exceeds_threshold(state, 0, 1, 1.0, minimum - 1e-5)
    assert not _stopping.exceeds_threshold(state, 0, 1, 1.0, minimum + 1e-5)


@pytest.mark.parametrize("seed", range(40))
def test_glr_statistic_matches_scipy_and_bounds_log_e_value(seed):
    pair = sample_pair(seed)

    def sum_squares(x):
        return (compute_scores(*pair, x).clip(0) ** 2 / np.maximum(pair[0], 1)).sum() / 2

    statistic, _ = _stopping.compute_glr_statistic(make_state(*pair), 0, 1)
    minimum = optimize.minimize_scalar(sum_squares, bounds=(-3, 3), options={"xatol": 1e-9}).fun
    assert statistic == pytest.approx(minimum, abs=1e-6)
    assert statistic >= minimize_reference_log_e_value(*pair)


def test_e_value_has_mean_one_under_worst_case_bias():
    # Given the pulls, the factors are independent, so each mean is a one-dimensional integral.
    pulls, zeta = np.array([[3, 0], [0, 0]]), np.array([0.2, 0])

    def integrand(mean):
        value, _ = _stopping.compute_log_e_value(
            make_state(pulls, [[mean, 0], [0, 0]], zeta), 0, 1, 0.0
        )
        return np.exp(value + stats.norm.logpdf(mean, zeta[0], 1 / np.sqrt(3)))

    assert integrate.quad(integrand, -6, 10)[0] == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("name", PUBLISHED)
@pytest.mark.parametrize("seed", range(5))
def test_run_stops_on_first_pull_that_reaches_threshold(name, seed):
    instance = PUBLISHED[name]

    def compute_margin(result, winner):
        means = result.totals / np.maximum(result.pulls, 1) / instance.sigma
        pairs = [[winner, arm] for arm in range(len(means)) if arm != winner]
        zeta = instance.zeta / instance.sigma
        minimum = min(
            minimize_reference_log_e_value(result.pulls[pair], means[pair], zeta) for pair in pairs
        )
        return minimum - np.log((len(means) - 1) / 0.1)

    final = bandits.identify(instance, seed=seed)
    before = bandits.identify(instance, seed=seed, max_pulls=final.pulls.sum() - 1)
    assert compute_margin(before, final.arm) < 0 <= compute_margin(final, final.arm)


@pytest.mark.parametrize("rewards", ["gaussian", "bernoulli"])
def test_error_rate_is_within_delta_on_near_tie_with_worst_case_bias(rewards):
    # A rule that stopped without evidence would be wrong in half of the runs.
    means = [[0.25 + 1e-6, 0.3 + 1e-6], [0.35, 0.3]]
    instance = bandits.Instance(means, [0.05, 0], [1, 3], 0.5, rewards)
    arms = [bandits.identify(instance, 0.05, seed=s, max_pulls=500).arm for s in range(1000)]
    assert arms.count(1) > 0
    assert compute_binomial_interval(arms.count(1), len(arms)).high <= 0.05


def test_top_fidelity_receives_forced_pulls_when_never_optimal():
    instance = bandits.Instance([[0.1, 0.1], [0, 0], [0, 0]], [0, 0], [1, 10], 1)
    result = bandits.identify(instance, 1e-30)
    quota = np.sqrt(result.cost / 10) / 6
    assert quota > 10
    assert (result.pulls[:, -1] >= quota - 1).all()
    assert result.pulls[:, -1].sum() * 10 < 0.05 * result.cost


def test_top_two_costs_half_of_mf_grad_and_an_eighth_of_baselines():
    shares = []
    for name, instance in PUBLISHED.items():
        cost = np.mean([bandits.identify(instance, seed=seed).cost for seed in range(1500)])
        assert cost <= min(PUBLIC_COSTS[m][name] for m in ("explore-a", "explore-b", "iise")) / 8
        shares.append(cost / PUBLIC_COSTS["mf-grad"][name])
    assert stats.gmean(shares) <= 0.5
