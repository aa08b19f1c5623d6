"""HTML fragments. Text is escaped unless it is `Markup`; nothing loads from outside the page."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any, NamedTuple

import numpy as np

from aoemf._printout import count_decimals
from aoemf._statistics import Estimate

BLUE, ORANGE, GREY = "#0072B2", "#D55E00", "#707070"  # distinguishable with colour blindness


class Markup(str):
    """Text that is HTML already."""


class NumberFormat(NamedTuple):
    decimals: int
    suffix: str = ""
    scale: int = 1
    sign: str = ""

    @classmethod
    def for_widths(cls, widths: Any, is_percent: bool = False) -> "NumberFormat":
        """Return a format that resolves intervals of these widths to two significant digits."""
        scale = 100 if is_percent else 1
        decimals = count_decimals(scale * np.median(np.nan_to_num(widths, nan=0.1)))
        return cls(max(decimals - 1, int(is_percent)), "%" * is_percent, scale)

    def as_difference(self) -> "NumberFormat":
        return self._replace(sign="+", suffix=self.suffix and " percentage points")

    def format(self, value: float) -> str:
        return f"{self.scale * value:{self.sign}z,.{self.decimals}f}{self.suffix}"

    def render(self, mean: float, low: float, high: float) -> Markup:
        """Return an estimate and its interval."""
        if np.isnan(mean):
            return Markup("no estimate")
        ends = " to ".join(map(self._replace(suffix="").format, (low, high)))
        interval = render_element("small", f"[{ends}]", style="white-space:nowrap")
        return render_element("span", f"{self.format(mean)} ", interval)


def format_probability(probability: float) -> str:
    """Return a whole percentage that is never rounded to certainty."""
    return "<1%" if probability < 0.01 else ">99%" if probability > 0.99 else f"{probability:.0%}"


def render_element(tag: str, *children: object, **attributes: object) -> Markup:
    """Return an element. A trailing underscore is dropped from attribute names (``class_``)."""
    pairs = (f' {name.rstrip("_")}="{escape(str(value))}"' for name, value in attributes.items())
    content = "".join(c if isinstance(c, Markup) else escape(str(c)) for c in children)
    return Markup(f"<{tag}{''.join(pairs)}>{content}</{tag}>")


def render_section(title: str, *children: object) -> Markup:
    return render_element("div", render_element("h2", title), *children)


def render_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> Markup:
    """Return a table that scrolls sideways if it is too wide. ``header`` may be empty."""
    lines = [
        render_element("tr", *(render_element(tag, field) for field in row))
        for tag, group in (("th", [header] if header else []), ("td", rows))
        for row in group
    ]
    return render_element("div", render_element("table", *lines), style="overflow-x:auto")


def render_interval_plots(rows: Sequence[Sequence[tuple[Estimate, str]]]) -> list[Markup]:
    """Return one SVG plot for each row of (estimate, colour) pairs, all on the same axis."""
    rows = [[pair for pair in row if np.isfinite(pair[0].mean)] for row in rows]
    ends = [end for row in rows for estimate, _ in row for end in (estimate.low, estimate.high)]
    axis = min(ends, default=0), max(ends, default=1)
    plots = []
    for row in rows:
        shapes = []
        for index, (estimate, color) in enumerate(row):
            values = estimate.low, estimate.mean, estimate.high
            low, mean, high = (f"{x:.1f}%" for x in np.interp(values, axis, (4, 96)))
            y = 10 * index + 5
            shapes.append(render_element("line", x1=low, x2=high, y1=y, y2=y, stroke=color))
            shapes.append(render_element("circle", cx=mean, cy=y, r=3.5, fill=color))
        style = "width:100%;min-width:4em;max-width:14em;stroke-width:2"
        plots.append(render_element("svg", *shapes, height=10 * len(row), style=style))
    return plots
