"""Chooses the likelihood, and fits the model."""

import numpy as np

from aoemf._data.observations import Counts, Observations
from aoemf._data.space import Space
from aoemf.beliefs.stacked.belief import StackedBelief
from aoemf.beliefs.stacked.config import StackedConfig
from aoemf.beliefs.stacked.features import SHARE_OFFSET, PairFeatures
from aoemf.beliefs.stacked.gaussian import fit_gaussian
from aoemf.beliefs.stacked.labels import fit_labels, has_label_structure
from aoemf.beliefs.stacked.layout import WeightLayout
from aoemf.beliefs.stacked.rows import RowLikelihood
from aoemf.beliefs.stacked.traffic import Traffic
from aoemf.surrogates import Surrogate

FOLD_COUNT = 3


def fit_stacked(
    space: Space,
    observations: Observations,
    traffic: Traffic,
    surrogate: Surrogate | None,
    declares_labels: bool,
    config: StackedConfig,
) -> StackedBelief:
    """Fit the hierarchical model. It draws no random numbers.

    Args:
        space: The candidates, contexts and decisions.
        observations: All feedback so far. Only the label model can be fitted to none.
        traffic: The distribution of contexts.
        surrogate: If given, its cross-fitted prediction is one more feature of each pair.
        declares_labels: Whether each context is known to have one correct action.
        config: The hyperparameters.
    """
    features = space.get_derived(PairFeatures, config)
    counts = observations.count_by_pair(space.shape[1])
    # Totals do not say which answers were correct, so they need the Gaussian likelihood.
    has_labels = observations.has_rows.all() and (
        declares_labels or (observations.binary and has_label_structure(counts))
    )
    if surrogate is not None and len(counts.users):
        predicted = cross_fit(space, surrogate, counts)
        if has_labels:
            predicted = np.log(predicted.clip(0, 1) + SHARE_OFFSET)
        features = features.add_prediction(predicted, config.effect_scale)
    if has_labels:
        return fit_labels(space, counts, observations, features, traffic, config)
    layout = WeightLayout(space, observations, features, traffic, config)
    return fit_gaussian(layout, RowLikelihood(layout) if len(counts.users) else None, traffic)


def cross_fit(space: Space, surrogate: Surrogate, counts: Counts) -> np.ndarray:
    """Shape (context, action): each context's prediction from a fit that saw none of its users."""
    fold = np.random.default_rng(0).permutation(len(space.contexts)) % FOLD_COUNT
    predicted = np.full(space.shape, counts.total.sum() / counts.users.sum(), np.float32)
    for held_out in np.unique(fold):
        if (is_training := fold[counts.context] != held_out).any():
            training = Counts(*(column[is_training] for column in counts))
            contexts = np.flatnonzero(fold == held_out)
            predicted[contexts] = surrogate.feedback(space, training, contexts).mean
    return predicted
