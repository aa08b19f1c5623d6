"""Error rates of event logs, data checks and guardrails, over simulated studies."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from aoemf import Study
from aoemf._statistics import compute_binomial_interval
from aoemf.experiments.cache import cached_map, register_run
from aoemf.methods import Method, method_named
from aoemf_book.problems import campaign
from aoemf_book.problems.campaign import Campaign
from aoemf_book.problems.case import get_report_seeds
from aoemf_book.summaries import save_summary

SEEDS = get_report_seeds(200)
WEEK_COUNT, TRIAL_SIZE, MAX_LIFT = 4, 2000, 0.005
LOST_ROWS_SIZE, CLICK_RATE, LOST_SHARE = 15_000, 0.12, 0.2
EVENT_SETTINGS = {
    "user_column": "user_id",
    "time_column": "timestamp",
    "aggregate": "sum",
    "columns": {"candidate": "variant", "feedback": "revenue"},
}


def run_weeks(study: Study, problem: Campaign, rng: np.random.Generator) -> Iterator[None]:
    """Run two concurrent trials in each week, with one random split, and yield after each week."""
    for week in range(WEEK_COUNT):
        monday = campaign.FIRST_MONDAY + pd.Timedelta(weeks=week)
        trials = [study.ask(monday) for _ in range(2)]
        variants = [trial.candidate for trial in trials]
        events = problem.export_week(week, variants, 2 * TRIAL_SIZE, rng)
        arm = events["variant"] == variants[0]
        if variants[0] == variants[1]:
            arm = events["user_id"] % 2 == 0
        study.tell(trials[0], events[arm])
        study.tell(trials[1], events[~arm])
        yield


def create_study(problem: Campaign, names: Any, method: Method, **settings: Any) -> Study:
    return Study(
        campaign.CANDIDATES.loc[names],
        problem.contexts,
        campaign.decide(problem.contexts)[names],
        [TRIAL_SIZE],
        method,
        seed=problem.seed,
        control=campaign.CONTROL,
        **(EVENT_SETTINGS | settings),
    )


def simulate_equal_arms(method: Method, seed: int, users_return: bool = False) -> dict[str, bool]:
    problem, rng = Campaign(seed, 0, users_return), np.random.default_rng(seed)
    study = create_study(problem, [campaign.CONTROL, "newsletter-0"], method)
    looks = [study.recommend().clear_winner for _ in run_weeks(study, problem, rng)]
    name = f"A/A test on events of {'returning' if users_return else 'new'} users"
    return {
        f"{name}: a clear winner in any week": any(looks),
        f"{name}: a check fails": not study.run_checks()["passed"].all(),
    }


def simulate_guardrail(method: Method, seed: int) -> dict[str, bool]:
    problem, rng = Campaign(seed), np.random.default_rng(seed)
    guardrails = {"unsubscribed": {"max_lift": MAX_LIFT}}
    study = create_study(problem, campaign.CANDIDATES.index, method, guardrails=guardrails)
    looks = [study.run_checks()["passed"].all() for _ in run_weeks(study, problem, rng)]
    truth, pick = problem.truth, study.recommend().candidate
    is_violator = truth["unsubscribed"] - truth["unsubscribed"][campaign.CONTROL] > MAX_LIFT
    return {
        "Nine offers, sound data: a check fails in any week": not all(looks),
        "Nine offers: the top revenue breaks the guardrail": is_violator[truth["revenue"].idxmax()],
        "Nine offers: the pick breaks the guardrail": is_violator[pick],
        "Nine offers: the pick is the best within the guardrail": pick
        == truth["revenue"][~is_violator].idxmax(),
    }


def simulate_lost_rows(method: Method, seed: int) -> dict[str, bool]:
    rng, names = np.random.default_rng(seed), ["a", "b"]
    decisions = pd.DataFrame([names], columns=names)
    study = Study(pd.DataFrame(index=names), pd.DataFrame(index=[0]), decisions, method=method)
    trials = [study.add_trial(name, LOST_ROWS_SIZE) for name in names]
    user_counts = rng.multinomial(2 * LOST_ROWS_SIZE, [0.5, 0.5])
    for trial, user_count, lost_share in zip(trials, user_counts, [0, LOST_SHARE], strict=True):
        clicks = rng.random(user_count) < CLICK_RATE
        clicks = clicks[clicks | (rng.random(user_count) >= lost_share)]
        events = pd.DataFrame({"context": 0, "action": trial.candidate, "feedback": clicks})
        study.tell(trial, events)
    passed = study.run_checks().set_index("check")["passed"]
    return {
        "Lost rows: flagged": not passed["sample_ratio"],
        "Lost rows: a clear winner": study.recommend().clear_winner,
    }


SIMULATIONS = {
    "equal_arms": simulate_equal_arms,
    "returning_users": partial(simulate_equal_arms, users_return=True),
    "lost_rows": simulate_lost_rows,
    "guardrail": simulate_guardrail,
}


@register_run("data_checks", {"seed": 0})
def run_simulation(name: str, method: Method, seed: int) -> pd.DataFrame:
    outcomes = SIMULATIONS[name](method, seed)
    return pd.DataFrame({"outcome": list(outcomes), "occurred": list(map(bool, outcomes.values()))})


def main() -> None:
    method = method_named("stacked")
    calls = [{"name": name, "method": method, "seed": s} for name in SIMULATIONS for s in SEEDS]
    rows = [
        {"outcome": outcome, "studies": len(occurred)}
        | vars(compute_binomial_interval(occurred.sum(), len(occurred)))
        for outcome, occurred in cached_map(run_simulation, calls).groupby("outcome", sort=False)[
            "occurred"
        ]
    ]
    save_summary("data_checks", pd.DataFrame(rows))
