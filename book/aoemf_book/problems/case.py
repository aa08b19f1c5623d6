"""A benchmark problem, together with the trials that every method runs on it."""

from collections.abc import Callable
from dataclasses import dataclass

from aoemf.problems import ProblemConfig

FIRST_REPORT_SEED, FIRST_DEVELOPMENT_SEED = 100, 1000


def get_report_seeds(count: int) -> range:
    return range(FIRST_REPORT_SEED, FIRST_REPORT_SEED + count)


def get_development_seeds(count: int) -> range:
    return range(FIRST_DEVELOPMENT_SEED, FIRST_DEVELOPMENT_SEED + count)


@dataclass(frozen=True)
class Schedule:
    """How a simulated study is configured and told its results."""

    size: int  # users in each trial
    cells: int = 20  # the number of trials
    is_label: bool = False  # whether each context has one correct action
    trials_per_period: int = 0  # 0: no periods
    totals: bool = False  # whether the study is told totals instead of rows
    goal: str = "maximise"
    first_scored_trial: int = 0  # before this index, the true metric is not yet the final one


@dataclass(frozen=True)
class Case:
    description: str
    get_config: Callable[[int], ProblemConfig]  # from the seed
    schedule: Schedule
    is_held_out: bool = False  # whether it was excluded from the default method's development

    @property
    def half(self) -> str:
        return "held out" if self.is_held_out else "development"
