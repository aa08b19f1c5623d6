"""Displays figures, tables and computed paragraphs in a notebook.

Outputs are self-contained, with files as data URIs. ``tooling.sphinx_extension`` moves those files
into the site.
"""

import base64
import os
import re
from collections.abc import Iterable
from html import escape

import pandas as pd
from IPython.display import HTML, Markdown, display
from matplotlib.figure import Figure

from aoemf._plotting import RED
from aoemf_book.figure_export import apply_phone_layout, render_svg
from aoemf_book.staleness import get_stale_notice

# In a table, no line breaks inside an interval, a mean with its error, or a hyphenated name.
NO_WRAP_PATTERN = re.compile(r"\[[-+\d.,% inf]+\]|[\d.,]+ ± [\d.,]+|\b\w{1,12}(?:-\w{1,12}){1,3}\b")
COMMAND_PLACEHOLDER = "<!--command-->"  # the build replaces it with the page's own command
PARAMETERS_PLACEHOLDER = "<!--parameters-->"
PHONE_MEDIA_QUERY = "(max-width: 600px)"


def show_figure(
    figure: Figure,
    caption: str,
    alt: str,
    number: int | None = None,
    data: pd.DataFrame | None = None,
    command: str | None = None,
) -> None:
    """Display a figure with its caption and downloads.

    Args:
        figure: Rearranged in place for the phone layout, so it cannot be displayed again.
        caption: Plain text, without the prefix "Figure N."
        alt: The alternative text of the image.
        number: The paper's figure number N, for the anchor ``figure-N`` and the files
            ``figure-N.csv`` and ``figure-N.svg`` at the root of the site. Requires ``data``.
        data: The plotted values. The CSV file has its columns, without its index.
        command: The shell command that makes the figure. Default: the one that runs the page.
    """
    if number is not None and data is None:
        raise ValueError(f"Figure {number} has a number, so data must hold its plotted values.")
    name = make_anchor(alt) if number is None else f"figure-{number}"
    svg_uri, picture = _render_picture(figure, alt)
    links = [f'<a download="{name}.svg" href="{svg_uri}">SVG</a>']
    if data is not None:
        csv_uri = _encode_data_uri(data.to_csv(index=False).encode(), "text/csv")
        links.append(f'<a download="{name}.csv" href="{csv_uri}">CSV</a>')
    recipe = (
        f"<pre>{escape(command) if command else COMMAND_PLACEHOLDER}</pre>"
        f"<details><summary>Parameter values</summary><pre>{PARAMETERS_PLACEHOLDER}</pre></details>"
        if number is not None or command
        else ""
    )
    anchor = "" if number is None else f' id="{name}"'
    label = "" if number is None else f'<a href="#{name}"><b>Figure {number}.</b></a> '
    show_html(
        f"<figure{anchor}>{render_stale_notice()}{picture}"
        f"<figcaption>{label}{escape(caption)}</figcaption>"
        f'<div class="figure-source no-search">Download: {" · ".join(links)}{recipe}</div></figure>'
    )


def show_steps(steps: list[tuple[Figure, str]], caption: str) -> None:
    """Display (figure, description) pairs one at a time, under a slider that needs no kernel."""
    frames = "".join(
        f'<div class="step" {"hidden" if index else ""}>{_render_picture(figure, text)[1]}'
        f"<p>{escape(text)}</p></div>"
        for index, (figure, text) in enumerate(steps)
    )
    input_handler = (
        "const figure = this.closest('figure');"
        "figure.querySelector('output').value = this.value;"
        "figure.querySelectorAll('.step')"
        ".forEach((step, index) => step.hidden = index + 1 != this.value)"
    )
    slider = (
        f'<div class="slider"><span>Step <output>1</output> of {len(steps)}</span>'
        f'<input type="range" aria-label="Step" min="1" max="{len(steps)}" value="1" '
        f'autocomplete="off" oninput="{input_handler}"></div>'
    )
    body = f"{render_stale_notice()}{slider}{frames}<figcaption>{escape(caption)}</figcaption>"
    show_html(f"<figure>{body}</figure>")


def show_table(table: pd.DataFrame, digits: int = 3, anchors: Iterable[str] | None = None) -> None:
    """Display the columns of ``table``, without its index. Its text is escaped.

    Args:
        table: The rows to display.
        digits: Decimal places of floats.
        anchors: One name for each row, which gets the anchor ``make_anchor(name)``. Of rows with
            equal names, the first gets it.
    """
    html = table.to_html(index=False, border=0, na_rep="", float_format=f"{{:,.{digits}f}}".format)
    span = r'<span style="white-space:nowrap">\g<0></span>'
    html = re.sub("(?<=<td>)[^<]+", lambda field: NO_WRAP_PATTERN.sub(span, field[0]), html)
    if anchors is not None:
        header, body = html.split("<tbody>")
        row_ids = list(map(make_anchor, anchors))
        rows = [
            f'<tr id="{row_id}">{row}' if row_ids.index(row_id) == index else f"<tr>{row}"
            for index, (row_id, row) in enumerate(zip(row_ids, body.split("<tr>")[1:], strict=True))
        ]
        html = f"{header}<tbody>{''.join(rows)}" if rows else html
    show_html(render_stale_notice() + html)


def make_anchor(name: str) -> str:
    """An HTML id for ``name``: its words in lower case, joined by hyphens."""
    return "-".join(re.findall(r"[a-z0-9]+", name.lower()))


def show_markdown(markdown: str) -> None:
    """Display a paragraph whose numbers are computed. ``markdown`` is not escaped."""
    display(Markdown(markdown))


def show_html(html: str) -> None:
    """Display ``html``, unescaped, in the book's style."""
    display(HTML(f'<div class="aoemf tex2jax_ignore mathjax_ignore">{html}</div>'))


def render_stale_notice() -> str:
    """An HTML paragraph if this page has used a stale result, and otherwise an empty string."""
    notice = get_stale_notice()
    return notice and f'<p class="stale no-search">{escape(notice)}</p>'


def _render_picture(figure: Figure, alt: str) -> tuple[str, str]:
    """The data URI of the figure's SVG, and a picture element that also has its phone layout."""
    if os.environ.get("AOEMF_PROFILE") == "quick":
        figure.suptitle("Quick profile: few repeats, not the paper's scale", color=RED)
    desktop_uri = _encode_data_uri(render_svg(figure), "image/svg+xml")
    apply_phone_layout(figure)
    phone_uri = _encode_data_uri(render_svg(figure), "image/svg+xml")
    return desktop_uri, (
        f'<picture><source media="{PHONE_MEDIA_QUERY}" srcset="{phone_uri}">'
        f'<img src="{desktop_uri}" alt="{escape(alt)}" style="max-width:100%"></picture>'
    )


def _encode_data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
