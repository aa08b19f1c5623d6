"""The simulated suite's problems. A seed draws the users and, except for the CNNs, the problem."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

from aoemf.methods import Method
from aoemf.problems import ProblemConfig
from aoemf.surrogates import Surrogate
from aoemf.surrogates.ridge import Ridge
from aoemf.surrogates.sparse_gp import SparseGP
from aoemf_book.bench.suite.misspecification import Drifting, NegatedSurrogate
from aoemf_book.paper.dense_head import DenseHead
from aoemf_book.paths import BOOK
from aoemf_book.problems.case import get_development_seeds, get_report_seeds
from aoemf_book.problems.classifiers import Classifiers
from aoemf_book.problems.cnn import SURROGATE
from aoemf_book.problems.contextual_bandit import ContextualBandit
from aoemf_book.problems.real import load_cnns
from aoemf_book.problems.segments import Segments

REPORT_SEEDS, DEVELOPMENT_SEEDS = get_report_seeds(30), get_development_seeds(10)
# One reward table for each development seed, then each reported seed. They are the 32nd to 71st
# tables whose `compute_bias` is at most 0.015 with 10 inducing points, and at least 0.04 with 5.
TABLE_SEEDS = (
    388, 394, 402, 412, 432, 438, 476, 483, 487, 526, 538, 543, 550, 574, 588, 591, 592, 605, 615,
    659, 666, 668, 670, 677, 693, 707, 715, 730, 740, 747, 756, 768, 771, 791, 793, 794, 804, 812,
    839, 851,
)  # fmt: skip


@dataclass(frozen=True)
class BenchmarkCase:
    """A problem, with the cells and the surrogate that every method gets on it."""

    description: str
    get_config: Callable[[int], ProblemConfig]  # from the seed
    size: int = 200
    cells: int = 20
    surrogate: Callable[[], Surrogate] = Ridge
    is_misspecified: bool = False  # whether it is designed to contradict the methods' priors
    is_slow: bool = False  # whether a second budget would take too long to simulate

    def supports_method(self, method: Method) -> bool:
        return not (method.needs_uncertainty and isinstance(self.surrogate(), DenseHead))

    def get_settings(self, method: Method, cells: int | None = None) -> dict[str, Any]:
        """The arguments of `Study` for a run of ``cells`` trials."""
        settings: dict[str, Any] = {"cell_sizes": [self.size]}
        settings["budget"] = self.size * (cells or self.cells)
        if method.default_surrogate is not None:
            surrogate = self.surrogate()
            if method.needs_uncertainty and not surrogate.has_uncertainty:
                surrogate = replace(surrogate, has_uncertainty=True)
            settings["surrogate"] = surrogate
        return settings


def _get_bandit_config(seed: int) -> ProblemConfig:
    return ContextualBandit(TABLE_SEEDS[[*DEVELOPMENT_SEEDS, *REPORT_SEEDS].index(seed)])


@cache
def _load_head() -> Surrogate:
    return DenseHead.load(BOOK / "data" / SURROGATE)


def _make_segments(family: int, **changes: Any) -> Callable[[int], Segments]:
    """Each family has draws of its own, so that the problems' results are independent."""
    return lambda seed: Segments(10_000 * family + seed, **changes)


BENCHMARK_CASES = {
    "low-bias": BenchmarkCase(
        "The contextual bandit on a new reward table; a sparse GP with 10 inducing points",
        _get_bandit_config,
        surrogate=partial(SparseGP, 10),
    ),
    "high-bias": BenchmarkCase(
        "The same tables, with 5 inducing points",
        _get_bandit_config,
        surrogate=partial(SparseGP, 5),
    ),
    "cnns": BenchmarkCase(
        "The 3,000 CNNs; the ResNet's head",
        lambda _: load_cnns(),
        1000,
        surrogate=_load_head,
        is_slow=True,
    ),
    "classifiers": BenchmarkCase(
        "120 classifiers of the breast cancer data, on a new split",
        partial(Classifiers, "breast cancer"),
        size=100,
    ),
    "recommender": BenchmarkCase(
        "1,000 users with four continuous traits, and clicks near 2%",
        _make_segments(1, contexts=1000, rate=0.02),
        size=5000,
    ),
    "capacity": BenchmarkCase(
        "Preferences oscillate in the traits, beyond the surrogate's capacity",
        _make_segments(2, frequency=3.0),
    ),
    "drift": BenchmarkCase(
        "A historical log of 4,000 users, and preferences that drift until the tenth trial",
        lambda seed: Drifting(_make_segments(3)(seed)),
    ),
    "missing-features": BenchmarkCase(
        "One trait of the four is a feature", _make_segments(4, shown_traits=1)
    ),
    "popular-is-bad": BenchmarkCase(
        "Candidates agree on the items that users like least",
        _make_segments(5, signal=-1.0),
        is_misspecified=True,
    ),
    "backwards": BenchmarkCase(
        "The surrogate's predictions are negated",
        _make_segments(6),
        surrogate=NegatedSurrogate,
        is_misspecified=True,
    ),
    "settings-only": BenchmarkCase(
        "Decisions do not matter; a bump in the settings does",
        _make_segments(7, signal=0.0, side_effect=0.15),
        is_misspecified=True,
    ),
}
