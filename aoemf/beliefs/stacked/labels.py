"""Fits the model with a softmax likelihood, where each context has one correct action."""

import numpy as np
from scipy.linalg import block_diag
from scipy.sparse import csr_array

from aoemf._data.observations import Counts, Observations
from aoemf._data.space import Space
from aoemf.beliefs.stacked.belief import CandidatePosterior, PairPosterior, StackedBelief
from aoemf.beliefs.stacked.config import StackedConfig
from aoemf.beliefs.stacked.features import SHARE_OFFSET, PairFeatures
from aoemf.beliefs.stacked.scales import ScalePrior, WeightPrior
from aoemf.beliefs.stacked.sparse import make_indicator
from aoemf.beliefs.stacked.traffic import Traffic

MAX_NEWTON_STEPS, NEWTON_TOLERANCE = 30, 0.05  # the tolerance is in nats
MIN_CONSISTENT_CONTEXTS = 10  # for each of the two signs that feedback is a label
MAX_ACTION_WEIGHTS = 16
MIN_LOGIT = -60.0


def has_label_structure(counts: Counts) -> bool:
    """Whether binary feedback has shown one fixed correct action per context, without exception."""
    positives = np.bincount(counts.context, counts.total)[counts.context]
    negatives = counts.users - counts.total
    is_contradiction = (counts.total > 0) & ((negatives > 0) | (counts.total < positives))
    repeated, rejected = counts.total > 1, (positives > 0) & (negatives > 0)
    evidence = min(np.count_nonzero(repeated), np.count_nonzero(rejected))
    return not is_contradiction.any() and bool(evidence >= MIN_CONSISTENT_CONTEXTS)


