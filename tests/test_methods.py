"""One contract for every method."""

import numpy as np
import pandas as pd
import pytest

import aoemf
from aoemf.methods import METHOD_MODULES
from aoemf.surrogates import Feedback
from aoemf.surrogates.sparse_gp import SparseGP
from aoemf_book.problems.contextual_bandit import ContextualBandit
from tests.helpers import (
    get_tables,
    make_arms_study,
    make_click_events,
    make_small_problem,
    run_steps,
    tell_clicks,
)

every_method = pytest.mark.parametrize("method", METHOD_MODULES)


def assert_valid_posterior(study):
    belief = study.data.get_belief(study.method.belief)
    rows = study.data.deployed if study.method.name == "random" else slice(None)
    assert np.isfinite(belief.mean[rows]).all()
    assert (belief.variance[rows] > 0).all()
    best = study.recommend()
    assert best.interval[0] <= best.mean <= best.interval[1]
    assert 0 <= best.p_best <= 1
    assert study.ask() is not None


@every_method
def test_method_shares_initial_design_respects_budget_and_finds_good_candidate(method):
    problem = ContextualBandit(3, grid=12).problem()
    settings = {"cell_sizes": [200, 600], "overhead": 100, "budget": 7000, "seed": 1}
    study = problem.study(method=method, **settings)
    list(problem.iterate_trials(study, 0))
    design = run_steps(problem.study(method="random", **settings), problem, 4).trials
    pd.testing.assert_frame_equal(study.trials.head(4), design)
    assert design["size"].tolist() == [200, 200, 600, 600]
    assert 7000 - 300 < (study.trials["size"] + 100).sum() == study.spent <= 7000
    assert problem.truth[study.recommend().candidate] >= problem.truth.quantile(0.7)


class ZeroSurrogate:
    binary_only = has_uncertainty = False

    def feedback(self, space, counts, contexts):
        return Feedback(np.zeros(space.shape))


def test_zero_prior_mean_reduces_to_bo():
    problem = ContextualBandit(3, grid=12).problem()
    bo = run_steps(problem.study(method="bo", cell_sizes=[200]), problem, 8)
    zero = problem.study(method="aoe-mf-pm-ei", surrogate=ZeroSurrogate(), cell_sizes=[200])
    pd.testing.assert_frame_equal(run_steps(zero, problem, 8).trials, bo.trials)
    assert zero.recommend().interval == bo.recommend().interval


@every_method
def test_posterior_is_valid_with_repeated_trials_and_equal_features(method):
    candidates = pd.DataFrame({"x": [0.0, 0.0, 1.0]})
    decisions = pd.DataFrame([[0, 1, 2]], ["all"])
    study = aoemf.Study(candidates, pd.DataFrame(index=["all"]), decisions, [100, 500], method)
    for repeat in range(30):
        tell_clicks(study, 0, *((50, 100) if repeat % 2 else (250, 500)))
    tell_clicks(study, 1, 200, 500)
    assert_valid_posterior(study)


@every_method
@pytest.mark.parametrize("cells", [[(80, 200)], [(0, 200)] * 3, [(200, 200)] * 2, [(1, 1)]])
def test_posterior_is_valid_with_degenerate_data(method, cells):
    candidates = pd.DataFrame({"x": np.linspace(0, 1, 5), "constant": 3})
    decisions = pd.DataFrame([range(5)], ["all"])
    contexts = pd.DataFrame({"constant": 1}, ["all"])
    study = aoemf.Study(candidates, contexts, decisions, [200], method, initial_per_size=1)
    for candidate, cell in enumerate(cells):
        tell_clicks(study, candidate, *cell)
    assert_valid_posterior(study)


@every_method
@pytest.mark.parametrize("count", [1, 4])
def test_method_supports_featureless_and_single_candidates(method, count):
    decisions = pd.DataFrame([range(count)], ["all"])
    study = aoemf.Study(pd.DataFrame(index=range(count)), decisions[[]], decisions, [200], method)
    for candidate in range(count):
        tell_clicks(study, candidate, 40 + 40 * candidate, 200)
    assert_valid_posterior(study)
    assert study.recommend().candidate == count - 1


