"""The joint posterior of the candidates' metrics, from that of the pairs' expected feedback."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import matmul

import numpy as np
from scipy.sparse import csr_array

from aoemf._basis import compute_top_eigenpairs
from aoemf._data.space import Space
from aoemf.beliefs import FeedbackPrediction
from aoemf.beliefs.stacked.sparse import compute_weighted_gram, make_indicator
from aoemf.beliefs.stacked.traffic import Traffic

SCREENING_DRAWS, SCREENING_CONTEXTS = 16, 256
MAX_DENSE_LOADING = 12_000_000  # entries; a larger product of factors is not multiplied out
BATCH_DECISIONS = 2_000_000


@dataclass(frozen=True)
class PairPosterior:
    """The pairs' expected feedback, given the deviation b of the weights from their mean.

    Its mean is ``mean + Σ (product of factors) @ b[columns]`` over ``loadings``. Given b, contexts
    are independent, and one context's pairs have the covariance
    ``diag(diagonal) + context_variance * coupling coupling'``.
    """

    mean: np.ndarray
    loadings: list[tuple[slice, list[np.ndarray | csr_array]]]
    diagonal: np.ndarray
    coupling: np.ndarray
    context_variance: np.ndarray

    def project(self, matrix: csr_array, weight_count: int) -> np.ndarray:
        """Shape (row, weight): the loading of ``matrix @ feedback`` on b."""
        loading = np.zeros((matrix.shape[0], weight_count))
        for columns, factors in self.loadings:
            loading[:, columns] += reduce(matmul, factors, matrix)
        return loading

    def apply(self, weights: np.ndarray) -> np.ndarray:
        """The change in the mean for b = ``weights``, of shape (weight, ...)."""
        weights = weights.astype(np.float32)
        changes = (
            reduce(
                lambda product, factor: (factor @ product).astype(np.float32, copy=False),
                factors[::-1],
                weights[columns],
            )
            for columns, factors in self.loadings
        )
        return reduce(np.add, changes)

    def whiten(self, root: np.ndarray) -> "PairPosterior":
        """The same posterior in terms of standard normals z, where b = ``root @ z``."""
        if len(self.mean) * root.shape[1] <= MAX_DENSE_LOADING:
            return replace(self, loadings=[(slice(None), [self.apply(root)])])
        loadings = []
        for columns, (*factors, last) in self.loadings:
            if last.shape[0] <= 2 * len(root):  # multiplied once, not for every pair
                factors.append((last @ root[columns]).astype(np.float32))
            else:
                factors += [last, root[columns].astype(np.float32)]
            loadings.append((slice(None), factors))
        return replace(self, loadings=loadings)


@dataclass(frozen=True)
class CandidatePosterior:
    """The terms of the deployed candidate, and those of actions that no user has been shown."""

    mean: np.ndarray  # (candidate,)
    loadings: list[tuple[slice, np.ndarray | csr_array]]  # on these weights, by candidate
    variance: np.ndarray  # (candidate,): independent of the weights
    action_variance: np.ndarray  # (action,): likewise
    unresolved_share: np.ndarray  # (candidate,): of the variance of its extrapolation error
    extrapolation: np.ndarray  # (pair,): a candidate's Eq. 3 of it is that error's deviation
    has_totals: np.ndarray  # (candidate,): a weight stands for its per-context terms

    def project(self, rows: np.ndarray, root: np.ndarray) -> np.ndarray:
        """Shape (row, rank): the loading on standard normals, given the weights' ``root``."""
        loading = np.zeros((len(rows), root.shape[1]))
        for columns, values in self.loadings:
            loading += values[rows] @ root[columns]
        return loading


