"""A real Dask scheduler and two workers, on loopback."""

import json
import os
import subprocess
import sys
import time

import pandas as pd
import pytest

from aoemf.experiments import _workers as workers
from aoemf.experiments import cache
from aoemf.experiments.runs import Arm, run
from aoemf_book.problems.segments import Segments

ARMS = [Arm("a", Segments(0, 30, 10), "stacked", range(10), {"cell_sizes": [50], "budget": 150})]


@pytest.fixture
def cluster(tmp_path):
    """The address and the processes, which have their own working directory and cache."""
    (worker_directory := tmp_path / "worker_directory").mkdir()
    environment = os.environ | {"AOEMF_CACHE": str(worker_directory / "cache")}
    scheduler_file, processes = tmp_path / "scheduler.json", []

    def start_dask(*arguments):
        loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *arguments, *loopback, "--scheduler-file"]
        processes.append(
            subprocess.Popen([*command, scheduler_file], cwd=worker_directory, env=environment)
        )

    try:
        start_dask("scheduler", "--port", "0")
        for _ in range(2):
            start_dask("worker", "--nthreads", "1", "--no-nanny")
        while not (scheduler_file.exists() and scheduler_file.read_text().endswith("}")):
            assert processes[0].poll() is None
            time.sleep(0.1)
        address = json.loads(scheduler_file.read_text())["address"]
        with workers.connect(address) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, processes
        assert not (worker_directory / "cache").exists()
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_cluster_matches_local_results_despite_killed_worker(cluster, tmp_path, monkeypatch):
    local, (address, (scheduler, killed_worker, survivor)) = run(ARMS), cluster
    written, write = [], cache.write_runs

    def write_and_kill(runs, path):
        write(runs, path)
        written.append(path)
        if len(written) == 3:
            killed_worker.kill()

    monkeypatch.setattr(cache, "write_runs", write_and_kill)
    monkeypatch.setattr(workers, "get_worker_count", lambda: pytest.fail("a run stayed local"))
    monkeypatch.setenv("AOEMF_SCHEDULER", address)
    monkeypatch.setenv("AOEMF_CACHE", str(tmp_path / "fresh"))
    pd.testing.assert_frame_equal(run(ARMS), local, check_exact=True)
    assert len(written) == 10 and killed_worker.wait(10) < 0 and survivor.poll() is None

    monkeypatch.setenv("AOEMF_CACHE", str(tmp_path / "edited"))
    with monkeypatch.context() as edit, pytest.raises(RuntimeError, match="another version"):
        edit.setattr(cache, "hash_source", lambda module: "edited on the client")
        run(ARMS)

    killed_worker, written = scheduler, []
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 2)
    with pytest.raises(ConnectionError, match="Finished runs are saved"):
        run(ARMS)
    assert 3 <= len(list((tmp_path / "edited").rglob("*.gz"))) < 10
