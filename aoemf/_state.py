"""An immutable snapshot of a study, from which trials, checks and recommendations are computed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from aoemf._clustering import InflatedBelief, compute_design_effect
from aoemf._config import StudyConfig, resolve_surrogate
from aoemf._data.journal import FEEDBACK, Journal
from aoemf._data.normalization import parse_numbers
from aoemf._data.observations import Direction, Observations
from aoemf._data.space import Space
from aoemf._data.validation import TableError, raise_for_invalid_rows
from aoemf._guardrails import Guardrail
from aoemf.beliefs import Belief
from aoemf.methods import Method, StudyData, method_named


def get_reference_method() -> Method:
    """Return the method whose belief must confirm a clear winner: the others are overconfident."""
    return method_named("stacked")


@dataclass(frozen=True, eq=False)
class StudyState:
    config: StudyConfig
    journal: Journal
    data: StudyData
    control: int | None  # its candidate index
    guardrails: list[Guardrail]
    predictions: dict[Any, Any]  # the predictive checks' memo, shared while the space is the same
    get_design_effect: Callable[[str], float]  # by metric; memoized

    def get_belief(self, method: Method) -> Belief:
        """Return ``method``'s belief about the main metric, widened for returning users."""
        return InflatedBelief(self.data.get_belief(method.belief), self.get_design_effect(FEEDBACK))

    @property
    def has_results(self) -> bool:
        return self.config.method.can_learn_from(self.data.observations)

    @property
    def feasibility(self) -> np.ndarray:
        """By candidate, the probability of meeting all guardrails; 0 if it is barred."""
        return np.prod([~self.data.space.is_excluded, *(g.probability for g in self.guardrails)], 0)

    @property
    def unused_rows(self) -> dict[str, int]:
        """The number of historical rows that no model uses, by reason."""
        rows, method = self.journal.historical_rows, self.config.method
        if rows and not (method.supports_warm_start or self.data.surrogate):
            return {f"method {method.name!r} uses no historical log": len(rows.pair)}
        count = int((rows.pair < 0).sum()) if rows else 0
        return {"no candidate takes their action": count} if count else {}


def create_state(
    config: StudyConfig, space: Space, journal: Journal, surrogate: Any, previous: StudyState | None
) -> StudyState:
    """Return the snapshot of these tables, or raise if the results cannot be modelled."""
    is_same_space = previous is not None and previous.data.space is space
    if previous and is_same_space:
        control, predictions = previous.control, previous.predictions
    else:
        control = None if config.control is None else space.get_candidate_index(config.control)
        predictions = {}

    def create_data(metric: str, goal: Direction, surrogate: Any) -> StudyData:
        observations = Observations(journal, goal, metric)
        surrogate = resolve_surrogate(surrogate, config.method, space)
        if surrogate and surrogate.binary_only and not np.isin(observations.feedback, (0, 1)).all():
            column, name = journal.build_log_table()[metric].dropna(), type(surrogate).__name__
            problem = f"is not 0 or 1, as {name} requires; choose another surrogate"
            is_invalid = ~np.isin(parse_numbers("log", column), (0, 1))
            raise_for_invalid_rows("log", column, is_invalid, problem)
        cell_sizes = np.array(config.cell_sizes)
        return StudyData(space, observations, surrogate, cell_sizes, goal, config.seed)

    data = create_data(FEEDBACK, Direction(config.goal == "minimise"), surrogate)
    if config.feedback_model == "label":
        data = replace(data, feedback_model="label")
        _check_labels(data)
    get_design_effect = cache(partial(compute_design_effect, journal, config))
    guardrails = [
        Guardrail(
            name,
            bounds,
            create_data(name, Direction(False), None),
            config.method,
            control,
            get_design_effect,
        )
        for name, bounds in config.guardrails.items()
    ]
    return StudyState(config, journal, data, control, guardrails, predictions, get_design_effect)


def _check_labels(data: StudyData) -> None:
    """Raise unless the feedback is consistent with one correct action in each context."""
    counts = data.observations.count_by_pair(len(data.space.actions))
    correct = np.flatnonzero(counts.total > 0)
    is_mixed = counts.total[correct] < counts.users[correct]
    is_second = pd.Index(counts.context[correct]).duplicated()
    for index in np.flatnonzero(is_mixed | is_second):
        context = data.space.contexts.index.tolist()[counts.context[correct[index]]]
        previous, action = data.space.actions[counts.action[correct[[index - 1, index]]]].tolist()
        conflict = f"both {previous!r} and {action!r} as correct"
        if is_mixed[index]:
            conflict = f"{action!r} as both correct and wrong"
        raise TableError(
            f"The feedback in context {context!r} marks {conflict}, but feedback_model='label' "
            "means one correct action for each context. Correct the rows, or use 'auto'."
        )
