"""What every candidate decides in every context: p(a | x, M)."""

from abc import ABC, abstractmethod

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from aoemf._data import normalization, validation
from aoemf._data.validation import TableError

MAX_DECISIONS = 1_000_000_000
MAX_PAIRS = 2_000_000
CHUNK_SIZE = 1_000_000  # decisions in memory at a time as wide integers
TILE_CONTEXTS = 512  # so that a tile's share of the pair values stays in the CPU's cache
TABLE = "decisions"


class Policies(ABC):
    """The matrix of p(a | x, M), with a row for each candidate and a column for each pair.

    Attributes:
        pairs: The sorted ids, ``context * len(actions) + action``, of the pairs that some
            candidate takes. Only these have columns.
        pair_context: The context of each column.
        pair_action: The action of each column.
    """

    def __init__(self, candidates: pd.Index, contexts: pd.Index, actions: pd.Index) -> None:
        self.candidates, self.contexts = candidates, contexts
        self.actions = actions[normalization.argsort_ids(actions)]

    @abstractmethod
    def get_matrix(self, rows: np.ndarray, contexts: slice = slice(None)) -> csr_array:
        """These candidates' rows, with entries in ``contexts`` only."""

    def multiply(self, rows: np.ndarray, values: np.ndarray, step: int = 1) -> np.ndarray:
        """``get_matrix(rows) @ values`` over every ``step``-th context, a tile at a time."""
        product = np.zeros((len(rows), *values.shape[1:]))
        height = CHUNK_SIZE // min(TILE_CONTEXTS, len(self.contexts))
        for first in range(0, len(self.contexts), TILE_CONTEXTS * step):
            contexts = slice(first, first + TILE_CONTEXTS * step, step)
            for start in range(0, len(rows), height):
                tile = self.get_matrix(rows[start : start + height], contexts)
                product[start : start + height] += tile @ values
        return product

    def find_columns(self, pairs: np.ndarray) -> np.ndarray:
        """The column of each pair id, or -1 if no candidate takes that pair."""
        columns = np.searchsorted(self.pairs, pairs).clip(max=len(self.pairs) - 1)
        return np.where(self.pairs[columns] == pairs, columns, -1)

    def get_probabilities(
        self, candidate: int, context: np.ndarray, action: np.ndarray
    ) -> np.ndarray:
        """One candidate's p(action[i] | context[i]), for each i."""
        row = np.append(self.get_matrix(np.array([candidate])).toarray(), 0)
        return row[self.find_columns(context * len(self.actions) + action)]

    def get_actions(self, candidate: np.ndarray, context: np.ndarray) -> np.ndarray:
        """The most probable action of ``candidate[i]`` in ``context[i]``, for each i."""
        actions = np.empty(len(context), int)
        for index in np.unique(candidate):
            row, is_own = self.get_matrix(np.array([index])), candidate == index
            columns = row.indices[np.argsort(row.data, kind="stable")]
            by_context = np.empty(len(self.contexts), int)
            by_context[self.pair_context[columns]] = self.pair_action[columns]
            actions[is_own] = by_context[context[is_own]]
        return actions

    def get_action_probabilities(self, candidate: int) -> np.ndarray:
        """One candidate's p(a | x), of shape (context, action)."""
        row = self.get_matrix(np.array([candidate]))
        probabilities = np.zeros((len(self.contexts), len(self.actions)), row.dtype)
        probabilities.flat[self.pairs[row.indices]] = row.data
        return probabilities

    def _set_pairs(self, pairs: np.ndarray) -> None:
        validation.check_limit(len(pairs), MAX_PAIRS, "distinct (context, action) in decisions")
        self.pairs = pairs
        self.pair_context, self.pair_action = np.divmod(pairs, len(self.actions))


