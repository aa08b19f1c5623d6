# %% [markdown]
# # 3,000 CNNs: Figures 3 and 8
#
# The candidates are small image classifiers, one for each point of the paper's grid. The users
# are the 10,000 test images of CIFAR-10 {cite:p}`krizhevsky2009`: an image's feedback is 1 if it is
# classified correctly, so the metric is test accuracy. The surrogate is a ResNet-50 whose dense
# head gives the probability that a prediction is correct. Here a method may also choose the size of
# each cell.
#
# **The pre-trained head alone nearly solves this problem**, before any user arrives, and the
# baselines have no such prior. [The surrogate's section](#the-surrogate) measures that, and
# repeats the experiment with a weak surrogate.

# %% tags=["parameters"]
table: str = ""  # the directory that `make cnn-table` wrote; empty for the shipped one
budget: int = 60000  # users, the initial design included
cell_sizes: list[int] = [1000, 5000]
overhead: int = 0
baseline_repeats: int = 100
repeats: int = 50  # of AOE-MF-PM with the largest cells
sized_repeats: int = 50  # of AOE-MF-PM with cells that it chooses
small_repeats: int = 10  # of AOE-MF-PM with the smallest cells; at most sized_repeats
quick: bool = False

# %%
from aoemf.experiments.parameters import check_parameters

check_parameters(globals())
if quick:
    baseline_repeats, repeats, sized_repeats, budget = 2, 2, 2, min(budget, 15000)
small_repeats = min(small_repeats, sized_repeats)

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from aoemf._plotting import GREY, RED, create_figure
from aoemf._statistics import Estimate, compute_bootstrap_interval
from aoemf.experiments.records import record_results
from aoemf.experiments.runs import Arm
from aoemf_book.bench.cnn_variants import WEAK_COMPONENT_COUNT
from aoemf_book.display import show_figure, show_markdown, show_table
from aoemf_book.paper import claims, curves
from aoemf_book.paper.dense_head import DenseHead
from aoemf_book.paper.runs import run_with_rules
from aoemf_book.paper.scores import (
    compute_scores,
    compute_sweep_results,
    estimate_difference,
    tabulate_scores,
)
from aoemf_book.paper.specifications import judge_specifications, tabulate_verdicts
from aoemf_book.paper.verdict_tables import show_verdicts
from aoemf_book.paths import BOOK
from aoemf_book.problems.cnn import SURROGATE, CNNs
from aoemf_book.summaries import load_summary
from aoemf_book.verdicts import format_estimate, get_finding

directory = Path(table or BOOK / "data")
config, head = CNNs.load(directory), DenseHead.load(directory / SURROGATE)
problem, provenance = config.problem(), config.record()
small, large, truth = min(cell_sizes), max(cell_sizes), problem.truth
SMALL = "aoe-mf-pm, small cells"


def make_arm(label: str, repeat_count: int, sizes: list[int]) -> Arm:
    settings = {"cell_sizes": sizes, "budget": budget, "overhead": overhead, "surrogate": head}
    return Arm(label, config, label.split(",")[0], range(repeat_count), settings)


runs = run_with_rules(
    [
        make_arm("random", baseline_repeats, [large]),
        make_arm("bo", baseline_repeats, [large]),
        make_arm(claims.PM, repeats, [large]),
        make_arm(claims.CHOSEN, sized_repeats, cell_sizes),
        make_arm(SMALL, small_repeats, [small]),
    ]
)
design_size = 2 * len(cell_sizes)
record_results(compute_sweep_results(runs, design_size))
scores = compute_scores(runs)

# %% [markdown]
# ## The two metrics

# %%
plotted = curves.compute_curves(runs)
show_figure(
    curves.plot_means(plotted),
    f"Means over repeats: {baseline_repeats} of each baseline and {repeats} of AOE-MF-PM, with "
    f"cells of {large:,} users; {sized_repeats} with cells that it chooses; and {small_repeats} "
    f"with cells of {small:,}. The last line is not in the paper.",
    "Best observation and metric gap against users spent on the CNNs",
    number=3,
    data=plotted.drop(columns="sd"),
)
show_figure(
    curves.plot_bands(plotted),
    "The same repeats, with bands of one standard deviation. The log axis cuts off bands that "
    "reach towards zero.",
    "Best observation and metric gap of each method on the CNNs, with standard-deviation bands",
    number=8,
    data=plotted,
)
show_table(tabulate_scores(scores))

# %% [markdown]
# ## Verdicts
#
# Methods are paired on the seeds that they share; [Assumptions](assumptions.md#verdicts) defines
# the columns. Smaller cells are noisier, so sampling noise alone raises their *best observation*.
# The gap is the fairer test; [the surrogate's section](#the-surrogate) returns to its last row.

# %%
show_verdicts(tabulate_verdicts(judge_specifications(scores, claims.CNNS)))

# %% [markdown]
# ## Does choosing the size help?
#
# The paper compares chosen cells with large ones only. When a trial costs only its users, Eq. 8
# favours the smallest cell: five small cells are as informative as a large one, and can adapt in
# between. A fixed `overhead` for each trial is what makes large cells worth their cost, as
# [a sweep](sweeps.ipynb) shows.

