import GPy
import numpy as np
import pytest
from scipy.special import ndtr, ndtri
from scipy.stats import norm

from aoemf._data.observations import Counts, count_pairs
from aoemf.surrogates import ridge
from aoemf.surrogates.ridge import Ridge
from aoemf.surrogates.sparse_gp import PairInputs, SparseGP, fit_latent
from aoemf_book.paper.bias import compute_bias
from aoemf_book.problems.contextual_bandit import ContextualBandit
from aoemf_book.problems.segments import Segments
from tests.helpers import make_arms_study


def sample_counts(problem, max_users, seed=0):
    rng = np.random.default_rng(seed)
    context, action = np.indices(problem.space.shape).reshape(2, -1)
    users = rng.integers(1, max_users + 1, len(context))
    total = rng.binomial(users, problem.rewards.ravel())
    return Counts(context, action, users.astype(float), total.astype(float))


@pytest.mark.parametrize("max_users", [3, 200])
def test_sparse_gp_posterior_matches_gpy_svgp(max_users):
    problem = ContextualBandit(0, grid=5).problem()
    counts, inputs = sample_counts(problem, max_users), PairInputs(problem.space)
    points, inducing = inputs(counts.context, counts.action), inputs.select_inducing_points(5)
    latent = fit_latent(points, counts, inducing)
    model = GPy.core.SVGP(
        points,
        counts.total[:, None],
        inducing,
        GPy.kern.RBF(2, latent.kernel[0], latent.kernel[1:], ARD=True),
        GPy.likelihoods.Binomial(),
        GPy.mappings.Constant(2, 1, latent.intercept),
        Y_metadata={"trials": counts.users[:, None]},
    )
    for part in (model.kern, model.Z, model.mean_function):
        part.fix()
    model.optimize()
    project = np.linalg.solve(model.kern.K(inducing), model.kern.K(inducing, points)).T
    root = GPy.util.choleskies.flat_to_triang(model.q_u_chol)[0]
    mean = latent.intercept + project @ (model.q_u_mean.values[:, 0] - latent.intercept)
    covariance = (
        model.kern.K(points) - project @ (model.kern.K(inducing) - root @ root.T) @ project.T
    )
    np.testing.assert_allclose(latent.predict_marginals(points)[0], mean, atol=3e-3)
    np.testing.assert_allclose(latent.predict_covariance(points, points), covariance, atol=5e-4)


def test_sparse_gp_feedback_matches_monte_carlo_moments():
    problem = ContextualBandit(0, grid=5).problem()
    counts, inputs = sample_counts(problem, 5), PairInputs(problem.space)
    points = inputs(counts.context, counts.action)
    latent = fit_latent(points, counts, inputs.select_inducing_points(10))
    rng = np.random.default_rng(0)
    samples = ndtr(
        rng.multivariate_normal(
            latent.predict_marginals(points)[0], latent.predict_covariance(points, points), 40_000
        )
    )
    mean, factor = SparseGP(10).feedback(problem.space, counts, np.arange(10))
    factor = factor.reshape(50, -1)
    np.testing.assert_allclose(mean.ravel(), samples.mean(axis=0), atol=3e-3)
    np.testing.assert_allclose(
        factor @ factor.T, np.cov(samples.T), atol=0.05 * samples.var(axis=0).max()
    )


def test_fewer_inducing_points_give_more_bias():
    many, ten, five = (compute_bias(ContextualBandit(3, grid=20), points) for points in (50, 10, 5))
    assert many < ten < five


def test_ridge_learns_context_action_interactions():
    surrogate = Ridge()
    problem = Segments(0, candidates=20, items=3, signal=3).problem()
    counts, contexts = sample_counts(problem, 10), np.arange(200)
    predicted = surrogate.feedback(problem.space, counts, contexts).mean
    flat = problem.rewards.mean(axis=0)
    assert np.mean((predicted - problem.rewards) ** 2) < 0.7 * np.mean(
        (flat - problem.rewards) ** 2
    )
    assert np.array_equal(predicted, surrogate.feedback(problem.space, counts, contexts).mean)


def test_sparse_gp_kernel_maximises_gpy_bound_times_priors():
    problem = ContextualBandit(0, grid=5).problem()
    counts, inputs = sample_counts(problem, 2000), PairInputs(problem.space)
    points, inducing = inputs(counts.context, counts.action), inputs.select_inducing_points(10)
    latent = fit_latent(points, counts, inducing)
    rate = (counts.total + 1) / (counts.users + 2)
    precision = counts.users * norm.pdf(ndtri(rate)) ** 2 / (rate * (1 - rate))  # delta method
    targets = ndtri(rate)[:, None] - latent.intercept

    def compute_log_posterior(values):
        kernel = GPy.kern.RBF(2, values[0], values[1:], ARD=True)
        _, bound, _ = GPy.inference.latent_function_inference.VarDTC().inference(
            kernel, points, inducing, GPy.likelihoods.Gaussian(), targets, precision=precision
        )
        z = np.log(values / [0.5, 0.35 * 2**0.5, 0.35 * 2**0.5]) / [1.5, 1, 1]
        return bound.item() - z @ z / 2

    fitted = latent.kernel.param_array
    neighbours = fitted * np.exp(0.1 * np.vstack([np.eye(3), -np.eye(3)]))
    assert compute_log_posterior(fitted) > max(map(compute_log_posterior, neighbours))


def test_ridge_variance_matches_its_errors_between_candidates():
    problem, squares = Segments(0, 20, 150, 3).problem(), []
    for seed in range(10):
        counts = sample_counts(problem, 30, seed)
        mean, factor = Ridge(has_uncertainty=True).feedback(problem.space, counts, np.arange(150))
        error = problem.space.expectation(mean) - problem.truth
        squares.append(error.var(ddof=0) / problem.space.expectation(factor).var(axis=0).sum())
    assert 0.5 < np.mean(squares) < 2.5


def test_ridge_with_pooled_noise_gives_each_arm_its_standard_error():
    rng, action = np.random.default_rng(0), np.repeat(np.arange(3), 400)
    feedback = rng.normal(5 * action, 3)
    space = make_arms_study([0, 1, 2]).data.space
    mean, factor = Ridge(True, True).feedback(space, count_pairs(action, feedback, 3), np.arange(1))
    np.testing.assert_allclose(mean[0], feedback.reshape(3, -1).mean(axis=1), atol=0.01)
    np.testing.assert_allclose(np.linalg.norm(factor[0], axis=1), 3 / 400**0.5, rtol=0.06)


def test_ridge_projects_a_factor_that_exceeds_the_size_limit(monkeypatch):
    problem = Segments(0, 20, 100, 8).problem()
    arguments = problem.space, sample_counts(problem, 30), np.arange(100)
    exact = Ridge(has_uncertainty=True).feedback(*arguments).factor
    monkeypatch.setattr(ridge, "MAX_FACTOR_SIZE", exact.size // 2)
    projected = Ridge(has_uncertainty=True).feedback(*arguments).factor
    assert projected.size <= exact.size // 2
    ratio = (projected**2).sum(axis=2) / (exact**2).sum(axis=2)
    assert ratio.mean() == pytest.approx(1, abs=0.1)
