"""LUCB and IISE against their formulas in plain NumPy, and against the public implementation."""

import numpy as np
import pytest

from aoemf import bandits
from aoemf_book.bandits.instances import PUBLIC_COSTS, PUBLISHED

DELTA = 0.1


class Sampler:
    """Draws the noise that ``identify`` does."""

    def __init__(self, instance, seed):
        self.instance, self.rng = instance, np.random.default_rng(seed)
        self.pulls, self.sums = np.zeros(instance.means.shape), np.zeros(instance.means.shape)

    def pull(self, arm, fidelity):
        self.pulls[arm, fidelity] += 1
        mean = self.instance.means[arm, fidelity]
        self.sums[arm, fidelity] += self.rng.normal(mean, self.instance.sigma)

    def means(self):
        return self.sums / np.maximum(self.pulls, 1)


def run_reference_lucb(instance, seed, method, mu_tilde):
    sampler, committed = Sampler(instance, seed), {}
    zeta, costs, sigma, n = instance.zeta, instance.costs, instance.sigma, sampler.pulls
    union = 4 * n.size / DELTA
    while True:
        means = sampler.means()
        beta = np.sqrt(2 * sigma**2 * np.log(union * (1 + n.sum()) ** 4) / n)
        upper, lower = (means + zeta + beta).min(axis=1), (means - zeta - beta).max(axis=1)
        leader, challenger = np.argsort(-upper, kind="stable")[:2]
        if lower[leader] > upper[challenger]:
            return leader, n
        gaps = {
            leader: means[leader] - zeta - mu_tilde[1],
            challenger: mu_tilde[0] - means[challenger] - zeta,
        }
        for arm, gap in gaps.items():
            rate = gap / np.sqrt(costs)
            if method == "explore-a":
                bonus = 2 * sigma * np.sqrt(2 * np.log(n[arm].sum()) / (costs * n[arm]))
                sampler.pull(arm, np.where(n[arm] == 0, np.inf, rate + bonus).argmax())
                continue
            if rate.max() >= 3 * np.sqrt(sigma**2 * np.log(union) / (costs[0] * n[arm, 0])):
                committed.setdefault(arm, [rate.argmax()])
            for fidelity in committed.get(arm, range(len(costs))):
                sampler.pull(arm, fidelity)


def run_reference_iise(instance, seed):
    sampler, active = Sampler(instance, seed), np.arange(len(instance.means))
    zeta, root, sigma = instance.zeta, np.sqrt(instance.costs), instance.sigma
    for m in range(len(zeta)):
        alphas = 4 * (zeta[m] - zeta[m + 1 :]) * root[m] / (root[m + 1 :] - root[m])
        n, radius = 0, np.inf
        while 4 * radius > max(alphas, default=0):
            n += 1
            for arm in active:
                sampler.pull(arm, m)
            radius = np.sqrt(2 * sigma**2 * np.log(4 * n**2 * instance.means.size / DELTA) / n)
            means = sampler.means()[active, m]
            active = active[means.max() - radius - zeta[m] < means + radius + zeta[m]]
            if len(active) == 1:
                return active[0], sampler.pulls


@pytest.mark.parametrize("method", ["explore-a", "explore-b"])
@pytest.mark.parametrize(("name", "mu_tilde"), [("mu3", (0.61, 0.5)), ("5x2", (0.58, 0.52))])
def test_lucb_matches_reference_implementation(method, name, mu_tilde):
    with np.errstate(divide="ignore", invalid="ignore"):
        arm, pulls = run_reference_lucb(PUBLISHED[name], 3, method, mu_tilde)
    result = bandits.identify(PUBLISHED[name], DELTA, method, seed=3, mu_tilde=mu_tilde)
    assert result.arm == arm
    assert np.array_equal(result.pulls, pulls)


@pytest.mark.parametrize("name", PUBLISHED)
@pytest.mark.parametrize("seed", range(3))
def test_iise_matches_reference_implementation(name, seed):
    arm, pulls = run_reference_iise(PUBLISHED[name], seed)
    result = bandits.identify(PUBLISHED[name], DELTA, "iise", seed=seed)
    assert result.arm == arm
    assert np.array_equal(result.pulls, pulls)


def compute_mean_cost(name, method, **options):
    instance = PUBLISHED[name]
    runs = [bandits.identify(instance, DELTA, method, seed=s, **options) for s in range(400)]
    assert all(run.arm is not None for run in runs)
    return np.mean([run.cost for run in runs])


@pytest.mark.parametrize("name", PUBLISHED)
@pytest.mark.parametrize("method", ["explore-a", "explore-b", "iise"])
def test_mean_costs_match_public_implementation(name, method):
    public = PUBLIC_COSTS[method][name]
    assert compute_mean_cost(name, method, bonus_scale=1) == pytest.approx(public, rel=0.1)


@pytest.mark.parametrize(("name", "reference"), [("5x2", 3485), ("4x5", 322), ("mu3", 283)])
def test_explore_a_scales_its_bonus_by_default(name, reference):
    assert compute_mean_cost(name, "explore-a") == pytest.approx(reference, rel=0.1)
