# `make check-site` fails unless each query's first result is this page, or this anchor.
budget: manual.html
Figure 2: high_bias.html#figure-2
Figure 5: reward_table.html#figure-5
MF-MAB: bandits/paper.html
cost complexity: bandits/paper.html
entropy search: learn/entropy_search.html
prior mean: learn/prior_mean.html
guardrails: manual.html#guardrails
glossary: glossary.html
Study.ask: api.html#aoemf.Study.ask
csv: files.html
