"""Model Selector (Okanovic et al., 2024), on two-class problems and in batches of one cell."""

from collections.abc import Iterator

import numpy as np
from scipy.special import entr, softmax

from aoemf_book.bench.outside.simulator import Simulator


def run_model_selector(simulator: Simulator, epsilon: float) -> Iterator[int]:
    """Label the most informative unlabelled contexts, and yield the most accurate candidate.

    With two classes, the feedback on any candidate's action reveals the label.
    """
    decisions, correct_counts = simulator.decisions, np.zeros(len(simulator.space))
    unlabelled = np.arange(decisions.shape[1])
    for _ in range(simulator.cells):
        if unlabelled.size:
            unlabelled = simulator.rng.permutation(unlabelled)  # breaks ties
            entropy = compute_expected_entropy(decisions[:, unlabelled], correct_counts, epsilon)
            ranked = unlabelled[np.argsort(entropy.round(12), kind="stable")]
            batch, unlabelled = ranked[: simulator.size], ranked[simulator.size :]
            is_correct = simulator.deploy(np.zeros_like(batch), batch)["feedback"].to_numpy() == 1
            labels = np.where(is_correct, decisions[0, batch], 1 - decisions[0, batch])
            correct_counts += (decisions[:, batch] == labels).sum(axis=1)
        yield simulator.select_argmax(correct_counts)


def compute_expected_entropy(
    decisions: np.ndarray, correct_counts: np.ndarray, epsilon: float
) -> np.ndarray:
    """Return, for each context, the mean over both labels of the updated weights' entropy.

    A candidate's weight is proportional to g^(its correct answers), where g = (1 − ε)/ε.
    ``decisions`` has the shape (candidate, context).
    """
    odds = (1 - epsilon) / epsilon
    weights, total = softmax(np.log(odds) * correct_counts), 0
    for label in (0, 1):
        mass, entropy = np.array([weights, entr(weights)]) @ (decisions == label)
        normalizer = 1 + (odds - 1) * mass
        unnormalized = entr(weights).sum() + (odds - 1) * entropy - odds * np.log(odds) * mass
        total += unnormalized / normalizer + np.log(normalizer)
    return total / 2
