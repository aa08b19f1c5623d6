# %% [markdown]
# # Where our results differ from the paper's, and why
#
# Each section takes comparisons that are not reproduced outright, on the main table
# ([low bias](low_bias.ipynb), [high bias](high_bias.ipynb)) or [pooled](other_tables.ipynb), and
# tests an explanation. [The CNN page](cnn.ipynb#bo-and-random) does the same for its experiment.
#
# The first suspect is our own code. The tests compare each method's next trial with the argmax of
# its formula, computed independently; the GP with its closed form and with emukit; the sparse GP
# with GPy's `SVGP`; and entropy search with brute force. They find no error. An empty
# field below was not run.

# %% tags=["parameters"]
repeats: int = 50  # on the main table
large_cell_repeats: int = 20  # with cells of 800 users
quick: bool = False

# %%
from aoemf.experiments.parameters import check_parameters

check_parameters(globals())
if quick:
    repeats, large_cell_repeats = min(repeats, 2), 1

import pandas as pd

from aoemf._statistics import compute_bootstrap_interval
from aoemf.experiments.records import record
from aoemf.experiments.runs import Arm
from aoemf.surrogates.sparse_gp import SparseGP
from aoemf_book.display import show_markdown, show_table
from aoemf_book.paper import bias, tables
from aoemf_book.paper.claims import MARGIN, PM, UCB
from aoemf_book.paper.evidence import POOLED, Evidence, Score
from aoemf_book.paper.runs import run_with_rules
from aoemf_book.paper.scores import compute_scores, expand_budgets
from aoemf_book.paper.specifications import NO_REDEPLOYING
from aoemf_book.summaries import load_summary

EI = "aoe-mf-pm-ei"
config = tables.make_config(*tables.select_table_seeds(1))


def score_main_table(methods: list[str], points: int, size: int, count: int) -> pd.DataFrame:
    settings = {"cell_sizes": [size], "budget": 30 * size, "surrogate": SparseGP(points)}
    settings |= {"overhead": 0, "initial_per_size": 2, "redeploy": True}  # as in Figures 1 and 2
    runs = run_with_rules([Arm(name, config, name, range(count), settings) for name in methods])
    return compute_scores(runs, [10 * size, 30 * size]).assign(inducing_points=points)


methods = ["random", "bo", "aoe", UCB, PM, EI]
main = [score_main_table(methods, points, 200, repeats) for points in (10, 5)]
main.append(score_main_table([PM], 10, 800, large_cell_repeats))
evidence = Evidence(pd.concat(main), expand_budgets(load_summary("other_tables")))

# %% [markdown]
# ## AOE-MF-UCB's gap is no better than random's
#
# *Claim 1, AOE-MF-UCB on the gap.* The method deploys good candidates, and then recommends a bad
# one. Its recommendation is the argmax of its BO model, but that model does not steer the trials:
# min(EI, EI) is near zero wherever the surrogate sees no promise. The model therefore extrapolates
# upwards into regions that it may never test, and overestimates its own argmax. The same model does
# not overestimate inside BO, which tests every such peak. On the same runs, restricting the
# recommendation to deployed candidates removes much of the gap. The paper does not say which rule
# it used.

# %%
show_table(
    evidence.tabulate(
        {
            "Random's gap": [Score("random")],
            "AOE-MF-UCB's gap": [Score(UCB)],
            "… if it recommends a deployed candidate": [Score(UCB, "deployed_gap")],
            "… if it recommends by Eq. 3": [Score(UCB, "surrogate_gap")],
            "Mean gap of the candidates that it deploys": [Score(UCB, "trial_gap")],
            "Overestimate of its recommendation's metric": [Score(UCB, "overestimate")],
            "The same model's overestimate inside BO": [Score("bo", "overestimate")],
        }
    )
)

