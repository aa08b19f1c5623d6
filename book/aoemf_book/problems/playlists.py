"""The book's running example, small enough to draw: who should be offered new music?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from aoemf.problems import Problem

FAMILIAR, NEW = 0, 1


@dataclass(frozen=True)
class Playlists:
    """A candidate offers new music to every listener whose curiosity is above its threshold."""

    groups: int = 40

    def problem(self) -> Problem:
        edges = np.linspace(0, 1, self.groups + 1).round(9)
        curiosity = (edges[:-1] + edges[1:]) / 2
        new_music_rate = 0.5 + 0.3 * (curiosity - 0.4) + 0.34 * np.sin(4 * np.pi * curiosity + 2.6)
        return Problem(
            candidates=pd.DataFrame({"threshold": edges}),
            contexts=pd.DataFrame({"curiosity": curiosity}),
            decisions=pd.DataFrame(np.where(curiosity[:, None] > edges, NEW, FAMILIAR)),
            rewards=np.column_stack([np.full(self.groups, 0.5), new_music_rate]),
        )
