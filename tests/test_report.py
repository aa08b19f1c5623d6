import re
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
import yaml

import aoemf
from aoemf.__main__ import main
from aoemf.report import render_report, write_report
from aoemf.report._next_trials import _explain_choice
from aoemf.report.sections import rank_candidates
from aoemf_book.paths import BOOK

TAGS = "html head meta title style body div p h2 table tr th td span small b ul li pre"
TAGS += " details summary svg line circle"
ATTRIBUTES = "lang charset name content style class height x1 x2 y1 y2 cx cy r stroke fill"


class Page(HTMLParser):
    """A page's tags, attribute names, visible text and table rows."""

    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.rows, self.text = set(), set(), [], ""
        self._is_in_row = False
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= dict(attributes).keys()
        if tag == "body":
            self.text = ""
        elif tag == "tr":
            self.rows.append([])
            self._is_in_row = True
        elif tag in ("td", "th"):
            self.rows[-1].append("")

    def handle_endtag(self, tag):
        self._is_in_row &= tag != "tr"

    def handle_data(self, text):
        self.text += text.strip("\n")
        if self._is_in_row:
            self.rows[-1][-1] += text

    def get_row(self, label):
        return next(row[1:] for row in self.rows if row[0] == label)


def make_tables(results, names=None):
    """One context; each candidate takes its own action. A result is (name, ones, users, period)."""
    names = names or list(dict.fromkeys(result[0] for result in results))
    trials, logs = [], []
    for trial, (name, ones, users, period) in enumerate(results):
        trials.append(dict(trial=trial, candidate=name, size=users, status="done", period=period))
        feedback = (np.arange(users) < ones).astype(int)
        row = dict(trial=trial, candidate=name, context="all", action=names.index(name))
        logs.append(pd.DataFrame(row | {"feedback": feedback}))
    tables = {
        "candidates": pd.DataFrame({"candidate": names, "depth": range(3, 3 + len(names))}),
        "contexts": pd.DataFrame({"context": ["all"]}),
        "decisions": pd.DataFrame([["all", *range(len(names))]], columns=["context", *names]),
    }
    if results:
        tables |= {"trials": pd.DataFrame(trials).dropna(axis=1), "log": pd.concat(logs)}
    return tables


@pytest.fixture
def run_report(tmp_path):
    def run(tables, period=None, trial_count=None, delimiter=",", **settings):
        (directory := tmp_path / "my study").mkdir(exist_ok=True)
        for name, table in tables.items():
            table.to_csv(directory / f"{name}.csv", index=False, sep=delimiter)
        (directory / "study.yml").write_text(yaml.safe_dump({"cell_sizes": [100]} | settings))
        before = {path: path.read_bytes() for path in directory.iterdir()}
        printed = write_report(directory, tmp_path / "report.html", period, trial_count)
        assert {path: path.read_bytes() for path in directory.iterdir()} == before
        return Page((tmp_path / "report.html").read_text("utf-8")), printed, directory

    return run


def parse_numbers(text):
    return [float(number) for number in re.findall(r"[-+]?\d+\.?\d*", text)]


CLEAR = [("old", 400, 4000, None), ("new", 600, 4000, None)]
WEEKLY = [("old", 100, 1000, "w1"), ("new", 150, 1000, "w1"), ("old", 200, 1000, "w2")]


@pytest.mark.parametrize(
    ("results", "settings", "expected"),
    [
        (CLEAR, {"control": "old"}, "Ship new: it is the best"),
        (CLEAR, {"control": "old", "goal": "minimise"}, "Keep the control, old: no candidate"),
        ([("old", 10, 100, None), ("new", 11, 100, None)], {"control": "old"}, "Continue: "),
        (
            [("old", 10, 100, None), ("new", 11, 100, None)],
            {"control": "old", "budget": 200},
            "Keep the control, old: no further trial fits the budget",
        ),
        ([], {}, "Continue: no trial has results yet."),
    ],
)
def test_report_opens_with_the_decision(run_report, results, settings, expected):
    page, printed, _ = run_report(make_tables(results, ["old", "new"]), **settings)
    assert page.text.startswith(expected) and printed.startswith(expected)


def test_report_gives_the_metric_the_lift_in_per_cent_and_the_settings(run_report):
    page, _, _ = run_report(make_tables(CLEAR), control="old", metric_name="Click rate")
    assert page.get_row("Metric") == ["Click rate (% of users); higher is better"]
    lift, low, high = parse_numbers(page.get_row("Lift over the control")[0])
    assert low < 50 < high and lift == pytest.approx(50, abs=4)  # 15% against 10%
    difference = parse_numbers(page.get_row("Difference from the control")[0])[0]
    assert difference == pytest.approx(5, abs=0.4)
    assert page.get_row("Settings") == ["depth = 4"]
    assert "p_best" not in page.text


