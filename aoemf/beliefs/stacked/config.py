"""The hyperparameters of the default method. The book's chapter on the model explains each."""

from dataclasses import dataclass


@dataclass(frozen=True)
class StackedConfig:
    """A ``*_scale`` is the prior root mean square of a term's standard deviation.

    Scales are multiples of the feedback's effect unit (`get_effect_unit`); zero removes the term.
    """

    effect_scale: float = 0.15  # contexts, pairs, periods, surrogate, historical log
    action_scale: float = 0.25
    interaction_scale: float = 0.07
    policy_scale: float = 0.035  # the mean policy, principal components and neighbourhood votes
    candidate_scale: float = 0.1
    settings_scale: float = 0.07
    extrapolation_scale: float = 0.1
    walk_scale: float = 0.01
    trend_scale: float = 0.022
    change_scale: float = 0.04
    scale_shape: float = 1.0
    candidate_scale_shape: float = 0.5
    trend_scale_shape: float = 2.0
    sparse_scale_shape: float = 0.2  # of the terms that are negligible in most studies
    large_effect: float = 0.2  # the typical size of a neighbourhood's vote, and of an outlier
    outlier_probability: float = 0.03
    positive_vote_odds: float = 4.0
    label_scale_factor: float = 40.0  # from effect units to logits
    extrapolation_power: int = 4
    settings_lengthscale: float = 0.7
    neighbour_share: float = 0.08
    policy_rank: int = 40
    feature_rank: int = 20
    epoch_trials: int = 5
    iterations: int = 2
    target_count: int = 32
    option_count: int = 16
    contender_count: int = 48
    server_count: int = 12
    arrivals_per_user: int = 10
    random_share: float = 0.05
