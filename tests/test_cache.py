"""Cached runs: reuse, invalidation, committed runs and summaries."""

import json
import sys
from dataclasses import dataclass, field, make_dataclass, replace
from functools import partial
from importlib import import_module
from itertools import pairwise
from types import SimpleNamespace
from uuid import uuid4

import numpy as np
import pandas as pd
import pytest

from aoemf._paper_config import CONFIG
from aoemf.experiments import _digests, _paths, _probes, _references, _workers, cache
from aoemf.experiments._description import Description
from aoemf.experiments.cache import MissingRunsError, cached_map, compute_keys
from aoemf.experiments.runs import Arm, run, simulate
from aoemf.methods import method_named, paper
from aoemf.surrogates import ridge
from aoemf_book import staleness, summaries
from aoemf_book.problems.arms import Arms
from aoemf_book.problems.segments import Segments
from aoemf_book.tooling import results

SETTINGS = {"cell_sizes": [50], "budget": 200}
ARMS, SEGMENTS = Arms(0, 4), Segments(0, 20, 10)


def run_seeds(seeds, config=ARMS, method="random", **settings):
    return run([Arm("series", config, method, seeds, SETTINGS | settings)])


@pytest.fixture
def computed_seeds(monkeypatch):
    seeds, compute = [], _workers._compute

    def record_seed(index, function, arguments):
        seeds.append(arguments["seed"])
        return compute(index, function, arguments)

    monkeypatch.setattr(_workers, "_compute", record_seed)
    return seeds


@pytest.fixture
def edit(monkeypatch):
    """Sets an attribute, and changes the stamp as an edit to the source would."""

    def set_attribute(*arguments):
        monkeypatch.setattr(*arguments)
        monkeypatch.setattr(_references, "compute_stamp", partial(str, uuid4()))

    return set_attribute


@pytest.fixture
def commit(tmp_path, monkeypatch):
    """Commits the runs requested so far, and empties the local cache as a fresh clone would."""
    monkeypatch.setenv("AOEMF_USED", str(tmp_path / "used"))
    monkeypatch.setattr(staleness, "_stale_results", {})

    def commit_runs():
        results.commit_runs("page", tmp_path / "used")
        monkeypatch.setenv("AOEMF_CACHE", str(tmp_path / uuid4().hex))

    yield commit_runs
    cache.stale_components.clear()


def compute_labelled_keys():
    cases = {
        "random": (ARMS, "random", {}),
        "bo": (ARMS, "bo", {}),
        "aoe-mf-pm, ridge": (ARMS, "aoe-mf-pm", {"surrogate": ridge.Ridge()}),
        "random, segments": (SEGMENTS, "random", {}),
    }
    calls = [
        {"world": config, "method": method_named(name), "seed": 0, "settings": settings}
        for config, name, settings in cases.values()
    ]
    return dict(zip(cases, (key for key, _ in compute_keys(simulate, calls)), strict=True))


def list_changed(old_keys):
    return [label for label, key in compute_labelled_keys().items() if key != old_keys[label]]


def evaluate_negated(acquisition, *arguments):
    return 1 - acquisition(*arguments)


def negate_acquisition(name):
    method = method_named(name)
    return paper.METHODS | {name: replace(method, gain=partial(evaluate_negated, method.gain))}


def test_cached_map_reuses_runs_only_with_equal_arguments(computed_seeds):
    first = run_seeds(range(2))
    pd.testing.assert_frame_equal(run_seeds(range(3)).head(len(first)), first)
    run_seeds([0], budget=100)
    run_seeds([1], Arms(0, 4, rate=0.5))
    assert computed_seeds == [0, 1, 2, 0, 1]


def test_cached_map_resumes_after_interrupt(computed_seeds, monkeypatch):
    compute = _workers._compute

    def raise_interrupt(index, function, arguments):
        if arguments["seed"] == 2:
            raise KeyboardInterrupt
        return compute(index, function, arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(_workers, "_compute", raise_interrupt)
        run_seeds(range(4))
    run_seeds(range(4))
    assert computed_seeds == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "corrupt", [lambda b: b[:-9], lambda b: b"", lambda b: b[:99] + b"?!" + b[101:]]
)
def test_cached_map_recomputes_corrupt_files(computed_seeds, corrupt):
    first = run_seeds([0])
    for path in _paths.get_cache_directory().glob("*/**/*.*"):
        path.write_bytes(corrupt(path.read_bytes()) if path.suffix == ".gz" else b"{")
    pd.testing.assert_frame_equal(run_seeds([0]), first)
    assert computed_seeds == [0, 0]


