"""One simulated study, scored against the true metric for both regret and calibration."""

from collections.abc import Callable
from itertools import islice, repeat
from typing import Any

import numpy as np
import pandas as pd

from aoemf._statistics import Z_95
from aoemf.experiments._probes import ReferenceProblem
from aoemf.experiments.cache import cached_map, register_run
from aoemf.methods import Method, method_named
from aoemf.problems import Problem, ProblemConfig
from aoemf.recommendation import Recommendation
from aoemf_book.problems.case import Case, Schedule

TOLERANCE = 1e-6  # rounding in the true metric
BATCH_SIZE = 5
DESIGNS = ("single", "targeted")


def evaluate_study(
    config: ProblemConfig, method: Method, seed: int, schedule: Schedule, design: str = "single"
) -> pd.DataFrame:
    """Run one study, with the first candidate as its control.

    Returns:
        One row per trial. ``users`` counts those enrolled, ``traffic`` those expected to arrive,
        ``regret`` is the recommendation's true loss, and ``clear`` and ``wrong`` say whether it
        was a clear winner, and a wrong one. The last row also has `_score_final_look`'s columns.
        A study that stops early is padded with trials of no users.
    """
    problem = config.problem()
    study = problem.study(
        method=method,
        seed=seed,
        cell_sizes=[schedule.size],
        budget=schedule.size * schedule.cells,
        goal=schedule.goal,
        control=problem.truth.index[0],
        design=design,
        feedback_model="label" if schedule.is_label else "auto",
    )
    utility = problem.truth * (-1 if schedule.goal == "minimise" else 1)
    regrets = (utility.max() - utility).where(lambda gap: gap > TOLERANCE, 0)
    periods = repeat(None)
    if schedule.trials_per_period:
        periods = (index // schedule.trials_per_period for index in range(schedule.cells))
    rows, feedback = [], []
    trials = problem.iterate_trials(study, seed, periods=periods, totals=schedule.totals)
    for trial, events in islice(trials, schedule.cells):
        best = study.recommend()
        is_clear = len(rows) >= schedule.first_scored_trial and best.clear_winner
        feedback.append((trial.candidate, events["feedback"]))
        rows.append(
            {
                "users": len(events),
                "traffic": study.estimate_traffic(trial),
                "regret": regrets[best.candidate],
                "clear": is_clear,
                "wrong": is_clear and (regrets[best.candidate] > 0 or not regrets.any()),
            }
        )
    rows += [rows[-1] | {"users": 0, "traffic": 0}] * (schedule.cells - len(rows))
    # A winner with no cell of its own is compared with the raw mean of the last trial.
    raw = [values for candidate, values in feedback if candidate == best.candidate]
    raw_error = pd.concat(raw or [feedback[-1][1]]).sem()
    rows[-1] = rows[-1] | _score_final_look(problem, best, regrets, raw_error)
    return pd.DataFrame(rows).astype("float32")


def _shrink_batch(call: dict[str, Any]) -> dict[str, Any]:
    """The reference run covers the scoring; methods and problems have their own."""
    run = {"method": method_named("random"), "schedule": Schedule(50, 3), "design": "single"}
    return run | {"studies": [(ReferenceProblem(), 0)]}


@register_run("evaluate_batch", _shrink_batch)
def evaluate_batch(
    studies: list[tuple[ProblemConfig, int]], method: Method, schedule: Schedule, design: str
) -> pd.DataFrame:
    """`evaluate_study` for each pair of a config and a seed, under ``seed`` and ``trial``."""
    runs = {
        seed: evaluate_study(config, method, seed, schedule, design) for config, seed in studies
    }
    return pd.concat(runs, names=["seed", "trial"]).reset_index()


def run_studies(
    case: Case, seeds: range, design: str = "single", method: Method | None = None
) -> pd.DataFrame:
    """The cached `evaluate_batch` rows of ``method``, or of the default method."""
    call = {"method": method or method_named("stacked"), "schedule": case.schedule}
    calls = [call | {"design": design, "studies": s} for s in split_batches(case.get_config, seeds)]
    return cached_map(evaluate_batch, calls).reset_index(drop=True)


def split_batches(
    get_config: Callable[[int], ProblemConfig], seeds: range
) -> list[list[tuple[ProblemConfig, int]]]:
    """Pairs of a config and its seed, in batches that are cached as one run each."""
    studies = [(get_config(seed), seed) for seed in seeds]
    return [studies[start : start + BATCH_SIZE] for start in range(0, len(seeds), BATCH_SIZE)]


def _score_final_look(
    problem: Problem, best: Recommendation, regrets: pd.Series, raw_error: float
) -> dict[str, float]:
    truth, board = problem.truth, best.leaderboard()
    is_covered = truth[board.index].between(board["low"] - TOLERANCE, board["high"] + TOLERANCE)
    lift = truth[best.candidate] - truth.iloc[0]
    lift_low, lift_high = best.lift_interval or (np.nan, np.nan)  # no interval counts as a miss
    # Among equal arms, "best" has no single outcome to compare a probability with.
    is_best = regrets[best.candidate] == 0 if regrets.any() else np.nan
    return {
        "winner_covered": is_covered[best.candidate],
        "lift_covered": lift_low - TOLERANCE <= lift <= lift_high + TOLERANCE,
        "leaderboard_covered": is_covered.mean(),
        "expected_loss": best.expected_loss,
        "p_best": best.p_best,
        "is_best": is_best,
        "width_ratio": (best.interval[1] - best.interval[0]) / (2 * Z_95 * raw_error or np.nan),
    }
