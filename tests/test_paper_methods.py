"""Each of the paper's methods asks for the argmax of its formula, computed independently."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import aoemf
from aoemf.methods.paper import fit_aoe_mf, fit_bo, fit_centred_bo
from aoemf.surrogates import Feedback
from tests import oracles

CONTEXT_COUNT, ACTION_COUNT, DEPLOYED = 8, 3, np.arange(4)


@dataclass(frozen=True, eq=False)
class FixedSurrogate:
    prediction: Feedback
    binary_only = False
    has_uncertainty = True

    def feedback(self, space, counts, contexts):
        return self.prediction


class RandomStudy:
    """A study of random tables after four trials, and the same data as plain arrays."""

    def __init__(self, method, seed, candidate_count=40, sizes=(200,), **settings):
        rng = np.random.default_rng(seed)
        features = rng.random((candidate_count, 2))
        actions = rng.integers(ACTION_COUNT, size=(CONTEXT_COUNT, candidate_count))
        weights, contexts = rng.dirichlet(np.full(CONTEXT_COUNT, 5)), np.arange(CONTEXT_COUNT)
        mean = rng.uniform(0.3, 0.7, (CONTEXT_COUNT, ACTION_COUNT))
        factor = rng.normal(0, 0.1, (*mean.shape, 3))
        self.study = aoemf.Study(
            pd.DataFrame(features, columns=["a", "b"]),
            pd.DataFrame({"weight": weights}),
            pd.DataFrame(actions),
            sizes,
            method,
            surrogate=FixedSurrogate(Feedback(mean, factor)),
            **settings,
        )
        self.fidelity, self.rates = DEPLOYED % len(sizes), rng.integers(8, 14, len(DEPLOYED)) / 20
        for candidate, size in zip(DEPLOYED, np.take(sizes, self.fidelity), strict=True):
            context = rng.choice(contexts, size)
            feedback = np.arange(size) < round(self.rates[candidate] * size)
            events = {"context": context, "action": actions[context, candidate]}
            trial = self.study.add_trial(candidate, size)
            self.study.tell(trial, pd.DataFrame(events | {"feedback": feedback.astype(int)}))
        loadings = np.array([weights @ factor[contexts, policy] for policy in actions.T])  # Eq. 3
        self.aoe_mean = np.array([weights @ mean[contexts, policy] for policy in actions.T])
        self.aoe_covariance = loadings @ loadings.T

    def compute_posterior(self, fit, prior_mean):
        """Eq. 7 over (fidelity, candidate). Only the kernel's parameters come from ``fit``."""
        data = self.study.data
        parameters, noise = data.get_belief(fit).kernel.param_array, data.observations.noise
        features = data.space.candidate_features
        prior = oracles.compute_matern(features, parameters[0], parameters[1:3])
        if len(parameters) > 3:
            error = oracles.compute_matern(features, parameters[3], parameters[4:6])
            rho = parameters[6]
            prior = np.block([[prior, rho * prior], [rho * prior, rho**2 * prior + error]])
        prior *= np.mean((self.rates - prior_mean[DEPLOYED]) ** 2 + noise)
        indices = self.fidelity * len(features) + DEPLOYED
        mean = np.resize(prior_mean, len(prior))
        return oracles.condition_gaussian(mean, prior, indices, self.rates, noise)


@pytest.mark.parametrize("method", ["bo", "bo-centred", "aoe", "aoe-mf-ucb", "aoe-mf-pm-ei"])
@pytest.mark.parametrize("seed", range(4))
def test_ask_maximises_expected_improvement_and_recommend_the_mean(method, seed):
    case = RandomStudy(method, seed)
    aoe, bo = (case.aoe_mean, case.aoe_covariance), case.compute_posterior(fit_bo, np.zeros(40))
    beliefs = {"bo": [bo], "aoe": [aoe], "aoe-mf-ucb": [bo, aoe]}.get(method)
    if method == "bo-centred":
        beliefs = [case.compute_posterior(fit_centred_bo, np.full(40, case.rates.mean()))]
    elif method == "aoe-mf-pm-ei":
        beliefs = [case.compute_posterior(fit_aoe_mf, case.aoe_mean)]
    values = [oracles.compute_expected_improvement(*belief, DEPLOYED) for belief in beliefs]
    best = case.study.recommend()
    assert best.candidate == beliefs[0][0].argmax()
    assert best.mean == pytest.approx(beliefs[0][0].max(), abs=1e-6)
    assert case.study.ask().candidate == np.min(values, axis=0).argmax()


@pytest.mark.parametrize(("sizes", "overhead"), [((200,), 0), ((40, 400), 0), ((40, 400), 2000)])
@pytest.mark.parametrize("seed", range(3))
def test_aoe_mf_pm_maximises_entropy_reduction_per_cost(seed, sizes, overhead):
    case = RandomStudy("aoe-mf-pm", seed, 10, sizes, overhead=overhead)
    mean, covariance = case.compute_posterior(fit_aoe_mf, case.aoe_mean)
    users = np.repeat(sizes, 10)
    sd = np.sqrt(np.diag(covariance) + case.study.data.observations.variance / users)
    shifts = covariance[:, -10:] / sd[:, None]
    values = oracles.compute_entropy_reduction(mean[-10:], covariance[-10:, -10:], shifts)
    values /= users + overhead
    is_near_argmax = values > 0.93 * values.max()  # both sides are Monte Carlo estimates
    trial = case.study.ask()
    assert is_near_argmax[10 * sizes.index(trial.size) + trial.candidate]
    assert is_near_argmax.mean() <= 0.4


def test_random_asks_uniformly_and_recommends_the_best_observation():
    case, candidates = RandomStudy("random", 1, 5), []
    assert case.study.recommend().mean == pytest.approx(case.rates.max())
    for _ in range(100):
        trial = case.study.ask()
        candidates.append(trial.candidate)
        case.study.cancel(trial)
    assert np.bincount(candidates, minlength=5).min() >= 10
