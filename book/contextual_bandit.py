# %% [markdown]
# # The contextual bandit experiment
#
# Each method gets the same budget, the same first two candidates and the same seeds, and must
# find the best of the 10,000 policies on [the reward table](reward_table.ipynb). The number of
# inducing points sets the surrogate's bias. The reward table and curves of
# {cite:t}`kleinegesse2021` are not published, so this page tests the paper's claims; it cannot
# match its lines.

# %% tags=["parameters"]
inducing_points: int = 10
repeats: int = 50
table_seed: int | None = None  # None: the first table that meets the rule
grid: int = 100  # values of alpha, and of beta
cell_sizes: list[int] = [200]
budget: int = 6000  # users, the initial design included
overhead: int = 0
initial_per_size: int = 2
redeploy: bool = True
methods: list[str] = ["random", "bo", "aoe", "aoe-mf-ucb", "aoe-mf-pm"]
variants: list[str] = ["bo-centred", "aoe-mf-pm-ei"]
quick: bool = False  # the quick profile sets this on every notebook

# %%
from aoemf.experiments.parameters import check_parameters

check_parameters(globals())
if quick:
    repeats = min(repeats, 2)

from aoemf.experiments.records import record_results
from aoemf.experiments.runs import Arm
from aoemf.surrogates.sparse_gp import SparseGP
from aoemf_book.display import show_figure, show_markdown, show_table
from aoemf_book.paper import claims, curves, specifications, tables
from aoemf_book.paper.bias import compute_bias
from aoemf_book.paper.runs import run_with_rules
from aoemf_book.paper.scores import compute_scores, compute_sweep_results, tabulate_scores
from aoemf_book.paper.verdict_tables import show_verdicts

if table_seed is None:
    [table_seed] = tables.select_table_seeds(1)
config = tables.make_config(table_seed, grid)
settings = {
    "cell_sizes": cell_sizes,
    "budget": budget,
    "overhead": overhead,
    "initial_per_size": initial_per_size,
    "redeploy": redeploy,
    "surrogate": SparseGP(inducing_points),
}
labels = dict.fromkeys(methods + variants)
runs = run_with_rules([Arm(method, config, method, range(repeats), settings) for method in labels])
record_results(compute_sweep_results(runs, design_size=initial_per_size * len(cell_sizes)))
show_markdown(
    f"Here the surrogate has **{inducing_points} inducing points**, which leave a bias of "
    f"{compute_bias(config, inducing_points):.3f} in Eq. 3. "
    f"A cell has {' or '.join(map(str, cell_sizes))} users, "
    f"the budget is {budget:,}, and each method is repeated {repeats} times."
)

# %% [markdown]
# ## The two metrics
#
# The *metric gap*, or simple regret, is the best true metric less the true metric of the candidate
# that a method recommends. The *best observation* is the largest of many noisy cell means. It can
# exceed the best true metric, and it favours methods that exploit over those that explore.

# %%
means_number, bands_number = {10: (1, 6), 5: (2, 7)}.get(inducing_points, (None, None))
plotted = curves.compute_curves(runs[runs["label"].isin(methods)], (claims.UCB, claims.PM))
show_figure(
    curves.plot_means(plotted),
    f"Means of {repeats} repeats with {inducing_points} inducing points. Dashed lines are the gap "
    "of the candidate that maximises Eq. 3 under the method's own surrogate.",
    "Best observation and metric gap against users spent, one line for each method",
    number=means_number,
    data=plotted.drop(columns="sd"),
)
show_figure(
    curves.plot_bands(plotted),
    f"The same {repeats} repeats, with bands of one standard deviation. The log axis cuts off "
    "bands that reach towards zero. Dashed lines are the AOE predictions.",
    "Best observation and metric gap of each method, with standard-deviation bands",
    number=bands_number,
    data=plotted,
)

# %% [markdown]
# ## Verdicts
#
# Each row compares two methods, paired by seed, on one metric. The *advantage* is positive if the
# first method is better, and the paper asserts that it lies within the *margin*.
# [Assumptions](assumptions.md#verdicts) defines the four verdicts. This is one reward table:
# [20 more](other_tables.ipynb) give the pooled verdicts, and
# [the disagreements](disagreements.ipynb) are explained one by one.

# %%
scores = compute_scores(runs, specifications.list_budgets(runs["users"].max()))
comparisons = claims.BY_INDUCING_POINTS.get(inducing_points, [])
show_verdicts(
    specifications.tabulate_verdicts(specifications.judge_specifications(scores, comparisons))
)

# %% [markdown]
# ## Final values
#
# Two variants are not in the paper. `bo-centred` replaces Eq. 5's prior mean of zero with the
# average observation. `aoe-mf-pm-ei` replaces entropy search with expected improvement, which the
# baselines use. *Coverage* is how often the final 95% interval held the recommendation's true
# metric. Algorithm 1 fits its surrogate and its GP to the same clicks, so its intervals can be too
# narrow.

# %%
show_table(tabulate_scores(scores))
