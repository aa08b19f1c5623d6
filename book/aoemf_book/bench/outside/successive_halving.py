"""Successive halving: an equal budget for each round, after which the better half remains."""

from collections.abc import Iterator
from math import ceil, log2

import numpy as np

from aoemf_book.bench.outside.simulator import ArmStatistics, Simulator


def run_successive_halving(simulator: Simulator, arm_count: int) -> Iterator[int]:
    """Halve ``arm_count`` random candidates by their means over all rounds; yield the leader."""
    candidates = simulator.design[:arm_count]
    statistics, active = ArmStatistics(len(candidates)), np.arange(len(candidates))
    for cells in np.array_split(np.arange(simulator.cells), ceil(log2(len(candidates)))):
        for _ in cells:
            arms = statistics.allocate_evenly(active, simulator.size)
            statistics.add(arms, simulator.deploy(candidates[arms])["feedback"])
            yield candidates[active[simulator.select_argmax(statistics.means[active])]]
        active = simulator.rng.permutation(active)  # breaks ties
        active = active[np.argsort(-statistics.means[active], kind="stable")]
        active = active[: ceil(len(active) / 2)]
