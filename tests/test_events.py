import numpy as np
import pandas as pd
import pytest

import aoemf
from tests.helpers import make_arms_study, make_click_events

CANDIDATES = pd.DataFrame({"min_age": [0, 40]}, ["all", "older"])
CONTEXTS = pd.DataFrame({"age": [30, 50]})
SETTINGS = {
    "user_column": "user_id",
    "time_column": "timestamp",
    "aggregate": "sum",
    "columns": {"candidate": "variant", "feedback": "revenue"},
}


def decide(contexts):
    return pd.DataFrame({n: contexts["age"] >= age for n, age in CANDIDATES["min_age"].items()})


def make_export(count=600):
    rng = np.random.default_rng(0)
    user = rng.integers(150, size=count)
    seconds = (user // 50 * 7 + 4 * rng.random(count)) * 86_400
    return pd.DataFrame(
        {
            "user_id": user,
            "timestamp": pd.Timestamp("2027-01-04") + pd.to_timedelta(seconds.astype(int), "s"),
            "variant": CANDIDATES.index[user % 2],
            "age": 20 + 10 * (user % 5),
            "revenue": rng.integers(10, size=count),
        }
    )


def open_study(**arguments):
    return aoemf.Study(CANDIDATES, CONTEXTS, decide, **(SETTINGS | arguments))


@pytest.mark.parametrize("function", ["sum", "mean", "max"])
def test_events_told_in_parts_aggregate_as_groupby_does(function):
    events = make_export().query("variant == 'all'")
    study = open_study(aggregate={"revenue": function})
    trial = study.add_trial("all", 75)
    study.tell(trial, events[:100], done=False)
    study = open_study(aggregate=function, trials=study.trials, log=study.log)
    study.tell(trial, events[100:].drop(columns="variant").astype({"user_id": str}))
    log, groups = study.log.astype({"user_id": int}).set_index("user_id"), events.groupby("user_id")
    assert log["feedback"].to_dict() == pytest.approx(groups["revenue"].agg(function).to_dict())
    assert log["timestamp"].to_dict() == groups["timestamp"].min().to_dict()
    assert study.spent == groups.ngroups


def test_export_yields_trials_periods_and_contexts_and_round_trips():
    export = make_export()
    study = open_study(log=export)
    weeks = ["2027-01-04", "2027-01-11", "2027-01-18"]
    assert study.trials["period"].tolist() == np.repeat(weeks, 2).tolist()
    assert study.trials["size"].sum() == len(study.log) == export["user_id"].nunique()
    ages = study.data.space.contexts["age"]
    assert sorted(ages) == [20, 30, 40, 50, 60]
    assert ages[study.log["context"]].tolist() == study.log["age"].tolist()
    resumed = open_study(log=study.log, trials=study.trials)
    pd.testing.assert_frame_equal(resumed.leaderboard(), study.leaderboard())
    assert resumed.ask("2027-01-27") == study.ask("25 Jan 2027")
    assert study.pending[0].period == "2027-01-25"


def test_export_rows_join_the_listed_trials_of_their_period():
    trials = pd.DataFrame(
        {"candidate": ["all", "older"], "size": 25, "status": "done", "period": "2027-01-13"},
        ["x", "y"],
    )
    study = open_study(log=make_export(), trials=trials)
    assert len(study.trials) == 6
    assert set(study.log.query("period == '2027-01-11'")["trial"]) == {"x", "y"}


def test_new_users_become_contexts_and_a_rejected_tell_adds_none():
    contexts = pd.DataFrame({"user_id": [0, 1], "age": [20, 30]})
    study = aoemf.Study(CANDIDATES, contexts, decide, **SETTINGS)
    events, trial = make_export().query("variant == 'older'"), study.add_trial("older", 75)
    with pytest.raises(aoemf.TableError, match="is not what candidate 'older' decides"):
        study.tell(trial, events.assign(action=True))
    assert len(study.data.space.contexts) == 2
    study.tell(trial, events.assign(action=events["age"] >= 40))
    assert set(study.data.space.contexts.index) == {0, 1, *events["user_id"]}
    resumed = aoemf.Study(CANDIDATES, contexts, decide, log=study.log, **SETTINGS)
    pd.testing.assert_frame_equal(resumed.leaderboard(), study.leaderboard())


@pytest.mark.parametrize(
    ("corrupt", "arguments", "message"),
    [
        (lambda e: e, {"aggregate": None}, "'user_id', row .* has several rows; set `aggregate`"),
        (lambda e: e.drop(columns="user_id"), {}, "no column 'user_id'"),
        (lambda e: e.drop(columns="revenue"), {}, "no column 'feedback'"),
        (lambda e: e.assign(user_id=e["user_id"].where(e.index != 7)), {}, "'user_id', row 7"),
        (lambda e: e.assign(timestamp="soon"), {}, "'soon' is not a timestamp"),
        (lambda e: e.assign(revenue=np.nan), {"aggregate": "mean"}, "'feedback', row"),
    ],
)
def test_invalid_events_are_named(corrupt, arguments, message):
    with pytest.raises(aoemf.TableError, match=message):
        open_study(log=corrupt(make_export()), **arguments)


def test_unknown_features_are_rejected_if_decisions_is_a_table():
    with pytest.raises(aoemf.TableError, match="is not in contexts"):
        aoemf.Study(CANDIDATES, CONTEXTS, decide(CONTEXTS), log=make_export(), **SETTINGS)


def test_historical_rows_without_user_ids_stay_separate():
    historical = pd.DataFrame({"context": 0, "action": [True, False, True], "feedback": [1, 2, 3]})
    study = open_study(log=historical)
    study.tell(study.add_trial("all", 75), make_export().query("variant == 'all'"))
    resumed = open_study(log=study.log, trials=study.trials)
    assert resumed.log["feedback"][:3].tolist() == [1, 2, 3]
    pd.testing.assert_frame_equal(resumed.leaderboard(), study.leaderboard())


@pytest.mark.parametrize("fallback", ["b", "default"])
def test_fallback_users_count_under_their_assigned_candidate(fallback):
    clean, study = (make_arms_study(["a", "b"]) for _ in range(2))
    events, trial = make_click_events("a", 300, 1000), study.add_trial("a", 1000)
    clean.tell(clean.add_trial("a", 1000), events)
    with pytest.raises(aoemf.TableError, match=r"6.0% of trial 0 .* max_fallback_share=0.05"):
        study.tell(trial, events.assign(action=np.where(events.index < 60, fallback, "a")))
    study.tell(trial, events.assign(action=np.where(events.index < 10, fallback, "a")))
    pd.testing.assert_frame_equal(study.leaderboard(), clean.leaderboard())
    assert (study.log["action"] == fallback).sum() == 10
    assert "fallback action: 10" in repr(study.recommend())


def test_directory_with_an_export_equals_the_dataframes(tmp_path):
    contexts, export = pd.DataFrame({"age": range(20, 70, 10)}), make_export()
    export["unsubscribed"] = export.index % 50 == 0
    CANDIDATES.to_csv(tmp_path / "candidates.csv", index_label="candidate")
    contexts.to_csv(tmp_path / "contexts.csv", index_label="context")
    decide(contexts).to_csv(tmp_path / "decisions.csv", index_label="context")
    export.rename(columns=str.upper).to_csv(tmp_path / "log.csv", index=False)
    (tmp_path / "study.yml").write_text(
        "user_column: user_id\ntime_column: timestamp\naggregate: sum\n"
        "columns: {candidate: variant, feedback: revenue}\nguardrails: {unsubscribed: {max: 5e-1}}"
    )
    settings = SETTINGS | {"guardrails": {"unsubscribed": {"max": 0.5}}}
    expected = aoemf.Study(CANDIDATES, contexts, decide, log=export, **settings).leaderboard()
    pd.testing.assert_frame_equal(aoemf.Study.from_folder(tmp_path).leaderboard(), expected)


def test_returning_users_do_not_narrow_the_interval():
    study, widths = make_arms_study(["a", "b"], method="random", user_column="user"), []
    for _ in range(4):
        events = make_click_events("a", 300, 1000).assign(user=range(1000))
        study.tell(study.add_trial("a", 1000), events)
        widths.append(np.ptp(study.recommend().interval))
    assert widths == pytest.approx([2 * 1.96 * np.sqrt(0.21 / 1000)] * 4, rel=0.01)
