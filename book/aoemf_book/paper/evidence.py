"""Means and paired differences of scores, side by side for the main table and the pooled ones."""

from typing import NamedTuple

import pandas as pd

from aoemf._statistics import Estimate, compute_bootstrap_interval
from aoemf_book.paper.scores import estimate_difference
from aoemf_book.verdicts import format_estimate

MAIN, POOLED = "main table", "pooled tables"


class Score(NamedTuple):
    """Selects one value per seed of the main table, or per pooled table."""

    label: str
    column: str = "gap"
    inducing_points: int = 10
    budget: int = 6000


class Evidence:
    """Estimates from both sources.

    Args:
        main: Scores by seed, with a column ``inducing_points``.
        pooled: The same by ``table_seed``.
    """

    def __init__(self, main: pd.DataFrame, pooled: pd.DataFrame) -> None:
        sources = {MAIN: main.set_index("seed"), POOLED: pooled.set_index("table_seed")}
        key = ["label", "inducing_points", "budget"]
        self._series = {name: dict(iter(table.groupby(key))) for name, table in sources.items()}

    def get_values(self, source: str, score: Score) -> pd.Series:
        """Return the score by seed or by table. Raises `KeyError` if it was not run."""
        return self._series[source][score.label, score.inducing_points, score.budget][score.column]

    def estimate(self, source: str, first: Score, second: Score | None = None) -> Estimate:
        """Return the mean of ``first``, less ``second`` if given, with a 95% interval."""
        if second is None:
            return compute_bootstrap_interval(self.get_values(source, first))
        return estimate_difference(self.get_values(source, first), self.get_values(source, second))

    def tabulate(self, rows: dict[str, list[Score]]) -> pd.DataFrame:
        """Return `estimate` of each row's scores for both sources; empty where not run."""
        table = pd.DataFrame({"quantity [95%]": list(rows)})
        for source in self._series:
            table[source] = [self._format_scores(source, scores) for scores in rows.values()]
        return table

    def _format_scores(self, source: str, scores: list[Score]) -> str:
        if any((s.label, s.inducing_points, s.budget) not in self._series[source] for s in scores):
            return ""
        estimate = self.estimate(source, *scores)
        return format_estimate(estimate, digits=3) if len(scores) == 2 else f"{estimate:.3f}"
