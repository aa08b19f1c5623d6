"""Reading a study's directory: formats, layouts, file names and study.yml."""

import bz2
import gzip
import io
import os
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import aoemf
from aoemf._io import csv_file, table_file
from aoemf._io.directory import read_csv_layout, read_study_directory
from tests.helpers import get_tables, make_small_problem, run_steps

RELEASE_STUDY = Path(__file__).with_name("fixtures") / "release_study"
NAMES = ["007", "NA", "<script>", "$x_$", "b,é"]


@pytest.fixture(scope="module")
def tables():
    rng = np.random.default_rng(0)
    candidates = pd.DataFrame(
        {
            "rate": [1e-4, 0.001, 0.125, 1.5, np.nan],
            "kind": list("xyxyx"),
            "tuned": [True, False] * 2 + [True],
        },
        pd.Index(NAMES, name="candidate"),
    )
    contexts = pd.DataFrame({"weight": [1.5, 2, 1], "age": [20, 41.5, 60]}, ["01", "1", "NULL"])
    decisions = pd.DataFrame(rng.choice(["07", "7"], (3, 5)), contexts.index, NAMES)
    study = aoemf.Study(candidates, contexts, decisions, [30])
    for name in NAMES[:4]:
        context = rng.choice(contexts.index, 30)
        events = {"context": context, "action": decisions.loc[context, name].to_numpy()}
        study.tell(
            study.add_trial(name, 30), pd.DataFrame(events).assign(feedback=rng.random(30).round(3))
        )
    study.tell_totals(study.add_trial(NAMES[4], 1000), 1000, 0.425, 0.01)
    return {
        "candidates": candidates,
        "contexts": contexts.rename_axis("context"),
        "decisions": decisions.rename_axis("context"),
        "trials": study.trials,
        "log": study.log,
    }


@pytest.fixture(scope="module")
def expected(tables):
    return aoemf.Study(**tables).leaderboard()


def save_csv(directory, tables, edit=lambda text: text, encoding="utf-8", **options):
    directory.mkdir(exist_ok=True)
    for name, table in tables.items():
        text = table.to_csv(index=name != "log", lineterminator="\n", **options)
        (directory / f"{name}.csv").write_bytes(edit(text).encode(encoding))
    return directory


def assert_leaderboard(directory, expected):
    pd.testing.assert_frame_equal(aoemf.Study.from_folder(directory).leaderboard(), expected)


def capitalize_header(text):
    header, rest = text.split("\n", 1)
    return f"{header.upper()}\n{rest}"


STYLES = {
    "clean": {},
    "excel": {"edit": lambda t: "\ufeff" + t.replace("True", "TRUE").replace("\n", ",,\r\n")},
    "utf-16": {"sep": "\t", "encoding": "utf-16"},
    "windows-1252": {"sep": ";", "decimal": ",", "encoding": "cp1252"},
    "quoted": {"quoting": 1},
    "spaces": {"quoting": 1, "edit": lambda t: t.replace('","', '", "')},
    "capitals": {"edit": capitalize_header},
    "empty rows": {"edit": lambda t: "\n" + t.replace("\n", "\n\n,,\n", 2)},
    "title": {"edit": lambda t: "Export, week 3\n\n" + t},
    "padded title": {"sep": ";", "decimal": ",", "edit": lambda t: "sep=;\nExport;;;\n" + t},
    "unnamed ids": {"index_label": ""},
    "other id header": {"index_label": "Model ID"},
}


@pytest.mark.parametrize("style", STYLES)
def test_csv_dialects_match_dataframes(tables, expected, tmp_path, style):
    assert_leaderboard(save_csv(tmp_path, tables, **STYLES[style]), expected)


