"""The posterior distribution of the best candidate, and the thresholds for acting on it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from aoemf.beliefs import Belief
from aoemf.beliefs.sampling import compute_jittered_cholesky, sample_by_improvement_probability
from aoemf.methods import RECOMMENDATION_STREAM, StudyData

SHORTLIST_SIZE, DRAW_COUNT = 192, 4000
NEGLIGIBLE_PROBABILITY = 1e-5  # a competitor this unlikely to beat the leader is not sampled
RELATIVE_TOLERANCE = 1e-7  # for rounding, where labels determine the metric exactly


@dataclass(frozen=True)
class Thresholds:
    min_probability_best: float = 0.98
    # With two equal candidates, repeated looks would reach that probability too often. So a clear
    # winner must also lead the average of its competitors by this many standard deviations.
    min_margin_z: float = 2.5
    duplicate_z: float = 3.0  # identical policies count as one unless they are this far apart
    min_logged_share: float = (
        0.5  # of an untried competitor's traffic, on actions that have been logged
    )
    min_probability_feasible: float = 0.95  # of meeting the guardrails, to be recommended
    min_probability_plausible: float = 0.1  # the same, to be deployed


THRESHOLDS = Thresholds()


class ArgmaxDistribution:
    """Compares the ``leader`` with a shortlist of competitors under ``belief``.

    ``feasibility`` is each candidate's probability of meeting the guardrails; 0 if it is barred.

    Attributes:
        merged_count: The number of identical policies that count as one with the leader.
    """

    def __init__(
        self,
        data: StudyData,
        belief: Belief,
        leader: int,
        feasibility: np.ndarray,
        size: int = SHORTLIST_SIZE,
    ) -> None:
        self._rng, space = data.rng(RECOMMENDATION_STREAM), data.space
        weights = space.deduplicated_weights * feasibility.clip(1e-300)
        rows = sample_by_improvement_probability(belief, weights, self._rng)[:size]
        rows = rows[rows != leader]
        rows = np.append(leader, rows[np.argsort(-belief.mean[rows], kind="stable")])
        mean, covariance = belief.mean[rows], belief.covariance(rows)

        _, first, group = np.unique(space.policy_group[rows], True, True)
        head, variance = first[group], covariance.diagonal()
        gap_variance = variance + variance[head] - 2 * covariance[np.arange(len(rows)), head]
        tolerance = RELATIVE_TOLERANCE * np.abs(mean).max()
        max_gap = THRESHOLDS.duplicate_z * np.sqrt(gap_variance.clip(0)) + tolerance
        is_distinct = np.abs(mean - mean[head]) > max_gap
        kept = np.flatnonzero(is_distinct | (head == np.arange(len(rows))))
        is_duplicate = (space.policy_group == space.policy_group[leader]) & ~space.is_excluded
        self.merged_count = int(is_duplicate.sum() - 1 - (is_distinct & (head == 0)).sum())

        # From here on, the metrics are differences from the leader's.
        covariance = covariance[np.ix_(kept, kept)]
        self._covariance = covariance - covariance[0] - covariance[:, :1] + covariance[0, 0]
        self._rows, self._mean = rows[kept], mean[kept] - mean[0]
        self._feasibility, self._candidate_count = feasibility[self._rows], len(space)
        scale = np.sqrt(self._covariance.diagonal().clip(0)) + 1e-300
        self._beats_leader, self._matches_leader = (
            ndtr((self._mean + offset) / scale) * self._feasibility
            for offset in (-tolerance, tolerance)
        )

    @property
    def has_close_competitor(self) -> bool:
        """Whether one competitor alone keeps the leader below the required probability."""
        return bool((self._matches_leader[1:] > 1 - THRESHOLDS.min_probability_best).any())

    @property
    def is_significant(self) -> bool:
        """Whether the leader meets `Thresholds`. It cannot without a competitor, or in a tie."""
        threshold = THRESHOLDS.min_probability_best
        if len(self._rows) < 2 or self.has_close_competitor:
            return False  # this bound usually spares the sampling
        competitors = np.flatnonzero(self._feasibility[1:] >= 0.5) + 1
        deviation = np.sqrt(max(self._covariance[np.ix_(competitors, competitors)].sum(), 0))
        has_margin = -self._mean[competitors].sum() >= THRESHOLDS.min_margin_z * deviation
        return bool(has_margin and self.probabilities[self._rows[0]] >= threshold)

    @cached_property
    def probabilities(self) -> np.ndarray:
        """By candidate, the probability of being the best that meets the guardrails."""
        winners, _ = self._draws
        return np.bincount(winners[winners >= 0], minlength=self._candidate_count) / DRAW_COUNT

    @property
    def expected_loss(self) -> float:
        return float(self._draws[1].clip(0).mean())

    def sample_by_regret(self, rng: np.random.Generator) -> int:
        """Sample the candidate whose uncertainty causes the regret of choosing the leader.

        In a draw, that is the leader if it breaks a guardrail, and otherwise the winner.
        """
        winners, leads = self._draws
        regrets = np.abs(leads, dtype=float)
        if not regrets.any():
            return int(self._rows[0])
        index = rng.choice(DRAW_COUNT, p=regrets / regrets.sum())
        return int(winners[index] if leads[index] > 0 else self._rows[0])

    @cached_property
    def _draws(self) -> tuple[np.ndarray, np.ndarray]:
        """Each draw's winner (-1 if none meets the guardrails), and its lead over the leader."""
        is_sampled = self._beats_leader > NEGLIGIBLE_PROBABILITY
        is_sampled |= self._feasibility[0] < 1 - NEGLIGIBLE_PROBABILITY
        competitors = np.flatnonzero(is_sampled[1:]) + 1
        values = np.zeros((DRAW_COUNT, 1 + len(competitors)), np.float32)
        if len(competitors):
            root = compute_jittered_cholesky(self._covariance[np.ix_(competitors, competitors)])
            normals = self._rng.standard_normal((DRAW_COUNT // 2, len(competitors)), np.float32)
            noise, mean = (
                normals @ root.T.astype(np.float32),
                self._mean[competitors].astype(np.float32),
            )
            values[::2, 1:], values[1::2, 1:] = mean + noise, mean - noise
        columns = np.append(0, competitors)
        if ((feasibility := self._feasibility[columns]) < 1).any():
            values[self._rng.random(values.shape, np.float32) >= feasibility] = -np.inf
        best = values.argmax(axis=1)
        leads = values[np.arange(DRAW_COUNT), best]
        has_winner = np.isfinite(leads)
        return np.where(has_winner, self._rows[columns[best]], -1), np.where(has_winner, leads, 0)
