"""Fits the model with a Gaussian likelihood, which serves clicks, ratings and amounts alike."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from aoemf.beliefs.stacked.belief import CandidatePosterior, PairPosterior, StackedBelief
from aoemf.beliefs.stacked.layout import WeightLayout
from aoemf.beliefs.stacked.rows import RowLikelihood
from aoemf.beliefs.stacked.sparse import make_indicator
from aoemf.beliefs.stacked.terms import find_unsampled_candidates
from aoemf.beliefs.stacked.traffic import Traffic


def fit_gaussian(
    layout: WeightLayout, rows: RowLikelihood | None, traffic: Traffic
) -> StackedBelief:
    """Learn the variances, and condition on the totals and on ``rows``, if there are any."""
    observations, prior = layout.observations, layout.prior
    gram, pairs = np.zeros((len(layout.to_design.T),) * 2), _get_prior_pairs(layout)
    if rows:
        gram, pairs = rows.integrate(pairs)
    local_root = _add_totals(layout, gram, pairs) if len(layout.totals_cells) else None
    for _ in range(1 if observations.has_rows.all() else layout.config.iterations):
        prior.update_variances(gram[1:, 1:], gram[0, 1:])
    mean, root = prior.solve_mixture(gram[1:, 1:], gram[0, 1:])
    return StackedBelief(
        layout.space,
        traffic,
        replace(pairs, mean=pairs.mean + pairs.apply(mean)),
        _get_candidates(layout, mean, local_root),
        root,
        layout.unit,
        (rows.noise if rows else 1.0) * observations.variance,
        rows is not None,
        _predict_drift_variance(layout, mean, root),
    )


def _get_prior_pairs(layout: WeightLayout) -> PairPosterior:
    pair_count, policies = len(layout.features.table), layout.space.policies
    actions = make_indicator(
        layout.action_column[policies.pair_action], layout.action_weight_count, np.float32(1)
    )
    return PairPosterior(
        np.full(pair_count, layout.center / layout.unit),
        [
            (slice(layout.features.table.shape[1]), [layout.features.table]),
            (layout.prior.columns["action"], [actions]),
        ],
        np.zeros(pair_count),
        np.ones(pair_count),
        np.zeros(len(policies.contexts)),
    )


def _add_totals(layout: WeightLayout, gram: np.ndarray, pairs: PairPosterior) -> np.ndarray:
    """A cell of totals observes its candidate's metric. One weight of that candidate stands
    for the effects of its pairs and contexts; returns those weights' loadings, by cell."""
    observations, cells, matrix = layout.observations, layout.totals_cells, layout.totals_matrix
    response = observations.mean[cells] / layout.unit - matrix @ pairs.mean
    design = np.column_stack([response, pairs.project(matrix, len(gram) - 1)])
    static = layout.features.table.shape[1] + 1
    changes = layout.expand_over_epochs(
        response, matrix @ layout.features.table, layout.epochs.of_cell[cells]
    )
    design[:, static : changes.shape[1]] += changes[:, static:]
    design += layout.to_design[1 + layout.dense_count + cells]
    context = layout.space.policies.pair_context
    by_context = matrix @ make_indicator(context, len(pairs.context_variance), pairs.coupling)
    variance = matrix.power(2) @ pairs.diagonal + by_context.power(2) @ pairs.context_variance
    is_own = observations.candidate[cells, None] == layout.totals_candidates
    design[:, 1:][:, layout.prior.columns["local"]] = is_own * np.sqrt(variance)[:, None]
    gram += design.T * (layout.unit**2 / observations.noise[cells]) @ design
    return np.sqrt(variance)[is_own.argmax(axis=0)]


def _get_candidates(
    layout: WeightLayout, mean: np.ndarray, local_root: np.ndarray | None
) -> CandidatePosterior:
    columns, variances, count = layout.prior.columns, layout.prior.variances, len(layout.space)

    def select(candidates: np.ndarray, values: np.ndarray) -> csr_array:
        entries = values, (candidates, np.arange(len(candidates)))
        return csr_array(entries, shape=(count, len(candidates)))

    loadings = [(columns[name], values) for name, values in layout.candidate_features.items()]
    loadings.append((columns["intercept"], np.ones((count, 1))))
    own = select(layout.deployed, np.ones(len(layout.deployed)))
    loadings += [(columns["candidate"], own), (columns["outlier"], own)]
    if local_root is not None:
        loadings.append((columns["local"], select(layout.totals_candidates, local_root)))
    is_untried = np.bincount(layout.deployed, minlength=count) == 0
    return CandidatePosterior(
        sum((values @ mean[group] for group, values in loadings), np.zeros(count)),
        loadings,
        is_untried * variances["candidate"],
        (layout.action_column < 0) * variances["action"],
        find_unsampled_candidates(layout.observations, count),
        layout.features.extrapolation
        * ~np.isin(layout.space.policies.pairs, layout.observations.pair),
        np.bincount(layout.totals_candidates, minlength=count) > 0,
    )


def _predict_drift_variance(layout: WeightLayout, mean: np.ndarray, root: np.ndarray) -> float:
    """The mean square of the latest cell's drift, and the variance of one further step."""
    variances, latest = layout.prior.variances, np.zeros(len(mean))
    names = layout.drift_terms.keys() & {"walk", "trend"}
    for name in names:
        latest[layout.prior.columns[name]] = layout.drift_terms[name][0][-1]
    square = (latest @ mean) ** 2 + ((latest @ root) ** 2).sum()
    return layout.unit**2 * (square + sum(variances[name] for name in sorted(names)))
