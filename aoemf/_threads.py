"""Limits BLAS to one thread while the library fits or scores.

numpy and scipy each load a BLAS thread pool. On a study's small matrices the two pools contend,
and a decision takes several times as long as with one thread.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock

from threadpoolctl import ThreadpoolController

_LOCK = Lock()


@cache
def _get_controller() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  # a controller sees only the libraries already loaded

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Use as a decorator or a context manager. It restores the caller's thread counts.

    A pool that already has one thread is left alone. So with nested or concurrent calls, only the
    call that changed a process-wide setting restores it.
    """
    controller, limiter = _get_controller(), ExitStack()
    with _LOCK:
        paths = [pool.filepath for pool in controller.lib_controllers if pool.num_threads != 1]
        if paths:
            limiter.enter_context(controller.select(filepath=paths).limit(limits=1))
    try:
        yield
    finally:
        with _LOCK:
            limiter.close()
