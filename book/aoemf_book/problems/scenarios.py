"""Simulated problems that each violate one assumption which a simpler model would make."""

from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from aoemf import Study, Trial
from aoemf.problems import Problem, click
from aoemf_book.problems.case import Case, Schedule

TRIAL_COUNT, PERIOD_COUNT = 8, 4
SCENARIO_STREAM = 9


@dataclass(frozen=True)
class LinearPolicies:
    """30 linear policies with two settings choose among 3 actions in 40 contexts.

    Attributes:
        seed: Draws the policies and the rewards.
        roughness: The share of the logit's standard deviation that no feature predicts.
        latency_sd: The standard deviation of an effect of each candidate itself.
        has_hidden_traffic: Whether contexts have unequal weights, which the study is not given.
        log_size: The rows of a uniformly random historical log. With one, the best candidate
            alone takes a fourth action, which the log lacks.
        change_period: The period from which each action's rewards are those of another; 0: never.
        click_rate: The typical rate.
    """

    seed: int
    roughness: float = 0.0
    latency_sd: float = 0.0
    has_hidden_traffic: bool = False
    log_size: int = 0
    change_period: int = 0
    click_rate: float = 0.3

    def problem(self) -> Problem:
        return _build_linear_problem(self)


@lru_cache(maxsize=2)
def _build_linear_problem(config: LinearPolicies) -> Problem:
    return _LinearProblem(config)


class _LinearProblem(Problem):
    def __init__(self, config: LinearPolicies) -> None:
        self._config, rng = config, np.random.default_rng([SCENARIO_STREAM, config.seed])
        context_count, candidate_count, action_count = 40, 30, 3
        contexts = pd.DataFrame(rng.uniform(-1, 1, (context_count, 2))).add_prefix("feature_")
        candidates = pd.DataFrame(rng.random((candidate_count, 2))).add_prefix("setting_")
        design = contexts.assign(intercept=0.4).to_numpy()
        signal = design @ rng.standard_normal((3, action_count))
        logits = np.sqrt(1 - config.roughness**2) * signal / signal.std()
        logits += config.roughness * rng.standard_normal(signal.shape)
        rewards = expit(logit(config.click_rate) + 0.6 * logits)
        loadings = (2 * candidates - 1).assign(intercept=0.5).to_numpy()
        coefficients = np.einsum("ms,sfa->mfa", loadings, rng.standard_normal((3, 3, action_count)))
        coefficients += 0.3 * rng.standard_normal(coefficients.shape)
        actions = np.einsum("xf,mfa->xma", design, coefficients).argmax(axis=2)
        if config.has_hidden_traffic:
            contexts["weight"] = rng.dirichlet(np.ones(context_count))
        self._log = None
        if config.log_size:
            self._log = sample_uniform_log(rewards, config.log_size, rng)
            best_metric = np.take_along_axis(rewards, actions, axis=1).mean(axis=0).max()
            rewards = np.column_stack([rewards, np.full(context_count, best_metric + 0.05)])
            actions[:, rng.integers(1, candidate_count)] = action_count
        self._early_rewards = np.roll(rewards, 1, axis=1)
        latency = config.latency_sd * rng.standard_normal(candidate_count)
        super().__init__(candidates, contexts, pd.DataFrame(actions), rewards, latency)

    def study(self, **settings: Any) -> Study:
        space = self.space
        contexts = space.contexts.drop(columns="weight", errors="ignore")
        return Study(space.candidates, contexts, space.policies, log=self._log, **settings)

    def deploy(self, trial: Trial, rng: np.random.Generator) -> pd.DataFrame:
        events = super().deploy(trial, rng)
        if trial.period is not None and trial.period < self._config.change_period:
            events["feedback"] = click(self._early_rewards[events.context, events.action], rng)
        return events


def sample_uniform_log(rewards: np.ndarray, size: int, rng: np.random.Generator) -> pd.DataFrame:
    """``size`` clicks on uniformly random pairs, from ``rewards`` of shape (context, action)."""
    context, action = rng.integers(rewards.shape, size=(size, 2)).T
    feedback = click(rewards[context, action], rng)
    return pd.DataFrame({"context": context, "action": action, "feedback": feedback})


