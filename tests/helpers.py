"""Small tables and loops that several test files share."""

import re

import numpy as np
import pandas as pd

import aoemf
from aoemf_book.problems.segments import Segments
from aoemf_book.problems.tables import tabulate_decisions


def make_small_problem(**changes):
    return Segments(
        **({"seed": 0, "candidates": 40, "contexts": 12, "items": 3} | changes)
    ).problem()


def get_tables(problem):
    space = problem.space
    decisions = tabulate_decisions(problem)
    return {"candidates": space.candidates, "contexts": space.contexts, "decisions": decisions}


def run_steps(study, problem, steps, transform=lambda events: events):
    for _ in range(steps):
        trial = study.ask()
        study.tell(trial, transform(problem.deploy(trial, np.random.default_rng(trial.id))))
    return study


def make_arms_study(names, twins=False, **settings):
    """One context. Each candidate's action is its own name; with ``twins``, all are equal."""
    candidates = pd.DataFrame({"x": np.linspace(0, 1, len(names))}, names)
    decisions = pd.DataFrame([["same"] * len(names) if twins else names], ["all"], names)
    return aoemf.Study(candidates, pd.DataFrame(index=["all"]), decisions, **settings)


def make_click_events(action, ones, users):
    feedback = (np.arange(users) < ones).astype(int)
    return pd.DataFrame({"context": "all", "action": action, "feedback": feedback})


def tell_clicks(study, candidate, ones, users, period=None, action=None):
    events = make_click_events(candidate if action is None else action, ones, users)
    study.tell(study.add_trial(candidate, users, period), events)


def extract_code_blocks(page, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def execute_examples(page):
    names = {}
    exec("\n".join(extract_code_blocks(page)), names)
    return names
