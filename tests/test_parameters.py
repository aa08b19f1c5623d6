"""Notebook parameters: their conversion, and their way into a kernel."""

import json
import subprocess
import sys
from enum import Enum
from pathlib import Path
from typing import Annotated, Any, Literal

import jupytext
import pytest
import yaml
from pydantic import Field

from aoemf._notebooks import NotebookError, execute
from aoemf.experiments.parameters import ScalarLoader, check_parameters, convert_parameter

NOTEBOOK = """# %% tags=["parameters"]
quick: bool = True
cell_sizes: list[int] = [1]
budget: int = 1

# %%
from aoemf.experiments.parameters import check_parameters

check_parameters(globals())
cell_count = budget // cell_sizes[0]

# %%
"""
Color = Enum("Color", {"RED": "red"})


def get_last_output(notebook):
    return notebook.cells[-1].outputs[0].text.strip()


def convert_yaml(text, annotation):
    return convert_parameter("x", yaml.load(f"x: {text}", ScalarLoader)["x"], {"x": annotation})


@pytest.mark.parametrize(
    "text", ["1.10", "010", "no", "12:30", "1e3", "null", "2026-01-05", "true"]
)
def test_text_parameter_keeps_its_spelling(text):
    assert repr(convert_yaml(text, str)) == repr(text)
    assert convert_yaml(f"[{text}]", list[str] | None) == [text]


@pytest.mark.parametrize(
    ("text", "annotation", "expected"),
    [
        ("1e4", int, 10_000),
        ("1e-3", float, 0.001),
        (".inf", float, float("inf")),
        ("no", bool, False),
        ("null", str | None, None),
        ("'null'", str | None, "null"),
        ("1.10", str | None, "1.10"),
        ("5", int | str, 5),
        ("'5'", int | str, "5"),
        ("true", int | str, "true"),
        ("[1, 2e0]", tuple[int, ...], (1, 2)),
        ("[1.10, 1e3]", tuple[str, int], ("1.10", 1000)),
        ("[1.10, null]", list[str | None], ["1.10", None]),
        ("[1]", Literal["auto"] | list[int], [1]),
        ("[1.10]", Annotated[list[str], Field(min_length=1)], ["1.10"]),
        ("'[3]'", list[int], [3]),
        ("{1.10: 2, no: 3}", dict[str, float], {"1.10": 2.0, "no": 3.0}),
        ("[1, a, 0.5, true]", Any, [1, "a", 0.5, True]),
        ("no", Literal["yes", "no"], "no"),
        ("2", Literal[1, 2], 2),
        ("2024", Path, Path("2024")),
        ("red", Color, Color.RED),
    ],
)
def test_conversion_follows_the_annotation_and_is_idempotent(text, annotation, expected):
    actual = convert_yaml(text, annotation)
    assert repr(actual) == repr(expected)
    assert repr(convert_parameter("x", actual, {"x": annotation})) == repr(expected)


@pytest.mark.parametrize("text", ["many", "2.5", "'[1'", "010", "12:30", "true", "[1]", "null"])
def test_invalid_or_ambiguous_integer_is_rejected_by_name(text):
    with pytest.raises(ValueError, match="'x' must be int"):
        convert_yaml(text, int)


def test_number_that_papermill_parsed_is_not_turned_back_into_text():
    with pytest.raises(ValueError, match="with -r"):  # -p version 1.10 arrives as 1.1
        check_parameters({"__annotations__": {"version": str}, "version": 1.1})


def test_postponed_annotations_are_evaluated():
    namespace = {"__annotations__": {"mode": "Mode"}, "Mode": Literal[1, 2], "mode": "2"}
    check_parameters(namespace)
    assert namespace["mode"] == 2


def test_papermill_command_line_values_are_converted(tmp_path):
    source, output_path = tmp_path / "in.ipynb", tmp_path / "out.ipynb"
    text = NOTEBOOK + "print((quick, cell_sizes, budget, cell_count))"
    jupytext.write(jupytext.reads(text, "py:percent"), source)
    options = ["-p", "quick", "false", "-p", "cell_sizes", "[1000,5000]", "-p", "budget", "1e4"]
    command = [sys.executable, "-m", "papermill", source, output_path, "-k", "python3"]
    subprocess.run([*command, "-l", "python", *options], check=True, capture_output=True)
    assert get_last_output(jupytext.read(output_path)) == "(False, [1000, 5000], 10000, 10)"


def test_misspelt_parameter_fails_with_a_suggestion(tmp_path):
    (tmp_path / "page.py").write_text(NOTEBOOK)
    with pytest.raises(NotebookError, match=r"no parameter 'bugdet'\. Did you mean: budget"):
        execute(tmp_path / "page.py", {"bugdet": 5})


def test_execute_ignores_registered_kernels_and_accepts_braces_in_paths(tmp_path, monkeypatch):
    stale = tmp_path / "kernels" / "python3"
    stale.mkdir(parents=True)
    spec = {"argv": ["/no/such/python"], "display_name": "gone", "language": "python"}
    (stale / "kernel.json").write_text(json.dumps(spec))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    (path := tmp_path / "it's {a}" / "a{b}.py").parent.mkdir()
    path.write_text(NOTEBOOK + "import sys; print(sys.executable)")
    assert get_last_output(execute(path, {})) == sys.executable
