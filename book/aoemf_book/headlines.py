"""The headline results of the README and the first page, computed from the committed results.

``python -m aoemf_book.headlines`` rewrites the README's list.
"""

import os
import re
import textwrap

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from aoemf._io.atomic_write import atomic_path
from aoemf._plotting import BLACK, GREY, RED, add_shared_legend, create_figure
from aoemf_book.bandits.checks import compute_headline_ratios
from aoemf_book.paths import ROOT
from aoemf_book.problems.real import REAL_CASES
from aoemf_book.summaries import read_summary
from aoemf_book.verdicts import geometric_mean

README = ROOT / "README.md"
README_BLOCK_PATTERN = re.compile(r"(?<=aoemf_book\.headlines -->\n).*?(?=\n<!-- end -->)", re.S)
DESIGN_STYLES = {"targeted": (RED, "o", -0.15), "single": (BLACK, "h", 0.15)}  # last: row offset
PAPER_PROCEDURES = ["explore-a", "explore-b"]


def select_savings(savings: pd.DataFrame) -> pd.DataFrame:
    """The ratios of users against the best outside method, indexed by problem and design."""
    rows = savings.query("measure == 'users' and baseline == 'best outside'")
    return rows.set_index(["problem", "design"])


def describe_real_savings(savings: pd.DataFrame) -> str:
    """A Markdown paragraph on the held-out rows of the real problems' ``savings``."""
    rows = savings.query("problem == 'held out'").set_index(["design", "baseline", "measure"])

    def format_ratio(design: str, baseline: str) -> str:
        return "{mean:.2f} [{low:.2f}, {high:.2f}]".format(**rows.loc[design, baseline, "users"])

    traffic_ratio = 1 / rows.loc[("targeted", "release", "traffic"), "mean"]
    return (
        "**Users.** On held-out real problems, each problem's best outside method needs "
        f"{format_ratio('targeted', 'best outside')} times the users of our targeted trials for "
        f"the same regret, and {format_ratio('single', 'best outside')} times those of our default "
        "design, with one candidate for each cell. The best one that also takes users as they "
        f"arrive needs {format_ratio('single', 'best untargeted')} times those. Above 1 favours "
        "us; brackets are 95% intervals. Targeted trials enrol "
        f"{format_ratio('targeted', 'release')} times fewer users than version 0.1.0, but wait for "
        f"{traffic_ratio:.0f} times as many to arrive."
    )


def describe_bandit_savings(ratios: pd.DataFrame) -> str:
    """A Markdown paragraph on the table of `compute_headline_ratios`."""
    means = ratios[ratios["baseline"].isin(PAPER_PROCEDURES)].groupby("instance")["mean"].min()
    return (
        f"**Bandits.** On {len(means)} published instances, the cheaper of the paper's two "
        f"procedures costs {means.min():,.0f} to {means.max():,.0f} times as much as our default, "
        "with the same guarantee. Our default's constants were tuned on those same instances."
    )


def describe_decision_time(timings: pd.DataFrame) -> str:
    """A Markdown paragraph on the summary ``decision:botorch``."""
    seconds = timings.pivot(index="state", columns="method")
    first, later = (
        geometric_mean(seconds[ask, "botorch"] / seconds[ask, "stacked"]).mean
        for ask in ("first", "later")
    )
    return (
        "**Time.** BoTorch's multi-fidelity search takes "
        f"{first:.1f} times as long as the default method for a study's first decision among "
        f"10,000 candidates, and {later:.1f} times as long for a later one."
    )


def plot_savings(savings: pd.DataFrame) -> Figure:
    """Plot each real problem's ratio of users, in one panel for each half of the problems."""
    ratios = select_savings(savings)
    figure, panels = create_figure(columns=2, height=4)
    panels[1].sharex(panels[0])
    for axes, half in zip(panels, ("held out", "development"), strict=True):
        names = [name for name, case in REAL_CASES.items() if case.half == half]
        for design, (color, marker, offset) in DESIGN_STYLES.items():
            rows = ratios.xs(design, level="design").loc[[*names, half]]
            positions = np.arange(len(rows)) + offset
            axes.hlines(positions, rows["low"], rows["high"], color=color, lw=1)
            axes.plot(rows["mean"], positions, marker, color=color, label=design)
        axes.axvline(1, color=GREY, ls=":")
        axes.set(title=half.capitalize(), xlabel="its users ÷ ours")
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set_yticks(range(len(names) + 1), [*names, "geometric mean"])
        axes.invert_yaxis()
    add_shared_legend(figure)
    return figure


def format_readme_block() -> str:
    """The README's list of headline results."""
    texts = [
        describe_real_savings(read_summary("real_problems")),
        describe_decision_time(read_summary("decision:botorch")),
        describe_bandit_savings(compute_headline_ratios()),
    ]
    options = {"initial_indent": "- ", "subsequent_indent": "  ", "break_on_hyphens": False}
    return "\n".join(textwrap.fill(text, 100, **options) for text in texts)


if __name__ == "__main__":
    os.environ["AOEMF_STALE"] = "keep"
    text = README_BLOCK_PATTERN.sub(lambda _: format_readme_block(), README.read_text("utf-8"))
    with atomic_path(README) as path:
        path.write_text(text, encoding="utf-8")