@pytest.mark.parametrize("method", ["stacked", "aoe-mf-pm"])
@pytest.mark.parametrize(("overhead", "size"), [(20000, 5000), (0, 1000)])
@pytest.mark.parametrize("seed", range(3))
def test_overhead_determines_cell_size(method, overhead, size, seed):
    problem = make_small_problem(seed=seed)
    study = problem.study(method=method, cell_sizes=[1000, 5000], overhead=overhead)
    assert run_steps(study, problem, 4).ask().size == size


@pytest.mark.parametrize("method", ["stacked", "bo-centred"])
def test_trials_are_invariant_to_feedback_scale(method):
    problem = make_small_problem(continuous=True)
    plain, scaled = (problem.study(method=method, cell_sizes=[50, 200]) for _ in range(2))
    run_steps(plain, problem, 8)
    run_steps(scaled, problem, 8, lambda events: events.eval("feedback = 100 * feedback + 7"))
    pd.testing.assert_frame_equal(plain.trials, scaled.trials)
    assert scaled.recommend().mean == pytest.approx(100 * plain.recommend().mean + 7)


@every_method
def test_study_resumes_from_trials_and_log(method):
    problem = make_small_problem()
    study = run_steps(problem.study(method=method, cell_sizes=[100]), problem, 4)
    study.recommend().p_best  # noqa: B018  (must change nothing)
    settings = {"cell_sizes": [100], "method": method, "log": study.log}
    asked = [
        aoemf.Study(**get_tables(problem), **settings, trials=t).ask() for t in (study.trials, None)
    ]
    assert asked == [study.ask()] * 2


@every_method
@pytest.mark.parametrize("has_equal_policies", [False, True])
def test_equal_candidates_have_no_clear_winner(method, has_equal_policies):
    rng = np.random.default_rng(0)
    study = make_arms_study(list(range(50)), has_equal_policies, method=method, cell_sizes=[200])
    for candidate in range(50):
        tell_clicks(
            study,
            candidate,
            rng.binomial(200, 0.5),
            200,
            action="same" if has_equal_policies else None,
        )
    assert not study.recommend().clear_winner
    if method != "random":  # which is the best observed, by the paper's definition
        assert study.recommend().mean == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("method", ["stacked", "random", "bo", "aoe-mf-pm"])
def test_recommendation_includes_last_trial(method):
    study = make_arms_study(list("abcde"), method=method, cell_sizes=[2000])
    for candidate in "abce":
        tell_clicks(study, candidate, 600, 2000)
    assert not study.recommend().clear_winner
    tell_clicks(study, "d", 900, 2000)
    best = study.recommend()
    assert (best.candidate, best.clear_winner) == ("d", True)
    assert best.interval[0] < 0.45 < best.interval[1]


def test_binary_surrogate_rejects_continuous_feedback():
    study = make_arms_study(["a", "b"], method="aoe", surrogate=SparseGP())
    trial = study.ask()
    with pytest.raises(aoemf.TableError, match=r"'feedback'.*2\.5 is not 0 or 1"):
        study.tell(trial, make_click_events(trial.candidate, 1, 3).assign(feedback=2.5))
    assert study.log.empty


@pytest.mark.parametrize("method", ["bo", "aoe-mf-pm"])
def test_posterior_discounts_noisy_small_cell(method):
    study = make_arms_study(list(range(6)), method=method, cell_sizes=[10, 5000])
    for candidate in range(6):
        tell_clicks(study, candidate, *((9, 10) if candidate == 2 else (2500, 5000)))
    assert study.data.get_belief(study.method.belief).mean.max() < 0.6


@pytest.mark.parametrize("method", ["aoe", "aoe-mf-ucb", "aoe-mf-pm", "aoe-mf-pm-ei"])
def test_default_surrogate_accepts_continuous_feedback(method):
    problem = make_small_problem(continuous=True)
    assert_valid_posterior(run_steps(problem.study(method=method, cell_sizes=[100]), problem, 3))


def test_redeploy_false_deploys_each_candidate_once():
    problem = make_small_problem(candidates=6)
    study = run_steps(problem.study(method="bo", cell_sizes=[50], redeploy=False), problem, 6)
    assert sorted(study.trials["candidate"]) == list(range(6))
    assert study.ask() is None
