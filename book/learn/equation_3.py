# %% [markdown]
# # Scoring a model without deploying it
#
# A music app opens with either a familiar playlist or new music, and wants the listener to press
# play. It knows each listener's *curiosity*, from 0 to 1. A {term}`candidate` model, written $M$,
# is a threshold: above it, offer new music. Its {term}`metric` $v(M)$ is its play rate.
#
# There are 41 candidates. An A/B test gives each one a {term}`test cell`, or *cell* for short: a
# random sample of users who are all served by that candidate. It would need 41 cells, and each
# would say nothing about the other 40.
#
# Yet a listener responds to the playlist, not to the model that chose it. So the metric splits
# into three parts. This is Eq. 3 of {cite:t}`kleinegesse2021`, after {cite:t}`dai2020`:
#
# $$v(M) = \sum_{x, a} p(x) \, p(a \mid x, M) \, \mathbb{E}[m \mid a, x] .$$
#
# The team knows two of them: the traffic $p(x)$ over {term}`contexts <context>`, and each
# candidate's {term}`action` $a$, which it can compute offline. Only the third, the expected
# {term}`feedback` $m$, is unknown, and all candidates share it. Automated online experimentation
# (AOE) fits a {term}`surrogate` of it to every logged user, and scores all the candidates at once.

# %% tags=["parameters"]
inducing_points: int = 4
seed: int = 0
quick: bool = False

# %%
from aoemf.experiments.parameters import check_parameters

check_parameters(globals())

import numpy as np

from aoemf._plotting import GREEN, GREY, add_shared_legend, create_figure
from aoemf.surrogates.sparse_gp import SparseGP
from aoemf_book.display import show_figure, show_markdown
from aoemf_book.problems.playlists import FAMILIAR, NEW, Playlists
from aoemf_book.tutorial_plots import deploy_cells, plot_belief

app, surrogate = Playlists().problem(), SparseGP(inducing_points)
cells = [(candidate, 2000) for candidate in range(0, 41, 5)]
study = deploy_cells(app.study(method="aoe", surrogate=surrogate), app, cells, seed)
curiosity, counts = app.space.contexts["curiosity"], study.data.observations.count_by_pair(2)
predicted = surrogate.feedback(app.space, counts, np.arange(len(curiosity))).mean

figure, (feedback_axes, metric_axes) = create_figure(2)
feedback_axes.plot(curiosity, app.rewards, color=GREY, lw=3, alpha=0.6)
feedback_axes.plot(curiosity, predicted[:, [FAMILIAR, NEW]], "--", color=GREEN, label="surrogate")
feedback_axes.annotate("familiar", (0.82, 0.43))
feedback_axes.annotate("new music", (0.2, app.rewards[:, NEW].max() - 0.1))
feedback_axes.set(title="Feedback", xlabel="curiosity", ylabel="probability of a play", ylim=(0, 1))
plot_belief(metric_axes, study, app)
metric_axes.set_title("Metric")
add_shared_legend(figure)
show_figure(
    figure,
    f"One run of {len(cells)} cells. The surrogate has too little capacity for the listeners' "
    "feedback, and Eq. 3 carries that error into every candidate's metric.",
    "A smooth surrogate of oscillating feedback predicts one peak where the truth has two",
)

# %% [markdown]
# ## Where bias enters
#
# Eq. 3 is exact; the surrogate is not. The paper names three causes: too little capacity, as here;
# users who change over time; and features that the surrogate lacks. More users narrow the band, but
# do not move it to the truth.
#
# ## In the library
#
# A `Study` takes a table of the candidates, and one for each of the two known parts: `contexts` and
# `decisions`. It estimates the third part from `log`, the users so far.

# %% tags=["show"]
import pandas as pd

import aoemf

candidates, contexts = app.space.candidates, app.space.contexts
thresholds = candidates.threshold.items()
offers_new = {name: contexts.curiosity > value for name, value in thresholds}
decisions = pd.DataFrame(offers_new, dtype=int)
settings = {"log": study.log, "method": "aoe", "surrogate": surrogate}
study = aoemf.Study(candidates, contexts, decisions, **settings)
best = study.recommend()

# %%
show_markdown(
    f"AOE picks the threshold {candidates.threshold[best.candidate]:g}, and puts its play rate "
    f"between {best.interval[0]:.3f} and {best.interval[1]:.3f}. The true rate is "
    f"{app.truth[best.candidate]:.3f}, and the best candidate's is {app.truth.max():.3f}."
)
