"""Splits a page into the sections that ``search.js`` ranks.

Sphinx's own index has hidden code, but no numbers, word order or word counts.
"""

from typing import TypedDict

from bs4 import BeautifulSoup, Tag

UNINDEXED_SELECTOR = "details.hide, .no-search, .headerlink, .math, .toctree-wrapper, script, style"
HEADING_TAGS = ("h1", "h2", "h3", "h4")
BLOCK_SELECTOR = "p, div, td, th, li, dt, dd, figcaption, summary, pre"
TERM_SELECTOR = "td:first-child code, .glossary dt"  # what a page defines


class Section(TypedDict):
    anchor: str
    heading: str
    terms: list[str]
    text: str


def extract_sections(html: str) -> list[Section]:
    """The visible text of a page's body, by heading, numbered figure and API entry.

    The first section has the page's title as its heading, and no anchor.
    """
    body = BeautifulSoup(html, "html.parser")
    for element in body.select(UNINDEXED_SELECTOR):
        element.extract()
    for element in body.select(BLOCK_SELECTOR):
        element.append(" ")
    sections = []
    # Innermost first, and each is then removed, so that no text is in two sections.
    for element in reversed(body.select("section[id], figure[id], dl.py:has(> dt[id])")):
        anchor, heading = _pop_heading(element)
        terms = [_get_text(term) for term in element.select(TERM_SELECTOR)]
        text = _get_text(element.extract())
        sections.append(Section(anchor=anchor, heading=heading, terms=terms, text=text))
    return sections[::-1]


def _pop_heading(element: Tag) -> tuple[str, str]:
    if element.name == "figure":
        return element["id"], element["id"].replace("-", " ").capitalize()
    if element.name == "dl":
        return element.dt["id"], element.dt["id"].removeprefix("aoemf.")
    heading = element.find(HEADING_TAGS).extract()
    return "" if heading.name == "h1" else element["id"], _get_text(heading)


def _get_text(element: Tag) -> str:
    return " ".join(element.get_text().split())
