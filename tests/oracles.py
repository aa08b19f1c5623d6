"""Textbook formulas that the paper's methods are tested against. They share no code with them."""

import numpy as np
from scipy.stats import entropy, norm


def compute_matern(features, variance, lengthscale):
    r = np.sqrt(5 * (((features[:, None] - features) / lengthscale) ** 2).sum(axis=2))
    return variance * (1 + r + r**2 / 3) * np.exp(-r)


def condition_gaussian(mean, covariance, indices, values, noise):
    observed = covariance[np.ix_(indices, indices)] + np.diag(noise)
    gain = covariance[:, indices] @ np.linalg.inv(observed)
    return mean + gain @ (values - mean[indices]), covariance - gain @ covariance[indices]


def compute_expected_improvement(mean, covariance, deployed):
    sd, improvement = np.sqrt(np.diag(covariance)), mean - mean[deployed].max()
    return improvement * norm.cdf(improvement / sd) + sd * norm.pdf(improvement / sd)


def compute_entropy_reduction(mean, covariance, shifts):
    """H[best] - E_y H[best | y] by brute force, for each mean shift per standard deviation of y."""
    white = np.random.default_rng(0).standard_normal((20_000, len(mean)))
    nodes, weights = np.polynomial.hermite_e.hermegauss(9)

    def compute_entropies(means, covariance):
        samples = white @ np.linalg.cholesky(covariance).T
        return np.array([entropy(np.bincount((m + samples).argmax(axis=1))) for m in means])

    after = [
        compute_entropies(mean + np.outer(nodes, shift), covariance - np.outer(shift, shift))
        for shift in shifts
    ]
    return compute_entropies([mean], covariance) - after @ weights / weights.sum()