@pytest.mark.parametrize(
    "suffix", [".csv.gz", ".CSV.BZ2", ".csv.zip", ".csv.xz", ".tsv", ".snappy.parquet", ".xlsx"]
)
def test_log_is_read_in_each_format(tables, expected, tmp_path, suffix):
    save_csv(tmp_path, {name: table for name, table in tables.items() if name != "log"})
    log, path = tables["log"], tmp_path / f"log{suffix}"
    if suffix == ".xlsx":
        with pd.ExcelWriter(path) as writer:
            pd.DataFrame([["Notes on the export"]]).to_excel(writer, sheet_name="Read me")
            log.to_excel(writer, sheet_name="Data", index=False, startrow=2, startcol=1)
    elif suffix.endswith("parquet"):
        log.to_parquet(path)
    else:
        log.to_csv(path, index=False, sep="\t" if suffix == ".tsv" else ",")
    assert_leaderboard(tmp_path, expected)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_settings_are_read_as_text_in_each_encoding(tables, tmp_path, encoding):
    text = "# Café\nControl: 007\nbudget: 1e4\ncell sizes: [30]\nredeploy: no\nseed:\n"
    (save_csv(tmp_path, tables) / "study.yml").write_text(text, encoding)
    actual = aoemf.Study.from_folder(tmp_path, overhead=5)
    direct = aoemf.Study(**tables, cell_sizes=[30], control="007", overhead=5, redeploy=False)
    assert actual.recommend().lift == pytest.approx(direct.recommend().lift)
    assert (actual.budget, actual.overhead, actual.redeploy) == (10_000, 5, False)


@pytest.mark.parametrize("text", ["x\n<b>,$x_$,€5,é", "c\nñ,ÅÄÖ,ß", "k\nМосква,1", "id\nÉ", "北京"])
def test_short_utf8_text_is_not_mistaken_for_another_encoding(text):
    assert csv_file.decode_text(text.encode()) == text


def test_windows_1252_is_detected_after_many_ascii_rows():
    text = "context,action\n" + "a,b\n" * 200_000 + "café,b\n"
    assert csv_file.decode_text(text.encode("cp1252")) == text


@pytest.mark.parametrize("word", ["NA", "NULL", "nan"])
def test_missing_word_is_no_trial_and_no_period(tables, tmp_path, word):
    historical = tables["log"][["context", "action", "feedback"]]
    log = pd.concat([historical, tables["log"].assign(period=[1, np.nan] * 60)], ignore_index=True)
    changed = tables | {"log": log.convert_dtypes(), "trials": tables["trials"].assign(period=1)}
    save_csv(tmp_path, changed, na_rep=word)
    assert_leaderboard(tmp_path, aoemf.Study(**changed).leaderboard())


def test_ragged_rows_keep_their_order_and_line_numbers():
    content = b"Title\ncontext,,note\na ,,x\n\n,,\nshort\nb,, y,,\nc,,z\n"
    frame = csv_file.parse_csv(content, csv_file.detect_layout(content, ["context"]))
    assert frame.fillna("").to_dict("split") == {
        "index": [3, 6, 7, 8],
        "columns": ["context", "note"],
        "data": [["a", "x"], ["short", ""], ["b", "y"], ["c", "z"]],
    }


def write_parquet(path, table, layout, id_name="model_id"):
    """Save a table that is indexed by its ids, with the ids stored in the given way."""
    flat = table.rename_axis(id_name).reset_index()
    if layout == "no metadata":
        parquet.write_table(pa.table({str(name): flat[name] for name in flat}), path)
    elif layout == "no index":
        flat.rename(columns=str).to_parquet(path, index=False)
    else:
        frame = {
            "standard index": table,
            "unnamed index": table.rename_axis(None),
            "named index": table.rename_axis(id_name),
            "index and column": flat.set_index(id_name, drop=False),
            "range index": flat,
            "shuffled index": flat.set_axis(np.roll(np.arange(len(flat)), 1)),
        }[layout]
        frame.rename(columns=str).to_parquet(path)


PARQUET_LAYOUTS = [
    "no metadata",
    "no index",
    "standard index",
    "unnamed index",
    "named index",
    "index and column",
    "range index",
    "shuffled index",
]


@pytest.mark.parametrize("layout", PARQUET_LAYOUTS)
@pytest.mark.parametrize("ids", [[2, 0, 1], [2**60 + 2, 2**60, 2**60 + 1]])
def test_parquet_ids_survive_each_index_layout(tmp_path, layout, ids):
    candidates = pd.DataFrame({"barred": [True, False, False]}, pd.Index(ids, name="candidate"))
    contexts = pd.DataFrame({"weight": [3.0, 1.0]}, pd.Index([1, 0], name="context"))
    decisions = pd.DataFrame([[5, 6, 7], [8, 6, 7]], contexts.index, ids)
    for name, table in {
        "candidates": candidates,
        "contexts": contexts,
        "decisions": decisions,
    }.items():
        write_parquet(tmp_path / f"{name}.parquet", table, layout)
    log = {"trial": [None, 2**60 + 1], "candidate": [None, ids[2]], "context": [1, 1]}
    log |= {"action": [5, 7], "feedback": [1, 0]}
    parquet.write_table(pa.table(log), tmp_path / "log.parquet")
    study = aoemf.Study.from_folder(tmp_path)
    space = study.data.space
    assert space.candidates.index[space.is_excluded].tolist() == ids[:1]
    assert space.weights.tolist() == [0.25, 0.75]
    assert space.actions[space.policies.get_action_probabilities(2).argmax(1)].tolist() == [8, 5]
    assert study.trials["candidate"].to_dict() == {2**60 + 1: ids[2]}


