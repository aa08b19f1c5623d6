# %% [markdown]
# # Beating the paper
#
# AOE-MF-PM trusts its surrogate fully, and corrects it from one number for each cell. Yet each
# logged user is evidence about *every candidate that would have made the same decision*. The
# default method, [`stacked`](model.ipynb), uses that. This page compares it with the paper's
# methods and with Bayesian optimisation on simulated problems. The
# [real problems](real_problems.ipynb) are the stronger evidence.

# %% tags=["parameters"]
quick: bool = False

# %%
from aoemf.experiments.parameters import check_parameters

check_parameters(globals())

import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap

from aoemf._plotting import BLACK, STYLES, add_shared_legend, create_figure
from aoemf._statistics import Estimate
from aoemf.experiments.records import record
from aoemf.surrogates.sparse_gp import SparseGP
from aoemf_book.bench.regret_plots import BACKGROUND_STYLE, create_regret_grid, plot_regret
from aoemf_book.bench.suite.cases import BENCHMARK_CASES, REPORT_SEEDS
from aoemf_book.bench.suite.results import SuiteResults
from aoemf_book.display import show_figure, show_markdown, show_table
from aoemf_book.problems.playlists import Playlists
from aoemf_book.summaries import load_summary
from aoemf_book.tutorial_plots import deploy_cells, plot_belief
from aoemf_book.verdicts import format_estimate, get_finding

problem, cells = Playlists().problem(), [(4, 2000), (36, 2000)]
threshold, curiosity = problem.space.candidates["threshold"], problem.space.contexts["curiosity"]
actions = (curiosity.to_numpy() > threshold.to_numpy()[:, None]).astype(int)
is_shared = sum(actions == actions[candidate] for candidate, _ in cells) > 0
figure, panels = create_figure(3, height=3.8, width=10)
colors = ListedColormap(["w", "#c6dbef", "#fdd9a0"])
panels[0].pcolormesh(threshold, curiosity, np.where(is_shared, 1 + actions, 0).T, cmap=colors)
panels[0].vlines([threshold[candidate] for candidate, _ in cells], 0, 1, BLACK)
panels[0].text(0.27, 0.7, "new", ha="center")
panels[0].text(0.68, 0.25, "familiar", ha="center")
panels[0].set(title="decisions", xlabel="threshold", ylabel="curiosity")
for axes, method in zip(panels[1:], ["aoe-mf-pm", "stacked"], strict=True):
    study = problem.study(method=method, surrogate=SparseGP(4), cell_sizes=[2000])
    plot_belief(axes, deploy_cells(study, problem, cells, seed=0), problem)
    axes.set_title(method)
    axes.autoscale(axis="y")
panels[1].set_ylim(panels[2].get_ylim())
add_shared_legend(figure, 5)
show_figure(
    figure,
    "One run on the music app of the first chapters. Two candidates were deployed (black lines), "
    f"and between them they made {is_shared.mean():.0%} of all candidates' decisions (coloured). "
    "The other panels show each method's posterior from those users, with the same low-capacity "
    "surrogate. The band of stacked is wide where no candidate has been deployed, because two "
    "cells cannot rule out effects that the decisions do not explain.",
    "Decisions shared with two deployed candidates, and the beliefs of AOE-MF-PM and stacked",
)

# %% [markdown]
# ## The comparison
#
# Every method gets the same surrogate, cells, first two candidates and seeds, and deploys one
# candidate to each cell. The baselines are:
#
# - the paper's five methods, and [our two variants](low_bias.ipynb) of them;
# - `botorch`, a GP with known noise and qLogNEI {cite:p}`ament2023`;
# - `botorch-multitask`, which takes Eq. 3 as a second task, as in Ax's online-offline tuning
#   {cite:p}`letham2019`;
# - `doubly-robust`, off-policy selection from random deployments with the surrogate as its outcome
#   model {cite:p}`dudik2011`, with plain or clipped weights.
#
# `stacked` was developed, and each problem's best baseline selected, on other seeds and reward
# tables than those reported. The kinds of problem are the same, though, and so are the CNNs, where
# a seed draws only the users. AOE and AOE-MF-UCB do not run on the CNNs, whose surrogate has no
# uncertainty. A *misspecified* problem is built to contradict the methods' priors.

# %%
suite = SuiteResults(load_summary("suite"))
rows = [
    (name, case.description, f"{case.cells} of {case.size:,}", "yes" * case.is_misspecified)
    for name, case in BENCHMARK_CASES.items()
]
show_table(pd.DataFrame(rows, columns=["problem", "description", "cells", "misspecified"]))

