"""The GP with a prior mean (Eqs. 4 to 6), over one fidelity or several (Eq. 7)."""

from typing import NamedTuple

import numpy as np
from emukit.multi_fidelity.kernels import LinearMultiFidelityKernel
from GPy.inference.latent_function_inference import ExactGaussianInference
from GPy.inference.latent_function_inference.posterior import Posterior
from GPy.kern import Kern
from GPy.likelihoods import Gaussian
from scipy.linalg import solve_triangular

from aoemf._kernel_fit import Matern52, fit_kernel
from aoemf._paper_config import CONFIG

BATCH_SIZE = 2000
_LIKELIHOOD = Gaussian()  # GPy's inference requires one, but the noise is passed explicitly


class CellObservations(NamedTuple):
    """The observed test cells. Each field has the shape (cell,)."""

    candidate: np.ndarray
    fidelity: np.ndarray
    mean: np.ndarray
    noise: np.ndarray  # the variance of ``mean``


class PriorMeanGP:
    """f_l(M) = prior_mean(M) + g_l(M), where g_l = rho_(l-1) g_(l-1) + delta_l.

    g_1 and each delta have a Matern-5/2 kernel, and all fidelities are fitted jointly. ``mean``,
    ``variance`` and ``covariance`` describe the highest fidelity.

    Args:
        features: The candidates' encoded features, of shape (candidate, feature).
        prior_mean: Of shape (candidate,).
        observations: The cells, with known noise.
        fidelity_count: The number of fidelities, L.
    """

    def __init__(
        self,
        features: np.ndarray,
        prior_mean: np.ndarray,
        observations: CellObservations,
        fidelity_count: int = 1,
    ) -> None:
        if not features.shape[1]:  # without features, candidates are independent
            features = 1e4 * np.arange(len(features), dtype=float)[:, None]
        self._features, self._top = features, fidelity_count - 1
        residual, noise = observations.mean - prior_mean[observations.candidate], observations.noise
        self.scale = float(np.sqrt(np.mean(residual**2 + noise)))
        self.kernel = build_kernel(features.shape[1], fidelity_count)
        self._inputs = self._get_inputs(observations.candidate, observations.fidelity)
        posterior = _fit(self.kernel, self._inputs, residual / self.scale, noise / self.scale**2)
        self._whiten = solve_triangular(posterior.woodbury_chol, np.eye(len(residual)), lower=True)

        self.mean, self.variance = prior_mean.astype(float), np.empty(len(features))
        for start in range(0, len(features), BATCH_SIZE):
            rows = np.arange(start, min(start + BATCH_SIZE, len(features)))
            inputs = self._get_inputs(rows, self._top)
            cross = self.kernel.K(inputs, self._inputs)
            self.mean[rows] += self.scale * (cross @ posterior.woodbury_vector[:, 0])
            self.variance[rows] = self._compute_variance(inputs, cross @ self._whiten.T)

    def covariance(self, rows: np.ndarray) -> np.ndarray:
        """Return the posterior covariance among the candidates ``rows``."""
        return self.predict_cross_covariance(rows, self._top, rows)[1]

    def predict_cross_covariance(
        self, rows: np.ndarray, fidelity: int, targets: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the posterior moments that relate one fidelity to the highest.

        Returns:
            The variance of ``fidelity`` at ``rows``, and its covariance with the highest fidelity
            at ``targets``, of shape (len(rows), len(targets)).
        """
        left, right = self._get_inputs(rows, fidelity), self._get_inputs(targets, self._top)
        whitened = self.kernel.K(left, self._inputs) @ self._whiten.T
        explained = whitened @ (self._whiten @ self.kernel.K(self._inputs, right))
        covariance = self.scale**2 * (self.kernel.K(left, right) - explained)
        return self._compute_variance(left, whitened), covariance

    def _compute_variance(self, inputs: np.ndarray, whitened: np.ndarray) -> np.ndarray:
        variance = self.kernel.Kdiag(inputs) - np.einsum("ij,ij->i", whitened, whitened)
        return self.scale**2 * np.maximum(variance, 1e-12)

    def _get_inputs(self, rows: np.ndarray, fidelity: np.ndarray | int) -> np.ndarray:
        # emukit reads the fidelity from the last column, which the other kernels ignore.
        return np.column_stack([self._features[rows], np.full(len(rows), fidelity)])


def build_kernel(dimensions: int, fidelity_count: int) -> Kern:
    """Return Eq. 7's kernel, with every parameter at its prior median."""
    variances = [1.0] + [CONFIG.error_term_variance] * (fidelity_count - 1)
    parts = [Matern52(dimensions, v, CONFIG.lengthscale * np.sqrt(dimensions)) for v in variances]
    return parts[0] if fidelity_count == 1 else LinearMultiFidelityKernel(parts)


def _fit(kernel: Kern, inputs: np.ndarray, targets: np.ndarray, noise: np.ndarray) -> Posterior:
    inference = ExactGaussianInference()

    def infer_posterior() -> tuple[Posterior, float, dict]:
        return inference.inference(kernel, inputs, _LIKELIHOOD, targets[:, None], variance=noise)

    def compute_log_likelihood() -> tuple[float, np.ndarray]:
        _, value, gradients = infer_posterior()
        kernel.update_gradients_full(gradients["dL_dK"], inputs)
        return value, kernel.gradient

    fit_kernel(kernel, compute_log_likelihood)
    return infer_posterior()[0]
