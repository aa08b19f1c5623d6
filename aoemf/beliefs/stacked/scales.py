"""The weights' prior, and the average of their posterior over its unknown variances."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri
from scipy.special import softmax

from aoemf.beliefs.sampling import compute_jittered_cholesky

SCALE_GRID = np.geomspace(1e-4, 10, 31)
SUPPORT_NATS = 10  # a scale this far below the posterior's mode is negligible
FLAT_VARIANCE = 100.0  # of an intercept
NEGLIGIBLE_VARIANCE = 1e-16  # of a term whose scale is zero


def compute_log_evidence(
    variance: np.ndarray | float, precision: np.ndarray, information: np.ndarray
) -> np.ndarray:
    """The log Bayes factor for an effect of prior ``variance``, against no effect.

    The data and the other terms estimate it as ``information / precision``, with that precision.
    """
    ratio = 1 + variance * precision
    return (information**2 * variance / ratio - np.log(ratio)) / 2


@dataclass(frozen=True)
class ScalePrior:
    """A gamma prior on the standard deviation that a group of effects shares.

    Attributes:
        scale: Its root mean square.
        shape: At 1 the prior is exponential. Below 1, more of its mass is near zero.
    """

    scale: float
    shape: float
    variances = SCALE_GRID[:, None] ** 2

    @property
    def mean_variance(self) -> float:
        return self.scale**2

    def compute_posterior(self, precision: np.ndarray, information: np.ndarray) -> np.ndarray:
        """Shape (grid point, 1): the probability of each of ``variances``."""
        log_posterior = self._compute_log_posterior(SCALE_GRID, precision, information, 1.0)
        # The first point also stands for all smaller scales, whose masses are a geometric series.
        log_posterior[0] -= np.log1p(-((SCALE_GRID[0] / SCALE_GRID[1]) ** self.shape))
        return softmax(log_posterior)[:, None]

    def estimate_variance(
        self, precision: np.ndarray, information: np.ndarray, weight: np.ndarray
    ) -> float:
        """The variance's posterior mean. ``weight`` tempers each effect's likelihood."""
        if not self.scale:
            return 0.0
        # Thousands of effects make the posterior narrower than a step, so the grid is refined.
        grid = SCALE_GRID[::2]
        log_posterior = self._compute_log_posterior(grid, precision, information, weight)
        support = np.flatnonzero(log_posterior > log_posterior.max() - SUPPORT_NATS)
        ends = grid.take([support[0] - 1, support[-1] + 1], mode="clip")
        grid = np.geomspace(ends[0], ends[1], len(SCALE_GRID))
        log_posterior = self._compute_log_posterior(grid, precision, information, weight)
        return float(softmax(log_posterior) @ grid**2)

    def _compute_log_posterior(
        self,
        grid: np.ndarray,
        precision: np.ndarray,
        information: np.ndarray,
        weight: np.ndarray | float,
    ) -> np.ndarray:
        """The density of the scale's logarithm at the scales ``grid``, up to a constant."""
        log_evidence = weight * compute_log_evidence(grid[:, None] ** 2, precision, information)
        ratio = grid / self.scale * np.sqrt(self.shape * (self.shape + 1))
        return log_evidence.sum(axis=1) + self.shape * np.log(ratio) - ratio


@dataclass(frozen=True)
class OutlierPrior:
    """Each effect is zero or, with ``probability``, normal with the deviation ``scale``."""

    probability: float
    scale: float

    @property
    def mean_variance(self) -> float:
        return self.probability * self.scale**2

    @property
    def variances(self) -> np.ndarray:
        return np.array([[SCALE_GRID[0]], [self.scale]]) ** 2

    def compute_posterior(self, precision: np.ndarray, information: np.ndarray) -> np.ndarray:
        """Shape (2, effect): the probability of each of ``variances``."""
        log_prior = np.log([[1 - self.probability], [self.probability]])
        return softmax(compute_log_evidence(self.variances, precision, information) + log_prior, 0)


class MeanMixture(NamedTuple):
    """The prior mean of the weights of ``group`` is one of ``means``."""

    group: str
    means: np.ndarray  # (component, weight)
    log_probabilities: np.ndarray


