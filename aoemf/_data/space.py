"""The candidates, the contexts and the decisions: the search space of a study."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from aoemf._data import normalization, validation
from aoemf._data.encoding import encode
from aoemf._data.policies import Policies, read_policies
from aoemf._data.validation import TableError

MAX_CANDIDATES = 500_000
Derived = TypeVar("Derived")
Decisions: TypeAlias = pd.DataFrame | Callable[[pd.DataFrame], pd.DataFrame] | Policies


class Space:
    """The three tables, validated and sorted by id. It is immutable.

    Attributes:
        weights: p(x), of shape (context,).
        is_excluded: The column ``barred``, of shape (candidate,).
        offline_scores: That column, of shape (candidate,), or None.
        candidate_features: The encoded candidates, of shape (candidate, input).
        features: The encoded contexts, of shape (context, input).
    """

    def __init__(
        self, candidates: pd.DataFrame, contexts: pd.DataFrame, decisions: Decisions
    ) -> None:
        if isinstance(decisions, pd.DataFrame):
            decisions = normalization.normalize_table("decisions", decisions)
        self.candidates = _sort_by_id("candidates", candidates, decisions)
        self.contexts = _sort_by_id("contexts", contexts, decisions)
        validation.check_limit(len(self.candidates), MAX_CANDIDATES, "candidates")
        self.weights = _parse_weights(self.contexts)
        self.is_excluded = _parse_barred(self.candidates)
        self.offline_scores = _parse_offline_scores(self.candidates)
        reserved = ["barred", "offline_score"]
        self.candidate_features = encode(
            "candidates", self.candidates.drop(columns=reserved, errors="ignore")
        )
        self.features = encode("contexts", self.contexts.drop(columns="weight", errors="ignore"))
        ids = self.candidates.index, self.contexts.index
        if isinstance(decisions, Policies):
            if not (decisions.candidates.equals(ids[0]) and decisions.contexts.equals(ids[1])):
                raise TableError("Table 'decisions' must be given again for the new ids.")
            self.policies = decisions
        else:
            if callable(decisions):
                table = decisions(self.contexts.copy())
                decisions = normalization.normalize_table("decisions", table)
            self.policies = read_policies(decisions, *ids)
        self.actions = self.policies.actions
        self.shape = (len(self.contexts), len(self.actions))
        self._derived: dict[Hashable, Any] = {}

    def __len__(self) -> int:
        return len(self.candidates)

    def expectation(self, values: np.ndarray) -> np.ndarray:
        """Eq. 3 for all candidates: the sum over x and a of p(x) p(a | x, M) values[x, a].

        ``values`` has the shape (context, action, ...), and the result (candidate, ...).
        """
        context, action = self.policies.pair_context, self.policies.pair_action
        by_pair = values[context, action].reshape(len(context), -1)
        weighted = self.weights[context, None].astype(values.dtype) * by_pair
        by_policy = self.policies.multiply(self.distinct, weighted)
        return by_policy[self.policy_group].reshape(len(self), *values.shape[2:])

    @cached_property
    def policy_group(self) -> np.ndarray:
        """Each candidate's group of equivalent candidates, numbered in order of appearance."""
        # The expectation of random values is equal within a group, and almost surely only there.
        probe = np.random.default_rng(0).standard_normal(len(self.policies.pairs))
        probe *= self.weights[self.policies.pair_context]
        return pd.factorize(self.policies.multiply(np.arange(len(self)), probe))[0]

    @cached_property
    def distinct(self) -> np.ndarray:
        """The index of each policy group's first candidate."""
        return np.unique(self.policy_group, return_index=True)[1]

    @cached_property
    def deduplicated_weights(self) -> np.ndarray:
        """Sampling weights that sum to one in each policy group, and are zero if excluded."""
        return ~self.is_excluded / np.bincount(self.policy_group)[self.policy_group]

    def get_candidate_index(self, candidate: object) -> int:
        """Return the index of a candidate's id, or raise `TableError`."""
        index = int(normalization.get_indices([candidate], self.candidates.index)[0])
        if index < 0:
            raise TableError(f"Table 'candidates' has no candidate {candidate!r}.")
        return index

    def get_derived(self, build: Callable[..., Derived], *arguments: Hashable) -> Derived:
        """Return ``build(self, *arguments)``, computed once."""
        if (key := (build, arguments)) not in self._derived:
            self._derived[key] = build(self, *arguments)
        return self._derived[key]


def _sort_by_id(table: str, frame: pd.DataFrame, decisions: Decisions) -> pd.DataFrame:
    frame = normalization.normalize_table(table, frame)
    if isinstance(decisions, pd.DataFrame):
        frame = normalization.name_id_column(table, frame, decisions)
    frame = normalization.set_id_index(table, frame, normalization.STANDARD_COLUMNS[table][0])
    return frame.iloc[normalization.argsort_ids(frame.index)]


def _parse_weights(contexts: pd.DataFrame) -> np.ndarray:
    if "weight" not in contexts:
        return np.full(len(contexts), 1 / len(contexts))
    weights = normalization.parse_numbers("contexts", contexts["weight"])
    validation.raise_for_invalid_rows("contexts", contexts["weight"], weights < 0, "is negative")
    if not weights.any():
        raise TableError("Table 'contexts', column 'weight': every weight is zero.")
    return weights / weights.sum()


def _parse_barred(candidates: pd.DataFrame) -> np.ndarray:
    if "barred" not in candidates:
        return np.zeros(len(candidates), bool)
    is_barred = normalization.parse_booleans("candidates", candidates["barred"])
    if is_barred.all():
        raise TableError("Table 'candidates', column 'barred': every candidate is barred.")
    return is_barred


def _parse_offline_scores(candidates: pd.DataFrame) -> np.ndarray | None:
    if "offline_score" not in candidates:
        return None
    scores = normalization.parse_numbers("candidates", candidates["offline_score"], optional=True)
    is_missing = np.isnan(scores)
    return None if is_missing.all() else np.where(is_missing, np.nanmean(scores), scores)