def save_in_random_format(directory, name, table, rng):
    """Save a table in a random format, index layout, order and spelling of its values."""
    has_ids = name not in ("log", "decisions") or table.index.name == "context"
    if name in ("candidates", "contexts", "decisions"):
        table = table.sample(frac=1, random_state=rng)
    table = table.sample(frac=1, axis=1, random_state=rng)
    respellings = {
        "action": [str.upper, " {} ".format],
        "ranker": [str.title],
        "barred": [int, {True: "yes", False: "no"}.get],
        "feedback": [float, bool, {1: "Yes", 0: "no"}.get],
        "period": [pd.Timestamp, lambda day: f"{pd.Timestamp(day):%d %B %Y}"],
        "context": [float, "{}.0".format],
    }
    for column in sorted(
        respellings.keys() & set(table) - ({"action"} if name != "log" else set())
    ):
        if rng.random() < 0.6:
            table[column] = table[column].map(rng.choice(respellings[column]))
    if rng.random() < 0.5:
        table = table.rename(columns=lambda header: str(header).replace("_", " ").title())
    suffix = rng.choice([".csv", ".tsv", ".csv.gz", ".xlsx", ".parquet", ".snappy.parquet"])
    path, label = directory / f"{name}{suffix}", rng.choice([table.index.name, "", "Some ID"])
    options = {"index": has_ids or rng.random() < 0.5, "index_label": label if has_ids else ""}
    if suffix.endswith("parquet") and has_ids:
        write_parquet(path, table, rng.choice(PARQUET_LAYOUTS))
    elif suffix.endswith("parquet"):
        indexed = table.set_index(list(table)[: rng.integers(3)] or table.index)
        indexed.to_parquet(path)
    elif suffix == ".xlsx":
        table.to_excel(path, startrow=int(rng.integers(3)), **options)
    else:
        delimiter = "\t" if suffix == ".tsv" else rng.choice(list(",;|"))
        options |= {"sep": delimiter, "decimal": "," if delimiter == ";" else "."}
        options["encoding"] = rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
        table.to_csv(path, na_rep=rng.choice(["", "NA", "NULL"]), **options)


@pytest.fixture(scope="module")
def reference_tables():
    rng = np.random.default_rng(1)
    candidates = pd.DataFrame(
        {
            "learning_rate": [0.1, 0.01, 0.001, 0.1, 0.01],
            "ranker": ["fresh", "fresh", "café", "café", "top"],
            "barred": [False, True, False, False, False],
        },
        pd.Index([3, 0, 4, 1, 2], name="candidate"),
    )
    contexts = pd.DataFrame({"weight": [0.5, 2, 1], "age": [20, np.nan, 60.5]})
    contexts = contexts.set_axis(pd.Index([2, 0, 1], name="context"))
    actions = rng.choice(["albums", "mixes", "début"], (3, 5))
    decisions = pd.DataFrame(actions, contexts.index, candidates.index.tolist())
    log = pd.DataFrame({"trial": np.repeat([np.nan, 0, 1, 2], 15), "context": rng.choice(3, 60)})
    deployed = np.repeat([2, 3, 0, 4], 15)
    log["action"] = decisions.stack()[list(zip(log["context"], deployed, strict=True))].to_numpy()
    log["candidate"] = pd.Series(deployed).where(log["trial"].notna()).astype("Int64")
    log["feedback"], log["period"] = rng.integers(2, size=60), ["2026-01-05", "2026-01-12"] * 30
    trials = pd.DataFrame({"candidate": [3, 0, 4], "size": 15, "status": "done"})
    tables = {"candidates": candidates, "contexts": contexts, "decisions": decisions}
    return tables | {"trials": trials.rename_axis("trial").assign(period="2026-01-12"), "log": log}


