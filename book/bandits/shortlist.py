# %% [markdown]
# # Choosing among a shortlist of CNNs
#
# Both papers trade a cheap, biased estimate against an expensive, unbiased one. AOE-MF learns the
# bias and searches thousands of candidates on a fixed budget. A bandit is given a bias bound,
# and runs until it identifies the best of a few with a guarantee. Here the bandit uses the data of
# [the CNN experiment](../cnn.ipynb). A pull shows a CNN one random test image, and then:
#
# - the **top** fidelity checks its answer against the label, at a cost of 1;
# - the **low** fidelity draws a Bernoulli reward with the ResNet surrogate's probability that the
#   answer is correct, and needs no label.
#
# The bound $\zeta$ must be estimated. We take the CNNs that the ResNet rates highest, and
# treat a random half as earlier models whose accuracy is known. A linear fit to them
# calibrates the ResNet's probabilities, and their largest remaining bias is $\zeta$. Shortlists
# are drawn at random from the other half.

# %% tags=["parameters"]
shortlists: int = 15
shortlist_size: int = 8
pool_share: float = 0.5  # of all the CNNs, by the ResNet's rating
label_cost: float = 20  # in low-fidelity pulls; an assumption, not a measurement
delta: float = 0.1
budget: float = 100_000  # labels
repeats: int = 10
baseline_repeats: int = 3  # of A, B and IISE
seed: int = 0
table: str = ""  # the directory that `make cnn-table` wrote; empty for the shipped one
quick: bool = False

# %%
from aoemf.experiments.parameters import check_parameters

check_parameters(globals())

from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from aoemf import bandits
from aoemf._plotting import BLACK, BLUE, GREY, create_figure
from aoemf.experiments.cache import cached_map
from aoemf.experiments.records import record_results
from aoemf_book.bandits import checks
from aoemf_book.bandits.runs import compute_difficulty
from aoemf_book.bandits.shortlist import calibrate_pool
from aoemf_book.display import show_figure, show_markdown, show_table
from aoemf_book.paths import BOOK
from aoemf_book.problems.cnn import SURROGATE, CNNs
from aoemf_book.verdicts import geometric_mean, get_finding

if quick:
    shortlists, repeats, baseline_repeats = min(shortlists, 3), min(repeats, 2), 2
directory = Path(table or BOOK / "data")
cnns = CNNs.load(directory)
predictions, labels = cnns.stored("predictions"), cnns.stored("labels")
probabilities = np.load(directory / SURROGATE)["uncompressed_chances"]
pool = calibrate_pool(predictions, labels, probabilities, pool_share, seed)
drawn = list(islice(pool.iterate_shortlists(shortlist_size, label_cost), shortlists))
usable = {number: pair for number, pair in enumerate(drawn, 1) if pair[1] is not None}

bias = pool.low_fidelity_means - pool.accuracy
figure, (panel,) = create_figure(height=3.4)
for name, rows, color in [("known", pool.known, GREY), ("to choose from", pool.unknown, BLUE)]:
    panel.plot(pool.accuracy[rows], bias[rows], ".", ms=3, color=color, label=name)
for edge in (-pool.zeta, pool.zeta):
    panel.axhline(edge, color=BLACK, linestyle="--", linewidth=0.8)
panel.set(xlabel="true accuracy", ylabel="bias of the low fidelity")
figure.legend(loc="outside right upper", markerscale=3)
show_figure(
    figure,
    "Each CNN's low-fidelity mean minus its accuracy. The dashed lines are ±ζ.",
    "A scatter of bias against accuracy, between two dashed bounds.",
)
show_markdown(
    f"The {len(pool.known):,} known CNNs give ζ = {pool.zeta:.3f}, which "
    f"{(abs(bias[pool.unknown]) > pool.zeta).sum()} of the other {len(pool.unknown):,} violate. "
    f"Of {len(drawn)} shortlists of {shortlist_size}, {len(drawn) - len(usable)} are excluded "
    "because they violate ζ or their best two tie."
)

# %% [markdown]
# ## One search, with the means unknown
#
# The search sees only what `pull` returns. This is the shortlist with the largest gap.

