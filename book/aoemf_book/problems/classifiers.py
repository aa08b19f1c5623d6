"""Classifiers of two real data sets that ship with scikit-learn.

They are the handwritten digits of Alpaydin and Kaynak (1998), and the Wisconsin breast cancer
measurements of Wolberg, Street and Mangasarian (1995).
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.decomposition import PCA
from sklearn.linear_model import RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from aoemf.problems import Problem

# A loader, the number of training rows, and whether columns differ in their units.
DATASETS = {"digits": (load_digits, 150, False), "breast cancer": (load_breast_cancer, 60, True)}
FAMILIES = {
    "linear": lambda smoothing: RidgeClassifier(alpha=10.0 * smoothing**4),
    "neighbours": lambda smoothing: KNeighborsClassifier(smoothing, algorithm="kd_tree"),
    "tree": lambda smoothing: DecisionTreeClassifier(min_samples_leaf=smoothing, random_state=0),
}


@dataclass(frozen=True)
class Classifiers:
    """Contexts are the rows that no candidate trained on; feedback is 1 for the correct class."""

    data: str = "digits"
    seed: int = 0

    def problem(self) -> Problem:
        return _build_problem(self)


@lru_cache(maxsize=2)
def _build_problem(config: Classifiers) -> Problem:
    load, training_count, has_mixed_units = DATASETS[config.data]
    data = load(as_frame=True)
    order = np.random.default_rng(config.seed).permutation(len(data.target))
    train, users = np.sort(order[:training_count]), np.sort(order[training_count:])
    rows, labels = data.data.to_numpy(), data.target.to_numpy()
    if has_mixed_units:
        rows = rows / rows[train].std(axis=0)
    components = PCA(svd_solver="full").fit(rows[train]).transform(rows)
    settings, decisions = {}, {}
    for family, component_count, smoothing in product(
        FAMILIES, [2, 3, 4, 6, 8, 12, 20, 40], [1, 2, 4, 8, 16]
    ):
        model = FAMILIES[family](smoothing).fit(components[train, :component_count], labels[train])
        name = f"{family}-{component_count}-{smoothing}"
        settings[name] = {"family": family, "components": component_count, "smoothing": smoothing}
        decisions[name] = model.predict(components[users, :component_count])
    return Problem(
        pd.DataFrame.from_dict(settings, orient="index"),
        data.data.iloc[users],
        pd.DataFrame(decisions, users),
        np.eye(labels.max() + 1)[labels[users]],
    )
