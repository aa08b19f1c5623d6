from types import SimpleNamespace

import numpy as np
import pandas as pd

from aoemf.problems import Problem


def make_problem():
    candidates = pd.DataFrame({"x": [0.0, 1.0, 2.0]}, ["a", "b", "c"])
    contexts = pd.DataFrame(index=["u", "v"])
    decisions = pd.DataFrame({"a": [0, 0], "b": [0, 1], "c": [1, 1]}, contexts.index)
    rewards, side_effects = np.array([[1.0, 2.0], [3.0, 4.0]]), np.array([0, 10, 20])
    return Problem(candidates, contexts, decisions, rewards, side_effects, lambda mean, rng: mean)


def test_deploy_follows_targeted_allocation():
    allocation = pd.DataFrame({"context": ["v", "u"], "candidate": ["b", "c"], "users": [2, 1]})
    trial = SimpleNamespace(candidate=None, allocation=allocation)
    events = make_problem().deploy(trial, np.random.default_rng(0))
    assert events.to_numpy().tolist() == [["v", 1, "b", 14], ["v", 1, "b", 14], ["u", 1, "c", 22]]


def test_iterate_trials_spends_budget():
    problem = make_problem()
    study = problem.study(cell_sizes=[10], budget=20)
    assert [len(events) for _, events in problem.iterate_trials(study, 0)] == [10, 10]
    assert len(study.log) == 20


def test_iterate_trials_accepts_cells_periods_and_totals():
    problem = make_problem()
    study = problem.study()
    cells = [("c", 5), ("a", 7), ("b", 9)]
    steps = list(problem.iterate_trials(study, 0, cells=cells, periods=[1, 2], totals=True))
    assert [(trial.candidate, trial.size, trial.period) for trial, _ in steps] == [
        ("c", 5, 1),
        ("a", 7, 2),
    ]
    assert study.trials["mean"].tolist() == [events["feedback"].mean() for _, events in steps]
