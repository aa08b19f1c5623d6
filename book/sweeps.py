# %% [markdown]
# # Sweeps
#
# A sweep runs an experiment notebook at every point of a grid. This is
# `book/sweeps/bias.yml`, which `aoemf sweep book/sweeps/bias.yml` runs:

# %% tags=["parameters"]
quick: bool = False

# %%
from aoemf.experiments.parameters import check_parameters

check_parameters(globals())

from aoemf.sweep._summary import plot_summary
from aoemf_book.display import show_figure, show_markdown
from aoemf_book.paths import BOOK
from aoemf_book.summaries import load_summary

show_markdown(f"```yaml\n{(BOOK / 'sweeps' / 'bias.yml').read_text(encoding='utf-8')}```")

# %% [markdown]
# ## Bias against method
#
# Fewer inducing points lower the surrogate's capacity. A biased surrogate may still rank the best
# candidate first, so the gap need not be monotonic. BO uses no surrogate, and `stacked` takes it
# as one more feature.

# %%
bias = load_summary("sweeps:bias")
show_figure(
    plot_summary(bias[bias["metric"].isin(["final gap", "average gap"])]),
    f"Means of {bias['seeds'].max()} repeats on the book's reward table, with 95% intervals. The "
    "average is over the users spent. Lower is better.",
    "Each method's final and average gap against the number of inducing points",
)
worst = bias[bias["metric"] == "average gap"].groupby("line")["mean"].max().sort_values()
listed = ", ".join(f"{gap:.4f} for `{line}`" for line, gap in worst.items())
show_markdown(f"At each method's worst point of the grid, its average gap is {listed}.")

# %% [markdown]
# ## Overhead against the sizes chosen
#
# `book/sweeps/overhead.yml` lets each method choose between cells of 200 and 1,000 users, while the
# fixed cost of a trial grows. The budget stays the same, so a higher overhead also buys fewer
# users.

# %%
overhead = load_summary("sweeps:overhead")
show_figure(
    plot_summary(overhead[overhead["metric"].isin(["mean size chosen", "average gap"])]),
    f"Means of {overhead['seeds'].max()} repeats, with 95% intervals. The sizes are those chosen "
    "after the initial design; the last trials take what the budget still allows.",
    "The mean cell size chosen, and the average gap, against the overhead",
)

# %% [markdown]
# With no overhead, a large cell has no advantage under `stacked`. AOE-MF-PM may still choose
# one, because Eq. 7 allows small cells to be biased.
#
# ## Running your own
#
# `aoemf sweep SPEC` needs the `notebooks` extra. `python -m aoemf.sweep SPEC` and `make sweep
# SPEC=...` are the same command.
#
# | Key of the spec | Holds |
# |---|---|
# | `notebook` | A path, from the spec's directory or the current one |
# | `grid` | A list of values for each parameter to vary; at most 10,000 points in all |
# | `parameters` | Optional: one value for each parameter to fix |
#
# The notebook needs one cell tagged `parameters`, with a type annotation on each name, and a call
# to `aoemf.experiments.records.record_results`. It runs in the current directory, and can import
# the modules beside it. Put derived values in a later cell: a value derived in the parameters cell
# would ignore the spec, so it is rejected, and so is a later constant that overwrites a parameter.
#
# Before anything runs, each value is converted once, by its parameter's annotation:
#
# | In the spec | For `str` | For another type |
# |---|---|---|
# | `1.10`, `1e3`, `no`, `null` | As written | 1.1, 1000, `False`, `None` |
# | `010`, `12:30` | As written | An error, because YAML would read 8 and 750 |
# | `[1, 2]` | An error | A list, tuple or set, item by item |
#
# A union such as `int | str` takes the number where it fits; quote a value to make it text. Paths,
# enums and dates arrive as text until the notebook calls
# `aoemf.experiments.parameters.check_parameters(globals())`.
#
# The output goes to `<spec>-results` beside the spec, or to `--out` (`OUT=` for make):
#
# | File | Holds |
# |---|---|
# | `results.parquet` | The swept parameters, `line`, `seed`, `metric`, `value` and `notebook` |
# | `summary.png` | Each metric's mean against the first swept parameter, where it is finite |
# | `notebooks/` | Every executed notebook, failed ones too |
#
# In the results, a swept parameter whose values are containers or of mixed types is text.
#
# A point fails if it raises or records no result. That fails the command, after the other points'
# results have been written. An interrupted sweep resumes, unless the code has changed. Sweeps share
# [the book's cache](building.md), and several may run at once.
#
# ## On a cluster
#
# Runs go to the local cores, unless you name a Dask scheduler. The notebooks and the cache stay on
# your machine, so the workers need no shared disk. They need the same version of `aoemf`, with its
# `dask` extra, and torch for the CNNs; a worker with other code is rejected. The runs of a worker
# that dies go to the others.
#
# ```sh
# dask scheduler --host 127.0.0.1 &
# dask worker tcp://127.0.0.1:8786 --nworkers 2 --nthreads 1 &
# aoemf sweep book/sweeps/bias.yml --scheduler tcp://127.0.0.1:8786
# ```
#
# `SCHEDULER=` does the same for `make sweep`, and `AOEMF_SCHEDULER` for any command. On one kind of
# processor, the results are identical to local ones. Dask runs whatever it is sent, so keep a
# scheduler on a network that you trust.
