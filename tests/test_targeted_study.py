"""The plumbing of targeted trials, with an allocator whose behaviour is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import aoemf
from aoemf.methods import Allocation, method_named
from tests.helpers import get_tables, make_small_problem

PROBLEM = make_small_problem(candidates=6)


def make_study(requests=None, **settings):
    def allocate(data, request, users):
        if requests is not None:
            requests.append(request)
        context = request.rng.integers(len(data.space.contexts), size=users)
        candidate = request.rng.choice(np.flatnonzero(request.allowed), users)
        return Allocation(context, candidate, np.ones(users, int))

    method = replace(method_named("stacked"), allocate=allocate)
    defaults = {"design": "targeted", "method": method, "cell_sizes": [100]}
    return aoemf.Study(**(get_tables(PROBLEM) | defaults | settings))


def deploy(trial):
    return PROBLEM.deploy(trial, np.random.default_rng(trial.id))


def test_cells_are_split_by_candidate_and_costs_follow_the_users():
    study = make_study(overhead=10, budget=300)
    first, second = study.ask(), study.ask()
    assert first.candidate is None and list(first.allocation) == ["context", "candidate", "users"]
    assert first.size == first.allocation["users"].sum() == 100
    assert study.ask() is None and study.spent == 220
    events = deploy(first)[:70]
    study.tell(first, events)
    study.cancel(second)
    observations, groups = study.data.observations, events.groupby("candidate")["feedback"]
    assert observations.is_targeted.all() and study.spent == 80
    assert observations.candidate.tolist() == list(groups.groups)
    assert observations.mean == pytest.approx(groups.mean().to_numpy())
    assert study.leaderboard()["observed"].isna().all()


def test_allocator_sees_the_outstanding_users_and_no_barred_candidate():
    requests, candidates = [], PROBLEM.space.candidates.assign(barred=[1, 0, 0, 0, 0, 0])
    study = make_study(requests, candidates=candidates)
    trial = study.ask()
    events = deploy(trial)
    study.tell(trial, events[:60], done=False)
    study.ask()
    (outstanding,) = requests[-1].pending_allocations
    actual = pd.Series(outstanding.users, [outstanding.context, outstanding.candidate])
    assert actual.to_dict() == events[60:].groupby(["context", "candidate"]).size().to_dict()
    assert not (requests[-1].allowed[0] or requests[-1].eligible[0])


def test_study_resumes_from_its_tables_and_from_a_directory(tmp_path):
    study = make_study(log=pd.DataFrame({"context": [0], "action": 0, "feedback": 1}))
    trial = study.add_trial(2, 50)
    study.tell(trial, deploy(trial))
    for is_done in (True, False):
        trial = study.ask()
        study.tell(trial, deploy(trial)[:80], done=is_done)
    tables = {"trials": study.trials, "allocations": study.allocations, "log": study.log}
    for name, table in (get_tables(PROBLEM) | tables).items():
        table.to_csv(tmp_path / f"{name}.csv", index=name not in ("allocations", "log"))
    settings = {"design": "targeted", "method": study.method, "cell_sizes": [100]}
    resumed = [make_study(**tables), aoemf.Study.from_folder(tmp_path, **settings)]
    for other in resumed:
        assert other.pending == study.pending
        pd.testing.assert_frame_equal(other.leaderboard(), study.leaderboard(), atol=1e-5)
    assert resumed[0].ask() == resumed[1].ask() == study.ask()
    with pytest.raises(aoemf.TableError, match=r"row 2: .* 'allocations' lacks its rows"):
        make_study(**(tables | {"allocations": None}))


def test_trial_equality_includes_the_allocation():
    assert make_study(seed=0).ask() != make_study(seed=1).ask()


def test_control_gets_a_share_of_the_first_trial_in_each_period():
    def allocate(data, request, users):
        return Allocation(np.array([0]), np.array([1]), np.array([users]))

    study = make_study(control=3, method=replace(method_named("stacked"), allocate=allocate))
    shares = [study.ask(p).allocation.query("candidate == 3")["users"].sum() for p in (1, 1, 2)]
    assert shares == [20, 0, 20] and study.spent == 300


def test_ask_returns_none_for_an_empty_allocation():
    method = replace(method_named("stacked"), allocate=lambda *_: Allocation(*np.empty((3, 0))))
    study = make_study(method=method)
    assert study.ask() is None and study.trials.empty


@pytest.mark.parametrize(("overhead", "expected"), [(0, 10), (5, 100), (200, 1000)])
def test_batch_size_grows_with_the_overhead(overhead, expected):
    assert (
        make_study(cell_sizes=[10, 100, 1000], overhead=overhead, budget=2000).ask().size
        == expected
    )


def test_results_must_follow_the_allocation():
    study = make_study(cell_sizes=[10])
    trial = study.ask()
    events = deploy(trial)
    with pytest.raises(aoemf.TableError, match="no column 'candidate'"):
        study.tell(trial, events.drop(columns="candidate"))
    with pytest.raises(aoemf.TableError, match="is not allocated to that row's context in trial 0"):
        study.tell(trial, events.assign(context=0))
    with pytest.raises(aoemf.TableError, match="is targeted, so it cannot take totals"):
        study.tell_totals(trial, 10, 0.5)


def test_estimated_traffic_matches_simulated_arrivals():
    weights = np.arange(1, 13) / 78
    study = make_study(contexts=PROBLEM.space.contexts.assign(weight=weights), cell_sizes=[40])
    trial, rng = study.ask(), np.random.default_rng(0)
    quotas = trial.allocation.groupby("context")["users"].sum()
    arrivals = [
        max(np.flatnonzero(stream == context)[users - 1] for context, users in quotas.items()) + 1
        for stream in rng.choice(12, (400, 3000), p=weights)
    ]
    assert study.estimate_traffic(trial) == pytest.approx(np.mean(arrivals), rel=0.07)
    study.add_trial(0, 50)
    assert study.estimate_traffic() == pytest.approx(study.estimate_traffic(trial) + 50)


def test_estimated_traffic_matches_the_coupon_collector_formula():
    allocation = Allocation(np.arange(12), np.zeros(12, int), np.ones(12, int))
    method = replace(method_named("stacked"), allocate=lambda *_: allocation)
    study = make_study(method=method, contexts=PROBLEM.space.contexts.assign(weight=1))
    assert study.estimate_traffic(study.ask()) == pytest.approx(sum(12 / np.arange(1, 13)), 1e-3)


@pytest.mark.parametrize(
    ("control", "expected"), [(0, "ship"), (2, "keep_control"), (4, "keep_control")]
)
def test_labels_are_never_asked_twice_and_a_tie_is_no_clear_winner(control, expected):
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=60)
    is_correct = rng.random((60, 6)) < 0.75
    decisions = np.where(is_correct, labels[:, None], rng.integers(3, size=(60, 6)))
    correct_counts = (decisions == labels[:, None]).sum(axis=0)
    assert np.flatnonzero(correct_counts == correct_counts.max()).tolist() == [2, 4]
    tables = pd.DataFrame(index=range(6)), pd.DataFrame(index=range(60)), pd.DataFrame(decisions)
    settings = {"design": "targeted", "feedback_model": "label", "control": control}
    study = aoemf.Study(*tables, [20], budget=400, **settings)
    while trial := study.ask():
        events = trial.allocation
        action = decisions[events["context"], events["candidate"]]
        study.tell(
            trial, events.assign(action=action, feedback=action == labels[events["context"]])
        )
    best = study.recommend()
    assert study.spent < 120 and not study.log.duplicated(["context", "action"]).any()
    assert best.candidate in (2, 4) and not best.clear_winner
    assert best.decision == expected and "nothing is left to learn" in best.reason
