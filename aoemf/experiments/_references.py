"""Reference files: a component keeps its digest while its reference run agrees with the file."""

import dataclasses
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from aoemf._io.atomic_write import atomic_path
from aoemf.experiments import _paths, _probes
from aoemf.experiments._description import Description
from aoemf.experiments._digests import compute_digest, compute_stamp, is_project_module
from aoemf.methods import Method
from aoemf.surrogates import Surrogate

# Relative to an output's largest magnitude. BLAS kernels differ by about 1e-6, and an iterative
# fit can amplify that to 1e-4.
TOLERANCE = 5e-4
SKETCH_SIZE = 12
METHOD_SETTINGS = ("design", "feedback_model")  # these select other code paths of a method
Probe = tuple[str, Callable[..., Any], dict[str, Any]]  # a name, a function, and its arguments


def list_probes(components: list[Any], arguments: dict[str, Any]) -> Iterator[Probe]:
    """Yield the reference run of each method, project problem and project surrogate of a call."""
    tables = [arguments, *(value for value in arguments.values() if isinstance(value, dict))]
    settings = {name: table[name] for table in tables for name in METHOD_SETTINGS if name in table}
    problems = [
        _reset_seeds(value) for value in components if callable(getattr(value, "problem", 0))
    ]
    for problem in problems:
        if is_project_module(type(problem).__module__):
            yield _get_name(problem), _probes.probe_problem, {"config": problem}
    for value in components:
        if isinstance(value, Method):
            # A method with a config is also probed on non-binary feedback, so it keeps its default.
            is_overridden = value.default_surrogate and any("surrogate" in t for t in tables)
            has_config = getattr(value, "config", None) is not None
            use_default = has_config or not is_overridden
            probe = _probes.probe_method if use_default else _probes.probe_method_without_default
            yield value.name, probe, {"method": value, "settings": settings}
        elif is_project_module(type(value).__module__) and isinstance(value, Surrogate):
            config = problems[0] if problems else _probes.ReferenceProblem()
            yield _get_name(value), _probes.probe_surrogate, {"surrogate": value, "config": config}


def resolve_reference(probe: Probe, digests: dict, resolved: dict[str, str]) -> str:
    """Return the stem of the reference file that matches, writing a local one if none does.

    Args:
        probe: The reference run, which is skipped if the stamp shows that nothing has changed.
        digests: The memo of `Description`.
        resolved: A memo of this function's results.
    """
    name, function, arguments = probe
    description = Description(digests)
    variant = name + description.describe_arguments(function, arguments)
    code = [(value.__module__, value.__qualname__) for value in [function, *description.code]]
    stamp = compute_digest(repr([compute_stamp(), variant, description.data, code]))
    if stamp not in resolved:
        prefix = f"{re.sub(r'[^-_0-9A-Za-z]+', '_', name)}.{compute_digest(variant)[:8]}"
        resolved[stamp] = _match_reference(prefix, stamp, lambda: function(**arguments))
    return resolved[stamp]


def _match_reference(prefix: str, stamp: str, run: Callable[[], Any]) -> str:
    local = _paths.get_cache_directory()
    committed = sorted(_paths.get_results_directory().glob(f"references/{prefix}.*.json"))
    if (outputs := _read_outputs(local / "stamps" / f"{stamp}.json")) is None:
        try:
            with threadpool_limits(1):
                outputs = {name: _sketch(values) for name, values in run().items()}
        except (FileNotFoundError, ModuleNotFoundError):  # optional data or an optional package
            if not committed:
                raise
            return committed[0].stem
        _write_outputs(outputs, local / "stamps" / f"{stamp}.json")
    for path in [*committed, *sorted(local.glob(f"references/{prefix}.*.json"))]:
        if _are_close(outputs, _read_outputs(path) or {}):
            return path.stem
    stem = f"{prefix}.{compute_digest(json.dumps(outputs))[:12]}"
    _write_outputs(outputs, local / "references" / f"{stem}.json")
    return stem


def _sketch(output: Any) -> list:
    """Reduce an array to a few random projections, or non-numeric values to their text."""
    values = np.asarray(output).ravel()
    if values.dtype.kind not in "biuf":
        text = repr(values.tolist())
        return [text if len(text) < 2000 else compute_digest(text)]
    values = np.nan_to_num(values.astype(float), nan=-1, posinf=2, neginf=-2)
    if len(values) > SKETCH_SIZE:
        weighted = values * np.random.default_rng(0).standard_normal(len(values))
        values = np.array([chunk.sum() for chunk in np.array_split(weighted, SKETCH_SIZE)])
    return [float(f"{value:.7g}") for value in values]


def _are_close(actual: dict[str, list], expected: dict[str, list]) -> bool:
    def is_close(new: list, old: list) -> bool:
        if new == old or len(new) != len(old) or str in map(type, new + old):
            return new == old
        return bool(np.abs(np.subtract(new, old)).max() <= TOLERANCE * np.abs(old).max())

    if _probes.PAPER_CONFIG not in expected:  # this entry is optional
        actual = {name: row for name, row in actual.items() if name != _probes.PAPER_CONFIG}
    return actual.keys() == expected.keys() and all(
        is_close(actual[k], expected[k]) for k in actual
    )


def _read_outputs(path: Path) -> dict[str, list] | None:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None


def _write_outputs(outputs: dict[str, list], path: Path) -> None:
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(row)}" for name, row in outputs.items())
    with atomic_path(path) as temporary_path:
        temporary_path.write_text(f"{{\n{lines}\n}}\n")


def _get_name(component: Any) -> str:
    return Description().describe(type(component))


def _reset_seeds(value: Any) -> Any:
    """Set the fields named ``*seed`` to 0, so that a project problem's seeds share a reference."""
    if not (dataclasses.is_dataclass(value) and is_project_module(type(value).__module__)):
        return value
    changes = {
        field.name: 0 if field.name.endswith("seed") else _reset_seeds(getattr(value, field.name))
        for field in dataclasses.fields(value)
        if field.init
    }
    return dataclasses.replace(value, **changes)  # type: ignore[type-var]
