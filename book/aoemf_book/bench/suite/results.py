"""Comparisons computed from the simulated suite's summaries."""

from functools import cached_property

import numpy as np
import pandas as pd

from aoemf._statistics import Estimate, compute_bootstrap_interval
from aoemf_book.bench.sample_efficiency import (
    combine_ratios,
    resample_budget_ratio,
    summarize_resamples,
)
from aoemf_book.bench.suite.cases import BENCHMARK_CASES


class SuiteResults:
    """Wraps the summary of ``suite``.

    Attributes:
        baselines: The baselines' statistics, by problem and method.
        regrets: By problem, the default method's regret, of shape (seed, cell).
    """

    def __init__(self, summary: pd.DataFrame) -> None:
        is_default = summary["method"] == "stacked"
        self.baselines = summary[~is_default].set_index(["piece", "method"]).sort_index()
        self.regrets = summary[is_default].set_index("piece")["by_seed"].map(np.array)
        self._ratios: dict[tuple[str, str], np.ndarray] = {}

    @cached_property
    def best_baselines(self) -> dict[str, str]:
        """By problem, the baseline with the lowest regret on the development seeds."""
        return {name: self.baselines.loc[name, "development"].idxmin() for name in BENCHMARK_CASES}

    @cached_property
    def hindsight_baselines(self) -> dict[str, str]:
        """By problem, the baseline with the lowest final regret on the reported seeds."""
        means = self.baselines["by_seed"].map(np.mean)
        return {name: means[name].idxmin() for name in BENCHMARK_CASES}

    def estimate_saving(self, name: str, baseline: str) -> Estimate:
        return summarize_resamples(self._resample_saving(name, baseline))

    def estimate_mean_saving(self, baselines: dict[str, str]) -> Estimate:
        """The geometric mean over the well-specified problems, each against its baseline."""
        ratios = [
            self._resample_saving(*pair)
            for pair in baselines.items()
            if pair in self.baselines.index and not BENCHMARK_CASES[pair[0]].is_misspecified
        ]
        return summarize_resamples(combine_ratios(ratios))

    def estimate_difference(self, name: str, baseline: str) -> Estimate:
        """The default method's regret minus the baseline's, at the end of the budget."""
        final_regrets = self.regrets[name][:, BENCHMARK_CASES[name].cells - 1]
        return compute_bootstrap_interval(
            final_regrets - self.baselines.loc[(name, baseline), "by_seed"]
        )

    def is_censored(self, name: str, baseline: str) -> bool:
        """Whether the default method never reaches the baseline's final regret."""
        target = np.mean(self.baselines.loc[(name, baseline), "by_seed"])
        ends_above = bool(self.regrets[name][:, -1].mean() > target)
        return ends_above and self.estimate_saving(name, baseline).mean < 1

    def _resample_saving(self, name: str, baseline: str) -> np.ndarray:
        if (name, baseline) not in self._ratios:
            final_regrets = np.array(self.baselines.loc[(name, baseline), "by_seed"])
            cells, rng = BENCHMARK_CASES[name].cells, np.random.default_rng(0)
            ratio = resample_budget_ratio(self.regrets[name], final_regrets, cells, rng)
            self._ratios[name, baseline] = ratio
        return self._ratios[name, baseline]
