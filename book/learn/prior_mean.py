# %% [markdown]
# # The surrogate as a prior mean
#
# The music app has a biased score for every threshold, and an unbiased but noisy result for the few
# that it deployed. Bayesian optimisation (BO) uses only the second: it fits a Gaussian process (GP)
# to the means of the {term}`test cells <test cell>`, on the assumption that similar candidates $M$
# have similar metrics $v(M)$.
#
# $$v(M) = f(M) + \epsilon, \qquad f \sim \mathcal{GP}(\mu, k) . \tag{4}$$
#
# Far from any cell, a GP falls back on its prior mean $\mu$. The paper's idea is what to put there:
# the Eq. 3 score. It calls the method AOE-MF-PM, for AOE with *multiple fidelities*
# ([the next chapter](fidelities.ipynb)) and a *prior mean*.
#
# $$\text{BO:} \quad \mu(M) = 0 , \tag{5}$$
#
# $$\text{AOE-MF-PM:} \quad \mu(M) = \hat v_\text{AOE}(M) . \tag{6}$$
#
# The GP then has to learn only the surrogate's error. With cells $y$ at candidates $X$, of noise
# variance $\Sigma$, the posterior mean is
#
# $$\mu(M) + k(M, X) \, [k(X, X) + \Sigma]^{-1} \, (y - \mu(X)) .$$

# %% tags=["parameters"]
inducing_points: int = 4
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

app, surrogate = Playlists().problem(), SparseGP(inducing_points)
cells = [(candidate, 2000) for candidate in (4, 12, 20, 32)]
figure, panels = create_figure(2, height=3.9)
for axes, method in zip(panels, ["bo", "aoe-mf-pm"], strict=True):
    study = app.study(method=method, surrogate=surrogate, cell_sizes=[2000])
    plot_belief(axes, deploy_cells(study, app, cells, seed), app)
    axes.set_title(method.upper())
add_shared_legend(figure, 3)
show_figure(
    figure,
    f"The same {len(cells)} cells under both prior means, in one run. BO can only "
    "guess at the highest thresholds. AOE-MF-PM follows the cells where it has them, and Eq. 3 "
    "elsewhere.",
    "Two GP beliefs over the threshold, the second bent from Eq. 3 towards the observed cells",
)

# %% [markdown]
# The prior mean has a weight of one, however poor the surrogate.
# [The default method](../model.ipynb) instead fits one model to every user's feedback.
#
# ## In the library
#
# `app.study` is `aoemf.Study` with the app's three tables filled in. The surrogate may also be any
# scikit-learn estimator.

# %% tags=["show"]
settings = {"surrogate": surrogate, "cell_sizes": [2000], "log": study.log}
leaderboard = app.study(method="aoe-mf-pm", **settings).leaderboard()
leaderboard[["mean", "low", "high", "p_best", "users"]].head(3).round(3)