# %%
chosen = runs[runs["label"] == claims.CHOSEN]
chosen_sizes = chosen.loc[chosen.groupby("seed").cumcount() >= design_size, "size"]
gaps = scores.pivot(index="seed", columns="label", values="gap")
advantage = estimate_difference(gaps[SMALL], gaps[claims.CHOSEN])
show_markdown(
    f"After the initial design, {(chosen_sizes == small).mean():.0%} of the chosen cells are "
    f"small. Choosing has an advantage of {format_estimate(advantage)} in the gap over always "
    f"taking small cells (paired seeds: {small_repeats}). Whether choosing beats small cells: "
    f"**{get_finding(advantage, above=0)}**."
)

# %% [markdown]
# (the-surrogate)=
# ## The surrogate
#
# The ResNet never sees a test label, except through the feedback of deployed candidates. Its
# features are shipped as their leading principal components, with the projection folded into the
# head. The *weak* head gets only the first component. The table measures Eq. 3 alone, with no GP.

# %%
study = problem.study(method="random", cell_sizes=[large], budget=4 * large)
list(problem.iterate_trials(study, seed=0))
counts, contexts = (
    study.data.observations.count_by_pair(problem.space.shape[1]),
    np.arange(len(problem.rewards)),
)
weak_head = head.truncate_features(WEAK_COMPONENT_COUNT)
heads = {
    "pre-trained": replace(head, is_frozen=True),
    f"retrained on {4 * large:,} users": head,
    "weak, retrained": weak_head,
}
probabilities = {
    "pre-trained, uncompressed": np.load(directory / SURROGATE)["uncompressed_chances"].astype(
        float
    )
} | {name: model.feedback(problem.space, counts, contexts).mean for name, model in heads.items()}
estimates = {name: problem.space.expectation(values) for name, values in probabilities.items()}
figure, panels = create_figure(columns=3, height=3.2)
for axes, name in zip(panels, heads, strict=True):
    axes.axline((0.1, 0.1), slope=1, color=GREY, lw=1)
    axes.plot(truth, estimates[name], ".", color=RED, ms=2, rasterized=True)
    axes.set(xlabel="true accuracy", ylabel="Eq. 3", title=name, ylim=(0.05, 0.55))
show_figure(
    figure,
    "Eq. 3 against the truth for every candidate. Retraining used four random cells.",
    "Scatter plots of predicted against true accuracy",
)
rows = [
    {
        "head": name,
        "its own accuracy": (probabilities[name].argmax(axis=1) == config.stored("labels")).mean(),
        "RMS error of Eq. 3": np.sqrt(np.mean((estimate - truth) ** 2)),
        "gap of Eq. 3's argmax": truth.max() - truth[estimate.argmax()],
    }
    for name, estimate in estimates.items()
]
show_table(pd.DataFrame(rows), 4)

# %% [markdown]
# ### Retraining, and the GP's correction
#
# The *correction* is the gap of Eq. 3's own argmax less that of the GP's, in the same run, so it is
# positive where the GP helps. Cells are large unless they are chosen.

# %%
variants = dict(iter(load_summary("cnn_variants").set_index("seed").groupby("label", sort=False)))
by_head = {k.removeprefix("aoe-mf-pm, "): v for k, v in variants.items() if "head" in k}


def format_difference(first: pd.Series, second: pd.Series) -> str:
    return format_estimate(estimate_difference(first, second))


rows = [
    {
        "AOE-MF-PM": name,
        "repeats": len(series),
        "gap": series["gap"].mean(),
        "advantage over BO": format_difference(variants["bo"]["gap"], series["gap"]),
        "correction": format_difference(series["surrogate_gap"], series["gap"]),
        "correction if it recommends a deployed candidate": format_difference(
            series["surrogate_gap"], series["deployed_gap"]
        ),
    }
    for name, series in by_head.items()
]
show_table(pd.DataFrame(rows), 4)
frozen, retrained, weak, weak_chosen = by_head.values()
show_markdown(
    "**Retraining does not help.** It raises the gap of Eq. 3's argmax from "
    f"{frozen['surrogate_gap'].mean():.4f} to {retrained['surrogate_gap'].mean():.4f}, and changes "
    f"AOE-MF-PM's by {format_difference(retrained['gap'], frozen['gap'])}.\n\n"
    "**The weak head** underestimates the best candidates by more than half, but ranks them "
    f"roughly right: Eq. 3's argmax has a gap of {weak['surrogate_gap'].mean():.3f}. The GP "
    "removes that offset, and is left overestimating its recommendation by "
    f"{compute_bootstrap_interval(weak['overestimate']):.3f}. "
    "With a dozen cells it improves the ranking only among "
    "the candidates that it has deployed.\n\n"
    "**Chosen against large cells.** With the full head both are near a gap of zero, so claim 6 "
    "has little room to hold on that metric. With the weak head, the advantage of chosen cells is "
    f"{format_difference(weak['gap'], weak_chosen['gap'])}."
)

