"""A problem's arrays as the tables that a user would have."""

import numpy as np
import pandas as pd

from aoemf._data.results import get_decisions
from aoemf.problems import Problem


def tabulate_decisions(problem: Problem) -> pd.DataFrame:
    """Return the wide table of deterministic candidates' actions: a row for each context."""
    space = problem.space
    actions = np.transpose([get_decisions(space, index)[1] for index in range(len(space))])
    return pd.DataFrame(
        np.asarray(space.actions)[actions], space.contexts.index, space.candidates.index
    )
