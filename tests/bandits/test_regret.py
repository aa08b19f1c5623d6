import numpy as np
import pytest

from aoemf import bandits

TRUTH, COSTS = np.array([0.9, 0.6, 0.1]), [1, 5]
BERNOULLI_INSTANCE = bandits.Instance(np.c_[TRUTH, TRUTH], [0.1, 0], COSTS, 0.5, "bernoulli")


def pull_without_noise(arm, fidelity):
    return TRUTH[arm]


def test_play_eliminates_arms_in_expected_phases():
    result = bandits.play(3, COSTS, 0.5, pull_without_noise, 20_000, epsilon=0.01)
    # Gaps of 0.8 and 0.3 first reach 2^(1 − p) at p = 2 and p = 3.
    third, fourth = (int(np.ceil(4**p * np.log(20_000 / (4**p * 5)))) for p in (2, 3))
    remainder = 20_000 - 5 * (third + 2 * fourth)
    assert result.pulls.tolist() == [[remainder, fourth], [0, fourth], [0, third]]
    assert (result.survivors.tolist(), result.cost) == ([0], 20_000)


def test_play_divides_remaining_budget_among_survivors():
    result = bandits.play(3, COSTS, 0.5, pull_without_noise, 20_000, epsilon=0.3)
    assert result.survivors.tolist() == [0, 1]
    assert abs(result.pulls[0, 0] - result.pulls[1, 0]) <= 1 < result.pulls[1, 0]


def test_regret_matches_its_definition():
    pulls = bandits.play(3, COSTS, 0.5, pull_without_noise, 20_000, epsilon=0.01).pulls.sum(axis=1)
    typical = np.median(
        [bandits.regret(BERNOULLI_INSTANCE, 20_000, 0.01, seed) for seed in range(51)]
    )
    assert typical == pytest.approx(20_000 * 0.9 - pulls @ TRUTH)


def test_gaussian_regret_scales_with_the_rewards():
    regrets = [
        bandits.regret(
            bandits.Instance(BERNOULLI_INSTANCE.means * scale, [0, 0], COSTS, scale), 1e6
        )
        for scale in (1, 8)
    ]
    assert regrets[1] == pytest.approx(8 * regrets[0])


@pytest.mark.parametrize("budget", [0.5, 1, 7, 33.3, 500])
def test_play_spends_budget_without_exceeding_it(budget):
    calls = []
    result = bandits.play(3, COSTS, 0.5, lambda *pull: calls.append(pull) or 0.5, budget)
    assert budget - 1 < result.cost <= budget
    assert result.cost == sum(COSTS[fidelity] for _, fidelity in calls)


def test_regret_grows_logarithmically_on_fixed_instance():
    small, large = (
        np.mean([bandits.regret(BERNOULLI_INSTANCE, budget, 0.01, seed) for seed in range(30)])
        for budget in (1e6, 1e12)
    )
    assert 1.5 < large / small < 3.5


def test_play_and_regret_reject_invalid_arguments():
    with pytest.raises(ValueError, match="arm 0 at fidelity 1 must be one finite number"):
        bandits.play(3, COSTS, 0.5, lambda arm, fidelity: np.nan, 100)
    with pytest.raises(ValueError, match="the limit is 1e"):
        bandits.regret(BERNOULLI_INSTANCE, 1e30)
    with pytest.raises(ValueError, match="epsilon must be"):
        bandits.regret(BERNOULLI_INSTANCE, 100, epsilon=0)
