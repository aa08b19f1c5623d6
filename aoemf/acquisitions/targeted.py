"""Targeted trials: enrol users where their feedback best separates the leader from the others."""

import numpy as np

from aoemf.beliefs import FeedbackBelief, FeedbackPosterior

ROUND_COUNT = 6
TIE_TOLERANCE = 1e-3  # relative; well above the rounding in a score
MIN_VARIANCE = 1e-6  # relative to a metric's; below it, a contrast's variance is rounding


class TargetedDesign:
    """Greedy batches of (context, action) pairs, each conditioned on the batches before it.

    With d the metric of a contender less the leader's, s its standard deviation and z its mean
    over s, a pair's feedback y scores Σ exp(−z²/4) / s · Cov(d, y)² / Var(y) over the contenders.

    Attributes:
        pair: The pairs that some contender takes, as columns of the posterior's matrix.
        row: For each of them, the contender that would serve it.
        is_uncertain: For each, whether its expected feedback is unknown.
        is_disputed: For each, whether its context's own effects bear on a contrast.
    """

    def __init__(
        self,
        belief: FeedbackBelief,
        rows: np.ndarray,
        posterior: FeedbackPosterior,
        is_allowed: np.ndarray,
        is_target: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        """``rows`` lists the leader first; ``is_allowed`` and ``is_target`` are by row."""
        self._noise, matrix = belief.noise, posterior.matrix[is_allowed].tocoo()
        log_weights = compute_contender_weights(belief.mean[rows], posterior.covariance)
        # Serving a pair also tells of the server's own effect, so contenders share that role.
        row = np.flatnonzero(is_allowed)[matrix.row]
        log_priority = np.append(log_weights.max(initial=-1e300), log_weights).clip(-1e3)[row]
        order = np.argsort(
            -log_priority - np.log(matrix.data + 1e-30) - rng.gumbel(size=len(row)).astype("f4")
        )
        self.pair, first = np.unique(matrix.col[order], return_index=True)
        self.row = row[order[first]]
        # A few users in chosen contexts do not measure an untried server's own error.
        loading, cross, self._variance = posterior.predict_feedback(
            self.row, self.pair, reveals_candidate=False
        )
        log_weights = np.where(is_target[1:], log_weights, -np.inf)
        scale = np.exp((log_weights - log_weights.max(initial=-1e300)) / 2)
        self._contrasts = (posterior.loading[1:] - posterior.loading[0]) * scale[:, None]
        self._cross = ((cross[:, 1:] - cross[:, :1]) * scale).astype(np.float32)
        self._loading = loading.astype(np.float32)
        self._loading_variance = np.einsum("ij,ij->i", loading, loading)
        self.is_uncertain = self._variance + self._loading_variance > 0
        self.is_disputed = self._cross.any(axis=1)
        self._precision = np.eye(loading.shape[1])
        # Equal scores, as of a label's last two actions, must not be ordered by BLAS rounding.
        self._tie_breaker = 1 + TIE_TOLERANCE * rng.random(len(self.pair))

    def compute_scores(self) -> np.ndarray:
        """Shape (pair,)."""
        gain = np.linalg.solve(self._precision, self._contrasts.T).astype(np.float32)
        covariance = self._loading @ gain + self._cross
        variance = self._noise + self._variance + self._loading_variance
        return np.einsum("ij,ij->i", covariance, covariance) / np.maximum(variance, 1e-300)

    def condition(self, index: np.ndarray, users: np.ndarray) -> None:
        """Account for ``users`` more users of the distinct pairs ``pair[index]``."""
        loading, variance = self._loading[index], self._variance[index]
        precision = 1 / (
            variance + self._noise / users + 1e-6 * self._loading_variance[index] + 1e-300
        )
        self._precision += loading.T * precision @ loading
        self._contrasts -= self._cross[index].T * precision @ loading
        retained = 1 - variance * precision
        for values in (self._loading, self._cross):
            values[index] *= retained[:, None]
        self._variance[index] *= retained

    def allocate(self, users: int, context: np.ndarray, capacity: np.ndarray) -> np.ndarray:
        """The users of each pair, at most ``users`` in all.

        Args:
            users: The trial's size.
            context: Shape (pair,): each pair's context.
            capacity: Shape (context,): the most users that each context can supply. It is reduced
                in place.
        """
        allocated, round_size = np.zeros(len(self.pair), int), -(-users // ROUND_COUNT)
        while remaining := min(users - allocated.sum(), round_size):
            scores = self.compute_scores() * self._tie_breaker * (capacity[context] > 0)
            ranked = np.argsort(-scores)[: np.count_nonzero(scores)]
            if not len(ranked):
                break
            ranked = ranked[np.sort(np.unique(context[ranked], return_index=True)[1])]
            # A round spreads over the best sixth of the contexts, or more if those are full.
            limit = np.minimum(
                capacity[context[ranked]], -(-remaining * ROUND_COUNT // len(ranked))
            )
            counts = np.diff(np.minimum(limit.cumsum(), remaining), prepend=0)
            chosen, counts = ranked[counts > 0], counts[counts > 0]
            allocated[chosen] += counts
            capacity[context[chosen]] -= counts
            self.condition(chosen, counts)
        return allocated


def compute_contender_weights(mean: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """log(exp(−z²/4) / s) for each candidate after the first; −inf if its contrast is known."""
    variance = get_contrast_variance(covariance)
    is_open = variance > MIN_VARIANCE * covariance.diagonal().max()
    variance = np.where(is_open, variance, 1)
    return np.where(
        is_open, -((mean[1:] - mean[0]) ** 2) / (4 * variance) - np.log(variance) / 2, -np.inf
    )


def select_contenders(belief: FeedbackBelief, rows: np.ndarray, count: int) -> np.ndarray:
    """The first of ``rows``, then up to ``count`` others with the largest s · exp(−z²/4)."""
    covariance = belief.covariance(rows)
    priority = compute_contender_weights(belief.mean[rows], covariance)
    priority += np.log(np.maximum(get_contrast_variance(covariance), 1e-300))
    return np.append(rows[0], rows[1:][np.argsort(-priority, kind="stable")[:count]])


def get_contrast_variance(covariance: np.ndarray) -> np.ndarray:
    """Of each candidate after the first, less the first."""
    return covariance.diagonal()[1:] + covariance[0, 0] - 2 * covariance[0, 1:]
