# %% [markdown]
# # Real problems
#
# How many users does [the default method](model.ipynb) need on real models and real feedback? Each
# problem below replays public data, so the true metric of every candidate is known. *Regret* is
# the best candidate's metric minus that of the recommended one. Half of the problems were held
# out: the split preceded every run, and no hyperparameter was tuned on them. They are not unseen,
# though: SST-2 served to try a prototype of targeted trials, and the model was revised, on the
# other half and on simulations, after earlier versions had been measured on all problems with the
# reported seeds.

# %% tags=["parameters"]
quick: bool = False

# %%
from aoemf.experiments.parameters import check_parameters

check_parameters(globals())

import pandas as pd

from aoemf._plotting import BLACK, BLUE, GREEN, RED, add_shared_legend
from aoemf._statistics import Estimate
from aoemf.experiments.records import record
from aoemf_book.bench.outside import DEVELOPMENT_SEEDS
from aoemf_book.bench.regret_plots import BACKGROUND_STYLE, create_regret_grid, plot_regret
from aoemf_book.bench.release import RELEASE
from aoemf_book.display import show_figure, show_markdown, show_table
from aoemf_book.problems.real import REAL_CASES
from aoemf_book.summaries import load_summary

summary = load_summary("real_problems")
ratios = summary[summary["kind"] == "ratio"]
record(
    "savings", ratios[["problem", "design", "baseline", "method", "measure", "mean", "low", "high"]]
)
ratios = ratios.set_index(["problem", "design", "baseline", "measure"]).sort_index()
curves = summary[summary["kind"] == "curve"].set_index(["problem", "method"])
halves = {
    half: [name for name, case in REAL_CASES.items() if case.half == half]
    for half in ("held out", "development")
}


def format_ratio(problem: str, design: str, baseline: str, measure: str = "users") -> str:
    if (key := (problem, design, baseline, measure)) not in ratios.index:
        return ""
    estimate = Estimate(*ratios.loc[key, ["mean", "low", "high"]])
    digits = 3 if estimate.mean < 0.1 else 2 if estimate.mean < 1 or measure == "regret" else 1
    return f"{estimate:.{digits}f}"


def get_best_outside(problem: str, baseline: str = "best outside") -> str:
    return ratios.loc[(problem, "single", baseline, "users"), "method"]


def show_ratios(design: str, baseline: str, columns: dict[str, tuple[str, str]]) -> None:
    rows = [
        {"problem": name if name in REAL_CASES else f"mean, {name}"}
        | {baseline: get_best_outside(name, baseline) if name in REAL_CASES else ""}
        | {title: format_ratio(name, design, *key) for title, key in columns.items()}
        for half, names in halves.items()
        for name in [*names, half]
    ]
    show_table(pd.DataFrame(rows))


# %% [markdown]
# ## Summary
#
# Each figure says how many times fewer users the default method needs for the same regret; below
# 1, it needs more. They are geometric means over problems, with 95% intervals over paired seeds.
# Each problem's best outside method is selected on other seeds. The best *in hindsight* has the
# lowest final regret on the reported seeds, which credits it with its sampling noise.

# %%
rows = [
    {"problems": half, "design": design}
    | {"against the best outside method": format_ratio(half, design, "best outside")}
    | {"against the best in hindsight": format_ratio(half, design, "hindsight")}
    | {f"against {RELEASE}": format_ratio(half, design, "release")}
    for half in halves
    for design in ("targeted", "single")
]
show_table(pd.DataFrame(rows))

for half, names in halves.items():
    figure, panels = create_regret_grid(names)
    for name in names:
        styles = {
            "targeted": {"color": RED, "marker": "o", "label": "targeted"},
            "single": {"color": BLACK, "marker": "h", "label": "single"},
            "release": {"color": GREEN, "marker": "^", "label": RELEASE},
            get_best_outside(name): {"color": BLUE, "marker": "s", "label": "best outside"},
        }
        for method, curve in curves.loc[name, "curve"].items():
            style = styles.get(method, BACKGROUND_STYLE | {"label": "other outside"})
            plot_regret(panels[name], curve, REAL_CASES[name].schedule.size, **style)
    add_shared_legend(figure, 5)
    show_figure(
        figure,
        f"Problems: {half}. The mean regret after each trial, for the default method's two designs "
        "and the baselines. A line stops where the mean regret is 0.",
        f"Regret against users enrolled on the real problems, {half}",
        data=curves.loc[names, "curve"].explode().rename("regret").reset_index(),
    )

# %% [markdown]
# ## Targeted trials
#
# With [`design="targeted"`](targeted.ipynb), a trial enrols only the contexts that it needs.
# *Users* counts those enrolled, which is the cost of labels or ratings. *Traffic* counts everyone
# who must arrive until each trial's quotas are full, which is the cost of a live test in time.

# %%
show_ratios(
    "targeted",
    "best outside",
    {
        "users, against it": ("best outside", "users"),
        f"users, against {RELEASE}": ("release", "users"),
        f"traffic, against {RELEASE}": ("release", "traffic"),
    },
)

# %% [markdown]
# Model Selector also chooses contexts, but needs the full label, so it applies to the two-class
# problems. In equal batches, with regret averaged over all trials, as a multiple of its own:

