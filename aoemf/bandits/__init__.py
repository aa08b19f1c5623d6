"""Best-arm identification and regret minimisation in multi-fidelity bandits.

Only the names below are public. The modules ``model``, ``run``, ``search`` and ``state`` have no
leading underscore because a pickled `Search` refers to them.
"""

from aoemf.bandits._engine import METHODS
from aoemf.bandits._hardness import (
    Hardness,
    best_allocation,
    characteristic_cost,
    hardness,
    lower_bounds,
)
from aoemf.bandits._regret import Play, play, regret
from aoemf.bandits.instance import Instance
from aoemf.bandits.run import Result, identify
from aoemf.bandits.search import BiasWarning, Pull, Search

__all__ = [
    "METHODS",
    "BiasWarning",
    "Hardness",
    "Instance",
    "Play",
    "Pull",
    "Result",
    "Search",
    "best_allocation",
    "characteristic_cost",
    "hardness",
    "identify",
    "lower_bounds",
    "play",
    "regret",
]