def _make_own_action_tables(rewards: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    contexts, candidates = (pd.DataFrame(index=range(count)) for count in rewards.shape)
    return candidates, contexts, pd.DataFrame(np.indices(rewards.shape)[1])


@dataclass(frozen=True)
class Prompts:
    """60 candidates, each its own action. The score scales with the activity of 200 users."""

    seed: int

    def problem(self) -> Problem:
        rng = np.random.default_rng([SCENARIO_STREAM, self.seed])
        activity, quality = rng.random(200), rng.uniform(0.2, 0.6, 60)
        rewards = activity[:, None] / activity.mean() * quality
        candidates, contexts, decisions = _make_own_action_tables(rewards)
        contexts["activity"] = activity
        return Problem(candidates, contexts, decisions, rewards, noise=_sample_scores)


def _sample_scores(mean: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return mean + 0.2 * rng.standard_normal(len(mean))


def _sample_revenue(mean: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Zero for most users; a purchase is log-normal with a mean of 10."""
    log_sd = 1.5
    return click(mean / 10, rng) * rng.lognormal(np.log(10) - log_sd**2 / 2, log_sd, len(mean))


@dataclass(frozen=True)
class EqualArms:
    """Candidates with the same metric, each its own action.

    Attributes:
        seed: Draws the contexts' rates.
        mean: The metric.
        trend: The rise of the click rate with each trial, or with each period if there are any.
            ``mean`` is then its average over the trials, or its value in the last period.
        is_revenue: Whether feedback is a skewed amount instead of a click.
        rows_per_user: Above 1, there are 2,000 contexts with rates of their own, and each user
            gives this many rows.
        arm_count: The number of candidates.
    """

    seed: int
    mean: float
    trend: float = 0.0
    is_revenue: bool = False
    rows_per_user: int = 1
    arm_count: int = 5

    def problem(self) -> Problem:
        return _EqualArmsProblem(self)


class _EqualArmsProblem(Problem):
    def __init__(self, config: EqualArms) -> None:
        self._config, rng = config, np.random.default_rng([SCENARIO_STREAM, config.seed])
        rates = [config.mean]
        if config.rows_per_user > 1:
            rates = rng.beta(1, 1 / config.mean - 1, 2000)
        rewards = np.outer(rates, np.ones(config.arm_count))
        noise = _sample_revenue if config.is_revenue else click
        super().__init__(*_make_own_action_tables(rewards), rewards, noise=noise)

    def deploy(self, trial: Trial, rng: np.random.Generator) -> pd.DataFrame:
        repeats = self._config.rows_per_user if trial.candidate is not None else 1
        events = super().deploy(replace(trial, size=trial.size // repeats), rng)
        events = events.iloc[np.arange(len(events)).repeat(repeats)].reset_index(drop=True)
        time = trial.id - (TRIAL_COUNT - 1) / 2
        if trial.period is not None:
            time = trial.period - (PERIOD_COUNT - 1)
        means = self.rewards[events.context, events.action] + self._config.trend * time
        return events.assign(feedback=self.noise(means, rng))


_make_schedule = partial(Schedule, cells=TRIAL_COUNT)
SCENARIO_CASES = {
    "baseline": Case("30 linear policies, 40 contexts", LinearPolicies, _make_schedule(1000)),
    "own-action": Case("60 prompts, each its own action", Prompts, _make_schedule(200)),
    "large-cells": Case(
        "Cells of 100,000 users, and rewards that the features predict only in part",
        partial(LinearPolicies, roughness=0.7),
        Schedule(100_000, cells=6),
    ),
    "unlogged-action": Case(
        "The best candidate takes an action that the historical log lacks",
        partial(LinearPolicies, log_size=20_000),
        _make_schedule(5000),
    ),
    "hidden-latency": Case(
        "Each candidate has an effect that its decisions do not explain",
        partial(LinearPolicies, latency_sd=0.02),
        _make_schedule(5000),
    ),
    "omitted-weights": Case(
        "Traffic is unequal, and the contexts table has no weights",
        partial(LinearPolicies, has_hidden_traffic=True),
        _make_schedule(5000),
    ),
    "trend-without-periods": Case(
        "Five equal arms; the click rate rises with each trial",
        partial(EqualArms, mean=0.114, trend=0.004),
        _make_schedule(5000),
    ),
    "preference-change": Case(
        "The actions exchange their rewards after two of four periods",
        partial(LinearPolicies, change_period=2),
        _make_schedule(1000, trials_per_period=TRIAL_COUNT // PERIOD_COUNT, first_scored_trial=4),
    ),
    "skewed-totals": Case(
        "Five equal arms; skewed costs, told as totals",
        partial(EqualArms, mean=0.3, is_revenue=True),
        _make_schedule(2000, totals=True, goal="minimise"),
    ),
    "repeated-users": Case(
        "Five equal arms; each user gives ten rows",
        partial(EqualArms, mean=0.2, rows_per_user=10),
        _make_schedule(1000),
    ),
    "trend-with-periods": Case(
        "Five equal arms; the click rate rises with each period",
        partial(EqualArms, mean=0.3, trend=0.03),
        _make_schedule(2000, trials_per_period=TRIAL_COUNT // PERIOD_COUNT),
    ),
    "two-equal-arms": Case(
        "An A/A test with 12 looks", partial(EqualArms, mean=0.3, arm_count=2), Schedule(500, 12)
    ),
    "rare-clicks": Case(
        "The linear policies, with clicks near 1%",
        partial(LinearPolicies, click_rate=0.01),
        _make_schedule(2000),
    ),
    "totals": Case(
        "The linear policies, told as totals", LinearPolicies, _make_schedule(1000, totals=True)
    ),
}