# %% [markdown]
# ## BO and random
#
# BO's mean gap is no better than random's. Neither Eq. 5's zero prior mean nor the small number of
# trials is the cause: centring the mean does not help, and the tie remains with five times as many
# cells. BO is better than random in a typical run, but has a heavy tail of failures. With a dozen
# cells in four dimensions, some runs never reach the accurate networks. With more cells, some
# settle on a local optimum and redeploy it. Forbidding redeployment tests that explanation, and
# removes the tail.

# %%
baselines = {name: variants[name] for name in sorted(variants) if "head" not in name}
rows = [
    {
        "method": name,
        "mean gap": f"{compute_bootstrap_interval(series['gap']):.3f}",
        "lower quartile": series["gap"].quantile(0.25),
        "median": series["gap"].median(),
        "worst": series["gap"].max(),
        "trials that repeat a candidate": f"{series['repeated_candidate'].mean():.0%}",
    }
    for name, series in baselines.items()
]
show_table(pd.DataFrame(rows))
released, random = variants["bo, small cells, no redeploying"], variants["random, small cells"]
show_markdown(
    "BO's advantage over random is "
    f"{format_difference(variants['random']['gap'], variants['bo']['gap'])} with large cells, and "
    f"{format_difference(random['gap'], released['gap'])} with small cells and no redeploying."
)

# %% [markdown]
# ## The candidates

# %%
landscape = problem.space.candidates.assign(accuracy=truth)
figure, panels = create_figure(columns=3, height=3.3)
for axes, other in zip(panels, ["momentum", "batch_size", "decay"], strict=True):
    best = landscape.pivot_table("accuracy", other, "learning_rate", aggfunc="max")
    mesh = axes.pcolormesh(
        np.log10(best.columns), range(len(best)), best, vmin=0.1, vmax=truth.max()
    )
    axes.set_yticks(range(len(best)), [f"{value:.3g}" for value in best.index])
    axes.set(xlabel="log10 of learning rate", ylabel=other.replace("_", " "))
figure.colorbar(mesh, label="best test accuracy")
show_figure(
    figure,
    "The accuracy landscape. Each square is the maximum over the two hyperparameters not shown.",
    "Heat maps of accuracy by learning rate and each other hyperparameter",
)
show_markdown(
    f"Accuracy runs from {truth.min():.3f} to {truth.max():.3f}, and "
    f"{(truth > truth.max() - 0.01).sum()} "
    f"of the {len(truth):,} networks are within 0.01 of the best. "
    f"{config.stored('diverged').sum()} diverged, and stay in the set."
)

# %% [markdown]
# ## How the table was made
#
# Each candidate has three strided convolutions (24, 32 and 64 channels) and two dense layers, and
# is trained by SGD on cross-entropy, on the first 1,000 training images of each class. Its
# learning rate at step $t$ is $l_r e^{-\lambda t}$, and its seed is its row in the grid. The ResNet
# starts from random weights and trains on the same images, with mirroring, until it is at least as
# accurate as the best candidate on 2,000 other training images. Online, its convolutions are
# frozen, and its head is retrained from the pre-trained one.
# [Building the book](building.md) gives the command.

# %%
TOLERANCE = 0.01
checked = pd.DataFrame(provenance["retrained"])
worst = (checked["stored"] - checked["retrained"]).abs().max()
show_markdown(
    f"The images were **{provenance['images']}**. Candidates trained for "
    f"{provenance['candidate_epochs']} epochs and the ResNet for {provenance['resnet_epochs']}, on "
    f"{provenance['device'].upper()} with torch {provenance['torch']}. On the held-out images the "
    f"ResNet reached {provenance['resnet_held_out_accuracy']:.3f}, and the best candidate "
    f"{provenance['best_candidate_held_out_accuracy']:.3f}. Retrained from their recorded seeds, "
    f"these candidates came {'within' if worst <= TOLERANCE else 'outside'} the tolerance of "
    f"{TOLERANCE} of their stored accuracy:"
)
show_table(checked, 4)

# %% [markdown]
# ## Do non-linear fidelities help?
#
# The paper leaves them to future work. Here emukit's non-linear model {cite:p}`perdikaris2017` and
# Eq. 7 are fitted to the same 20 small and 8 large cells, with the same prior mean and noise, on
# four problems of [the simulated suite](stacked.ipynb). The error is the root mean square over up
# to 300 candidates, and the gap is that of the recommendation among them. A smaller cell is noisier
# but unbiased, so Eq. 7 already contains the true relation between the fidelities.

# %%
compared = load_summary("nonlinear")
differences = [Estimate(row.mean, row.low, row.high) for row in compared.itertuples()]
compared["difference [95%]"] = list(map(format_estimate, differences))
compared["non-linear is better"] = [get_finding(value, below=0) for value in differences]
show_table(compared.drop(columns=["seeds", "mean", "low", "high"]), 4)
show_markdown(f"Each row has {compared['seeds'].min()} paired seeds.")
