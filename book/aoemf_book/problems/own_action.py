"""A problem with its decisions hidden, as when the candidates are prompts or ranked lists."""

import numpy as np
import pandas as pd


def sample_candidates(
    candidates: pd.DataFrame, decisions: np.ndarray, count: int
) -> tuple[pd.DataFrame, np.ndarray, pd.DataFrame]:
    """Turn ``count`` random candidates into one action each.

    Returns:
        Those candidates, their true decisions of shape (context, candidate), and the decisions
        table in which each candidate's action is its own index.
    """
    kept = np.sort(np.random.default_rng(0).choice(len(candidates), count, replace=False))
    own_actions = pd.DataFrame(np.tile(np.arange(count), (len(decisions), 1)))
    return candidates.iloc[kept].reset_index(drop=True), decisions[:, kept], own_actions
