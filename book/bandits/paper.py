# %% [markdown]
# # MF-MAB: the claims of the slides, checked
#
# **The claims on this page are those of the authors' slides and abstract**; we did not have the
# paper's text. [The last table](#verdicts) lists each one with its verdict.
#
# *Multi-Fidelity Multi-Armed Bandits Revisited* {cite:p}`wang2023` asks what
# it costs to find the best of $K$ arms when each can be pulled at $M$ fidelities. A pull of arm $k$
# at fidelity $m$ costs $\lambda_m$. It returns a $\sigma$-sub-Gaussian reward whose mean $\mu_{km}$
# is within a known $\zeta_m$ of the arm's true mean $\mu_k = \mu_{kM}$. With arm 1 the best and
# arm 2 the next,
#
# $$
# \Delta_{km} = \mu_1 - (\mu_{km} + \zeta_m), \qquad
# \Delta_{1m} = (\mu_{1m} - \zeta_m) - \mu_2, \qquad
# r_{km} = \Delta_{km} / \sqrt{\lambda_m},
# $$
#
# and an arm's optimal fidelity $m^*_k$ has the highest rate $r_{km}$. The hardness of separating
# the arms, and of finding those fidelities, is
#
# $$
# H = \sum_k r_{k m^*_k}^{-2}, \qquad G = \sum_k \sum_{m \ne m^*_k} (r_{k m^*_k} - r_{km})^{-2}.
# $$
#
# After $t - 1$ pulls, $N_{km}$ of them at $(k, m)$, LUCB bounds each true mean by the tightest of
# $\hat\mu_{km} \pm (\zeta_m + \sqrt{2\sigma^2 \log(L t^4/\delta) / N_{km}})$, where $L = 4KM$. It
# pulls the two arms with the highest upper bounds, until the first one's lower bound exceeds the
# second's upper bound, and errs with probability at most $\delta$.
#
# Two procedures choose the fidelity. Both compute empirical rates $\hat r_{km}$ from estimates
# $\tilde\mu_1, \tilde\mu_2$ of the two best means. **They are given the true values here**, except
# where stated.
#
# - **Explore-A** pulls where $\hat r_{km} + 2\sigma\sqrt{2 \log N_k / (\lambda_m N_{km})}$ is
#   highest. The slides bound its mean cost by $O(H \log\frac1\delta + G \log\log\frac1\delta)$.
# - **Explore-B** pulls every fidelity in each of $n$ rounds, until some
#   $\hat r_{km} \ge 3\sqrt{\sigma^2 \log(L/\delta) / (\lambda_1 n)}$, and then commits to that one.
#   Its bound is $O(H \sum_m \frac{\lambda_m}{\lambda_1} \log\frac1\delta)$.
#
# ## Where the formulas come from
#
# - **The slides and abstract:** the model, $m^*$, the outlines of LUCB, A and B, their bounds, and
#   the rates of regret.
# - **The slides, corrected:** in $\Delta_{1m}$, $\mu_2$ is the top fidelity's mean; $H$ sums over
#   arms; $G$ skips $m^*$.
# - **The code of** {cite:t}`poiani2024`, `riccardopoiani/adv-mf-bai`: LUCB's radius, A's index,
#   B's rule to commit, the estimates $\tilde\mu$, the elimination method IISE, the four named
#   instances, and the tight lower bound $C^* \log\frac{1}{2.4\delta}$.
# - **Ours:** $C^*$ as a linear program, the separation, and a factor $2\sigma$ on A's bonus,
#   which makes it invariant to the rewards' scale and is 1 for rewards in $[0, 1]$.
# - **Reconstructed, so not to be cited as the paper's:** the lower bound
#   $2\sigma^2 H \log\frac{1}{2.4\delta}$, the definition of regret, and the algorithm for it.

# %% tags=["parameters"]
repeats: int = 40
delta: float = 0.1  # wherever δ is not varied
decades: list[int] = [1, 4, 16, 32, 64, 128, 192, 256]  # values of log10(1/δ)
gaps: list[float] = [0.1, 0.2, 0.4, 0.8, 1.6, 3.2]
arms: list[int] = [4, 8, 16, 32, 64]
middle_biases: list[float] = [-1.0, 0.0, 0.5, 0.7, 0.79, 0.82]
top_costs: list[float] = [10, 30, 100, 300, 1000, 3000]
guess_errors: list[float] = [-0.1, -0.03, 0.0, 0.03, 0.1]
separations: list[float] = [0.08, 0.04, 0.02, 0.01, 0.005]
max_pulls: int = 2_000_000
regret_decades: tuple[int, int] = (6, 14)  # the range of log10 of the budget
quick: bool = False

