# %% [markdown]
# # Guardrails against Ax
#
# The candidate with the highest metric often does harm elsewhere. Here it breaks a
# [guardrail](manual.md), and a study must find the best candidate that does not. The baseline is
# Ax with an outcome constraint.
#
# The candidates are e-mail policies, and the metric is site visits, replayed from a randomised
# experiment {cite:p}`hillstrom2008`. That data has no unsubscribes, so **the guardrail's metric is
# simulated**: its rate depends on the e-mail and on the customer segment. Regret is the visit rate
# lost against the best policy within the guardrail. A recommendation that breaks the guardrail
# counts as the worst policy of all.
#
# - **`aoemf`**, with its defaults, deploys one candidate in each cell.
# - **Ax's empirical-Bayes Thompson sampling** splits each cell over its arms, by their probability
#   of being the best feasible one.
# - **Ax's `Client`**, with its default Bayesian optimisation over the policies' settings, deploys
#   one candidate in each cell. A run takes a minute, so it has few seeds.
#
# All get the same users, and recommend the highest estimate that is probably feasible. Ax's number
# of arms, the probability that it requires, and whether the `Client` may recommend an undeployed
# policy are whichever did best on the reported seeds, which favours Ax. Ax has no input for the
# policies' decisions. `aoemf` reads them, so each user informs it about many policies.

# %% tags=["parameters"]
quick: bool = False

# %%
from aoemf.experiments.parameters import check_parameters

check_parameters(globals())

import numpy as np
import pandas as pd

from aoemf._plotting import BLACK, BLUE, ORANGE, add_shared_legend, create_figure
from aoemf._statistics import Estimate
from aoemf_book.bench.guardrails import CLIENT, OURS, SCHEDULE, THOMPSON
from aoemf_book.display import show_figure, show_markdown, show_table
from aoemf_book.summaries import load_summary

summary = load_summary("guardrails")
for name in ("violation", "ratio"):
    ends = summary[[f"{name}_mean", f"{name}_low", f"{name}_high"]].to_numpy()
    summary[name] = [Estimate(*row) for row in ends]
problems = summary.groupby("problem", sort=False)
users = SCHEDULE.size * np.arange(1, SCHEDULE.cells + 1)
styles = {OURS: (BLACK, "h"), THOMPSON: (ORANGE, "s"), CLIENT: (BLUE, "^")}

figure, axes = create_figure(len(problems))
for panel, (problem, rows) in zip(axes, problems, strict=True):
    for row in rows.itertuples():
        color, marker = styles[row.method]
        panel.plot(users, row.curve, color=color, marker=marker, ms=4, label=row.method)
    panel.set(title=problem, xlabel="users", ylabel="mean regret", ylim=0)
    panel.xaxis.set_major_formatter("{x:,.0f}")
    panel.locator_params("x", nbins=4)
add_shared_legend(figure)
curves = summary[["problem", "method", "curve"]].assign(users=[users] * len(summary))
show_figure(
    figure,
    f"Mean regret after each of {SCHEDULE.cells} cells of {SCHEDULE.size:,} users.",
    "Regret against users under a guardrail",
    data=curves.explode(["curve", "users"]).rename(columns={"curve": "regret"}),
)
columns = {
    "problem": summary.problem,
    "method": summary.method,
    "seeds": summary.seeds,
    "final regret": [curve[-1] for curve in summary.curve],
    "final pick breaks the guardrail": [f"{rate:.0%}" for rate in summary.violation],
    "its users ÷ ours": ["" if np.isnan(ratio.mean) else f"{ratio:.1f}" for ratio in summary.ratio],
}
show_table(pd.DataFrame(columns), 4)
show_markdown(
    "The last column compares the users that each needs to reach, and stay at, the larger of the "
    "two final regrets, on their shared seeds. Brackets are 95% intervals: exact for rates, and "
    "from a paired bootstrap for ratios."
)
for problem, rows in problems:
    facts, thompson = rows.iloc[0], rows[rows.method == THOMPSON].iloc[0]
    closest = rows.loc[rows.ratio_mean.idxmin()]
    show_markdown(
        f"**{problem}.** The policy with the most visits has an unsubscribe rate of "
        f"{facts.top_rate:.2%}, against a limit of {facts.limit:.2%}, which "
        f"{facts.feasible_share:.0%} of the policies meet. Thompson sampling did best with "
        f"{thompson.arms:.0f} arms and a required probability of {thompson.min_probability:g}. "
        f"The closest baseline ({closest.method}) needs {closest.ratio:.1f} times our users."
    )

# %% [markdown]
# Two of these ratios are less certain than their intervals suggest. The `Client`'s mean is over few
# seeds and does not fall steadily, so the cell from which it stays low is largely noise. Where both
# methods end at zero regret, the ratio compares their slowest seeds, so one run can decide it.
