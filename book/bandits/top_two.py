# %% [markdown]
# # Top-two: the same guarantee at a lower cost
#
# [The MF-MAB procedures](paper.ipynb) need estimates of the best means, may never terminate, and
# bound each arm by one fidelity at a time. `top-two`, the default, needs no estimates, terminates
# with probability 1, and pools all fidelities. The formulas on this page are ours.
#
# ## The stopping rule
#
# For $n$ pulls of one arm at fidelity $m$, with sample mean $\hat\mu$, the e-value for the arm's
# true mean being above (+) or below (−) a threshold $x$ is
#
# $$
# S^\pm = \frac{n\,(\pm(\hat\mu - x) - \zeta_m)}{\sigma}, \qquad
# e^\pm(x) = \frac{2}{\sqrt{n+1}} \exp\frac{(S^\pm)^2}{2(n+1)} \,
# \Phi\!\left(\frac{S^\pm}{\sqrt{n+1}}\right).
# $$
#
# An arm pools its fidelities, $A_k^\pm(x) = \prod_m (1 - \pi_m + \pi_m \, e^\pm_{km}(x))$, and
# arm $a$ is returned once
#
# $$
# \inf_x A_a^+(x) \, A_b^-(x) \ge \frac{K-1}{\delta} \quad \text{for every } b \ne a.
# $$
#
# **It errs with probability at most $\delta$.** For a suboptimal $a$, take the best arm as $b$ and
# its mean as $x$. No increment of $S$ then has a positive mean, so $\exp(\eta S - n\eta^2/2)$ is a
# supermartingale for every $\eta \ge 0$, and $e$ is its mixture over a half-normal $\eta$. A pull
# changes one factor, so $A_a^+ A_b^-$ is a nonnegative supermartingale that starts at 1. By
# Ville's inequality it ever reaches $(K-1)/\delta$ with probability at most $\delta/(K-1)$, and
# there are $K-1$ suboptimal arms.
#
# The proof allows any sampling rule and any weights in $[0, 1]$. A lower fidelity may be
# uninformative, so it has $\pi_m = 1/(M+1)$. The top one has $\pi_M = 1$: a weight of $1/M$
# there would add $2\ln M$ to a threshold that is only $\ln 10$ for two arms at $\delta = 0.1$.
#
# ## The sampling rule
#
# After one pull of each arm at the lowest fidelity, every step does the following. It affects only
# the cost.
#
# 1. **Estimate** each true mean from all its fidelities, as if each bias were uniform on
#    $\pm\zeta_m$. The arm with the highest is the leader.
# 2. The **challenger** is the uneliminated arm with the smallest generalised likelihood ratio
#    against the leader, plus a penalty that grows with its pull count.
# 3. Select **both fidelities jointly**, for the largest optimistic gap between the two bias
#    intervals per square root of cost. A fidelity's optimism grows with the number of its pulls
#    that the arm's spending would have bought. The top fidelity has a small discount, and so, near
#    the end, does the one in use.
# 4. Pull the leader if its $\lambda N^2$ is at most the sum of the other arms', the balance that
#    holds at the optimal allocation. Otherwise pull the challenger.
#
# **It terminates with probability 1**, if there is no cap and the best arm is unique. Every arm is
# kept at $\sqrt{\Lambda/\lambda_M}/2K$ top-fidelity pulls after spending $\Lambda$, a vanishing
# share. So the estimates converge and the top fidelity's e-values diverge, while no other factor
# falls below $1 - \pi_m$.
#
# The constants of these steps were tuned on the three published instances, with other seeds, and
# on other members of the random family below. **Only the random instances are held out.**

# %% tags=["parameters"]
repeats: int = 1000  # on the published instances, and for the error rates
random_instances: int = 50
random_repeats: tuple[int, int] = (20, 400)  # fewest and most; easier instances get more
baseline_repeats: int = 6  # of A, B and IISE on each random instance
error_deltas: list[float] = [0.2, 0.05, 0.01]
max_pulls: int = 2_000_000
rare_repeats: tuple[int, int] = (200, 10)  # with Bernoulli e-values, and with sigma=0.5
rare_max_pulls: int = 100_000_000
quick: bool = False

# %%
from aoemf.experiments.parameters import check_parameters

check_parameters(globals())

import numpy as np
import pandas as pd
from scipy.stats import gmean

