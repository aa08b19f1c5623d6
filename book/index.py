# %% [markdown]
# # aoemf
#
# A team has thousands of candidate models, and can show only a few of them to live users. Which
# should it try next, on how many users, and when can it stop? This book independently reproduces
# and tests two papers on that question. Its library runs the same loop on your own experiment.
#
# ## The reproduction of AOE-MF
#
# AOE-MF {cite:p}`kleinegesse2021` scores every candidate with a model of user feedback, and makes
# that score the prior mean of a Gaussian process, which live results correct. Its code, reward
# table and result values are not published, so we remake its figures on our own problems and test
# its claims. The [glossary](glossary.md) defines the methods.

# %% tags=["parameters"]
quick: bool = False

# %%
from aoemf.experiments.parameters import check_parameters

check_parameters(globals())

import pandas as pd

from aoemf_book import headlines
from aoemf_book.display import show_figure, show_markdown
from aoemf_book.front_page import (
    format_link,
    format_markdown_table,
    format_verdict_counts,
    read_table,
    show_page_figure,
    show_stale_notices,
)

FIGURE_PAGES = {"low_bias": "Low bias", "high_bias": "High bias", "cnn": "CNNs"}
if quick:
    show_markdown("**This is the quick profile**: its few repeats leave most claims inconclusive.")
main = pd.concat(read_table(page, "verdicts") for page in FIGURE_PAGES)
pooled = read_table("other_tables", "verdicts")
show_stale_notices(*FIGURE_PAGES, "other_tables", "disagreements")
show_markdown(" ".join(read_table("disagreements", "summary")["text"]))
show_markdown(
    f"The paper's {main['claim'].nunique()} claims split into {len(main)} "
    f"comparisons. On our main problems: {format_verdict_counts(main, linked=False)}."
)
for number, (page, title) in enumerate(FIGURE_PAGES.items(), 1):
    show_page_figure(page, number, title)

# %% [markdown]
# Each count below links to its first comparison. *Inconclusive* means that the 95% interval allows
# either answer, and *reproduced if …* that it depends on a choice which the paper leaves open.
# [Each disagreement has an explanation](disagreements.ipynb), and the
# [index of figures](figures.md) leads to Figures 4 to 8.

# %%
show_stale_notices(*FIGURE_PAGES, "other_tables")
rows = [
    [statement, format_verdict_counts(group), format_verdict_counts(pooled[pooled.claim == claim])]
    for (claim, statement), group in main.groupby(["claim", "statement"])
]
show_markdown(format_markdown_table(["The paper says", "Main problem", "Pooled tables"], rows))

# %% [markdown]
# ## The claims of the bandit paper's slides
#
# MF-MAB {cite:p}`wang2023` finds the best arm at the least cost when cheap, biased pulls exist. We
# worked from the authors' slides and abstract, not from the full paper, so these are the claims of
# the slides.

# %%
show_stale_notices("bandits/paper", "bandits/top_two")
slides = pd.concat(read_table(page, "verdicts") for page in ("bandits/paper", "bandits/top_two"))
rows = [[row["statement"], format_link(row["verdict"], row)] for _, row in slides.iterrows()]
show_markdown(format_markdown_table(["The slides say", "Verdict"], rows))

# %% [markdown]
# ## Our own methods
#
# The library's default is not the paper's method but [a hierarchical model](model.ipynb) of the
# feedback. We test it on [real problems](real_problems.ipynb): public collections of classifiers,
# joke ratings and an e-mail campaign. No hyperparameter was tuned on the held-out half, though
# earlier versions of the model were measured on it.

# %%
show_stale_notices("real_problems", "bandits/top_two")
savings = read_table("real_problems", "savings")
show_figure(
    headlines.plot_savings(savings),
    "How many times fewer users the default method needs than each problem's best outside method, "
    "for the same regret, with 95% intervals over paired seeds. Below 1, it needs more. A targeted "
    "trial enrols only the contexts that it needs; a single one takes users as they arrive.",
    "Users saved on each real problem, for the targeted and the single design",
)
texts = [
    headlines.describe_real_savings(savings),
    headlines.describe_bandit_savings(read_table("bandits/top_two", "cost_ratios")),
]
links = ["[Method](real_problems.ipynb).", "[Method](bandits/top_two.ipynb)."]
show_markdown("\n".join(f"- {text} {link}" for text, link in zip(texts, links, strict=True)))

# %% [markdown]
# ## Where next
#
# - **To learn the ideas**, follow [a music app](learn/equation_3.ipynb) through five short
#   chapters.
# - **To run your own experiment**, start with the [tutorial](tutorial.ipynb).
# - **To cite this work**, use <a href="CITATION.cff" download>CITATION.cff</a>. The
#   [bibliography](bibliography.md) links to the papers, data sets and libraries.
