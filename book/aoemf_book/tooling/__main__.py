"""The commands behind ``make book``, ``results``, ``check-results`` and ``reproduce``."""

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat

from aoemf._notebooks import NotebookError
from aoemf.experiments import _paths
from aoemf.experiments.records import recorded
from aoemf_book import summaries
from aoemf_book.staleness import STALE
from aoemf_book.tooling import results, site

STALE_POLICIES = {  # the value of AOEMF_STALE for each command
    "book": "keep",
    "execute": "keep",
    "reproduce": "keep",
    "check-results": "check",
    "results": "recompute",
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m aoemf_book.tooling", description=__doc__)
    parser.add_argument("command", choices=STALE_POLICIES)
    parser.add_argument("pages", nargs="*", help="execute only these pages")
    parser.add_argument("--profile", choices=["paper", "quick"], default="paper")
    parser.add_argument("--book", type=Path, default=_paths.BOOK)
    parser.add_argument("--sample", type=int, help="runs to reproduce per function and method")
    parser.add_argument("--seed", type=int, default=0, help="selects the sample")
    options = parser.parse_intermixed_args()
    book, quick = options.book, options.profile == "quick"
    if quick and options.command not in ("book", "execute"):
        parser.error(f"{options.command} needs --profile paper")
    if options.sample is not None and options.sample < 1:
        parser.error(f"--sample must be positive, not {options.sample}")
    os.environ["AOEMF_STALE"] = STALE_POLICIES[options.command]

    with TemporaryDirectory() as directory:
        if options.command == "results":
            os.environ["AOEMF_USED"] = directory
            for page in options.pages or site.list_pages(book):
                site.execute_pages(book, False, [page])
                results.commit_runs(page.replace("/", "."), Path(directory))
        elif options.command == "reproduce":
            os.environ["AOEMF_USED"] = directory
            site.execute_pages(book, False, options.pages)
            for path in [] if options.pages else summaries.list_summaries():
                summaries.find_stale_components(path, usage_directory=directory)
            usage = results.collect_usage(Path(directory))
            counts = results.reproduce_runs(usage, options.sample, options.seed)
            print(counts.to_string(index=False))
            if differing := (counts["recomputed"] - counts["agree"]).sum():
                sys.exit(f"{differing} recomputed runs differ from the committed ones.")
        elif quick:
            execute_from_empty_cache(book, options.pages, directory)
        else:
            site.execute_pages(book, False, options.pages)
    if options.command == "book":
        site.build_html(book)
    elif options.command == "check-results":
        if stale := list(list_stale_results(book, options.pages)):
            sys.exit("\n".join(["Stale results:", *stale]))
        print("No result is stale.")


def execute_from_empty_cache(book: Path, pages: list[str], directory: str) -> None:
    cache = _paths.get_cache_directory()
    os.environ["AOEMF_CACHE"] = os.environ["AOEMF_RESULTS"] = directory
    try:
        site.execute_pages(book, True, pages)
    finally:
        with suppress(OSError):  # later builds need not compute these runs again
            shutil.copytree(directory, cache, dirs_exist_ok=True)


def list_stale_results(book: Path, pages: list[str]) -> Iterator[str]:
    """Yield a line for each stale page, and unless ``pages`` is given, each stale summary."""
    for page in pages or site.list_pages(book):
        path = book / "_build" / "source" / f"{page}.ipynb"
        if path.exists() and len(rows := recorded(nbformat.read(path, 4), STALE)):
            for command, components in rows.groupby("command")["component"]:
                yield f"  page {page}: {', '.join(components.unique())} changed; run {command}"
    for path in [] if pages else summaries.list_summaries():
        if components := summaries.find_stale_components(path):
            yield f"  summary {path.relative_to(book)}: {', '.join(sorted(components))} changed"


if __name__ == "__main__":
    try:
        main()
    except NotebookError as error:
        print(error.__cause__, file=sys.stderr)
        sys.exit(f"The build failed in {error}")
    except subprocess.CalledProcessError:
        sys.exit("The build failed in Sphinx, which treats warnings as errors.")
