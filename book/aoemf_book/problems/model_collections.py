"""Pretrained classifiers on public test sets, collected by Okanovic et al. (2024)."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from aoemf.problems import Problem
from aoemf_book.problems.downloads import PublicFile

REPOSITORY, COMMIT = "RobustML-Lab/model-selector", "6aa57e5750153bccb04c9e96946b726d14f5d3f1"


@dataclass(frozen=True)
class ModelCollection:
    """Contexts are test items, actions are classes, and feedback is 1 for the correct class."""

    predictions: PublicFile  # shape (item, model)
    labels: PublicFile

    def problem(self) -> Problem:
        return _build_problem(self)


@cache
def _build_problem(config: ModelCollection) -> Problem:
    predictions = np.load(config.predictions.fetch()).astype(int)
    labels = np.load(config.labels.fetch()).astype(int).ravel()
    contexts, candidates = (pd.DataFrame(index=range(count)) for count in predictions.shape)
    rewards = np.eye(labels.max() + 1)[labels]
    return Problem(candidates, contexts, pd.DataFrame(predictions), rewards)


def _describe_collection(name: str, predictions_sha256: str, labels_sha256: str) -> ModelCollection:
    directory = f"resources/datasets/{name}"
    return ModelCollection(
        PublicFile(REPOSITORY, COMMIT, f"{directory}/predictions.npy", predictions_sha256),
        PublicFile(REPOSITORY, COMMIT, f"{directory}/oracle.npy", labels_sha256),
    )


COLLECTIONS = {
    "cola": _describe_collection(
        "glue/cola",
        "2c2469f0f98a058dfe41a0a9e3476a84c3db5f3609504319ecb16300402fe7b8",
        "ef77d59d742aa78c1771ba93f9891c616d803c4a53f975c423797ac75534310c",
    ),
    "mrpc": _describe_collection(
        "glue/mrpc",
        "0af6f05f58d0061170d84bec17b182f0ef548d99ab694c1a0f10245386f22576",
        "75af27e2f6192983356556ec60b7ceecd5387fb25dbda77a525994b301387dfc",
    ),
    "rte": _describe_collection(
        "glue/rte",
        "118d98ce731596523e94994642961f72e3a6cc7eb2db320213b12377e872af8e",
        "740a0f0f0d81c9f9e17cbd8ec0f0d6031970d0ddc92f0d789796d3f8fc1f58dd",
    ),
    "sst2": _describe_collection(
        "glue/sst2",
        "83ef13dbbcb8a4d1ef4113044fdd6a626ad77a1f66d78ecabcefd05de34e9595",
        "932b57d7ae373fe6fbc44207f04dc34590dcf19459a54101e839e8c9b496af05",
    ),
    "pacs": _describe_collection(
        "pacs",
        "3448d3b63695aa92329042a1dceace472e42af31c0cdc6050379589b39e8bb4e",
        "d466b6c6d959b101e5abeb5ac1d9bab6a635aa2395449524c249995cc11a41f0",
    ),
    "emotion": _describe_collection(
        "emotion_detection",
        "8dd22a86d494ebf8b5b1d97c2f46f5c0105330293d5eec6994b1434f03be8b6f",
        "c0cacd2cb2fb775aacf8228b691b6931a1225ff5f1a27b94195681e5f5c6ba64",
    ),
}