# %% [markdown]
# ## AOE-MF-PM's best observation does not beat BO's or AOE's
#
# *Claims 1 and 3, AOE-MF-PM on the best observation.* That metric is the maximum of noisy cell
# means, so it rewards deploying a good policy again and again. Expected improvement does that;
# entropy search spends its cells on other policies, to learn which is best. With expected
# improvement and the same belief, the best observation rises, and on the main table so does the
# gap. Neither acquisition wins on both metrics.

# %%
show_table(
    evidence.tabulate(
        {
            "Trials that repeat a policy: entropy search": [Score(PM, "repeated_policy")],
            "Trials that repeat a policy: expected improvement": [Score(EI, "repeated_policy")],
            **{
                f"Expected improvement less entropy search: {name}": [
                    Score(EI, column, points),
                    Score(PM, column, points),
                ]
                for name, column, points in [
                    ("mean gap of the deployed candidates", "trial_gap", 10),
                    ("best observation", "best_observed", 10),
                    ("gap", "gap", 10),
                    ("best observation, high bias", "best_observed", 5),
                ]
            },
        }
    )
)

# %% [markdown]
# ## Under low bias, AOE is hard to beat
#
# *Claims 1 and 2, every comparison with AOE.* With 10 inducing points, AOE alone ends near a gap of
# zero on most tables, which leaves no room for an advantage. AOE-MF-UCB's trials are then as good
# as AOE's and no better, so their best observations tie. The advantage that the paper reports
# appears where AOE does worse: on the main table, and on the pooled tables with fewer inducing
# points. The paper does not quantify its low bias, which may be higher than ours. On the main
# table, AOE-MF-UCB's trials are only slightly better than BO's, so that comparison of best
# observations is inconclusive too.

# %%
show_table(
    evidence.tabulate(
        {
            "AOE's gap": [Score("aoe")],
            **{
                f"AOE's gap less AOE-MF-PM's, {points} inducing points": [
                    Score("aoe", "gap", points),
                    Score(PM, "gap", points),
                ]
                for points in (10, 7, 5)
            },
            "Mean gap of the deployed candidates: AOE-MF-UCB less AOE": [
                Score(UCB, "trial_gap"),
                Score("aoe", "trial_gap"),
            ],
            "… less BO": [Score(UCB, "trial_gap"), Score("bo", "trial_gap")],
        }
    )
)

# %% [markdown]
# ## AOE-MF-PM's gap is small, but not almost zero
#
# *Claim 2.* The margin of 0.005 is a seventh of one cell's standard error, and the gap is still
# falling when the budget ends. Four times the users in each cell close only part of what remains,
# so on the main table sampling noise is not the whole cause: the best policy occupies too little of
# the grid for a smooth GP to resolve, and the surrogate's remaining bias ranks others above it.

# %%
gaps = config.problem().truth.max() - config.problem().truth
show_markdown(
    f"The main table is a hard case. Of its {len(gaps):,} candidates, the number within that "
    f"margin is {(gaps < MARGIN['gap']).sum()}. Even after noise-free feedback, Eq. 3's argmax has "
    f"a gap of {gaps[bias.predict_metric(config, 10).argmax()]:.3f} there."
)
show_table(
    evidence.tabulate(
        {
            "AOE-MF-PM's gap after 10 cells of 200": [Score(PM, budget=2000)],
            "… after 30 cells of 200": [Score(PM)],
            "… after 30 cells of 800": [Score(PM, budget=24000)],
        }
    )
)

# %% [markdown]
# ## Under high bias, AOE-MF-UCB behaves like BO, not like AOE
#
# *Claim 4 on the gap, and claim 5 on AOE-MF-UCB.* The paper has AOE-MF-UCB about as misled as AOE.
# Ours is not: min(EI, EI) is small wherever BO's model has already seen poor results, so it leaves
# the surrogate's false optimum. Its trials are nearly as good as BO's, and its best observation is
# above random's. Its gap is still large, partly because of the extrapolation in the first section.
# Nothing ties that gap to AOE's within 0.005.

