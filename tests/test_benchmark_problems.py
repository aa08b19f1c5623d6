"""The benchmark's problems, and the scoring of a study on them. No test needs the real data."""

import hashlib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from aoemf import Trial
from aoemf.beliefs.low_rank import LowRankBelief
from aoemf.methods import method_named
from aoemf_book.bench.evaluation import evaluate_study
from aoemf_book.problems.arms import Arms
from aoemf_book.problems.case import Schedule
from aoemf_book.problems.downloads import PublicFile
from aoemf_book.problems.hillstrom import ReplayProblem
from aoemf_book.problems.scenarios import SCENARIO_CASES


@pytest.mark.parametrize("name", SCENARIO_CASES)
def test_scenario_feedback_averages_to_true_metric(name):
    case, rng = SCENARIO_CASES[name], np.random.default_rng(0)
    problem, schedule = case.get_config(0).problem(), case.schedule
    candidate = problem.truth.idxmax()
    trials = [Trial(index, candidate, 20_000) for index in range(schedule.cells)]
    if schedule.trials_per_period:  # the metric is that of the last period
        period = (schedule.cells - 1) // schedule.trials_per_period
        trials = [replace(trial, period=period) for trial in trials]
    feedback = pd.concat([problem.deploy(trial, rng)["feedback"] for trial in trials])
    assert feedback.mean() == pytest.approx(problem.truth[candidate], abs=5 * feedback.sem())


def test_scenario_studies_lack_hidden_information():
    problem = SCENARIO_CASES["omitted-weights"].get_config(0).problem()
    assert np.ptp(problem.space.weights) > 0.01 and np.ptp(problem.study().data.space.weights) == 0
    problem = SCENARIO_CASES["unlogged-action"].get_config(0).problem()
    events = problem.deploy(Trial(0, problem.truth.idxmax(), 100), np.random.default_rng(0))
    assert not events["action"].isin(problem.study().log["action"]).any()


def test_replay_problem_resamples_rows_of_logged_pair():
    rows = pd.DataFrame({"context": [1, 0, 0, 1, 0, 1], "action": [1, 0, 1, 0, 0, 1]})
    rows["feedback"] = [30.0, 1, 10, 20, 2, 31]
    ids, decisions = pd.DataFrame(index=[0, 1]), pd.DataFrame([[0, 1], [0, 1]])
    problem = ReplayProblem(ids, ids, decisions, rows, logged_actions=np.array([[0, 1], [1, 0]]))
    events = problem.deploy(Trial(0, 0, 200), np.random.default_rng(0))
    assert events.groupby("context")["feedback"].agg(set).tolist() == [{1, 2}, {30, 31}]
    np.testing.assert_allclose(problem.truth, [16, 15])


def test_public_file_is_verified_in_data_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("DATA", str(tmp_path))
    file = PublicFile("owner/name", "0" * 40, "a.csv", hashlib.sha256(b"x").hexdigest())
    with pytest.raises(FileNotFoundError, match=r"owner/name/a\.csv"):
        file.fetch()
    (tmp_path / "owner/name").mkdir(parents=True)
    (tmp_path / "owner/name/a.csv").write_bytes(b"y")
    with pytest.raises(ValueError, match="checksum"):
        file.fetch()
    (tmp_path / "owner/name/a.csv").write_bytes(b"x")
    assert file.fetch().read_bytes() == b"x"


@pytest.mark.parametrize("goal", ["maximise", "minimise"])
def test_evaluate_study_scores_fixed_belief(goal):
    config = Arms(0, 4, rate=0.3, lead=0.2)
    truth = config.problem().truth.to_numpy()
    utility = truth if goal == "maximise" else 1 - truth
    worst = np.flatnonzero(utility == utility.min())[-1]
    mean = np.where(np.arange(4) == worst, utility.max() + 0.1, utility)
    belief = LowRankBelief(mean, np.empty((4, 0)), np.full(4, 1e-4))
    method = replace(method_named("random"), belief=lambda data: belief)
    run = evaluate_study(config, method, 0, Schedule(100, 3, goal=goal))
    np.testing.assert_allclose(run[["users", "regret"]], [[100, 0.2]] * 3, rtol=1e-5)
    scores = run.iloc[-1][["winner_covered", "lift_covered", "leaderboard_covered", "is_best"]]
    assert scores.tolist() == [0, 0, 0.75, 0]
