"""Section 4.2: 3,000 trained CNNs, whose users are CIFAR-10's test images."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from aoemf.problems import Problem

PREDICTIONS, SURROGATE = "cnn_predictions.npz", "cnn_surrogate.npz"
SETTINGS = ["learning_rate", "momentum", "batch_size", "decay"]


@dataclass(frozen=True)
class CNNs:
    """The table that ``make cnn-table`` wrote. It holds the bytes, so workers need no file."""

    sha256: str
    file: bytes = field(compare=False, repr=False)

    @classmethod
    def load(cls, directory: Path) -> Self:
        """Read the table in ``directory``."""
        path = Path(directory, PREDICTIONS)
        if not path.exists():
            raise FileNotFoundError(f"{path} is missing. `make cnn-table` makes it.")
        file = path.read_bytes()
        return cls(hashlib.sha256(file).hexdigest(), file)

    def problem(self) -> Problem:
        """Build the problem."""
        return _build_problem(self)

    def stored(self, name: str) -> np.ndarray:
        """Return the array ``name`` of the file."""
        return np.load(BytesIO(self.file))[name]

    def record(self) -> dict[str, Any]:
        """Return the provenance of the table."""
        return json.loads(self.stored("record").item())


@lru_cache(maxsize=1)
def _build_problem(config: CNNs) -> Problem:
    candidates = pd.DataFrame({name: config.stored(name) for name in SETTINGS})
    predictions, labels = config.stored("predictions"), config.stored("labels")
    contexts = pd.DataFrame(index=range(len(labels)))
    decisions = pd.DataFrame(predictions, copy=False)
    return Problem(candidates, contexts, decisions, np.eye(labels.max() + 1)[labels])
