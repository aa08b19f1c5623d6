"""The weights of the Gaussian model: their order, their prior and their design columns."""

import numpy as np
from scipy.linalg import block_diag
from scipy.sparse import csr_array

from aoemf._data.observations import Observations
from aoemf._data.space import Space
from aoemf.beliefs.stacked.config import StackedConfig
from aoemf.beliefs.stacked.features import PairFeatures, build_candidate_features
from aoemf.beliefs.stacked.scales import FLAT_VARIANCE, OutlierPrior, ScalePrior, WeightPrior
from aoemf.beliefs.stacked.terms import assign_epochs, build_drift_terms
from aoemf.beliefs.stacked.traffic import Traffic

MAX_ACTION_WEIGHTS = 256  # besides one for each deployed candidate; the rest keep their prior


def get_effect_unit(observations: Observations) -> float:
    """The feedback's standard deviation, or less where its mean is near one end of its range.

    For clicks it is 2p(1 − p), so a given change in log odds has one size at any click rate.
    """
    deviation = np.sqrt(observations.variance + observations.mean.var())
    mean = np.average(observations.mean, weights=observations.users)
    if observations.binary:
        mean = (mean * observations.users.sum() + 0.5) / (observations.users.sum() + 1)
        return 2 * mean * (1 - mean)
    if not (observations.has_rows.all() and (span := np.ptp(observations.feedback))):
        return deviation
    lowest = observations.feedback.min()
    return min(deviation, 2 * (mean - lowest) * (lowest + span - mean) / span)


class WeightLayout:
    """The regression of feedback, less ``center`` and over ``unit``, on all but the nested effects.

    The design's columns are the response, the pairs' features, their changes over epochs, the
    cells' indicators and the actions' indicators.

    Attributes:
        prior: The weights' groups and their variances.
        to_design: Shape (design column, 1 + weight): maps the response and the weights to them.
    """

    def __init__(
        self,
        space: Space,
        observations: Observations,
        features: PairFeatures,
        traffic: Traffic,
        config: StackedConfig,
    ) -> None:
        self.space, self.observations, self.features, self.config = (
            space,
            observations,
            features,
            config,
        )
        self.unit = get_effect_unit(observations)
        self.center = np.average(observations.mean, weights=observations.users)
        self.epochs = assign_epochs(observations, config)
        self.deployed = np.unique(observations.candidate[observations.is_trial_cell])
        self.totals_cells = np.flatnonzero(~observations.has_rows)
        self._select_actions(traffic)
        self._define_weights()

    def _select_actions(self, traffic: Traffic) -> None:
        """Give a weight to each of the actions that the most users have been shown."""
        observations, policies = self.observations, self.space.policies
        action_count = len(policies.actions)
        users = np.bincount(observations.pair % action_count, minlength=action_count).astype(float)
        if len(cells := self.totals_cells):
            self.totals_matrix = policies.get_matrix(observations.candidate[cells])
            self.totals_matrix = csr_array(
                self.totals_matrix * traffic.weights[policies.pair_context]
            )
            by_pair = observations.users[cells] @ self.totals_matrix
            users += np.bincount(policies.pair_action, by_pair, action_count)
        self.action_weight_count = min(
            int(np.count_nonzero(users)), MAX_ACTION_WEIGHTS + len(self.deployed)
        )
        rank = np.argsort(np.argsort(-users, kind="stable"))
        self.action_column = np.where(rank < self.action_weight_count, rank, -1)

    def _define_weights(self) -> None:
        observations, config, epochs = self.observations, self.config, self.epochs
        is_trial = observations.is_trial_cell[:, None]
        own = (observations.candidate[:, None] == self.deployed) * 1.0
        self.candidate_features = self.space.get_derived(build_candidate_features, config)
        self.drift_terms = build_drift_terms(observations, config)
        # A candidate's own effect changes between periods too.
        steps = epochs.steps[epochs.of_cell] * observations.has_periods
        own_change = (own[:, :, None] * steps[:, None]).reshape(len(own), -1)
        own_change = own_change[:, own_change.any(axis=0)]
        cell_terms = {
            name: (values[observations.candidate] * is_trial, config.settings_scale)
            for name, values in self.candidate_features.items()
        }
        cell_terms |= {"candidate": (own, config.candidate_scale)} | self.drift_terms
        width = len(self.features.change_columns)
        change_count = width * epochs.steps.shape[1] + own_change.shape[1]
        groups = self.features.groups | {
            "historical": (width * epochs.is_historical.shape[1], config.effect_scale),
            "change": (change_count, config.change_scale * bool(change_count)),
        }
        groups |= {name: (values.shape[1], scale) for name, (values, scale) in cell_terms.items()}
        self.totals_candidates = np.unique(observations.candidate[self.totals_cells])
        sparse = {"change", *self.candidate_features}
        if not observations.has_periods:
            sparse.add("walk")
        shapes = dict.fromkeys(sparse, config.sparse_scale_shape)
        shapes |= {"candidate": config.candidate_scale_shape, "trend": config.trend_scale_shape}
        priors: dict[str, tuple[int, ScalePrior | OutlierPrior | float]] = {
            name: (size, ScalePrior(scale, shapes.get(name, config.scale_shape)))
            for name, (size, scale) in groups.items()
        }
        priors |= {
            "outlier": (
                len(self.deployed),
                OutlierPrior(config.outlier_probability, config.large_effect),
            ),
            "intercept": (1, FLAT_VARIANCE),
            "local": (len(self.totals_candidates), 1.0),
            "action": (
                self.action_weight_count,
                ScalePrior(config.action_scale, config.scale_shape),
            ),
        }
        self.prior = WeightPrior(priors, self.features.mixture)
        constants = own, np.ones((len(own), 1)), np.zeros((len(own), len(self.totals_candidates)))
        self.cell_design = np.hstack([own_change, *(v for v, _ in cell_terms.values()), *constants])
        self.dense_count = self.prior.columns["change"].stop - own_change.shape[1]
        self.to_design = block_diag(
            np.eye(1 + self.dense_count), self.cell_design, np.eye(self.action_weight_count)
        )

    def expand_over_epochs(
        self, response: np.ndarray, rows: np.ndarray, epoch: np.ndarray
    ) -> np.ndarray:
        """The dense columns of the design, for the pairs' feature ``rows`` in these epochs."""
        time = np.hstack([self.epochs.is_historical, self.epochs.steps])[epoch]
        changes = time[:, :, None] * rows[:, None, self.features.change_columns]
        return np.hstack([response[:, None], rows, changes.reshape(len(rows), -1)])

    def map_columns(self, matrix: np.ndarray) -> np.ndarray:
        """``matrix @ self.to_design``, without the products with its identity blocks."""
        cells = np.cumsum([1 + self.dense_count, len(self.cell_design)])
        before, by_cell, after = np.split(matrix, cells, axis=1)
        return np.hstack([before, by_cell @ self.cell_design, after])

    def map_rows(self, matrix: np.ndarray) -> np.ndarray:
        """``self.to_design @ matrix``, likewise."""
        cells = np.cumsum([1 + self.dense_count, self.cell_design.shape[1]])
        before, by_cell, after = np.split(matrix, cells)
        return np.vstack([before, self.cell_design @ by_cell, after])
