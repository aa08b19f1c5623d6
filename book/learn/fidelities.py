# %% [markdown]
# # Cell sizes as fidelities
#
# For the price of one {term}`test cell` of 2,000 listeners, the music app could try five thresholds
# on 400 each. Small cells locate the good candidates, and large ones determine which of them is
# best. The paper treats each size as a {term}`fidelity`, numbered from $l = 1$ for the smallest to
# $l = L$ for the largest. It models the metric of a candidate $M$ at each fidelity as
# {cite:t}`kennedy2000` do:
#
# $$f_l(M) = \rho_{l-1} \, f_{l-1}(M) + \delta_l(M) . \tag{7}$$
#
# Each fidelity is a multiple $\rho$ of the one below, plus a GP $\delta$ of its own. That makes all
# of them one GP, so a cell of any size is informative about $f_L$, which is the function to
# maximise. A cell's mean over $n$ users has noise variance $\sigma^2 / n$.

# %% tags=["parameters"]
cell_sizes: tuple[int, int] = (400, 2000)
seed: int = 0
quick: bool = False

# %%
from aoemf.experiments.parameters import check_parameters

check_parameters(globals())

from aoemf._plotting import add_shared_legend, create_figure
from aoemf.surrogates.sparse_gp import SparseGP
from aoemf_book.display import show_figure
from aoemf_book.problems.playlists import Playlists
from aoemf_book.tutorial_plots import deploy_cells, plot_belief

app, (small, large) = Playlists().problem(), cell_sizes
study = app.study(method="aoe-mf-pm", surrogate=SparseGP(4), cell_sizes=cell_sizes)
stages = {
    f"ten cells of {small:,}": [(candidate, small) for candidate in range(2, 41, 4)],
    f"and three of {large:,}": [(candidate, large) for candidate in (12, 21, 31)],
}
figure, panels = create_figure(2, height=3.9)
for axes, (title, cells) in zip(panels, stages.items(), strict=True):
    plot_belief(axes, deploy_cells(study, app, cells, seed), app)
    axes.set_title(title)
add_shared_legend(figure)
show_figure(
    figure,
    "The belief about the highest fidelity in one run. Small cells have the longer error bars.",
    "A belief after small cells alone, and after three large ones are added",
)

# %% [markdown]
# A small cell of randomly drawn users is noisier than a large one, but it is not biased: the true
# $\rho$ is one and the true $\delta$ zero. Eq. 7 is useful when the cheap source differs in
# kind, as in [the bandit paper](../bandits/paper.ipynb).
#
# ## In the library
#
# A trial costs `overhead + size`. Without an overhead, several small cells are at least as
# informative as one large one, so it is mainly a trial's fixed cost that justifies a large cell.

# %% tags=["show"]
settings = {
    "method": "aoe-mf-pm",
    "surrogate": SparseGP(4),
    "cell_sizes": cell_sizes,
    "log": study.log,
}
[app.study(overhead=cost, **settings).ask() for cost in (0, 5000)]
