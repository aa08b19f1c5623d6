"""Reference runs: short computations whose outputs characterize a component's behaviour."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import wraps
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.special import expit

from aoemf._data.observations import Counts
from aoemf._paper_config import CONFIG
from aoemf.experiments._description import Description
from aoemf.methods import Method
from aoemf.problems import Problem, ProblemConfig, click
from aoemf.surrogates import Surrogate

Outputs = dict[str, Any]
PAPER_CONFIG = "paper config"
CELL_SIZES = [60, 200]
CELLS = [(3, 60), (70, 60), (140, 200), (3, 200)]


@dataclass(frozen=True)
class ReferenceProblem:
    """Larger than the methods' shortlists. ``feedback`` is "label", "amount", or else binary."""

    feedback: str = "click"

    def problem(self) -> Problem:
        rng = np.random.default_rng(0)
        features, settings = rng.standard_normal((40, 2)), rng.random((160, 2))
        logits, *biases = features @ rng.standard_normal((3, 2, 3))
        scores = logits + np.tensordot(4 * settings - 2, biases, 1) + rng.random((160, 40, 3))
        return Problem(
            pd.DataFrame(settings, columns=["a", "b"]),
            pd.DataFrame(features, columns=["x", "y"]),
            pd.DataFrame(scores.argmax(axis=2).T),
            np.eye(3)[logits.argmax(axis=1)] if self.feedback == "label" else expit(logits),
            noise=(lambda mean, rng: rng.exponential(mean)) if self.feedback == "amount" else click,
        )


def _record_paper_config(probe: Callable[..., Outputs]) -> Callable[..., Outputs]:
    """Add the values of the `PaperConfig` fields that the probe reads: a cap may not bind in it."""

    @wraps(probe)
    def run_probe(*arguments: Any, **keywords: Any) -> Outputs:
        names = set()

        def get_attribute(config: Any, name: str) -> Any:
            names.add(name)
            return object.__getattribute__(config, name)

        with patch.object(type(CONFIG), "__getattribute__", get_attribute):
            outputs = probe(*arguments, **keywords)
        values = [value for name, value in asdict(CONFIG).items() if name in names]
        return outputs | ({PAPER_CONFIG: [repr(values)]} if values else {})

    return run_probe


@_record_paper_config
def probe_method(method: Method, settings: dict[str, Any]) -> Outputs:
    """Return the hyperparameters, and the posterior and acquisition after fixed trials."""
    config = getattr(method, "config", None)
    outputs: Outputs = {} if config is None else {"config": [Description().describe(config)]}
    cases = ["declared label" if settings.get("feedback_model") == "label" else "click"]
    if config is not None:  # the default method has code for each kind of data
        cases = ["click", "label", "declared label", "amount"]
        cases += [] if settings.get("design") == "targeted" else ["totals"]
    for case in cases:
        outputs |= {f"{case} {k}": v for k, v in _run_study(method, case, settings).items()}
    return outputs


def probe_method_without_default(method: Method, settings: dict[str, Any]) -> Outputs:
    """Return `probe_method` for a call that overrides the method's default surrogate."""
    from aoemf.surrogates.sparse_gp import SparseGP  # imports GPy, which is slow

    return probe_method(method, settings | {"surrogate": SparseGP(10)})


def _run_study(method: Method, case: str, settings: dict[str, Any]) -> Outputs:
    outputs: Outputs = {}

    def record_acquisition(*arguments: Any) -> np.ndarray:
        return outputs.setdefault("acquisition", method.gain(*arguments))

    problem = ReferenceProblem(case.removeprefix("declared ")).problem()
    settings = settings | {"cell_sizes": CELL_SIZES, "initial_per_size": 1}
    settings["feedback_model"] = "label" if case == "declared label" else "auto"
    if case == "amount":  # also covers a historical log and period effects
        history = problem.iterate_trials(problem.study(method="random"), 1, cells=CELLS[:1])
        settings["log"] = next(history)[1]
    study = problem.study(method=replace(method, gain=record_acquisition), **settings)
    periods = [1, 1, 2, 2] if case == "amount" else [None] * len(CELLS)
    list(problem.iterate_trials(study, 0, cells=CELLS, periods=periods, totals=case == "totals"))
    for _, events in problem.iterate_trials(
        study, 0, periods=periods[-1:], totals=case == "totals"
    ):
        outputs["next contexts"], outputs["next actions"] = events["context"], events["action"]
    belief, best = study.data.get_belief(method.belief), study.recommend()
    outputs |= {"mean": belief.mean, "variance": belief.variance, "interval": best.interval}
    if method.surrogate_belief is not None:
        outputs["surrogate mean"] = study.data.get_belief(method.surrogate_belief).mean
    return outputs


def probe_problem(config: ProblemConfig) -> Outputs:
    """Return the problem's tables, and the events of two trials."""
    problem = config.problem()
    study, space = problem.study(method="random"), problem.space
    list(problem.iterate_trials(study, 0, cells=[(c, 200) for c in problem.truth.index[[0, -1]]]))
    outputs = {"truth": problem.truth, "rewards": problem.rewards, "weights": space.weights}
    outputs |= {"contexts": space.features, "candidates": space.candidate_features}
    if space.offline_scores is not None:
        outputs["offline scores"] = space.offline_scores
    return outputs | {"feedback": pd.to_numeric(study.log["feedback"])}


@_record_paper_config
def probe_surrogate(surrogate: Surrogate, config: ProblemConfig) -> Outputs:
    """Return the surrogate's predictions, given feedback on random pairs of the problem."""
    problem, rng = config.problem(), np.random.default_rng(0)
    pairs = np.unique(rng.integers(problem.rewards.size, size=200))
    context, action = np.divmod(pairs, problem.space.shape[1])
    totals = sum(problem.noise(problem.rewards[context, action], rng) for _ in range(5))
    counts = Counts(context, action, np.full(len(pairs), 5.0), np.asarray(totals, float))
    mean, factor = surrogate.feedback(problem.space, counts, np.unique(context))
    return {"mean": mean} | ({} if factor is None else {"variance": (factor**2).sum(axis=2)})
