"""CNNs as arms: the top fidelity uses an image's label, and the low one the ResNet's prediction."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.optimize import lsq_linear

from aoemf.bandits import Instance


@dataclass(frozen=True)
class Pool:
    """The CNNs that the ResNet rates highest. Half are known, and the rest are to choose from."""

    chances: np.ndarray  # (image, class): the calibrated probability of the class
    low_fidelity_means: np.ndarray  # each CNN's mean at the low fidelity
    accuracy: np.ndarray
    known: np.ndarray
    unknown: np.ndarray
    zeta: float  # the largest bias among the known

    def iterate_shortlists(
        self, size: int, label_cost: float
    ) -> Iterator[tuple[np.ndarray, Instance | None]]:
        """Disjoint random shortlists. One has no instance if its best two tie or it violates ζ."""
        for rows in self.unknown[: len(self.unknown) // size * size].reshape(-1, size):
            means = np.c_[self.low_fidelity_means[rows], self.accuracy[rows]]
            is_tied = (means[:, 1] == means[:, 1].max()).sum() > 1
            if is_tied or np.ptp(means, axis=1).max() > self.zeta:
                yield rows, None
            else:
                yield rows, Instance(means, (self.zeta, 0), (1 / label_cost, 1), 0.5, "bernoulli")


def calibrate_pool(
    predictions: np.ndarray, labels: np.ndarray, probabilities: np.ndarray, share: float, seed: int
) -> Pool:
    """``predictions`` is (image, CNN). Only the known half calibrates the low fidelity."""
    accuracy = (predictions == labels[:, None]).mean(axis=0)
    classes = range(probabilities.shape[1])
    raw = sum(probabilities[:, c].astype(float) @ (predictions == c) for c in classes)
    score = np.round(raw / len(labels), 6)
    best = np.argsort(-score, kind="stable")[: round(share * len(score))]
    known, unknown = np.array_split(np.random.default_rng(seed).permutation(best), 2)
    design = np.c_[1 - score[known], score[known]]
    low, high = lsq_linear(design, accuracy[known], bounds=(0, 1)).x.round(3)
    low_fidelity_means = low + (high - low) * score
    zeta = float(np.abs(low_fidelity_means - accuracy)[known].max())
    return Pool(
        low + (high - low) * probabilities.astype(float),
        low_fidelity_means,
        accuracy,
        known,
        unknown,
        zeta,
    )
