"""The examples of the README and of the architecture page, today's and version 0.1.0's."""

import re

import pytest

from aoemf._data.journal import MAX_ROWS
from aoemf._data.space import MAX_CANDIDATES
from aoemf_book.headlines import README_BLOCK_PATTERN, format_readme_block
from aoemf_book.paths import BOOK, ROOT
from tests.helpers import execute_examples

README = ROOT / "README.md"
RELEASE_EXAMPLES = ROOT / "tests" / "fixtures" / "release_examples"


@pytest.mark.parametrize("page", [README, RELEASE_EXAMPLES / "readme.md"], ids=["now", "0.1.0"])
def test_readme_examples_find_best_threshold_and_arm(page):
    namespace = execute_examples(page)
    best = namespace["study"].recommend().candidate
    assert abs(namespace["candidates"].threshold[best] - 0.6) < 0.1
    assert namespace["bandits"].identify(namespace["instance"], delta=0.05).arm == 1


@pytest.mark.parametrize("directory", [BOOK, RELEASE_EXAMPLES], ids=["now", "0.1.0"])
def test_architecture_examples_find_best_banner(directory):
    assert execute_examples(directory / "architecture.md")["study"].recommend().candidate == 1


def test_readme_links_resolve():
    targets = re.findall(r"\]\((?!https:)([^)]*)\)", README.read_text("utf-8"))
    assert targets and [target for target in targets if not (ROOT / target).exists()] == []


def test_readme_headlines_match_committed_results(monkeypatch):
    monkeypatch.setenv("AOEMF_RESULTS", str(BOOK / "results"))
    monkeypatch.setenv("AOEMF_STALE", "keep")
    actual = README_BLOCK_PATTERN.search(README.read_text("utf-8"))[0]
    assert actual == format_readme_block(), "run python -m aoemf_book.headlines"


def test_readme_states_the_size_limits():
    expected = f"{MAX_CANDIDATES:,} candidates and {MAX_ROWS // 10**6} million logged rows"
    assert expected in README.read_text("utf-8")
