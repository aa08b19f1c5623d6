# %% [markdown]
# # Which choices decide each claim
#
# A verdict can be an accident of one reward table, or of a choice that the paper leaves open. This
# page repeats both contextual bandit experiments on the next 20 tables that meet
# [the rule](reward_table.ipynb), under each such choice, and over a range of bias and budget.

# %% tags=["parameters"]
quick: bool = False

# %%
from aoemf.experiments.parameters import check_parameters

check_parameters(globals())

import pandas as pd

from aoemf_book.display import show_figure, show_markdown
from aoemf_book.paper import claims, grids, specifications
from aoemf_book.paper.scores import expand_budgets
from aoemf_book.paper.verdict_tables import show_verdicts
from aoemf_book.summaries import load_summary

scores = expand_budgets(load_summary("other_tables"))
show_markdown(
    f"Each of the {scores['table_seed'].nunique()} tables has {scores['repeats'].max()} repeats of "
    "every method, with seeds of its own. A table's mean paired difference is one observation, so "
    "the intervals include the variation between tables. The full budget is "
    f"{scores['budget'].max():,} users, in cells of 200. Smaller budgets and other recommendation "
    "rules are read from the same runs."
)

# %% [markdown]
# ## Where AOE-MF-PM beats BO and AOE

# %%
advantages = grids.compute_advantage_map(scores)
show_figure(
    grids.plot_advantage_map(advantages),
    "The baseline's metric gap less AOE-MF-PM's: positive, in blue, where AOE-MF-PM is better. A "
    "value is in parentheses if its 95% interval contains zero. Each row gives the mean bias of "
    "the sparse GP with that many inducing points.",
    "Advantage of AOE-MF-PM over BO and AOE by surrogate bias and budget",
    data=advantages,
)

# %% [markdown]
# The advantage over BO is largest where the bias is low, and the advantage over AOE where it is
# high. AOE-MF-PM beats both at once in between, and needs a larger budget to do so as the bias
# grows, because its GP must first correct the prior mean.

# %% [markdown]
# ## The open choices
#
# - **AOE-MF-PM's acquisition.** The primary analysis uses entropy search, as Algorithm 1 does.
#   With one cell size, Section 3.1's "regular BO scheme" may mean expected improvement (EI).
# - **AOE-MF-UCB's recommendation.** The paper names none. The primary one is the argmax of its BO
#   model; the others are the argmax of Eq. 3, and the best of the deployed candidates under that
#   BO model.
# - **Redeploying a candidate** is allowed in the primary analysis. Forbidding it still allows
#   another candidate with the same decisions.
# - **The BO baseline's prior mean** is zero, as in Eq. 5, which is far from any click rate here.
#   The alternative is the average observation.
# - **The budget** is 30 cells. The paper gives none; the alternatives are 20 and 10.

# %%
judged = pd.concat(
    specifications.judge_specifications(scores.query(f"inducing_points == {n}"), rows, "table_seed")
    for n, rows in claims.BY_INDUCING_POINTS.items()
).reset_index(drop=True)
show_figure(
    grids.plot_choice_grid(judged),
    "Each comparison's pooled verdict in the primary analysis, and with one choice changed. Claims "
    "1 and 2 are on low bias, and 3 to 5 on high bias. PM and UCB are AOE-MF-PM and AOE-MF-UCB, "
    "'best' is the best observation, and '>' means better. A blank means that the choice does not "
    "affect the comparison. The last column counts the combinations of the choices that do, and "
    "those that reproduce it; the CSV file lists them all.",
    "Verdict of each comparison under each open choice",
    data=grids.tabulate_specifications(judged),
)

# %% [markdown]
# ## Pooled verdicts
#
# [Assumptions](assumptions.md#verdicts) defines the columns, and
# [the disagreements](disagreements.ipynb) are explained one by one.

# %%
show_verdicts(specifications.tabulate_verdicts(judged))