# %%
rows = [
    {"problem": name}
    | {"times fewer users": format_ratio(name, "targeted", "model-selector")}
    | {"regret": format_ratio(name, "targeted", "model-selector", "regret")}
    for name in [*halves["held out"], *halves["development"], "all"]
]
show_table(pd.DataFrame(rows).query("regret != ''"))

# %% [markdown]
# ## One candidate for each cell
#
# The default design takes users as they arrive, so here it is compared with the best outside
# method that does the same. The last column is its regret, averaged over all trials, as a multiple
# of the earlier release's; lower is better.

# %%
show_ratios(
    "single",
    "best untargeted",
    {
        "users, against it": ("best untargeted", "users"),
        f"users, against {RELEASE}": ("release", "users"),
        f"regret, against {RELEASE}": ("release", "regret"),
    },
)

# %% [markdown]
# ## Users until a clear winner
#
# A study looks after every trial. *Clear* is the share that names a clear winner within the budget,
# *users* the median cost among those, and *wrong* the share of all studies whose first clear winner
# is not the best. Most of these problems have near ties at the top, which only targeted labels
# separate within such a budget. The [calibration page](calibration.ipynb) checks the intervals of
# the same studies.

# %%
stopping = summary[summary["kind"] == "stopping"].set_index(["problem", "design"])
rows = [
    {"problem": name, "design": design, "clear": f"{row['clear']:.0%}"}
    | row[["users", "traffic"]].to_dict()
    | {"wrong": f"{Estimate(*row[['mean', 'low', 'high']]):.0%}"}
    for name in [*halves["held out"], *halves["development"]]
    for design, row in stopping.loc[name].iterrows()
    if row["clear"]
]
show_table(pd.DataFrame(rows), 0)
show_markdown("In the pairs of a problem and a design not listed, no study named a clear winner.")

# %% [markdown]
# ## Limits
#
# - Targeted trials save the most users where feedback is a label. On the e-mails, they save little
#   or nothing against the earlier release, and on every problem they need more traffic.
# - Model Selector needs fewer users on three of the four two-class problems. A first targeted trial
#   of labels is chosen from the prior alone, and the pick after it can be poor, as on `cola`.
# - On `hillstrom-visits`, both designs end with a higher regret than the earlier release, and so
#   does the single design on both own-action problems. The priors allow for effects of the
#   candidates themselves and for a trend, which these problems lack. Narrower priors need fewer
#   users here, but miss the [coverage targets](calibration.ipynb) where those effects exist.
#
# ## Method
#
# **Problems.** The model collections are those of {cite:t}`okanovic2024`, with each data set's own
# labels; feedback says whether the deployed model's answer was correct. They and the
# [CNNs](cnn.ipynb) run with `feedback_model="label"`. The recommenders are trained on some users of
# Jester {cite:p}`goldberg2001`, and feedback is another user's own rating. The e-mail policies are
# trained on a quarter of the customers of {cite:t}`hillstrom2008`, and feedback is resampled from
# the other customers of the same segment and e-mail. In an *own-action* problem, the study cannot
# see that two candidates made the same decision, as with prompts or ranked lists. Users arrive
# with replacement. `make bench` downloads the files by commit and checksum, or reads them from
# `DATA=directory`, under `<owner>/<repository>/<path>`.
#
# **Cells.** Every method gets the same cells. Their size was set from the data alone, so that one
# cell's standard error is about the gap from the best candidate to the 90th percentile, within
# the limits in `aoemf_book/problems/real.py`.

# %%
rows = [
    {"problem": name, "description": REAL_CASES[name].description}
    | {"cells": "{0.cells} of {0.size:,}".format(REAL_CASES[name].schedule)}
    | {
        "seeds": ", ".join(
            f"{curves.loc[(name, method), 'studies']:.0f}"
            for method in ("single", "targeted", get_best_outside(name), "release")
        )
    }
    for name in [*halves["held out"], *halves["development"]]
]
show_table(pd.DataFrame(rows))
show_markdown(
    "The seeds are those of the single and targeted designs, the outside methods and the earlier "
    f"release. A comparison uses the seeds that both sides have.\n\n**Baselines.** `{RELEASE}` is "
    "this library's default method at that commit, which deploys one candidate to each cell. Each "
    "outside method's setting, and each problem's best outside method, were selected on "
    f"{len(DEVELOPMENT_SEEDS)} other seeds of that same problem, held out or not, which favours "
    "them. They see one candidate of each group of identical policies."
)

# %% [markdown]
# - `a-ops`: Active Offline Policy Selection {cite:p}`konyushkova2021`, without offline estimates,
#   which no method gets here. It deploys one candidate to each cell.
# - `successive-halving`, and `ax-thompson`, which is Ax's own empirical-Bayes Thompson sampler.
#   Both split a cell over a random subset of the candidates, whose size is their setting.
# - `doubly-robust`: off-policy selection {cite:p}`dudik2011`, with each action's mean feedback as
#   its reward model. It may split a cell over many candidates.
# - `model-selector` {cite:p}`okanovic2024`, on the two-class problems.
#
# **Ratios.** The target is the larger of the two methods' final mean regrets. Each method's cost
# runs up to the trial from which its mean regret stays at or below that target. With 20 trials, a
# ratio of users cannot exceed 20. The intervals resample seeds, not problems: the rows of the
# tables show how much a result varies from one problem to the next.
