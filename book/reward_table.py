# %% [markdown]
# # The reward table: Figures 4 and 5
#
# A user arrives with one of ten contexts $x$, is shown one of five arms $a$, and clicks or does
# not. A candidate is a policy with two parameters, which shows the arm nearest to
#
# $$\pi(x; \alpha, \beta) = \alpha (x - \beta)^2 .$$
#
# Its metric is its click rate, the paper's Eq. 3:
#
# $$v(M) = \sum_x p(x) \sum_a p(a \mid x, M) \, \mathbb{E}[m \mid a, x] .$$
#
# AOE replaces $\mathbb{E}[m \mid a, x]$ with a *surrogate* fitted to the clicks so far, and so
# scores every candidate without deploying it. Whatever the surrogate cannot fit becomes bias.

# %% tags=["parameters"]
table_seed: int | None = None  # None: the first table that meets the rule
grid: int = 100
quick: bool = False

# %%
from aoemf.experiments.parameters import check_parameters

check_parameters(globals())

import pandas as pd

from aoemf._plotting import RED, create_figure
from aoemf.experiments.records import record_results
from aoemf_book.display import show_figure, show_markdown, show_table
from aoemf_book.paper import bias, tables
from aoemf_book.problems.contextual_bandit import ARMS, CONTEXTS

[first_seed] = tables.select_table_seeds(1)
table_seed = first_seed if table_seed is None else table_seed
config = tables.make_config(table_seed, grid)
problem = config.problem()
rows = [(f"{n} inducing points", table_seed, bias.compute_bias(config, n)) for n in (10, 5)]
record_results(pd.DataFrame(rows, columns=["line", "seed", "bias"]))

# %% [markdown]
# ## How the table is selected

# %%
other_seed_note = "" if table_seed == first_seed else f"; this page shows seed {table_seed}"
show_markdown(
    "The paper's table is not published. Ours is the logistic of a smooth Gaussian process, whose "
    f"standard deviation is {tables.LOGIT_SCALE}. Few such tables pose the paper's problem, so we "
    "take the first seed that meets the rule below, whatever the methods' results on it. "
    f"That is seed {first_seed}{other_seed_note}. The *bias* is the "
    "root-mean-square error of Eq. 3 over all candidates, after "
    f"{bias.USERS_PER_PAIR} noise-free users for each context and arm."
)
show_table(tables.tabulate_rule(config))

# %% [markdown]
# ## The table and the metric

# %%
figure, (axes,) = create_figure(height=3, width=7)
rewards = pd.DataFrame(config.sample_reward_table(), CONTEXTS, ARMS)
mesh = axes.pcolormesh(CONTEXTS, ARMS, rewards.T)
axes.set(xlabel="context x", ylabel="arm a", yticks=ARMS)
figure.colorbar(mesh, label="click probability")
show_figure(
    figure,
    "The true click probability of each context and arm.",
    "Heat map of click probabilities by context and arm",
    number=4,
    data=rewards.rename_axis(index="context", columns="arm")
    .stack()
    .reset_index(name="probability"),
)

# %%
landscape = problem.space.candidates.assign(metric=problem.truth)
best = landscape[landscape["metric"] == landscape["metric"].max()]
surface = landscape.pivot(index="beta", columns="alpha", values="metric")
figure, (axes,) = create_figure(height=4.6, width=7)
mesh = axes.pcolormesh(surface.columns, surface.index, surface)
axes.plot(best["alpha"], best["beta"], "*", color=RED, ms=10, label="best metric")
axes.set(xlabel=r"$\alpha$", ylabel=r"$\beta$")
figure.colorbar(mesh, label="true metric v(M)")
figure.legend(loc="outside upper center")
show_figure(
    figure,
    "The true metric of every candidate, from Figure 4 and Eq. 3.",
    "Heat map of the true metric over alpha and beta",
    number=5,
    data=landscape,
)
show_markdown(
    f"The {len(landscape):,} candidates make only {len(problem.space.distinct)} distinct sets of "
    f"decisions, so ties are common. The best metric, {problem.truth.max():.3f}, is reached by "
    f"{len(best):,} of them. The average candidate has {problem.truth.mean():.3f}."
)

# %% [markdown]
# ## The source of the bias
#
# With five inducing points the surrogate lacks the capacity for the table, at any sample size.

# %%
figure, panels = create_figure(columns=2)
distinct = problem.space.distinct
for axes, points in zip(panels, (10, 5), strict=True):
    predicted = bias.predict_metric(config, points)
    axes.axline((problem.truth.mean(),) * 2, slope=1, color="grey", lw=1)
    axes.plot(problem.truth.iloc[distinct], predicted[distinct], ".", color=RED, ms=4)
    axes.set(xlabel="true metric", ylabel="Eq. 3", title=f"{points} inducing points")
panels[1].sharey(panels[0])
panels[0].autoscale()
show_figure(
    figure,
    "Eq. 3 after noise-free feedback against the true metric, one dot for each set of decisions.",
    "Scatter plots of predicted against true metric for 10 and 5 inducing points",
)
