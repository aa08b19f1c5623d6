# %% [markdown]
# # Versions and run times
#
# This page describes the build that made this site. `book/tested-versions.txt` records the versions
# that the committed results were computed with; pass it to pip as a constraints file to get them.

# %% tags=["parameters"]
quick: bool = False

# %%
from aoemf.experiments.parameters import check_parameters

check_parameters(globals())

from importlib.metadata import distributions

import nbformat
import pandas as pd

from aoemf_book.display import show_markdown, show_table
from aoemf_book.paths import BOOK, STAGED
from aoemf_book.summaries import describe_environment

tested = pd.read_csv(
    BOOK / "tested-versions.txt", sep="==", engine="python", dtype=str, header=None
)
tested.columns = ["package", "tested"]
installed = {found.name.lower().replace("_", "-"): found.version for found in distributions()}
show_markdown(
    f"Built on {describe_environment()['machine']}, in the {'quick' if quick else 'paper'} profile."
)
show_table(tested.assign(**{"this build": tested["package"].map(installed)}))

# %% [markdown]
# ## Each page's time
#
# A page reads its runs from the cache where it can, so these are mostly times to draw.
# [Performance](performance.ipynb) has the time to recompute everything.

# %%
seconds = {
    path.relative_to(STAGED).with_suffix("").as_posix(): notebook.metadata.papermill.duration
    for path in sorted(STAGED.rglob("*.ipynb"))
    if path.stem not in ("index", "versions") and (notebook := nbformat.read(path, 4))
}
show_table(pd.DataFrame(seconds.items(), columns=["page", "seconds"]), 0)
