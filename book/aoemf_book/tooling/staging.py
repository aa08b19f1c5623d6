"""Turns a text notebook into the executed notebook that the site shows and offers for download."""

import ast
import shlex
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import jupytext
from nbformat import NotebookNode

from aoemf._notebooks import execute
from aoemf_book.display import COMMAND_PLACEHOLDER, PARAMETERS_PLACEHOLDER
from aoemf_book.tooling.kernels import ForkedKernelManager

KERNEL_SPEC = {"name": "python3", "display_name": "Python 3", "language": "python"}


def execute_page(book: Path, name: str, parameters: dict[str, Any]) -> NotebookNode:
    """Execute the notebook ``book / name`` with ``parameters`` as its own defaults.

    Papermill would inject a second cell, which overrides a reader's edit to the parameters cell.
    """
    notebook = jupytext.read(book / name)
    [cell] = [cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", [])]
    cell.source = replace_defaults(cell.source, parameters)
    with TemporaryDirectory() as directory:
        path = Path(directory, Path(name).name)
        jupytext.write(notebook, path, fmt="py:percent")
        notebook = execute(path, {}, kernel_manager_class=ForkedKernelManager)
    notebook.metadata.kernelspec = KERNEL_SPEC
    replacements = {
        COMMAND_PLACEHOLDER: format_command(f"{book.name}/{name}", parameters),
        PARAMETERS_PLACEHOLDER: cell.source,
    }
    for cell in notebook.cells:
        if cell.cell_type == "code":
            _prepare_code_cell(cell, replacements)
    return notebook


def replace_defaults(source: str, parameters: dict[str, Any]) -> str:
    """The source of a parameters cell with the values in ``parameters``; comments are kept."""
    values = {
        statement.target.id: statement.value
        for statement in ast.parse(source).body
        if isinstance(statement, ast.AnnAssign)
    }
    if unknown := sorted(parameters.keys() - values.keys()):
        raise ValueError(f"The parameters cell has no {unknown}; it has {list(values)}.")
    lines = source.encode().split(b"\n")  # ast counts columns in bytes
    for name, node in reversed(values.items()):
        if name in parameters:
            first, last = node.lineno - 1, node.end_lineno - 1
            prefix, suffix = lines[first][: node.col_offset], lines[last][node.end_col_offset :]
            lines[first : last + 1] = [prefix + repr(parameters[name]).encode() + suffix]
    return b"\n".join(lines).decode()


def format_command(path: str, parameters: dict[str, Any]) -> str:
    """The shell command that executes the notebook at ``path`` with ``parameters``."""
    options = "".join(f" -p {name} {shlex.quote(str(value))}" for name, value in parameters.items())
    return (
        f"jupytext --to ipynb -o - {path} |\n  papermill - out.ipynb -k python3 -l python{options}"
    )


def _prepare_code_cell(cell: NotebookNode, replacements: dict[str, str]) -> None:
    """Hide the code unless it is tagged ``show``, drop stderr, and fill the placeholders."""
    cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    for data in (output.get("data", {}) for output in cell.outputs):
        for placeholder, text in replacements.items() if "text/html" in data else ():
            data["text/html"] = data["text/html"].replace(placeholder, escape(text))
    if "show" not in cell.metadata.tags:
        cell.metadata.tags.append("hide-input")
    if "parameters" in cell.metadata.tags:
        cell.metadata["mystnb"] = {"code_prompt_show": "Show parameters"}