from aoemf._plotting import BLACK, BLUE, GREY, STYLES, create_figure
from aoemf._statistics import compute_binomial_interval
from aoemf.experiments.cache import cached_map
from aoemf.experiments.records import record, record_results
from aoemf_book.bandits import checks, instances
from aoemf_book.bandits.runs import compute_difficulty, count_misspecified_outcomes, count_outcomes
from aoemf_book.display import show_figure, show_markdown, show_table
from aoemf_book.verdicts import get_finding, get_verdict

if quick:
    repeats, random_instances = min(repeats, 20), min(random_instances, 5)
    random_repeats, baseline_repeats, max_pulls = (5, 5), 2, min(max_pulls, 500_000)
    rare_repeats, rare_max_pulls = (5, 5), min(rare_max_pulls, 500_000)
delta = 0.1  # that of the public implementation's figures
options = {"delta": delta, "max_pulls": max_pulls}
baselines = checks.BASELINES
published, public = instances.PUBLISHED, instances.PUBLIC_COSTS

# %% [markdown]
# ## Do the baselines match their public code?
#
# The public figures are mean costs at $\delta = 0.1$ from running the code of
# {cite:t}`poiani2024`, `riccardopoiani/adv-mf-bai`, with IISE's proven radius. A's bonus is
# unscaled, as it is there.

# %%
unscaled = {name: (instance, options | {"bonus_scale": 1}) for name, instance in published.items()}
cases = {name: (instance, options) for name, instance in published.items()}
runs = checks.run_methods(cases, ["top-two", "top only", *baselines], repeats)
as_public = pd.concat(
    [checks.run_methods(unscaled, ["explore-a"], repeats), runs[runs.method.isin(baselines[1:])]]
)
rows, deviations = [], []
for (method, name), own_runs in as_public.groupby(["method", "case"]):
    ratio = checks.estimate_mean(own_runs.cost / public[method][name], own_runs)
    deviations.append(abs(ratio.mean - 1))
    rows.append(
        {
            "method": method,
            "instance": name,
            "ours": checks.format_cost(own_runs),
            "public": f"{public[method][name]:,}",
            "ratio": f"{ratio:.2f}",
            "within 10%": get_verdict(ratio, 0.9, 1.1),
        }
    )
show_table(pd.DataFrame(rows))
show_markdown(
    f"Means ± one standard error over {repeats:,} seeds; brackets are 95% intervals. Our costs "
    f"differ from the public ones by at most {max(deviations):.0%}."
)

# %% [markdown]
# ## On the published instances
#
# "Top only" is top-two without the lower fidelities. A has its default, scaled bonus. MF-GRAD
# {cite:p}`poiani2024` is quoted from the public code, whose threshold for it carries no guarantee.

# %%
record_results(checks.get_sweep_results(runs))
table = checks.tabulate_costs(runs, "method", "case")
table.loc[len(table)] = ["MF-GRAD, public figure", *(f"{public['mf-grad'][n]}" for n in published)]
show_table(table)
own_runs = {name: rows for name, rows in runs[runs.method == "top-two"].groupby("case", sort=False)}
shares = [rows.cost.to_numpy(float) / public["mf-grad"][name] for name, rows in own_runs.items()]
# To first order, the geometric mean's relative error is the mean of the three relative errors.
relative = np.mean([share / share.mean() for share in shares], axis=0)
to_mf_grad = checks.estimate_mean(
    gmean(np.mean(shares, axis=1)) * relative, pd.concat(own_runs.values())
)
means = runs.pivot_table("cost", "method", "case")
to_best = {}
for name, rows in own_runs.items():
    cheapest = min(*means.loc[baselines, name], *(public[method][name] for method in baselines))
    to_best[name] = checks.estimate_mean(rows.cost / cheapest, rows)
record("cost_ratios", checks.compute_headline_ratios(repeats, options))
show_markdown(
    f"Top-two costs {to_mf_grad:.3f} of MF-GRAD's figure, as a geometric mean. "
    "Against the cheapest of A, B and IISE, by our figure or the public one, it costs "
    + ", ".join(f"{ratio:.3f} on {name}" for name, ratio in to_best.items())
    + ". These intervals take the other methods' figures as exact."
)

# %% [markdown]
# As $\delta \to 0$, no method can pay less than $C^*$ for each unit of $\ln\frac1\delta$, and only
# one that samples at the optimal allocation attains that.

