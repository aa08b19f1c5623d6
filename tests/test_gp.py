import GPy
import numpy as np
import pytest
from emukit.multi_fidelity.kernels import LinearMultiFidelityKernel
from emukit.multi_fidelity.models import GPyLinearMultiFidelityModel

from aoemf import _kernel_fit
from aoemf.beliefs.gp import CellObservations, PriorMeanGP, build_kernel
from tests.oracles import compute_matern, condition_gaussian


def make_data(seed, fidelity_count, cell_count=18):
    rng = np.random.default_rng(seed)
    features, prior = rng.random((40, 2)), rng.random(40)
    candidate, fidelity = rng.choice(40, cell_count), np.arange(cell_count) % fidelity_count
    mean = prior[candidate] + np.sin(4 * features[candidate, 0]) * (1 + fidelity / 2)
    return features, prior, CellObservations(candidate, fidelity, mean, 0.01 / (1 + fidelity))


def make_emukit_kernel(fidelity_count):
    return LinearMultiFidelityKernel(
        [GPy.kern.Matern52(2, ARD=True) for _ in range(fidelity_count)]
    )


@pytest.mark.parametrize("name", ["RBF", "Matern52", "multi-fidelity"])
@pytest.mark.parametrize("is_square", [False, True])
def test_kernel_values_and_gradients_match_gpy(name, is_square):
    if name == "multi-fidelity":
        actual, expected = build_kernel(2, 3), make_emukit_kernel(3)
    else:
        actual, expected = getattr(_kernel_fit, name)(2, 1, 1), getattr(GPy.kern, name)(2, ARD=True)
    rng = np.random.default_rng(0)
    left, right = np.dstack([rng.random((2, 7, 2)), rng.integers(3, size=(2, 7))])
    right, weights = None if is_square else right, rng.standard_normal((7, 7))
    actual[:] = expected[:] = rng.uniform(0.2, 2, actual.size)
    for kernel in (actual, expected):
        kernel.update_gradients_full(weights, left, right)
    np.testing.assert_allclose(actual.K(left, right), expected.K(left, right))
    np.testing.assert_allclose(actual.Kdiag(left), expected.Kdiag(left))
    np.testing.assert_allclose(actual.gradient, expected.gradient, atol=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_single_fidelity_posterior_matches_closed_form(seed):
    features, prior, cells = make_data(seed, 1)
    cells = cells._replace(noise=np.linspace(0.001, 0.05, 18))
    gp = PriorMeanGP(features, prior, cells)
    kernel = gp.scale**2 * compute_matern(features, gp.kernel[0], gp.kernel[1:])
    mean, covariance = condition_gaussian(prior, kernel, cells.candidate, cells.mean, cells.noise)
    np.testing.assert_allclose(gp.mean, mean, atol=1e-5)
    np.testing.assert_allclose(gp.covariance(np.arange(40)), covariance, atol=1e-6)
    np.testing.assert_allclose(gp.variance, np.diag(covariance), atol=1e-6)


@pytest.mark.parametrize("fidelity_count", [2, 3])
def test_multi_fidelity_posterior_matches_emukit(fidelity_count):
    features, prior, cells = make_data(0, fidelity_count)
    gp = PriorMeanGP(features, prior, cells, fidelity_count)
    kernel = make_emukit_kernel(fidelity_count)
    kernel[:] = gp.kernel.param_array
    inputs = np.column_stack([features[cells.candidate], cells.fidelity])
    residual = (cells.mean - prior[cells.candidate])[:, None] / gp.scale
    model = GPyLinearMultiFidelityModel(inputs, residual, kernel, fidelity_count)
    model.likelihood[:] = 0.01 / (1 + np.arange(fidelity_count)) / gp.scale**2
    points = np.column_stack([np.tile(features, (2, 1)), np.repeat([0, fidelity_count - 1], 40)])
    mean, covariance = model.predict_noiseless(points, full_cov=True)

    variance, cross = gp.predict_cross_covariance(np.arange(40), 0, np.arange(40))
    np.testing.assert_allclose(gp.mean, prior + gp.scale * mean[40:, 0], atol=1e-6)
    np.testing.assert_allclose(variance, gp.scale**2 * np.diag(covariance)[:40], atol=1e-7)
    np.testing.assert_allclose(cross, gp.scale**2 * covariance[:40, 40:], atol=1e-7)
    assert cross.min() < 0  # emukit's own predict_covariance would clip this


def test_rho_is_fitted():
    features, prior, cells = make_data(1, 2, cell_count=40)  # the true rho is 1.5
    gp = PriorMeanGP(features, prior, cells, 2)
    assert gp.kernel.scaling_param.item() == pytest.approx(1.5, abs=0.15)


def test_kernel_parameters_maximise_gpy_likelihood_times_priors():
    features, prior, cells = make_data(2, 1)
    gp = PriorMeanGP(features, prior, cells)
    residual = (cells.mean - prior[cells.candidate])[:, None] / gp.scale
    kernel, noise = GPy.kern.Matern52(2, ARD=True), 0.01 / gp.scale**2
    model = GPy.models.GPRegression(features[cells.candidate], residual, kernel, noise_var=noise)
    median = build_kernel(2, 1).param_array

    def compute_log_posterior(values):
        model.kern[:] = values
        return model.log_likelihood() - ((np.log(values / median) / [1.5, 1, 1]) ** 2).sum() / 2

    fitted = gp.kernel.param_array
    neighbours = fitted * np.exp(0.15 * np.vstack([np.eye(3), -np.eye(3)]))
    assert compute_log_posterior(fitted) > max(map(compute_log_posterior, neighbours))
