"""An e-mail problem with a simulated second metric, on which a guardrail sets a limit."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from aoemf import Trial
from aoemf.problems import Problem, ProblemConfig, click

METRIC = "unsubscribed"


@dataclass(frozen=True)
class Unsubscribes:
    """Adds unsubscribes to the events of ``base``, whose candidates must be deterministic.

    Attributes:
        base: The problem that provides the tables and the main metric.
        candidate_count: How many random distinct policies remain; 0 keeps all candidates.
        rates: The mean unsubscribe rate of each action.
        log_sd: The standard deviation of the log rate between (context, action) pairs.
        limit: The highest unsubscribe rate that meets the guardrail.
    """

    base: ProblemConfig
    candidate_count: int = 0
    rates: tuple[float, ...] = (0.002, 0.02, 0.005)
    log_sd: float = 0.5
    limit: float = 0.012

    def problem(self) -> "GuardrailProblem":
        return _build_problem(self)


class GuardrailProblem(Problem):
    """``unsubscribe_rates`` is each candidate's true value of the second metric."""

    def __init__(self, config: Unsubscribes) -> None:
        self._base, rng = config.base.problem(), np.random.default_rng(0)
        space = self._base.space
        kept = np.arange(len(space))
        if config.candidate_count:
            kept = np.sort(rng.choice(space.distinct, config.candidate_count, replace=False))
        actions = [space.policies.get_action_probabilities(index).argmax(axis=1) for index in kept]
        candidates = space.candidates.iloc[kept]
        decisions = pd.DataFrame(np.transpose(actions), space.contexts.index, candidates.index)
        super().__init__(candidates, space.contexts, decisions, self._base.rewards)
        factors = rng.lognormal(-(config.log_sd**2) / 2, config.log_sd, space.shape)
        self._pair_rates, self.limit = factors * config.rates, config.limit
        self.unsubscribe_rates = self.space.expectation(self._pair_rates[:, self.space.actions])

    def deploy(self, trial: Trial, rng: np.random.Generator) -> pd.DataFrame:
        events = self._base.deploy(trial, rng)
        contexts = self.space.contexts.index.get_indexer(events["context"])
        return events.assign(**{METRIC: click(self._pair_rates[contexts, events["action"]], rng)})

    def score_picks(self, picks: list[int]) -> pd.DataFrame:
        """Return whether each candidate index ``violates`` the guardrail, and its ``regret``.

        Regret is relative to the best candidate that meets the guardrail. A violation counts as
        the worst candidate of all.
        """
        truth, violates = self.truth.to_numpy(), self.unsubscribe_rates > self.limit
        regret = truth[~violates].max() - np.where(violates, truth.min(), truth)
        return pd.DataFrame(
            {"regret": regret[picks].astype("float32"), "violates": violates[picks]}
        )


@cache
def _build_problem(config: Unsubscribes) -> GuardrailProblem:
    return GuardrailProblem(config)
