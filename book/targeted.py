# %% [markdown]
# # Targeted trials: a budget of labels
#
# Which of 120 classifiers reads handwritten digits best? Their predictions are free, but a person
# must check each answer. Most checks of random images are wasted, because the good classifiers all
# agree on them. A targeted trial chooses the images. They are real: scikit-learn's digits
# {cite:p}`alpaydin1998`.

# %% tags=["parameters"]
label_budget: int = 200
batch_size: int = 20
seed: int = 0
quick: bool = False

# %%
from aoemf.experiments.parameters import check_parameters

check_parameters(globals())

import pandas as pd

from aoemf._plotting import BLUE, ORANGE, create_figure
from aoemf_book.display import show_figure, show_markdown, show_table
from aoemf_book.problems.classifiers import Classifiers
from aoemf_book.problems.tables import tabulate_decisions

problem = Classifiers("digits").problem()
candidates, images = problem.space.candidates, problem.space.contexts
predictions = tabulate_decisions(problem)
true_digit = pd.Series(problem.rewards.argmax(axis=1), images.index)

# %% [markdown]
# ## Ask for images, not for a classifier
#
# `feedback_model="label"` declares that each image has one correct answer, so a check is never
# repeated. A trial's `allocation` lists the images to check, and whose answer to check on each.

# %% tags=["show"]
import aoemf

study = aoemf.Study(
    candidates,
    images,
    predictions,
    design="targeted",
    feedback_model="label",
    cell_sizes=[batch_size],
    budget=label_budget,
    seed=seed,
)
trial = study.ask()
trial.allocation.head(3)

# %% [markdown]
# The results are one row for each check: the image, the classifier, its answer, and whether that
# was correct. `ask` returns `None` when the budget is spent or nothing is left to learn.

# %% tags=["show"]
while trial:
    checks = trial.allocation.drop(columns="users")
    checks["action"] = [predictions.at[row] for row in checks.itertuples(index=False)]
    checks["feedback"] = checks["action"] == checks["context"].map(true_digit)
    study.tell(trial, checks)
    trial = study.ask()
best = study.recommend()
best

# %%
accuracy = problem.truth
show_markdown(
    f"That took {len(study.log):,} checks of the {len(images):,} images. By all the labels, the "
    f"recommendation's accuracy is {accuracy[best.candidate]:.3f}, the best is "
    f"{accuracy.max():.3f}, and the median is {accuracy.median():.3f}. This is one run; "
    "[the benchmark](real_problems.ipynb) compares the designs over many."
)
board = study.leaderboard().head(5)[["mean", "low", "high", "p_best"]]
show_table(board.assign(accuracy=accuracy).reset_index())

# %% [markdown]
# ## Which images it asked about

# %%
log = study.log
shown = log.tail(24)
figure, (axes,) = create_figure(height=3)
for index, row in enumerate(shown.itertuples()):
    y, x = divmod(index, 8)
    pixels = images.loc[row.context].to_numpy(float).reshape(8, 8)
    axes.imshow(pixels, "gray_r", extent=(x, x + 0.8, y + 1, y + 0.3), interpolation="nearest")
    answer = "yes" if row.feedback else "no"
    axes.text(x + 0.4, y + 0.25, f"{row.action}? {answer}", ha="center", fontsize=9)
axes.set(xlim=(0, 8), ylim=(3.05, 0))
axes.set_axis_off()
show_figure(
    figure,
    f"The last {len(shown)} checks: the answer that was checked, and whether it was correct.",
    "Handwritten digits that the study asked about",
)

# %%
leaders = predictions[accuracy.nlargest(10).index]
is_contested = leaders.nunique(axis=1) > 1
shares = log["context"].map(is_contested).groupby(log["trial"]).mean()
figure, (axes,) = create_figure(height=2.8)
axes.bar(shares.index + 1, shares, color=BLUE, label="images asked about")
axes.axhline(is_contested.mean(), color=ORANGE, label="all images")
axes.set(xlabel="trial", ylabel="share contested", ylim=(0, 1), xticks=shares.index + 1)
figure.legend(loc="outside upper center", ncols=2)
show_figure(
    figure,
    "The share of each trial's images on which the ten most accurate classifiers disagree. "
    "The study does not know which ten those are.",
    "Share of contested images in each trial, against their share of all images",
)

# %% [markdown]
# On live traffic the contexts are segments, and `users` is each one's quota. Enrolling only some
# segments lets other users pass, so `study.estimate_traffic(trial)` gives the number who must
# arrive. The [manual](manual.md#targeted-trials) has the rules.
