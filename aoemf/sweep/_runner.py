"""Executes a sweep's points in sequence; each spreads its runs over the workers."""

import os
import re
import shutil
from pathlib import Path
from typing import Any

import nbformat
import pandas as pd
from tqdm import tqdm

from aoemf._io.atomic_write import atomic_path
from aoemf._notebooks import NotebookError, execute
from aoemf.experiments._digests import compute_digest, compute_stamp
from aoemf.experiments._workers import connect, get_worker_count
from aoemf.experiments.records import RESULTS, recorded
from aoemf.sweep._spec import Spec, read_spec
from aoemf.sweep._summary import plot_summary, summarize_results


def run_sweep(spec_path: Path, output_directory: Path | None = None) -> pd.DataFrame:
    """Write and return the results. An interrupted sweep resumes; a finished one runs again.

    Raises:
        ValueError: The spec is invalid, or a point failed; the other points' results are written.
    """
    spec_path = spec_path.expanduser()
    spec = read_spec(spec_path)
    directory = (output_directory or spec_path.with_name(f"{spec_path.stem}-results")).expanduser()
    get_worker_count()  # an invalid worker setting should fail once, not at every point
    if address := os.environ.get("AOEMF_SCHEDULER"):
        connect(address).close()
    results, failures = _run_points(spec, directory)
    if len(results):
        with atomic_path(directory / "results.parquet") as path:
            results.to_parquet(path, index=False)
        with atomic_path(directory / "summary.png") as path:
            plot_summary(summarize_results(results, list(spec.grid))).savefig(path, dpi=130)
        print(f"results.parquet, summary.png and the notebooks are in {directory}")
    if failures:
        heading = f"{len(failures)} of {len(spec.points)} points failed:"
        raise ValueError("\n".join([heading, *failures]))
    return results


def _run_points(spec: Spec, directory: Path) -> tuple[pd.DataFrame, list[str]]:
    """Return the results of the points that succeeded, and a message for each other point."""
    # A marker holds only while the library, the notebook and the modules beside it are unchanged.
    sources = sorted({spec.notebook, *spec.notebook.parent.glob("*.py")})
    contents = [compute_stamp(), *(path.read_bytes() for path in sources)]
    markers = directory / ".finished" / compute_digest(repr(contents))
    tables, failures = [], []
    for point in tqdm(spec.points, "sweep", unit="point"):
        parameters = spec.parameters | point
        label = ", ".join(f"{name}={value}" for name, value in point.items())
        slug = re.sub(r"[^\w=.-]+", "_", label, flags=re.ASCII)[:100]
        path = directory / "notebooks" / f"{slug}-{compute_digest(repr(parameters))[:8]}.ipynb"
        if not ((markers / path.stem).exists() and path.exists()):
            if error := _execute_point(spec.notebook, parameters, path):
                failures.append(f"{label}: {error}\n  See {path}")
                tqdm.write(f"Failed: {failures[-1]}")
                continue
            markers.mkdir(parents=True, exist_ok=True)
            (markers / path.stem).touch()
        columns = {name: spec.get_label(name, value) for name, value in point.items()}
        tables.append(
            recorded(nbformat.read(path, 4), RESULTS).assign(**columns, notebook=path.name)
        )
    shutil.rmtree(markers.parent, ignore_errors=True)
    results = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
    return results.reindex(columns=list(dict.fromkeys([*spec.grid, *results]))), failures


def _execute_point(source: Path, parameters: dict[str, Any], output_path: Path) -> str | None:
    """Save the executed notebook, and return the reason if the point failed."""
    try:
        notebook = execute(source, parameters)
        error = (
            "it ended without recording a result." if recorded(notebook, RESULTS).empty else None
        )
    except NotebookError as exception:
        notebook, error = exception.notebook, str(exception)
    with atomic_path(output_path) as path:
        nbformat.write(notebook, path)
    return error
