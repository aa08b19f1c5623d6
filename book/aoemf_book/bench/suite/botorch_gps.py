"""BoTorch's GPs with known noise and qLogNEI, as beliefs and acquisition functions.

BoTorch is imported on use, so that the book reads these baselines' results without it.
"""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from aoemf.acquisitions.expected_improvement import expected_improvement
from aoemf.beliefs.low_rank import LowRankBelief
from aoemf.methods import FIT_STREAM, AcquisitionContext, StudyData
from aoemf.methods.paper import fit_aoe

SHORTLIST_SIZE = 256  # candidates that analytic expected improvement passes on to qLogNEI
SAMPLE_COUNT = 256
OFFLINE_BEST, OFFLINE_RANDOM = 16, 48
BATCH_SIZE = 500


@dataclass(frozen=True, eq=False)
class Fitted(LowRankBelief):
    """The marginals of a BoTorch model: all that a recommendation needs."""

    model: Any


def fit_single_task(data: StudyData) -> Fitted:
    import torch
    from botorch.models import SingleTaskGP

    with warnings.catch_warnings(action="ignore"):  # it warns of one cell, or of equal means
        model = SingleTaskGP(*map(torch.tensor, _get_online_data(data)))
    return fit(model, data, data.space.candidate_features)


def fit_multi_task(data: StudyData) -> Fitted:
    """The surrogate's Eq. 3 is a second task, as in Letham and Bakshy (2019)."""
    import torch
    from botorch.models import MultiTaskGP

    settings, scores = data.space.candidate_features, data.get_belief(fit_aoe).mean
    random = data.rng(FIT_STREAM).permutation(len(scores))[:OFFLINE_RANDOM]
    distinct = data.space.distinct
    best = distinct[np.argsort(-scores[distinct])[:OFFLINE_BEST]]
    rows = np.unique([*data.deployed, *best, *random])
    inputs, means, noise = _get_online_data(data)
    # The scores are exact but rough. Half the squared step to a neighbour serves as their noise.
    neighbour = KDTree(settings).query(settings[rows], [2])[1][:, 0]
    roughness = np.mean((scores[rows] - scores[neighbour]) ** 2) / 2 + 0.01 * noise.mean()
    offline = scores[rows] - scores[data.deployed].mean() + means.mean()
    tasks = np.repeat([0.0, 1.0], [len(inputs), len(rows)])
    model = MultiTaskGP(
        torch.tensor(np.column_stack([np.vstack([inputs, settings[rows]]), tasks])),
        torch.tensor(np.append(means, offline)[:, None]),
        task_feature=-1,
        train_Yvar=torch.tensor(np.append(noise, np.full(len(rows), roughness))[:, None]),
        output_tasks=[0],
    )
    return fit(model, data, settings)


def evaluate_single_task(data: StudyData, request: AcquisitionContext) -> np.ndarray:
    return _compute_noisy_improvement(data.get_belief(fit_single_task), data)


def evaluate_multi_task(data: StudyData, request: AcquisitionContext) -> np.ndarray:
    return _compute_noisy_improvement(data.get_belief(fit_multi_task), data)


def _get_online_data(data: StudyData) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    observations, cells = data.observations, data.observations.is_trial_cell
    inputs = data.space.candidate_features[observations.candidate[cells]]
    return inputs, observations.mean[cells, None], observations.noise[cells, None]


def fit(model: Any, data: StudyData, inputs: np.ndarray) -> Fitted:
    """Fits the model in place, and predicts at ``inputs``."""
    import torch
    from botorch.fit import fit_gpytorch_mll
    from botorch.utils.sampling import manual_seed
    from gpytorch.mlls import ExactMarginalLogLikelihood

    with manual_seed(data.seed), warnings.catch_warnings(action="ignore"):
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        with torch.no_grad():
            parts = map(model.posterior, torch.tensor(inputs).split(BATCH_SIZE))
            marginals = torch.cat([torch.hstack([part.mean, part.variance]) for part in parts])
    mean, variance = marginals.numpy().T
    return Fitted(mean, np.empty((len(mean), 0)), variance, model)


def _compute_noisy_improvement(fitted: Fitted, data: StudyData) -> np.ndarray:
    import torch
    from botorch.acquisition.logei import qLogNoisyExpectedImprovement
    from botorch.sampling import SobolQMCNormalSampler
    from botorch.utils.sampling import manual_seed

    rows = np.argsort(-expected_improvement(fitted, data.deployed))[:SHORTLIST_SIZE]
    settings = torch.tensor(data.space.candidate_features)
    sampler = SobolQMCNormalSampler(torch.Size([SAMPLE_COUNT]), seed=data.seed)
    with manual_seed(data.seed), warnings.catch_warnings(action="ignore"), torch.no_grad():
        score = qLogNoisyExpectedImprovement(fitted.model, settings[data.deployed], sampler)
        logs = score(settings[rows, None]).numpy()
    gains = np.zeros(len(settings))
    gains[rows] = np.exp(logs - logs.max())
    return gains
