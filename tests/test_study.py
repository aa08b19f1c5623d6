import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import aoemf
from aoemf_book.problems.contextual_bandit import ContextualBandit
from tests.helpers import (
    get_tables,
    make_arms_study,
    make_click_events,
    make_small_problem,
    run_steps,
    tell_clicks,
)


def test_importing_study_loads_no_heavy_dependency():
    heavy = {"torch", "papermill", "jupyter_book", "jupytext", "matplotlib", "GPy", "numba"}
    code = f"import sys, aoemf.study; print(sorted({heavy} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_concurrent_trials_have_different_policies_within_the_budget():
    problem = ContextualBandit(3, grid=20).problem()
    study = run_steps(problem.study(cell_sizes=[200], budget=1500), problem, 4)
    asked = [study.ask() for _ in range(4)]
    assert asked[3] is None
    assert study.pending == asked[:3]
    policies = {
        problem.space.policies.get_action_probabilities(trial.candidate).tobytes()
        for trial in asked[:3]
    }
    assert len(policies) == 3
    study.cancel(asked[0])
    assert study.ask() is not None
    assert study.spent == 1400


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda e: e.assign(feedback=[1, np.nan, 0]), "'events', column 'feedback', row 1: .*NaN"),
        (lambda e: e.assign(feedback=[1, 0, np.inf]), "column 'feedback', row 2: inf"),
        (lambda e: e.assign(feedback=["maybe", 0, 1]), "column 'feedback', row 0: 'maybe'"),
        (lambda e: e.head(0), "'events' has no rows"),
        (lambda e: e.drop(columns="action"), "no column 'action'"),
        (lambda e: e.assign(context=["all", "mars", "all"]), "row 1: 'mars' is not in contexts"),
        (
            lambda e: e.assign(action=["a", "a", "b"]),
            "row 2: 'b' is not what candidate 'a' decides",
        ),
        (lambda e: e.assign(candidate="b"), "'b' does not belong to trial 0"),
        (lambda e: e.assign(period=["1/2/2027", "2.1.2027", None]), "ambiguous"),
        (lambda e: e.to_dict(), "must be a DataFrame"),
    ],
)
def test_tell_names_invalid_rows_and_leaves_the_study_unchange_table(corrupt, message):
    study = make_arms_study(["a", "b"])
    trial, events = study.add_trial("a", 3), make_click_events("a", 1, 3)
    with pytest.raises(aoemf.TableError, match=message):
        study.tell(trial, corrupt(events))
    assert study.log.empty and study.pending == [trial]
    study.tell(trial, events)
    with pytest.raises(aoemf.TableError, match="Trial 0 is already done"):
        study.tell(trial, events)
    with pytest.raises(aoemf.TableError, match="no trial 7"):
        study.tell(7, events)
    assert len(study.log) == 3


def test_ask_among_50000_candidates_stays_under_a_gigabyte():
    problem = ContextualBandit(3, grid=224).problem()
    for method in ("stacked", "aoe-mf-pm"):
        study = run_steps(problem.study(method=method, cell_sizes=[100, 200]), problem, 4)
        tracemalloc.start()
        study.ask()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert 1e6 < peak < 0.5e9  # the interpreter and its libraries take well under the rest


@pytest.mark.parametrize("labels", [[10, 20, 70], ["zebra", "ant", "moth"]])
def test_estimates_are_invariant_to_row_order_and_action_labels(labels):
    problem = make_small_problem()
    study = run_steps(problem.study(cell_sizes=[200]), problem, 4)
    tables = get_tables(problem) | {"trials": study.trials, "log": study.log}
    tables["decisions"] = tables["decisions"].map(labels.__getitem__)
    tables["log"]["action"] = tables["log"]["action"].map(labels.__getitem__)
    shuffled = {
        name: table.sample(frac=1, random_state=0).sample(frac=1, axis=1, random_state=1)
        for name, table in tables.items()
    }
    boards = [
        s.leaderboard().sort_index()[["mean", "low"]] for s in (study, aoemf.Study(**shuffled))
    ]
    pd.testing.assert_frame_equal(*boards, atol=1e-5)


