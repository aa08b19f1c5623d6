import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Event

import pytest
import scipy.linalg  # noqa: F401
from threadpoolctl import threadpool_info, threadpool_limits

from aoemf._threads import limit_blas_threads
from aoemf.methods import method_named
from tests.helpers import make_arms_study, tell_clicks


def get_thread_counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_study_fits_and_scores_with_one_thread_and_restores_the_setting():
    stacked, thread_counts = method_named("stacked"), []

    class RecordingBelief:
        def __init__(self, data):
            self.belief = stacked.belief(data)

        def __getattr__(self, name):
            thread_counts.append(get_thread_counts())
            return getattr(self.belief, name)

    def acquire(data, request):
        thread_counts.append(get_thread_counts())
        return stacked.gain(data, request)

    method = replace(stacked, belief=RecordingBelief, gain=acquire)
    study = make_arms_study(["a", "b"], method=method, control="a", initial_per_size=0)
    tell_clicks(study, "a", 10, 100)
    tell_clicks(study, "b", 90, 100)
    with threadpool_limits(2, "blas"):
        study.ask(), repr(study.recommend()), study.leaderboard(), study.health()
        assert get_thread_counts() == {2}
    assert thread_counts and all(counts == {1} for counts in thread_counts)


def test_overlapping_calls_restore_the_setting():
    has_entered, may_return = Event(), Event()

    @limit_blas_threads()
    def wait_and_fail():
        has_entered.set()
        may_return.wait(10)
        raise RuntimeError

    with threadpool_limits(2, "blas"):
        with pytest.raises(ZeroDivisionError), limit_blas_threads():
            raise ZeroDivisionError
        assert get_thread_counts() == {2}

    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as pool:
        with limit_blas_threads():
            future = pool.submit(wait_and_fail)
            has_entered.wait(10)
        may_return.set()
        with pytest.raises(RuntimeError):
            future.result()
        assert get_thread_counts() == {2}


def test_limit_covers_a_blas_library_that_is_imported_later():
    code = """
import threadpoolctl
from aoemf._threads import limit_blas_threads
with limit_blas_threads():
    import scipy.linalg
    print({p["num_threads"] for p in threadpoolctl.threadpool_info() if p["user_api"] == "blas"})
"""
    environment = os.environ | {"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2"}
    output = subprocess.check_output([sys.executable, "-c", code], text=True, env=environment)
    assert output.strip() == "{1}"