# %%
show_table(
    evidence.tabulate(
        {
            **{
                f"Mean gap of the candidates that {label} deploys": [Score(label, "trial_gap", 5)]
                for label in ("aoe", UCB, "bo", "random")
            },
            "AOE's gap": [Score("aoe", "gap", 5)],
            "AOE-MF-UCB's gap": [Score(UCB, "gap", 5)],
            "… if it recommends a deployed candidate": [Score(UCB, "deployed_gap", 5)],
        }
    )
)

# %% [markdown]
# ## Whether AOE is worse than random depends on the table
#
# *Claims 3 and 5, AOE on the best observation.* A biased AOE repeats one policy. The maximum of 30
# such cells is about two standard errors, or 0.07, above that policy's metric. AOE's best
# observation therefore falls below random's only if the policy is poor, which depends on where the
# table's bias points. Forbidding redeployment does not release it, because equal policies remain.

# %%
aoe_best, random_best = (Score(label, "best_observed", 5) for label in ("aoe", "random"))
show_table(
    evidence.tabulate(
        {
            "Best observation: random less AOE": [random_best, aoe_best],
            "… with 3 inducing points": [random_best, aoe_best._replace(inducing_points=3)],
            "AOE's trials that repeat a policy": [Score("aoe", "repeated_policy", 5)],
            "… without redeploying": [Score("aoe" + NO_REDEPLOYING, "repeated_policy", 5)],
        }
    )
)
aoe_gaps = evidence.get_values(POOLED, Score("aoe", "gap", 5))
lead = evidence.get_values(POOLED, random_best) - evidence.get_values(POOLED, aoe_best)
is_misled = aoe_gaps > aoe_gaps.median()
show_markdown(
    f"AOE's gap ranges from {aoe_gaps.min():.3f} to {aoe_gaps.max():.3f} over the pooled tables. "
    "On the half where it is largest, random's best observation leads AOE's by "
    f"{compute_bootstrap_interval(lead[is_misled]):+.3f}; on the other half, by "
    f"{compute_bootstrap_interval(lead[~is_misled]):+.3f}."
)

# %% [markdown]
# ## Under high bias, AOE-MF-PM's gap is close to BO's
#
# *Claim 3, AOE-MF-PM on the gap.* The paper finds the two almost equal, and so does the main table,
# where the interval only just crosses the margin. The GP supplies that robustness: Eq. 3 alone, in
# the same runs, is much worse.

# %%
robust = [Score("bo", "gap", 5), Score(PM, "gap", 5)]
correction = [Score(PM, "surrogate_gap", 5), Score(PM, "gap", 5)]
rows = {"BO's gap less AOE-MF-PM's": robust, "Eq. 3's gap less AOE-MF-PM's": correction}
show_table(evidence.tabulate(rows))

# %%
pm_gap, bo_gap, aoe_gap, ucb_gap, deployed_gap, *high_gaps = (
    f"{evidence.estimate(POOLED, score).mean:.3f}"
    for score in [
        *map(Score, [PM, "bo", "aoe", UCB]),
        Score(UCB, "deployed_gap"),
        *(Score(label, "gap", 5) for label in (PM, "aoe")),
    ]
)
sentences = [
    "**The paper's result on the metric gap largely reproduces.** Pooled over 20 reward tables, "
    f"AOE-MF-PM ends at a gap of {pm_gap} under low bias, against {bo_gap} for BO and {aoe_gap} "
    f"for AOE. Under high bias AOE's gap grows to {high_gaps[1]}, and AOE-MF-PM's only to "
    f"{high_gaps[0]}.",
    "AOE-MF-PM's lead in the best observation is mostly absent, because entropy search explores. "
    f"AOE-MF-UCB's gap depends on a rule that the paper leaves open: it is {ucb_gap} if it "
    f"recommends by its BO model, and {deployed_gap} if it recommends a deployed candidate.",
]
record("summary", pd.DataFrame({"text": sentences}))
