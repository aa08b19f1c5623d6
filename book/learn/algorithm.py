# %% [markdown]
# # Algorithm 1, step by step
#
# The music app now has every part. {term}`AOE-MF-PM` begins with a few random candidates at each
# cell size, and repeats these steps until its budget is spent:
#
# 1. Fit the surrogate to all users so far, and score every candidate by [Eq. 3](equation_3.ipynb).
# 2. With those scores as the [prior mean](prior_mean.ipynb), fit the
#    [multi-fidelity GP](fidelities.ipynb) to the cells' means.
# 3. Choose a size and a candidate by [entropy search](entropy_search.ipynb) per cost.
# 4. Deploy it, and log its users.
#
# Its answer is the candidate with the best posterior mean at the highest fidelity,
# $\arg\max_M \mathbb{E}[f_L(M)]$. Move the slider to follow one run.

# %% tags=["parameters"]
budget: int = 20000
seed: int = 0
quick: bool = False

# %%
from aoemf.experiments.parameters import check_parameters

check_parameters(globals())

import numpy as np

from aoemf._plotting import BLACK, RED, add_shared_legend, create_figure
from aoemf.surrogates.sparse_gp import SparseGP
from aoemf_book.display import show_steps
from aoemf_book.problems.playlists import Playlists
from aoemf_book.tutorial_plots import plot_belief

app, rng = Playlists().problem(), np.random.default_rng(seed)
threshold = app.space.candidates["threshold"]
settings = {"method": "aoe-mf-pm", "surrogate": SparseGP(4), "cell_sizes": [400, 2000]}
settings |= {"overhead": 500, "budget": budget, "seed": seed}
study, steps = app.study(**settings), []
trial = study.ask()
while trial:  # each step shows the next trial, so it asks before it draws
    study.tell(trial, app.deploy(trial, rng))
    best, trial = study.recommend(), study.ask()
    if trial and trial.id < study.initial_per_size * len(study.cell_sizes):
        continue
    figure, (axes,) = create_figure(height=4, width=7.5)
    plot_belief(axes, study, app)
    axes.plot(threshold[best.candidate], best.mean, "*", color=RED, ms=14, label="best so far")
    text = (
        f"After {len(study.log):,} users, the best threshold seems {threshold[best.candidate]:g}. "
    )
    if trial:
        axes.axvline(threshold[trial.candidate], color=BLACK, ls=":", label="next trial")
        text += f"Next: {threshold[trial.candidate]:g}, on {trial.size:,} users."
    add_shared_legend(figure, 3)
    steps.append((figure, text if trial else f"{text}The budget is spent."))
true_best = threshold[app.truth.idxmax()]
show_steps(steps, f"One run, from the end of the initial design. The true best is {true_best:g}.")

# %% [markdown]
# ## In the library
#
# The same loop serves simulations and real users: only `deploy` changes.

# %% tags=["show"]
study, rng = app.study(**settings), np.random.default_rng(seed)
while trial := study.ask():
    study.tell(trial, app.deploy(trial, rng))
study.recommend()

# %% [markdown]
# One run does not rank methods. The [next part](../reward_table.ipynb) repeats the paper's
# experiments over many seeds.