# %%
from aoemf.experiments.parameters import check_parameters

check_parameters(globals())

import numpy as np
import pandas as pd

from aoemf import bandits
from aoemf._plotting import BLACK, BLUE, GREY, add_shared_legend, create_figure
from aoemf._statistics import compute_binomial_interval, compute_bootstrap_interval
from aoemf.experiments.cache import cached_map
from aoemf.experiments.records import record_results
from aoemf_book.bandits import checks, instances
from aoemf_book.bandits.runs import simulate_regrets
from aoemf_book.display import show_figure, show_markdown, show_table
from aoemf_book.verdicts import REPRODUCED, format_conditional_verdict, get_verdict

if quick:
    repeats, max_pulls = min(repeats, 5), min(max_pulls, 500_000)
long_run_repeats = max(repeats // 4, min(repeats, 5))  # for runs that may reach the cap
lucb = {"explore-a": "Explore-A", "explore-b": "Explore-B"}
options = {"delta": delta, "max_pulls": max_pulls}
published, verdicts = instances.PUBLISHED, []

# %% [markdown]
# ## The instances
#
# Rewards are Gaussian. Fidelities are counted from 1 here, and from 0 in the library.

# %%
named = {**published, "forever": instances.NON_TERMINATING_INSTANCE}
hardness = {name: bandits.hardness(instance) for name, instance in named.items()}
c_star = {name: bandits.characteristic_cost(instance) for name, instance in named.items()}
rows = [
    {
        "instance": name,
        "σ": named[name].sigma,
        "costs": ", ".join(f"{cost:g}" for cost in named[name].costs),
        "m*": ", ".join(str(m + 1) for m in quantities.optimal_fidelities),
        "H": f"{quantities.H:,.1f}",
        "G": f"{quantities.G:,.0f}",
        "C*": f"{c_star[name]:,.2f}",
        "separation": quantities.separation,
    }
    for name, quantities in hardness.items()
]
show_table(pd.DataFrame(rows))
at_delta = checks.run_methods({name: (i, options) for name, i in published.items()}, lucb, repeats)
show_table(checks.tabulate_costs(at_delta, "method", "case"))
record_results(checks.get_sweep_results(at_delta))
show_markdown(
    "The second table is the mean cost ± one standard error. Here and below, "
    f"a mean is over {repeats} seeds at δ = {delta:g}, unless stated. Brackets and "
    f"bars are 95% intervals. A run ends undecided after {max_pulls:,} pulls; a mean that includes "
    "one is only a lower bound, and is marked by an arrow or the word “over”."
)

# %% [markdown]
# ## Cost complexity: is it linear in log(1/δ)?
#
# We call it linear if the slope over the largest values of $\log\frac1\delta$ is within 20% of the
# slope over the middle ones.

# %%
by_delta = pd.concat(
    checks.run_methods(
        {name: (i, options | {"delta": 10.0**-decade}) for name, i in published.items()},
        lucb,
        repeats,
    ).assign(nats=decade * np.log(10), decade=decade)
    for decade in decades
)
figure, axes = create_figure(3)
for panel, (name, instance) in zip(axes, published.items(), strict=True):
    checks.plot_means(panel, by_delta[by_delta.case == name], "decade")
    bounds = pd.DataFrame([bandits.lower_bounds(instance, 10.0**-d) for d in decades], decades)
    panel.plot(bounds["C*"], "--", color=BLACK, label="lower bound from C*")
    panel.plot(bounds["H"], ":", color=GREY, label="lower bound from H")
    panel.set(title=name, xlabel="log₁₀(1/δ)", ylabel="mean cost")
    panel.yaxis.set_major_formatter("{x:,.0f}")
add_shared_legend(figure)
show_figure(
    figure,
    f"Cost against confidence, beside the two lower bounds. Means of {repeats} seeds.",
    "Cost against log(1/δ) on three instances",
    data=by_delta.groupby(["case", "method", "decade"]).cost.agg(["mean", "sem"]).reset_index(),
)

late, middle = decades[-3:], decades[-5:-2]
rows, slope_ratios = [], {method: [] for method in lucb}
for (name, method), runs in by_delta.groupby(["case", "method"], sort=False):
    slope = checks.fit_slopes(runs[runs.decade.isin(late)], "nats")
    middle_slope = checks.fit_slopes(runs[runs.decade.isin(middle)], "nats")
    ratio = checks.estimate_mean(1 + (slope - middle_slope) / middle_slope.mean(), runs)
    slope_ratios[method].append(ratio)
    instance = published[name]
    factor = instance.costs.sum() / instance.costs[0] if method == "explore-b" else 1
    rows.append(
        {
            "instance": name,
            "method": method,
            "slope": f"{checks.estimate_mean(slope, runs):.1f}",
            "÷ C*": slope.mean() / c_star[name],
            "÷ its bound": slope.mean() / (2 * instance.sigma**2 * hardness[name].H * factor),
            "late ÷ middle slope": f"{ratio:.2f}",
        }
    )
linearity = pd.DataFrame(rows)
show_table(linearity, 1)
findings = []
for method, label in lucb.items():
    ratio = checks.estimate_worst_case(slope_ratios[method], 1)
    statement = f"{label}'s cost is linear in log(1/δ)"
    verdicts.append(
        checks.judge_claim(statement, "late ÷ middle slope, worst instance", ratio, 0.8, 1.2)
    )
    findings.append(
        f"On its least linear instance, {label}'s late slope is {ratio:.2f} times its middle one: "
        f"**{verdicts[-1]['verdict']}**."
    )
show_markdown(
    f"{' '.join(findings)}\n\nThe slope is cost per unit of ln(1/δ), from "
    f"δ = 1e-{late[0]} to 1e-{late[-1]}. It is {linearity['÷ C*'].min():.1f} to "
    f"{linearity['÷ C*'].max():.1f} times the minimum, C*. The bounds state no constant, so "
    "“its bound” takes the lower bound's: $2σ^2H$ for A, times $\\sum_m λ_m/λ_1$ for B."
)

# %% [markdown]
# ## Does Explore-A find the optimal fidelity?
#
# If it does, then once δ is small enough for exploration to be a minor cost, most of its pulls are
# at $m^*$. We test that on each instance, at the smallest δ.

# %%
rows, shares = [], []
for name, runs in by_delta[by_delta.method == "explore-a"].groupby("case", sort=False):
    by_decade = runs.pivot_table("optimal_share", "seed", "decade")
    shares.append(compute_bootstrap_interval(by_decade[decades[-1]]))
    rows.append(
        {
            "instance": name,
            "share on m* if uniform": f"{1 / len(published[name].costs):.0%}",
            f"measured at δ = 1e-{decades[0]}": format(
                compute_bootstrap_interval(by_decade[decades[0]]), ".1%"
            ),
            f"at δ = 1e-{decades[-1]}": f"{shares[-1]:.1%}",
        }
    )
show_table(pd.DataFrame(rows))
statement = "Explore-A's pulls gather on the optimal fidelity"
lowest_share = checks.estimate_worst_case(shares, 1)
verdicts.append(
    checks.judge_claim(statement, "share on m*, worst instance", lowest_share, above=0.5)
)
show_markdown(
    f"At δ = 1e-{decades[-1]}, {min(share.mean for share in shares):.0%} to "
    f"{max(share.mean for share in shares):.0%} of Explore-A's pulls are at the optimal fidelity: "
    f"**{verdicts[-1]['verdict']}**."
)

# %% [markdown]
# ## Cost against H, G and B's factor
#
# Each family varies one quantity in an instance with one best arm, equal suboptimal arms and three
# fidelities, of which the cheapest is optimal. An exponent is the slope on logarithmic axes. A
# bound has the exponent 1 for each quantity that it contains, and 0 for the others. It is an upper
# bound, so it is reproduced if the measured exponent is less than 0.15 above that, which allows for
# LUCB's own logarithms. Slower growth means only that the bound is not tight on this family.
# All these instances have a large [separation](#where-a-and-b-never-terminate).

# %%
families = {
    "H, by the gap": [instances.make_equal_gap_instance(gap=gap) for gap in gaps],
    "H, by the arms": [instances.make_equal_gap_instance(arms=count) for count in arms],
    "G, with H fixed": [instances.make_equal_gap_instance(middle=bias) for bias in middle_biases],
    "Σ λₘ/λ₁, with H fixed": [
        instances.make_equal_gap_instance(top_cost=cost) for cost in top_costs
    ],
}
measures = {
    "H": lambda instance: bandits.hardness(instance).H,
    "G": lambda instance: bandits.hardness(instance).G,
    "Σ λₘ/λ₁": lambda instance: instance.costs.sum() / instance.costs[0],
}
bound_exponents = {"H": (1, 1), "G": (1, 0), "Σ λₘ/λ₁": (0, 1)}  # for A, and for B
figure, axes = create_figure(2, 2, height=6)
rows, exponents = [], {}
for panel, (family, members) in zip(axes, families.items(), strict=True):
    quantity = family.partition(",")[0]
    runs = checks.run_methods({measures[quantity](i): (i, options) for i in members}, lucb, repeats)
    checks.plot_means(panel, runs, "case")
    panel.set(xscale="log", yscale="log", xlabel=family, ylabel="mean cost")
    for method, bound in zip(lucb, bound_exponents[quantity], strict=True):
        by_seed = checks.fit_exponents(runs[runs.method == method], "case")
        exponent = checks.estimate_mean(by_seed, runs)
        exponents.setdefault((method, quantity, bound), []).append(exponent)
        rows.append(
            {
                "cost against": family,
                "method": method,
                "exponent": f"{exponent:.2f}",
                "the bound's": bound,
                "cost grows": checks.describe_growth(exponent, bound, 0.15),
                "within the bound": get_verdict(exponent, below=bound + 0.15),
            }
        )
add_shared_legend(figure)
show_figure(
    figure,
    f"Cost on four families of instances. Means of {repeats} seeds.",
    "Cost against H, G and the sum of cost ratios, on logarithmic axes",
)
growth_rates = pd.DataFrame(rows)
show_table(growth_rates)
for (method, quantity, bound), estimates in sorted(exponents.items()):
    growth = "grows at most linearly in" if bound else "does not grow with"
    statement = f"{lucb[method]}'s cost {growth} {quantity}"
    steepest = max(estimates, key=lambda estimate: estimate.high)
    verdicts.append(checks.judge_claim(statement, "exponent", steepest, below=bound + 0.15))
    if quantity == "H" and verdicts[-1]["verdict"] == REPRODUCED:  # see the section on termination
        verdicts[-1]["verdict"] = format_conditional_verdict("the arms are well separated")
show_markdown(
    f"Cost stays within the bound in {(growth_rates['within the bound'] == REPRODUCED).sum()} of "
    f"these {len(rows)} comparisons, and in "
    f"{(growth_rates['cost grows'] == 'slower than the bound').sum()} it grows more slowly than "
    "the bound allows."
)

# %% [markdown]
# $G$ grows as a second fidelity's rate nears the best one's. Confusing the two then costs little,
# and can even reduce the cost: here the second one's intervals lie further apart. B's factor
# applies only until it commits, so the rest of its cost lowers the exponent while the factor is
# small.
#
# ## Misestimated best means
#
# An error $e$ sets $\tilde\mu_1 = \mu_1 + e$ and $\tilde\mu_2 = \mu_2 - e$. A positive one
# overstates every gap, which favours low fidelities. The stopping rule never uses $\tilde\mu$, so
# an error can change the cost but should not cause wrong answers. The slides make no claim here.

# %%
perturbed = []
for error in guess_errors:
    cases = {
        name: (i, options | {"mu_tilde": np.sort(i.truth)[:-3:-1] + np.array([error, -error])})
        for name, i in published.items()
    }
    perturbed.append(checks.run_methods(cases, lucb, long_run_repeats).assign(e=error))
perturbed = pd.concat(perturbed).assign(
    run=lambda runs: runs.case + ", " + runs.method,
    error=lambda runs: runs.e.map("e = {:g}".format),
)
show_table(checks.tabulate_costs(perturbed, "run", "error"))
error_rate = compute_binomial_interval(perturbed.wrong.sum(), len(perturbed))
show_markdown(
    f"Mean cost ± one standard error, over {long_run_repeats} seeds. Of all {len(perturbed)} runs, "
    f"{perturbed.undecided.sum()} were undecided and {perturbed.wrong.sum()} wrong, an error rate "
    f"of {error_rate:.1%} against δ = {delta:.0%}."
)
if 0 in guess_errors:
    mean_costs = perturbed.pivot_table("cost", "run", "e")
    inflation = mean_costs.div(mean_costs[0], axis=0).stack()
    run, error = inflation.idxmax()
    is_capped = perturbed[(perturbed.run == run) & (perturbed.e == error)].undecided.any()
    show_markdown(
        f"An error in μ̃ multiplies the mean cost by {inflation.min():.2f} to "
        f"{'over ' if is_capped else ''}{inflation.max():,.1f}. The worst case is {run}, at "
        f"e = {error:g}."
    )

# %% [markdown]
# ## Where A and B never terminate
#
# {cite:t}`poiani2024` found an instance, `forever`, on which both gaps at the low fidelity are
# positive, so both procedures select it. But a gap compares one arm's interval with the other's
# *true* mean, and LUCB must compare two intervals. They still overlap after any number of
# low-fidelity pulls. B has committed and never switches. A pulls the top fidelity about $\log t$
# times in $t$ rounds, while the radius there also contains $\log t$, so it does not shrink.
#
# The missing condition is a positive **separation**,
#
# $$
# (\mu_{1 m^*_1} - \zeta_{m^*_1}) - \max_{k \ne 1} \, (\mu_{k m^*_k} + \zeta_{m^*_k}) > 0.
# $$

# %%
forever, methods = named["forever"], [*lucb, "iise", "top-two"]
overlapping = checks.run_methods({"forever": (forever, options)}, methods, long_run_repeats)
cases = {s: (instances.make_separated_instance(s), options) for s in separations}
separated = checks.run_methods(cases, lucb, long_run_repeats)
separated["H"] = separated.case.map({s: bandits.hardness(i).H for s, (i, _) in cases.items()})
separated["per_H"] = separated.cost / separated.H

figure, (interval_panel, cost_panel) = create_figure(2)
for arm, (low_fidelity_mean, truth) in enumerate(forever.means):
    interval_panel.errorbar(
        low_fidelity_mean, arm, xerr=forever.zeta[0], fmt="o", color=BLUE, capsize=6
    )
    interval_panel.plot(truth, arm, "x", color=BLACK, ms=9)
overlap = forever.means[1, 0] - forever.zeta[0], forever.means[0, 0] + forever.zeta[0]
interval_panel.axvspan(*overlap, color=GREY, alpha=0.25)
interval_panel.set(yticks=[0, 1], yticklabels=["other arm", "best arm"], ylim=(-0.6, 1.6))
interval_panel.set(title="Bias intervals", xlabel="mean")
checks.plot_means(cost_panel, separated, "case", "per_H")
cost_panel.set(xscale="log", yscale="log", xlabel="separation", ylabel="mean cost ÷ H")
cost_panel.set_title("Cost near zero separation")
cost_panel.set_xticks(separations, map(str, separations))
cost_panel.set_xticks([], minor=True)
cost_panel.legend()
show_figure(
    figure,
    "On forever, each low-fidelity mean ± ζ (blue) excludes the other arm's true mean (crosses), "
    "but the two intervals overlap (grey). On similar instances, cost per unit of H rises as the "
    f"separation falls. Means of {long_run_repeats} seeds.",
    "Two overlapping intervals, and cost over H against the separation",
)
show_table(checks.tabulate_costs(overlapping, "method", "case"))
widest, narrowest = (separated[separated.case == s] for s in (max(separations), min(separations)))
for method, label in lucb.items():
    decided_count = (~overlapping[overlapping.method == method].undecided).sum()
    decided_share = compute_binomial_interval(decided_count, long_run_repeats)
    statement = f"{label}'s bound holds on every instance with finite H and G"
    verdicts.append(checks.judge_claim(statement, "share of runs that end", decided_share, 0.5))
    verdict, is_decided = verdicts[-1]["verdict"], ~at_delta[at_delta.method == method].undecided
    growth = checks.estimate_cost_ratio(
        narrowest[narrowest.method == method], widest[widest.method == method]
    )
    show_markdown(
        f"{label} terminated in {decided_count} of {long_run_repeats} runs on `forever`, so its "
        f"bound on *every* instance is **{verdict}**. It terminated in {is_decided.sum()} of "
        f"{len(is_decided)} on the three instances with a positive separation. From the widest "
        f"separation to the narrowest, its cost grows {growth.mean:.0f} times, and H only "
        f"{narrowest.H.iloc[0] / widest.H.iloc[0]:.1f} times."
    )

# %% [markdown]
# These verdicts concern the bounds as the slides state them, with the procedures of the public
# code. The paper's text may have conditions that the slides omit.
#
# ## Regret
#
# A pull earns its arm's true mean at any fidelity, so with a budget $\Lambda$ the regret is
# $R = \frac{\Lambda}{\lambda_1}\mu_1 - \mathrm{E}\sum_t \mu_{I_t}$. In phase $p = 0, 1, \dots$ the
# algorithm brings each active arm to $\lceil 4^p \max(1, \log\frac{\Lambda}{4^p\lambda_M}) \rceil$
# top-fidelity pulls, and drops those at least $2^{1-p}$ behind. It ends when one arm is left or
# $2^{1-p} \le \varepsilon$, and the survivors share the rest of the budget at the lowest fidelity.
#
# With $\varepsilon = (K \log\Lambda / \Lambda)^{1/3}$, the worst regret over all gaps should grow
# as $\Lambda^{2/3}$, times $(\log\Lambda)^{1/3}$. With $\varepsilon$ below a fixed instance's gap,
# regret should be linear in $\log\Lambda$. There are four Bernoulli arms, and costs 1 and 10.

# %%
budgets = np.logspace(*regret_decades, 9 if quick else 25).tolist()
regret_gaps = np.geomspace(1e-5, 0.3, 5 if quick else 12)
shared = {"budgets": budgets, "epsilon": None, "repeats": long_run_repeats}
calls = [
    {"instance": instances.make_bernoulli_instance([0.5 + gap, 0.5, 0.5, 0.5]), **shared}
    for gap in regret_gaps
]
by_gap = cached_map(simulate_regrets, calls).reset_index()
worst_gaps = by_gap.pivot_table("regret", "budget", "call").idxmax(axis=1)
worst = by_gap[by_gap.call == by_gap.budget.map(worst_gaps)]
worst = worst.assign(reduced=worst.regret / np.log(worst.budget) ** (1 / 3))
instance = instances.make_bernoulli_instance([0.8, 0.6, 0.5, 0.3])
call = shared | {"instance": instance, "epsilon": 0.1, "repeats": repeats}
fixed = cached_map(simulate_regrets, [call]).eval("nats = log(budget)")

figure, (worst_panel, fixed_panel) = create_figure(2)
curve = worst.groupby("budget").regret.mean()
reference = pd.Series(curve.iloc[0] * (curve.index / curve.index[0]) ** (2 / 3), curve.index)
worst_panel.loglog(curve, "o-", ms=3.5, color=BLUE, label=f"worst of {len(regret_gaps)} gaps")
worst_panel.loglog(reference, "--", color=BLACK, label="exponent 2/3")
worst_panel.set(title="Worst case", xlabel="budget Λ", ylabel="mean regret")
worst_panel.legend()
fixed_panel.semilogx(fixed.groupby("budget").regret.mean(), "o-", ms=3.5, color=BLUE)
fixed_panel.set(title="Fixed instance", xlabel="budget Λ", ylabel="mean regret", ylim=0)
fixed_panel.yaxis.set_major_formatter("{x:,.0f}")
show_figure(
    figure,
    f"The worst case is over {long_run_repeats} seeds. The fixed instance has means 0.8, 0.6, 0.5 "
    f"and 0.3, with ε = 0.1, over {repeats} seeds.",
    "Regret against budget: a power law in the worst case, a logarithm on a fixed instance",
)
exponent = compute_bootstrap_interval(checks.fit_exponents(worst, "budget", "reduced"))
halves = fixed[fixed.budget <= np.median(budgets)], fixed[fixed.budget >= np.median(budgets)]
early_slope, late_slope = (checks.fit_slopes(half, "nats", "regret") for half in halves)
ratio = compute_bootstrap_interval(1 + (late_slope - early_slope) / early_slope.mean())
statement = "Worst-case regret has the exponent 2/3 (our reconstruction)"
verdicts.append(checks.judge_claim(statement, "exponent", exponent, 2 / 3 - 0.02, 2 / 3 + 0.02))
statement = "Regret on a fixed instance grows as log Λ (our reconstruction)"
verdicts.append(checks.judge_claim(statement, "late ÷ early slope", ratio, 0.8, 1.2))
show_markdown(
    f"The worst-case exponent is {checks.fit_exponents(worst, 'budget', 'regret').mean():.3f}, and "
    f"{exponent:.3f} without the logarithmic factor, against 2/3: "
    f"**{verdicts[-2]['verdict']}**. The steps occur where a phase is added.\n\n"
    f"On the fixed instance, each unit of ln Λ adds {late_slope.mean():,.0f} to the regret over "
    f"the upper half of the range, {ratio:.2f} times as much as over the lower half: "
    f"**{verdicts[-1]['verdict']}**."
)

# %% [markdown]
# ## Verdicts
#
# A claim is reproduced if the 95% interval lies inside the claimed range. LUCB's error probability
# is checked [beside the other methods'](top_two.ipynb#error-rates).

# %%
checks.show_verdicts(verdicts)