def test_unlogged_action_has_a_wide_interval():
    study = make_arms_study(list("abcd"))
    for candidate, ones in zip("abc", (1000, 1500, 1200), strict=True):
        tell_clicks(study, candidate, ones, 5000)
    width = study.leaderboard().eval("high - low")
    assert width["d"] > 4 * width[["a", "b", "c"]].max()


def test_wide_long_and_function_decisions_agree():
    problem = make_small_problem()
    log, tables = run_steps(problem.study(cell_sizes=[99]), problem, 3).log, get_tables(problem)
    wide = tables.pop("decisions")
    long = wide.stack().rename("action").reset_index()
    forms = [wide, wide.reset_index(), long, lambda contexts: wide.loc[contexts.index]]
    first, *others = (
        aoemf.Study(**tables, decisions=form, log=log).leaderboard() for form in forms
    )
    for other in others:
        pd.testing.assert_frame_equal(first, other, atol=1e-5)


def test_minimising_mirrors_maximising():
    problem = make_small_problem(continuous=True)
    high = run_steps(problem.study(cell_sizes=[80], control=0), problem, 6)
    low = problem.study(cell_sizes=[80], control=0, goal="minimise")
    run_steps(low, problem, 6, lambda events: events.eval("feedback = -feedback"))
    pd.testing.assert_frame_equal(high.trials, low.trials)
    assert low.recommend().interval == pytest.approx(-np.flip(high.recommend().interval))
    assert low.recommend().lift == pytest.approx(-high.recommend().lift)


def test_results_in_parts_equal_results_at_once_and_cost_the_users_reached():
    whole, parts = (make_arms_study(["a", "b"], overhead=10) for _ in range(2))
    events = make_click_events("a", 30, 80)
    whole.tell(whole.add_trial("a", 100), events)
    trial = parts.add_trial("a", 100)
    parts.tell(trial, events[:50], done=False)
    assert (parts.spent, parts.pending) == (110, [trial])
    parts.tell(trial.id, events[50:], done=False)
    parts.finish(trial)
    assert parts.spent == whole.spent == 90
    pd.testing.assert_frame_equal(parts.log, whole.log)
    pd.testing.assert_frame_equal(parts.leaderboard(), whole.leaderboard())


def test_totals_give_the_textbook_interval_and_round_trip():
    study = make_arms_study(["a", "b"])
    with pytest.raises(aoemf.TableError, match="'se'"):
        study.tell_totals(study.add_trial("a", 400), 400, 31.0)
    study.tell_totals(0, 400, 31.0, se=0.5)
    study.tell_totals(study.add_trial("b", 400), 400, 41.0, se=0.5)
    assert study.recommend().interval == pytest.approx((40.02, 41.98), abs=0.15)
    resumed = make_arms_study(["a", "b"], trials=study.trials, log=study.log)
    assert resumed.recommend().interval == study.recommend().interval


def test_cancelled_rows_are_kept_but_do_not_count():
    study = make_arms_study(["a", "b"])
    tell_clicks(study, "a", 50, 100)
    before, trial = study.leaderboard(), study.add_trial("b", 500)
    study.tell(trial, make_click_events("b", 100, 100), done=False)
    study.cancel(trial)
    pd.testing.assert_frame_equal(study.leaderboard(), before)
    assert len(study.log) == study.spent == 200


def test_historical_log_and_extra_columns_round_trip():
    historical = pd.concat(
        [make_click_events("a", 5, 20), make_click_events("retired", 1, 5)]
    ).assign(device="phone")
    study = make_arms_study(["a", "b"], log=historical)
    tell_clicks(study, "b", 9, 20, period="week 1")
    resumed = make_arms_study(["a", "b"], log=study.log, trials=study.trials.assign(owner="Kim"))
    pd.testing.assert_frame_equal(resumed.log, study.log)
    assert resumed.log["trial"].isna().sum() == resumed.log["device"].count() == 25
    assert resumed.trials.loc[0, ["period", "owner"]].tolist() == ["week 1", "Kim"]


def test_barred_candidates_are_neither_asked_for_nor_recommended():
    problem = make_small_problem()
    tables, barred = get_tables(problem), problem.truth > problem.truth.median()
    tables["candidates"] = tables["candidates"].assign(barred=barred)
    study = run_steps(aoemf.Study(**tables, cell_sizes=[200]), problem, 6)
    assert not barred[[*study.trials["candidate"], study.recommend().candidate]].any()