@pytest.mark.parametrize("seed", range(12))
def test_random_formats_layouts_and_spellings_give_one_leaderboard(
    reference_tables, tmp_path, seed
):
    rng, tables = np.random.default_rng(seed), reference_tables
    expected = aoemf.Study(**tables).leaderboard()
    if rng.random() < 0.3:
        long = tables["decisions"].rename_axis(columns="candidate").stack().rename("action")
        tables = tables | {"decisions": long.reset_index()}
    for name, table in tables.items():
        save_in_random_format(tmp_path, name, table, rng)
    assert_leaderboard(tmp_path, expected)


@pytest.mark.parametrize("depths", [[3, 5, 7], [0, 1, 2], [2, 0, 1]])
def test_parquet_range_index_holds_the_ids_unless_ambiguous(tmp_path, depths):
    pd.DataFrame({"depth": depths}).to_parquet(tmp_path / "candidates.parquet")
    (tmp_path / "contexts.csv").write_text("context\nall")
    (tmp_path / "decisions.csv").write_text("context,0,1,2\nall,a,b,c")
    if depths == [2, 0, 1]:
        with pytest.raises(aoemf.TableError, match="either the index or the column 'depth'"):
            aoemf.Study.from_folder(tmp_path)
    else:
        assert aoemf.Study.from_folder(tmp_path).data.space.candidates["depth"].tolist() == depths


def test_parquet_decimal_feature_is_a_number(tables, expected, tmp_path):
    save_csv(tmp_path, {name: table for name, table in tables.items() if name != "contexts"})
    ages = [Decimal("20.00"), Decimal("41.50"), Decimal("60.00")]
    tables["contexts"].assign(age=ages).to_parquet(tmp_path / "contexts.parquet")
    assert_leaderboard(tmp_path, expected)


@pytest.mark.parametrize(
    "values", [["sqrt", 0.2, 0.4, 0.8, "log2"], ["sqrt", 0.2, 0.4, 0.6, 0.8], [1, 2, 4, 8, np.inf]]
)
@pytest.mark.parametrize("options", [{}, {"sep": ";"}])
def test_mixed_and_infinite_features_match_dataframes(tables, tmp_path, values, options):
    changed = tables | {"candidates": tables["candidates"].assign(rate=values)}
    actual = aoemf.Study.from_folder(save_csv(tmp_path, changed, **options)).data.space
    direct = aoemf.Study(**changed).data.space
    np.testing.assert_array_equal(actual.candidate_features, direct.candidate_features)


def test_home_directory_is_expanded(tables, tmp_path, monkeypatch):
    save_csv(tmp_path / "study", tables)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    assert len(aoemf.Study.from_folder("~/study").log) == 120


def test_formula_is_written_as_text_and_reads_back():
    ids = ["=cmd()", "+1", "-a", "@a", "'=b", "it's", "'a"]
    text = csv_file.format_csv(pd.DataFrame({"candidate": ids, "mean": -1.5}), ";")
    written = pd.read_csv(io.StringIO(text), sep=";")
    assert not written["candidate"].str.match("[-=+@]").any()
    assert (written["mean"] == -1.5).all()
    layout = csv_file.detect_layout(text.encode(), ["candidate"])
    assert csv_file.parse_csv(text.encode(), layout)["candidate"].tolist() == ids


def test_csv_layout_gives_standard_names_in_file_order(tmp_path):
    (file := tmp_path / "trials.csv").write_text("Title\n;Size;Variant;Notes;;\n")
    names = ["trial", "size", "candidate", "Notes", "unnamed: 4", "unnamed: 5"]
    assert read_csv_layout(file, "trials", {"candidate": "variant"}) == (";", names)


@pytest.mark.parametrize(
    "name",
    [
        "study.yml.txt",
        "study.txt",
        "study",
        "settings.yml",
        "log.csv.csv",
        "log.json",
        "log (1).csv",
        "Logs.csv",
        "log_week2.csv",
        "trial.xlsx",
        "contexts - Copy.csv",
        "Copy of allocations.csv",
    ],
)
def test_file_that_resembles_a_table_or_the_settings_is_rejected(tables, tmp_path, name):
    (save_csv(tmp_path, tables) / name).write_text("goal: minimise")
    with pytest.raises(aoemf.TableError, match="resembles") as error:
        aoemf.Study.from_folder(tmp_path)
    assert str(error.value).startswith(name)


def test_backups_lock_files_and_unrelated_files_are_ignored(tables, tmp_path):
    save_csv(tmp_path, tables)
    for name in ["log.csv.bak", "log.csv~", "~$log.xlsx", "._log.csv", "study.ipynb", "logins.csv"]:
        (tmp_path / name).write_text("x")
    assert len(aoemf.Study.from_folder(tmp_path).log) == 120


