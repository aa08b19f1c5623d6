"""The outside methods, against independent computations."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern

from aoemf.problems import Problem
from aoemf_book.bench import outside
from aoemf_book.bench.outside import active_selection, ax_thompson, model_selector, off_policy
from aoemf_book.bench.outside.simulator import ArmStatistics, Simulator
from aoemf_book.bench.outside.successive_halving import run_successive_halving
from aoemf_book.problems.case import Case, Schedule


@dataclass(frozen=True)
class TwoClassProblem:
    """Sixteen classifiers of 300 items. The last is 95% accurate, and the others 40 to 70%."""

    def problem(self):
        rng = np.random.default_rng(0)
        labels = rng.integers(2, size=(300, 1))
        is_correct = rng.random((300, 16)) < np.r_[np.linspace(0.4, 0.7, 15), 0.95]
        decisions = pd.DataFrame(np.where(is_correct, labels, 1 - labels))
        tables = pd.DataFrame(index=range(16)), pd.DataFrame(index=range(300)), decisions
        return Problem(*tables, np.eye(2)[labels.ravel()])


class RecordingSimulator(Simulator):
    def __init__(self, size, cells, seed=0):
        super().__init__(TwoClassProblem(), seed, Schedule(size, cells))
        self.events = []

    def deploy(self, *arguments):
        self.events.append(super().deploy(*arguments))
        return self.events[-1]


def make_statistics(sums, counts):
    statistics = ArmStatistics(len(counts))
    feedback = np.concatenate([np.arange(n) < s for s, n in zip(sums, counts, strict=True)])
    statistics.add(np.repeat(np.arange(len(counts)), counts), pd.Series(feedback))
    return statistics


def test_simulator_serves_same_initial_design_and_users_as_study():
    problem, simulator = TwoClassProblem().problem(), RecordingSimulator(30, 2, seed=5)
    study = problem.study(method="random", cell_sizes=[30], budget=60, seed=5)
    for cell, (trial, expected) in enumerate(problem.iterate_trials(study, 5)):
        assert trial.candidate == simulator.design[cell]
        events = simulator.deploy(np.full(30, trial.candidate))
        pd.testing.assert_frame_equal(events[expected.columns], expected)
    with pytest.raises(ValueError, match="budget is 2 cells of 30 users"):
        simulator.deploy(np.zeros(30, int))


@pytest.mark.parametrize(
    ("name", "setting"),
    [
        ("a-ops", 2),
        ("successive-halving", 16),
        ("ax-thompson", 16),
        ("model-selector", 0.4),
        ("doubly-robust", 3),
    ],
)
def test_method_finds_clearly_best_candidate_within_budget(name, setting):
    simulator = RecordingSimulator(40, 20)
    picks = list(outside.OUTSIDE_METHODS[name].run(simulator, setting))
    assert (len(picks), picks[-1]) == (20, 15)
    assert sum(map(len, simulator.events)) == (300 if name == "model-selector" else 800)


def test_successive_halving_keeps_better_half_with_equal_budget_per_round():
    simulator = RecordingSimulator(32, 4)
    list(run_successive_halving(simulator, 16))
    for index, events in enumerate(simulator.events):
        assert events["candidate"].value_counts().tolist() == [2 ** (index + 1)] * (16 >> index)
        if index:
            means = pd.concat(simulator.events[:index]).groupby("candidate")["feedback"].mean()
            kept = set(events["candidate"])
            dropped = set(simulator.events[index - 1]["candidate"]) - kept
            assert means[list(kept)].min() >= means[list(dropped)].max()


def test_model_selector_labels_contexts_with_least_expected_entropy():
    simulator, epsilon = RecordingSimulator(10, 2), 0.36
    picks = list(model_selector.run_model_selector(simulator, epsilon))
    decisions, labels = simulator.decisions, TwoClassProblem().problem().rewards.argmax(axis=1)
    first, second = (events["context"].to_numpy() for events in simulator.events)
    counts, odds = (decisions[:, first] == labels[first]).sum(axis=1), (1 - epsilon) / epsilon
    expected = np.mean(
        [stats.entropy(odds ** (counts[:, None] + (decisions == label))) for label in (0, 1)],
        axis=0,
    )
    actual = model_selector.compute_expected_entropy(decisions, counts, epsilon)
    np.testing.assert_allclose(actual, expected)
    assert counts[picks[0]] == counts.max()
    assert not set(first) & set(second)
    assert expected[second].max() <= np.delete(expected, np.r_[first, second]).min() + 1e-12


def test_active_selection_posterior_matches_scikit_learn():
    rng, observed = np.random.default_rng(0), np.array([0, 2, 5, 6])
    x, targets, noise = rng.random((9, 1)), rng.normal(3, 1, 4), rng.uniform(0.2, 1, 4)
    distances, log_parameters = abs(x[observed] - x.T), np.log([2, 0.3, 5])
    kernel = ConstantKernel(2) * Matern(0.3, nu=0.5) + ConstantKernel(5)
    gp = GaussianProcessRegressor(kernel, alpha=noise, optimizer=None).fit(x[observed], targets)
    mean, variance = active_selection.predict_metric(
        log_parameters, distances, observed, targets, noise
    )
    np.testing.assert_allclose((mean, np.sqrt(variance)), gp.predict(x, return_std=True))

    def evaluate(point):
        data = distances[:, observed], targets, noise
        return active_selection.compute_negative_log_posterior(point, *data)

    value, gradient = evaluate(log_parameters)
    expected = -gp.log_marginal_likelihood() - stats.invgamma.logpdf(2, 1) - 2 * np.log(2 * np.pi)
    assert value == pytest.approx(expected)
    numerical = optimize.approx_fprime(log_parameters, lambda point: evaluate(point)[0])
    np.testing.assert_allclose(gradient, numerical, atol=1e-5)


def test_active_selection_explores_more_with_larger_coefficient():
    counts = []
    for exploration in (0, 50):
        simulator = RecordingSimulator(40, 12)
        list(active_selection.run_active_selection(simulator, exploration))
        counts.append(pd.concat(simulator.events)["candidate"].nunique())
    assert counts[0] < 6 < counts[1] == 12


def test_ax_generator_agrees_with_ax_experiment_api():
    from ax.adapter.factory import get_empirical_bayes_thompson
    from ax.core import (
        Arm,
        ChoiceParameter,
        Data,
        Experiment,
        Metric,
        Objective,
        OptimizationConfig,
        ParameterType,
        SearchSpace,
    )

    statistics = make_statistics([10, 24, 30, 14, 5], [50, 60, 70, 40, 50])
    names = list("abcde")
    parameter = ChoiceParameter(
        "x", ParameterType.STRING, names, is_ordered=False, sort_values=False
    )
    experiment = Experiment(
        SearchSpace([parameter]),
        optimization_config=OptimizationConfig(Objective(metric=Metric("y"), minimize=False)),
    )
    trial = experiment.new_batch_trial().add_arms_and_weights([Arm({"x": n}, n) for n in names])
    trial.mark_running(no_runner_required=True).mark_completed()
    rate = (statistics.sums + 2) / (statistics.counts + 4)
    columns = {"mean": statistics.means, "sem": np.sqrt(rate * (1 - rate) / statistics.counts)}
    labels = {"arm_name": names, "trial_index": 0, "metric_name": "y", "metric_signature": "y"}
    adapter = get_empirical_bayes_thompson(
        experiment, Data(df=pd.DataFrame(columns | labels)), min_weight=0
    )
    run = adapter.gen(5)
    expected = pd.Series(run.weights, [arm.parameters["x"] for arm in run.arms]) / sum(run.weights)

    traffic = ax_thompson.compute_traffic(
        ax_thompson.fit_sampler([statistics]), np.random.default_rng(0)
    )
    np.testing.assert_allclose(traffic, expected.reindex(names, fill_value=0), atol=0.07)


def test_doubly_robust_estimate_is_unbiased_under_wrong_reward_model():
    problem, decisions = TwoClassProblem().problem(), RecordingSimulator(1, 1).decisions
    # One user for each (candidate, context) is the logging distribution, exactly.
    contexts, actions = np.tile(np.arange(300), 16), decisions.ravel()
    data = contexts, actions, problem.rewards[contexts, actions], np.array([0.9, 0.1])
    exact, clipped = (
        off_policy.sum_doubly_robust_scores(decisions, np.arange(16), *data, weight) / len(actions)
        for weight in (1000, 1)
    )
    np.testing.assert_allclose(exact, problem.truth)
    assert abs(clipped - problem.truth).max() > 0.1


def test_pooled_variance_matches_within_arm_variance():
    rng, statistics = np.random.default_rng(0), ArmStatistics(3)
    arms = rng.integers(2, size=5000)
    statistics.add(arms, pd.Series(rng.normal(100 * arms, 3)))
    assert statistics.variance == pytest.approx(9, rel=0.05)
    assert statistics.means == pytest.approx([0, 100, -np.inf], abs=0.2)
    assert not statistics.is_binary


def test_settings_are_selected_on_development_seeds_only(monkeypatch):
    def compute_regrets(case, settings, seeds):
        best = ("ax-thompson", 8) if seeds == outside.DEVELOPMENT_SEEDS else ("a-ops", 5)
        regrets = [0 if pair == best else 1 / pair[1] for pair in settings]
        return np.tile(np.reshape(regrets, (-1, 1, 1)), (len(seeds), 20))

    monkeypatch.setattr(outside, "_compute_regrets", compute_regrets)
    case = Case("", lambda seed: TwoClassProblem(), Schedule(10, is_label=True))
    expected = {"ax-thompson": 8, "successive-halving": 16, "a-ops": 5, "model-selector": 0.46}
    expected["doubly-robust"] = 1000
    assert outside.select_settings(case)["setting"].to_dict() == expected
    assert outside.select_best_outside(case) == "ax-thompson"
    assert outside.compute_outside_gaps(case)["ax-thompson"].mean() == 1 / 8
    assert not set(outside.DEVELOPMENT_SEEDS) & set(outside.REPORT_SEEDS)
