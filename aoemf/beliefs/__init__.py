"""Gaussian beliefs about the metric v(M) of every candidate, and their optional capabilities."""

from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from scipy.sparse import csr_array


class Belief(Protocol):
    """A joint Gaussian posterior of the candidates' metrics."""

    @property
    def mean(self) -> np.ndarray:
        """Shape (candidate,); minus infinity where the belief has no estimate."""

    @property
    def variance(self) -> np.ndarray:
        """Shape (candidate,)."""

    def covariance(self, rows: np.ndarray) -> np.ndarray:
        """Shape (len(rows), len(rows)), for a shortlist of candidate indices: never for all."""


@runtime_checkable
class SupportsScreening(Protocol):
    """A belief that can rank candidates for a shortlist without their exact variances."""

    def estimate_contrast_variance(self, leader: int) -> np.ndarray:
        """Shape (candidate,): roughly, the variance of each metric less that of ``leader``."""


class FeedbackPrediction(NamedTuple):
    """The expected feedback of some (context, action) pairs, jointly with a shortlist's metrics."""

    loading: np.ndarray  # (pair, rank): on the same standard normals as the metrics
    cross: np.ndarray  # (pair, row): the further covariance with the metrics
    variance: np.ndarray  # (pair,): the further variance


class FeedbackPosterior(Protocol):
    """The joint posterior of a shortlist's metrics and of its users' feedback."""

    @property
    def matrix(self) -> csr_array:
        """Shape (row, pair): the probability that a user of each candidate meets each pair."""

    @property
    def covariance(self) -> np.ndarray:
        """Shape (row, row): of the metrics."""

    @property
    def loading(self) -> np.ndarray:
        """Shape (row, rank): the metrics' dependence on independent standard normals."""

    def predict_feedback(
        self, row: np.ndarray, pair: np.ndarray, reveals_candidate: bool = True
    ) -> FeedbackPrediction:
        """For users who meet the column ``pair[i]`` of `matrix` under the candidate ``row[i]``.

        ``reveals_candidate`` says whether their feedback includes an untried candidate's own error.
        """


class FeedbackBelief(Belief, Protocol):
    """A belief that also predicts what single users would reveal."""

    @property
    def noise(self) -> float:
        """The variance of one user's feedback around its expectation."""

    @property
    def has_rows(self) -> bool:
        """Whether trials report each user's feedback, and not only totals."""

    def get_shortlist(self, rows: np.ndarray) -> FeedbackPosterior:
        """The joint posterior for these candidate indices."""
