"""Joke recommenders trained on the Jester ratings (Goldberg, Roeder, Gupta and Perkins 2001)."""

import warnings
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
from scipy.sparse import csc_array
from scipy.spatial.distance import cdist

from aoemf.problems import Problem
from aoemf_book.problems.downloads import PublicFile
from aoemf_book.problems.own_action import sample_candidates

RATINGS = PublicFile(
    "mhahsler/recommenderlab",
    "c737fca94bc58652e750b03a3737ac7d9952f71b",
    "data/Jester5k.rda",
    "9266775e16958212359c777fcb5812dd520f1ca222913af7724c5ed54c4958f1",
)
GAUGE_JOKES = [4, 6, 7, 12, 14, 15, 16, 17, 18, 19]  # Jester shows these ten to every user first


@dataclass(frozen=True)
class Jester:
    """A candidate sees a user's ratings of the gauge jokes, and recommends one of the other 90.

    The contexts are the 1,473 users who rated every joke, and feedback is the user's own rating,
    from -10 to 10. Each of the 1,080 candidates is trained on a sample of the other 3,527 users.
    With ``own_action_count``, that many candidates remain, each as an action of its own.
    """

    own_action_count: int = 0
    ratings: PublicFile = RATINGS
    families: tuple[str, ...] = ("ridge", "low-rank", "clusters")
    training_sizes: tuple[int, ...] = (100, 200, 400, 800, 1600, 3200)
    gauge_counts: tuple[int, ...] = (2, 4, 6, 8, 10)
    capacities: tuple[int, ...] = (1, 2, 4, 8)
    shrinkages: tuple[int, ...] = (1, 10, 100)

    def problem(self) -> Problem:
        return _build_problem(self)


@cache
def _build_problem(config: Jester) -> Problem:
    ratings = _read_ratings(config.ratings)
    is_complete = ~np.isnan(ratings).any(axis=1)
    gauge, jokes = np.nan_to_num(ratings[:, GAUGE_JOKES]), np.delete(ratings, GAUGE_JOKES, axis=1)
    grid = {
        "family": config.families,
        "training_size": config.training_sizes,
        "gauge_count": config.gauge_counts,
        "capacity": config.capacities,
        "shrinkage": config.shrinkages,
    }
    candidates = pd.DataFrame(product(*grid.values()), columns=list(grid))
    rng, decisions = np.random.default_rng(0), []
    for family, size, gauge_count, capacity, shrinkage in candidates.itertuples(index=False):
        training = rng.choice(np.flatnonzero(~is_complete), size, replace=False)
        inputs = gauge[:, rng.permutation(len(GAUGE_JOKES))[:gauge_count]]
        inputs = (inputs - inputs[training].mean(axis=0)) / inputs[training].std()
        features = _compute_features(family, inputs, training, capacity)
        weights, means = _fit_ratings(features[training], jokes[training], shrinkage)
        decisions.append((means + features[is_complete] @ weights).argmax(axis=1))
    contexts = pd.DataFrame(gauge[is_complete]).add_prefix("gauge_")
    actions, rewards = np.column_stack(decisions), jokes[is_complete]
    table = pd.DataFrame(actions)
    if config.own_action_count:
        candidates, actions, table = sample_candidates(candidates, actions, config.own_action_count)
        rewards = np.take_along_axis(rewards, actions, axis=1)
    return Problem(candidates, contexts, table, rewards, noise=return_mean)


def return_mean(mean: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A user always gives the recorded rating."""
    return mean


def _compute_features(
    family: str, inputs: np.ndarray, training: np.ndarray, capacity: int
) -> np.ndarray:
    """Shape (user, feature), from the standardised gauge ratings ``inputs``."""
    if family == "ridge":
        return inputs * capacity / 8
    if family == "low-rank":
        return inputs @ np.linalg.eigh(inputs[training].T @ inputs[training])[1][:, -capacity:]
    centres = inputs[training[: 2 * capacity]]
    return np.eye(len(centres))[cdist(inputs, centres, "sqeuclidean").argmin(axis=1)]


def _fit_ratings(
    features: np.ndarray, ratings: np.ndarray, shrinkage: float
) -> tuple[np.ndarray, np.ndarray]:
    """Ridge weights and each joke's shrunk mean. A missing rating has a residual of zero."""
    is_rated = ~np.isnan(ratings)
    means = np.nansum(ratings, axis=0) / (is_rated.sum(axis=0) + shrinkage)
    residuals = np.where(is_rated, ratings - means, 0)
    gram = features.T @ features + shrinkage * np.eye(features.shape[1])
    return np.linalg.solve(gram, features.T @ residuals), means


def _read_ratings(file: PublicFile) -> np.ndarray:
    """Shape (user, joke), with NaN where there is no rating."""
    import rdata

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Missing constructor for R class")
        matrix = rdata.read_rda(file.fetch())["Jester5k"].data
    entries = csc_array((matrix.x, matrix.i, matrix.p), shape=tuple(matrix.Dim)).tocoo()
    ratings = np.full(entries.shape, np.nan)
    ratings[entries.row, entries.col] = entries.data
    return ratings
