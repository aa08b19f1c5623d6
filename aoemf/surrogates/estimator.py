"""Any scikit-learn estimator as the surrogate."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import has_fit_parameter

from aoemf._data.observations import Counts
from aoemf._data.space import Space
from aoemf._data.validation import check_limit
from aoemf.surrogates import Feedback

POOLING_THRESHOLD = 200_000  # users; above it, one weighted row stands for several equal rows
MAX_INPUT_VALUES = 500_000_000  # rows times columns: 4 GB


@dataclass(frozen=True)
class Estimator:
    """Fits a clone of a scikit-learn estimator to one row for each user.

    A row holds the context's encoded features, then the action, one-hot. Its target is the user's
    feedback if that is binary, and otherwise the mean feedback of its context and action.

    Args:
        estimator: A regressor, or for binary feedback a classifier with ``predict_proba``. An
            unset ``random_state`` is fixed.
    """

    estimator: Any
    has_uncertainty = False

    def __post_init__(self) -> None:
        name = type(self.estimator).__name__
        if self.binary_only and not hasattr(self.estimator, "predict_proba"):
            raise ValueError(
                f"surrogate {name} has no predict_proba, so it cannot estimate expected feedback. "
                "Wrap it in sklearn.calibration.CalibratedClassifierCV, or use a regressor."
            )
        if not hasattr(self.estimator, "predict"):
            raise ValueError(f"surrogate {name} has no predict: use a regressor or a classifier.")

    @property
    def binary_only(self) -> bool:
        return is_classifier(self.estimator)

    def feedback(self, space: Space, counts: Counts, contexts: np.ndarray) -> Feedback:
        """Fit to ``counts``, and return the expected feedback, of shape (contexts, actions)."""
        one_hot = np.eye(len(space.actions))
        pair, target, users = _group_equal_rows(counts)
        if np.ptp(target) == 0:
            return Feedback(np.full((len(contexts), len(one_hot)), float(target[0])))
        model = clone(self.estimator)
        unset = [
            k for k, v in model.get_params().items() if k.endswith("random_state") and v is None
        ]
        model.set_params(**dict.fromkeys(unset, 0))

        # Weights are no substitute for rows: leaf sizes, bins and bootstraps count rows.
        is_pooled = users.sum() > POOLING_THRESHOLD and has_fit_parameter(model, "sample_weight")
        repeats = np.ceil(users * (POOLING_THRESHOLD / users.sum() if is_pooled else 1)).astype(int)
        value_count = repeats.sum() * (space.features.shape[1] + len(one_hot))
        check_limit(value_count, MAX_INPUT_VALUES, "input values for the scikit-learn surrogate")
        # Shuffled, as users arrive, because an estimator's own cross-validation may not shuffle.
        rows = np.random.default_rng(0).permutation(np.repeat(np.arange(len(users)), repeats))
        inputs = np.hstack([space.features[counts.context], one_hot[counts.action]])[pair[rows]]
        weights = {"sample_weight": (users / repeats)[rows]} if is_pooled else {}
        model.fit(inputs, target[rows], **weights)

        def predict_action(action: np.ndarray) -> np.ndarray:
            inputs = np.hstack([space.features[contexts], np.tile(action, (len(contexts), 1))])
            return model.predict_proba(inputs)[:, 1] if self.binary_only else model.predict(inputs)

        return Feedback(np.column_stack([predict_action(action) for action in one_hot]))


def _group_equal_rows(counts: Counts) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each group's index in ``counts``, its target and its number of users."""
    pair, total = np.arange(len(counts.users)), counts.total
    if not np.array_equal(total, total.round().clip(0, counts.users)):
        return pair, total / counts.users, counts.users
    users = np.concatenate([total, counts.users - total])  # each pair's ones, then its zeros
    return np.tile(pair, 2)[users > 0], np.repeat([1, 0], len(pair))[users > 0], users[users > 0]
