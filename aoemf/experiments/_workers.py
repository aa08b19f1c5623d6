"""Where runs are computed: on this machine's cores, or on a Dask cluster."""

import os
import pickle
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import joblib
import pandas as pd
from threadpoolctl import threadpool_limits

from aoemf.experiments._digests import hash_source

Run = Callable[..., pd.DataFrame]
CONNECT_SECONDS = 10


class Job(NamedTuple):
    arguments: dict[str, Any]
    sources: dict[str, str]  # the source hash of each module that it needs


def compute_all(function: Run, jobs: list[Job]) -> Iterator[tuple[int, pd.DataFrame]]:
    """Yield each job's index and result, in order of completion."""
    if address := os.environ.get("AOEMF_SCHEDULER"):
        yield from _compute_on_cluster(address, function, jobs)
        return
    workers = min(get_worker_count(), len(jobs))
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        pool = joblib.Parallel(workers, return_as="generator_unordered", batch_size=1)
        task = joblib.delayed(_compute)
        yield from pool(task(index, function, job.arguments) for index, job in enumerate(jobs))


def get_worker_count() -> int:
    value = os.environ.get("AOEMF_WORKERS") or str(joblib.cpu_count())
    if not (value.isdecimal() and int(value)):
        raise ValueError(f"AOEMF_WORKERS must be a positive integer, not {value!r}.")
    return int(value)


def connect(address: str) -> Any:
    """Return a Dask client of the scheduler at ``address``."""
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("A scheduler needs Dask: install aoemf's `dask` extra.") from None
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"No Dask scheduler answers at {address}: {error}") from None


def _compute(index: int, function: Run, arguments: dict[str, Any]) -> tuple[int, pd.DataFrame]:
    # `Study` limits BLAS itself. This also covers torch, whose sums depend on the thread count.
    with threadpool_limits(1):
        return index, function(**arguments)


def _compute_on_cluster(
    address: str, function: Run, jobs: list[Job]
) -> Iterator[tuple[int, pd.DataFrame]]:
    with connect(address) as client:
        from distributed import as_completed

        # An argument travels once, however many runs share it. It goes as a task, because Dask
        # can rerun a dead worker's tasks, but cannot recover what was scattered to it.
        values = {id(value): value for job in jobs for value in job.arguments.values()}
        sent = {key: client.submit(pickle.loads, pickle.dumps(v)) for key, v in values.items()}
        futures = [
            client.submit(
                _compute_remotely,
                index,
                function,
                {name: sent[id(value)] for name, value in job.arguments.items()},
                job.sources,
                pure=False,
            )
            for index, job in enumerate(jobs)
        ]
        for future, result in as_completed(futures, with_results=True, loop=client.loop):
            if future.cancelled():  # Dask raises a run's own error, but returns this one
                raise ConnectionError(
                    f"The Dask scheduler at {address} stopped or restarted. Finished runs are "
                    "saved; the same command resumes."
                )
            yield result


def _compute_remotely(
    index: int, function: Run, arguments: dict[str, Any], sources: dict[str, str]
) -> tuple[int, pd.DataFrame]:
    if any(hash_source(module) != digest for module, digest in sources.items()):
        raise RuntimeError("A Dask worker has another version of aoemf. Update it and restart it.")
    threadpool_limits(1)  # permanent: the end of one thread's run must not lift another's limit
    return _compute(index, function, arguments)