EVENT_SETTINGS = """
user_column: User ID
time_column: ts
aggregate: {feedback: sum, unsubscribed: max}
columns: {feedback: Revenue EUR, candidate: variant, action: offer}
guardrails:
  unsubscribed: {max: 0.5}
"""
EVENTS = """Export of 20 January; all users
TS;user_id;Variant;Offer;Age;Unsubscribed;Revenue EUR
19.01.2026 09:00;007;a;x;20,5;no;1,5 €
19.01.2026 10:00;007;a;x;20,5;yes;1.200 €
19.01.2026 11:00;7;b;y;60;no;0 €
05.01.2026 11:00;NULL;NULL;y;60;NULL;2 €
05.01.2026 12:00;NULL;NULL;y;60;NULL;3 €
"""


@pytest.mark.parametrize(
    ("contexts", "ids"), [("Segment,age", ["young", "old"]), ("Users\nuser id,age", ["007", "7"])]
)
def test_event_export_is_read_through_the_column_mapping(tmp_path, contexts, ids):
    files = {
        "study.yml": EVENT_SETTINGS,
        "log.csv": EVENTS if ids[0] == "young" else EVENTS.split("05.01")[0],
        "candidates.csv": "rate,Variant\n0.1,a\n0.2,b",
        "contexts.csv": f"{contexts}\n{ids[0]},20.50\n{ids[1]},60",
        "decisions.csv": f"who,a,b\n{ids[0]},x,x\n{ids[1]},x,y",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text, "utf-8")
    log = aoemf.Study.from_folder(tmp_path).log
    live = log.dropna(subset="trial")[["User ID", "context", "feedback", "unsubscribed"]]
    assert live.to_numpy().tolist() == [["007", ids[0], 1201.5, 1], ["7", ids[1], 0, 0]]
    assert log["feedback"][log["trial"].isna()].tolist() == ([2, 3] if ids[0] == "young" else [])


def test_targeted_trial_is_read_from_allocations(tables, tmp_path):
    candidates = tables["candidates"].rename({"NA": "n"})
    decisions = tables["decisions"].rename(columns={"NA": "n"})
    save_csv(
        tmp_path, {"candidates": candidates, "contexts": tables["contexts"], "decisions": decisions}
    )
    (tmp_path / "trials.csv").write_text("trial;candidate;size;status\n0;NA;1200;pending")
    quotas = {"Trial": 0, "Context": ["01", "1"], "Candidate": ["007", "n"], "Users": [1000, 200]}
    pd.DataFrame(quotas).to_excel(tmp_path / "Allocations.xlsx")
    [trial] = aoemf.Study.from_folder(tmp_path).pending
    assert trial.candidate is None
    assert trial.allocation.to_numpy().tolist() == [["01", "007", 1000], ["1", "n", 200]]