def test_update_adds_candidates_and_contexts():
    problem = make_small_problem()
    tables = get_tables(problem)
    study = aoemf.Study(
        tables["candidates"][:10], tables["contexts"][:11], tables["decisions"].iloc[:11, :10], [99]
    )
    run_steps(study, problem, 3, lambda events: events.query("context < 11"))
    with pytest.raises(aoemf.TableError, match="'decisions' must be given again"):
        study.update(candidates=tables["candidates"])
    study.update(**tables)
    fresh = aoemf.Study(**tables, cell_sizes=[99], log=study.log, trials=study.trials)
    assert len(study.leaderboard()) == 40
    assert study.ask() == fresh.ask()


def test_control_opens_each_period():
    study = make_arms_study(list("abcdef"), control="f")
    asked = [study.ask(period).candidate for period in ("w1", "w1", "w2")]
    assert asked[0] == asked[2] == "f" != asked[1]


def test_health_predicts_from_earlier_trials_alone():
    study = make_arms_study(["a", "b"])
    for ones in (300, 310, 290):
        tell_clicks(study, "a", ones, 1000)
    before = study.leaderboard().loc["a", "mean"]
    tell_clicks(study, "a", 600, 1000)
    check = study.health()
    assert check["inside"].to_dict() == {1: True, 2: True, 3: False}
    assert check.loc[3, ["predicted", "observed"]].tolist() == pytest.approx([before, 0.6])


def test_recommendation_html_escapes_ids():
    study = make_arms_study(["<script>", "$x_$"])
    tell_clicks(study, "<script>", 900, 1000)
    tell_clicks(study, "$x_$", 100, 1000)
    assert "&lt;script&gt;" in study.recommend()._repr_html_()


def change_table(name, change):
    def apply(tables):
        return tables | {name: change(tables[name])}

    return apply


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (
            change_table("candidates", lambda t: t.rename({1: 0})),
            "'candidates', column 'candidate', row 1: 0 is repeated",
        ),
        (change_table("candidates", lambda t: t.head(0)), "'candidates' has no rows"),
        (change_table("candidates", lambda t: t.assign(barred="maybe")), "neither true nor false"),
        (
            change_table("contexts", lambda t: t.assign(weight=-1)),
            "column 'weight', row 0: -1 is negative",
        ),
        (
            change_table("decisions", lambda t: t.drop(columns=3)),
            "nothing for 3, which is in candidates",
        ),
        (change_table("decisions", lambda t: t.rename({2: 99})), "99 is not in contexts"),
        (
            change_table("decisions", lambda t: t.mask(t == t.iloc[0, 0])),
            "column 0, row 0: an empty",
        ),
        (
            change_table("decisions", lambda t: t.stack().rename("action").reset_index()[1:]),
            "total probability of 0",
        ),
        (
            change_table("trials", lambda t: t.assign(status="over")),
            "column 'status', row 0: 'over'",
        ),
        (change_table("trials", lambda t: t.assign(size=0.5)), "column 'size', row 0: 0.5"),
        (
            change_table("trials", lambda t: t.assign(users=9, mean=0.5)),
            "the log has this trial's rows",
        ),
        (
            change_table("trials", lambda t: t.head(1)),
            "'log', column 'trial', row 9: 1 is not in trials",
        ),
        (change_table("log", lambda t: t.head(9)), "row 1: 'done' needs rows in the log"),
        (change_table("log", lambda t: t.drop(columns="trial")), "needs a 'trial'"),
        (
            change_table("contexts", lambda t: t.set_index(["trait_0", "trait_1"])),
            "one id for each row",
        ),
        (lambda t: t | {"cell_sizes": [0]}, "cell_sizes must be"),
        (lambda t: t | {"method": "ax"}, "no method 'ax'"),
        (lambda t: t | {"budget": np.nan}, "budget must be"),
        (lambda t: t | {"budget": -1}, "^budget must be greater than or equal to 0, not -1"),
        (lambda t: t | {"seed": True}, "seed must be a finite number, not True"),
        (lambda t: t | {"aggregate": "sum"}, "aggregate needs user_column"),
        (lambda t: t | {"aggregate": "median"}, "^aggregate must be 'sum', 'mean' or 'max'"),
        (lambda t: t | {"guardrails": {"x": {"most": 1}}}, "guardrails.x.most must be 'max'"),
        (lambda t: t | {"guardrails": {"x": {"max_lift": 1}}}, "'x' bounds a lift.*control"),
        (lambda t: t | {"design": "targeted", "method": "bo"}, "'bo' does not support design"),
        (lambda t: t | {"goal": "up"}, "goal must be"),
        (lambda t: t | {"control": "nobody"}, "no candidate 'nobody'"),
    ],
)
def test_study_names_invalid_tables_and_settings(corrupt, message):
    problem = make_small_problem()
    study = run_steps(problem.study(cell_sizes=[9]), problem, 2)
    with pytest.raises(ValueError, match=message):
        aoemf.Study(**corrupt(get_tables(problem) | {"trials": study.trials, "log": study.log}))


