"""A method is a surrogate of feedback, a belief about the metric, and an acquisition."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any, NamedTuple, TypeVar

import numpy as np

from aoemf._data.observations import Direction, Observations
from aoemf._data.space import Space
from aoemf.beliefs import Belief
from aoemf.beliefs.stacked.traffic import Traffic, estimate_traffic
from aoemf.surrogates import Surrogate

# A method's module loads on first use: GPy alone takes longer to import than all the rest.
METHOD_MODULES = {"stacked": "stacked"} | dict.fromkeys(
    ["random", "bo", "bo-centred", "aoe", "aoe-mf-ucb", "aoe-mf-pm", "aoe-mf-pm-ei"], "paper"
)
# The independent random streams of a study's seed.
INITIAL_DESIGN_STREAM, ACQUISITION_STREAM, FIT_STREAM, RECOMMENDATION_STREAM = range(4)
FittedBelief = TypeVar("FittedBelief", bound=Belief)


@dataclass(frozen=True, eq=False)
class StudyData:
    """A study's tables and settings: all that a method may use. It excludes the true metric."""

    space: Space
    observations: Observations
    surrogate: Surrogate | None
    cell_sizes: np.ndarray
    goal: Direction
    seed: int
    feedback_model: str = "auto"  # "label": each context has one correct action

    def rng(self, *stream: int) -> np.random.Generator:
        """Return a new generator that depends only on the seed and ``stream``."""
        return np.random.default_rng([self.seed, len(stream), *stream])

    def get_belief(self, fit: Callable[["StudyData"], FittedBelief]) -> FittedBelief:
        """Return ``fit(self)``, computed once for each function."""
        if fit not in self._beliefs:
            self._beliefs[fit] = fit(self)
        return self._beliefs[fit]

    @cached_property
    def _beliefs(self) -> dict[Callable, Any]:
        return {}

    @cached_property
    def traffic(self) -> Traffic:
        """Each context's share of arriving users."""
        return estimate_traffic(self.space, self.observations)

    @property
    def deployed(self) -> np.ndarray:
        """The sorted indices of the candidates that have results."""
        return np.unique(self.observations.candidate[self.observations.is_trial_cell])


class Allocation(NamedTuple):
    """A targeted trial: ``users[i]`` users of ``context[i]`` get ``candidate[i]``, by index."""

    context: np.ndarray
    candidate: np.ndarray
    users: np.ndarray


@dataclass(frozen=True)
class AcquisitionContext:
    """What an acquisition function needs besides the data, for one call of `Study.ask`."""

    allowed: np.ndarray  # by candidate: whether it may be deployed
    pending: list[tuple[int, int]]  # each candidate still running, and the users yet to be observed
    rng: np.random.Generator
    eligible: np.ndarray  # by candidate: whether it may be recommended
    pending_allocations: tuple[Allocation, ...] = ()  # the users yet to be observed


@dataclass(frozen=True)
class Method:
    """A named composition of a surrogate, a belief and an acquisition function, ``gain``."""

    name: str
    belief: Callable[[StudyData], Belief]
    # Of shape (fidelity, candidate), or (candidate,) if the method always takes the largest cell.
    gain: Callable[[StudyData, AcquisitionContext], np.ndarray]
    default_surrogate: Callable[[Space], Surrogate | None] | None = None  # None if it takes none
    surrogate_belief: Callable[[StudyData], Belief] | None = None  # Eq. 3, where it is a step
    needs_uncertainty: bool = False
    supports_warm_start: bool = False
    # Allocates at most this many users to a targeted trial; None if the method has no such design.
    allocate: Callable[[StudyData, AcquisitionContext, int], Allocation] | None = None
    config: Any = None  # a frozen dataclass of its hyperparameters

    def can_learn_from(self, observations: Observations) -> bool:
        """Whether ``observations`` hold a trial, or a historical log that the method uses."""
        cells = observations.is_trial_cell
        return bool(len(cells) if self.supports_warm_start else cells.any())


def method_named(name: str) -> Method:
    """Return the method ``name``; raise `ValueError` if it is not in `METHOD_MODULES`."""
    if name not in METHOD_MODULES:
        raise ValueError(
            f"There is no method {name!r}. The methods are: {', '.join(METHOD_MODULES)}."
        )
    return import_module(f"{__name__}.{METHOD_MODULES[name]}").METHODS[name]