# %%
gaps = {number: np.diff(np.sort(i.truth))[-1] for number, (_, i) in usable.items()}
shortlist = usable[max(gaps, key=gaps.get)][0]

# %% tags=["show"]
rng = np.random.default_rng(seed)


def pull(arm: int, fidelity: int) -> bool:
    image = rng.integers(len(labels))
    answer = predictions[image, shortlist[arm]]
    if fidelity == 0:
        return rng.random() < pool.chances[image, answer]
    return answer == labels[image]


arms, zeta, costs = len(shortlist), [pool.zeta, 0], [1 / label_cost, 1]
search = bandits.Search(arms, zeta, costs, delta=delta, budget=budget, rewards="bernoulli")
result = search.run(pull)

# %%
columns = {
    "CNN": shortlist,
    "true accuracy": pool.accuracy[shortlist],
    "low-fidelity mean": pool.low_fidelity_means[shortlist],
    "low-fidelity pulls": [f"{count:,}" for count in result.pulls[:, 0]],
    "labels": [f"{count:,}" for count in result.pulls[:, 1]],
}
show_table(pd.DataFrame(columns).sort_values("true accuracy", ascending=False))
outcome = "ends undecided" if result.arm is None else f"returns CNN {shortlist[result.arm]}"
show_markdown(f"It {outcome}, at the cost of {result.cost:,.0f} labels.")

# %% [markdown]
# ## All the shortlists
#
# Both fidelities are Bernoulli, so these runs simulate them from their means. "Top only" is top-two
# with labels alone. A and B are given the two best accuracies.
# All methods assume $\sigma = 1/2$.

# %%
cases = {n: (instance, {"delta": delta, "budget": budget}) for n, (_, instance) in usable.items()}
baselines = checks.BASELINES
runs = pd.concat(
    [
        checks.run_methods(cases, ["top-two", "top only"], repeats),
        checks.run_methods(cases, baselines, baseline_repeats),
    ]
)
by_shortlist = runs.groupby(["method", "case"])[["cost", "undecided", "wrong"]].mean()
record_results(by_shortlist.rename_axis(["line", "seed"]).reset_index())
difficulty = cached_map(
    compute_difficulty, [{"instance": instance} for instance, _ in cases.values()]
)
costs = checks.tabulate_costs(runs, "case", "method").rename(columns={"case": "shortlist"})
costs.insert(1, "gap", list(gaps.values()))
costs.insert(2, "C* ÷ top only's", (difficulty.best / difficulty.top_only).to_numpy())
show_table(costs.sort_values("gap", ascending=False).drop(columns=baselines))
show_markdown(
    f"Mean cost in labels ± one standard error, over {repeats} seeds, at δ = {delta:g} and with a "
    f"budget of {budget:,.0f}. The gap is the best CNN's accuracy minus the next one's."
)

means = runs.pivot_table("cost", "case", "method")
rows = []
for method, group in runs.groupby("method", sort=False):
    row = {
        "method": method,
        "wrong": f"{group.wrong.sum()} of {len(group)}",
        "undecided": f"{group.undecided.mean():.0%}",
    }
    if method != "top-two":
        ratio = geometric_mean(means["top-two"] / means[method])
        row["top-two's spending ÷ this"] = f"{ratio:.2f}"
        row["top-two spends less"] = get_finding(ratio, below=1)
    rows.append(row)
show_table(pd.DataFrame(rows))
ratio = geometric_mean(means["top-two"] / means["top only"])
show_markdown(
    f"Top-two spends {ratio:.2f} times what it spends with labels alone. "
    f"Ratios are geometric means over the {len(means)} shortlists, with 95% intervals. An "
    "undecided run counts as the whole budget, which biases a ratio towards 1. A, B and IISE ran "
    f"{baseline_repeats} seeds."
)

# %% [markdown]
# Low-fidelity pulls can eliminate only an arm whose bias interval lies below the leader's mean. If
# the best two CNNs are closer than that, labels must separate them, and they are most of the cost:
# exploring the low fidelity can then cost more than it saves.
# A shortlist of near equals is better served by a fixed budget and a calibrated interval, which is
# what [a study](../tutorial.ipynb) gives.
