import math
import os
import signal
import subprocess
import sys
import time

import nbformat
import pandas as pd
import pytest
import yaml

from aoemf.experiments.records import RESULTS, recorded
from aoemf.sweep._runner import run_sweep
from aoemf.sweep._spec import read_spec
from aoemf.sweep._summary import plot_summary, summarize_results
from aoemf_book.paths import BOOK

NOTEBOOK = """# %% tags=["parameters"]
size: int = 10
sizes: list[int] = [1]
directory: str = "."

# %%
from aoemf.experiments.parameters import check_parameters

check_parameters(globals())

import sys
import time
from pathlib import Path

import pandas as pd

from aoemf.experiments.records import record_results

with Path(directory, "started").open("a") as file:
    file.write(f"{size} ")
while Path(directory, f"hold-{size}").exists():
    time.sleep(0.1)
if size < 0:
    sys.exit(0)
record_results(pd.DataFrame({"line": "a", "seed": [0, 1], "ratio": 100 // size}))
"""

# Starts with a byte-order mark. Its results are labelled with the values that it received.
UNUSUAL_NOTEBOOK = """\ufeff# %%
from typing import Literal

from sweep_helper import Shape

Mode = Literal["yes", "no"]
open("executed", "w").close()

# %% tags=["parameters"]
# %precision 3
version: str = ""
shape: Shape = (0, 0)
limit: int | Literal["auto"] = 0
mode: Mode = "yes"
table_seed: int | None = None  # None: the default

# %%
import pandas as pd

from aoemf.experiments.parameters import check_parameters
from aoemf.experiments.records import record_results

injected = repr((version, shape, limit, mode, table_seed))
check_parameters(globals())
assert injected == repr((version, shape, limit, mode, table_seed))
metrics = {"infinite": float("-inf"), "tiny": 1.2345678901234567e-12}
record_results(pd.DataFrame([{"line": injected, "seed": 0} | metrics]))
"""


@pytest.fixture
def write_spec(tmp_path):
    def write(notebook=NOTEBOOK, **grid):
        (tmp_path / "page.py").write_text(notebook)
        keys = {"notebook": "page.py", "grid": grid, "parameters": {"directory": str(tmp_path)}}
        (tmp_path / "spec.yml").write_text(yaml.safe_dump(keys))
        return tmp_path / "spec.yml"

    return write


def start_sweep(path, *options):
    command = [sys.executable, "-m", "aoemf.sweep", path, *options]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)


def test_point_that_raises_or_records_nothing_fails_and_loses_no_other(write_spec, tmp_path):
    with pytest.raises(ValueError, match="2 of 3 points failed") as error:
        run_sweep(write_spec(size=[0, -1, 20]))
    error.match("size=0: .*ZeroDivisionError")
    error.match("size=-1: it ended without recording a result")
    output_directory = tmp_path / "spec-results"
    results = pd.read_parquet(output_directory / "results.parquet").drop(columns="notebook")
    assert results.to_numpy().tolist() == [[20, "a", seed, "ratio", 5] for seed in (0, 1)]
    assert len(list(output_directory.glob("notebooks/*.ipynb"))) == 3
    assert (output_directory / "summary.png").exists()


def test_killed_sweep_resumes_after_its_finished_points(write_spec, tmp_path):
    path, started, hold = write_spec(size=[10, 20]), tmp_path / "started", tmp_path / "hold-20"
    hold.touch()
    started.touch()
    process = start_sweep(path)
    while "20" not in started.read_text():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.1)
    os.killpg(process.pid, signal.SIGKILL)
    hold.unlink()
    assert run_sweep(path)["value"].tolist() == [10, 10, 5, 5]
    assert started.read_text().split() == ["10", "20", "20"]
    assert not (tmp_path / "spec-results" / ".finished").exists()


def test_concurrent_sweeps_share_a_cache(write_spec, tmp_path):
    run = """from aoemf.experiments.cache import cached_map
from sweep_runs import simulate
record_results(cached_map(simulate, [{"seed": 0}, {"seed": 1}]))
"""
    (tmp_path / "sweep_runs.py").write_text(
        "import pandas\ndef simulate(seed):\n"
        "    return pandas.DataFrame([dict(line='a', seed=seed, value_squared=seed**2)])"
    )
    path = write_spec(NOTEBOOK[: NOTEBOOK.rindex("record_results(")] + run, size=[10])
    directories = [tmp_path / "first", tmp_path / "second"]
    for process in [start_sweep(path, "--out", directory) for directory in directories]:
        message = process.communicate()[1]
        assert process.returncode == 0, message
    for directory in directories:
        assert pd.read_parquet(directory / "results.parquet")["value"].tolist() == [0, 1]
    assert len(list((tmp_path / "cache").rglob("*.parquet.gz"))) == 2


@pytest.fixture(scope="module")
def unusual_sweep(tmp_path_factory):
    """One sweep for several tests, since each point starts a kernel."""
    directory, cwd = tmp_path_factory.mktemp("notebook"), tmp_path_factory.mktemp("cwd")
    (directory / "page.py").write_text(UNUSUAL_NOTEBOOK, encoding="utf-8")
    (directory / "sweep_helper.py").write_text("Shape = tuple[int, int]")
    (directory / "spec.yml").write_text(
        "notebook: page.py\ngrid: {limit: [5, auto], shape: [[1, 2]], version: [1.10]}\n"
        "parameters: {mode: no, table_seed: 3}"
    )
    command = [sys.executable, "-m", "aoemf", "sweep", directory / "spec.yml", "--out", "out"]
    process = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stderr
    return pd.read_parquet(cwd / "out" / "results.parquet"), process.stderr, directory


