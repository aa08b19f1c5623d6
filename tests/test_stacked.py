"""The default method's behaviour, through `Study`."""

import numpy as np
import pandas as pd
import pytest

import aoemf
from aoemf._data import policies
from aoemf.beliefs.stacked.fit import cross_fit
from aoemf.beliefs.stacked.labels import has_label_structure
from aoemf.surrogates.ridge import Ridge
from tests.helpers import get_tables, make_arms_study, make_small_problem, run_steps, tell_clicks


def make_classifiers(seed, item_count=300, model_count=25):
    """Returns the three tables and the labels of a three-class problem."""
    rng = np.random.default_rng(seed)
    labels, errors = (
        rng.integers(3, size=item_count),
        rng.integers(3, size=(item_count, model_count)),
    )
    is_right = rng.random(errors.shape) < rng.uniform(0.3, 0.7, model_count)
    decisions = pd.DataFrame(np.where(is_right, labels[:, None], errors))
    return (pd.DataFrame(index=range(model_count)), decisions[[]], decisions), labels


def test_cross_fitted_prediction_ignores_own_context():
    problem = make_small_problem()
    counts = run_steps(problem.study(cell_sizes=[300]), problem, 2).data.observations.count_by_pair(
        3
    )
    flipped = counts._replace(total=np.where(counts.context == 5, counts.users, counts.total))
    before, after = (cross_fit(problem.space, Ridge(), rows) for rows in (counts, flipped))
    assert np.array_equal(before[5], after[5])
    assert not np.allclose(before, after)


def test_historical_log_ranks_undeployed_candidates():
    problem, rng = make_small_problem(), np.random.default_rng(0)
    context, action = rng.integers(12, size=30_000), rng.integers(3, size=30_000)
    clicked = rng.random(30_000) < problem.rewards[context, action]
    log = pd.DataFrame({"context": context, "action": action, "feedback": clicked})
    study = problem.study(log=log)
    assert study.leaderboard()["mean"].corr(problem.truth) > 0.95
    assert not study.recommend().clear_winner
    assert study.spent == 0


def test_period_effect_is_separated_from_candidate_effect():
    study = make_arms_study(["control", "A", "B"], control="control")
    for candidate, rate, period in [
        ("control", 10, 1),
        ("A", 12, 1),
        ("control", 20, 2),
        ("B", 19, 2),
    ]:
        tell_clicks(study, candidate, rate * 100, 10_000, period)
    best = study.recommend()
    assert best.candidate == "A"
    assert best.lift_interval[0] < 0.02 < best.lift_interval[1]
    assert best.interval[0] < 0.22 < best.interval[1]  # at the latest period


def test_trend_over_trial_order_gives_no_clear_winner():
    study = make_arms_study(list("abcde"))
    for step, candidate in enumerate("abcdeee"):
        tell_clicks(study, candidate, 5000 + 200 * step, 50_000)
        assert not study.recommend().clear_winner


def test_drift_does_not_widen_lift_between_concurrent_trials():
    study = make_arms_study(["a", "b"], control="a")
    trials = [study.add_trial(name, 100_000) for name in "ab"]
    for trial, rate in zip(trials, [0.1, 0.106], strict=True):
        study.tell_totals(trial, 100_000, rate)
    best = study.recommend()
    raw_width = 2 * 1.96 * np.sqrt((0.1 * 0.9 + 0.106 * 0.894) / 100_000)
    assert best.clear_winner and np.ptp(best.lift_interval) == pytest.approx(raw_width, rel=0.1)


def test_one_outlying_arm_among_many_is_clear_winner():
    study, rng = make_arms_study(list(range(20))), np.random.default_rng(0)
    for arm in range(20):
        tell_clicks(study, arm, rng.binomial(1000, 0.3) if arm != 7 else 403, 1000)
    best = study.recommend()
    assert (best.candidate, best.clear_winner) == (7, True)


def test_untried_action_keeps_wide_interval():
    study = make_arms_study(list("abcd"))
    for candidate, clicks in zip("abc", [30_000, 40_000, 50_000], strict=True):
        tell_clicks(study, candidate, clicks, 100_000)
    board = study.leaderboard()
    assert board.loc["d", "high"] - board.loc["d", "low"] > 0.2
    assert board["p_best"].max() < 0.9 and not study.recommend().clear_winner


def test_control_with_unlogged_action_is_deployed_after_initial_design():
    study = make_arms_study(list(range(30)), control=17, cell_sizes=[500])
    for candidate in range(2):
        tell_clicks(study, candidate, 150, 500)
    assert study.ask().candidate == 17
    assert study.ask().candidate != 17


