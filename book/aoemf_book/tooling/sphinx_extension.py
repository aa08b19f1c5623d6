"""Adds the files and anchors of the notebooks' HTML outputs to the site, and the search index."""

import base64
import hashlib
import json
import re
import shutil
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx

from aoemf_book.tooling.search_index import extract_sections

DATA_URI_PATTERN = re.compile(
    r'(?P<prefix>(?:download="(?P<name>[^"]+)" )?(?:href|src|srcset)=")'
    r'data:(?P<type>image/svg\+xml|text/csv);base64,(?P<content>[^"]*)'
)
SUFFIXES = {"image/svg+xml": ".svg", "text/csv": ".csv"}


def setup(app: Sphinx) -> dict[str, bool]:
    indexed_pages: list[dict[str, Any]] = []

    def index_page(_app: Sphinx, page: str, _template: str, context: dict, doctree: Any) -> None:
        if doctree and (sections := extract_sections(context["body"])):
            indexed_pages.append({"url": f"{page}.html", "sections": sections})

    def write_search_index(*_: object) -> None:
        script = f"Search.setIndex({json.dumps(indexed_pages)})"
        Path(app.outdir, "searchindex.js").write_text(script, encoding="utf-8")
        shutil.copy(Path(__file__).with_name("search.js"), app.outdir / "_static/searchtools.js")

    app.connect("doctree-read", process_html_outputs)
    app.connect("html-page-context", index_page)
    app.connect("build-finished", write_search_index)
    return {"parallel_read_safe": True, "parallel_write_safe": False}


def process_html_outputs(app: Sphinx, doctree: nodes.document) -> None:
    """Move data URIs into files, and make each id a target for ``[text](page.ipynb#id)``."""
    page = app.env.docname
    targets = app.env.metadata[page].setdefault("myst_slugs", {})
    for node in doctree.findall(nodes.raw):
        html = extract_files(node.astext(), Path(app.outdir), "../" * page.count("/"))
        node.rawsource = ""
        node[:] = [nodes.Text(html)]
        for anchor in re.findall(r'<\w+ id="([^"]+)"', html):
            targets[anchor] = (0, anchor, anchor.replace("-", " ").capitalize())


def extract_files(html: str, site_directory: Path, url_prefix: str) -> str:
    """``html`` with each data URI written to a file and replaced by its relative URL.

    The downloads of a numbered figure keep their names. Other files are named by content hash.
    """

    def write_file(match: re.Match[str]) -> str:
        content, name = base64.b64decode(match["content"]), match["name"] or ""
        if not re.fullmatch(r"figure-\d+\.\w+", name):
            name = f"_figures/{hashlib.sha256(content).hexdigest()[:16]}{SUFFIXES[match['type']]}"
        (site_directory / name).parent.mkdir(parents=True, exist_ok=True)
        (site_directory / name).write_bytes(content)
        return f"{match['prefix']}{url_prefix}{name}"

    return DATA_URI_PATTERN.sub(write_file, html)
