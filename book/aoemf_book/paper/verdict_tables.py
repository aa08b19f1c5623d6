"""Displays the verdicts on the paper's claims, and records them for the first page."""

import pandas as pd

from aoemf.experiments.records import record
from aoemf_book.display import make_anchor, show_markdown, show_table

HEADINGS = {"estimate": "advantage [95%]", "conditional": "advantage if so"}


def show_verdicts(table: pd.DataFrame) -> None:
    """Display the rows of `tabulate_verdicts`, with one table per claim."""
    if table.empty:
        show_markdown("The paper makes no claim about these settings.")
        return
    record("verdicts", table.assign(anchor=table["anchor"].map(make_anchor)))
    for (claim, statement), rows in table.groupby(["claim", "statement"]):
        show_markdown(f"**Claim {claim}.** {statement}")
        columns = ["comparison", "metric", "margin", "estimate", "verdict"]
        columns += ["conditional"] if rows["conditional"].any() else []
        shown = rows[columns].assign(margin=rows["margin"].str.replace(" ", "\N{NBSP}"))
        show_table(shown.rename(columns=HEADINGS), anchors=rows["anchor"])
