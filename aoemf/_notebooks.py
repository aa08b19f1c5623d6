"""Executes a text notebook through papermill, in the current Python interpreter."""

import math
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import jupytext
import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError
from pydantic_core import to_jsonable_python

from aoemf.experiments.parameters import INJECTED_HEADER

INJECTED_TAG = "injected-parameters"


class NotebookError(Exception):
    """A cell raised, or its kernel died. ``notebook`` is the partly executed notebook."""

    def __init__(self, message: str, notebook: nbformat.NotebookNode) -> None:
        super().__init__(message)
        self.notebook = notebook


class OwnKernelManager(AsyncKernelManager):
    """Ignores registered kernels, which may be absent or belong to another environment."""

    def __init__(self, **options: Any) -> None:
        super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **options)


def read_notebook(path: Path) -> nbformat.NotebookNode:
    """Read any jupytext format, without the parameters that an earlier execution injected."""
    notebook = jupytext.reads(path.read_text("utf-8-sig"), {"extension": path.suffix})
    notebook.cells = [c for c in notebook.cells if INJECTED_TAG not in c.metadata.get("tags", [])]
    return notebook


def find_parameters_cell(notebook: nbformat.NotebookNode, path: Path) -> int:
    """Return the index of the one cell tagged ``parameters``. A second would undo overrides."""
    tags = [cell.metadata.get("tags", []) for cell in notebook.cells]
    indices = [index for index, names in enumerate(tags) if "parameters" in names]
    if len(indices) != 1:
        raise ValueError(f"{path} must have one cell tagged 'parameters', not {len(indices)}.")
    return indices[0]


def execute(
    source: Path,
    parameters: dict[str, Any],
    kernel_manager_class: type[AsyncKernelManager] = OwnKernelManager,
) -> nbformat.NotebookNode:
    """Return the notebook at ``source``, executed with ``parameters`` overriding its defaults.

    Cells have no timeout, can import modules beside the notebook, and share this process's stderr.
    """
    notebook = read_notebook(source)
    if parameters:
        # papermill's own injection turns tuples into text, and warns of valid names.
        lines = [f"{name} = {_format_literal(value)}" for name, value in parameters.items()]
        cell = nbformat.v4.new_code_cell("\n".join([INJECTED_HEADER, *lines]))
        cell.metadata.tags = [INJECTED_TAG]
        notebook = nbformat.v4.upgrade(notebook)
        notebook.cells.insert(find_parameters_cell(notebook, source) + 1, cell)
    startup = f"import sys; sys.path.insert(0, {str(source.resolve().parent)!r}); del sys"
    with TemporaryDirectory() as directory:
        path = Path(directory, "notebook.ipynb")  # papermill reads braces in a path as fields
        nbformat.write(notebook, path)
        try:
            return papermill.execute_notebook(
                path,
                path,
                kernel_name="python3",
                language="python",
                kernel_manager_class=kernel_manager_class,
                progress_bar=False,
                request_save_on_cell_execute=False,
                stderr_file=sys.stderr,
                extra_arguments=["--log-level=CRITICAL", f"--IPKernelApp.exec_lines={startup}"],
            )
        except papermill.PapermillExecutionError as error:
            message = f"{source.name}, cell {error.exec_count}: {error.ename}: {error.evalue}"
            raise NotebookError(message, nbformat.read(path, 4)) from error
        except DeadKernelError as error:
            message = f"{source.name}: the kernel died, perhaps for lack of memory."
            raise NotebookError(message, nbformat.read(path, 4)) from error


def _format_literal(value: Any) -> str:
    """Return Python source for ``value``. `check_parameters` restores paths, enums and dates."""
    if isinstance(value, dict):
        items = (f"{_format_literal(k)}: {_format_literal(v)}" for k, v in value.items())
        return f"{{{', '.join(items)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_format_literal, value))}]"
    if isinstance(value, tuple | set):
        return f"{type(value).__name__}({_format_literal(list(value))})"
    if isinstance(value, float):
        return str(value) if math.isfinite(value) else f"float('{value}')"
    return repr(to_jsonable_python(value))
