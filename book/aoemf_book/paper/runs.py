"""Simulated studies that record the metric gap under every recommendation rule."""

from typing import Any

import numpy as np
import pandas as pd

from aoemf.experiments._probes import ReferenceProblem
from aoemf.experiments.cache import register_run
from aoemf.experiments.runs import Arm, run
from aoemf.methods import Method, method_named
from aoemf.problems import ProblemConfig
from aoemf.surrogates.sparse_gp import SparseGP

REFERENCE_CALL = {
    "world": ReferenceProblem(),
    "method": method_named("aoe-mf-pm-ei"),
    "seed": 0,
    "settings": {"cell_sizes": [50], "budget": 250, "surrogate": SparseGP(5)},
}


@register_run("simulate_with_rules", REFERENCE_CALL)
def simulate_with_rules(
    world: ProblemConfig, method: Method, seed: int, settings: dict[str, Any]
) -> pd.DataFrame:
    """Run one study. No recommendation rule affects the trials, so one run serves all rules.

    Returns:
        One row per trial. ``size``, ``candidate`` (an index), ``observed`` and ``trial_gap``
        describe the trial. ``gap``, ``covered`` and ``overestimate`` describe the method's own
        recommendation after it. ``surrogate_gap`` is the gap of Eq. 3's argmax, and
        ``deployed_gap`` that of the deployed candidate with the best posterior mean.
    """
    problem = world.problem()
    study = problem.study(method=method, seed=seed, **settings)
    if study.budget is None or study.budget < study.overhead + study.cell_sizes[0]:
        raise ValueError(f"budget must cover at least one trial, but is {study.budget}.")
    truth, rows = problem.truth, []
    gaps = (truth.max() - truth).to_numpy()
    for trial, events in problem.iterate_trials(study, seed):
        best, data = study.recommend(), study.data
        value, deployed = truth[best.candidate], data.deployed
        candidate = problem.space.get_candidate_index(trial.candidate)
        fit_surrogate = method.surrogate_belief
        rows.append(
            {
                "size": trial.size,
                "candidate": candidate,
                "observed": events["feedback"].mean(),
                "trial_gap": gaps[candidate],
                "gap": truth.max() - value,
                "covered": best.interval[0] <= value <= best.interval[1],
                "overestimate": round(best.mean - value, 3),
                "surrogate_gap": (
                    gaps[data.get_belief(fit_surrogate).mean.argmax()] if fit_surrogate else np.nan
                ),
                "deployed_gap": gaps[deployed][
                    data.get_belief(method.belief).mean[deployed].argmax()
                ],
            }
        )
    trials = pd.DataFrame(rows)
    return trials.astype(dict.fromkeys(trials.select_dtypes(float), "float32"))


def run_with_rules(arms: list[Arm]) -> pd.DataFrame:
    """Return `aoemf.experiments.runs.run` with the columns of `simulate_with_rules`."""
    return run(arms, simulate_with_rules)
