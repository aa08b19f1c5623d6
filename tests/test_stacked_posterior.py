"""The default model's inference, against dense linear algebra and brute force."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit, softmax
from scipy.stats import binom, dirichlet, gamma, multivariate_normal, norm
from sklearn.gaussian_process.kernels import Matern

import aoemf
from aoemf._basis import build_matern_basis
from aoemf.beliefs.stacked import belief as belief_module
from aoemf.beliefs.stacked import elimination, scales
from aoemf.beliefs.stacked import rows as rows_module
from aoemf.beliefs.stacked.config import StackedConfig
from aoemf.beliefs.stacked.features import PairFeatures
from aoemf.beliefs.stacked.gaussian import fit_gaussian
from aoemf.beliefs.stacked.labels import _estimate_own_errors
from aoemf.beliefs.stacked.layout import WeightLayout
from aoemf.beliefs.stacked.traffic import Traffic, estimate_traffic
from aoemf.methods.stacked import make_stacked
from aoemf.problems import Problem
from tests.helpers import get_tables, make_small_problem, run_steps

# With no policy terms there is no mixture, so the prior given the variances is one Gaussian.
GAUSSIAN_CONFIG = StackedConfig(policy_scale=0, extrapolation_scale=0)


def run_study_with_history_and_periods(seed):
    problem, rng = make_small_problem(seed=seed, continuous=True), np.random.default_rng(seed)
    context, action = rng.integers((12, 3), size=(40, 2)).T
    log = pd.DataFrame({"context": context, "action": action, "feedback": rng.random(40)})
    study = problem.study(log=log)
    for candidate, period in [(0, 1), (1, 1), (0, 2), (2, 2)]:
        trial = study.add_trial(candidate, 25, period)
        study.tell(trial, problem.deploy(trial, rng))
    return study.data


def compute_dense_posterior(model, likelihood):
    """Conditions one joint Gaussian over all rows and metrics, written term by term."""
    space, observations, features = model.space, model.observations, model.features
    variances, (context_count, action_count) = model.prior.variances, space.shape
    # The points are the rows, and then every (candidate, context) at the latest period.
    candidate, context = np.indices((len(space), context_count)).reshape(2, -1)
    action = space.policies.get_actions(candidate, context)
    row_count, cell = len(observations.pair), observations.cell
    candidate = np.append(observations.candidate[cell], candidate)
    context = np.append(observations.pair // action_count, context)
    action = np.append(observations.pair % action_count, action)
    period = np.append(observations.period[cell], np.full(len(context) - row_count, 2))
    is_historical, age = candidate < 0, (period < 2) * 1.0

    def is_equal(*keys):
        return np.prod([key[:, None] == key for key in keys], axis=0)

    rows = features.get_rows(context, action).astype(float)
    weight_variances = np.concatenate([[variances[n]] * s for n, (s, _) in features.groups.items()])
    changing = rows[:, features.change_columns]
    change = changing @ changing.T + is_equal(context, action, period)
    own = is_equal(candidate) * np.outer(~is_historical, ~is_historical)
    settings = model.candidate_features["candidate_features"][candidate]
    settings = settings * ~is_historical[:, None]
    outlier = np.zeros(len(space))
    outlier[model.deployed] = variances["outlier"]
    kernel = scales.FLAT_VARIANCE + rows * weight_variances @ rows.T
    kernel += variances["action"] * is_equal(action) + likelihood.context_variance * is_equal(
        context
    )
    kernel += likelihood.pair_variance * is_equal(context, action)
    kernel += own * (variances["candidate"] + outlier[candidate])
    kernel += variances["candidate_features"] * settings @ settings.T
    kernel += variances["change"] * np.outer(age, age) * (change + own)
    historical = variances["historical"] * change + variances["historical_level"]
    kernel += np.outer(is_historical, is_historical) * historical
    kernel += variances["walk"] * np.minimum.outer(2 - period, 2 - period)

    average = np.kron(np.eye(len(space)), space.weights)
    noise = likelihood.noise * (observations.noise * observations.users)[cell] / model.unit**2
    cross = average @ kernel[row_count:, :row_count]
    gain = cross @ np.linalg.inv(kernel[:row_count, :row_count] + np.diag(noise))
    covariance = average @ kernel[row_count:, row_count:] @ average.T - gain @ cross.T
    return model.center + gain @ (observations.feedback - model.center), model.unit**2 * covariance


@pytest.mark.parametrize("uses_large_input_paths", [False, True])
@pytest.mark.parametrize("seed", range(2))
def test_gaussian_posterior_matches_dense_conditioning(seed, uses_large_input_paths, monkeypatch):
    if uses_large_input_paths:
        monkeypatch.setattr(elimination, "MAX_DENSE_INDICATORS", 0)
        monkeypatch.setattr(belief_module, "MAX_DENSE_LOADING", 0)
        monkeypatch.setattr(rows_module, "BLOCK_UNITS", 20)
    data = run_study_with_history_and_periods(seed)
    features, traffic = PairFeatures(data.space, GAUSSIAN_CONFIG), Traffic(data.space.weights)
    model = WeightLayout(data.space, data.observations, features, traffic, GAUSSIAN_CONFIG)
    likelihood = rows_module.RowLikelihood(model)
    likelihood.pair_variance, likelihood.context_variance, likelihood.noise = 0.04, 0.09, 0.8
    model.config = replace(GAUSSIAN_CONFIG, iterations=0)  # keeps every variance fixed
    monkeypatch.setattr(model.prior, "update_variances", lambda *_: None)
    belief = fit_gaussian(model, likelihood, traffic)
    mean, covariance = compute_dense_posterior(model, likelihood)
    np.testing.assert_allclose(belief.mean, mean, atol=1e-5)
    np.testing.assert_allclose(belief.covariance(np.arange(40)), covariance, atol=1e-7)
    np.testing.assert_allclose(belief.variance, covariance.diagonal(), rtol=1e-4)


def make_regression():
    rng = np.random.default_rng(0)
    design = rng.standard_normal((12, 4)) + rng.standard_normal((12, 1))
    return design, design @ [0.7, -0.5, 0, 0.2] + rng.standard_normal(12)


@pytest.mark.parametrize("shape", [0.2, 1.0])
def test_posterior_matches_quadrature_over_one_scale(shape):
    design, response = make_regression()
    gram, moment = design.T @ design, design.T @ response
    no_mixture = scales.MeanMixture("first", np.empty((0, 0)), np.empty(0))
    groups = {"first": (3, scales.ScalePrior(0.3, shape)), "second": (1, 0.5)}
    prior = scales.WeightPrior(groups, no_mixture)
    prior.update_variances(gram, moment)
    mean, root = prior.solve_mixture(gram, moment)

    quantiles = (np.arange(4000) + 0.5) / 4000
    deviations = gamma.ppf(quantiles, shape, scale=0.3 / np.sqrt(shape * (shape + 1))).clip(1e-6)
    variances = np.c_[np.tile(deviations[:, None] ** 2, 3), np.full(len(deviations), 0.5)]
    marginal = design * variances[:, None] @ design.T + np.eye(12)
    log_evidence = np.linalg.slogdet(marginal)[1] + np.linalg.inv(marginal) @ response @ response
    probabilities = softmax(-log_evidence / 2)
    covariances = np.linalg.inv(gram + np.eye(4) / variances[:, None])
    means = covariances @ moment
    covariance = np.average(covariances, 0, probabilities)
    covariance += np.cov(means.T, aweights=probabilities, ddof=0)
    assert prior.variances["first"] == pytest.approx(probabilities @ deviations**2, rel=0.02)
    np.testing.assert_allclose(mean, probabilities @ means, atol=2e-3)
    np.testing.assert_allclose(root @ root.T, covariance, atol=2e-3)


@pytest.mark.parametrize("seed", range(3))
def test_nested_variances_sum_to_the_total_when_each_context_has_one_logged_pair(seed):
    """Feedback is fixed for each pair, so the noise is zero and cannot absorb an error."""
    rng = np.random.default_rng(seed)
    decisions = pd.DataFrame(rng.integers(6, size=(1500, 40)))
    candidates, contexts = pd.DataFrame(index=range(40)), pd.DataFrame(index=range(1500))
    rewards = rng.standard_normal((1500, 6))
    problem = Problem(candidates, contexts, decisions, rewards, noise=lambda mean, _: mean)
    study = run_steps(problem.study(cell_sizes=[500], seed=seed), problem, 1)
    space, config = study.data.space, StackedConfig()
    features, traffic = PairFeatures(space, config), study.data.traffic
    model = WeightLayout(space, study.data.observations, features, traffic, config)
    likelihood = rows_module.RowLikelihood(model)
    belief = fit_gaussian(model, likelihood, traffic)
    assert likelihood.pair_variance + likelihood.context_variance == pytest.approx(1, abs=0.25)
    assert belief.mean.std() < 2 * problem.truth.std()


@pytest.mark.parametrize("effect_count", [3, 5000])
def test_nested_variance_matches_quadrature(effect_count):
    estimates = np.random.default_rng(0).normal(0, np.hypot(0.37, 0.1), effect_count)
    deviations = np.linspace(1e-4, 2, 2000)
    log_posterior = norm.logpdf(estimates, 0, np.hypot(deviations, 0.1)[:, None]).sum(axis=1)
    expected = softmax(log_posterior - deviations * np.sqrt(2) / 0.15) @ deviations**2
    precision, weight = np.full(effect_count, 100.0), np.ones(effect_count)
    actual = scales.ScalePrior(0.15, 1).estimate_variance(precision, 100 * estimates, weight)
    assert actual == pytest.approx(expected, rel=0.03)


def test_zero_effect_scale_gives_a_finite_posterior():
    problem, method = make_small_problem(), make_stacked(StackedConfig(effect_scale=0))
    study = run_steps(problem.study(method=method, cell_sizes=[200]), problem, 3)
    assert np.isfinite(study.leaderboard()[["mean", "low", "high"]]).all(axis=None)


def test_mixture_posterior_matches_enumeration():
    design, response = make_regression()
    gram, moment = design.T @ design, design.T @ response
    means, log_prior = np.array([[1.0, -1, 0], [0, 1, 1], [0.4, 0, 0]]), np.array([0, 1.0, -1])
    mixture = scales.MeanMixture("first", means, log_prior)
    prior = scales.WeightPrior({"first": (3, 0.2), "second": (1, 0.5)}, mixture)
    prior.solve_mixture(gram, moment)  # the result must not depend on the current centre
    mean, root = prior.solve_mixture(gram, moment)

    variances, centers = np.array([0.2, 0.2, 0.2, 0.5]), np.c_[means, np.zeros(3)]
    marginal = multivariate_normal(cov=design * variances @ design.T + np.eye(12))
    probabilities = softmax(marginal.logpdf(response - centers @ design.T) + log_prior)
    covariance = np.linalg.inv(gram + np.diag(1 / variances))
    components = (moment + centers / variances) @ covariance
    np.testing.assert_allclose(mean, probabilities @ components, atol=1e-6)
    spread = np.cov(components.T, aweights=probabilities, ddof=0)
    np.testing.assert_allclose(root @ root.T, covariance + spread, atol=1e-6)


def test_label_posterior_matches_enumeration_of_labels():
    decisions = pd.DataFrame([[0, 0, 1, 2], [1, 1, 1, 1], [0, 2, 2, 2], [1, 0, 0, 0]])
    log = pd.DataFrame({"context": [0, 2], "action": [0, 2], "feedback": [0, 1]})
    # With negligible scales, the labels' prior is the mean policy alone.
    method = make_stacked(StackedConfig(label_scale_factor=0, extrapolation_scale=0))
    empty = pd.DataFrame(index=range(4))
    study = aoemf.Study(empty, empty, decisions, log=log, method=method, feedback_model="label")
    belief = study.data.get_belief(method.belief)

    odds = np.array([[0, 0.27, 0.27, 0], [0, 1.02, 0, 0.02], [0, 0, 1, 0], [0.77, 0.27, 0, 0.02]])
    labels = np.array(list(product(range(4), repeat=4)))
    weights = odds[np.arange(4), labels].prod(axis=1)
    accuracy = (decisions.to_numpy() == labels[:, :, None]).mean(axis=1)
    np.testing.assert_allclose(belief.mean, np.average(accuracy, 0, weights), atol=1e-6)
    expected = np.cov(accuracy.T, aweights=weights, ddof=0)
    np.testing.assert_allclose(belief.covariance(np.arange(4)), expected, atol=1e-6)


def test_own_error_matches_quadrature_over_the_logit_shift():
    """One candidate's action is correct with probability 0.6; 200 of 400 contexts are labelled."""
    contexts, loading, correct_count = pd.DataFrame(index=range(400)), 0.3, 130
    space = aoemf.Study(pd.DataFrame(index=[0]), contexts, contexts.assign(**{"0": 1})).data.space
    before = np.full(400, 0.6)
    after = np.r_[np.ones(correct_count), np.zeros(200 - correct_count), before[200:]]
    errors = _estimate_own_errors(space, Traffic(space.weights), loading, before, after)

    shifts = np.linspace(-6, 6, 2001)
    accuracy = expit(logit(0.6) + loading * shifts)
    weights = softmax(binom.logpmf(correct_count, 200, accuracy) - shifts**2 / 2)
    change = (accuracy - 0.6) / 2  # only the unlabelled half is uncertain
    deviation = np.sqrt(errors.unresolved_share[0]) * (space.weights @ errors.extrapolation)
    assert errors.mean[0] == pytest.approx(weights @ change, rel=0.05)
    assert deviation == pytest.approx(np.sqrt(np.cov(change, aweights=weights, ddof=0)), rel=0.05)


