"""Expected improvement."""

import numpy as np
from scipy.special import ndtr

from aoemf.beliefs import Belief


def expected_improvement(belief: Belief, deployed: np.ndarray) -> np.ndarray:
    """Compute E[max(v(M) - incumbent, 0)].

    Args:
        belief: The posterior of the metric.
        deployed: The indices of the deployed candidates. The incumbent is their best posterior
            mean, because the best observation is biased upwards by sampling noise.

    Returns:
        The expected improvement, of shape (candidate,).
    """
    incumbent, deviation = belief.mean[deployed].max(), np.sqrt(belief.variance + 1e-300)
    z = np.clip((belief.mean - incumbent) / deviation, -40, 1e100)
    return deviation * (z * ndtr(z) + np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi))
