"""Simulated problems with a known true metric."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import repeat
from typing import Any, Protocol

import numpy as np
import pandas as pd

from aoemf._data.journal import Trial
from aoemf._data.space import Decisions, Space
from aoemf.study import Study

Noise = Callable[[np.ndarray, np.random.Generator], np.ndarray]
USER_STREAM = 2**20  # separates the users' random stream from the study's


def click(probabilities: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a Bernoulli sample for each of ``probabilities``."""
    return (rng.random(len(probabilities)) < probabilities).astype(np.int8)


class Problem:
    """The tables of a study, and a simulator of its users.

    Args:
        candidates: As for `Study`.
        contexts: As for `Study`.
        decisions: As for `Study`, with actions numbered from zero.
        rewards: The expected feedback, of shape (context, action).
        side_effects: Of shape (candidate,): an additive effect that no decision explains.
        noise: Samples each user's feedback, given its expected value.
    """

    def __init__(
        self,
        candidates: pd.DataFrame,
        contexts: pd.DataFrame,
        decisions: Decisions,
        rewards: np.ndarray,
        side_effects: np.ndarray | None = None,
        noise: Noise = click,
    ) -> None:
        self.space = Space(candidates, contexts, decisions)
        self.rewards, self.noise = rewards[:, self.space.actions], noise
        self.side_effects = np.zeros(len(candidates)) if side_effects is None else side_effects

    @cached_property
    def truth(self) -> pd.Series:
        """v(M), by candidate."""
        metric = self.space.expectation(self.rewards.astype(float)) + self.side_effects
        return pd.Series(metric, self.space.candidates.index, name="truth")

    def study(self, **settings: Any) -> Study:
        """Return a `Study` of these tables, with ``settings`` as its other arguments."""
        return Study(self.space.candidates, self.space.contexts, self.space.policies, **settings)

    def deploy(self, trial: Trial, rng: np.random.Generator) -> pd.DataFrame:
        """Simulate a trial.

        Args:
            trial: A single-candidate trial, whose users are sampled with replacement by context
                weight, or a targeted trial, whose users follow its ``allocation``.
            rng: The source of contexts, actions and feedback.

        Returns:
            One row per user: context, action, feedback, and for a targeted trial, candidate.
        """
        space = self.space
        if trial.allocation is not None:
            users = trial.allocation["users"].to_numpy()
            context = space.contexts.index.get_indexer(trial.allocation["context"]).repeat(users)
            candidate_ids = trial.allocation["candidate"]
            candidate = space.candidates.index.get_indexer(candidate_ids).repeat(users)
        else:
            context = rng.choice(len(space.contexts), trial.size, p=space.weights)
            candidate = np.full(trial.size, space.get_candidate_index(trial.candidate))
        cumulative = np.empty((len(context), len(space.actions)))
        for index in np.unique(candidate):
            rows = candidate == index
            probabilities = space.policies.get_action_probabilities(index)
            cumulative[rows] = probabilities[context[rows]].cumsum(axis=1)
        action = (cumulative > rng.random((len(context), 1)) * cumulative[:, -1:]).argmax(axis=1)
        feedback = self.noise(self.rewards[context, action] + self.side_effects[candidate], rng)
        events = {"context": space.contexts.index[context], "action": space.actions[action]}
        if trial.allocation is not None:
            events["candidate"] = space.candidates.index[candidate]
        return pd.DataFrame(events | {"feedback": feedback})

    def iterate_trials(
        self,
        study: Study,
        seed: int,
        *,
        periods: Iterable[Any] = repeat(None),
        cells: Iterable[tuple[Any, int]] | None = None,
        totals: bool = False,
    ) -> Iterator[tuple[Trial, pd.DataFrame]]:
        """Ask, deploy and tell until the study, ``periods`` or ``cells`` is exhausted.

        Args:
            study: The study to advance.
            seed: With a trial's id, it determines that trial's users.
            periods: Each successive trial's period.
            cells: Pairs of a candidate and a size to deploy, instead of calling `Study.ask`.
            totals: Whether to tell the mean and its standard error instead of the rows.

        Yields:
            Each trial and its events, after the study has been told.
        """
        trials: Iterable[Trial | None]
        if cells is None:
            trials = map(study.ask, periods)
        else:
            trials = (
                study.add_trial(*c, period) for c, period in zip(cells, periods, strict=False)
            )
        for trial in trials:
            if trial is None:
                return
            events = self.deploy(trial, np.random.default_rng([USER_STREAM, seed, trial.id]))
            if totals:
                feedback = events["feedback"]
                error = None if feedback.isin([0, 1]).all() else feedback.sem()
                study.tell_totals(trial, len(feedback), feedback.mean(), error)
            else:
                study.tell(trial, events)
            yield trial, events


class ProblemConfig(Protocol):
    """A problem's parameters, as a frozen dataclass, so that runs can be cached under them."""

    def problem(self) -> Problem:
        """Build the problem."""
