"""Doubly robust off-policy selection (Dudik, Langford and Li, 2011) from random deployments."""

from collections.abc import Iterator

import numpy as np

from aoemf_book.bench.outside.simulator import ArmStatistics, Simulator

CANDIDATES_PER_CELL = 32
PRIOR_USERS = 20  # shrinks each action's mean towards the overall mean


def run_doubly_robust(simulator: Simulator, max_weight: float) -> Iterator[int]:
    """Serve each user a uniformly random candidate, and yield the highest estimate.

    The reward model is each action's mean in the earlier cells, so it is independent of the users
    whose residuals correct it. Importance weights are clipped at ``max_weight``.
    """
    space, candidates = simulator.space, simulator.design
    statistics, totals = ArmStatistics(len(space.actions)), np.zeros(len(candidates))
    for _ in range(simulator.cells):
        deployed = np.resize(simulator.rng.choice(candidates, CANDIDATES_PER_CELL), simulator.size)
        events = simulator.deploy(deployed)
        contexts = space.contexts.index.get_indexer(events["context"])
        actions = space.actions.get_indexer(events["action"])
        feedback, user_count = events["feedback"].to_numpy(float), statistics.counts.sum()
        overall = statistics.sums.sum() / user_count if user_count else feedback.mean()
        model = (statistics.sums + PRIOR_USERS * overall) / (statistics.counts + PRIOR_USERS)
        totals += sum_doubly_robust_scores(
            simulator.decisions, candidates, contexts, actions, feedback, model, max_weight
        )
        statistics.add(actions, events["feedback"])
        yield candidates[simulator.select_argmax(totals.round(9))]


def sum_doubly_robust_scores(
    decisions: np.ndarray,
    candidates: np.ndarray,
    contexts: np.ndarray,
    actions: np.ndarray,
    feedback: np.ndarray,
    model: np.ndarray,
    max_weight: float,
) -> np.ndarray:
    """Return, for each of ``candidates``, Σ_users model(a_k) + [a_k = a] (y − model(a)) / p(a | x).

    ``contexts``, ``actions`` and ``feedback`` are by user, and ``model`` is by action. The logging
    policy p is the uniform mixture of ``candidates``.
    """
    pairs, pair_of_user = np.unique(contexts * len(model) + actions, return_inverse=True)
    pair_contexts, pair_actions = np.divmod(pairs, len(model))
    chosen = decisions.take(pair_contexts, axis=1)[candidates]
    matches = chosen == pair_actions
    weights = np.minimum(1 / matches.mean(axis=0), max_weight)
    residuals = np.bincount(pair_of_user, feedback - model[actions])
    return model[chosen] @ np.bincount(pair_of_user) + matches @ (weights * residuals)
