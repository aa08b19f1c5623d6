"""Outside methods on the real problems, with the same cells, budget and seeds as ours.

Each method's setting, and each problem's best method, are selected on the development seeds.
"""

from collections.abc import Callable, Iterator
from math import ceil, log2
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from aoemf.experiments._probes import ReferenceProblem
from aoemf.experiments.cache import cached_map, register_run
from aoemf.problems import ProblemConfig
from aoemf_book.bench.outside.active_selection import run_active_selection
from aoemf_book.bench.outside.ax_thompson import MIN_ARM_USERS, run_ax_thompson
from aoemf_book.bench.outside.model_selector import run_model_selector
from aoemf_book.bench.outside.off_policy import run_doubly_robust
from aoemf_book.bench.outside.simulator import Simulator
from aoemf_book.bench.outside.successive_halving import run_successive_halving
from aoemf_book.problems.case import Case, Schedule, get_development_seeds, get_report_seeds
from aoemf_book.problems.real import REAL_CASES
from aoemf_book.summaries import save_summary

DEVELOPMENT_SEEDS, REPORT_SEEDS = get_development_seeds(10), get_report_seeds(30)
SELECTION_CELLS = 5  # the last cells of a development run; one alone is noisier


class OutsideMethod(NamedTuple):
    label: str
    citation: str  # a key of references.bib, or empty
    run: Callable[[Simulator, Any], Iterator[int]]  # yields a recommendation after each cell
    setting: str  # the name of the second argument of ``run``
    grid: tuple[float, ...]
    selects_contexts: bool = False


OUTSIDE_METHODS = {
    "a-ops": OutsideMethod(
        "Active Offline Policy Selection",
        "konyushkova2021",
        run_active_selection,
        "exploration",
        (5, 2),
    ),
    "successive-halving": OutsideMethod(
        "Successive halving", "", run_successive_halving, "arm_count", (16, 32, 64, 128, 512)
    ),
    "ax-thompson": OutsideMethod(
        "Ax, empirical-Bayes Thompson sampling", "", run_ax_thompson, "arm_count", (8, 32, 128)
    ),
    "doubly-robust": OutsideMethod(
        "Doubly robust off-policy selection",
        "dudik2011",
        run_doubly_robust,
        "max_weight",
        (3, 1000),
    ),
    "model-selector": OutsideMethod(
        "Model Selector",
        "okanovic2024",
        run_model_selector,
        "epsilon",
        (0.36, 0.41, 0.46),
        selects_contexts=True,
    ),
}


def _shrink_call(call: dict[str, Any]) -> dict[str, Any]:
    setting = OUTSIDE_METHODS[call["method"]].grid[0]
    overrides = {"setting": setting, "seeds": range(3), "schedule": Schedule(12, 6)}
    return overrides | {"config": ReferenceProblem("label")}


@register_run("outside", _shrink_call)
def simulate_outside(
    config: ProblemConfig, method: str, setting: float, seeds: range, schedule: Schedule
) -> pd.DataFrame:
    """Return the ``regret`` of the recommendation after each cell, for one seed after another."""
    truth, run = config.problem().truth.to_numpy(), OUTSIDE_METHODS[method].run
    picks = [pick for seed in seeds for pick in run(Simulator(config, seed, schedule), setting)]
    return pd.DataFrame({"regret": truth.max() - truth[picks]}, dtype="float32")


@register_run("outside_problem_sizes", None)
def count_policies_and_actions(config: ProblemConfig) -> pd.DataFrame:
    space = config.problem().space
    return pd.DataFrame([{"policies": len(space.distinct), "actions": len(space.actions)}])


def list_settings(case: Case) -> list[tuple[str, float]]:
    """Return each method that applies to ``case``, with each setting that its budget allows."""
    call = {"config": case.get_config(DEVELOPMENT_SEEDS[0])}
    sizes, schedule = cached_map(count_policies_and_actions, [call]).iloc[0], case.schedule
    settings = []
    for name, method in OUTSIDE_METHODS.items():
        grid = list(method.grid)
        if method.selects_contexts and not (schedule.is_label and sizes["actions"] == 2):
            continue
        if method.setting == "arm_count":  # the first pass over the arms must fit in one round
            counts = sorted({min(count, int(sizes["policies"])) for count in grid})
            users = MIN_ARM_USERS if name == "ax-thompson" else 1
            grid = [n for n in counts if n * users <= schedule.size * _count_round_cells(n, case)]
        settings += [(name, setting) for setting in grid]
    return settings


def select_settings(case: Case) -> pd.DataFrame:
    """Return each method's best ``setting`` and its ``development`` regret, best method first."""
    settings = list_settings(case)
    regrets = _compute_regrets(case, settings, DEVELOPMENT_SEEDS)
    table = pd.DataFrame(settings, columns=["method", "setting"], dtype=object)
    table["development"] = regrets[..., -SELECTION_CELLS:].mean(axis=(1, 2))
    table["area"] = regrets.mean(axis=(1, 2))  # breaks ties at zero regret
    table = table.sort_values(["development", "area"], kind="stable")
    return table.drop_duplicates("method").set_index("method").drop(columns="area")


def select_best_outside(case: Case, may_select_contexts: bool = True) -> str:
    """Return the name of the method with the lowest regret on the development seeds."""
    names = select_settings(case).index
    return next(n for n in names if may_select_contexts or not OUTSIDE_METHODS[n].selects_contexts)


def compute_outside_gaps(case: Case, seeds: range = REPORT_SEEDS) -> dict[str, np.ndarray]:
    """Return each method's regret at its selected setting, of shape (seed, cell), best first."""
    settings = select_settings(case)["setting"]
    return dict(
        zip(settings.index, _compute_regrets(case, list(settings.items()), seeds), strict=True)
    )


def main() -> None:
    tables = []
    for name, case in REAL_CASES.items():
        curves = [regrets.mean(axis=0) for regrets in compute_outside_gaps(case).values()]
        tables.append(select_settings(case).reset_index().assign(problem=name, curve=curves))
    save_summary("outside", pd.concat(tables))


def _count_round_cells(arm_count: int, case: Case) -> int:
    return ceil(case.schedule.cells / ceil(log2(arm_count)))


def _compute_regrets(case: Case, settings: list[tuple[str, float]], seeds: range) -> np.ndarray:
    """Return the shape (setting, seed, cell). A real problem is the same for every seed."""
    shared = {"config": case.get_config(seeds[0]), "seeds": seeds, "schedule": case.schedule}
    calls = [shared | {"method": name, "setting": setting} for name, setting in settings]
    regrets = cached_map(simulate_outside, calls)["regret"].to_numpy(float)
    return regrets.reshape(len(settings), len(seeds), -1)
