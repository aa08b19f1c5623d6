"""Figures, downloadable notebooks, the search index, and the browser checks."""

import io
import re
import shutil
from xml.etree import ElementTree

import jupytext
import nbformat
import numpy as np
import pandas as pd
import pytest

from aoemf._notebooks import NotebookError, execute
from aoemf._plotting import add_shared_legend, create_figure
from aoemf_book import display, front_page
from aoemf_book.figure_export import PHONE_WIDTH, apply_phone_layout
from aoemf_book.paths import BOOK
from aoemf_book.tooling.browser import check_site
from aoemf_book.tooling.search_index import extract_sections
from aoemf_book.tooling.sphinx_extension import extract_files
from aoemf_book.tooling.staging import execute_page, replace_defaults

NOTEBOOK = """\
# %% tags=["parameters"]
size: int = 10  # users
divisor: int = 1

# %%
from aoemf.experiments.parameters import check_parameters

check_parameters(globals())

import pandas as pd

from aoemf._plotting import create_figure
from aoemf_book.display import show_figure

data = pd.DataFrame({"size": [size // divisor]})
show_figure(create_figure()[0], f"Size {size}.", "alt", number=2, data=data)
"""
FAULTY_PAGE = """<!doctype html><link rel="icon" href="data:,">
<style>html[data-theme=dark] body { background: #111 }
.bar { background: white; height: 9px }</style>
<article><p style="color: #444">caption</p><div class="output bar"></div>
<div style="overflow-x: auto"><table style="width: 600px; color: #767676; background: white">
<tr><td>verdict</td></tr></table></div>
<figure><img alt="plot" style="max-width: 100%"
src="data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg' width='648pt' height='9pt'/>">
<input type="range"></figure><a href="#nowhere"></a></article>"""
SEARCH_PAGE = """<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,">
<script>const stopwords = []; class Stemmer { stemWord(word) { return word } }</script>
<script src="search.js"></script><div id="search-results"></div>
<script>Search.setIndex(%s)</script>"""
requires_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")


@pytest.fixture
def html_outputs(monkeypatch):
    outputs = []
    monkeypatch.setattr(display, "show_html", outputs.append)
    return outputs


def get_html_output(notebook):
    return notebook.cells[-1].outputs[0].data["text/html"]


def test_numbered_figure_has_anchor_csv_and_svg(html_outputs, tmp_path):
    data = pd.DataFrame({"alpha": [0.1, 0.2], "metric": [1 / 3, 0.5]})
    display.show_figure(create_figure()[0], "a < b", "alt", number=5, data=data)
    html = extract_files(html_outputs[0], tmp_path, "../")
    assert 'id="figure-5"' in html and "a &lt; b" in html and "data:" not in html
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "figure-5.csv"), data)
    assert ElementTree.parse(tmp_path / "figure-5.svg").getroot().tag.endswith("svg")
    paths = re.findall(r'(?:href|src|srcset)="\.\./([^"]+)', html)
    assert len(set(paths)) == 4 and all((tmp_path / path).is_file() for path in paths)


def test_stale_notice_is_on_figures_and_tables(html_outputs, monkeypatch):
    monkeypatch.setattr(display, "get_stale_notice", lambda: "Stale: <x>")
    display.show_figure(create_figure()[0], "caption", "alt")
    display.show_steps([(create_figure()[0], "step")], "caption")
    display.show_table(pd.DataFrame({"x": [1]}))
    assert [html.count("Stale: &lt;x&gt;") for html in html_outputs] == [1, 1, 1]


def test_numbered_figure_requires_data():
    with pytest.raises(ValueError, match=r"Figure 5.*data"):
        display.show_figure(create_figure()[0], "caption", "alt", number=5)


def test_phone_layout_stacks_panels_and_restores_shared_labels():
    figure, panels = create_figure(columns=3)
    panels[0].set_ylabel("gap")
    panels[1].sharey(panels[0])
    panels[1].tick_params(labelleft=False)
    panels[2].set_axis_off()
    for index in range(4):
        panels[1].plot([0, index], label=f"a long label for line number {index}")
    add_shared_legend(figure)
    apply_phone_layout(figure)
    figure.savefig(io.BytesIO())
    upper, lower = (axes.get_position() for axes in figure.axes)
    assert upper.y0 > lower.y1 and np.isclose(upper.x0, lower.x0)
    assert panels[1].get_ylabel() == "gap" and panels[1].get_yticklabels()
    assert figure.legends[0].get_window_extent().width < PHONE_WIDTH * figure.dpi


def test_table_escapes_text_and_keeps_intervals_on_one_line(html_outputs):
    texts = ["0.5 [-0.1, +1.2]", "<b>aoe-mf-pm</b> & 3 ± 1"]
    display.show_table(pd.DataFrame({"text": texts}))
    fields = list(ElementTree.fromstring(html_outputs[0]).iter("td"))
    assert ["".join(field.itertext()) for field in fields] == texts
    unbroken = [span.text for field in fields for span in field]
    assert unbroken == ["[-0.1, +1.2]", "aoe-mf-pm", "3 ± 1"]


def test_table_anchor_is_on_first_row_with_that_name(html_outputs):
    display.show_table(pd.DataFrame({"x": ["<tr>", "b", "c"]}), anchors=["A: b", "A: b", "claim-2"])
    rows = ElementTree.fromstring(html_outputs[0]).find("tbody")
    assert [row.get("id") for row in rows] == ["a-b", None, "claim-2"]


