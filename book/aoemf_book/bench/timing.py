"""Wall-clock time and peak memory, measured in a user's default environment."""

import os
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any, TypeVar
from unittest.mock import patch

Result = TypeVar("Result")


def measure_seconds(function: Callable[..., object], *arguments: Any, **keywords: Any) -> float:
    start = time.perf_counter()
    function(*arguments, **keywords)
    return time.perf_counter() - start


def get_peak_gigabytes() -> float:
    """Return this process's maximum resident set size so far."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e9 if sys.platform == "darwin" else peak * 1024 / 1e9


def run_isolated(function: Callable[..., Result], *arguments: Any) -> Result:
    """Call ``function`` in a new process, without any variable that limits threads."""
    environment = {k: v for k, v in os.environ.items() if not k.endswith("_NUM_THREADS")}
    with (
        patch.dict(os.environ, environment, clear=True),
        ProcessPoolExecutor(1, get_context("spawn")) as pool,
    ):
        return pool.submit(function, *arguments).result()
