# %% [markdown]
# # Tutorial: six weeks, 120 classifiers
#
# A team reads handwritten digits for its users, and has 120 models that might do it better than
# the one in production. It has no labels for live traffic: it only learns whether the answer that
# it showed was accepted. The images are real (scikit-learn's digits
# {cite:p}`alpaydin1998`); `live` simulates the production system.

# %% tags=["parameters"]
weeks: int = 6
seed: int = 0
quick: bool = False

# %%
from aoemf.experiments.parameters import check_parameters

check_parameters(globals())

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from aoemf.experiments.records import record_results
from aoemf.report import sections
from aoemf_book.display import show_html, show_markdown, show_table
from aoemf_book.problems.classifiers import Classifiers
from aoemf_book.problems.tables import tabulate_decisions

live, rng = Classifiers("digits").problem(), np.random.default_rng(seed)
candidates, contexts = live.space.candidates, live.space.contexts
decisions = tabulate_decisions(live)

# %% [markdown]
# ## Three tables
#
# `candidates` lists the models and their hyperparameters, on any scale. `contexts` is a sample of
# users with their features, here 64 pixels. `decisions` holds what each model would answer to each
# of them, which the team can compute offline.

# %%
show_table(candidates.iloc[[0, 47, 95]].reset_index())
show_table(decisions.iloc[:4, [0, 47, 95]].rename_axis(columns=None).reset_index())

# %% [markdown]
# ## The first week
#
# Setting up a trial costs the team as much as 100 users would. The model in production is the
# control, and opens each week, which separates a week's effect from a model's.

# %% tags=["show"]
import aoemf

settings = {
    "cell_sizes": [100, 400],
    "overhead": 100,
    "control": "tree-8-4",
    "seed": seed,
}
study = aoemf.Study(candidates, contexts, decisions, **settings)
trials = [study.ask(period=1) for _ in range(3)]
trials

# %% [markdown]
# Days later the results arrive, with one row for each user.

# %% tags=["show"]
for trial in trials:
    events = live.deploy(trial, rng)
    study.tell(trial, events)
events.head(3)

# %% tags=["show"]
study.recommend()

# %% [markdown]
# The recommendation need not have been deployed: every user is evidence about every model that
# would have given the same answer. Until it has been, it is never called a clear winner.
#
# ## The following weeks

# %% tags=["show"]
for week in range(2, weeks + 1):
    for trial in [study.ask(period=week) for _ in range(3)]:
        study.tell(trial, live.deploy(trial, rng))
best = study.recommend()
best

# %%
show_markdown(
    f"That took {len(study.log):,} users. By the simulation's ground truth, the "
    f"recommendation's true accuracy is {live.truth[best.candidate]:.3f}, and the best of all "
    f"{len(candidates)} is {live.truth.max():.3f}. Where leaders are close, a clear winner may "
    "never come: stop once the expected loss is worth less than another week."
)
gap = live.truth.max() - live.truth[best.candidate]
record_results(pd.DataFrame([{"line": "stacked", "seed": seed, "final gap": gap}]))
show_html(sections.render_leaderboard(study))
show_html(sections.render_predictive_checks(study))

# %% [markdown]
# Those are `study.leaderboard()` and `study.health()`, as the weekly report draws them.
#
# ## Resuming from files
#
# The tables are the study's only state. Saved to a [directory](files.md), they give the same next
# trial in any process, and [`aoemf report`](report.md) turns them into one page.

# %% tags=["show"]
with TemporaryDirectory() as directory:
    candidates.to_csv(Path(directory, "candidates.csv"))
    contexts.to_csv(Path(directory, "contexts.csv"))
    decisions.to_csv(Path(directory, "decisions.csv"))
    study.trials.to_csv(Path(directory, "trials.csv"))
    study.log.to_csv(Path(directory, "log.csv"), index=False)
    resumed = aoemf.Study.from_folder(directory, **settings)
resumed.ask(), study.ask()
