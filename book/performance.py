# %% [markdown]
# # Performance
#
# Times are wall-clock seconds with default threads. They depend on the machine, so each comparison
# is a ratio within one run, and each table names its commit and hardware.
#
# ## One decision
#
# A decision fits the model, scores the candidates and chooses, here with 10,000 candidates, two
# cell sizes and 30 observed cells. BoTorch runs `SingleTaskMultiFidelityGP` with
# `qMultiFidelityLowerBoundMaxValueEntropy`. emukit runs its linear multi-fidelity GP with
# `MultiInformationSourceEntropySearch`. Ours also model single users, which these do not.

# %% tags=["parameters"]
quick: bool = False

# %%
from aoemf.experiments.parameters import check_parameters

check_parameters(globals())

import numpy as np
import pandas as pd

from aoemf._statistics import compute_bootstrap_interval
from aoemf_book.display import show_markdown, show_table
from aoemf_book.summaries import load_summary
from aoemf_book.verdicts import geometric_mean

timings = load_summary("decision:botorch")
seconds = timings.pivot(index="state", columns="method")
rows = []
for method in timings["method"].unique():
    row = {"method": method}
    for ask in ("first", "later"):
        speedup = geometric_mean(seconds[ask, "botorch"] / seconds[ask, method])
        row[f"{ask} ask, s"] = seconds[ask, method].median()
        row[f"{ask} ask, speed-up"] = "" if method == "botorch" else f"{speedup:.1f}"
    rows.append(row)
show_table(pd.DataFrame(rows))
show_markdown(
    f"Medians over {len(seconds)} reward tables, and geometric means of the paired speed-ups over "
    "BoTorch, with 95% intervals. A study's first ask also prepares the candidates' features."
)
first_ask = load_summary("decision:emukit").set_index("method")["first"]
show_markdown(
    f"On one table and one thread, emukit takes {first_ask['emukit']:.0f} s, which is "
    f"{first_ask['emukit'] / first_ask['aoe-mf-pm']:,.0f} times as long as `aoe-mf-pm`."
)

# %% [markdown]
# ### Regret of the timed methods
#
# Our methods score shortlists to save time. Here each method runs whole studies with two cell
# sizes, on a new reward table for each seed. The metric gap is averaged over the users spent, and a
# negative difference favours the method over BoTorch.

# %%
gaps = load_summary("choices").set_index("method")["by_seed"].map(np.array)
rows = [
    {
        "method": method,
        "mean gap": gaps[method].mean(),
        "minus BoTorch's [95%]": format(
            compute_bootstrap_interval(gaps[method] - gaps["botorch"]), "+.4f"
        ),
        "seeds": len(gaps[method]),
    }
    for method in ("stacked", "aoe-mf-pm")
]
show_table(pd.DataFrame(rows), 4)

# %% [markdown]
# ## Large inputs
#
# Each task runs in a new process, and memory is that process's peak, including the input. The
# synthetic studies have ten actions, twenty finished trials and no equivalent candidates. A ratio
# is the task's time divided by its baseline's: the median of three pairs.

# %%
show_table(load_summary("scale").drop(columns="piece"), 2)

# %% [markdown]
# ## Every call
#
# Seconds, in the order of the calls. The small study has 300 candidates, 200 contexts, 10 actions
# and 20 trials. Each other column enlarges what it names; the one with 200 settings has 5,000
# candidates, and the last two have logs of 200,000 rows. The predictive checks refit the model up
# to once for each recent trial, and the first call that needs them pays for that.

# %%
calls = load_summary("calls")
for kind in ("study", "bandits"):
    table = calls[calls["of"] == kind].pivot_table("seconds", "call", "input", sort=False)
    show_table(table.rename_axis(columns=None).reset_index())
[statement] = calls[calls["of"] == "import"].itertuples()
show_markdown(f"`{statement.call}` takes {statement.seconds:.2f} s.")

# %% [markdown]
# ## Bandit pulls
#
# Millions of pulls per CPU second on one core, over whole runs with their set-up and random draws,
# after compilation. Ask and tell returns to Python for every pull.

# %%
show_table((load_summary("bandit_speed").set_index("method") / 1e6).reset_index(), 2)

# %% [markdown]
# ## Workers

# %%
workers = load_summary("workers").set_index("workers")
show_markdown(
    f"{workers['runs'][1]} runs of AOE-MF-PM take {workers['seconds'][1]:.0f} s on one worker and "
    f"{workers['seconds'][2]:.0f} s on two, including the start of the processes: "
    f"{workers['seconds'][1] / workers['seconds'][2]:.2f} times the throughput."
)

# %% [markdown]
# ## The make targets
#
# Each on a fresh clone, after installation. Memory is that of the largest process.

# %%
show_table(load_summary("commands")[["command", "minutes", "peak GB"]], 1)
