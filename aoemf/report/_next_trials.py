"""The next trials: asks for them, explains them, and formats their rows for the user's files."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from aoemf._data.journal import Trial
from aoemf._io.csv_file import format_csv
from aoemf._io.directory import find_file, read_csv_layout
from aoemf.recommendation import Recommendation
from aoemf.report._html import format_probability
from aoemf.report.sections import get_control, get_metric_format, rank_candidates
from aoemf.study import Study

LEADER_COUNT = 3  # of the candidates that a low-ranked trial is compared with


class NewRows(NamedTuple):
    instruction: str
    text: str  # to append or save, as the instruction says
    with_header: str


def plan_trials(
    study: Study, best: Recommendation | None, period: str | None, trial_count: int | None
) -> list[tuple[Trial, str]]:
    """Ask for up to ``trial_count`` trials, and return each with its reason.

    With None, ask for one, and for a second if the first is the period's control.
    """
    board, control = None if best is None else rank_candidates(best), get_control(study)
    planned: list[tuple[Trial, str]] = []
    while len(planned) < (trial_count or 1):
        is_random = study.is_in_initial_design
        if (trial := study.ask(period)) is None:
            break
        if trial.allocation is not None:
            reason = (
                f"Contexts enrolled by quota: {trial.allocation['context'].nunique():,}. About "
                f"{study.estimate_traffic(trial):,.0f} users must arrive to fill the quotas."
            )
        elif trial.candidate == control and period:
            reason = "The control runs in every period, so that drift is not mistaken for a lift."
            trial_count = trial_count or 2
        elif is_random or board is None:
            reason = "The first trials try random candidates."
        else:
            reason = _explain_choice(study, board, trial.candidate)
        planned.append((trial, reason))
    return planned


def _explain_choice(study: Study, board: pd.DataFrame, candidate: object) -> str:
    """Say what a trial of ``candidate`` can show, from the leaderboard and the decisions."""
    row, leader, space = board.loc[candidate], board.iloc[0], study.data.space
    if np.isnan(row["rank"]):
        return "It has no estimate yet."
    if row["rank"] == 1:
        return "It leads, and more users will narrow its interval."
    rank = f"It ranks {row['rank']:.0f} of {board['rank'].max():,.0f}"
    if candidate == get_control(study):
        return f"{rank}, but every lift is measured from it."
    sign, end = (-1, "low") if study.config.goal == "minimise" else (1, "high")
    if sign * row[end] > sign * leader["mean"]:
        number = get_metric_format(study, row["high"] - row["low"])
        reason = (
            f"{rank}, but its metric could be as {end} as {number.format(row[end])}, against "
            f"{number.format(leader['mean'])} estimated for {leader.name}."
        )
        for name in study.config.guardrails:
            probability = format_probability(row[f"{name}_probability"])
            reason += f" It meets the guardrail {name} with a probability of {probability}."
        return reason
    leaders = board["rank"].dropna().index.drop(candidate)[:LEADER_COUNT]
    policy, *policies = (
        space.policies.get_action_probabilities(space.get_candidate_index(name))
        for name in (candidate, *leaders)
    )
    if (share := space.weights @ (policy * (np.ptp(policies, axis=0) > 0)).sum(axis=1)) >= 0.01:
        return (
            f"{rank} and is unlikely to win, but {share:.0%} of its users get an action on which "
            f"the leaders ({', '.join(map(str, leaders))}) differ, so it helps to compare them."
        )
    return f"{rank} and is unlikely to win, but the method rates no available trial higher."


def format_new_rows(study: Study, directory: Path, table: str, trials: list[Trial]) -> NewRows:
    """Return the rows of ``trials`` in the column order and delimiter of the table's file."""
    frame = (
        study.trials.reset_index() if table == "trials" else study.allocations
    ).convert_dtypes()
    new = frame[frame["trial"].isin([trial.id for trial in trials])].dropna(axis=1, how="all")
    if (path := find_file(directory, table)) is None:
        return NewRows(f"Save this as {table}.csv", format_csv(frame), format_csv(frame))
    columns = {str(name): header for name, header in study.config.columns.items()}
    if (layout := read_csv_layout(path, table, columns)) is None:
        return NewRows(f"Add this to {path.name}", format_csv(new), format_csv(new))
    delimiter, names = layout
    added = [name for name in new if name not in names]
    new = new.reindex(columns=names + added)
    header = f"{delimiter.join(['', *added])!r} to the header and " if added else ""
    rows = format_csv(new, delimiter, header=False)
    return NewRows(f"Add {header}these rows to {path.name}", rows, format_csv(new, delimiter))
