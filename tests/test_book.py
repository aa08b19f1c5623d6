"""The book's build, on a small book beside a copy of the library."""

import os
import shutil
import subprocess
import sys

import jupytext
import papermill
import pytest
import yaml

from aoemf._notebooks import execute
from aoemf_book.paths import BOOK, ROOT

NOTEBOOK = """# %% [markdown]
# # A page

# %% tags=["parameters"]
quick: bool = True

# %%
"""
CACHED_CELL = """from aoemf.experiments.runs import Arm, run
from aoemf_book.display import show_table
from aoemf_book.problems.arms import Arms
runs = run([Arm("a", Arms(0, 2, rate=1.0), "random", [0], dict(cell_sizes=[9], budget=9))])
show_table(runs[["observed"]], 5)
"""


@pytest.fixture
def book(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    for name in ("aoemf", "book/aoemf_book", "book/_static"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=ignore)
    for name in ("book/_config.yml", "book/references.bib", "CITATION.cff"):
        shutil.copy(ROOT / name, tmp_path / name)
    (tmp_path / "book" / "_toc.yml").write_text("format: jb-book\nroot: index\n")
    (tmp_path / "book" / "_variants.yml").write_text("{}")
    return tmp_path / "book"


def run_tooling(book, cell, command):
    (book / "index.py").write_text(NOTEBOOK + cell)
    environment = os.environ | {"PYTHONPATH": f"{book.parent}{os.pathsep}{book}"}
    arguments = [sys.executable, "-m", "aoemf_book.tooling", command]
    return subprocess.run(
        arguments, cwd=book.parent, env=environment, capture_output=True, text=True, check=False
    )


def replace_in_file(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_cells_have_no_timeout(tmp_path, monkeypatch):
    timeouts, client_class = [], papermill.engines.PapermillNotebookClient

    def record_timeout(client):
        timeouts.append(client._get_timeout(client.nb.cells[-1]))

    monkeypatch.setattr(client_class, "execute", record_timeout)
    (tmp_path / "page.py").write_text(NOTEBOOK + "pass")
    execute(tmp_path / "page.py", {})
    assert timeouts == [None]


def test_build_fails_on_exception(book):
    result = run_tooling(book, "1 / 0", "book")
    assert result.returncode != 0
    assert "index.py" in result.stderr and "ZeroDivisionError" in result.stderr


def test_build_fails_on_broken_link(book):
    result = run_tooling(book, "pass\n\n# %% [markdown]\n# [gone](nowhere.md)\n", "book")
    assert result.returncode != 0 and "nowhere.md" in result.stderr


def test_only_behavioural_edit_marks_page_stale(book):
    assert run_tooling(book, CACHED_CELL, "results").returncode == 0
    replace_in_file(book.parent / "aoemf" / "study.py", "import pandas as pd", "import pandas")
    replace_in_file(book.parent / "aoemf" / "study.py", "pd.", "pandas.")
    assert run_tooling(book, CACHED_CELL, "check-results").returncode == 0

    replace_in_file(book / "aoemf_book" / "problems" / "arms.py", "self.rate)", "0 * self.rate)")
    check = run_tooling(book, CACHED_CELL, "check-results")
    assert check.returncode != 0 and "page index: Arms changed" in check.stderr

    shutil.rmtree(os.environ["AOEMF_CACHE"] + "/runs")
    shutil.copy(book / "_build" / "source" / "index.ipynb", book)
    os.utime(book / "index.ipynb", (4e9, 4e9))  # an executed copy must not shadow the source
    assert run_tooling(book, CACHED_CELL + "print('edited' * 2)", "book").returncode == 0
    page = (book / "_build" / "html" / "index.html").read_text()
    assert "1.00000" in page and "a change to Arms" in page and "editededited" in page


def test_every_notebook_starts_with_one_parameters_cell():
    variants = yaml.safe_load((BOOK / "_variants.yml").read_text())
    paths = [*BOOK.glob("*.py"), *BOOK.glob("[!_]*/*.py")]
    notebooks = [path for path in paths if path.read_text().startswith("# %%")]
    assert {variant["notebook"] for variant in variants.values()} <= {p.name for p in notebooks}
    for path in notebooks:
        code = [cell for cell in jupytext.read(path).cells if cell.cell_type == "code"]
        tagged = [i for i, cell in enumerate(code) if "parameters" in cell.metadata.get("tags", [])]
        assert tagged == [0], path
        assert "check_parameters(globals())" in code[1].source, path
