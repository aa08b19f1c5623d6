"""Features of (context, action) pairs and of candidates. None of them depends on feedback."""

from copy import copy

import numpy as np

from aoemf._basis import (
    build_context_basis,
    build_matern_basis,
    compute_top_eigenpairs,
    subsample_indices,
)
from aoemf._data.space import Space
from aoemf.beliefs.stacked.config import StackedConfig
from aoemf.beliefs.stacked.policy_sample import build_vote_mixture, compute_policy_directions
from aoemf.beliefs.stacked.sparse import make_indicator

POLICY_SAMPLE_SIZE = 256  # candidates that represent all of them
CHANGING_GROUPS = ["mean_policy", "interaction", "vote"]
MIN_VARIANCE = 1e-7
SHARE_OFFSET = 0.02  # keeps the logarithm of a probability finite


class PairFeatures:
    """The features of pairs. All groups but the context's are centred within each context.

    Attributes:
        table: Shape (pair, feature), for the pairs that some candidate takes.
        groups: Each group's number of features and prior scale, in the table's order.
        mean_policy: Shape (pair,): the probability of the action under a random candidate.
        extrapolation: Shape (pair,): large for the decisions that few candidates share.
        change_columns: The features whose weights may change over time.
    """

    def __init__(self, space: Space, config: StackedConfig) -> None:
        policies = self._policies = space.policies
        context, action = policies.pair_context, policies.pair_action
        members = space.distinct[subsample_indices(len(space.distinct), POLICY_SAMPLE_SIZE)]
        decisions = policies.get_matrix(members)
        self.mean_policy = np.ones(len(members)) @ decisions / len(members)
        self.extrapolation = (
            config.extrapolation_scale * (1 - self.mean_policy) ** config.extrapolation_power
        )
        self._traffic = space.weights[context] * self.mean_policy
        self._average = make_indicator(context, len(space.contexts), self.mean_policy).T.tocsr()
        self._inputs = space.get_derived(build_context_basis).astype(np.float32)

        directions = compute_policy_directions(space, members, decisions, config)
        votes = decisions.T @ np.hstack(list(directions.values())).astype(np.float32)
        policy_count = directions["policy"].shape[1]
        self._interaction_weights = self._select_interactions(
            votes[:, :policy_count], config.feature_rank
        )
        local = np.log1p(votes[:, policy_count:] / SHARE_OFFSET)
        # A vote also tells of its context's level, so it is centred over all actions equally.
        vote_center = make_indicator(context, len(space.contexts)).T @ local / len(space.actions)
        vote_center += self._traffic @ local - space.weights @ vote_center
        centered = local - vote_center[context]
        values, axes = compute_top_eigenpairs(
            centered.T * self._traffic @ centered, config.feature_rank // 2
        )
        votes = np.hstack([votes[:, :policy_count], local @ axes], dtype=np.float32)
        shares = _expand_share(self.mean_policy)
        table = np.hstack([shares, self._compute_interactions(context, action), votes], dtype="f4")
        self._center = (self._average @ table).astype(np.float32)
        self._center[:, table.shape[1] - len(values) :] = vote_center @ axes
        table -= self._center[context]
        levels = [self._inputs, self._center[:, : shares.shape[1]]]
        self._levels = np.hstack([_orthogonalize(part, space.weights, 8) for part in levels])
        self._levels = self._levels.astype(np.float32)

        split = config.policy_rank // 4
        groups = {
            "mean_policy": (2, config.policy_scale),
            "smooth_mean_policy": (shares.shape[1] - 2, config.policy_scale),
            "interaction": (self._interaction_weights.shape[-1], config.interaction_scale),
            "leading_policy": (min(split, policy_count), config.policy_scale),
            "trailing_policy": (max(policy_count - split, 0), config.policy_scale),
            "vote": (len(values), config.policy_scale),
            "context_features": (self._levels.shape[1], config.effect_scale),
        }
        self._prediction: np.ndarray | None = None
        self._vote_count = votes.shape[1]
        self._normalize_groups(np.hstack([table, self._levels[context]]), groups, axes, config)

    def _normalize_groups(
        self,
        table: np.ndarray,
        groups: dict[str, tuple[int, float]],
        axes: np.ndarray,
        config: StackedConfig,
    ) -> None:
        """Drop constant features, and scale each group to add a variance of one to a typical user.

        ``axes`` maps the neighbourhoods' log votes to the features of the group "vote".
        """
        variances = np.einsum("p,pk,pk->k", self._traffic.astype(np.float32), table, table)
        group = np.repeat(np.arange(len(groups)), [size for size, _ in groups.values()])
        is_used = np.array([scale > 0 for _, scale in groups.values()])[group]
        self._kept = np.flatnonzero(is_used & (variances > MIN_VARIANCE))
        group = group[self._kept]
        self._norms = np.sqrt(np.bincount(group, variances[self._kept])[group]).astype(np.float32)
        self.table = table.take(self._kept, axis=1)
        self.table /= self._norms
        sizes = np.bincount(group, minlength=len(groups))
        self.groups = {
            name: (sizes[i], scale) for i, (name, (_, scale)) in enumerate(groups.items())
        }
        is_vote = group == list(groups).index("vote")
        kept = self._kept[is_vote] - (table.shape[1] - self._levels.shape[1] - axes.shape[1])
        norms = np.sqrt(axes[:, kept] ** 2 @ variances[self._kept[is_vote]])[:, None]
        self.mixture = build_vote_mixture(
            axes[:, kept] * self._norms[is_vote] / (norms + 1e-9), config
        )
        self.change_columns = np.flatnonzero(
            np.isin(np.array(list(groups))[group], CHANGING_GROUPS)
        )

    def get_rows(self, context: np.ndarray, action: np.ndarray) -> np.ndarray:
        """Shape (len(context), feature), for any pairs. Action -1 is an unspecified other one."""
        columns = self._policies.find_columns(context * len(self._policies.actions) + action)
        rows = self.table[columns]
        if (is_untaken := (columns < 0) | (action < 0)).any():
            context, action = context[is_untaken], action[is_untaken]
            parts = [
                _expand_share(np.zeros(len(context))),
                self._compute_interactions(context, action) * (action >= 0)[:, None],
                np.zeros((len(context), self._vote_count)),
            ]
            untaken = np.hstack([np.hstack(parts) - self._center[context], self._levels[context]])
            untaken = untaken[:, self._kept] / self._norms
            if self._prediction is not None:
                untaken = np.hstack([untaken, self._prediction[context, action]])
            rows[is_untaken] = untaken
        return rows

    def add_prediction(self, predicted: np.ndarray, scale: float) -> "PairFeatures":
        """A copy with two more features from ``predicted``, of shape (context, action): its
        average in each context, and the difference from that."""
        context, action = self._policies.pair_context, self._policies.pair_action
        average = (self._average @ predicted[context, action])[:, None]
        predicted = np.column_stack([predicted, predicted.min(axis=1)])  # for action -1
        level = np.broadcast_to(average - self._traffic @ average[context], predicted.shape)
        values = np.dstack([predicted - average, level])
        values /= np.sqrt(self._traffic @ values[context, action] ** 2 + MIN_VARIANCE**2)
        extended = copy(self)
        extended._prediction = values
        extended.table = np.hstack([self.table, values[context, action]], dtype=np.float32)
        extended.groups = self.groups | {"surrogate": (2, scale)}
        return extended

    def _select_interactions(self, votes: np.ndarray, rank: int) -> np.ndarray:
        """Shape (action, input, feature): the products of an input and an action's indicator,
        reduced to the combinations along which the candidates differ most."""
        context, action = self._policies.pair_context, self._policies.pair_action
        weights = np.bincount(context, self._traffic)
        overlap = np.zeros((len(self._policies.actions), self._inputs.shape[1], votes.shape[1]))
        for index, rows in _group_indices(action):
            inputs = self._inputs[context[rows]] * weights[context[rows], None]
            overlap[index] = inputs.T.astype(np.float32) @ votes[rows]
        flat = overlap.reshape(overlap.shape[0] * overlap.shape[1], -1)
        values, axes = compute_top_eigenpairs(flat.T @ flat, rank)
        return (overlap @ (axes / np.sqrt(values))).astype(np.float32)

    def _compute_interactions(self, context: np.ndarray, action: np.ndarray) -> np.ndarray:
        features = np.empty((len(context), self._interaction_weights.shape[-1]), np.float32)
        for index, rows in _group_indices(action):
            features[rows] = self._inputs[context[rows]] @ self._interaction_weights[index]
        return features


