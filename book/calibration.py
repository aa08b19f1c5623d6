# %% [markdown]
# # Can its answers be trusted?
#
# These checks run [the default method](model.ipynb) where the truth is known: on the
# [real problems](real_problems.ipynb), and on simulated scenarios that each violate one assumption
# of a simpler model. Every study has default settings, with the first candidate as its control, on
# seeds on which no value was tuned, though misses on them prompted revisions of the model.
# Brackets hold 95% intervals over studies.
#
# - **Winner**, **lift**, **leaderboard**: how often the final 95% interval holds the truth, for the
#   recommended candidate, its lift, and every candidate. Target: 88% on each problem, 93% pooled.
# - **Wrong**: the studies that name a wrong [clear winner](manual.md) at any look, looking after
#   every trial. Among equal arms, any clear winner is wrong. Target: at most 5%.
# - **Loss**: the mean stated expected loss over the mean true loss, if that is not 0. Target: at
#   least 0.5.
# - **Width**: the median width of the winner's interval over that of its raw mean. A winner with no
#   cell of its own is compared with the last trial's mean. Target: at most 1.2. Targeted
#   trials have no raw mean.

# %% tags=["parameters"]
quick: bool = False

# %%
from aoemf.experiments.parameters import check_parameters

check_parameters(globals())

import pandas as pd
from matplotlib.ticker import PercentFormatter

from aoemf._plotting import BLUE, GREEN, GREY, RED, add_shared_legend, create_figure
from aoemf._statistics import Estimate
from aoemf_book.bench.calibration import (
    CLICKS_PER_CELL,
    LEAD_STANDARD_ERRORS,
    MIN_POWER,
    list_missed_targets,
)
from aoemf_book.display import show_figure, show_markdown, show_table
from aoemf_book.problems.scenarios import SCENARIO_CASES
from aoemf_book.summaries import load_summary

COLUMNS = {
    "winner_covered": "winner",
    "lift_covered": "lift",
    "leaderboard_covered": "leaderboard",
    "wrong": "wrong",
    "loss_ratio": "loss",
    "width_ratio": "width",
}
summary = load_summary("calibration")
checks = summary[summary["check"].isin(COLUMNS)]


def format_check(row: pd.Series) -> str:
    if row["check"].endswith("ratio"):
        return f"{row['mean']:.2f}"
    if row["problem"] == "all":
        return f"{Estimate(*row[['mean', 'low', 'high']]):.1%}"
    return f"{row['mean']:.0%}"


def show_checks(rows: pd.DataFrame, *labels: str) -> None:
    rows = rows.assign(text=rows.apply(format_check, axis=1))
    keys = [*labels, "studies"]
    table = rows.pivot_table("text", keys, "check", "first", sort=False)
    table = table[[check for check in COLUMNS if check in table]]
    show_table(table.rename(columns=COLUMNS).rename_axis(columns=None).reset_index())


# %% [markdown]
# ## Pooled

# %%
show_checks(checks.query("problem == 'all' and group != 'all'"), "design", "group")
missed = [
    f"- `{row['problem']}`, {row['design']}: {COLUMNS[row['check']]}, {format_check(row)}"
    for _, row in list_missed_targets(summary).iterrows()
]
power = summary[summary["group"] == "power"]
missed += [
    f"- power, {row.problem}: {row.mean:.0%}" for row in power.itertuples() if row.mean < MIN_POWER
]
show_markdown("\n".join(["**Missed targets:**\n", *missed]) if missed else "Every target is met.")

# %% [markdown]
# ## The probability of being best

# %%
figure, panels = create_figure(2, height=4.2, width=8)
styles = {"scenarios": (GREEN, "^"), "development": (BLUE, "s"), "held out": (RED, "o")}
reliability = summary.query("check == 'reliability' and group != 'all'")
for axes, (design, bins) in zip(panels, reliability.groupby("design"), strict=True):
    axes.plot([0, 1], [0, 1], color=GREY, lw=0.8)
    for group, part in bins.groupby("group", sort=False):
        errors = [part["mean"] - part["low"], part["high"] - part["mean"]]
        color, marker = styles[group]
        style = {"color": color, "marker": marker, "ms": 5, "ls": "", "elinewidth": 0.6}
        axes.errorbar(part["stated"], part["mean"], errors, label=group, **style)
    axes.set(title=f'design="{design}"', xlabel="stated probability", ylabel="was the best")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
add_shared_legend(figure)
show_figure(
    figure,
    "The final p_best of the recommended candidate, in bins, against how often it was the best, "
    "with exact 95% intervals. Above the diagonal, the method understates it; below, it is "
    "overconfident. A bin with a long interval holds few studies. Equal arms are left out.",
    "Reliability plot of the probability of being best",
    data=reliability[["design", "group", "stated", "mean", "low", "high", "studies"]],
)

# %% [markdown]
# ## Power

# %%
show_markdown(
    "Caution alone would pass the checks above. Here every arm has one cell, with about "
    f"{CLICKS_PER_CELL} clicks at a rate of 30% or 1%, and the best arm leads by "
    f"{LEAD_STANDARD_ERRORS} standard errors of the difference. The target is to name it a clear "
    f"winner in {MIN_POWER:.0%} of studies. The arms run one after another with no period, so a "
    "trend could explain part of a lead. Arms that are opened together do not have that doubt."
)
detected = [f"{Estimate(row.mean, row.low, row.high):.0%}" for row in power.itertuples()]
show_table(power[["problem", "studies"]].assign(detected=detected))

# %% [markdown]
# ## Real problems, one candidate for each cell

# %%
by_problem = checks[checks["problem"] != "all"]
show_checks(by_problem.query("design == 'single' and group != 'scenarios'"), "problem")

# %% [markdown]
# ## Real problems, targeted trials

# %%
show_checks(by_problem.query("design == 'targeted'"), "problem")

# %% [markdown]
# ## Scenarios

# %%
show_checks(by_problem.query("group == 'scenarios'"), "problem")
rows = [
    (name, case.description, f"{case.schedule.cells} of {case.schedule.size:,}")
    for name, case in SCENARIO_CASES.items()
]
show_table(pd.DataFrame(rows, columns=["problem", "description", "cells"]))

# %% [markdown]
# With periods, the truth is the metric in the last period, and `preference-change` counts clear
# winners only after the change. With a trend and no periods, it is the average over the trials.
# The raw mean's interval assumes independent rows and a constant metric. Where a scenario has a
# trend, a change or repeated users, that interval is too narrow, so a calibrated one is wider.