def test_notebook_receives_text_tuples_and_mixed_types_as_written(unusual_sweep):
    results = unusual_sweep[0].drop_duplicates("line")
    assert results[["limit", "shape", "version", "line"]].to_numpy().tolist() == [
        ["5", "[1, 2]", "1.10", "('1.10', (1, 2), 5, 'no', 3)"],
        ["auto", "[1, 2]", "1.10", "('1.10', (1, 2), 'auto', 'no', 3)"],
    ]


def test_infinite_and_tiny_metrics_are_stored_exactly(unusual_sweep):
    assert unusual_sweep[0]["value"].tolist() == [-math.inf, 1.2345678901234567e-12] * 2


def test_valid_parameters_give_no_warning(unusual_sweep):
    assert not any(word in unusual_sweep[1].lower() for word in ("unknown", "unable", "warning"))


def test_validation_runs_only_the_statements_that_annotations_need(unusual_sweep, monkeypatch):
    monkeypatch.chdir(directory := unusual_sweep[2])
    assert read_spec(directory / "spec.yml").grid["shape"] == [(1, 2)]
    assert not (directory / "executed").exists()


def test_every_invalid_value_is_named_before_anything_runs(write_spec, tmp_path):
    with pytest.raises(ValueError) as error:
        run_sweep(write_spec(size=[10, "many", 10], szies=[[1]], directory=["x"]))
    for expected in ["'many'", "twice", "Did you mean: sizes", "in both"]:
        error.match(expected)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["page.py", "spec.yml"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("# %%\n", '# %% tags=["parameters"]\nsize = 1\n\n# %%\n', "one cell tagged .*, not 2"),
        (' tags=["parameters"]', "", "one cell tagged .*, not 0"),
        ("import sys\n", "size = 1\n", "`size = 1` would ignore"),
        ("[1]\n", "[2 * size]\n", r"\[2 \* size\]` would ignore"),
        ("size: int", "size: Missing", "NameError.*Missing"),
        ("record_results(", "print(", "never calls record_results"),
    ],
)
def test_notebook_that_would_mislabel_a_point_is_rejected(write_spec, old, new, message):
    with pytest.raises(ValueError, match=message):
        read_spec(write_spec(NOTEBOOK.replace(old, new), size=[5]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "'notebook': Field required"),
        ("notebook: gone.py\ngrid: {size: [1]}", "no notebook gone.py"),
        ("notebook: page.py\ngrid: {size: [1], size: [2]}", "'size' .* twice"),
        ("notebook: page.py\ngrid: {size: [1]}\nparamters: {}", "'paramters': Extra"),
        ("notebook: page.py\ngrid: {size: 5}", "'grid.size': .* list"),
        ("notebook: page.py\ngrid: {size: []}", "'grid.size': .* at least 1"),
        ("notebook: page.py\ngrid: {size: [1,000]}", "must be int, not '000'"),
        (
            f"notebook: page.py\ngrid: {{size: {[*range(101)]}, directory: {[*range(100)]}}}",
            "limit",
        ),
    ],
    ids=lambda text: text[-25:],
)
def test_invalid_spec_is_rejected(write_spec, text, message):
    (path := write_spec()).write_text(text)
    with pytest.raises(ValueError, match=message):
        read_spec(path)


def test_spec_accepts_a_cell_magic_exponents_and_empty_parameters(write_spec):
    path = write_spec(NOTEBOOK.replace("size: int", "# %%time\nsize: int"))
    path.write_text("notebook: page.py\ngrid: {size: [1e3], sizes: [[2e0], '[3]']}\nparameters:")
    assert read_spec(path).grid == {"size": [1000], "sizes": [[2], [3]]}


@pytest.mark.parametrize("name", ["bias", "overhead"])
def test_shipped_spec_is_valid(name):
    assert len(read_spec(BOOK / "sweeps" / f"{name}.yml").points) > 1


def test_results_recorded_as_json_numbers_still_open():
    payload = {"columns": ["line", "seed", "metric", "value"], "data": [["a", 0, "gap", 0.5]]}
    output = nbformat.v4.new_output("display_data", metadata={"aoemf": {RESULTS: payload}})
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(outputs=[output])])
    assert recorded(notebook, RESULTS).to_numpy().tolist() == payload["data"]


def test_summary_averages_over_seeds_and_draws_names_as_text(tmp_path):
    rows = [(x, y, "$a_$", s, "$m_$", x + s) for x in (1, 2) for y in "pq" for s in range(5)]
    results = pd.DataFrame(rows, columns=["x", "y", "line", "seed", "metric", "value"])
    summary = summarize_results(results, ["x", "y"])
    assert summary["mean"].tolist() == [3, 3, 4, 4]
    figure = plot_summary(summary)
    figure.savefig(tmp_path / "summary.png")  # as maths, these names would fail to parse
    assert [text.get_text() for text in figure.legends[0].texts] == ["$a_$, y=p", "$a_$, y=q"]