def build_candidate_features(space: Space, config: StackedConfig) -> dict[str, np.ndarray]:
    """Smooth functions of the candidates' settings, and their offline scores.

    Each group's variances over the candidates sum to one.
    """
    features, rank = space.candidate_features, config.feature_rank
    parts = {
        "candidate_features": build_matern_basis(
            features, 3 * rank // 2, config.settings_lengthscale, landmarks_per_rank=2
        )
    }
    if space.offline_scores is not None:
        scores = space.offline_scores[:, None]
        parts["offline_score"] = (scores - scores.mean()) / (np.ptp(scores) or np.inf)
    return {
        name: values / np.sqrt(variance)
        for name, values in parts.items()
        if (variance := values.var(axis=0).sum()) > MIN_VARIANCE
    }


def _expand_share(share: np.ndarray) -> np.ndarray:
    """The mean policy, its logarithm, and radial basis functions of its logit."""
    logit = np.log((share + 0.01) / (1.01 - share))
    bumps = np.exp(-((logit[:, None] - np.linspace(-4.5, 4.5, 6)) ** 2) / 4)
    return np.column_stack([share, np.log(share + SHARE_OFFSET) / 3, bumps])


def _orthogonalize(values: np.ndarray, weights: np.ndarray, rank: int) -> np.ndarray:
    """The leading principal components, half whitened so that the minor ones keep some prior."""
    centered = values - weights @ values
    variances, axes = compute_top_eigenpairs(centered.T * weights @ centered, rank)
    return centered @ (axes / variances**0.25)


def _group_indices(keys: np.ndarray) -> list[tuple[int, np.ndarray]]:
    order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    return list(zip(distinct, np.split(order, starts[1:]), strict=True))
