"""The two sweeps in book/sweeps. ``PART=sweeps:bias`` runs one."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from aoemf.experiments.cache import cached_map, register_run
from aoemf.methods import method_named
from aoemf.surrogates.sparse_gp import SparseGP
from aoemf.sweep._runner import run_sweep
from aoemf.sweep._signature import read_signature
from aoemf.sweep._spec import read_spec
from aoemf.sweep._summary import summarize_results
from aoemf_book.paper import tables
from aoemf_book.paths import BOOK
from aoemf_book.summaries import save_summary

SPECS = BOOK / "sweeps"


@register_run("sweep", None)
def summarize_sweep(name: str, points: list[dict[str, Any]]) -> pd.DataFrame:
    """Run the sweep ``name``. ``points``, from `describe_points`, only serves as its cache key."""
    path = SPECS / f"{name}.yml"
    with TemporaryDirectory() as directory:
        return summarize_results(run_sweep(path, Path(directory)), list(read_spec(path).grid))


def describe_points(name: str) -> list[dict[str, Any]]:
    """Return every parameter of each point, defaults included, and the components they select."""
    spec, defaults = read_spec(SPECS / f"{name}.yml"), {}
    signature = read_signature(spec.notebook)
    exec(signature.source, defaults)
    [default_seed], points = tables.select_table_seeds(1), []
    for point in spec.points:
        values = {key: defaults[key] for key in signature.annotations} | spec.parameters | point
        seed = default_seed if values["table_seed"] is None else values["table_seed"]
        components = {
            "methods": [method_named(method) for method in values["methods"] + values["variants"]],
            "problem": tables.make_config(seed, values["grid"]),
            "surrogate": SparseGP(values["inducing_points"]),
        }
        points.append(values | components)
    return points


def main(*names: str) -> None:
    for name in names or ("bias", "overhead"):
        call = {"name": name, "points": describe_points(name)}
        save_summary(f"sweeps:{name}", cached_map(summarize_sweep, [call]))
