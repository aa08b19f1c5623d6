"""Entropy search (Hennig and Schuler, 2012) over a finite set of candidates.

The acquisition value is the expected reduction in the entropy of p(best), the distribution of the
highest fidelity's argmax. That is the mutual information between the argmax and a cell's mean y:

    H[best] - E_y H[best | y]  =  H[y] - E_best H[y | best]

The right side needs only one set of joint samples, shared by all candidates. Its one
approximation is that y, given the argmax, is Gaussian with the samples' variance.
"""

from typing import Protocol

import numpy as np
from scipy.linalg import solve_triangular

from aoemf._paper_config import CONFIG
from aoemf.beliefs import Belief
from aoemf.beliefs.sampling import compute_jittered_cholesky, sample_antithetic_normals

BATCH_SIZE = 2000


class MultiFidelityBelief(Belief, Protocol):
    """A belief about the highest fidelity that also relates it to the others."""

    def predict_cross_covariance(
        self, rows: np.ndarray, fidelity: int, targets: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the variance of ``fidelity`` at ``rows``, and its covariance with ``targets``."""


def entropy_search(
    belief: MultiFidelityBelief,
    representers: np.ndarray,
    noise: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Compute the information that one cell gives about the best candidate.

    Args:
        belief: The posterior of the metric.
        representers: The indices of the candidates over which p(best) is taken.
        noise: The variance of a cell's mean, of shape (fidelity,).
        rng: The source of the joint samples.

    Returns:
        The mutual information in nats, of shape (fidelity, candidate).
    """
    identity = np.eye(len(representers))
    factor = compute_jittered_cholesky(belief.covariance(representers))
    white = sample_antithetic_normals(CONFIG.sample_count, len(representers), rng)
    sample_factor = compute_jittered_cholesky(white.T @ white / len(white))
    white = solve_triangular(sample_factor, white.T, lower=True).T  # exactly unit covariance
    best = (belief.mean[representers] + white @ factor.T).argmax(axis=1)
    groups = [white[best == winner] for winner in np.unique(best)]
    probabilities = np.array([len(group) for group in groups]) / len(white)
    # The change in the white samples' covariance given each argmax; zero for a single sample.
    changes = [np.cov(group.T) - identity if len(group) > 1 else 0 * identity for group in groups]
    stacked_changes = np.vstack(changes).astype(np.float32)
    whiten = solve_triangular(factor, identity, lower=True)

    information = np.empty((len(noise), len(belief.mean)))
    for fidelity, cell_noise in enumerate(noise):
        for start in range(0, len(belief.mean), BATCH_SIZE):
            rows = np.arange(start, min(start + BATCH_SIZE, len(belief.mean)))
            variance, cross = belief.predict_cross_covariance(rows, fidelity, representers)
            # The loadings of the standardised y on the white samples: (representer, candidate).
            loading = (whiten @ cross.T / np.sqrt(variance + cell_noise)).astype(np.float32)
            changed = (stacked_changes @ loading).reshape(len(groups), -1, len(rows))
            change = np.einsum("krn,rn->kn", changed, loading)  # Var[y | best] / Var[y] - 1
            log_ratio = np.log1p(np.maximum(change, -0.999))
            information[fidelity, rows] = -0.5 * probabilities @ log_ratio
    return information
