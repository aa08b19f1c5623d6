"""A surrogate for tabular contexts: ridge regression on smooth features, one for each action."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from aoemf._basis import build_context_basis
from aoemf._data.observations import Counts
from aoemf._data.space import Space
from aoemf.surrogates import Feedback

PRIOR_VARIANCES = np.logspace(-5, 1, 13)  # of a prediction, relative to the noise
MAX_FACTOR_SIZE = 100_000_000
MAX_PROJECTED_RANK = 256


@dataclass(frozen=True)
class Ridge:
    """A context effect that all actions share, plus one for each action.

    The marginal likelihood sets both penalties, so nothing needs tuning.

    Args:
        has_uncertainty: Whether to return the posterior covariance of the actions' effects, which
            AOE needs. On large tables it is a random projection of rank at most 256.
        pooled_noise: Whether the noise is estimated from all users' residuals, not only from those
            of the pairs' means. With few contexts, the means alone cannot identify it.
    """

    has_uncertainty: bool = False
    pooled_noise: bool = False
    binary_only = False

    def feedback(self, space: Space, counts: Counts, contexts: np.ndarray) -> Feedback:
        """Fit to ``counts``, and predict every action's feedback in ``contexts``."""
        inputs = space.get_derived(build_context_basis)
        intercept = counts.total.sum() / counts.users.sum()
        residual = counts.total / counts.users - intercept
        shared, _ = self._fit_groups(inputs, counts, residual, np.zeros_like(counts.action), 1)
        residual -= (inputs @ shared)[counts.context, 0]
        action_count = len(space.actions)
        by_action, roots = self._fit_groups(inputs, counts, residual, counts.action, action_count)
        mean = intercept + inputs[contexts] @ (shared + by_action)
        if not self.has_uncertainty:
            return Feedback(mean)
        max_rank = MAX_FACTOR_SIZE // max(mean.size, len(space))
        if roots[:, 0].size <= max_rank:
            factor = np.einsum("acr,ab->cabr", inputs[contexts] @ roots, np.eye(action_count))
            return Feedback(mean, factor.reshape(*mean.shape, -1))
        rank = np.clip(max_rank, 1, MAX_PROJECTED_RANK)  # a Gaussian projection is unbiased
        projection = np.random.default_rng(0).normal(0, rank**-0.5, (*roots.shape[:2], rank))
        return Feedback(mean, np.tensordot(inputs[contexts], roots @ projection, (1, 1)))

    def _fit_groups(
        self, inputs: np.ndarray, counts: Counts, target: np.ndarray, group: np.ndarray, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fit a regression of ``target`` for each of ``count`` groups, under one penalty.

        Returns:
            The weights, of shape (input, group), and a root of each group's covariance.
        """
        rows_by_group = pd.Series(target).groupby(group).indices
        grams, moments = [], []
        for rows in rows_by_group.values():
            logged, index = np.unique(counts.context[rows], return_inverse=True)
            users, design = counts.users[rows], inputs[logged]
            grams.append(design.T * np.bincount(index, users) @ design)
            moments.append(np.bincount(index, users * target[rows]) @ design)
        squares, sample_size = counts.users @ target**2, len(target)
        if self.pooled_noise:  # constant feedback counts as one user's residual of 1/2
            squares, sample_size = squares + counts.within_squares.sum() or 0.25, counts.users.sum()
        values, vectors = np.linalg.eigh(grams)
        values = np.maximum(values, 0)
        projected = np.einsum("gij,gi->gj", vectors, moments)
        precision = values + 1 / PRIOR_VARIANCES[:, None, None]
        unexplained = squares - (projected**2 / precision).sum(axis=(1, 2))
        complexity = np.log1p(values * PRIOR_VARIANCES[:, None, None]).sum(axis=(1, 2))
        best = np.argmin(sample_size * np.log(np.maximum(unexplained, 1e-300)) + complexity)
        weights, groups = np.zeros((inputs.shape[1], count)), list(rows_by_group)
        weights[:, groups] = np.einsum("gij,gj->ig", vectors, projected / precision[best])
        roots = np.tile(np.sqrt(PRIOR_VARIANCES[best]) * np.eye(len(weights)), (count, 1, 1))
        roots[groups] = vectors / np.sqrt(precision[best])[:, None]
        return weights, roots * np.sqrt(max(unexplained[best], 0) / sample_size)
