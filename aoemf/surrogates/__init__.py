"""Models of feedback, p(m | a, x)."""

from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from aoemf._data.observations import Counts
from aoemf._data.space import Space


class Feedback(NamedTuple):
    """Expected feedback. Its joint covariance over pairs is ``factor @ factor.T``."""

    mean: np.ndarray  # (context, action)
    factor: np.ndarray | None = None  # (context, action, rank); None without uncertainty


@runtime_checkable
class Surrogate(Protocol):
    """A model of feedback. It also says whether it is ``binary_only`` and ``has_uncertainty``."""

    @property
    def binary_only(self) -> bool: ...

    @property
    def has_uncertainty(self) -> bool: ...

    def feedback(self, space: Space, counts: Counts, contexts: np.ndarray) -> Feedback:
        """Fit to ``counts``, always from the same initial state, and predict.

        Args:
            space: The study's tables. ``space.features`` has a row for each context.
            counts: The users and the total feedback of each logged (context, action) pair.
            contexts: Shape (n,): the indices of the contexts to predict for.

        Returns:
            The expected feedback, of shape (n, action).
        """