@dataclass(frozen=True, eq=False)
class StackedBelief:
    """A Gaussian over every candidate's metric. Inside, feedback is in multiples of ``unit``."""

    space: Space
    traffic: Traffic
    pairs: PairPosterior
    candidates: CandidatePosterior
    root: np.ndarray  # of the weights' posterior covariance
    unit: float
    noise: float  # the variance of one user's feedback given all effects, in its own units
    has_rows: bool
    drift_variance: float = 0.0  # of a new cell's level, in the feedback's own units

    @cached_property
    def mean(self) -> np.ndarray:
        values = self.traffic.weights[self.space.policies.pair_context] * self.pairs.mean
        by_policy = self.space.policies.multiply(self.space.distinct, values)
        return self.unit * (by_policy[self.space.policy_group] + self.candidates.mean)

    @cached_property
    def variance(self) -> np.ndarray:
        batch_count = -(-len(self.space) * self.space.shape[0] // BATCH_DECISIONS)
        batches = np.array_split(np.arange(len(self.space)), batch_count)
        return np.concatenate([self.get_shortlist(rows).variance for rows in batches if len(rows)])

    def covariance(self, rows: np.ndarray) -> np.ndarray:
        return self.get_shortlist(rows).covariance

    def get_shortlist(self, rows: np.ndarray) -> "Shortlist":
        return Shortlist(self, rows)

    def estimate_contrast_variance(self, leader: int) -> np.ndarray:
        """Of each metric less the leader's, roughly: from a few draws on a sample of contexts."""
        draws = self._screening_draws
        contrasts = draws - draws[leader]
        variance = np.einsum("ks,ks->k", contrasts, contrasts) / SCREENING_DRAWS
        return self.unit**2 * (variance + variance.mean() / SCREENING_CONTEXTS)

    @cached_property
    def _screening_draws(self) -> np.ndarray:
        rng, space, policies = np.random.default_rng(0), self.space, self.space.policies
        step = -(-space.shape[0] // SCREENING_CONTEXTS)

        def sample_noise(variance: np.ndarray) -> np.ndarray:
            signs = rng.integers(2, size=(len(variance), SCREENING_DRAWS), dtype=np.int8) * 2 - 1
            return signs * np.sqrt(variance, dtype=np.float32)[:, None]

        normals = sample_noise(np.ones(self.root.shape[1]))
        sampled = np.flatnonzero(policies.pair_context % step == 0)
        values = np.zeros((len(policies.pairs), SCREENING_DRAWS), np.float32)
        values[sampled] = (
            step
            * self._pair_weights[sampled, None]
            * (
                self._whitened.apply(normals)[sampled]
                + sample_noise(self.pairs.diagonal[sampled] / step)
                + sample_noise(self.candidates.action_variance)[policies.pair_action[sampled]]
            )
        )
        draws = policies.multiply(space.distinct, values, step)[space.policy_group]
        for columns, loading in self.candidates.loadings:
            draws += loading @ (self.root[columns] @ normals)
        return draws + sample_noise(self.candidates.variance)

    @cached_property
    def _whitened(self) -> PairPosterior:
        return self.pairs.whiten(self.root)

    @cached_property
    def _pair_weights(self) -> np.ndarray:
        return self.traffic.weights[self.space.policies.pair_context].astype(np.float32)


class Shortlist:
    """The exact joint posterior of a few candidates' metrics and of their users' feedback.

    Attributes:
        matrix: Shape (row, pair): the probability that a user of each candidate meets each pair.
    """

    def __init__(self, belief: StackedBelief, rows: np.ndarray) -> None:
        self._belief, self.rows = belief, rows
        self._policies = belief.space.policies
        self._decisions = self._policies.get_matrix(rows)
        self.matrix = copy(self._decisions)
        self.matrix.data = self.matrix.data * belief._pair_weights.take(self.matrix.indices)
        self._own = belief.candidates.project(rows, belief.root)
        loading = belief._whitened.project(self.matrix, belief.root.shape[1])
        self._loading = belief.unit * (loading + self._own)
        extrapolation = (self.matrix @ belief.candidates.extrapolation) ** 2
        self._own_variance = (
            belief.candidates.variance[rows]
            + belief.candidates.unresolved_share[rows] * extrapolation
        )
        self._has_local = ~belief.candidates.has_totals[rows]

    @cached_property
    def variance(self) -> np.ndarray:
        belief = self._belief
        local = self.matrix.power(2) @ belief.pairs.diagonal
        local += self._by_context**2 @ belief.pairs.context_variance
        variance = self._has_local * np.maximum(local, 0) + self._own_variance
        variance += self._by_action.power(2) @ belief.candidates.action_variance
        variance += (self._traffic_loading**2).sum(axis=1)
        return (self._loading**2).sum(axis=1) + belief.unit**2 * variance

    @cached_property
    def covariance(self) -> np.ndarray:
        pairs = self._belief.pairs
        local = compute_weighted_gram(self.matrix, pairs.diagonal)
        local += self._by_context * pairs.context_variance @ self._by_context.T
        local *= np.outer(self._has_local, self._has_local)
        local += self._traffic_loading @ self._traffic_loading.T
        covariance = self._loading @ self._loading.T + self._own_covariance
        # Single precision can leave a singular covariance slightly indefinite.
        values, axes = np.linalg.eigh(covariance + self._belief.unit**2 * local)
        return axes * np.maximum(values, 0) @ axes.T

    @cached_property
    def _own_covariance(self) -> np.ndarray:
        """The part of the covariance that comes from candidates and actions not yet tried."""
        candidates = self._belief.candidates
        covariance = compute_weighted_gram(self._by_action, candidates.action_variance)
        return self._belief.unit**2 * (covariance + np.diag(self._own_variance))

    def predict_feedback(
        self, row: np.ndarray, pair: np.ndarray, reveals_candidate: bool = True
    ) -> FeedbackPrediction:
        """For users who meet ``pair[i]`` under the candidate ``rows[row[i]]``."""
        belief, pairs, context = self._belief, self._belief.pairs, self._policies.pair_context[pair]
        selection = make_indicator(pair, len(pairs.mean), np.float32(1))
        loading = belief._whitened.project(selection, belief.root.shape[1]) + self._own[row]
        shared = pairs.coupling[pair] * pairs.context_variance[context]
        cross = (self.matrix @ selection.T).toarray() * pairs.diagonal[pair]
        cross += self._by_context[:, context] * shared
        variance = np.maximum(pairs.diagonal[pair] + pairs.coupling[pair] * shared, 0)
        return FeedbackPrediction(
            np.hstack([belief.unit * loading, self._own_root[row] * reveals_candidate]),
            belief.unit**2 * cross.T * self._has_local,
            belief.unit**2 * variance,
        )

    @property
    def loading(self) -> np.ndarray:
        """Shape (row, rank): on the standard normals that `predict_feedback` also loads on."""
        return np.hstack([self._loading, self._own_root])

    @cached_property
    def _own_root(self) -> np.ndarray:
        values, axes = compute_top_eigenpairs(
            self._own_covariance / self._belief.unit**2, len(self.rows)
        )
        return self._belief.unit * axes * np.sqrt(values)

    @cached_property
    def _by_context(self) -> np.ndarray:
        return self._sum_by_context(self.matrix, self._belief.pairs.coupling)

    @cached_property
    def _by_action(self) -> csr_array:
        """Restricted to the actions that have a variance of their own."""
        action, variance = self._policies.pair_action, self._belief.candidates.action_variance
        if not variance.any():
            return csr_array((len(self.rows), len(variance)))
        return self.matrix @ make_indicator(np.where(variance[action], action, -1), len(variance))

    @cached_property
    def _traffic_loading(self) -> np.ndarray:
        weights, variance = self._belief.traffic
        if not variance:
            return np.empty((len(self.rows), 0))
        feedback = self._sum_by_context(self._decisions, self._belief.pairs.mean)
        return (feedback - (feedback @ weights)[:, None]) * np.sqrt(variance * weights)

    def _sum_by_context(self, matrix: csr_array, values: np.ndarray) -> np.ndarray:
        entries = matrix.data * values[matrix.indices], self._policies.pair_context[matrix.indices]
        shape = len(self.rows), len(self._policies.contexts)
        return csr_array((*entries, matrix.indptr), shape=shape).toarray()
