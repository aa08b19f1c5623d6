"""The bandit instances of the book: four published ones, and parametrised families."""

import numpy as np

from aoemf.bandits import Instance

# From Poiani, Degenne, Kaufmann, Metelli and Restelli (2024).
PUBLISHED = {
    "5x2": Instance([[0.4, 0.5]] * 4 + [[0.5, 0.6]], (0.1, 0), (0.5, 5), 0.1),
    "4x5": Instance(
        [
            [0.946547, 0.772710, 0.881285, 0.828426, 0.849408],
            [0.852621, 0.870818, 0.851565, 0.837450, 0.840162],
            [0.816229, 0.905014, 0.820955, 0.835385, 0.849574],
            [0.909926, 1.059401, 1.008386, 0.974558, 0.985651],
        ],
        zeta=(0.1, 0.08, 0.05, 0.025, 0),
        costs=(0.05, 0.1, 0.2, 0.4, 5),
        sigma=0.1,
    ),
    "mu3": Instance(
        [
            [0.41, 0.45, 0.47, 0.48, 0.50],
            [0.35, 0.37, 0.38, 0.36, 0.35],
            [0.51, 0.56, 0.64, 0.62, 0.61],
            [0.41, 0.39, 0.40, 0.42, 0.43],
        ],
        zeta=(0.1, 0.08, 0.04, 0.02, 0),
        costs=(0.1, 0.125, 0.25, 0.5, 1),
        sigma=0.1,
    ),
}
NON_TERMINATING_INSTANCE = Instance([[0.46, 0.50], [0.64, 0.60]], (0.1, 0), (0.1, 5), 1)

# Mean costs at δ = 0.1 from running their code, github.com/riccardopoiani/adv-mf-bai. Explore-A
# has its bonus unscaled; MF-GRAD uses a heuristic threshold, and so has no guarantee.
PUBLIC_COSTS = {
    "explore-a": {"5x2": 2969, "4x5": 560, "mu3": 500},
    "explore-b": {"5x2": 4970, "4x5": 1923, "mu3": 605},
    "iise": {"5x2": 3564, "4x5": 363, "mu3": 235},
    "mf-grad": {"5x2": 522, "4x5": 78, "mu3": 51},
}


# Click rates of 0.1% and 0.3%, without and with a lower fidelity.
RARE_CLICKS = {
    "one fidelity": Instance([[0.001], [0.003]], [0], [1], rewards="bernoulli"),
    "two fidelities": Instance(
        [[0.0011, 0.001], [0.0029, 0.003]], (0.0001, 0), (1, 10), rewards="bernoulli"
    ),
}


def make_random_instance(seed: int) -> Instance:
    """Every fifth has 100 arms, every third has Bernoulli rewards, every fourth the worst bias.

    Top-two's constants were tuned on seeds from 1,000 up; the book reports on seeds below that.
    """
    rng = np.random.default_rng(seed)

    def sample_log_uniform(low: float, high: float) -> float:
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    arms = 100 if seed % 5 == 0 else int(rng.integers(2, 13))
    fidelities, is_bernoulli = int(rng.integers(2, 6)), seed % 3 == 0
    truth = rng.uniform(0.2, 0.7, arms)
    truth[0] = truth[1:].max() + sample_log_uniform(0.04, 0.2)
    zeta = sample_log_uniform(0.02, 0.3) * np.r_[1, np.sort(rng.random(fidelities - 2))[::-1], 0]
    costs = sample_log_uniform(3, 300) ** np.r_[0, np.sort(rng.random(fidelities - 2)), 1]
    bias = rng.uniform(-1, 1, (arms, fidelities))
    if seed % 4 == 0:
        bias[0], bias[1:] = -1, 1
    means = rng.permutation(truth[:, None] + bias * zeta)
    if is_bernoulli:
        return Instance(means.clip(0, 1), zeta, costs, 0.5, "bernoulli")
    return Instance(means, zeta, costs, sample_log_uniform(0.05, 0.5))


def make_equal_gap_instance(
    gap: float = 0.3, arms: int = 4, top_cost: float = 20, middle: float = 0
) -> Instance:
    """One arm ``gap`` above the rest, with three fidelities of which the cheapest is optimal.

    H depends only on ``gap`` and ``arms``. G depends on ``middle``, the middle fidelity's bias
    in units of ζ that brings its rate to the optimal one at √8 − 2 ≈ 0.83.
    """
    zeta = np.array([gap / 3, gap / 3, 0])
    bias = np.array([0, middle, 0]) * zeta
    return Instance([gap + bias] + [-bias] * (arms - 1), zeta, (1, 2, top_cost), 0.5)


def make_separated_instance(separation: float) -> Instance:
    """``NON_TERMINATING_INSTANCE`` with less noise, and its biases set for ``separation``."""
    shift = (separation + 0.02) / 2 * np.array([[-1, 0], [1, 0]])
    return Instance(
        NON_TERMINATING_INSTANCE.means + shift,
        NON_TERMINATING_INSTANCE.zeta,
        NON_TERMINATING_INSTANCE.costs,
        0.2,
    )


def make_near_tie_instance(gap: float) -> Instance:
    """Two arms with the worst-case bias: −ζ for the best arm and +ζ for the other."""
    zeta = np.array([0.2, 0.05, 0])
    return Instance([gap - zeta, zeta], zeta, (1, 3, 10), 1)


def make_rare_near_tie_instance(rate: float) -> Instance:
    """Two Bernoulli arms whose rates differ by a millionth of ``rate``, with worst-case bias."""
    zeta = np.array([rate / 10, 0])
    return Instance([rate * (1 + 1e-6) - zeta, rate + zeta], zeta, (1, 3), rewards="bernoulli")


def make_bernoulli_instance(truth: list[float]) -> Instance:
    """For regret, where only the costs of the fidelities matter."""
    return Instance(np.c_[truth, truth], (0.1, 0), (1, 10), 0.5, "bernoulli")