def test_metric_with_a_unit_is_not_shown_in_per_cent(run_report):
    settings = {"metric_name": "Errors", "metric_unit": "per user", "goal": "minimise"}
    page, _, _ = run_report(make_tables(CLEAR), control="new", **settings)
    assert page.get_row("Metric") == ["Errors (per user); lower is better"]
    assert parse_numbers(page.get_row("Estimate")[0])[0] == pytest.approx(0.1, abs=0.005)
    assert parse_numbers(page.get_row("Lift over the control")[0])[0] == pytest.approx(-33, abs=3)


@pytest.mark.parametrize("is_barred", [False, True])
def test_leaderboard_marks_the_control_however_low_it_ranks(is_barred):
    tables = make_tables([(f"c{index}", 10 + 30 * index, 500, None) for index in range(15)])
    tables["candidates"]["barred"] = [is_barred] + [False] * 14
    page = Page(render_report(aoemf.Study(**tables, control="c0")))
    assert [row[0] for row in page.rows[-2:]] == ["c3", "c0 (control)"]


def test_report_shows_a_broken_guardrail_and_a_failed_check(run_report):
    tables = make_tables(CLEAR)
    tables["log"]["unsubscribed"] = (
        (tables["log"]["candidate"] == "new") & (tables["log"].index < 200)
    ).astype(int)
    tables["trials"].loc[0, "size"], tables["trials"]["period"] = 5000, "w1"
    page, _, _ = run_report(tables, control="old", guardrails={"unsubscribed": {"max": 0.01}})
    requirement, _, probability = page.get_row("unsubscribed")
    assert (requirement, probability) == ("at most 0.01", ">99%")
    assert page.get_row("new")[3] == "<1%"
    assert "Sample ratio: " in page.text and "4,000 of 5,000" in page.text
    assert page.text.startswith("Continue: ")


@pytest.mark.parametrize("goal", ["maximise", "minimise"])
def test_trend_gives_observed_means_by_period(run_report, goal):
    page, _, _ = run_report(make_tables(WEEKLY), control="old", goal=goal)
    assert page.get_row("w1")[:3] == ["2,000", "10.0%", "15.0%"]
    assert page.get_row("w2")[:3] == ["1,000", "20.0%", "–"]


def test_study_with_periods_asks_for_one_and_prints_no_row(run_report):
    page, printed, _ = run_report(make_tables(WEEKLY), control="old")
    assert "--period" in printed and "--period" in page.text
    assert "pending" not in printed and "pre" not in page.tags


@pytest.mark.parametrize(
    ("trial_count", "budget", "expected_count"),
    [(None, None, 2), (1, None, 1), (3, None, 3), (3, 3200, 2)],
)
def test_printed_rows_fit_the_users_file_and_end_the_page(
    run_report, trial_count, budget, expected_count
):
    tables = make_tables(WEEKLY)
    tables["trials"] = tables["trials"][["trial", "period", "status", "size", "candidate"]]
    page, printed, directory = run_report(
        tables, "w3", trial_count, ";", control="old", budget=budget
    )
    study = aoemf.Study.from_folder(directory)
    expected = [study.ask("w3") for _ in range(expected_count)]
    rows = printed.partition("trials.csv:\n")[2]
    with (directory / "trials.csv").open("a") as file:
        file.write(rows)
    assert aoemf.Study.from_folder(directory).pending == expected
    assert expected[0].candidate == "old" and page.text.endswith(rows.strip())


def test_concurrent_trials_name_the_column_to_add(run_report):
    _, printed, directory = run_report(make_tables(CLEAR), trial_count=2)
    column = re.search(r"Add '(.*)' to the header", printed)[1]
    text = (directory / "trials.csv").read_text().replace("\n", f"{column}\n", 1)
    (directory / "trials.csv").write_text(text + printed.partition("trials.csv:\n")[2])
    assert aoemf.Study.from_folder(directory).trials["concurrent_with"].iloc[-1] == 2


def test_low_ranked_trial_is_explained(run_report):
    results = [("a", 2000, 10_000, None), ("b", 1500, 10_000, None), ("c", 1, 20, None)]
    page, _, _ = run_report(make_tables(results), trial_count=3, initial_per_size=0)
    reasons = {row[0]: row[2] for row in page.rows[-3:]}
    assert reasons["a"].startswith("It leads")
    assert re.match(r"It ranks . of 3, but its metric could be as high as .* for a\.", reasons["c"])
    assert "unlikely to win" in reasons["b"]


