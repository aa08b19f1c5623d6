"""Time and memory of the make targets, each on a fresh clone. ``PART=commands:test`` runs one."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from tempfile import TemporaryDirectory

import pandas as pd
import psutil

from aoemf_book.paths import ROOT
from aoemf_book.summaries import save_timings

TARGETS = {
    "book": ["book"],
    "quick": ["book", "PROFILE=quick"],
    "reproduce": ["reproduce", "SAMPLE=3"],
    "test": ["test"],
}


def measure_target(target: list[str]) -> dict[str, object]:
    with TemporaryDirectory() as clone:
        subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
        already_installed = ["--assume-old=install", f"ENV={sys.prefix}"]
        environment = {
            name: value
            for name, value in os.environ.items()
            if not (name.startswith("AOEMF_") or name.endswith("_NUM_THREADS"))
        } | {"PYTHONPATH": f"{clone}{os.pathsep}{clone}/book"}
        start, peak = time.perf_counter(), 0
        make = psutil.Popen(["make", *already_installed, *target], cwd=clone, env=environment)
        while make.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max([peak, *(p.memory_info().rss for p in make.children(recursive=True))])
            time.sleep(0.5)
        minutes, command = (time.perf_counter() - start) / 60, " ".join(["make", *target])
    if make.returncode:
        raise SystemExit(f"`{command}` failed on the fresh clone.")
    return {"command": command, "minutes": minutes, "peak GB": peak / 1e9}


def main(*names: str) -> None:
    if unknown := set(names) - set(TARGETS):
        raise SystemExit(f"Unknown case {unknown.pop()!r}; the cases are {', '.join(TARGETS)}.")
    for name in names or TARGETS:
        save_timings(f"commands:{name}", pd.DataFrame([measure_target(TARGETS[name])]))
