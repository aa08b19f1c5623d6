"""Parallel runs, each cached under its arguments and the behaviour of its components."""

import os
import pickle
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from uuid import uuid4

import pandas as pd
import pyarrow
from tqdm import tqdm

from aoemf._io.atomic_write import atomic_path
from aoemf.experiments import _paths
from aoemf.experiments._description import Description
from aoemf.experiments._digests import compute_digest, hash_source
from aoemf.experiments._references import list_probes, resolve_reference
from aoemf.experiments._workers import Job, Run, compute_all

KEY_COLUMNS = ["_call", "_dependencies"]
STALE_POLICIES = ("recompute", "keep", "check", "raise")
SUFFIX = ".parquet.gz"
Arguments = dict[str, Any]
Function = TypeVar("Function", bound=Run)
stale_components: set[str] = set()  # behind the stale runs that this process has returned


class Key(NamedTuple):
    call: str  # a digest of the arguments
    dependencies: str  # the names of the reference files, and the digests of the data


class MissingRunsError(LookupError):
    """Runs would have to be computed, and ``AOEMF_STALE=raise`` forbids that."""


def register_run(
    name: str, reference: Arguments | Callable[[Arguments], Arguments] | None
) -> Callable[[Function], Function]:
    """Return a decorator that keys a function for `cached_map` on its behaviour, not its file.

    Args:
        name: The name under which its runs are stored.
        reference: Overrides that turn any call into a quick reference run, or a function from the
            call to them. Each distinct result has its own reference file, so leave out only
            arguments that select code, such as an algorithm's name. None for no reference run.
    """

    def decorate(function: Function) -> Function:
        vars(function).update(cache_name=name, cache_reference=reference)
        return function

    return decorate


def cached_map(function: Run, calls: Sequence[Arguments]) -> pd.DataFrame:
    """Compute ``function(**call)`` for each call, storing each run as soon as it finishes.

    Args:
        function: A module-level function that returns at least one row, with fixed columns.
        calls: Keyword arguments: plain values, arrays, paths of data files, module-level functions,
            or dataclasses of them.

    Returns:
        The rows of all runs, indexed by the call's position in ``calls``.
    """
    name, keyed = get_run_name(function), compute_keys(function, calls)
    keys, results = _read_stored_runs(name, [key for key, _ in keyed])
    jobs = dict(zip(keys, (job for _, job in keyed), strict=True))
    if missing := [key for key in jobs if key not in results]:
        done = compute_all(function, [jobs[key] for key in missing])
        for index, run in tqdm(done, name, len(missing), unit="run", mininterval=1, smoothing=0):
            results[missing[index]] = run
            write_runs(run, get_run_path(name, missing[index]))
    if (usage_directory := _paths.get_usage_directory()) is not None:
        usage = function, {key: (jobs[key], run) for key, run in results.items()}
        with atomic_path(usage_directory / f"{uuid4().hex}.pickle") as temporary_path:
            temporary_path.write_bytes(pickle.dumps(usage))
    table = pd.concat([results[key] for key in keys], keys=range(len(keys)), names=["call", None])
    return table.droplevel(1)


def compute_keys(function: Run, calls: Sequence[Arguments]) -> list[tuple[Key, Job]]:
    """Return each call's key and job, after any reference runs that the stamp does not cover."""
    digests: dict = {}
    resolved: dict[str, str] = {}
    keyed = []
    for call in calls:
        description = Description(digests)
        description.describe(function)
        text = description.describe_arguments(function, call)
        probes = list(list_probes(description.components, call))
        if not hasattr(function, "cache_name"):
            description.data.append(
                compute_digest(Path(function.__code__.co_filename).read_bytes())
            )
        elif (reference := vars(function)["cache_reference"]) is not None:
            overrides = reference(call) if callable(reference) else reference
            probes.append((get_run_name(function), function, call | overrides))
        dependencies = sorted({resolve_reference(probe, digests, resolved) for probe in probes})
        if description.data:
            dependencies.append(f"data.{compute_digest(repr(description.data))}")
        modules = {"aoemf", *(value.__module__ for value in description.code)}
        job = Job(call, {module: hash_source(module) for module in modules})
        keyed.append((Key(compute_digest(text), " ".join(dependencies)), job))
    return keyed


def _read_stored_runs(name: str, keys: list[Key]) -> tuple[list[Key], dict[Key, pd.DataFrame]]:
    """Return the keys to use, and those of their runs that are stored.

    ``AOEMF_STALE`` sets the policy for a key that is not committed: "recompute" it; "keep" a stale
    committed run in its stead; "check", which also reports runs that are only local; or "raise".
    """
    policy = os.environ.get("AOEMF_STALE") or "recompute"
    if policy not in STALE_POLICIES:
        raise ValueError(f"AOEMF_STALE must be one of {STALE_POLICIES}, not {policy!r}.")
    committed = read_committed_runs(name, {key.call for key in keys})
    old_keys, used_keys, runs = {key.call: key for key in committed}, [], {}
    for key in keys:
        run = committed[key] if key in committed else read_runs(get_run_path(name, key))
        old_key = old_keys.get(key.call, key)
        keeps_old = run is None and old_key != key and policy != "recompute"
        if key not in committed and (keeps_old or policy in ("check", "raise")):
            changed = set(key.dependencies.split()) - set(old_key.dependencies.split())
            reasons = {item.partition(".")[0] for item in changed} or {f"the calls of {name}"}
            if policy == "raise":
                raise MissingRunsError(*sorted(reasons))
            stale_components.update(reasons)
        used_keys.append(old_key if keeps_old else key)
        if keeps_old or run is not None:
            runs[used_keys[-1]] = committed[old_key] if run is None else run
    return used_keys, runs


def get_run_name(function: Run) -> str:
    return getattr(function, "cache_name", function.__name__)


def get_run_path(name: str, key: Key) -> Path:
    file_name = f"{key.call}-{compute_digest(key.dependencies)}{SUFFIX}"
    return _paths.get_cache_directory() / "runs" / name / file_name


def read_committed_runs(name: str, calls: set[str]) -> dict[Key, pd.DataFrame]:
    """Return the committed runs of function ``name``, stale or not, with these call digests."""
    runs: dict[Key, pd.DataFrame] = {}
    for path in sorted(_paths.get_results_directory().glob(f"runs/*/{name}{SUFFIX}")):
        if (table := read_runs(path)) is not None:
            table = table[table["_call"].isin(calls)]
            values = table.drop(columns=KEY_COLUMNS)
            groups = table.groupby(KEY_COLUMNS).indices
            runs |= {Key(*key): values.iloc[rows] for key, rows in groups.items()}
    return runs


def read_runs(path: Path) -> pd.DataFrame | None:
    """Return the table at ``path``, or None if the file is missing or corrupt."""
    try:
        with pyarrow.input_stream(path, compression="gzip") as stream:
            return pd.read_parquet(pyarrow.BufferReader(stream.read()))
    except (OSError, ValueError, pyarrow.ArrowException):
        return None


def write_runs(runs: pd.DataFrame, path: Path) -> None:
    # Parquet's own checksums omit its footer; gzip's covers every byte.
    with atomic_path(path) as temporary, pyarrow.output_stream(temporary, "gzip") as stream:
        stream.write(runs.to_parquet(index=False, compression=None))
