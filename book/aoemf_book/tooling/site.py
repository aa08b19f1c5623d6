"""Builds the static site from the text notebooks."""

import os
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import joblib
import nbformat
import yaml

from aoemf.experiments._workers import get_worker_count
from aoemf_book.paths import ROOT
from aoemf_book.tooling.staging import execute_page

# A page plots on one core, but computes any missing runs on all of them.
MAX_CONCURRENT_PAGES = 2
DEPENDENT_PAGES = ("index", "versions")  # these read the other executed pages


def list_pages(book: Path) -> list[str]:
    """The names in the table of contents of the directory ``book``, in order."""
    return list(_iterate_toc_files(yaml.safe_load((book / "_toc.yml").read_bytes())))


def execute_pages(book: Path, quick: bool, only: list[str]) -> None:
    """Write the executed pages to ``book/_build/source``.

    Args:
        book: The directory of the pages.
        quick: Whether to set each notebook's parameter ``quick``.
        only: The names of the pages to execute. If empty, all.
    """
    variants = yaml.safe_load((book / "_variants.yml").read_bytes())
    if not only:
        shutil.rmtree(book / "_build" / "source", ignore_errors=True)
    os.environ["AOEMF_PROFILE"] = "quick" if quick else "paper"
    # Kernels import the library beside this book, whichever copy is installed.
    paths = [str(book.parent), str(book), os.environ.get("PYTHONPATH", "")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))

    def stage_pages(group: list[str]) -> None:
        for page in group:
            _stage_page(book, page, variants.get(page, {}), quick)

    # The variants of a notebook share runs, so they execute sequentially.
    requested, pages_by_notebook = only or list_pages(book), defaultdict(list)
    for page in requested:
        if page not in DEPENDENT_PAGES:
            pages_by_notebook[variants.get(page, {}).get("notebook", page)].append(page)
    worker_count = min(MAX_CONCURRENT_PAGES, get_worker_count())
    pool = joblib.Parallel(worker_count, prefer="threads", batch_size=1)
    pool(map(joblib.delayed(stage_pages), pages_by_notebook.values()))
    pool(joblib.delayed(stage_pages)([page]) for page in requested if page in DEPENDENT_PAGES)


def build_html(book: Path) -> None:
    """Run Sphinx, with warnings as errors, from ``book/_build/source`` to ``book/_build/html``."""
    source_directory = book / "_build" / "source"
    for path in [
        book / "_config.yml",
        book / "_toc.yml",
        *book.glob("*.bib"),
        ROOT / "CITATION.cff",
    ]:
        shutil.copy(path, source_directory)
    shutil.copytree(book / "_static", source_directory / "_static", dirs_exist_ok=True)
    for name in ("html", ".doctrees"):
        shutil.rmtree(book / "_build" / name, ignore_errors=True)
    jupyter_book = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()"]
    options = ["--path-output", book, "--warningiserror", "--keep-going", "--quiet"]
    subprocess.run(
        [*jupyter_book, "build", source_directory, *options], check=True, stdout=subprocess.DEVNULL
    )
    print(f"The site is at {book / '_build' / 'html' / 'index.html'}")


def _stage_page(book: Path, page: str, variant: dict[str, Any], quick: bool) -> None:
    output_path = book / "_build" / "source" / page
    output_path.parent.mkdir(parents=True, exist_ok=True)
    if (book / f"{page}.md").exists():
        shutil.copy(book / f"{page}.md", output_path.with_suffix(".md"))
        return
    parameters = variant.get("parameters", {}) | ({"quick": True} if quick else {})
    notebook = execute_page(book, variant.get("notebook", f"{page}.py"), parameters)
    if "title" in variant:
        introduction = notebook.cells[0].source.partition("\n")[2]
        notebook.cells[0].source = f"# {variant['title']}\n{introduction}"
    nbformat.write(notebook, output_path.with_suffix(".ipynb"))
    print(f"{page}: {notebook.metadata.papermill.duration:.0f} s", flush=True)


def _iterate_toc_files(entry: object) -> Iterator[str]:
    if isinstance(entry, dict):
        for key, value in entry.items():
            yield from [value] if key in ("root", "file") else _iterate_toc_files(value)
    elif isinstance(entry, list):
        for item in entry:
            yield from _iterate_toc_files(item)