HEADER = "context,action,feedback"


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("log.csv", f"Title\n{HEADER}\n\n01,7,1\n01,7,oops\n", "'feedback', row 5: 'oops'"),
        ("log.csv", f"{HEADER}\n01,7,\n", "'feedback', row 2: an empty"),
        (
            "log.csv",
            "context;action;feedback\n01;7;1.250\n",
            "2: '1.250' could have a decimal mark",
        ),
        ("log.csv", "context;action;feedback\n01;7;1.5\n01;7;2,5", "3: '2,5' has a decimal comma"),
        ("log.csv", f"{HEADER}\n01,7,1,5\n", "log.csv cannot be read: line 2 has 4 fields"),
        (
            "log.csv",
            f'{HEADER},note\n01,7,1,"a\n01,7,1,b\n',
            "line 2 has a quote that is not closed",
        ),
        (
            "log.csv",
            f'{HEADER}\n01,7,1\n01,"7,1\n01,7,1\n',
            "line 3 has a quote that is not closed",
        ),
        ("log.csv", b"\x81\x8d\x90", "log.csv cannot be read: it is not UTF-8"),
        (
            "log.csv.gz",
            gzip.compress(HEADER.encode() * 99, mtime=0)[:-9],
            "log.csv.gz cannot be read",
        ),
        ("log.xlsx", "", "log.xlsx cannot be read"),
        ("log.parquet", "not parquet", "log.parquet cannot be read"),
        ("contexts.parquet", "", "both contexts.csv and contexts.parquet"),
        ("contexts.csv", "", "'contexts' has no rows"),
        ("contexts.csv", 'context,x,weight\n1,"0,5","1,250"', "'1,250' could have a decimal mark"),
        ("contexts.csv", "context", "'contexts' has no rows"),
        ("contexts.csv", "context\n01\n1\n01\n", "row 4: '01' is repeated"),
        ("contexts.csv", "context,age\n01,3\n1,#DIV/0!\nNULL,4\n", "3: '#DIV/0!' is not a number"),
        ("contexts.csv", "context,age\n1,3\n2,4\n3,5\n4,about 6", "5: 'about 6' is not a number"),
        ("contexts.csv", "context,weights\n01,3\n1,1\nNULL,4\n", "Did you mean 'weight'"),
        ("study.yml", "bugdet: 5", "study.yml: .*no setting 'bugdet'. Did you mean: budget"),
        ("study.yml", "budget: 5\nseed: 1\nbudget: 8", "study.yml .*'budget' is there twice"),
        ("study.yml", "cell_sizes: 5\nCell sizes: 8", "'cell_sizes' is there twice"),
        ("study.yml", "budget: 50,000", "study.yml: budget must be"),
        (
            "decisions.csv",
            'context,007,NA,<script>,$x_$,"b,é"\n01,7,,7,7,7\n1,7,7,7,7,7\nNULL,7,7,7,7,7\n',
            "column 'NA', row '01': an empty",
        ),
    ],
)
def test_invalid_file_is_rejected_with_its_cause(tables, tmp_path, file, content, message):
    save_csv(tmp_path, {name: tables[name] for name in list(tables)[:3]})
    (tmp_path / file).write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(ValueError, match=message):
        aoemf.Study.from_folder(tmp_path)


def test_workbook_with_the_table_on_two_sheets_is_rejected(tables, tmp_path):
    save_csv(tmp_path, {name: tables[name] for name in list(tables)[:3]})
    with pd.ExcelWriter(tmp_path / "log.xlsx") as writer:
        for sheet in ("May", "June"):
            tables["log"].head().to_excel(writer, sheet_name=sheet)
    with pytest.raises(aoemf.TableError, match="sheets 'May' and 'June' both hold a table"):
        aoemf.Study.from_folder(tmp_path)


def test_size_limit_applies_after_decompression(tables, tmp_path, monkeypatch):
    monkeypatch.setattr(table_file, "MAX_BYTES", 1000)
    save_csv(tmp_path, {name: tables[name] for name in list(tables)[:3]})
    (tmp_path / "log.csv.bz2").write_bytes(bz2.compress(b"01,7,1\n" * 1000))
    with pytest.raises(aoemf.TableError, match="when decompressed; the limit is 1,000"):
        read_study_directory(tmp_path)


def test_study_of_release_0_1_opens_whole_and_resumes():
    study = aoemf.Study.from_folder(RELEASE_STUDY)
    stored = {path.stem: pd.read_csv(path) for path in RELEASE_STUDY.glob("*.csv")}
    for table, actual in {"log": study.log, "trials": study.trials.reset_index()}.items():
        pd.testing.assert_frame_equal(
            actual[list(stored[table])].astype(object), stored[table], check_dtype=False
        )
    assert study.data.space.candidates.shape == (12, 2) and study.data.space.shape == (6, 4)
    settings = list(study.cell_sizes), study.overhead, study.budget, study.control, study.spent
    assert settings == ([100, 300], 50, 6000, "popular-2", 1700)
    trial = study.ask("week-4")
    assert (trial.id, trial.candidate, trial.size) == (6, "popular-2", 300)
    study.tell(trial, stored["log"].query("trial == 0")[["context", "action", "feedback"]])
    assert study.ask("week-4").id == 7


def test_new_process_resumes_from_files(tmp_path):
    problem = make_small_problem()
    study = run_steps(problem.study(cell_sizes=[100, 300]), problem, 5)
    save_csv(tmp_path, get_tables(problem) | {"trials": study.trials, "log": study.log})
    code = (
        "import sys, aoemf; from tests.helpers import run_steps, make_small_problem\n"
        "study = aoemf.Study.from_folder(sys.argv[1], cell_sizes=[100, 300])\n"
        "print(run_steps(study, make_small_problem(), 3).trials.to_csv(), end='')"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    actual = subprocess.check_output([sys.executable, "-c", code, tmp_path], env=environment)
    assert actual.decode() == run_steps(study, problem, 3).trials.to_csv()
