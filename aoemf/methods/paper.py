"""AOE-MF and its baselines (Kleinegesse et al., 2021).

Algorithm 1, by line:

    1, 2, 10, 11   `Study.ask` and `Study.tell`: the initial design, the budget and the data
    3, 4           `fit_aoe`: fit the surrogate, and compute Eq. 3 for every candidate
    5, 6           `fit_aoe_mf`: fit Eq. 7's GP, with Eq. 3 as its prior mean
    7              `evaluate_entropy_search`: the acquisition at every fidelity
    8, 9           `select_fidelity_and_candidate`: Eqs. 8 and 9
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from aoemf._data.space import Space
from aoemf._paper_config import CONFIG
from aoemf.acquisitions.entropy_search import entropy_search
from aoemf.acquisitions.expected_improvement import expected_improvement
from aoemf.beliefs import Belief
from aoemf.beliefs.gp import CellObservations, PriorMeanGP
from aoemf.beliefs.low_rank import (
    LowRankBelief,
    build_belief_from_cell_means,
    build_belief_from_feedback,
)
from aoemf.beliefs.sampling import select_candidate_set
from aoemf.methods import AcquisitionContext, Method, StudyData
from aoemf.surrogates.ridge import Ridge


def fit_aoe(data: StudyData) -> LowRankBelief:
    """Lines 3 and 4: return Eq. 3 under the surrogate, which is AOE's belief."""
    space, surrogate = data.space, data.surrogate
    assert surrogate is not None
    if not data.observations.has_rows.any():
        raise ValueError(
            "This method fits a surrogate, so it needs rows of users, not only totals."
        )
    counts = data.observations.count_by_pair(len(space.actions))
    feedback = surrogate.feedback(space, counts, np.arange(len(space.contexts)))
    return build_belief_from_feedback(space, feedback)


def fit_aoe_mf(data: StudyData) -> PriorMeanGP:
    """Lines 5 and 6: return the GP of Eqs. 6 and 7. Offline scores can replace the surrogate."""
    scores = data.space.offline_scores
    if data.surrogate is None and scores is not None:
        prior_mean = data.goal(scores)
    else:
        prior_mean = data.get_belief(fit_aoe).mean
    return _fit_gp(data, prior_mean, len(data.cell_sizes))


def evaluate_entropy_search(data: StudyData, context: AcquisitionContext) -> np.ndarray:
    """Line 7: return the information about the best candidate, by (fidelity, candidate)."""
    belief, noise = data.get_belief(fit_aoe_mf), data.observations.variance / data.cell_sizes
    weights = context.eligible.astype(float)
    representers = select_candidate_set(belief, weights, CONFIG.representer_count, context.rng)
    return entropy_search(belief, representers, noise, context.rng)


def fit_bo(data: StudyData) -> PriorMeanGP:
    """Return the GP of Eq. 5, whose prior mean is zero."""
    return _fit_gp(data, np.zeros(len(data.space)))


def fit_centred_bo(data: StudyData) -> PriorMeanGP:
    """Return the GP whose prior mean is the average cell mean."""
    average = data.observations.mean[data.observations.is_trial_cell].mean()
    return _fit_gp(data, np.full(len(data.space), average))


def fit_cell_means(data: StudyData) -> LowRankBelief:
    """Return Eq. 2 for each deployed candidate, which is the random baseline's belief."""
    return build_belief_from_cell_means(data.space, data.observations)


def evaluate_improvement(
    fits: list[Callable[[StudyData], Belief]], data: StudyData, context: AcquisitionContext
) -> np.ndarray:
    """Return each candidate's smallest expected improvement under the beliefs of ``fits``."""
    return np.min([expected_improvement(data.get_belief(f), data.deployed) for f in fits], axis=0)


def evaluate_constant(data: StudyData, context: AcquisitionContext) -> np.ndarray:
    """Return a tie among all candidates, which `Study` breaks at random."""
    return np.zeros(len(data.space))


def _fit_gp(data: StudyData, prior_mean: np.ndarray, fidelity_count: int = 1) -> PriorMeanGP:
    observations, cells = data.observations, data.observations.is_trial_cell
    # A cell's fidelity is the configured size nearest to its users, on a log scale.
    ratios = observations.users[cells, None] / data.cell_sizes[-fidelity_count:]
    cell_observations = CellObservations(
        observations.candidate[cells],
        np.abs(np.log(ratios)).argmin(axis=1),
        observations.mean[cells],
        observations.noise[cells],
    )
    return PriorMeanGP(data.space.candidate_features, prior_mean, cell_observations, fidelity_count)


def _make_aoe_surrogate(space: Space) -> Ridge:
    return Ridge(has_uncertainty=True, pooled_noise=True)


def _make_prior_mean_surrogate(space: Space) -> Ridge | None:
    return Ridge(pooled_noise=True) if space.offline_scores is None else None


_AOE = partial(
    Method, default_surrogate=_make_aoe_surrogate, surrogate_belief=fit_aoe, needs_uncertainty=True
)
_AOE_MF = partial(Method, default_surrogate=_make_prior_mean_surrogate, surrogate_belief=fit_aoe)
METHODS = {
    method.name: method
    for method in [
        _AOE_MF("aoe-mf-pm", fit_aoe_mf, evaluate_entropy_search),
        _AOE_MF("aoe-mf-pm-ei", fit_aoe_mf, partial(evaluate_improvement, [fit_aoe_mf])),
        _AOE("aoe-mf-ucb", fit_bo, partial(evaluate_improvement, [fit_bo, fit_aoe])),
        _AOE("aoe", fit_aoe, partial(evaluate_improvement, [fit_aoe])),
        Method("bo", fit_bo, partial(evaluate_improvement, [fit_bo])),
        Method("bo-centred", fit_centred_bo, partial(evaluate_improvement, [fit_centred_bo])),
        Method("random", fit_cell_means, evaluate_constant),
    ]
}
