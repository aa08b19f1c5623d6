"""Throughput on one worker and on two, including the start of the processes."""

import os
from unittest.mock import patch

import pandas as pd

from aoemf.experiments._workers import Job, compute_all
from aoemf.experiments.runs import simulate
from aoemf.methods import method_named
from aoemf.surrogates.sparse_gp import SparseGP
from aoemf_book.bench.timing import measure_seconds
from aoemf_book.problems.contextual_bandit import ContextualBandit
from aoemf_book.summaries import save_timings

RUN_COUNT = 50  # one series of Figure 1


def main() -> None:
    call = {"world": ContextualBandit(0), "method": method_named("aoe-mf-pm")}
    call["settings"] = {"cell_sizes": [200], "budget": 6000, "surrogate": SparseGP()}
    jobs, rows = [Job(call | {"seed": seed}, {}) for seed in range(RUN_COUNT)], []
    for worker_count in (1, 2):
        with patch.dict(os.environ, AOEMF_WORKERS=str(worker_count), AOEMF_SCHEDULER=""):
            seconds = measure_seconds(list, compute_all(simulate, jobs))
        rows.append({"workers": worker_count, "runs": RUN_COUNT, "seconds": seconds})
    save_timings("workers", pd.DataFrame(rows))
