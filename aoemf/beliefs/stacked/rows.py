"""The likelihood of the users' rows, with the effects of contexts and pairs integrated out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from aoemf.beliefs.stacked.belief import PairPosterior
from aoemf.beliefs.stacked.elimination import (
    Design,
    Level,
    compute_context_scores,
    compute_pair_scores,
    eliminate_effects,
    eliminate_level,
    make_design,
    stack_designs,
)
from aoemf.beliefs.stacked.layout import WeightLayout
from aoemf.beliefs.stacked.scales import ScalePrior
from aoemf.beliefs.stacked.sparse import make_indicator

BLOCK_UNITS = 6000  # the per-context variances are estimated on one block of contexts
MIN_NOISE = 1e-3  # as a share of the variance within cells


class _Block(NamedTuple):
    """The units of some contexts, sorted by pair."""

    design: Design
    units: np.ndarray
    pair_starts: np.ndarray
    context_starts: np.ndarray


class RowLikelihood:
    """Pools the rows into units, one for each pair and epoch, and learns their three variances.

    Attributes:
        pair_variance: The prior variance of a pair's own effect.
        context_variance: That of a context's own effect.
        noise: The variance of one user's feedback, as a share of the variance within cells.
    """

    def __init__(self, layout: WeightLayout) -> None:
        self.layout = layout
        self.local_prior = ScalePrior(layout.config.effect_scale, layout.config.scale_shape)
        self.pair_variance = self.local_prior.mean_variance
        self.context_variance, self.noise = self.pair_variance, 1.0
        self._pool_rows()

    def integrate(self, prior_pairs: PairPosterior) -> tuple[np.ndarray, PairPosterior]:
        """The Gram matrix over the response and the weights, and the pairs at zero weights."""
        policies, block_count = self.layout.space.policies, -(-len(self.unit_pair) // BLOCK_UNITS)
        context = np.unique(self.unit_pair // len(policies.actions), return_inverse=True)[1]
        order = np.argsort(context % block_count, kind="stable")
        gram, lefts = np.zeros_like(self.within), []
        rights: list[Design] = []
        for units in np.split(order, np.flatnonzero(np.diff(context[order] % block_count)) + 1):
            block = self._build_block(units)
            for _ in range(0 if rights else self.layout.config.iterations):
                self._update_variances(block)
            block_gram, pairs, contexts = self._eliminate(block)
            gram += block_gram
            rights += [
                stack_designs(
                    [level.sums.scale_rows(level.variance) for level in (pairs, contexts)]
                )
            ]
            pair = self.unit_pair[units[block.pair_starts]]
            lefts.append(
                (
                    pair,
                    pairs.retained,
                    pair[block.context_starts] // len(policies.actions),
                    contexts.variance,
                )
            )

        return self._to_weights(gram), self._get_pair_posterior(
            prior_pairs, lefts, stack_designs(rights)
        )

    def _get_pair_posterior(
        self, prior_pairs: PairPosterior, lefts: Sequence[tuple[np.ndarray, ...]], right: Design
    ) -> PairPosterior:
        """``right`` has a row for each logged pair and context, by block; ``lefts`` names them."""
        policies = self.layout.space.policies
        coupling = np.ones(len(policies.pairs))
        context_variance = np.full(len(policies.contexts), self.context_variance)
        pair_row, context_row, row_count = (
            np.full(len(coupling), -1),
            np.full(len(context_variance), -1),
            0,
        )
        for pair, retained, context, variance in lefts:
            is_taken = (columns := policies.find_columns(pair)) >= 0
            coupling[columns[is_taken]], context_variance[context] = retained[is_taken], variance
            pair_row[columns[is_taken]] = row_count + np.flatnonzero(is_taken)
            context_row[context] = row_count + len(pair) + np.arange(len(context))
            row_count += len(pair) + len(context)
        # The posterior mean of a pair's and its context's effects is linear in the residuals.
        left = make_indicator(pair_row, row_count, -1.0)
        left = (
            left + make_indicator(context_row[policies.pair_context], row_count, -coupling)
        ).astype(np.float32)
        response, split = right.dense[:, 0], right.dense.shape[1]
        loadings = [(slice(None), [left, right.dense, self.layout.to_design[:split, 1:]])]
        if right.sparse is not None:
            loadings.append((slice(None), [left, right.sparse, self.layout.to_design[split:, 1:]]))
        return PairPosterior(
            prior_pairs.mean - left @ response,
            prior_pairs.loadings + loadings,
            self.pair_variance * coupling,
            coupling,
            context_variance,
        )

    def _pool_rows(self) -> None:
        """Each unit's precision and mean, and the contrasts between cells within units."""
        observations, cell = self.layout.observations, self.layout.observations.cell
        epoch_count = len(self.layout.epochs.steps)
        keys, unit = np.unique(
            observations.pair * epoch_count + self.layout.epochs.of_cell[cell], return_inverse=True
        )
        self.unit_pair, self.unit_epoch = np.divmod(keys, epoch_count)
        precision = (self.layout.unit**2 / (observations.noise * observations.users))[cell]
        response = (observations.feedback - self.layout.center) / self.layout.unit
        self.unit_users, self.unit_precision = np.bincount(unit), np.bincount(unit, precision)
        self.unit_mean = np.bincount(unit, precision * response) / self.unit_precision
        shape = len(keys), len(observations.users)
        self.unit_cells = csr_array((precision / self.unit_precision[unit], (unit, cell)), shape)
        residual = response - self.unit_mean[unit]
        between = (self.unit_cells.T * self.unit_precision @ self.unit_cells).toarray()
        gram = np.diag(np.bincount(cell, precision, shape[1])) - between
        moment = np.bincount(cell, precision * residual, shape[1])
        self.within = np.zeros((len(self.layout.to_design),) * 2)
        columns = slice(1 + self.layout.dense_count, 1 + self.layout.dense_count + shape[1])
        self.within[columns, columns], self.within[0, 0] = gram, precision @ residual**2
        self.within[0, columns] = self.within[columns, 0] = moment
        squares = (response - response.mean()) ** 2
        self.kurtosis = max(squares @ squares * len(squares) / (squares.sum() ** 2 + 1e-300), 3)

    def _build_block(self, units: np.ndarray) -> _Block:
        context, action = np.divmod(self.unit_pair[units], len(self.layout.space.actions))
        rows = self.layout.features.get_rows(context, action)
        dense = self.layout.expand_over_epochs(self.unit_mean[units], rows, self.unit_epoch[units])
        actions = make_indicator(self.layout.action_column[action], self.layout.action_weight_count)
        pair_starts = np.flatnonzero(np.diff(self.unit_pair[units], prepend=-1))
        context_starts = np.flatnonzero(np.diff(context[pair_starts], prepend=-1))
        design = make_design(dense, [self.unit_cells[units], actions])
        return _Block(design, units, pair_starts, context_starts)

    def _eliminate(self, block: _Block) -> tuple[np.ndarray, Level, Level]:
        # What the features miss of each change over time is independent between units.
        variances, epochs = self.layout.prior.variances, self.layout.epochs
        change = (epochs.steps**2).sum(axis=1) * variances["change"]
        change += epochs.is_historical.sum(axis=1) * variances["historical"]
        variance = (
            self.noise / self.unit_precision[block.units] + change[self.unit_epoch[block.units]]
        )
        return eliminate_effects(
            block.design,
            1 / variance,
            block.pair_starts,
            block.context_starts,
            self.pair_variance,
            self.context_variance,
        )

    def _to_weights(self, gram: np.ndarray) -> np.ndarray:
        return self.layout.map_columns(self.layout.map_columns(gram + self.within / self.noise).T)

    def _update_variances(self, block: _Block) -> None:
        gram, pairs, contexts = self._eliminate(block)
        gram = self._to_weights(gram)
        mean, root = self.layout.prior.update_variances(gram[1:, 1:], gram[0, 1:])
        by_weight = np.block([[1, np.zeros(len(mean))], [-mean[:, None], root]])
        residual_and_root = self.layout.map_rows(by_weight)
        pair_users = np.add.reduceat(self.unit_users[block.units], block.pair_starts)
        by_pair = pairs.sums.multiply(residual_and_root)
        self.pair_variance = self._estimate_variance(
            *compute_pair_scores(pairs, contexts, by_pair), self.pair_variance, pair_users
        )
        # Where contexts have one logged pair, only the sum of the two variances is identified, and
        # simultaneous updates would oscillate. So the second is given the first's new value.
        retained = 1 / (1 + self.pair_variance * pairs.precision)
        contexts = eliminate_level(
            Design(by_pair), retained, pairs.precision, block.context_starts, self.context_variance
        )
        context_users = np.add.reduceat(pair_users, block.context_starts)
        self.context_variance = self._estimate_variance(
            *compute_context_scores(contexts), self.context_variance, context_users
        )

        # Repeats within a unit give the noise. Until there are enough, it is the residual variance.
        residual = residual_and_root[:, 0]
        within, row_count = residual @ self.within @ residual, self.unit_users.sum()
        precision, users = self.unit_precision[block.units], pair_users.sum()
        total = within / row_count + precision @ block.design.multiply(residual) ** 2 / users
        nested = (self.pair_variance + self.context_variance) * precision.sum() / users
        remainder = max(total - nested, total / 10)
        prior_count = 3 * self.kurtosis
        noise = (within + prior_count * remainder) / (
            row_count - len(self.unit_users) + prior_count
        )
        self.noise = max(noise, MIN_NOISE, min(1, prior_count / row_count))

    def _estimate_variance(
        self, score: np.ndarray, curvature: np.ndarray, variance: float, users: np.ndarray
    ) -> float:
        """The new variance of effects whose current one is ``variance``."""
        # Leave each effect's own prior out. Means of few, heavy-tailed users count for less.
        retained = np.maximum(1 - variance * curvature, 1e-9)
        weight = 1 / (1 + (self.kurtosis - 3) / (2 * users))
        return self.local_prior.estimate_variance(curvature / retained, score / retained, weight)
