"""Top-two with ``rewards="bernoulli"``, against likelihood ratios computed by SciPy."""

import numpy as np
import pytest
from scipy import optimize, special, stats

from aoemf import bandits
from aoemf.bandits import _stopping
from aoemf.bandits._e_values import compute_bernoulli_e_value
from aoemf.bandits.model import BanditParameters
from aoemf.bandits.state import State, create_state
from aoemf_book.bandits.instances import RARE_CLICKS


def compute_reference_log_e_value(pulls, clicks, zeta, x):
    """Each term is the likelihood ratio of a rate whose log odds exceed the bound's by η."""
    total = 0.0
    for (arm, m), count in np.ndenumerate(pulls):
        if count == 0:
            continue
        successes = clicks[arm, m] if arm == 0 else count - clicks[arm, m]
        bound = (x if arm == 0 else 1 - x) + zeta[m]
        tilts = 2 * 0.5 ** (np.arange(200) / 2)
        weights = (tilts / tilts.sum())[4 * count * tilts > 0.999]
        tilts = tilts[: len(weights)]
        if bound < 1:
            rates = special.expit(special.logit(bound) + tilts)
            log_ratios = stats.binom.logpmf(successes, count, rates)
            log_ratios -= stats.binom.logpmf(successes, count, bound)
        else:
            log_ratios = tilts * successes - count * np.log(1 - bound + bound * np.exp(tilts))
        log_e = special.logsumexp(log_ratios, b=weights)
        if m < len(zeta) - 1:
            log_e = np.logaddexp(np.log(len(zeta)), log_e) - np.log(len(zeta) + 1)
        total += log_e
    return total


def minimize_reference_log_e_value(*pair):
    return optimize.minimize_scalar(
        lambda x: compute_reference_log_e_value(*pair, x), bounds=(0, 1), options={"xatol": 1e-10}
    ).fun


@pytest.mark.parametrize(("count", "rate"), [(1, 0.5), (40, 0.9), (300, 0.02), (5000, 0.001)])
def test_e_value_has_mean_at_most_one_under_null(count, rate):
    clicks = np.arange(count + 1)
    values = [compute_bernoulli_e_value(count, total / count, rate) for total in clicks]
    log_e = np.array([exponent + np.log(factor) for exponent, factor, _ in values])
    on_bound, below_bound = (
        np.exp(log_e + stats.binom.logpmf(clicks, count, true_rate)).sum()
        for true_rate in (rate, rate / 2)
    )
    assert below_bound < on_bound <= 1
    assert on_bound >= 1 - 1 / (8 * count)  # the weight of the omitted terms


@pytest.mark.parametrize("seed", range(12))
def test_log_e_value_slope_and_minimum_match_scipy(seed):
    rng = np.random.default_rng(seed)
    size, rate = rng.integers(1, 4), [0.002, 0.3, 0.97][seed % 3]
    pulls = (10 ** rng.uniform(-0.5, 4, (2, size))).astype(int)
    pulls[:, 0] += 1
    clicks = rng.binomial(pulls, [[min(1.5 * rate, 1)], [0.7 * rate]])
    pair = pulls, clicks, np.linspace(0, rate / 10, size)[::-1]
    state = create_state(BanditParameters.from_arguments(2, pair[2], [1] * size, None, "bernoulli"))
    state.stats["pull_count"], state.stats["sample_mean"] = pulls, 2 * clicks / np.maximum(pulls, 1)
    state.arms["pull_count"], state.arms["estimate"] = pulls.sum(axis=1), 2 * rate
    state = State(*(array.view(np.recarray) for array in state))

    value, slope = _stopping.compute_log_e_value(state, 0, 1, 2 * rate)  # x is in units of σ
    low, middle, high = (compute_reference_log_e_value(*pair, rate + h) for h in (-1e-7, 0, 1e-7))
    assert value == pytest.approx(middle, abs=1e-7)
    assert 2 * slope == pytest.approx((high - low) / 2e-7, rel=1e-3, abs=1e-3)
    minimum = minimize_reference_log_e_value(*pair)
    assert _stopping.exceeds_threshold(state, 0, 1, 1.0, minimum - 1e-3)
    assert not _stopping.exceeds_threshold(state, 0, 1, 1.0, minimum + 1e-3)
    assert _stopping.compute_glr_statistic(state, 0, 1)[0] >= minimum


@pytest.mark.parametrize("name", RARE_CLICKS)
@pytest.mark.parametrize("seed", range(2))
def test_run_stops_on_first_pull_that_reaches_threshold(name, seed):
    instance = RARE_CLICKS[name]
    final = bandits.identify(instance, seed=seed)
    before = bandits.identify(instance, seed=seed, max_pulls=final.pulls.sum() - 1)
    values = [
        minimize_reference_log_e_value(run.pulls[::-1], run.totals[::-1].round(), instance.zeta)
        for run in (before, final)
    ]
    assert values[0] < np.log(10) <= values[1]


def test_rare_clicks_cost_30_times_less_than_with_sub_gaussian_rule():
    instance = RARE_CLICKS["one fidelity"]
    results = [bandits.identify(instance, seed=seed) for seed in range(5)]
    assert [result.arm for result in results] == [1] * 5
    budget = 30 * np.mean([result.cost for result in results])
    baseline = bandits.identify(instance, budget=budget, sub_gaussian=True)
    assert (baseline.status, baseline.arm, baseline.leader) == ("undecided", None, 1)


@pytest.mark.parametrize("means", [[0, 1], [0, 0.01], [0.99, 1]])
def test_identify_handles_means_of_zero_and_one(means):
    instance = bandits.Instance(np.c_[means, means], [1, 0], [1, 2], rewards="bernoulli")
    assert bandits.identify(instance, 1e-6).arm == 1


@pytest.mark.parametrize("method", bandits.METHODS)
def test_search_matches_identify_without_sigma(method):
    means, arguments = np.array([[0.15, 0.1], [0.65, 0.7]]), ([0.05, 0], [1, 4])
    rng = np.random.default_rng(0)
    search = bandits.Search(2, *arguments, method=method, mu_tilde=(0.7, 0.1), rewards="bernoulli")
    result = search.run(lambda arm, fidelity: rng.random() < means[arm, fidelity])
    instance = bandits.Instance(means, *arguments, rewards="bernoulli")
    assert np.array_equal(result.totals, bandits.identify(instance, method=method).totals)


@pytest.mark.parametrize("reward", [0.5, 2, -1])
def test_tell_rejects_non_binary_reward(reward):
    search = bandits.Search(2, [0], [1], rewards="bernoulli")
    with pytest.raises(ValueError, match="must be 0 or 1 with rewards='bernoulli'"):
        search.tell(search.ask(), reward)
    assert search.result().pulls.sum() == 0


@pytest.mark.filterwarnings("ignore::aoemf.bandits.BiasWarning")
@pytest.mark.parametrize(("low_fidelity_rate", "expected"), [(0.003, ()), (0.03, (0, 1))])
def test_bias_warning_detects_violation_at_low_rates(low_fidelity_rate, expected):
    rng, options = np.random.default_rng(0), {"mu_tilde": (0, 0), "max_pulls": 20_000}
    search = bandits.Search(
        2, [0.001, 0], [1, 1], method="explore-b", rewards="bernoulli", **options
    )
    result = search.run(lambda arm, fidelity: rng.random() < (low_fidelity_rate, 0.002)[fidelity])
    assert result.contradictions == expected
