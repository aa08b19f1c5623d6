"""One multi-fidelity decision in BoTorch and in emukit, each as its documentation shows."""

import warnings

import numpy as np
import torch
from botorch.acquisition.cost_aware import InverseCostWeightedUtility
from botorch.acquisition.max_value_entropy_search import qMultiFidelityLowerBoundMaxValueEntropy
from botorch.acquisition.utils import project_to_target_fidelity
from botorch.models import SingleTaskMultiFidelityGP
from botorch.models.deterministic import GenericDeterministicModel
from botorch.utils.sampling import manual_seed
from emukit.bayesian_optimization.acquisitions.entropy_search import (
    MultiInformationSourceEntropySearch,
)
from emukit.core import ContinuousParameter, InformationSourceParameter, ParameterSpace
from emukit.model_wrappers import GPyMultiOutputWrapper
from emukit.multi_fidelity.kernels import LinearMultiFidelityKernel
from emukit.multi_fidelity.models import GPyLinearMultiFidelityModel
from GPy.kern import Matern52

from aoemf.methods import FIT_STREAM, AcquisitionContext, StudyData
from aoemf_book.bench.suite.botorch_gps import Fitted, fit

MAX_VALUE_POINTS, BATCH_SIZE = 1000, 2000


def fit_botorch(data: StudyData) -> Fitted:
    return fit(_build_botorch_model(data), data, _append_fidelity(data.space.candidate_features, 1))


def score_with_botorch(data: StudyData, context: AcquisitionContext) -> np.ndarray:
    return _compute_max_value_entropy(data.get_belief(fit_botorch).model, data)


def fit_and_score_with_botorch(data: StudyData, context: AcquisitionContext) -> np.ndarray:
    """Return the same values, without the predictions that only a recommendation needs."""
    return _compute_max_value_entropy(
        fit(_build_botorch_model(data), data, _get_training_inputs(data)[:1]).model, data
    )


def _build_botorch_model(data: StudyData) -> SingleTaskMultiFidelityGP:
    observations = data.observations
    arrays = _get_training_inputs(data), observations.mean[:, None], observations.noise[:, None]
    with warnings.catch_warnings(action="ignore"):
        return SingleTaskMultiFidelityGP(*map(torch.tensor, arrays), data_fidelities=[-1])


def _compute_max_value_entropy(model: SingleTaskMultiFidelityGP, data: StudyData) -> np.ndarray:
    """Return shape (fidelity, candidate). `Study` divides it by the cost."""
    settings = data.space.candidate_features
    subset = data.rng(FIT_STREAM).permutation(settings)[:MAX_VALUE_POINTS]
    unit_cost = GenericDeterministicModel(lambda inputs: torch.ones_like(inputs[..., :1]))
    inputs = torch.tensor(np.vstack([_append_fidelity(settings, fidelity) for fidelity in (0, 1)]))
    with manual_seed(data.seed), warnings.catch_warnings(action="ignore"), torch.no_grad():
        score = qMultiFidelityLowerBoundMaxValueEntropy(
            model,
            torch.tensor(_append_fidelity(subset, 1)),
            cost_aware_utility=InverseCostWeightedUtility(unit_cost),
            project=lambda x: project_to_target_fidelity(x, {-1: 1.0}, x.shape[-1]),
        )
        return (
            torch.cat([score(batch[:, None]) for batch in inputs.split(BATCH_SIZE)])
            .numpy()
            .reshape(2, -1)
        )


def fit_and_score_with_emukit(data: StudyData, context: AcquisitionContext) -> np.ndarray:
    """Entropy search on the linear multi-fidelity GP. emukit minimises."""
    settings, dimensions = data.space.candidate_features, data.space.candidate_features.shape[1]
    kernel = LinearMultiFidelityKernel([Matern52(dimensions, ARD=True) for _ in range(2)])
    negated = data.observations.mean.mean() - data.observations.mean[:, None]
    gp = GPyLinearMultiFidelityModel(_get_training_inputs(data), negated, kernel, n_fidelities=2)
    model = GPyMultiOutputWrapper(gp, 2, n_optimization_restarts=1, verbose_optimization=False)
    model.optimize()
    axes = [ContinuousParameter(f"x{axis}", 0, 1) for axis in range(dimensions)]
    search = MultiInformationSourceEntropySearch(
        model, ParameterSpace([*axes, InformationSourceParameter(2)])
    )
    return np.array(
        [search.evaluate(_append_fidelity(settings, fidelity))[:, 0] for fidelity in (0, 1)]
    )


def _get_training_inputs(data: StudyData) -> np.ndarray:
    fidelity = data.observations.users == data.cell_sizes[-1]
    return np.column_stack([data.space.candidate_features[data.observations.candidate], fidelity])


def _append_fidelity(settings: np.ndarray, fidelity: int) -> np.ndarray:
    return np.column_stack([settings, np.full(len(settings), float(fidelity))])
