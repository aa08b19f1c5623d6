"""The CNN experiment with a frozen or a weak surrogate, and with variants of BO."""

from dataclasses import replace

from aoemf.experiments.runs import Arm
from aoemf_book.paper.dense_head import DenseHead
from aoemf_book.paper.runs import run_with_rules
from aoemf_book.paper.scores import compute_scores
from aoemf_book.paths import BOOK
from aoemf_book.problems.cnn import SURROGATE, CNNs
from aoemf_book.summaries import save_summary

REPEATS, CHOSEN_CELL_REPEATS = 50, 20
WEAK_COMPONENT_COUNT = 1  # with two, Eq. 3 alone still solves the problem after retraining
COLUMNS = ["gap", "surrogate_gap", "deployed_gap", "repeated_candidate", "overestimate"]
SETTINGS = {"cell_sizes": [5000], "budget": 60000, "overhead": 0}


def main() -> None:
    config, head = CNNs.load(BOOK / "data"), DenseHead.load(BOOK / "data" / SURROGATE)
    weak_head = head.truncate_features(WEAK_COMPONENT_COUNT)
    variants = {
        **{name: {} for name in ("random", "bo", "bo-centred")},
        **{f"{name}, small cells": {"cell_sizes": [1000]} for name in ("random", "bo")},
        "bo, small cells, no redeploying": {"cell_sizes": [1000], "redeploy": False},
        "aoe-mf-pm, frozen head": {"surrogate": replace(head, is_frozen=True)},
        "aoe-mf-pm, retrained head": {"surrogate": head},
        "aoe-mf-pm, weak head": {"surrogate": weak_head},
        "aoe-mf-pm, weak head, chosen cells": {"surrogate": weak_head, "cell_sizes": [1000, 5000]},
    }
    arms = []
    for label, changes in variants.items():
        seeds = range(CHOSEN_CELL_REPEATS if label.endswith("chosen cells") else REPEATS)
        arms.append(Arm(label, config, label.split(",")[0], seeds, SETTINGS | changes))
    scores = compute_scores(run_with_rules(arms))[["label", "seed", *COLUMNS]]
    save_summary("cnn_variants", scores.round(5))