figure, panels = create_regret_grid(list(BENCHMARK_CASES))
for name, case in BENCHMARK_CASES.items():
    best = suite.best_baselines[name]
    curves = suite.baselines.loc[name, "curve"].to_dict()
    curves["stacked"] = suite.regrets[name][:, : case.cells].mean(axis=0)
    for method, curve in curves.items():
        style = BACKGROUND_STYLE | {"label": "other baselines"}
        if method in ("stacked", "aoe-mf-pm", best):
            style = dict(zip(["color", "marker"], STYLES[method], strict=True), label=method)
        plot_regret(panels[name], curve, case.size, **style)
    panels[name].axhline(curves[best][-1], color=BLACK, ls=":", lw=0.8)
add_shared_legend(figure)
show_figure(
    figure,
    f"Means of {len(REPORT_SEEDS)} paired seeds. Regret is the paper's metric gap. Each panel "
    "colours stacked, AOE-MF-PM and the best baseline, whose final regret is the dotted line.",
    "Regret against users, on each problem of the simulated suite",
)

# %% [markdown]
# The **saving** is the best baseline's budget, divided by the users after which the mean regret of
# `stacked` stays at or below that baseline's final one. If that takes more than the budget,
# the saving is below 1, and `stacked` runs for a second budget, except on the CNNs and the
# misspecified problems. If its run ends too early, the saving is "under" an upper bound, and that
# bound enters the means below, in favour of `stacked`.
# Brackets are 95% intervals from resampling the paired seeds. A negative difference in final
# regret favours `stacked`.

# %%
rows, worse, unproven = [], [], []
for name, best in suite.best_baselines.items():
    saving, difference = suite.estimate_saving(name, best), suite.estimate_difference(name, best)
    worse += [f"`{name}`"] * (difference.low > 0)
    unproven += [f"`{name}`"] * (saving.low <= 1)
    rows.append(
        {
            "problem": name,
            "best baseline": best,
            "saving": "under " * suite.is_censored(name, best) + f"{saving:.1f}",
            "baseline's regret": suite.baselines.loc[(name, best), "curve"][-1],
            "difference": format_estimate(difference),
        }
    )
show_table(pd.DataFrame(rows), 4)
headline = suite.estimate_mean_saving(suite.best_baselines)
problem_count = sum(not case.is_misspecified for case in BENCHMARK_CASES.values())
show_markdown(
    f"Over the {problem_count} problems that are not misspecified, the saving's geometric mean is "
    f"**{headline:.1f}**. Selecting each best baseline in hindsight, on the reported seeds, "
    "credits the baselines with their sampling noise, and gives "
    f"{suite.estimate_mean_saving(suite.hindsight_baselines):.1f}. "
    f"A saving above 1 is not shown on {', '.join(unproven) or 'no problem'}. The final regret is "
    f"significantly worse than the best baseline's on {', '.join(worse) or 'no problem'}."
    "\n\nA team does not know its problem's best baseline. This is the saving against each alone:"
)
savings = {
    baseline: suite.estimate_mean_saving(dict.fromkeys(BENCHMARK_CASES, baseline))
    for baseline in suite.baselines.index.unique("method")
}
savings = dict(sorted(savings.items(), key=lambda item: item[1].mean))
show_table(
    pd.DataFrame({"baseline": list(savings), "saving": map("{:.1f}".format, savings.values())})
)
savings = {"each problem's best baseline": headline} | savings
rows = [{"baseline": name, "problems": problem_count} | vars(e) for name, e in savings.items()]
record("savings", pd.DataFrame(rows))

# %% [markdown]
# ## Do non-linear fidelities help?
#
# The paper leaves them to future work. Here emukit's non-linear model {cite:p}`perdikaris2017` and
# Eq. 7 are fitted to the same 20 small and 8 large cells, with the same prior mean and noise. The
# error is the root mean square over up to 300 candidates, and the gap is that of the pick among
# them.

# %%
compared = load_summary("nonlinear")
changes = [Estimate(row.mean, row.low, row.high) for row in compared.itertuples()]
compared["difference"] = list(map(format_estimate, changes))
compared["it helps"] = [get_finding(change, below=0) for change in changes]
show_table(compared.drop(columns=["mean", "low", "high"]), 4)

# %% [markdown]
# ## Where it does not help
#
# - **When a baseline's regret is already near zero.** With a good surrogate, AOE-MF-PM's final
#   regret is that of a near tie, and the best few CNNs differ by a handful of images. Separating
#   those takes most of the budget, for `stacked` too.
# - **In the first cells.** Two of them are drawn at random, as for every method. A saving of 4
#   leaves only three to choose.
# - **When only the candidates' features matter**, or the study has totals alone. It must first
#   learn that its other terms are small, and a plain GP on the cells' means does better.
# - **While preferences drift and the study has no periods**, as in the first half of `drift`.
