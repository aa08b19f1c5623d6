"""E-mail targeting policies, replayed on a randomised experiment (Hillstrom 2008)."""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
import pandas as pd

from aoemf import Trial
from aoemf.problems import Problem
from aoemf_book.problems.downloads import PublicFile
from aoemf_book.problems.own_action import sample_candidates

CUSTOMERS = PublicFile(
    "W-Tran/uplift-modelling",
    "0b9b1787a33a0f67bd66dda6910b08fa67c1564d",
    "data/hillstrom/Kevin_Hillstrom_MineThatData_E-MailAnalytics_DataMiningChallenge_2008.03.20.csv",
    "27bab8c5d3669f26ec08ebb50a0a78317542f29501156f2e2af6781fab4cd7e2",
)
ACTIONS = ["No E-Mail", "Mens E-Mail", "Womens E-Mail"]


@dataclass(frozen=True)
class Hillstrom:
    """Contexts are customer segments; feedback is the ``outcome`` of a resampled real customer.

    Each candidate is a ridge regression for each e-mail, fitted to a sample of the
    ``training_count`` customers who are left out of the replay. It sends the e-mail with the
    larger predicted uplift, if that exceeds ``threshold`` times the mean uplift.
    With ``own_action_count``, that many candidates remain, each as an action of its own.
    """

    outcome: str = "visit"
    own_action_count: int = 0
    customers: PublicFile = CUSTOMERS
    training_count: int = 16_000
    min_segment_size: int = 240
    targets: tuple[str, ...] = ("visit", "conversion", "spend")
    training_sizes: tuple[int, ...] = (500, 1000, 2000, 4000, 8000)
    feature_counts: tuple[int, ...] = (2, 4, 7)
    shrinkages: tuple[int, ...] = (1, 100, 1000)
    thresholds: tuple[float, ...] = (0.0, 0.5, 1.0)

    def problem(self) -> Problem:
        return _build_problem(self)


class ReplayProblem(Problem):
    """Draws each user's feedback from the ``rows`` (context, action, feedback) of the same pair.

    ``logged_actions[x, a]`` is the action in ``rows`` that the study's action a means in context x.
    """

    def __init__(
        self,
        candidates: pd.DataFrame,
        contexts: pd.DataFrame,
        decisions: pd.DataFrame,
        rows: pd.DataFrame,
        logged_actions: np.ndarray,
    ) -> None:
        rows = rows.sort_values(["context", "action"], kind="stable")
        by_pair = rows.groupby(["context", "action"])["feedback"]
        counts = by_pair.size()
        means, self._counts, self._starts = (
            np.take_along_axis(statistic.unstack().to_numpy(), logged_actions, axis=1)
            for statistic in (by_pair.mean(), counts, counts.cumsum() - counts)
        )
        super().__init__(candidates, contexts, decisions, means)
        self._feedback = rows["feedback"].to_numpy()

    def deploy(self, trial: Trial, rng: np.random.Generator) -> pd.DataFrame:
        events = super().deploy(trial, rng)
        pair = events["context"].to_numpy(), events["action"].to_numpy()
        row_indices = self._starts[pair] + rng.integers(self._counts[pair])
        return events.assign(feedback=self._feedback[row_indices])


@cache
def _build_problem(config: Hillstrom) -> Problem:
    rng = np.random.default_rng(0)
    customers = pd.read_csv(config.customers.fetch())
    customers = customers.iloc[rng.permutation(len(customers))].reset_index(drop=True)
    customers["action"] = customers["segment"].map(ACTIONS.index)
    features = customers[["recency", "mens", "womens", "newbie"]].assign(
        log_history=np.log(customers["history"]),
        rural=customers["zip_code"] == "Rural",
        urban=customers["zip_code"] == "Urban",
    )
    features = (features - features.mean()).astype(float) / features.std()
    training, replay = customers[: config.training_count], customers[config.training_count :]
    segment = _assign_segments(replay, config.min_segment_size)
    contexts = features[config.training_count :].groupby(segment).mean()
    grid = {
        "target": config.targets,
        "training_size": config.training_sizes,
        "feature_count": config.feature_counts,
        "shrinkage": config.shrinkages,
        "threshold": config.thresholds,
    }
    candidates, decisions = pd.DataFrame(product(*grid.values()), columns=list(grid)), []
    inputs, action = features.to_numpy(), training["action"].to_numpy()
    for target, size, feature_count, shrinkage, threshold in candidates.itertuples(index=False):
        sample = rng.choice(len(training), size, replace=False)
        columns = rng.permutation(inputs.shape[1])[:feature_count]
        predictions = []
        for rows in (sample[action[sample] == index] for index in range(len(ACTIONS))):
            x, y = inputs[np.ix_(rows, columns)], training[target].to_numpy()[rows]
            gram = x.T @ x + shrinkage * np.eye(feature_count)
            weights = np.linalg.solve(gram, x.T @ (y - y.mean()))
            predictions.append(y.mean() + contexts.to_numpy()[:, columns] @ weights)
        uplift = np.array(predictions) - predictions[0]
        uplift[0] = threshold * uplift[1:].max(axis=0).mean()
        decisions.append(uplift.argmax(axis=0))
    actions = np.column_stack(decisions)
    table, logged = pd.DataFrame(actions), np.tile(np.arange(len(ACTIONS)), (len(contexts), 1))
    if config.own_action_count:
        candidates, logged, table = sample_candidates(candidates, actions, config.own_action_count)
    return ReplayProblem(
        candidates,
        contexts.assign(weight=np.bincount(segment)),
        table,
        replay.assign(context=segment, feedback=replay[config.outcome]),
        logged,
    )


def _assign_segments(customers: pd.DataFrame, min_size: int) -> np.ndarray:
    """Each customer's segment index. Small segments merge, by ignoring one more attribute."""
    keys = customers[["zip_code", "newbie"]].astype(str)
    keys["recency"] = np.digitize(customers["recency"], [4, 9])
    keys["history"] = np.digitize(customers["history"], [100, 350])
    keys["purchases"] = customers["mens"] + 2 * customers["womens"]
    keys = keys.astype(str)
    for column in list(keys):
        keys.loc[keys.groupby(list(keys)).transform("size") < min_size, column] = "any"
    return keys.groupby(list(keys)).ngroup().to_numpy()
