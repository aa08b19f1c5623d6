"""A plain A/B/n test: every candidate has an action of its own, and one may lead."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from aoemf.problems import Problem

CONTEXT_COUNT = 8


@dataclass(frozen=True)
class Arms:
    """All candidates click at ``rate``, except a random one whose rate is higher by ``lead``.

    Their one feature is independent of the metric.
    """

    seed: int
    candidates: int
    rate: float = 0.3
    lead: float = 0.0

    def problem(self) -> Problem:
        rng = np.random.default_rng(self.seed)
        rewards = np.full((CONTEXT_COUNT, self.candidates), self.rate)
        rewards[:, rng.integers(self.candidates)] += self.lead
        return Problem(
            pd.DataFrame({"irrelevant_feature": rng.random(self.candidates)}),
            pd.DataFrame({"age": rng.random(CONTEXT_COUNT)}),
            pd.DataFrame(np.tile(np.arange(self.candidates), (CONTEXT_COUNT, 1))),
            rewards,
        )
