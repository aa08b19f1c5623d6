"""Properties that every method has."""

import signal
import subprocess
import sys

import numpy as np
import pytest

from aoemf import bandits
from aoemf.bandits import run
from aoemf_book.bandits.instances import NON_TERMINATING_INSTANCE, PUBLISHED

each_method = pytest.mark.parametrize("method", bandits.METHODS)
BERNOULLI_INSTANCE = bandits.Instance(
    [[0.25, 0.2], [0.75, 0.8], [0, 0]], [0.05, 0], [1, 4], 0.5, "bernoulli"
)


@each_method
@pytest.mark.parametrize(
    "instance", [*PUBLISHED.values(), BERNOULLI_INSTANCE, BERNOULLI_INSTANCE.top_only()], ids=repr
)
def test_identify_returns_best_arm_and_total_cost(instance, method):
    result = bandits.identify(instance, 0.001, method)
    assert (result.arm, result.status) == (instance.best_arm, "decided")
    assert result.cost == pytest.approx((result.pulls @ instance.costs).sum())


@each_method
def test_bernoulli_reward_totals_match_means(method):
    result = bandits.identify(BERNOULLI_INSTANCE, 1e-100, method)
    np.testing.assert_allclose(result.totals, result.totals.round(), atol=1e-6)
    assert (
        abs(result.totals - result.pulls * BERNOULLI_INSTANCE.means) <= 2 * np.sqrt(result.pulls)
    ).all()


@each_method
def test_seed_determines_run(method):
    first, repeated, other = (
        bandits.identify(BERNOULLI_INSTANCE, method=method, seed=s) for s in (1, 1, 2)
    )
    assert np.array_equal(first.totals, repeated.totals)
    assert not np.array_equal(first.totals, other.totals)


@each_method
def test_pulls_are_invariant_to_reward_and_cost_units(method):
    old = PUBLISHED["4x5"]
    new = bandits.Instance(64 * old.means + 7, 64 * old.zeta, old.costs * 16, 64 * old.sigma)
    pulls = [bandits.identify(instance, method=method).pulls for instance in (old, new)]
    assert np.array_equal(*pulls)


@each_method
@pytest.mark.parametrize("budget", [0.01, 0.3, 77.7])
def test_run_is_undecided_when_budget_is_exhausted(method, budget):
    result = bandits.identify(NON_TERMINATING_INSTANCE, method=method, budget=budget)
    assert (result.arm, result.status) == (None, "undecided")
    assert budget - NON_TERMINATING_INSTANCE.costs[-1] < result.cost <= budget


def test_budget_tolerates_rounding_error():
    assert bandits.identify(NON_TERMINATING_INSTANCE, method="iise", budget=0.3).pulls.sum() == 3


@pytest.mark.parametrize("method", ["explore-a", "explore-b"])
def test_default_cap_ends_non_terminating_run(method, monkeypatch):
    monkeypatch.setattr(run, "DEFAULT_MAX_PULLS", 1_000_000)
    result = bandits.identify(NON_TERMINATING_INSTANCE, method=method)
    assert (result.status, result.pulls.sum()) == ("undecided", 1_000_000)
    assert (
        bandits.identify(NON_TERMINATING_INSTANCE, method=method, budget=1e6).pulls.sum()
        > 1_000_000
    )


@pytest.mark.parametrize("method", ["top-two", "iise"])
def test_method_terminates_where_lucb_does_not(method):
    assert bandits.identify(NON_TERMINATING_INSTANCE, 0.01, method).arm == 1


@each_method
def test_identify_handles_1000_arms(method):
    means = np.zeros((1000, 2))
    means[617] = 1
    assert bandits.identify(bandits.Instance(means, [0.1, 0], [1, 9], 0.2), 0.01, method).arm == 617


@each_method
@pytest.mark.parametrize(
    ("zeta", "costs", "sigma"),
    [([0.1, 0], [1, 1], 1), ([0, 0], [1, 1e9], 1), ([1, 0], [1, 9], 1e-11)],
)
def test_identify_handles_equal_costs_zero_bias_and_negligible_noise(method, zeta, costs, sigma):
    instance = bandits.Instance([[0, 0], [1, 1]], zeta, costs, sigma)
    assert bandits.identify(instance, 1e-300, method).arm == 1


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_non_terminating_simulation_is_interruptible():
    script = """
import signal
from aoemf_book.bandits.instances import NON_TERMINATING_INSTANCE
from aoemf.bandits import identify
identify(NON_TERMINATING_INSTANCE, method="explore-b", max_pulls=1)
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.1)
identify(NON_TERMINATING_INSTANCE, method="explore-b", budget=1e30)
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120)
    assert process.returncode == -signal.SIGINT
