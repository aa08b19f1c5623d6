"""A notebook's parameters, read from its source without executing the experiment."""

import ast
import re
import sys
from pathlib import Path
from typing import Any, NamedTuple

from IPython.core.inputtransformer2 import TransformerManager

from aoemf._notebooks import find_parameters_cell, read_notebook
from aoemf.experiments.parameters import get_annotations


class Signature(NamedTuple):
    annotations: dict[str, Any]
    source: str  # of the parameters cell, without comments
    # Parameters whose overrides would not take full effect, each with the statement at fault.
    conflicts: dict[str, str]


def read_signature(path: Path) -> Signature:
    """Return the signature of the notebook at ``path``; raise `ValueError` if it has none."""
    notebook = read_notebook(path)
    index = find_parameters_cell(notebook, path)
    recording = [i for i, cell in enumerate(notebook.cells) if "record_results(" in cell.source]
    if not recording:
        raise ValueError(f"{path} is no experiment: it never calls record_results.")
    try:
        before, after = (
            _parse_cells([cell.source for cell in cells if cell.cell_type == "code"])
            for cells in (notebook.cells[:index], notebook.cells[index + 1 : recording[-1] + 1])
        )
        # A cell magic such as %%time would turn the whole cell into a string.
        statements = _parse_cells([re.sub("^%%.*", "", notebook.cells[index].source)])
        annotations = _evaluate_annotations(statements, before, path.parent)
    except Exception as error:  # the user's code may raise anything
        raise ValueError(f"The parameters of {path} cannot be read: {error!r}") from error
    conflicts: dict[str, str] = {}
    for statement in statements + after:
        if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
            inputs = _find_names(statement.value, ast.Load)
            if statement in statements:  # a value derived before the overrides are injected
                conflicts |= dict.fromkeys(inputs, ast.unparse(statement))
            elif not inputs:  # a constant assigned after them
                conflicts |= dict.fromkeys(
                    _find_names(statement, ast.Store), ast.unparse(statement)
                )
    return Signature(annotations, "\n".join(map(ast.unparse, statements)), conflicts)


def _parse_cells(sources: list[str]) -> list[ast.stmt]:
    transform = TransformerManager().transform_cell  # rewrites magics as Python
    return [statement for source in sources for statement in ast.parse(transform(source)).body]


def _evaluate_annotations(
    statements: list[ast.stmt], before: list[ast.stmt], directory: Path
) -> dict[str, Any]:
    """Execute only the statements that the annotations in ``statements`` depend on."""
    nodes = {
        ast.unparse(s.target): s.annotation for s in statements if isinstance(s, ast.AnnAssign)
    }
    required = {"*"}.union(*(_find_names(node, ast.Load) for node in nodes.values()))
    body: list[ast.stmt] = []
    for statement in reversed(before + statements):
        if required & _find_names(statement, ast.Store):
            required |= _find_names(statement, ast.Load)
            body.insert(0, statement)
    namespace: dict[str, Any] = {}
    sys.path.insert(0, str(directory))
    try:
        exec(ast.unparse(ast.Module(body, [])), namespace)
    finally:
        sys.path.remove(str(directory))
    texts = {name: ast.unparse(node) for name, node in nodes.items()}
    return get_annotations(namespace | {"__annotations__": texts})


def _find_names(tree: ast.AST, context: type[ast.expr_context]) -> set[str]:
    """Return the names that ``tree`` reads (`ast.Load`) or binds (`ast.Store`)."""
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and isinstance(node.ctx, context):
            names.add(node.id)
        elif context is ast.Store and isinstance(node, ast.alias | ast.ClassDef | ast.FunctionDef):
            names.add((getattr(node, "asname", None) or node.name).partition(".")[0])
    return names
