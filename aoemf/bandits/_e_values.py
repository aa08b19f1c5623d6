"""E-values against the hypothesis that the mean of one (arm, fidelity) is at most a bound.

Each function takes the pull count n, the sample mean and the bound, and each derivative is with
respect to the bound. Bernoulli means are probabilities; Gaussian ones are in units of σ.
"""

import math

from aoemf.bandits.state import jit_inline

ASYMPTOTIC_Z = 8.0  # above it, Φ(z) is 1 to 15 digits
MAX_TILT, TILT_RATIO = 2.0, math.sqrt(0.5)  # η_j = MAX_TILT · TILT_RATIO^j
NEGLIGIBLE_LOG_RATIO = 30.0
MIN_RATE = 1e-15  # keeps a Bernoulli bound off 0 and 1, where the divergence is infinite


@jit_inline
def compute_gaussian_e_value(count: int, mean: float, bound: float) -> tuple[float, float, float]:
    """Return (exponent, factor, derivative of log e), where e = factor · exp(exponent).

    With z = n(μ̂ − bound)/√(n+1), e = 2/√(n+1) · exp(z²/2) · Φ(z).
    """
    scale = 1 / math.sqrt(count + 1)
    z = (mean - bound) * count * scale
    if z > ASYMPTOTIC_Z:
        return z * z / 2, 2 * scale, -count * scale * z
    peak = math.sqrt(2 / math.pi)
    if z < -30:  # Φ is about to underflow: use the series of Mills' ratio
        small = 1 / (z * z)
        derivative = peak * small * (1 - 3 * small * (1 - 5 * small))
        value = (derivative - peak) / z
    else:
        value = math.exp(z * z / 2) * math.erfc(-z / math.sqrt(2))
        derivative = z * value + peak
    return 0.0, scale * value, -count * scale * derivative / value


@jit_inline
def compute_bernoulli_e_value(count: int, mean: float, bound: float) -> tuple[float, float, float]:
    """Return (exponent, factor, derivative of log e), where e = factor · exp(exponent).

    e = Σ_j w_j exp(η_j n μ̂) / (1 + bound (exp η_j − 1))^n, with weights w_j ∝ η_j that sum to 1.
    Terms with η_j < 1/4n are omitted, which only lowers e.
    """
    exponent, factor, derivative = -math.inf, 0.0, 0.0
    tilt, weight = MAX_TILT, 1 - TILT_RATIO
    while 4 * count * tilt >= 1:
        growth = math.expm1(tilt)
        log_term = count * (tilt * mean - math.log1p(bound * growth))
        if log_term < exponent - NEGLIGIBLE_LOG_RATIO:  # concave in η: the rest are smaller still
            break
        if log_term > exponent:  # a running log-sum-exp
            rescale = math.exp(exponent - log_term)
            exponent, factor, derivative = log_term, factor * rescale, derivative * rescale
        term = weight * math.exp(log_term - exponent)
        factor += term
        derivative -= term * count * growth / (1 + bound * growth)
        tilt, weight = tilt * TILT_RATIO, weight * TILT_RATIO
    return exponent, factor, derivative / factor


@jit_inline
def compute_bernoulli_divergence(mean: float, bound: float) -> tuple[float, float]:
    """Return KL(mean, bound), and the variance at ``bound``, for ``mean`` above ``bound``."""
    bound = min(max(bound, MIN_RATE), 1 - MIN_RATE)
    divergence = mean * math.log(mean / bound)
    if mean < 1:
        divergence += (1 - mean) * math.log((1 - mean) / (1 - bound))
    return divergence, bound * (1 - bound)
