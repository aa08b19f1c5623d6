"""Eq. 7 against emukit's non-linear model (Perdikaris et al., 2017), on the same cells."""

import numpy as np
import pandas as pd
from emukit.multi_fidelity.models.non_linear_multi_fidelity_model import (
    NonLinearMultiFidelityModel,
    make_non_linear_kernels,
)
from GPy.core.parameterization.priors import LogGaussian
from GPy.kern import Matern52
from scipy.special import ndtri

from aoemf._kernel_fit import LOG_PRIOR_SD
from aoemf._paper_config import CONFIG
from aoemf._statistics import compute_bootstrap_interval
from aoemf.experiments._probes import ReferenceProblem
from aoemf.experiments.cache import cached_map, register_run
from aoemf.methods import StudyData
from aoemf.methods.paper import fit_aoe, fit_aoe_mf
from aoemf.problems import ProblemConfig
from aoemf.surrogates import Surrogate
from aoemf.surrogates.ridge import Ridge
from aoemf_book.bench.suite.cases import BENCHMARK_CASES, REPORT_SEEDS
from aoemf_book.summaries import save_summary

CASES = ["high-bias", "cnns", "capacity", "settings-only"]
SMALL_CELL_COUNT, LARGE_CELL_COUNT, SIZE_RATIO = 20, 8, 5
SCORED_COUNT, SAMPLE_COUNT = 300, 30  # emukit predicts one candidate at a time
LINK_LENGTHSCALE = 3.0  # long, so that the link between fidelities is nearly Eq. 7 a priori


def predict_nonlinear(data: StudyData, rows: np.ndarray) -> np.ndarray:
    """Return the posterior mean at ``rows``, under Eq. 7's prior mean, noise and kernel priors."""
    observations, features = data.observations, data.space.candidate_features
    prior_mean = data.get_belief(fit_aoe).mean
    residual = observations.mean - prior_mean[observations.candidate]
    scale, dimensions = np.sqrt(np.mean(residual**2 + observations.noise)), features.shape[1]
    fidelity = observations.users == data.cell_sizes[-1]
    model = NonLinearMultiFidelityModel(
        np.column_stack([features[observations.candidate], fidelity]),
        residual[:, None] / scale,
        n_fidelities=2,
        kernels=make_non_linear_kernels(Matern52, 2, dimensions, ARD=True),
        optimization_restarts=1,
    )
    model.monte_carlo_rand_numbers = ndtri((np.arange(SAMPLE_COUNT)[:, None] + 0.5) / SAMPLE_COUNT)
    for index, gp in enumerate(model.models):
        gp.Gaussian_noise.variance.fix(observations.noise[fidelity == index].mean() / scale**2)
        for parameter in gp.kern.flattened_parameters:
            is_error_term = "bias" in parameter.hierarchy_name()
            if parameter.name == "variance":
                median = CONFIG.error_term_variance if is_error_term else 1.0
            elif index == 0 or is_error_term:
                median = CONFIG.lengthscale * np.sqrt(dimensions)
            else:
                median = LINK_LENGTHSCALE
            parameter[:] = median
            parameter.set_prior(LogGaussian(np.log(median), LOG_PRIOR_SD[parameter.name]), False)
    model.optimize()
    inputs = np.column_stack([features[rows], np.ones(len(rows))])
    return prior_mean[rows] + scale * model.predict(inputs)[0][:, 0]


@register_run(
    "compare_fidelity_models",
    {"config": ReferenceProblem(), "surrogate": Ridge(), "size": 50, "seed": 0, "scored_count": 20},
)
def compare_models(
    config: ProblemConfig, surrogate: Surrogate, size: int, seed: int, scored_count: int
) -> pd.DataFrame:
    """Return each model's RMS error and gap on ``scored_count`` random candidates.

    The large cells repeat some of the small cells' candidates, as the non-linear model assumes.
    """
    problem, sizes = config.problem(), [size, SIZE_RATIO * size]
    study = problem.study(method="aoe-mf-pm", cell_sizes=sizes, surrogate=surrogate)
    rows = np.random.default_rng(seed).permutation(len(problem.space))[:scored_count]
    truth = problem.truth.iloc[rows]
    cells = [
        (candidate, users)
        for count, users in zip([SMALL_CELL_COUNT, LARGE_CELL_COUNT], sizes, strict=True)
        for candidate in truth.index[:count]
    ]
    list(problem.iterate_trials(study, seed, cells=cells))
    means = [study.data.get_belief(fit_aoe_mf).mean[rows], predict_nonlinear(study.data, rows)]
    return pd.DataFrame(
        {
            "model": ["linear", "non-linear"],
            "error": [np.sqrt(np.mean((mean - truth) ** 2)) for mean in means],
            "gap": [truth.max() - truth.iloc[mean.argmax()] for mean in means],
        }
    )


def list_calls(name: str) -> list[dict]:
    """Return the arguments of `compare_models` for each seed of the suite's case ``name``."""
    case = BENCHMARK_CASES[name]
    shared = {"surrogate": case.surrogate(), "size": case.size, "scored_count": SCORED_COUNT}
    return [{"config": case.get_config(seed), "seed": seed} | shared for seed in REPORT_SEEDS]


def main() -> None:
    rows = []
    for name in CASES:
        results = cached_map(compare_models, list_calls(name)).pivot(columns="model")
        for metric in ("error", "gap"):
            difference = compute_bootstrap_interval(
                results[metric, "non-linear"] - results[metric, "linear"]
            )
            row = {"problem": name, "metric": metric, "seeds": len(results)}
            rows.append(row | results[metric].mean().to_dict() | vars(difference))
    save_summary("nonlinear", pd.DataFrame(rows))