def test_identical_policies_count_as_one_until_separated():
    candidates = pd.DataFrame({"latency": [1, 2, 1]}, ["a", "twin", "b"])
    decisions = pd.DataFrame([["x", "x", "y"]], ["all"], candidates.index)
    studies = [aoemf.Study(candidates, decisions[[]], decisions) for _ in range(2)]
    for study, twin_clicks in zip(studies, [2000, 1000], strict=True):
        tell_clicks(study, "a", 2000, 5000, action="x")
        tell_clicks(study, "b", 1500, 5000, action="y")
        tell_clicks(study, "twin", twin_clicks, 5000, action="x")
    equal, separated = (study.recommend() for study in studies)
    assert equal.p_best > 0.99 and equal.clear_winner
    assert separated.candidate == "a" and separated.leaderboard().index[-1] == "twin"


@pytest.mark.parametrize(("method", "sign"), [("stacked", 1), ("stacked", -1), ("aoe-mf-pm", 1)])
def test_offline_scores_replace_surrogate(method, sign):
    problem = make_small_problem()
    tables = get_tables(problem)
    tables["candidates"] = pd.DataFrame({"offline_score": sign * problem.truth})
    tables["decisions"] = tables["decisions"] * 0  # so that only the scores are informative
    study = aoemf.Study(**tables, method=method)
    for candidate in range(6):
        study.tell_totals(study.add_trial(candidate, 50_000), 50_000, problem.truth[candidate])
    assert study.leaderboard()["mean"].corr(problem.truth) > 0.99


def test_totals_beside_rows_determine_their_candidates_metric():
    problem = make_small_problem()
    study = run_steps(problem.study(cell_sizes=[300]), problem, 2)
    for _ in range(3):
        study.tell_totals(study.add_trial(9, 10**6), 10**6, problem.truth[9])
    row = study.leaderboard().loc[9]
    assert row["low"] < problem.truth[9] < row["high"] < row["low"] + 0.03


def test_full_labels_give_exact_accuracies():
    tables, labels = make_classifiers(0)
    log = pd.DataFrame({"context": range(300), "action": labels, "feedback": 1})
    board = aoemf.Study(*tables, log=log, feedback_model="label").leaderboard().sort_index()
    accuracy = tables[2].eq(labels, axis=0).mean()
    np.testing.assert_allclose(board[["low", "high"]], np.c_[accuracy, accuracy], atol=1e-6)


def test_labelled_sample_picks_as_well_as_sample_accuracy():
    differences = []
    for seed in range(10):
        tables, labels = make_classifiers(seed)
        log = pd.DataFrame({"context": range(100), "action": labels[:100], "feedback": 1})
        is_right = tables[2].eq(labels, axis=0)
        pick = aoemf.Study(*tables, log=log, feedback_model="label").recommend().candidate
        differences.append(is_right[pick].mean() - is_right[is_right[:100].mean().idxmax()].mean())
    assert np.mean(differences) >= 0


@pytest.mark.parametrize("has_labels", [True, False])
def test_label_structure_is_detected_only_without_contradiction(has_labels):
    tables, labels = make_classifiers(0, item_count=60)
    context, action = np.random.default_rng(0).integers((60, 3), size=(300, 2)).T
    is_right = (action == labels[context]) | ((context == 0) & (not has_labels))
    log = pd.DataFrame({"context": context, "action": action, "feedback": is_right})
    counts = aoemf.Study(*tables, log=log).data.observations.count_by_pair(3)
    assert has_label_structure(counts) == has_labels


def make_catalogue(context_count, item_count):
    decisions = np.random.default_rng(0).integers(item_count, size=(context_count, 8))
    return (
        pd.DataFrame(index=range(8)),
        pd.DataFrame(index=range(context_count)),
        pd.DataFrame(decisions),
    )


def test_large_catalogue_counts_only_pairs_that_occur():
    tables = make_catalogue(5000, 10_000)
    study = aoemf.Study(*tables)
    for candidate in range(8):
        rows = pd.DataFrame({"context": range(400), "action": tables[2][candidate][:400]})
        is_clicked = np.arange(400) % 10 < (6 if candidate == 5 else 2)
        study.tell(
            study.add_trial(candidate, 400), rows.assign(feedback=np.roll(is_clicked, candidate))
        )
    assert study.recommend().candidate == 5
    assert study.ask() is not None


def test_too_many_distinct_pairs_are_rejected(monkeypatch):
    monkeypatch.setattr(policies, "MAX_PAIRS", 100)
    with pytest.raises(aoemf.TableError, match="the limit is 100"):
        aoemf.Study(*make_catalogue(50, 1000))
