"""The real problems. The split into development and held-out halves preceded every run.

A cell's size comes from the data alone: it is the largest of 10, 20, 50, 100, ... at which the
standard error of a cell's mean still exceeds the gap from the best candidate to the 90th
percentile. It is at most 5,000, and with labels, 20 cells hold no more users than there are items.
The CNNs have cells of 200, as the rule would give 400 users to 3,000 candidates.
"""

from functools import cache

from aoemf.problems import ProblemConfig
from aoemf_book.paths import BOOK
from aoemf_book.problems.case import Case, Schedule
from aoemf_book.problems.cnn import CNNs
from aoemf_book.problems.hillstrom import Hillstrom
from aoemf_book.problems.jester import Jester
from aoemf_book.problems.model_collections import COLLECTIONS

OWN_ACTION_COUNT = 120


@cache
def load_cnns() -> CNNs:
    return CNNs.load(BOOK / "data")


def _make_case(
    description: str, config: ProblemConfig, size: int, *, is_held_out: bool = False
) -> Case:
    schedule = Schedule(size, is_label=config in COLLECTIONS.values())
    return Case(description, lambda seed: config, schedule, is_held_out)


REAL_CASES = {
    "cola": _make_case("109 language models on 1,043 sentences of CoLA", COLLECTIONS["cola"], 50),
    "mrpc": _make_case("95 language models on 408 pairs of MRPC", COLLECTIONS["mrpc"], 20),
    "pacs": _make_case("30 image classifiers on 9,991 images of PACS", COLLECTIONS["pacs"], 200),
    "jester": _make_case("1,080 joke recommenders for 1,473 users", Jester(), 500),
    "jester-own-action": _make_case(
        "120 of those recommenders, each as its own action", Jester(OWN_ACTION_COUNT), 1000
    ),
    "cnns": Case(
        "3,000 CNNs on 10,000 images of CIFAR-10, without image features",
        lambda seed: load_cnns(),
        Schedule(200, is_label=True),
    ),
    "sst2": _make_case(
        "97 language models on 872 sentences of SST-2", COLLECTIONS["sst2"], 20, is_held_out=True
    ),
    "rte": _make_case(
        "87 language models on 277 pairs of RTE", COLLECTIONS["rte"], 10, is_held_out=True
    ),
    "emotion": _make_case(
        "8 emotion classifiers on 5,509 texts", COLLECTIONS["emotion"], 200, is_held_out=True
    ),
    "hillstrom-visits": _make_case(
        "405 e-mail policies for 97 segments; visits", Hillstrom("visit"), 5000, is_held_out=True
    ),
    "hillstrom-spend": _make_case(
        "The same policies; dollars spent", Hillstrom("spend"), 5000, is_held_out=True
    ),
    "hillstrom-own-action": _make_case(
        "120 of those policies, each as its own action; visits",
        Hillstrom("visit", OWN_ACTION_COUNT),
        5000,
        is_held_out=True,
    ),
}


# The reported studies of the default method's two designs, and of the earlier release. Each count
# is a multiple of 5, the size of a cached batch. Problems that are slow to simulate have fewer.
STUDY_COUNTS = {
    "single": dict.fromkeys(REAL_CASES, 100),
    "targeted": dict.fromkeys(REAL_CASES, 30)
    | {"sst2": 100, "rte": 100, "emotion": 100}
    | {"jester": 10, "jester-own-action": 10, "cnns": 10},
    "release": dict.fromkeys(REAL_CASES, 30) | {"cnns": 15},
}