class _Classes:
    """Each context's pairs, and then one class for every other answer, as rows of a softmax."""

    def __init__(
        self, features: np.ndarray, offset: np.ndarray, context: np.ndarray, is_possible: np.ndarray
    ) -> None:
        self.features, self.offset, self.is_possible = features, offset, is_possible
        is_first = np.diff(context, prepend=-1) > 0
        self.starts, self.context = np.flatnonzero(is_first), is_first.cumsum() - 1

    def compute_probabilities(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """Each class's probability before and after the feedback, and the log likelihood."""
        logits = self.offset + self.features @ weights.astype(np.float32)
        odds = np.exp(
            np.maximum(logits - np.maximum.reduceat(logits, self.starts)[self.context], MIN_LOGIT)
        )
        possible = odds * self.is_possible
        total, possible_total = (
            np.add.reduceat(odds, self.starts),
            np.add.reduceat(possible, self.starts),
        )
        return (
            odds / total[self.context],
            possible / possible_total[self.context],
            np.log(possible_total / total).sum(),
        )

    def average_features(self, probabilities: np.ndarray) -> np.ndarray:
        """Shape (context, feature)."""
        index = np.arange(len(probabilities)), np.append(self.starts, len(probabilities))
        return csr_array((probabilities.astype(np.float32), *index)) @ self.features


def fit_labels(
    space: Space,
    counts: Counts,
    observations: Observations,
    features: PairFeatures,
    traffic: Traffic,
    config: StackedConfig,
) -> StackedBelief:
    """The Laplace approximation to the weights' posterior, and the labels' posterior given them."""
    policies, (context_count, action_count) = space.policies, space.shape
    contexts, pair_count = np.arange(context_count), len(policies.pairs)
    is_complete = np.bincount(policies.pair_context) == action_count
    context = np.concatenate([policies.pair_context, contexts])
    action = np.concatenate([policies.pair_action, np.full(context_count, -1)])
    usage = np.bincount(policies.pair_action, features.mean_policy, action_count)
    frequent = np.argsort(-usage, kind="stable")[:MAX_ACTION_WEIGHTS]
    table = np.vstack([features.table, features.get_rows(contexts, action[pair_count:])])
    table = np.hstack([table, action[:, None] == np.append(frequent, -1)], dtype=np.float32)
    offset = np.log(np.append(features.mean_policy, np.zeros(context_count)) + SHARE_OFFSET)
    # Where the pairs cover every action, another answer explains only that all were incorrect.
    offset[pair_count:][is_complete] = MIN_LOGIT

    columns = policies.find_columns(counts.context * action_count + counts.action)
    is_positive = counts.total > 0
    is_possible = ~np.isin(context, counts.context[is_positive])
    is_possible[columns[columns >= 0]] = False
    is_possible[np.where(columns < 0, pair_count + counts.context, columns)[is_positive]] = True
    is_possible[pair_count:] &= ~is_complete | (np.bincount(context, is_possible) == 1)
    groups = features.groups | {
        "action": (len(frequent), config.effect_scale),
        "other": (1, config.effect_scale),
    }
    prior = WeightPrior(
        {
            name: (size, ScalePrior(config.label_scale_factor * scale, config.scale_shape))
            for name, (size, scale) in groups.items()
        },
        features.mixture._replace(means=config.label_scale_factor * features.mixture.means),
    )
    order = np.argsort(context, kind="stable")
    rows = order[np.isin(context[order], counts.context)]
    observed = _Classes(table[rows], offset[rows], context[rows], is_possible[rows])
    weights, root = _maximize_posterior(observed, prior, config)

    classes = _Classes(table[order], offset[order], context[order], is_possible[order])
    before, probabilities = np.empty((2, len(order)))
    before[order], ordered, _ = classes.compute_probabilities(weights)
    probabilities[order] = ordered
    before, mean = before[:pair_count], probabilities[:pair_count]
    is_open = np.bincount(context, is_possible)[policies.pair_context] > 1
    uncertain = (mean * is_open).astype(np.float32)
    # The softmax's Jacobian, diag(p) − pp', is also the covariance of the label's indicator.
    loadings = [
        [make_indicator(np.arange(pair_count), len(table), uncertain), table],
        [
            make_indicator(policies.pair_context, context_count, -uncertain),
            classes.average_features(ordered),
        ],
    ]
    # Chosen contexts are unlike the others, so one more weight, which the data cannot inform,
    # scales the logits of the contexts whose label is unknown.
    log_probabilities = np.log(probabilities + 1e-300)
    entropy = np.bincount(context, -probabilities * log_probabilities)[policies.pair_context]
    sharpening = uncertain * (log_probabilities[:pair_count] + entropy)
    targeted_share = observations.users @ observations.is_targeted / (observations.users.sum() or 1)
    root = block_diag(root, 2 * config.large_effect * targeted_share)
    pairs = PairPosterior(
        mean,
        [(slice(-1), factors) for factors in loadings] + [(slice(-1, None), [sharpening[:, None]])],
        uncertain,
        uncertain,
        -np.ones(context_count),
    )
    candidates = _estimate_own_errors(
        space, traffic, config.label_scale_factor * features.extrapolation, before, mean
    )
    return StackedBelief(
        space, traffic, pairs, candidates, root, unit=1.0, noise=0.0, has_rows=True
    )


def _estimate_own_errors(
    space: Space, traffic: Traffic, loading: np.ndarray, before: np.ndarray, after: np.ndarray
) -> CandidatePosterior:
    """Each candidate shifts the logits of its pairs by ``loading`` times its own standard normal.

    One Newton step estimates that normal, from the probabilities ``before`` and ``after`` the
    feedback.
    """
    slope = loading * after * (1 - after)
    curvature = loading * (loading * before * (1 - before) - slope)
    weights = traffic.weights[space.policies.pair_context]
    values = np.column_stack([weights * slope, loading * (after - before), curvature.clip(0)])
    sums = space.policies.multiply(space.distinct, values.astype(np.float32))
    deviation, score, information = sums[space.policy_group].T
    zeros = np.zeros(len(space))
    return CandidatePosterior(
        deviation * score / (1 + information),
        [],
        zeros,
        np.zeros(len(space.actions)),
        1 / (1 + information),
        slope,
        zeros > 0,
    )


def _maximize_posterior(
    classes: _Classes, prior: WeightPrior, config: StackedConfig
) -> tuple[np.ndarray, np.ndarray]:
    """Damped Newton steps, between which the variances are updated. Returns the mode and a root."""
    weights = np.zeros(classes.features.shape[1])
    if not len(classes.offset):
        return prior.solve_mixture(np.diag(weights), weights)
    updates_left = config.iterations
    before, after, log_likelihood = classes.compute_probabilities(weights)
    for _ in range(MAX_NEWTON_STEPS):
        means = classes.average_features(before), classes.average_features(after)
        hessian = classes.features.T * (before - after).astype(np.float32) @ classes.features
        hessian += means[1].T @ means[1] - means[0].T @ means[0]
        # An incorrect answer's likelihood is not log-concave.
        values, axes = np.linalg.eigh(hessian.astype(float))
        gram = axes * np.maximum(values, 0) @ axes.T
        moment = (means[1] - means[0]).sum(axis=0) + gram @ weights
        target, root = prior.solve(gram, moment)
        gain = (target - weights) @ gram @ (target - weights) / 2 + prior.compute_penalty(
            target - weights
        )
        if updates_left and gain < 40 * NEWTON_TOLERANCE:
            prior.update_variances(gram, moment)
            target, updates_left = prior.solve(gram, moment)[0], updates_left - 1
        elif gain < NEWTON_TOLERANCE:
            return prior.solve_mixture(gram, moment)
        objective = log_likelihood - prior.compute_penalty(weights - prior.center)
        for fraction in 0.5 ** np.arange(12):
            proposal = weights + fraction * (target - weights)
            before, after, log_likelihood = classes.compute_probabilities(proposal)
            if (
                log_likelihood - prior.compute_penalty(proposal - prior.center)
                > objective - NEWTON_TOLERANCE
            ):
                break
        weights = proposal
    return weights, root
