import pickle

import numpy as np
import pytest

from aoemf import bandits
from aoemf_book.bandits.instances import PUBLISHED

INSTANCE = PUBLISHED["mu3"]


def create_search(method="top-two", **options):
    arguments = (4, INSTANCE.zeta, INSTANCE.costs, INSTANCE.sigma)
    return bandits.Search(*arguments, method=method, mu_tilde=(0.61, 0.5), **options)


def make_pull_function(means=INSTANCE.means, seed=0):
    rng = np.random.default_rng(seed)
    return lambda arm, fidelity: means[arm][fidelity] + rng.normal(0, INSTANCE.sigma)


def assert_matches_simulation(result, method="top-two"):
    simulated = bandits.identify(INSTANCE, method=method)
    assert (result.arm, result.cost, result.contradictions) == (simulated.arm, simulated.cost, ())
    assert np.array_equal(result.totals, simulated.totals)


@pytest.mark.parametrize("method", bandits.METHODS)
def test_search_matches_identify_on_same_rewards(method):
    assert_matches_simulation(create_search(method).run(make_pull_function()), method)


def test_ask_returns_same_pull_until_told():
    search = create_search()
    assert search.ask() == search.ask() == (0, 0)
    search.tell(search.ask(), np.True_)
    assert search.ask() == (1, 0)
    assert (search.result().status, search.result().arm) == ("running", None)


@pytest.mark.parametrize("reward", [np.nan, np.inf, None, "1", [1, 2], 1e300, 10**400])
def test_rejected_reward_leaves_state_unchanged(reward):
    search = create_search()
    with pytest.raises(ValueError, match="the reward of arm 0 at fidelity 0"):
        search.tell(search.ask(), reward)
    assert_matches_simulation(search.run(make_pull_function()))


def test_tell_accepts_only_pending_pull():
    search = create_search()
    with pytest.raises(ValueError, match=r"expected the reward of Pull\(arm=0, fidelity=0\)"):
        search.tell((1, 0), 0.5)
    assert_matches_simulation(search.run(make_pull_function()))
    assert search.ask() is None
    with pytest.raises(ValueError, match=r"over \(decided\)"):
        search.tell((0, 0), 0.5)


def test_interrupted_search_resumes_from_pickle():
    search, pull = create_search(), make_pull_function()

    def raise_interrupt(arm, fidelity):
        if search.result().pulls.sum() == 20:
            raise KeyboardInterrupt
        return pull(arm, fidelity)

    with pytest.raises(KeyboardInterrupt):
        search.run(raise_interrupt)
    assert_matches_simulation(pickle.loads(pickle.dumps(search, protocol=5)).run(pull))


def test_undecided_search_resumes_under_higher_cap():
    search, pull = create_search(budget=2), make_pull_function()
    assert search.run(pull).status == "undecided"
    search.set_caps(budget=1000)
    assert_matches_simulation(search.run(pull))


@pytest.mark.parametrize("method", bandits.METHODS)
def test_search_is_undecided_on_tied_arms(method):
    result = create_search(method, max_pulls=500).run(lambda arm, fidelity: 0.5)
    assert (result.arm, result.status, result.pulls.sum()) == (None, "undecided", 500)


def test_lucb_search_requires_mu_tilde():
    with pytest.raises(ValueError, match="explore-a needs mu_tilde"):
        bandits.Search(2, [0], [1], 1, method="explore-a")


def test_bias_warning_is_raised_once_per_arm():
    search = bandits.Search(2, [0.05, 0], [1, 5], 0.1, max_pulls=2000)
    with pytest.warns(bandits.BiasWarning, match="arm 1") as caught:
        result = search.run(make_pull_function([[0.5, 0.5], [0.52, -0.5]]))
    assert (len(caught), result.contradictions) == (1, (1,))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(5))
def test_bias_warning_is_not_raised_on_bias_bound(seed):
    arguments = (2, [0.1, 0.1, 0], [1, 1, 1], 0.1)
    search = bandits.Search(*arguments, method="explore-b", mu_tilde=(0, 0), max_pulls=1500)
    result = search.run(make_pull_function([[-0.1, 0.1, 0]] * 2, seed))
    assert result.pulls.min() > 200
    assert result.contradictions == ()


@pytest.mark.parametrize("method", bandits.METHODS)
def test_leader_is_arm_with_highest_estimate_while_undecided(method):
    search = create_search(method, max_pulls=200)
    assert search.result().leader is None
    search.tell(search.ask(), -0.51)
    assert search.result().leader == 0  # arms without a pull do not count as having mean 0
    result = search.run(lambda arm, fidelity: [-0.51, -0.52, -0.5, -0.53][arm])
    assert (result.status, result.arm, result.leader) == ("undecided", None, 2)
