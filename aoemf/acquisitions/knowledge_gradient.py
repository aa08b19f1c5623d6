"""The knowledge gradient: the expected rise in the best posterior mean that a trial brings."""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import erfcx, logsumexp

from aoemf.beliefs import FeedbackBelief, FeedbackPosterior

SAMPLED_PAIRS = 64  # that represent one candidate's users


def compute_knowledge_gradient(
    belief: FeedbackBelief,
    options: np.ndarray,
    targets: np.ndarray,
    sizes: np.ndarray,
    pending: list[tuple[int, int]],
) -> np.ndarray:
    """The gain among ``targets`` from deploying each of ``options``, relative to the largest.

    It is the sum of the closed-form gains between the leader and each other target. A smaller cell
    earns the share of the largest one's gain that it has of its information: its own gradient
    would look one step ahead, and miss that precision also serves later trials.

    Args:
        belief: The current posterior.
        options: Shape (option,): the candidates that may be deployed.
        targets: Shape (target,): the candidates that may be recommended, the leader first.
        sizes: Shape (fidelity,): the cell sizes, ascending.
        pending: Each running trial's candidate and its users yet to be observed.

    Returns:
        Shape (fidelity, option).
    """
    pending = [(candidate, users) for candidate, users in pending if users]
    deployed = np.array([*options, *(candidate for candidate, _ in pending)])
    rows = np.union1d(deployed, targets)
    posterior, target_rows = belief.get_shortlist(rows), np.searchsorted(rows, targets)
    cells = _predict_cells(belief, posterior, np.searchsorted(rows, deployed))
    contrasts = posterior.loading[target_rows[1:]] - posterior.loading[target_rows[0]]
    root = np.eye(contrasts.shape[1])
    for (loading, cross, constant, per_user), (candidate, users) in zip(
        cells[len(options) :], pending, strict=True
    ):
        precision = 1 / (constant + per_user / users)
        root += loading.T * precision @ loading
        contrasts -= (cross[:, target_rows[1:]] - cross[:, target_rows[:1]]).T * precision @ loading
        # The same candidate's next cell meets the same pairs, whose own effects are then known.
        retained = 1 - constant * precision
        for index in np.flatnonzero(options == candidate).tolist():
            cells[index] = (*((part.T * retained).T for part in cells[index][:3]), per_user)
    if pending:
        root = solve_triangular(np.linalg.cholesky(root), np.eye(len(root)), lower=True).T
        contrasts = contrasts @ root

    deviations = np.empty((len(options), len(contrasts)))
    information = np.empty((len(sizes), len(options)))
    for index, (loading, cross, constant, per_user) in enumerate(cells[: len(options)]):
        loading = loading @ root if pending else loading
        noise = constant + per_user / sizes[:, None]
        factors = np.linalg.cholesky(loading @ loading.T + noise[:, None] * np.eye(len(loading)))
        covariance = loading @ contrasts.T + cross[:, target_rows[1:]] - cross[:, target_rows[:1]]
        deviations[index] = np.linalg.norm(
            solve_triangular(factors[-1], covariance, lower=True, check_finite=False), axis=0
        )
        log_ratios = np.log(
            factors.diagonal(0, 1, 2) ** 2 / (noise - constant * bool(belief.noise))
        )
        information[:, index] = np.maximum(log_ratios.sum(axis=1), 1e-12)
    deviations = np.maximum(deviations, 1e-6 * deviations.max(initial=0) + 1e-150)
    z = np.minimum((belief.mean[targets[0]] - belief.mean[targets[1:]]) / deviations, 1e3)
    # log E[max(Z − z, 0)], written so that it cannot underflow.
    log_excess = np.log((2 * np.pi) ** -0.5 - z * erfcx(z / np.sqrt(2)) / 2) - z**2 / 2
    log_gain = (
        logsumexp(np.log(deviations) + log_excess, axis=1)
        if len(contrasts)
        else np.zeros(len(options))
    )
    return np.exp(log_gain - log_gain.max()) * information / information[-1]


def _predict_cells(
    belief: FeedbackBelief, posterior: FeedbackPosterior, rows: np.ndarray
) -> list[tuple[np.ndarray, ...]]:
    """For a cell of each row, its pairs' mean feedback: the loading, the further covariance with
    the metrics, and the two parts of the remaining variance, ``constant + per_user / size``."""
    matrix, samples = posterior.matrix, []
    for row in rows:
        entries = slice(*matrix.indptr[row : row + 2])
        traffic = matrix.data[entries].astype(float)
        chosen, share = np.flatnonzero(traffic), traffic[traffic > 0]
        if len(chosen) > SAMPLED_PAIRS:  # systematic sampling; each one stands for several
            quantiles = (np.arange(SAMPLED_PAIRS) + 0.5) / SAMPLED_PAIRS
            chosen, counts = np.unique(
                np.searchsorted(traffic.cumsum(), quantiles), return_counts=True
            )
            share = counts / SAMPLED_PAIRS
        samples.append(
            (np.full(len(chosen), row), matrix.indices[entries][chosen], traffic[chosen], share)
        )
    row, pair, traffic, share = map(np.concatenate, zip(*samples, strict=True))
    # A label, which has no noise, is the same whichever candidate serves its context.
    loading, cross, variance = posterior.predict_feedback(row, pair, belief.noise > 0)
    variance = variance + 1e-6 * ((loading**2).sum(axis=1).max() or 1)
    columns = loading, cross, variance * traffic / share, (variance + belief.noise) / share, share
    ends = np.cumsum([len(sample[0]) for sample in samples])[:-1]
    cells = list(zip(*(np.split(column, ends) for column in columns), strict=True))
    if belief.has_rows:
        return [cell[:-1] for cell in cells]
    # Totals reveal only the cell's mean.
    return [
        (
            share[None] @ loading,
            share[None] @ cross,
            share[None] ** 2 @ constant,
            share[None] ** 2 @ per_user,
        )
        for loading, cross, constant, per_user, share in cells
    ]
