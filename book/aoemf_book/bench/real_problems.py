"""The default method's two designs against the release and the outside methods, on real data."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from aoemf._statistics import compute_binomial_interval
from aoemf_book.bench.evaluation import DESIGNS, run_studies
from aoemf_book.bench.outside import OUTSIDE_METHODS, compute_outside_gaps
from aoemf_book.bench.release import get_release_regrets
from aoemf_book.bench.sample_efficiency import (
    combine_ratios,
    resample_cost_ratio,
    resample_regret_ratio,
    summarize_resamples,
)
from aoemf_book.problems.case import get_report_seeds
from aoemf_book.problems.real import REAL_CASES, STUDY_COUNTS
from aoemf_book.summaries import save_summary

Row = dict[str, Any]
# Every comparison reports users. These pairs of a design and a baseline's role add one measure.
EXTRA_MEASURES = {
    ("single", "release"): ["regret"],
    ("targeted", "release"): ["traffic"],
    ("targeted", "model-selector"): ["regret"],
}


def select_baselines(design: str, outside: dict[str, np.ndarray]) -> dict[str, str]:
    """The method that fills each baseline's role. ``outside`` lists the best method first."""
    roles = {"release": "release", "best outside": next(iter(outside))}
    roles["hindsight"] = min(outside, key=lambda method: outside[method][:, -1].mean())
    if design == "single":
        untargeted = [method for method in outside if not OUTSIDE_METHODS[method].selects_contexts]
        roles["best untargeted"] = untargeted[0]
    elif "model-selector" in outside:
        roles["model-selector"] = "model-selector"
    return roles


def compare_regrets(
    trials: pd.DataFrame, baseline: np.ndarray, size: int, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Resampled ratios by measure, over the seeds that ``trials`` shares with ``baseline``."""
    table = trials.pivot(index="seed", columns="trial").astype(float).iloc[: len(baseline)]
    regrets, baseline = table["regret"].to_numpy(), baseline[: len(table)]
    ratios = {
        cost: resample_cost_ratio(regrets, table[cost].to_numpy() / size, baseline, rng)
        for cost in ("users", "traffic")
    }
    return ratios | {"regret": resample_regret_ratio(regrets, baseline, rng)}


def summarize_stopping(trials: pd.DataFrame) -> Row:
    """How often a study names a clear winner, how often the first is wrong, and after what cost."""
    costs = trials.groupby("seed")[["users", "traffic"]].cumsum()
    first = trials.assign(**costs).query("clear == 1").drop_duplicates("seed")
    count = trials["seed"].nunique()
    row = {"studies": count, "clear": len(first) / count}
    error = compute_binomial_interval(first["wrong"].sum(), count)
    return row | first[["users", "traffic"]].median().to_dict() | vars(error)


def main() -> None:
    rows: list[Row] = []
    by_half = defaultdict(list)
    for index, (name, case) in enumerate(REAL_CASES.items()):
        outside, rng = compute_outside_gaps(case), np.random.default_rng(index)
        release = get_release_regrets(case, get_report_seeds(STUDY_COUNTS["release"][name]))
        regrets = outside | {"release": release}
        for design in DESIGNS:
            trials = run_studies(case, get_report_seeds(STUDY_COUNTS[design][name]), design)
            regrets[design] = trials["regret"].to_numpy(float).reshape(-1, case.schedule.cells)
            labels = {"problem": name, "design": design}
            rows.append({"kind": "stopping"} | labels | summarize_stopping(trials))
            for role, method in select_baselines(design, outside).items():
                ratios = compare_regrets(trials, regrets[method], case.schedule.size, rng)
                for measure in ["users", *EXTRA_MEASURES.get((design, role), [])]:
                    ratio = ratios[measure]
                    row = {"kind": "ratio", "baseline": role, "method": method, "measure": measure}
                    rows.append(row | labels | vars(summarize_resamples(ratio)))
                    for half in (case.half, "all"):
                        by_half[half, design, role, measure].append(ratio)
        for method, values in regrets.items():
            row = {"kind": "curve", "problem": name, "method": method, "studies": len(values)}
            rows.append(row | {"curve": values.mean(axis=0)})
    for key, half_ratios in by_half.items():
        row = dict(zip(["problem", "design", "baseline", "measure"], key, strict=True))
        rows.append(
            {"kind": "ratio"} | row | vars(summarize_resamples(combine_ratios(half_ratios)))
        )
    save_summary("real_problems", pd.DataFrame(rows))