class WidePolicies(Policies):
    """Deterministic candidates. A decision is stored as its rank among its context's pairs."""

    def __init__(self, table: pd.DataFrame, candidates: pd.Index, contexts: pd.Index) -> None:
        validation.check_limit(table.size, MAX_DECISIONS, "decisions")
        table = normalization.set_id_index(TABLE, table, "context")
        row_order = _align_ids(table.index.to_series(), contexts, "contexts")
        header = pd.Series(table.columns, ["header"] * table.shape[1], name="candidate")
        column_order = _align_ids(header, candidates, "candidates")
        step = max(1, CHUNK_SIZE // len(contexts))
        parts = [slice(start, start + step) for start in range(0, len(candidates), step)]
        factorized = [_factorize_actions(table.iloc[:, column_order[part]]) for part in parts]
        super().__init__(candidates, contexts, _get_distinct([labels for _, labels in factorized]))
        shape, dtype = (len(candidates), len(contexts)), np.min_scalar_type(len(self.actions))
        self._ranks = np.empty(shape, dtype)
        for part, (codes, labels) in zip(parts, factorized, strict=True):
            action_index = normalization.get_indices(labels, self.actions).astype(dtype)
            self._ranks[part] = action_index.take(codes.take(row_order, axis=1))
        self._set_pairs(self._replace_actions_with_ranks())
        self._first_column = np.searchsorted(self.pair_context, range(shape[1])).astype(np.int32)

    def get_matrix(self, rows: np.ndarray, contexts: slice = slice(None)) -> csr_array:
        columns = self._ranks[rows, contexts] + self._first_column[contexts]
        starts = np.arange(0, columns.size + 1, columns.shape[1], dtype=np.int32)
        entries = np.ones(columns.size, np.float32), columns.ravel().astype(np.int32, copy=False)
        return csr_array((*entries, starts), shape=(len(rows), len(self.pairs)))

    def _replace_actions_with_ranks(self) -> np.ndarray:
        """Returns the ids of the pairs that occur."""
        action_count, pairs = len(self.actions), []
        width = max(1, CHUNK_SIZE // max(action_count, len(self.candidates) // 8))
        for first in range(0, len(self.contexts), width):
            block = self._ranks[:, first : first + width]
            occurs = np.zeros((block.shape[1], action_count), bool)
            block_pairs = block + np.arange(0, occurs.size, action_count)
            occurs.reshape(-1)[block_pairs] = True
            if not occurs.all():
                block[:] = (occurs.cumsum(axis=1) - 1).astype(block.dtype).take(block_pairs)
            pairs.append(first * action_count + np.flatnonzero(occurs))
            if sum(map(len, pairs)) > MAX_PAIRS:
                break  # the caller rejects the table
        return np.concatenate(pairs)


class LongPolicies(Policies):
    """Candidates listed a decision to a row, with its probability when they are stochastic."""

    def __init__(self, table: pd.DataFrame, candidates: pd.Index, contexts: pd.Index) -> None:
        validation.require_columns(TABLE, table, ["candidate", "context", "action"])
        candidate = normalization.require_indices(
            TABLE, table["candidate"], candidates, "candidates"
        )
        context = normalization.require_indices(TABLE, table["context"], contexts, "contexts")
        validation.raise_for_invalid_rows(
            TABLE, table["action"], table["action"].isna(), "is not an action"
        )
        super().__init__(candidates, contexts, _get_distinct([table["action"].unique()]))
        pair = context * len(self.actions) + normalization.get_indices(
            table["action"], self.actions
        )
        probability = np.ones(len(table))
        if "probability" in table:
            probability = normalization.parse_numbers(TABLE, table["probability"])
            validation.raise_for_invalid_rows(
                TABLE, table["probability"], probability < 0, "is negative"
            )
        if len(table) < len(candidates) * len(contexts):
            incomplete = int(np.bincount(candidate, minlength=len(candidates)).argmin())
            missing = np.setdiff1d(np.arange(len(contexts)), context[candidate == incomplete])[0]
            raise self._make_total_error(incomplete, missing, 0)
        slot = candidate * len(contexts) + context
        totals = np.bincount(slot, probability, len(candidates) * len(contexts))
        for invalid in np.flatnonzero(np.abs(totals - 1) > 0.02):  # 0.33 three times passes
            raise self._make_total_error(*divmod(int(invalid), len(contexts)), totals[invalid])
        is_taken = probability > 0
        column, pairs = pd.factorize(pair[is_taken], sort=True)
        self._set_pairs(pairs)
        entries = (probability / totals[slot])[is_taken], (candidate[is_taken], column)
        self._matrix = csr_array(entries, shape=(len(candidates), len(pairs)))
        # Selecting columns reads the whole matrix, so each slice of contexts is selected once.
        self._selections = {range(len(contexts)): self._matrix}

    def get_matrix(self, rows: np.ndarray, contexts: slice = slice(None)) -> csr_array:
        if (selected := range(len(self.contexts))[contexts]) not in self._selections:
            columns = np.flatnonzero(np.isin(self.pair_context, selected))
            part = self._matrix[:, columns]
            entries = part.data, columns[part.indices], part.indptr
            self._selections[selected] = csr_array(entries, shape=self._matrix.shape)
        return self._selections[selected][rows]

    def _make_total_error(self, candidate: int, context: int, total: float) -> TableError:
        candidate_id = validation.to_python_scalar(self.candidates[candidate])
        context_id = validation.to_python_scalar(self.contexts[context])
        return TableError(
            f"Table {TABLE!r}: the rows of candidate {candidate_id!r} "
            f"in context {context_id!r} have a total probability of "
            f"{total:g}, not 1. Give one row, or rows whose 'probability' sums to 1."
        )


def read_policies(table: pd.DataFrame, candidates: pd.Index, contexts: pd.Index) -> Policies:
    """Validate a wide or a long table of decisions against the sorted ids."""
    validation.require_columns(TABLE, table, [])
    is_long = "candidate" in table.columns and "action" in table.columns
    return (LongPolicies if is_long else WidePolicies)(table, candidates, contexts)


def _factorize_actions(block: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Codes of shape (candidate, context), and the actions that they index."""
    codes, labels = pd.factorize(block.to_numpy().T.ravel())
    codes = codes.reshape(-1, len(block))
    for column in np.flatnonzero(codes.min(axis=1) < 0):
        validation.raise_for_invalid_rows(
            TABLE, block.iloc[:, column], codes[column] < 0, "is not an action"
        )
    return codes.astype(np.min_scalar_type(len(labels))), labels


def _align_ids(ids: pd.Series, expected: pd.Index, reference_table: str) -> np.ndarray:
    """The index in ``ids`` of each expected id. ``ids`` must list exactly those."""
    indices = normalization.require_indices(TABLE, ids, expected, reference_table)
    validation.raise_for_invalid_rows(TABLE, ids, pd.Index(indices).duplicated(), "is repeated")
    for missing in np.setdiff1d(np.arange(len(expected)), indices):
        name = validation.to_python_scalar(expected[missing])
        raise TableError(
            f"Table {TABLE!r} has nothing for {name!r}, which is in {reference_table}."
        )
    return np.argsort(indices)


def _get_distinct(groups: list[np.ndarray]) -> pd.Index:
    labels = pd.Index(
        list({validation.to_python_scalar(label): None for group in groups for label in group})
    )
    return normalization.deduplicate_ids(labels)
