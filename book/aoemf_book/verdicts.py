"""Verdicts on claims, from a confidence interval and the range of values that a claim asserts."""

from math import inf, isfinite

import numpy as np
from numpy.typing import ArrayLike

from aoemf._statistics import Estimate, compute_bootstrap_interval

REPRODUCED, INCONCLUSIVE, NOT_REPRODUCED = "reproduced", "inconclusive", "not reproduced here"
# The project's own hypotheses have no published result to reproduce.
FINDINGS = {REPRODUCED: "supported", INCONCLUSIVE: INCONCLUSIVE, NOT_REPRODUCED: "not supported"}
MAX_DIGITS = 8


def get_verdict(estimate: Estimate, above: float = -inf, below: float = inf) -> str:
    """Judge a published claim that the true value lies strictly between two bounds.

    Returns:
        ``REPRODUCED`` if the interval lies inside the bounds, ``NOT_REPRODUCED`` if it lies
        outside them, and ``INCONCLUSIVE`` if it contains a bound.
    """
    if above < estimate.low and estimate.high < below:
        return REPRODUCED
    if estimate.high < above or below < estimate.low:
        return NOT_REPRODUCED
    return INCONCLUSIVE


def get_finding(estimate: Estimate, above: float = -inf, below: float = inf) -> str:
    """Judge one of the project's own hypotheses by the rule of `get_verdict`."""
    return FINDINGS[get_verdict(estimate, above, below)]


def format_conditional_verdict(condition: str) -> str:
    """Return the verdict on a claim that is reproduced only under ``condition``."""
    return f"{REPRODUCED} if {condition}"


def format_claimed_range(above: float = -inf, below: float = inf) -> str:
    """Return the margin that a claim asserts, such as ``"> -0.005"``."""
    if isfinite(above) and isfinite(below):
        return f"{above:g} to {below:g}"
    return f"> {above:g}" if isfinite(above) else f"< {below:g}"


def format_estimate(
    estimate: Estimate, above: float = 0, below: float = inf, digits: int = 4
) -> str:
    """Format an estimate with at least ``digits`` decimals, and enough to show its verdict.

    Decimals are added until no value rounds to zero, to ``above`` or to ``below``.
    """
    values = {round(value, MAX_DIGITS) for value in vars(estimate).values()}
    bounds = {0, above, below}
    while digits < MAX_DIGITS and any(round(v, digits) in bounds for v in values - bounds):
        digits += 1
    return f"{estimate:+.{digits}f}"


def geometric_mean(ratios: ArrayLike) -> Estimate:
    """Return the geometric mean of one ratio per seed, with a percentile interval."""
    logs = compute_bootstrap_interval(np.log(ratios))
    return Estimate(*np.exp([logs.mean, logs.low, logs.high]))
