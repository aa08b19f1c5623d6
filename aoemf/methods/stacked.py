"""The default method: the hierarchical belief, with the knowledge gradient or a targeted design."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from aoemf._data.space import Space
from aoemf.acquisitions.knowledge_gradient import compute_knowledge_gradient
from aoemf.acquisitions.targeted import TargetedDesign, select_contenders
from aoemf.beliefs import FeedbackBelief
from aoemf.beliefs.sampling import sample_by_improvement_probability, select_candidate_set
from aoemf.beliefs.stacked.belief import StackedBelief
from aoemf.beliefs.stacked.config import StackedConfig
from aoemf.beliefs.stacked.fit import fit_stacked
from aoemf.methods import AcquisitionContext, Allocation, Method, StudyData

Fit = Callable[[StudyData], FeedbackBelief]


def make_stacked(config: StackedConfig, name: str = "stacked") -> Method:
    """Return the default method under the hyperparameters ``config``."""
    fit = partial(_fit_belief, config)
    return Method(
        name,
        fit,
        partial(_evaluate_acquisition, config, fit),
        _get_no_surrogate,
        supports_warm_start=True,
        allocate=partial(_allocate_users, config, fit),
        config=config,
    )


def _fit_belief(config: StackedConfig, data: StudyData) -> StackedBelief:
    declares_labels = data.feedback_model == "label"
    return fit_stacked(
        data.space, data.observations, data.traffic, data.surrogate, declares_labels, config
    )


def _get_no_surrogate(space: Space) -> None:
    """The model has its own smooth terms; a surrogate is an optional further feature."""


def _evaluate_acquisition(
    config: StackedConfig, fit: Fit, data: StudyData, request: AcquisitionContext
) -> np.ndarray:
    belief, weights, rng = data.get_belief(fit), data.space.deduplicated_weights, request.rng
    count = config.target_count
    targets = select_candidate_set(belief, weights * request.eligible, count, rng, 3 * count)
    # A candidate that cannot win may still be the most informative.
    weights = weights * request.allowed
    count = min(config.option_count // 4, int(np.count_nonzero(weights)))
    others = rng.choice(len(weights), count, replace=False, p=weights / weights.sum())
    options = np.union1d(targets[request.allowed[targets]][: config.option_count - count], others)
    gains = np.zeros((len(data.cell_sizes), len(data.space)))
    gains[:, options] = compute_knowledge_gradient(
        belief, options, targets, data.cell_sizes, request.pending
    )
    return gains


def _allocate_users(
    config: StackedConfig, fit: Fit, data: StudyData, request: AcquisitionContext, users: int
) -> Allocation:
    space, policies, rng = data.space, data.space.policies, request.rng
    weights, has_labels = space.deduplicated_weights, data.feedback_model == "label"
    # No quota takes longer to fill than this many arrivals, so a rare context cannot stall a trial.
    arrivals = config.arrivals_per_user * max(users, len(space.contexts))
    traffic = data.traffic.weights
    capacity = (traffic * arrivals).astype(int)
    if has_labels:  # a label is known after a correct answer, or once all others were incorrect
        logged = data.observations.count_by_pair(len(space.actions))
        excluded = np.where(logged.total > 0, len(space.actions), 1)
        excluded_count = np.bincount(logged.context, excluded, len(traffic))
        capacity = (traffic > 0) * (excluded_count < len(space.actions) - 1) * 1
    if not (has_labels or len(data.observations.users)):
        context = _sample_contexts(traffic, capacity, users, rng)
        weights = weights * request.allowed
        initial = rng.choice(len(space), config.option_count, p=weights / weights.sum())
        return _pool_users(context, rng.choice(initial, len(context)))

    belief = data.get_belief(fit)
    rows = sample_by_improvement_probability(belief, weights * request.eligible, rng)
    rows = select_contenders(belief, rows[: 4 * config.target_count], config.contender_count)
    if not request.allowed[rows].any():
        rows = np.append(
            rows, sample_by_improvement_probability(belief, weights * request.allowed, rng)[0]
        )
    posterior, is_server = belief.get_shortlist(rows), request.allowed[rows]
    if not has_labels:  # live traffic is split among a few candidates only
        is_server &= is_server.cumsum() <= config.server_count
    design = TargetedDesign(belief, rows, posterior, is_server, request.eligible[rows], rng)
    context = policies.pair_context[design.pair]
    for pending in request.pending_allocations:
        action = policies.get_actions(pending.candidate, pending.context)
        columns = policies.find_columns(pending.context * len(space.actions) + action)
        counts = np.bincount(columns, pending.users, len(policies.pairs))[design.pair]
        design.condition(np.flatnonzero(counts), counts[counts > 0])
        if has_labels:
            capacity[pending.context] = 0
    if has_labels and not capacity[context[design.is_disputed]].any():
        return _pool_users(*np.empty((2, 0), int))
    # A random share of the users keeps the metric's level from being an extrapolation.
    counts = design.allocate(users - round(config.random_share * users), context, capacity)
    if not counts.any():
        return _pool_users(*np.empty((2, 0), int))
    uncertain = np.flatnonzero(design.is_uncertain)
    pair_traffic = posterior.matrix.sum(axis=0)[design.pair[uncertain]]
    sampled = uncertain[
        _sample_contexts(pair_traffic, capacity, users - counts.sum(), rng, context[uncertain])
    ]
    chosen = np.append(np.repeat(np.arange(len(counts)), counts), sampled)
    return _pool_users(context[chosen], rows[design.row[chosen]])


def _sample_contexts(
    weights: np.ndarray,
    capacity: np.ndarray,
    count: int,
    rng: np.random.Generator,
    context: np.ndarray | None = None,
) -> np.ndarray:
    """Up to ``count`` indices drawn by ``weights``, with no context above its ``capacity``."""
    context = np.arange(len(weights)) if context is None else context
    weights = weights * (capacity[context] > 0).astype(float)
    if not weights.any():
        return np.empty(0, int)
    drawn = rng.choice(len(weights), 4 * count, p=weights / weights.sum())
    rank = pd.Series(drawn).groupby(context[drawn]).cumcount().to_numpy()
    return drawn[rank < capacity[context[drawn]]][:count]


def _pool_users(context: np.ndarray, candidate: np.ndarray) -> Allocation:
    distinct, users = np.unique(np.array([context, candidate]), axis=1, return_counts=True)
    return Allocation(distinct[0], distinct[1], users)


METHODS = {"stacked": make_stacked(StackedConfig())}
