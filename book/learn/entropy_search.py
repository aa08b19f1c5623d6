# %% [markdown]
# # Entropy search
#
# The music app does not need every threshold's play rate, only the identity of the best. Its
# {term}`belief` gives each candidate $M$ a probability $p_\star(M)$ of being that one, and the
# entropy $H[p_\star]$ measures how uncertain that identity is. Entropy search
# {cite:p}`hennig2012` is an {term}`acquisition function`: it values a {term}`trial` of $M$ at
# fidelity $l$ by how much its result $y$ is expected to lower that entropy.
#
# $$\alpha^{(l)}(M) = H[p_\star] - \mathbb{E}_y \, H[p_\star \mid y] .$$
#
# A larger cell is always more informative, so the paper divides by the cost $c_l$ to choose the
# fidelity, and then takes that fidelity's best candidate:
#
# $$l^* = \arg\max_l \max_M \, \alpha^{(l)}(M) / c_l , \tag{8}$$
#
# $$M^* = \arg\max_M \, \alpha^{(l^*)}(M) . \tag{9}$$

# %% tags=["parameters"]
overhead: int = 500
seed: int = 0
quick: bool = False

# %%
from aoemf.experiments.parameters import check_parameters

check_parameters(globals())

import numpy as np

from aoemf._plotting import BLUE, ORANGE, RED, add_shared_legend, create_figure
from aoemf.methods import ACQUISITION_STREAM, AcquisitionContext
from aoemf.surrogates.sparse_gp import SparseGP
from aoemf_book.display import show_figure
from aoemf_book.problems.playlists import Playlists
from aoemf_book.tutorial_plots import deploy_cells, plot_belief

app = Playlists().problem()
threshold = app.space.candidates["threshold"]
settings = {"method": "aoe-mf-pm", "surrogate": SparseGP(4), "cell_sizes": [400, 2000]}
cells = [(4, 400), (12, 2000), (20, 2000), (32, 400)]
study = deploy_cells(app.study(overhead=overhead, **settings), app, cells, seed)
allowed, rng = ~app.space.is_excluded, study.data.rng(ACQUISITION_STREAM, len(cells))
context = AcquisitionContext(allowed=allowed, pending=[], rng=rng, eligible=allowed)
gains = study.method.gain(study.data, context)

figure, (belief_axes, best_axes, gain_axes) = create_figure(rows=3, height=7.2, width=7.5)
plot_belief(belief_axes, study, app)
best_axes.bar(threshold, study.leaderboard().sort_index()["p_best"], 0.02, color=RED)
best_axes.set(ylabel="probability of being best")
for gain, size, style in zip(gains, study.cell_sizes, [(BLUE, ":"), (ORANGE, "-")], strict=True):
    per_cost = 1000 * gain / (overhead + size)
    gain_axes.plot(threshold, per_cost, color=style[0], ls=style[1], label=f"a cell of {size:,}")
    gain_axes.plot(threshold[np.argmax(gain)], per_cost.max(), "v", color=style[0])
gain_axes.set(xlabel="threshold", ylabel="nats per 1,000 of cost", ylim=0)
belief_axes.set_xlabel("")
for axes in (best_axes, gain_axes):
    axes.sharex(belief_axes)
add_shared_legend(figure, 3)
show_figure(
    figure,
    f"One decision, after {len(cells)} cells and with an overhead of {overhead:,}. Top: the "
    "belief. Middle: where the best candidate may be. Bottom: what each trial is expected to "
    "reveal about that, per cost. The higher triangle is the next trial.",
    "A belief, the distribution of its best candidate, and the gain per cost of two cell sizes",
)

# %% [markdown]
# The gain is low wherever a result could not change the answer: at candidates that cannot win, and
# at those that are already well known.
#
# ## In the library
#
# `ask` scores every candidate at every fidelity. [Assumptions](../assumptions.md) says how it
# approximates the entropy.

# %% tags=["show"]
trial = study.ask()
trial, float(threshold[trial.candidate])