def test_result_is_independent_of_worker_count(tmp_path, monkeypatch):
    sequential = run_seeds(range(2), SEGMENTS, "stacked", budget=150)
    monkeypatch.setenv("AOEMF_WORKERS", "2")
    monkeypatch.setenv("AOEMF_CACHE", str(tmp_path / "fresh"))
    parallel = run_seeds(range(2), SEGMENTS, "stacked", budget=150)
    pd.testing.assert_frame_equal(parallel, sequential, check_exact=True)


def test_stamp_skips_reference_runs(monkeypatch):
    keys = compute_labelled_keys()
    monkeypatch.setattr(_probes, "_run_study", lambda *arguments: pytest.fail("probed again"))
    assert list_changed(keys) == []


def test_rounding_level_edit_invalidates_nothing(edit):
    keys, method = compute_labelled_keys(), method_named("bo")
    rewritten = replace(method, gain=lambda *arguments: method.gain(*arguments) * (1 + 1e-6))
    edit(paper, "METHODS", paper.METHODS | {"bo": rewritten})
    assert list_changed(keys) == []


def test_changed_formula_invalidates_only_its_method(edit):
    keys = compute_labelled_keys()
    edit(paper, "METHODS", negate_acquisition("bo"))
    assert list_changed(keys) == ["bo"]


def test_changed_surrogate_hyperparameter_invalidates_only_its_runs(edit):
    keys = compute_labelled_keys()
    edit(ridge, "PRIOR_VARIANCES", ridge.PRIOR_VARIANCES * 1.5)
    assert list_changed(keys) == ["aoe-mf-pm, ridge"]


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("max_iterations", 500, ["bo", "aoe-mf-pm, ridge"]),  # no short run reaches this cap
        ("representer_count", 25, ["aoe-mf-pm, ridge"]),
    ],
)
def test_changed_paper_hyperparameter_invalidates_readers(edit, monkeypatch, name, value, expected):
    keys = compute_labelled_keys()
    monkeypatch.setitem(vars(CONFIG), name, value)  # the dataclass is frozen
    edit(paper, "METHODS", paper.METHODS)
    assert list_changed(keys) == expected


def test_changed_problem_invalidates_only_its_runs(edit):
    keys, problem = compute_labelled_keys(), Segments(1, 20, 10).problem()
    edit(Segments, "problem", lambda self: problem)
    assert list_changed(keys) == ["random, segments"]


@dataclass(frozen=True)
class Hyperparameters:
    unused_in_short_runs: float


def test_reference_holds_hyperparameters_that_short_runs_miss(monkeypatch):
    monkeypatch.setattr(_probes, "_run_study", lambda *arguments: {})
    first, second = (
        _probes.probe_method(SimpleNamespace(config=Hyperparameters(value)), {})
        for value in (1.0, 1.000001)
    )
    assert _references._are_close(first, first) and not _references._are_close(first, second)


def measure_size(value):
    return pd.DataFrame({"size": [len(value.read_bytes() if hasattr(value, "stem") else value)]})


def test_changed_data_file_or_spec_invalidates_only_its_runs(tmp_path):
    data, spec = tmp_path / "table.npz", tmp_path / "spec.yml"
    calls = [{"value": data}, {"value": spec}]
    data.write_bytes(b"1"), spec.write_text("grid: {budget: [1]}")
    history = [compute_keys(measure_size, calls)]
    for path in (data, spec):
        path.write_bytes(path.read_bytes().replace(b"1", b"2"))
        history.append(compute_keys(measure_size, calls))
    changed = [
        [old[0] != new[0] for old, new in zip(*pair, strict=True)] for pair in pairwise(history)
    ]
    assert changed == [[True, False], [False, True]]


def test_large_arrays_are_keyed_by_content():
    arrays = [np.zeros(20_000), np.zeros(20_000), np.eye(1, 20_000, 7)[0]]
    first, equal, other = (k for k, _ in compute_keys(measure_size, [{"value": a} for a in arrays]))
    assert first == equal != other


def test_closures_and_lambdas_are_rejected_and_partials_are_distinct():
    def make_scaled(factor):
        def scale(value):
            return factor * value

        return scale

    for function in (make_scaled(1), make_scaled(2), lambda value: value):
        with pytest.raises(TypeError, match="cannot be part of a cache key"):
            cached_map(measure_size, [{"value": function}])
        with pytest.raises(TypeError, match="cannot be part of a cache key"):
            cached_map(function, [{"value": 1}])
        with pytest.raises(TypeError, match="cannot be part of a cache key"):
            Description().describe(replace(method_named("bo"), gain=function))
    assert len({Description().describe(partial(measure_size, size)) for size in (1, 2)}) == 2


