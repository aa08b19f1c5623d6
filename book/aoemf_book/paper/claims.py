"""The paper's claims, each split into comparisons of two methods on one metric."""

from itertools import product
from math import inf
from typing import NamedTuple

PM, UCB, CHOSEN = "aoe-mf-pm", "aoe-mf-ucb", "aoe-mf-pm, chosen cells"
BEST, GAP, AVERAGE_GAP = "best observation", "gap", "average gap"
# What counts as "almost zero", "no worse" and "equal". Fixed before any method was compared.
MARGIN = {GAP: 0.005, BEST: 0.01}
STATEMENTS = {
    1: "Low bias: AOE-MF-PM and AOE-MF-UCB beat random, BO and AOE on both metrics.",
    2: "Low bias: AOE-MF-PM's gap is almost zero; AOE converges more slowly and ends worse.",
    3: "High bias: AOE-MF-PM is no worse than BO; AOE does poorly.",
    4: "High bias: AOE-MF-UCB is better than AOE on the best observation, and equal on the gap.",
    5: "High bias: random beats AOE and AOE-MF-UCB on the best observation.",
    6: "CNNs: AOE-MF-PM with two cell sizes beats random, BO and itself with one, on both metrics.",
}


class Comparison(NamedTuple):
    """Asserts that the advantage of ``first`` over ``second`` lies between two bounds.

    The advantage is positive if ``first`` is better. A ``second`` of None has a gap of zero.
    """

    claim: int
    first: str
    second: str | None
    metric: str
    relation: str = "beats"
    above: float = 0.0
    below: float = inf

    @property
    def description(self) -> str:
        return f"{self.first} {self.relation} {self.second or 'zero'}"


LOW_BIAS = [
    *(Comparison(1, *names) for names in product([PM, UCB], ["random", "bo", "aoe"], [BEST, GAP])),
    Comparison(2, PM, None, GAP, "is almost at", -MARGIN[GAP]),
    Comparison(2, PM, "aoe", AVERAGE_GAP),
    Comparison(2, PM, "aoe", GAP),
]
HIGH_BIAS = [
    *(Comparison(3, PM, "bo", m, "is no worse than", -MARGIN[m]) for m in (BEST, GAP)),
    *(Comparison(3, "bo", "aoe", metric) for metric in (BEST, GAP)),
    Comparison(4, UCB, "aoe", BEST),
    Comparison(4, UCB, "aoe", GAP, "equals", -MARGIN[GAP], MARGIN[GAP]),
    *(Comparison(5, "random", second, BEST) for second in ("aoe", UCB)),
]
BY_INDUCING_POINTS = {10: LOW_BIAS, 5: HIGH_BIAS}
CNNS = [Comparison(6, CHOSEN, *names) for names in product(["random", "bo", PM], [BEST, GAP])]
