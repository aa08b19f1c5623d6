"""The stopping rule of top-two, which is valid under any sampling rule.

For a threshold mean x, e⁺_km(x) is the e-value against μ_km ≤ x + ζ_m, e⁻_km(x) the one against
μ_km ≥ x − ζ_m, and A_k^±(x) = Π_m (1 − π_m + π_m e^±_km(x)).

Arm a eliminates b once inf_x log A_a⁺(x) + log A_b⁻(x) ≥ log((K−1)/δ). If b is the best arm,
A_a⁺ A_b⁻ at x = μ_b is at most a nonnegative supermartingale from 1, so by Ville's inequality a
suboptimal arm ever eliminates it with probability at most δ/(K−1).

That holds for any weights π_m in [0, 1]. A lower fidelity may be uninformative, so it has
π = 1/(M+1). The top one is unbiased, and has π = 1.
"""

import math

from aoemf.bandits._e_values import (
    compute_bernoulli_divergence,
    compute_bernoulli_e_value,
    compute_gaussian_e_value,
)
from aoemf.bandits.model import BERNOULLI_SIGMA
from aoemf.bandits.state import State, jit_inline

NEWTON_STEPS, MAX_SEARCH_STEPS = 8, 100


@jit_inline
def compute_glr_statistic(state: State, a: int, b: int) -> tuple[float, float]:
    """Return the generalised likelihood ratio statistic Z_ab, and its minimiser x.

    Z_ab = min_x Σ_m [N_am KL(μ̂_am, x + ζ_m)₊ + N_bm KL(μ̂_bm, x − ζ_m)₋], where a term counts only
    if its sample mean violates its bound. The sum is at least the log e-value at every x, so an
    inexact minimiser still gives an upper bound.
    """
    threshold_mean = (state.arms[a].estimate + state.arms[b].estimate) / 2
    for step in range(NEWTON_STEPS):  # for Gaussians, exact once the active terms stop changing
        value, score, information = 0.0, 0.0, 0.0
        for m in range(len(state.fidelities)):
            upper = _compute_glr_term(state, a, m, 1.0, threshold_mean)
            lower = _compute_glr_term(state, b, m, -1.0, threshold_mean)
            value += upper[0] + lower[0]
            score += upper[1] - lower[1]
            information += upper[2] + lower[2]
        if score**2 <= 1e-9 * information or step == NEWTON_STEPS - 1:
            break
        threshold_mean += score / information
    return value, threshold_mean


@jit_inline
def exceeds_threshold(
    state: State, a: int, b: int, threshold_mean: float, threshold: float
) -> bool:
    """Return whether the log e-value reaches ``threshold`` at all x, from ``threshold_mean`` on.

    It is convex in x: one low value refutes, and two tangents that intersect high enough prove.
    """
    left, left_value, left_slope = -math.inf, 0.0, 0.0
    right, right_value, right_slope = math.inf, 0.0, 0.0
    step_size = 1 / math.sqrt(state.arms[a].pull_count + state.arms[b].pull_count)
    is_bernoulli = state.run[0].is_bernoulli
    low, high = (0.0, 1 / BERNOULLI_SIGMA) if is_bernoulli else (-math.inf, math.inf)
    for _ in range(MAX_SEARCH_STEPS):
        x = min(max(threshold_mean, low), high)
        value, slope = compute_log_e_value(state, a, b, x)
        if not value >= threshold:
            return False
        if x == (high if slope < 0 else low):  # the minimum is at the end of the range of means
            return True
        if slope < 0:
            left, left_value, left_slope = x, value, slope
        else:
            right, right_value, right_slope = x, value, slope
        if math.isinf(right - left):
            threshold_mean = x + (step_size if slope < 0 else -step_size)
            step_size *= 2
            continue
        offset = right_value - right_slope * (right - left) - left_value
        threshold_mean = left + offset / (left_slope - right_slope)
        if left_value + left_slope * (threshold_mean - left) >= threshold:
            return True
    return False


@jit_inline
def compute_log_e_value(state: State, a: int, b: int, threshold_mean: float) -> tuple[float, float]:
    """Return log A_a⁺(x) + log A_b⁻(x) at x = ``threshold_mean``, and its derivative in x."""
    top, is_bernoulli = len(state.fidelities) - 1, state.run[0].is_bernoulli
    product, exponent, slope = 1.0, 0.0, 0.0  # the e-value is product · exp(exponent)
    for arm, sign in ((a, 1.0), (b, -1.0)):
        for m in range(top + 1):
            count = state.stats[arm, m].pull_count
            if count == 0:
                continue
            mean, bound = _get_mean_and_bound(state, arm, m, sign, threshold_mean)
            if is_bernoulli:
                log_scale, factor, derivative = compute_bernoulli_e_value(count, mean, bound)
                derivative *= BERNOULLI_SIGMA
            else:
                log_scale, factor, derivative = compute_gaussian_e_value(count, mean, bound)
            if m < top:  # 1 − π + π e, with the larger exponent factored out
                weight, shift = 1 / (top + 2), max(log_scale, 0.0)
                term = weight * factor * math.exp(log_scale - shift)
                log_scale, factor = shift, (1 - weight) * math.exp(-shift) + term
                derivative *= term / factor
            product, exponent = product * factor, exponent + log_scale
            slope += sign * derivative
            if not 1e-200 < product < 1e200:
                product, exponent = 1.0, exponent + math.log(product)
    return exponent + math.log(product), slope


@jit_inline
def _get_mean_and_bound(
    state: State, arm: int, fidelity: int, sign: float, threshold_mean: float
) -> tuple[float, float]:
    """Return a sample mean and its upper bound under the null, both mirrored if ``sign`` is −1."""
    mean = sign * state.stats[arm, fidelity].sample_mean
    bound = sign * threshold_mean + state.fidelities[fidelity].zeta
    if not state.run[0].is_bernoulli:
        return mean, bound
    offset = (1 - sign) / 2
    return offset + mean * BERNOULLI_SIGMA, offset + bound * BERNOULLI_SIGMA


@jit_inline
def _compute_glr_term(
    state: State, arm: int, fidelity: int, sign: float, threshold_mean: float
) -> tuple[float, float, float]:
    """Return one term of Z, with its score and its Fisher information."""
    stats, zeta = state.stats[arm, fidelity], state.fidelities[fidelity].zeta
    excess = (
        stats.sample_mean - zeta - threshold_mean
        if sign > 0
        else threshold_mean - stats.sample_mean - zeta
    )
    count, excess = stats.pull_count, max(excess, 0.0)
    if not state.run[0].is_bernoulli:
        return count * excess**2 / 2, count * excess, count * (excess > 0) * 1.0
    mean, bound = _get_mean_and_bound(state, arm, fidelity, sign, threshold_mean)
    if excess == 0 or mean <= 0:
        return 0.0, 0.0, 0.0
    divergence, variance = compute_bernoulli_divergence(mean, bound)
    information = count * BERNOULLI_SIGMA**2 / variance
    return count * divergence, information * excess, information