def test_historical_actions_match_in_any_spelling_and_unused_rows_are_reported():
    log = pd.concat(
        [
            make_click_events("a", 1, 2),
            make_click_events(" B", 1, 3),
            make_click_events("retired", 1, 4),
        ]
    )
    study = make_arms_study(["a", "b"], log=log)
    assert study.data.observations.count_by_pair(2).users.tolist() == [2, 3]
    assert study.unused_rows == {"no candidate takes their action": 4}
    assert "4, as no candidate takes" in repr(study)
    assert "Unused historical rows: 4" in repr(study.recommend())
    assert list(make_arms_study(["a", "b"], log=log, method="random").unused_rows.values()) == [9]


def test_tell_accepts_other_spellings_of_headers_and_values():
    clean, respelt = (make_arms_study(["a", "b"]) for _ in range(2))
    clean.tell(clean.add_trial("a", 4, "2027-01-05"), make_click_events("a", 1, 4))
    events = pd.DataFrame({"Context": "ALL", "Action ": "A", "FEEDBACK": ["yes", "no", "0", False]})
    respelt.tell(respelt.add_trial("a", 4, "5 Jan 2027"), events.assign(period="5 January 2027"))
    for study, mean in ((clean, 0.5), (respelt, np.array(0.5))):
        study.tell_totals(study.add_trial("b", 4, "2027-01-05"), 4, mean)
    assert respelt.data.observations.period_labels == ["2027-01-05"]
    pd.testing.assert_frame_equal(respelt.leaderboard(), clean.leaderboard())


def test_row_limit_applies_to_the_whole_log(monkeypatch):
    monkeypatch.setattr("aoemf._data.journal.MAX_ROWS", 100)
    study = make_arms_study(["a", "b"], log=make_click_events("a", 1, 40))
    tell_clicks(study, "a", 1, 40)
    with pytest.raises(aoemf.TableError, match="120 rows in log; the limit is 100"):
        tell_clicks(study, "b", 1, 40)
    assert len(study.log) == 80


def test_settings_may_be_text():
    settings = {"cell_sizes": "1e3", "budget": "2.5e3", "redeploy": "no", "goal": "Minimize"}
    config = make_arms_study(["a", "b"], **settings).config
    actual = config.cell_sizes, config.budget, config.redeploy, config.goal
    assert actual == ([1000], 2500, False, "minimise")


@pytest.mark.parametrize(
    ("events", "message"),
    [
        (make_click_events("b", 2, 2).assign(feedback=0.5), "row 0: 0.5 is not 0 or 1"),
        (make_click_events("b", 1, 2), "context 'all' marks 'b' as both correct and wrong"),
        (make_click_events("b", 2, 2), "context 'all' marks both 'a' and 'b' as correct"),
    ],
)
def test_label_model_rejects_non_binary_and_contradictory_feedback(events, message):
    study = make_arms_study(["a", "b"], feedback_model="label")
    tell_clicks(study, "a", 2, 2)
    with pytest.raises(aoemf.TableError, match=message):
        study.tell(study.add_trial("b", 2), events)
    study.tell(1, make_click_events("b", 0, 2))
    assert study.data.feedback_model == "label"


def test_timestamps_are_rejected_as_periods():
    log = make_click_events("a", 5, 2000).assign(
        period=pd.date_range("2027", periods=2000, freq="s")
    )
    with pytest.raises(aoemf.TableError, match="2,000 values in the column 'period'"):
        make_arms_study(["a", "b"], log=log)
