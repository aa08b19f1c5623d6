"""The statements and commands of the book's Markdown pages."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

from aoemf.experiments.records import RESULTS, recorded
from aoemf.surrogates.estimator import MAX_INPUT_VALUES, POOLING_THRESHOLD
from aoemf.sweep._spec import read_spec
from aoemf_book.paths import BOOK, ROOT
from tests.helpers import extract_code_blocks


def test_imports_follow_the_order_of_the_architecture_table():
    rows = re.findall(r"^\| (`.*?) \|", (BOOK / "architecture.md").read_text("utf-8"), re.MULTILINE)
    row_indices = {
        name.strip("/"): index for index, row in enumerate(rows) for name in row.split("`")[1::2]
    }
    assert [name for name in row_indices if not list(ROOT.glob(f"aoemf/{name}*"))] == []

    def get_row_index(parts):
        name = "/".join(parts[:2]) if "/".join(parts[:2]) in row_indices else parts[0].lower()
        assert name in row_indices, f"book/architecture.md does not list {name}"
        return row_indices[name]

    for path in set(ROOT.glob("aoemf/**/*.py")) - {ROOT / "aoemf" / "__init__.py"}:
        importer = path.relative_to(ROOT / "aoemf").with_suffix("").parts
        importer_index = get_row_index(importer)
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("aoemf"):
                for alias in node.names:
                    imported = [*node.module.split(".")[1:], alias.name]
                    assert get_row_index(imported) <= importer_index, f"{path} imports {imported}"
                    assert importer[0] != "bandits" or imported[0] == "bandits", path


def test_architecture_page_states_the_estimator_limits():
    text = " ".join((BOOK / "architecture.md").read_text("utf-8").split())
    assert f"Above {POOLING_THRESHOLD:,} users" in text
    assert f"at most {MAX_INPUT_VALUES // 10**6} million values" in text


@pytest.mark.parametrize("command", extract_code_blocks(BOOK / "figures.md", "sh"))
def test_figure_command_names_valid_notebook_and_parameters(command, tmp_path):
    notebook = ROOT / re.search(r"book/\S+", command)[0]
    grid = dict(re.findall(r"-p (\w+) (\S+)", command)) or {"quick": "true"}
    spec = tmp_path / "spec.yml"
    spec.write_text(str({"notebook": str(notebook), "grid": {k: [v] for k, v in grid.items()}}))
    assert read_spec(spec).notebook == notebook


def test_figure_command_runs_from_another_directory(tmp_path):
    command = (
        extract_code_blocks(BOOK / "figures.md", "sh")[1].strip().replace("book/", f"'{BOOK}'/")
    )
    command += " -p table_seed 1 -p grid 5 -p repeats 1 -p budget 400 -p variants []"
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    subprocess.run(command, shell=True, cwd=tmp_path, env=os.environ | {"PATH": path}, check=True)
    results = recorded(nbformat.read(tmp_path / "out.ipynb", 4), RESULTS)
    assert set(results["line"]) == {"random", "bo", "aoe", "aoe-mf-ucb", "aoe-mf-pm"}