def test_key_ignores_module_and_field_names_and_new_optional_fields():
    def describe(module, fields, *values):
        config = make_dataclass("Config", fields, namespace={"__module__": module})
        config.__module__ = module
        return Description().describe(config(*values))

    expected = describe("aoemf_book.old", ["size", "rate"], 3, 0.5)
    assert describe("aoemf_book.new", ["count", "probability"], 3, 0.5) == expected
    extended = ["size", "rate", ("drift", float, field(default=0.0))]
    assert describe("aoemf_book.old", extended, 3, 0.5) == expected
    assert describe("aoemf_book.old", extended, 3, 0.5, 0.1) != expected


def test_users_problem_is_keyed_on_its_file(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    source = "from dataclasses import dataclass\n@dataclass\nclass Mine:\n    problem = {}\n"
    keys = []
    for body in ["int", "int", "float"]:
        (tmp_path / "my_problem.py").write_text(source.format(body))
        monkeypatch.delitem(sys.modules, "my_problem", raising=False)
        _digests.hash_source.cache_clear()
        keys.append(compute_keys(measure_size, [{"value": import_module("my_problem").Mine()}]))
    assert keys[0][0][0] == keys[1][0][0] != keys[2][0][0]


def test_stale_policies(commit, edit, computed_seeds, monkeypatch):
    committed = run_seeds([0], method="bo", budget=300)
    run_seeds([1])
    commit()
    monkeypatch.setenv("AOEMF_STALE", "raise")
    pd.testing.assert_frame_equal(run_seeds([0], method="bo", budget=300), committed)

    edit(paper, "METHODS", negate_acquisition("bo"))
    run_seeds([1])
    with pytest.raises(MissingRunsError, match=r"^bo$"):
        run_seeds([0], method="bo", budget=300)
    assert staleness.get_stale_notice() == ""

    monkeypatch.setenv("AOEMF_STALE", "keep")
    pd.testing.assert_frame_equal(run_seeds([0], method="bo", budget=300), committed)
    assert "a change to bo." in staleness.get_stale_notice() and computed_seeds == [0, 1]

    monkeypatch.setenv("AOEMF_STALE", "recompute")
    run_seeds([0], method="bo", budget=300)
    assert computed_seeds == [0, 1, 0]


def test_commit_prunes_unused_references(commit):
    def list_references():
        paths = _paths.get_results_directory().glob("references/*")
        return sorted(path.name.partition(".")[0] for path in paths)

    run_seeds([0], method="bo")
    commit()
    assert list_references() == ["Arms", "bo", "simulate"]
    run_seeds([0])
    commit()
    assert list_references() == ["Arms", "random", "simulate"]


def test_absent_data_falls_back_to_committed_reference(commit, edit, monkeypatch):
    committed = run_seeds([0])
    commit()
    edit(Arms, "problem", lambda self: open("absent.npz"))  # noqa: SIM115
    monkeypatch.setenv("AOEMF_STALE", "raise")
    pd.testing.assert_frame_equal(run_seeds([0]), committed)


def test_reproduce_samples_each_method_and_counts_differences(commit, tmp_path):
    def request_runs():
        run_seeds(range(3)), run_seeds(range(2), method="stacked", budget=100)

    request_runs()
    commit()
    request_runs()
    usage = results.collect_usage(tmp_path / "used")
    counts = results.reproduce_runs(usage, 1, seed=0).set_index("method")
    assert counts[["committed", "recomputed", "agree"]].T.to_dict("list") == {
        "random": [3, 1, 1],
        "stacked": [2, 1, 1],
    }
    key, (job, table) = next(iter(usage[simulate].items()))
    usage[simulate][key] = job, table.assign(observed=table["observed"] + 0.01)
    assert results.reproduce_runs(usage, None, seed=0)["agree"].sum() == 4


def test_summary_is_stale_after_changed_method_or_aggregation(commit, edit, monkeypatch):
    options = {"statistic": "mean", "seeds": 2}

    def run_benchmark(part):
        observed = run_seeds(range(options["seeds"]), method="bo")[["observed"]]
        summaries.save_summary(part, observed.agg([options["statistic"]]))

    monkeypatch.setattr(summaries, "RESULTS", _paths.get_results_directory())
    monkeypatch.setattr(summaries, "run_benchmark", run_benchmark)
    run_benchmark("example:case")
    summaries.save_timings("timings", pd.DataFrame({"seconds": [1.0]}))
    commit()
    summary, timings = summaries.list_summaries()
    assert summaries.find_stale_components(summary) == set()
    for name, value in [("statistic", "max"), ("seeds", 3)]:
        with monkeypatch.context() as patch:
            patch.setitem(options, name, value)
            assert summaries.find_stale_components(summary)
    edit(paper, "METHODS", negate_acquisition("bo"))
    assert summaries.find_stale_components(timings) == set()
    assert json.loads(timings.read_text())["commit"]
    assert summaries.load_summary("example")["piece"].tolist() == ["case"]
    assert "a change to bo. To refresh them, run make bench" in staleness.get_stale_notice()
