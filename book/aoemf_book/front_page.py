"""Copies figures and verdicts from the other executed pages to the first page."""

from functools import cache
from html import escape

import nbformat
import pandas as pd
from bs4 import BeautifulSoup

from aoemf.experiments.records import recorded
from aoemf_book.display import show_html
from aoemf_book.paths import STAGED
from aoemf_book.staleness import STALE
from aoemf_book.verdicts import REPRODUCED


def read_table(page: str, name: str) -> pd.DataFrame:
    """The table that ``page`` recorded under ``name``, with a column ``page``."""
    return recorded(_read_page(page), name).assign(page=page)


def show_page_figure(page: str, number: int, title: str) -> None:
    """Display the numbered figure of ``page`` with ``title``, linked to its downloads."""
    anchor = f"figure-{number}"
    outputs = (output for cell in _read_page(page).cells for output in cell.get("outputs", []))
    htmls = (output.get("data", {}).get("text/html", "") for output in outputs)
    [html] = [html for html in htmls if f'<figure id="{anchor}"' in html]
    figure = BeautifulSoup(html, "html.parser").figure
    figure.attrs = {"class": "no-search"}
    figure.figcaption.a["href"] = url = f"{page}.html#{anchor}"
    figure.figcaption.a.insert_after(f" {title}.")
    source = figure.select_one(".figure-source")
    source.clear()
    source.append(BeautifulSoup(f'<a href="{url}">Data, SVG and command</a>', "html.parser"))
    show_html(str(figure))


def format_verdict_counts(rows: pd.DataFrame, linked: bool = True) -> str:
    """Markdown that counts ``rows`` by verdict, with each count linked to its first row.

    All conditional verdicts count as one kind.
    """
    kinds = rows["verdict"].str.replace(rf"^{REPRODUCED} if .*", f"{REPRODUCED} if …", regex=True)
    groups = sorted(
        rows.groupby(kinds), key=lambda item: (not item[0].startswith(REPRODUCED), item[0])
    )
    counts = {f"{len(group)} {kind}": group.iloc[0] for kind, group in groups}
    return ", ".join(format_link(text, row) if linked else text for text, row in counts.items())


def format_link(text: str, row: pd.Series) -> str:
    """A Markdown link to the ``anchor`` of ``row`` on its ``page``."""
    return f"[{text}]({row['page']}.ipynb#{row['anchor']})"


def show_stale_notices(*pages: str) -> None:
    """Display a notice for each of ``pages`` that used stale results."""
    for page in pages:
        if len(rows := read_table(page, STALE)):
            show_html(
                f'<p class="stale no-search">Stale: <a href="{page}.html">a source of this section'
                f"</a> predates a change to {escape(', '.join(rows['component'].unique()))}.</p>"
            )


def format_markdown_table(header: list[str], rows: list[list[str]]) -> str:
    """A Markdown table, whose fields may contain links."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(
        "| " + " | ".join(f.replace("|", r"\|") for f in line) + " |" for line in lines
    )


@cache
def _read_page(page: str) -> nbformat.NotebookNode:
    return nbformat.read(STAGED / f"{page}.ipynb", 4)