class WeightPrior:
    """Normal weights in named, independent groups, each of an unknown variance.

    Attributes:
        columns: Each group's slice of the weights.
        variances: The posterior mean of each group's variance.
        center: The weights' current prior mean, which only ``mixture`` moves from zero.
        precision: Block diagonal: that of the Gaussian prior that stands for the scale mixtures.
    """

    def __init__(
        self, groups: dict[str, tuple[int, ScalePrior | OutlierPrior | float]], mixture: MeanMixture
    ) -> None:
        """``groups`` holds each group's size, and its hyperprior or its fixed variance."""
        self._mixture = mixture
        sizes = [size for size, _ in groups.values()]
        ends = np.cumsum(sizes)
        self.columns = dict(zip(groups, map(slice, [0, *ends], ends), strict=False))
        self.variances: dict[str, float] = {}
        self._hyperpriors: dict[str, ScalePrior | OutlierPrior] = {}
        for name, (size, prior) in groups.items():
            variance = prior if isinstance(prior, float) else prior.mean_variance
            self.variances[name] = variance or NEGLIGIBLE_VARIANCE
            if size and variance and not isinstance(prior, float):
                self._hyperpriors[name] = prior
        self.center = np.zeros(ends[-1])
        self.precision = np.diag(1 / np.repeat(list(self.variances.values()), sizes))
        self._spread = np.zeros((ends[-1], len(self._hyperpriors)))

    def solve(self, gram: np.ndarray, moment: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The posterior mean and a root of the covariance, given X'V⁻¹X and X'V⁻¹y."""
        precision = gram + self.precision
        # The relative jitter covers rounding where collinear features have very many users.
        np.fill_diagonal(precision, precision.diagonal() + 1e-9 * gram.diagonal())
        factor, status = dpotrf(precision, lower=1, overwrite_a=1)
        if status:
            raise np.linalg.LinAlgError("The weights' precision is not positive definite.")
        root = dtrtri(factor, lower=1, overwrite_c=1)[0].T
        return self.center + root @ ((moment - gram @ self.center) @ root), root

    def solve_mixture(self, gram: np.ndarray, moment: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As `solve`, but averaged over the mixture, whose posterior mean becomes ``center``.

        The root gains columns for the variance of the mean over the mixture and over the scales.
        """
        mean, root = self.solve(gram, moment)
        roots = [root, root @ (root.T @ self._spread)]
        group, means, log_probabilities = self._mixture
        if not means.any():
            return mean, np.hstack(roots)
        columns = self.columns[group]
        block = self.precision[columns, columns]
        gain = root @ root[columns].T @ block  # how the posterior mean follows the prior's
        shifts = means - self.center[columns]
        log_evidence = shifts @ (block @ (mean - self.center)[columns])
        log_evidence -= np.einsum("ki,ki->k", shifts @ (block - block @ gain[columns]), shifts) / 2
        probabilities = softmax(log_evidence + log_probabilities)
        shift = probabilities @ shifts
        spread = (shifts - shift).T * probabilities @ (shifts - shift)
        self.center[columns] += shift
        return mean + gain @ shift, np.hstack([*roots, gain @ compute_jittered_cholesky(spread)])

    def update_variances(
        self, gram: np.ndarray, moment: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """One sweep of expectation propagation over the groups.

        Returns the weights' posterior mean and root from before the sweep.
        """
        initial_mean, root = self.solve_mixture(gram, moment)
        root = root[:, : len(root)]
        mean, covariance = initial_mean - self.center, root @ root.T
        for index, (name, prior) in enumerate(self._hyperpriors.items()):
            columns = self.columns[name]
            block, later = covariance[columns, columns], slice(columns.stop, None)
            # Dividing out the group's prior leaves its likelihood, independent along these axes.
            if isinstance(prior, OutlierPrior):
                inverse, axes = np.diag(1 / block.diagonal()), np.eye(len(block))
                precision = (inverse - self.precision[columns, columns]).diagonal()
            else:
                inverse = np.linalg.inv(block)
                precision, axes = np.linalg.eigh(inverse - self.precision[columns, columns])
            precision, information = np.maximum(precision, 0), mean[columns] @ inverse @ axes
            probabilities = prior.compute_posterior(precision, information)
            self.variances[name] = float((probabilities * prior.variances).sum(axis=0).mean())
            # Given the scale, the posterior has these variances, and the mean variance×information.
            retained = 1 / (1 + prior.variances * precision)
            variances = prior.variances * retained
            expected = (probabilities * variances).sum(axis=0)
            matched = (probabilities * retained).sum(axis=0) / expected
            self.precision[columns, columns] = axes * matched @ axes.T
            deviation = np.sqrt((probabilities * (variances / expected - 1) ** 2).sum(axis=0))
            self._spread[columns, index] = axes @ (deviation * information)
            if isinstance(prior, ScalePrior):  # outliers take effect in the next sweep
                gain = covariance[later, columns] @ inverse
                mean[later] += gain @ (axes @ (expected * information) - mean[columns])
                covariance[later, later] += gain @ (axes * expected @ axes.T - block) @ gain.T
        return initial_mean, root

    def compute_penalty(self, deviation: np.ndarray) -> float:
        """The negative log prior density at ``center + deviation``, up to a constant."""
        return float(deviation @ self.precision @ deviation / 2)
