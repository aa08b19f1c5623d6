"""The paper's surrogate for the contextual bandit: a sparse GP with fixed inducing points."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from GPy.inference.latent_function_inference import VarDTC
from GPy.inference.latent_function_inference.posterior import Posterior
from GPy.kern import Kern
from GPy.likelihoods import Binomial
from scipy.cluster.vq import kmeans2
from scipy.special import ndtr, ndtri

from aoemf._basis import subsample_indices
from aoemf._data.encoding import encode
from aoemf._data.observations import Counts
from aoemf._data.space import Space
from aoemf._kernel_fit import RBF, fit_kernel
from aoemf._paper_config import CONFIG
from aoemf.surrogates import Feedback

BATCH_SIZE = 20_000
_LIKELIHOOD = Binomial()


@dataclass(frozen=True)
class SparseGP:
    """P(m = 1 | a, x) = Phi(f(x, a)), with a variational GP on f and an RBF kernel.

    The posterior is that of GPy's ``SVGP``, found by natural-gradient steps (Khan and Lin, 2017):
    each pair's binomial count becomes a Gaussian pseudo-observation, or site, for GPy's sparse
    regression.

    Args:
        inducing_points: From 1 to 1000. Fewer give a lower capacity, and so more bias.
    """

    inducing_points: int = 10
    binary_only = True
    has_uncertainty = True

    def __post_init__(self) -> None:
        if not 1 <= self.inducing_points <= 1000:
            raise ValueError(f"inducing_points must be 1 to 1000, not {self.inducing_points}.")

    def feedback(self, space: Space, counts: Counts, contexts: np.ndarray) -> Feedback:
        """Fit to ``counts``, and predict every action's feedback in ``contexts``."""
        inputs = PairInputs(space)
        inducing = inputs.select_inducing_points(self.inducing_points)
        latent = fit_latent(inputs(counts.context, counts.action), counts, inducing)
        action_count = len(space.actions)
        pairs = (contexts[:, None] * action_count + np.arange(action_count)).ravel()
        pivots = inputs(
            *np.divmod(pairs[subsample_indices(len(pairs), CONFIG.covariance_rank)], action_count)
        )
        values, vectors = np.linalg.eigh(latent.predict_covariance(pivots, pivots))
        whiten = vectors / np.sqrt(np.maximum(values, 1e-10))
        mean, factor = np.empty(len(pairs)), np.empty((len(pairs), len(pivots)))
        for start in range(0, len(pairs), BATCH_SIZE):
            batch = slice(start, start + BATCH_SIZE)
            points = inputs(*np.divmod(pairs[batch], action_count))
            latent_mean, variance = latent.predict_marginals(points)
            z = latent_mean / np.sqrt(1 + variance)
            mean[batch] = ndtr(z)  # E[Phi(f)], exactly
            slope = np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi * (1 + variance))  # E[Phi'(f)]
            factor[batch] = slope[:, None] * (latent.predict_covariance(points, pivots) @ whiten)
        shape = (len(contexts), action_count)
        return Feedback(mean.reshape(shape), factor.reshape(*shape, -1))


class PairInputs:
    """Encodes a pair as a point of the unit cube: its context's features, then its action's."""

    def __init__(self, space: Space) -> None:
        self._shape = space.shape
        self._contexts = space.features
        if not space.features.shape[1]:
            self._contexts = encode("contexts", pd.DataFrame({"id": space.contexts.index}))
        count = len(space.actions)
        is_ordinal = space.actions.dtype.kind in "iuf"
        self._actions = np.linspace(0, 1, count)[:, None] if is_ordinal else np.eye(count)

    def __call__(self, context: np.ndarray, action: np.ndarray) -> np.ndarray:
        return np.hstack([self._contexts[context], self._actions[action]])

    def select_inducing_points(self, count: int) -> np.ndarray:
        """Return the k-means centres of all pairs, logged or not."""
        pairs = subsample_indices(self._shape[0] * self._shape[1], CONFIG.max_clustered_pairs)
        points = np.unique(self(*np.divmod(pairs, self._shape[1])), axis=0)
        if len(points) <= count:
            return points
        rng = np.random.default_rng(0)
        jitter = rng.normal(0, 1e-4, points.shape)  # rounding must not break a grid's ties
        return kmeans2(points + jitter, count, minit="++", rng=rng)[0]


@dataclass(frozen=True)
class LatentPosterior:
    """The posterior of f, whose prior mean is ``intercept``."""

    kernel: Kern
    inducing: np.ndarray
    posterior: Posterior
    intercept: float

    def predict_marginals(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cross = self.kernel.K(points, self.inducing)
        explained = (cross @ self.posterior.woodbury_inv * cross).sum(axis=1)
        mean = self.intercept + cross @ self.posterior.woodbury_vector[:, 0]
        return mean, np.maximum(self.kernel.Kdiag(points) - explained, 1e-12)

    def predict_covariance(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        cross = self.kernel.K(left, self.inducing) @ self.posterior.woodbury_inv
        return self.kernel.K(left, right) - cross @ self.kernel.K(self.inducing, right)


def fit_latent(points: np.ndarray, counts: Counts, inducing: np.ndarray) -> LatentPosterior:
    """Fit the kernel, then the variational posterior, to ``counts`` at the encoded ``points``."""
    lengthscale = CONFIG.latent_lengthscale * np.sqrt(points.shape[1])
    kernel, regression = RBF(points.shape[1], CONFIG.latent_variance, lengthscale), VarDTC()
    intercept = ndtri((counts.total.sum() + 0.5) / (counts.users.sum() + 1))

    def compute_sites(mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        _, by_mean, by_variance, _ = _LIKELIHOOD.variational_expectations(
            counts.total, mean, variance, Y_metadata={"trials": counts.users}
        )
        precision = np.maximum(-2 * by_variance, 1e-8)
        return (mean + by_mean / precision - intercept)[:, None], precision

    def infer_posterior() -> tuple[Posterior, float, dict]:
        targets, precision = sites
        return regression.inference(
            kernel, points, inducing, _LIKELIHOOD, targets, precision=precision
        )

    def compute_lower_bound() -> tuple[float, np.ndarray]:
        _, value, gradients = infer_posterior()
        kernel.update_gradients_full(gradients["dL_dKnm"], points, inducing)
        gradient = kernel.gradient.copy()
        gradient[0] += gradients["dL_dKdiag"].sum()  # the diagonal is the kernel's variance
        kernel.update_gradients_full(gradients["dL_dKmm"], inducing)
        return value, gradient + kernel.gradient

    # The initial sites are at each pair's own rate, shrunk by two users at the overall rate.
    mean = ndtri((counts.total + 2 * ndtr(intercept)) / (counts.users + 2))
    sites = compute_sites(mean, np.zeros(len(points)))
    fit_kernel(kernel, compute_lower_bound)
    for _ in range(CONFIG.max_site_updates):
        latent = LatentPosterior(kernel, inducing, infer_posterior()[0], intercept)
        previous, (mean, variance) = mean, latent.predict_marginals(points)
        if np.abs(mean - previous).max() < CONFIG.site_tolerance:
            break
        sites = compute_sites(mean, variance)
    return latent