# %%
small_delta = pd.concat(
    checks.run_methods(
        {name: (i, options | {"delta": 10.0**-decade}) for name, i in published.items()},
        ["top-two"],
        max(repeats // 10, 5),
    ).assign(nats=decade * np.log(10))
    for decade in (64, 256)
)
c_stars = cached_map(
    compute_difficulty, [{"instance": instance} for instance in published.values()]
).best
excess = {
    name: checks.estimate_mean(
        checks.fit_slopes(small_delta[small_delta.case == name], "nats") / c_star,
        small_delta[small_delta.case == name],
    )
    for name, c_star in zip(published, c_stars, strict=True)
}
show_markdown(
    "From δ = 1e-64 to 1e-256, top-two pays C* times "
    + ", ".join(f"{ratio:.2f} on {name}" for name, ratio in excess.items())
    + "."
)

# %% [markdown]
# ## On held-out random instances
#
# Each has 2 to 12 arms, or 100 in every fifth, and 2 to 5 fidelities. The best arm leads by 0.04 to
# 0.2, $\zeta_1$ is 0.02 to 0.3, and the top fidelity costs 3 to 300 times the lowest. Every third
# has Bernoulli rewards; the others have $\sigma$ from 0.05 to 0.5. Biases are uniform on
# $\pm\zeta$, but in every fourth they are the worst possible. So that all methods make the same
# assumption, top-two treats the Bernoulli rewards as sub-Gaussian here.

# %%
family = {seed: (instances.make_random_instance(seed), options) for seed in range(random_instances)}
difficulty = cached_map(
    compute_difficulty, [{"instance": instance} for instance, _ in family.values()]
)
counts = (30_000 / difficulty.pulls).clip(*random_repeats).round(-1 if not quick else 0).astype(int)
saving = difficulty.best / difficulty.top_only
counts[saving.between(0.25, 0.5)] = counts.clip(lower=random_repeats[1] // 2)  # near the boundary
held_out = pd.concat(
    [
        checks.run_methods(family, ["top-two", "top only"], counts.to_dict()),
        checks.run_methods(family, baselines, baseline_repeats),
    ]
)
groups = dict(iter(held_out.groupby(["case", "method"])))
others = [*baselines, "top only"]
ratios = pd.DataFrame(
    {
        m: [checks.estimate_cost_ratio(groups[s, "top-two"], groups[s, m]) for s in family]
        for m in others
    }
)
point = ratios.map(lambda ratio: ratio.mean)

figure, (baseline_panel, top_only_panel) = create_figure(2, height=4)
for method in baselines:
    baseline_panel.ecdf(point[method], color=STYLES[method][0], label=method)
baseline_panel.axvline(1, color=BLACK, linestyle="--")
baseline_panel.set(
    xscale="log", xlabel="top-two's cost ÷ the baseline's", ylabel="share of instances below"
)
baseline_panel.set_title("Against the baselines")
baseline_panel.legend(loc="upper left")
margins = [[r.mean - r.low, r.high - r.mean] for r in ratios["top only"]]
top_only_panel.errorbar(
    saving, point["top only"], np.transpose(margins), fmt="o", ms=3.5, color=BLUE
)
for ratio in (1, 2):
    top_only_panel.axhline(ratio, color=BLACK, linestyle="--", linewidth=0.8)
top_only_panel.axvline(0.5, color=GREY, linestyle=":")
top_only_panel.set(xscale="log", yscale="log", xlabel="C* ÷ C* of the top fidelity alone")
top_only_panel.set(title="Against top only", ylabel="top-two's cost ÷ top only's")
top_only_panel.set_yticks([0.03, 0.1, 0.3, 1, 2], ["0.03", "0.1", "0.3", "1", "2"])
show_figure(
    figure,
    f"{len(family)} instances. The baselines ran {baseline_repeats} seeds. "
    f"Top only is top-two on the top fidelity alone, over {counts.min()} to {counts.max()} "
    "seeds, with 95% bars; "
    "below the dotted line's value, lower fidelities at least halve C*.",
    "Distributions of cost ratios, and a scatter of cost ratio against the possible saving.",
)


top_only = ratios[["top only"]]
hypotheses = [
    ("cheaper than A, B and IISE", ratios[baselines], 1, 0.95),
    ("cheaper than top only, where C* is halved", top_only[saving <= 0.5], 1, 0.9),
    ("under twice the cost of top only", top_only, 2, 1),
]
rows = []
for statement, estimates, limit, target in hypotheses:
    if len(estimates):
        share = checks.estimate_share_below(estimates, limit)
        rows.append(
            {
                "top-two is": statement,
                "by the means": f"{share.mean * len(estimates):.0f} of {len(estimates)}",
                "by the intervals": f"{share.low * len(estimates):.0f}",
                "target": f"{target:.0%}",
                "finding": get_finding(share, above=target - 1e-9),
            }
        )
show_table(pd.DataFrame(rows))
top_two_runs = held_out[held_out.method == "top-two"]
error_rate = compute_binomial_interval(top_two_runs.wrong.sum(), len(top_two_runs))
undecided = held_out.groupby("method", sort=False).undecided.agg(["sum", "size"])
show_markdown(
    f"Top-two ran {counts.min()} to {counts.max()} seeds on each instance, and the baselines "
    f"{baseline_repeats} of the same. It was wrong in {error_rate:.2%} of its "
    f"{len(top_two_runs):,} runs, and in {top_two_runs.groupby('case').wrong.mean().max():.1%} on "
    f"its worst instance, against δ = {delta:.0%}. Its highest ratio to top only is "
    f"{ratios['top only'][point['top only'].idxmax()]:.2f}.\n\n"
    f"Undecided at {max_pulls:,} pulls: "
    + ", ".join(f"{method} {count:,} of {size:,}" for method, (count, size) in undecided.iterrows())
    + ". Such a run counts with what it had spent, which understates its cost."
)

# %% [markdown]
# The factor of two is measured, not proven. Top-two does worst, relative to top only, when a small
# $\zeta$ makes the lower fidelities look informative and their bias is the worst possible.
#
# ## Error rates
#
# Two arms with the worst-case bias: $-\zeta$ for the best and $+\zeta$ for the other. With a gap of
# $0.3\sigma$ the runs terminate. With $10^{-6}\sigma$ they are capped at 5,000 pulls: the wrong arm
# is then as likely as it can be, and the correct result is nearly always "undecided".

# %%
ties = {"gap 0.3σ": (0.3, max_pulls), "gap 1e-6σ": (1e-6, 5000)}
outcomes = pd.concat(
    checks.run_methods(
        {
            name: (instances.make_near_tie_instance(gap), {"delta": d, "max_pulls": cap})
            for name, (gap, cap) in ties.items()
        },
        ["top-two", *baselines],
        repeats,
        count_outcomes,
    ).assign(delta=d)
    for d in error_deltas
)
show_table(checks.tabulate_error_rates(outcomes))
highest = checks.estimate_highest_error_ratio(outcomes)
show_markdown(
    f"The share of {repeats:,} runs that return the wrong arm, with exact binomial intervals. The "
    f"highest error rate is {highest:.2f} times its δ. For the two procedures of the slides:"
)
statement = "LUCB errs with probability at most δ"
highest = checks.estimate_highest_error_ratio(outcomes[outcomes.method.isin(baselines[:2])])
checks.show_verdicts([checks.judge_claim(statement, "highest error rate ÷ δ", highest, below=1)])
call = {
    "instance": instances.make_near_tie_instance(0.1),
    "assumed_zeta": [0, 0, 0],
    "repeats": max(repeats // 10, 5),
}
misspecified = cached_map(count_misspecified_outcomes, [call]).iloc[0]
show_markdown(
    "**The guarantee needs a correct ζ.** Given ζ = 0 on the same instance, with a gap of 0.1σ, "
    f"top-two is wrong in {misspecified.wrong} of {misspecified.runs} runs at δ = 0.1. A "
    f"`BiasWarning` was raised in {misspecified.warned} of them: it needs enough pulls of one arm "
    "at two fidelities, and a method that trusts the lowest has no reason to make them."
)

# %% [markdown]
# ## Rare clicks
#
# With $\sigma = 1/2$, the rule above treats a click as if it had the variance $1/4$. At a click
# rate of 0.2% the variance is 125 times smaller. With `rewards="bernoulli"`, top-two uses the exact
# moment generating function instead. For $s$ clicks in $n$ pulls at fidelity $m$,
#
# $$
# L_\eta(s, n, p) = \frac{\exp(\eta s)}{(1 - p + p \exp\eta)^n}, \qquad
# E(s, n, p) = \sum_{j \ge 0} w_j \, L_{\eta_j}(s, n, p),
# $$
#
# $$
# e^+(x) = E(s, n, x + \zeta_m), \qquad e^-(x) = E(n - s, n, 1 - x + \zeta_m),
# $$
#
# where $\eta_j = 2^{1 - j/2}$, and the weights $w_j \propto \eta_j$ sum to 1. The pooling and the
# threshold are unchanged, and the infimum is over $0 \le x \le 1$.
#
# **It still errs with probability at most $\delta$.** Again let $a$ be suboptimal, $b$ the best arm
# and $x = \mu_b$. A pull of $a$ at fidelity $m$ is a click with probability
# $q \le \mu_a + \zeta_m \le x + \zeta_m = p$. Given the past, it multiplies $L_\eta$ by a factor
# with mean
#
# $$
# \frac{1 + q\,(\exp\eta - 1)}{1 + p\,(\exp\eta - 1)} \le 1 \quad \text{for } \eta \ge 0.
# $$
#
# So each $L_\eta$ is a nonnegative supermartingale from 1, and so is their mixture $e^+$. A pull of
# $b$ is *not* a click with probability at most $1 - x + \zeta_m$, so the same holds for $e^-$.
# Ville's inequality and the union over the $K - 1$ arms then apply as before. The code omits the
# terms with $\eta_j < 1/4n$, which lowers $e^\pm$ and so can only delay stopping.
#
# Each $\log L_\eta$ is convex in $p$, and sums and products of log-convex functions are log-convex,
# so a search by tangents finds the infimum over all $x$, with no grid. Every $\eta_j$ is included
# once $n$ is large enough, and a small one has positive drift for any positive gap, so termination
# also holds as before. The sampling rule uses each fidelity's estimated variance in place of
# $\sigma^2$, with the same constants; nothing was tuned on these instances.

# %%
rules = {'rewards="bernoulli"': False, "sigma=0.5": True}
rare_options = {"delta": delta, "max_pulls": rare_max_pulls}
rare = pd.concat(
    checks.run_methods(
        {n: (i, rare_options | {"sub_gaussian": flag}) for n, i in instances.RARE_CLICKS.items()},
        ["top-two"],
        count,
    ).assign(rule=rule)
    for (rule, flag), count in zip(rules.items(), rare_repeats, strict=True)
)
savings = {
    name: checks.estimate_unpaired_ratio(*(runs[runs.rule == rule] for rule in reversed(rules)))
    for name, runs in rare.groupby("case", sort=False)
}
table = checks.tabulate_costs(rare, "case", "rule").rename(columns={"case": "instance"})
show_table(table.assign(ratio=[f"{saving:,.0f}" for saving in savings.values()]))
show_markdown(
    f"Mean cost ± one standard error to separate 0.1% from 0.3%, at δ = {delta:g}. The first "
    f"rule ran {rare_repeats[0]} seeds, and the second, whose cost varies little, the first "
    f"{rare_repeats[1]}. In the second instance the top fidelity costs 10, and a lower one costs 1 "
    f"with ζ = 0.01%. Bernoulli e-values cost {min(s.mean for s in savings.values()):,.0f} to "
    f"{max(s.mean for s in savings.values()):,.0f} times less."
)
cases = {
    "0.1% and 0.3%": (instances.RARE_CLICKS["one fidelity"], rare_max_pulls),
    "near tie at 1%": (instances.make_rare_near_tie_instance(0.01), 5000),
}
rare_outcomes = pd.concat(
    checks.run_methods(
        {
            name: (instance, {"delta": d, "max_pulls": cap, "sub_gaussian": False})
            for name, (instance, cap) in cases.items()
        },
        ["top-two"],
        {"0.1% and 0.3%": repeats // 2, "near tie at 1%": repeats},
        count_outcomes,
    ).assign(delta=d)
    for d in error_deltas
)
show_table(checks.tabulate_error_rates(rare_outcomes).drop(columns="method"))
highest = checks.estimate_highest_error_ratio(rare_outcomes)
show_markdown(
    f"The share of runs that return the wrong arm with Bernoulli e-values: {repeats // 2:,} runs "
    f"on the first instance, and {repeats:,} on a near tie with the worst-case bias, capped at "
    f"5,000 pulls. The highest error rate is {highest:.2f} times its δ. Errors within δ: "
    f"**{get_finding(highest, below=1)}**."
)

# %% [markdown]
# The [performance page](../performance.ipynb) has each method's pulls per second.
