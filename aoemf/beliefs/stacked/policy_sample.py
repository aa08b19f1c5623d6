"""The main directions in which a sample of the candidates differ, and their neighbourhoods."""

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from aoemf._basis import center_gram, compute_top_eigenpairs, subsample_indices
from aoemf._data.space import Space
from aoemf.beliefs.stacked.config import StackedConfig
from aoemf.beliefs.stacked.scales import MeanMixture
from aoemf.beliefs.stacked.sparse import compute_weighted_gram, make_indicator

CONTEXT_SAMPLE_SIZE = 1500  # contexts on which those are compared
NEIGHBOURHOOD_COUNT = 64


def compute_policy_directions(
    space: Space, members: np.ndarray, decisions: csr_array, config: StackedConfig
) -> dict[str, np.ndarray]:
    """Weights of shape (member, feature), under which the members' decisions are summed:
    "policy" for the principal components, and "vote" for the neighbourhoods."""
    policies, step = space.policies, -(-len(space.contexts) // CONTEXT_SAMPLE_SIZE)
    sampled = policies.get_matrix(members, slice(None, None, step))
    weights = space.weights[policies.pair_context]
    gram = center_gram(compute_weighted_gram(sampled, weights / (space.weights[::step].sum() or 1)))
    by_action = decisions @ make_indicator(policies.pair_action, len(space.actions), weights)
    # Candidates that ignore the context differ only by the effects of their actions.
    if np.isclose((by_action**2).sum(), len(members)):
        return dict.fromkeys(["policy", "vote"], np.empty((len(members), 0)))
    variances, axes = compute_top_eigenpairs(gram, config.policy_rank)
    distance = np.zeros((min(len(members), NEIGHBOURHOOD_COUNT), len(members)))
    for points in axes * variances, space.candidate_features[members]:
        squares = cdist(
            points[subsample_indices(len(points), len(distance))], points, "sqeuclidean"
        )
        distance += squares / (squares.mean() or 1)
    radius = np.quantile(distance, config.neighbour_share, axis=1, keepdims=True) + 1e-9
    kernel = np.exp(-np.minimum((distance / radius) ** 2, 30))
    return {"policy": axes, "vote": kernel.T / kernel.sum(axis=1)}


def build_vote_mixture(directions: np.ndarray, config: StackedConfig) -> MeanMixture:
    """The votes' weights centre on a multiple of one row of ``directions``: a neighbourhood."""
    sizes = config.large_effect * np.geomspace(1 / 8, 4, 7)
    sizes = np.concatenate([sizes, -sizes, [0]])
    means = (sizes[:, None, None] * directions).reshape(
        len(sizes) * len(directions), directions.shape[1]
    )
    return MeanMixture(
        "vote", means, np.repeat((sizes > 0) * np.log(config.positive_vote_odds), len(directions))
    )
