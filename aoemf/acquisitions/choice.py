"""The fidelity and the candidate with the highest acquisition value per cost (Eqs. 8 and 9)."""

import numpy as np


def select_argmax_with_random_ties(values: np.ndarray, rng: np.random.Generator) -> int:
    """Return the index of the largest value. Ties, common among equal policies, are random."""
    finite = values[np.isfinite(values)]
    return int(rng.choice(np.flatnonzero(values >= finite.max() - 1e-9 * np.ptp(finite))))


def select_fidelity_and_candidate(
    values: np.ndarray, costs: np.ndarray, allowed: np.ndarray, rng: np.random.Generator
) -> tuple[int, int]:
    """Maximise the acquisition value per cost.

    Args:
        values: Of shape (fidelity, candidate), with the cheapest fidelity first. Negative values
            are Monte Carlo error that would favour expensive cells, so they count as zero.
        costs: Of shape (fidelity,).
        allowed: Whether each trial may be selected; of the shape of ``values``.
        rng: Breaks ties between candidates.

    Returns:
        The indices of the fidelity and of the candidate.
    """
    per_cost = np.where(allowed, np.maximum(values, 0) / costs[:, None], -np.inf)
    fidelity = int(per_cost.max(axis=1).argmax())  # Eq. 8; a tie goes to the cheaper fidelity
    return fidelity, select_argmax_with_random_ties(per_cost[fidelity], rng)  # Eq. 9