def test_replace_defaults_keeps_comments_and_rejects_unknown_names():
    source = 'δ: str = "é"  # note\nsizes: list[int] = [\n    1,\n]  # users\nseed: int = 0'
    expected = "δ: str = 'x'  # note\nsizes: list[int] = [2, 3]  # users\nseed: int = 0"
    assert replace_defaults(source, {"sizes": [2, 3], "δ": "x"}) == expected
    with pytest.raises(ValueError, match="sise"):
        replace_defaults(source, {"sise": 1})


def test_downloaded_notebook_has_its_own_parameters_and_obeys_an_edit(tmp_path):
    (tmp_path / "page.py").write_text(NOTEBOOK)
    notebook = execute_page(tmp_path, "page.py", {"size": 5})
    for text in ("Size 5.", "size: int = 5  # users", "page.py |", "-p size 5"):
        assert text in get_html_output(notebook)
    notebook.cells[0].source = notebook.cells[0].source.replace("= 5", "= 7")
    jupytext.write(notebook, tmp_path / "download.ipynb")
    assert "Size 7." in get_html_output(execute(tmp_path / "download.ipynb", {}))


@pytest.mark.parametrize(
    ("code", "message"), [("1 / 0", "ZeroDivisionError"), ("import os; os._exit(1)", "died")]
)
def test_forked_kernel_reports_failure(code, message, tmp_path):
    (tmp_path / "page.py").write_text(f'# %% tags=["parameters"]\nsize: int = 1\n\n# %%\n{code}')
    with pytest.raises(NotebookError, match=message):
        execute_page(tmp_path, "page.py", {})


def test_first_page_copies_figure_counts_verdicts_and_marks_stale_source(tmp_path, monkeypatch):
    (tmp_path / "page.py").write_text(
        NOTEBOOK.replace("data = ", 'mark_stale("make results", {"Ridge"})\ndata = ').replace(
            "import pandas", "from aoemf_book.staleness import mark_stale\nimport pandas"
        )
    )
    nbformat.write(execute_page(tmp_path, "page.py", {}), tmp_path / "page.ipynb")
    outputs = []
    monkeypatch.setattr(front_page, "STAGED", tmp_path)
    monkeypatch.setattr(front_page, "show_html", outputs.append)
    front_page.show_page_figure("page", 2, "Title")
    front_page.show_stale_notices("page")
    assert all("Stale" in html and "Ridge" in html for html in outputs) and len(outputs) == 2
    assert 'href="page.html#figure-2"' in outputs[0] and 'id="figure-2"' not in outputs[0]
    verdicts = ["inconclusive", "reproduced if x", "reproduced", "reproduced if y"]
    rows = pd.DataFrame({"verdict": verdicts, "anchor": list("abcd"), "page": "p"})
    assert front_page.format_verdict_counts(rows) == (
        "[1 reproduced](p.ipynb#c), [2 reproduced if …](p.ipynb#b), [1 inconclusive](p.ipynb#a)"
    )


def test_search_sections_have_visible_text_once():
    html = (
        '<section id="a"><h1>Title</h1><p>intro</p><details class="hide">budget</details>'
        '<section id="b"><h2>Part</h2><table><tr><td><code>goal</code></td><td>max</td></tr>'
        "</table>"
        '<figure id="figure-2"><figcaption>caption</figcaption></figure></section></section>'
    )
    assert [tuple(section.values()) for section in extract_sections(html)] == [
        ("", "Title", [], "intro"),
        ("b", "Part", ["goal"], "goal max"),
        ("figure-2", "Figure 2", [], "caption"),
    ]


@requires_chromium
def test_check_site_reports_each_fault_where_it_shows(tmp_path):
    (tmp_path / "page.html").write_text(FAULTY_PAGE)
    shutil.copy(BOOK / "aoemf_book" / "tooling" / "search.js", tmp_path)
    pages = [
        {"url": url, "sections": extract_sections(f'<section id="s"><h1>T</h1>{body}</section>')}
        for url, body in [
            ("mention.html", "figure 2, and again figure 2"),
            ("owner.html", '<figure id="figure-2"></figure>'),
        ]
    ]
    (tmp_path / "search.html").write_text(SEARCH_PAGE % pages)
    searches = {"Figure 2": "owner.html#figure-2", "figure": "mention.html", "x": "owner.html"}
    faults = {
        re.sub(r" \(\d+\).*", "", fault) for fault in check_site(tmp_path, ["page"], searches)
    }
    assert {fault.split(": ", 1)[1] for fault in faults} == {
        *(f"{device}, dark: low contrast" for device in ("desktop", "phone")),
        *(f"{device}, dark: an empty bar" for device in ("desktop", "phone")),
        *(f"phone, {theme}: a clipped table" for theme in ("light", "dark")),
        *(f"phone, {theme}: small text in a figure" for theme in ("light", "dark")),
        *(f"{d}, {t}: a narrow slider" for d in ("desktop", "phone") for t in ("light", "dark")),
        "a broken link to page.html#nowhere",
        "a slider that does not change the figure",
        "the first result is owner.html#figure-2, not mention.html",
        "the first result is nothing, not owner.html",
    }