def test_trial_that_cannot_win_is_explained_by_its_shared_actions():
    contexts = pd.DataFrame({"weight": [1, 3]}, ["x", "y"])
    decisions = pd.DataFrame({"a": [0, 0], "b": [1, 0], "poor": [1, 1]}, contexts.index)
    study = aoemf.Study(pd.DataFrame(index=decisions.columns), contexts, decisions)
    for name, mean in [("a", 0.5), ("b", 0.49), ("poor", 0.1)]:
        study.tell_totals(study.add_trial(name, 1000), 1000, mean)
    reason = _explain_choice(study, rank_candidates(study.recommend()), "poor")
    assert "25% of its users get an action on which the leaders (a, b) differ" in reason


def test_whole_page_is_self_contained_and_users_text_stays_text(run_report, tmp_path):
    names = ["<script>a()</script>", '"><img src=x>', "007"]
    tables = make_tables([(name, 10 * i, 100, "<i>") for i, name in enumerate(names * 2)])
    tables["candidates"]["<u>"] = "<a href=x>"
    tables["log"]["<s>"] = 0
    settings = {"metric_name": "<em>", "metric_unit": "<q>", "guardrails": {"<s>": {"max": 1}}}
    page, _, _ = run_report(tables, "<br>", control=names[0], **settings)
    assert page.tags <= set(TAGS.split()) and page.attributes <= set(ATTRIBUTES.split())
    assert not re.search(r"url\(|@import|//", (tmp_path / "report.html").read_text("utf-8"))
    for text in [*names, "<i>", "<u> = <a href=x>", "<s>", "<em>", "<q>", "<br>"]:
        assert text in page.text


def test_candidate_named_like_a_formula_is_printed_as_text_and_reads_back(run_report):
    _, printed, directory = run_report(make_tables([], ["=cmd()"]))
    rows = printed.partition("Save this as trials.csv:\n")[2]
    assert ",'=cmd()," in rows
    (directory / "trials.csv").write_text(rows)
    assert [trial.candidate for trial in aoemf.Study.from_folder(directory).pending] == ["=cmd()"]


def test_targeted_report_writes_the_next_allocation(run_report, tmp_path):
    tables = make_tables([("old", 10, 100, None), ("new", 11, 100, None)])
    for trial_id, mode in ((2, "w"), (3, "a")):  # the second round appends to the first's files
        _, printed, directory = run_report(tables, design="targeted")
        expected = aoemf.Study.from_folder(directory).ask().allocation
        path = tmp_path / "next-allocation-my study.csv"
        assert path.name in printed
        assert pd.read_csv(path).to_dict("list") == expected.assign(trial=trial_id).to_dict("list")
        with (directory / "allocations.csv").open(mode) as file:
            file.writelines(path.read_text().splitlines(keepends=True)[mode == "a" :])
        header = "".join(re.findall(r"Add '(.*)' to the header", printed))
        text = (directory / "trials.csv").read_text().replace("\n", f"{header}\n", 1)
        (directory / "trials.csv").write_text(text + printed.partition("trials.csv:\n")[2])
        actual = aoemf.Study.from_folder(directory).pending[-1].allocation
        assert actual.to_dict("list") == expected.to_dict("list")
        tables = {}


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--trials", "0"], "number of trials"), (["--out", "log.csv"], r"\.html")],
)
def test_invalid_option_exits_with_a_message(options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match=message):
        main(["report", str(BOOK / "example"), *options])


def run_module(tmp_path, prelude):
    """Run ``python -m aoemf.report`` on the example after the statements in ``prelude``."""
    code = f"import runpy, sys\n{prelude}\nrunpy.run_module('aoemf.report', run_name='__main__')"
    command = [sys.executable, "-c", code, BOOK / "example", "--period", "week-4"]
    return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)


def test_report_needs_no_extra_and_nothing_of_the_book(tmp_path):
    blocked = ["aoemf_book", "IPython", "papermill", "matplotlib", "tqdm", "GPy"]
    process = run_module(tmp_path, f"sys.modules.update(dict.fromkeys({blocked}))")
    assert process.returncode == 0, process.stderr
    assert "popular-2 (control)" in (tmp_path / "report-example.html").read_text("utf-8")


def test_interrupt_during_the_first_import_prints_one_line(tmp_path):
    hook = "lambda event, args: event == 'import' and args[0] == 'numpy' and raise_signal(SIGINT)"
    process = run_module(
        tmp_path,
        f"from signal import *; signal(SIGINT, default_int_handler); sys.addaudithook({hook})",
    )
    assert (process.returncode, process.stderr) == (130, "Interrupted.\n")
    assert not list(tmp_path.iterdir())
