"""The paper's surrogate for images: a pre-trained dense head on frozen ResNet features."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch.nn.functional import linear

from aoemf._data.observations import Counts
from aoemf._data.space import Space
from aoemf.surrogates import Feedback

LAYERS = ["hidden_weight", "hidden_bias", "output_weight", "output_bias"]
STEP_COUNT = 20
LEARNING_RATE = 0.003  # larger steps overfit the first few thousand users


@dataclass(frozen=True, eq=False)
class DenseHead:
    """P(m = 1 | a, x) is the softmax, at a, of two dense layers on x's features.

    Args:
        features: Principal components, of shape (context, component), sorted by context id.
        layers: The pre-trained arrays of `LAYERS`, with one output per action.
        is_frozen: Whether to skip retraining, which otherwise starts from ``layers`` at every fit.
    """

    features: np.ndarray
    layers: tuple[np.ndarray, ...]
    is_frozen: bool = False
    binary_only = True
    has_uncertainty = False

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read the file that ``make cnn-table`` writes, which holds no test label."""
        with np.load(path) as stored:
            return cls(stored["features"], tuple(stored[name] for name in LAYERS))

    def truncate_features(self, component_count: int) -> Self:
        """Return a weaker head, whose only inputs are the leading principal components."""
        layers = (self.layers[0][:, :component_count], *self.layers[1:])
        return replace(self, features=self.features[:, :component_count], layers=layers)

    def feedback(self, space: Space, counts: Counts, contexts: np.ndarray) -> Feedback:
        """Retrain on ``counts``, and predict every action's feedback in ``contexts``."""
        if (shape := (len(self.features), len(self.layers[-1]))) != space.shape:
            raise ValueError(f"The head covers {shape} contexts and actions, not {space.shape}.")
        layers = [_to_tensor(layer).requires_grad_() for layer in self.layers]
        if len(counts.context) and not self.is_frozen:
            self._retrain(layers, counts)
        with torch.no_grad():
            probabilities = _predict(_to_tensor(self.features[contexts]), layers)
        return Feedback(probabilities.double().numpy().T)

    def _retrain(self, layers: list[torch.Tensor], counts: Counts) -> None:
        logged, column = np.unique(counts.context, return_inverse=True)
        labels = np.zeros((2, len(layers[-1]), len(logged)))
        rate = counts.total / counts.users  # each pair counts once: its feedback never varies
        labels[:, counts.action, column] = rate, 1 - rate
        inputs, (positive, negative) = _to_tensor(self.features[logged]), _to_tensor(labels)
        adam = torch.optim.Adam(layers, LEARNING_RATE)
        for step in range(STEP_COUNT):
            adam.param_groups[0]["lr"] = LEARNING_RATE * (1 - step / STEP_COUNT)
            p = _predict(inputs, layers).clamp(1e-6, 1 - 1e-6)
            loss = -(positive * p.log() + negative * (1 - p).log()).sum() / len(column)
            adam.zero_grad()
            loss.backward()
            adam.step()


def _to_tensor(array: np.ndarray) -> torch.Tensor:
    return torch.tensor(array, dtype=torch.float32)


def _predict(features: torch.Tensor, layers: list[torch.Tensor]) -> torch.Tensor:
    """Shape (action, context): a softmax along the first axis is several times faster."""
    return linear(linear(features, *layers[:2]).relu(), *layers[2:]).T.softmax(0)