@pytest.mark.parametrize("is_uniform", [True, False])
def test_traffic_estimate_recovers_context_probabilities(is_uniform):
    problem, rng = make_small_problem(), np.random.default_rng(0)
    study = problem.study()
    traffic = np.full(12, 1 / 12) if is_uniform else dirichlet.rvs(np.ones(12), random_state=rng)[0]
    for candidate in range(3):
        context = rng.choice(12, 3000, p=traffic)
        action = get_tables(problem)["decisions"][candidate].to_numpy()[context]
        events = pd.DataFrame({"context": context, "action": action, "feedback": context % 2})
        study.tell(study.add_trial(candidate, 3000), events)
    estimate = estimate_traffic(study.data.space, study.data.observations)
    np.testing.assert_allclose(estimate.weights, traffic, atol=1e-12 if is_uniform else 0.01)
    low, high = study.recommend().interval
    assert low - 1e-3 < traffic[1::2].sum() < high + 1e-3


def test_screening_variance_approximates_exact_contrast_variance():
    problem = make_small_problem()
    study = run_steps(problem.study(cell_sizes=[200]), problem, 3)
    belief = study.data.get_belief(study.method.belief)
    covariance = belief.covariance(np.arange(40))
    exact = covariance.diagonal() + covariance[0, 0] - 2 * covariance[0]
    assert 0.5 < np.median(belief.estimate_contrast_variance(0)[1:] / exact[1:]) < 2


def test_full_matern_basis_reproduces_centered_kernel():
    points = np.random.default_rng(0).random((15, 2))
    center = np.eye(15) - 1 / 15
    kernel = Matern(np.sqrt(points.var(axis=0).sum()), nu=2.5)(points)
    basis = build_matern_basis(points, 15)
    np.testing.assert_allclose(basis @ basis.T, center @ kernel @ center, atol=1e-6)
