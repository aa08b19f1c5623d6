"""GPy kernels for small problems, and their maximum a posteriori (MAP) fit."""

from collections.abc import Callable

import numpy as np
from GPy.kern import Kern
from GPy.kern.src.stationary import Stationary
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from aoemf._paper_config import CONFIG

LOG_PRIOR_SD = {  # by GPy's and emukit's parameter names
    "variance": CONFIG.variance_log_sd,
    "lengthscale": CONFIG.lengthscale_log_sd,
    "scale": CONFIG.rho_log_sd,
}


class _ARDKernel(Stationary):
    """A stationary kernel with one lengthscale per input, evaluated without GPy's caches.

    On tens of observations, those caches take several times longer than the arithmetic.
    """

    __setattr__ = object.__setattr__  # GPy's lists the parameters' names on every kernel call

    def __init__(self, dimensions: int, variance: float, lengthscale: float) -> None:
        super().__init__(dimensions, variance, lengthscale, True, None, type(self).__name__)

    def K(self, X: np.ndarray, X2: np.ndarray | None = None) -> np.ndarray:
        return self.K_of_r(cdist(*self._scale_inputs(X, X2)))

    def update_gradients_full(
        self, dL_dK: np.ndarray, X: np.ndarray, X2: np.ndarray | None = None
    ) -> None:
        left, right = self._scale_inputs(X, X2)
        r = cdist(left, right)
        weights = -dL_dK * self.dK_dr(r) / np.where(r > 0, r, np.inf)
        squares = weights.sum(axis=1) @ left**2 + weights.sum(axis=0) @ right**2
        by_lengthscale = squares - 2 * (left * (weights @ right)).sum(axis=0)
        by_log = np.append(np.vdot(self.K_of_r(r), dL_dK), by_lengthscale)
        self.gradient[:] = by_log / self.param_array

    def _scale_inputs(self, X: np.ndarray, X2: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        return X / self.param_array[1:], (X if X2 is None else X2) / self.param_array[1:]

    def _slice_X(self, X: np.ndarray) -> np.ndarray:
        return X[:, : self.input_dim]


class RBF(_ARDKernel):
    def K_of_r(self, r: np.ndarray) -> np.ndarray:
        return self.param_array[0] * np.exp(-0.5 * r**2)

    def dK_dr(self, r: np.ndarray) -> np.ndarray:
        return -r * self.K_of_r(r)


class Matern52(_ARDKernel):
    def K_of_r(self, r: np.ndarray) -> np.ndarray:
        return (1 + r * (5**0.5 + 5 / 3 * r)) * np.exp(-(5**0.5) * r) * self.param_array[0]

    def dK_dr(self, r: np.ndarray) -> np.ndarray:
        return -5 / 3 * self.param_array[0] * r * (1 + 5**0.5 * r) * np.exp(-(5**0.5) * r)


def fit_kernel(kernel: Kern, log_likelihood: Callable[[], tuple[float, np.ndarray]]) -> None:
    """Set the kernel's parameters to their MAP estimate under log-normal priors.

    Args:
        kernel: Built from this module's kernels. Its current values are the priors' medians.
        log_likelihood: Returns the log marginal likelihood at the kernel's current parameters,
            and its gradient with respect to them.
    """
    sd = np.concatenate([[LOG_PRIOR_SD[p.name]] * p.size for p in kernel.flattened_parameters])
    median = kernel.param_array.copy()

    def compute_loss(z: np.ndarray) -> tuple[float, np.ndarray]:
        kernel[:] = values = median * np.exp(sd * z)
        value, gradient = log_likelihood()
        return z @ z / 2 - np.asarray(value).item(), z - gradient * values * sd

    result = minimize(
        compute_loss,
        np.zeros(len(median)),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-CONFIG.parameter_bound, CONFIG.parameter_bound)] * len(median),
        options={"gtol": CONFIG.gradient_tolerance, "maxiter": CONFIG.max_iterations},
    )
    kernel[:] = median * np.exp(sd * result.x)
