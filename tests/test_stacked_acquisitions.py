"""The knowledge gradient and the targeted design, against their formulas."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import aoemf
from aoemf.acquisitions.knowledge_gradient import compute_knowledge_gradient
from aoemf.acquisitions.targeted import TargetedDesign
from tests.helpers import make_arms_study, tell_clicks

ARMS = np.arange(4)


def make_observed_arms(seed):
    """With one context, a cell observes its candidate's metric and nothing else."""
    study, rng = make_arms_study(ARMS.tolist(), cell_sizes=[400]), np.random.default_rng(seed)
    for arm, users in enumerate(rng.integers(100, 2000, 4)):
        tell_clicks(study, arm, rng.binomial(users, rng.uniform(0.3, 0.36)), users)
    return study, study.data.get_belief(study.method.belief)


def compute_expected_gains(mean, covariance, noise):
    leader, gains = mean.argmax(), np.zeros(len(mean))
    for option in ARMS:
        for rival in ARMS[leader != ARMS]:
            change = covariance[rival, option] - covariance[leader, option]
            deviation = abs(change) / np.sqrt(covariance[option, option] + noise)
            z = (mean[rival] - mean[leader]) / deviation
            gains[option] += deviation * (z * norm.cdf(z) + norm.pdf(z))
    return gains / gains.max()


@pytest.mark.parametrize("seed", range(6))
def test_ask_maximizes_knowledge_gradient(seed):
    study, belief = make_observed_arms(seed)
    expected = compute_expected_gains(belief.mean, belief.covariance(ARMS), belief.noise / 400)
    targets = np.argsort(-belief.mean)
    gains = compute_knowledge_gradient(belief, ARMS, targets, np.array([400]), [])
    np.testing.assert_allclose(gains[0], expected, atol=0.03)
    assert study.ask().candidate == expected.argmax()


def test_pending_trial_reduces_its_candidates_gain():
    _, belief = make_observed_arms(0)
    arguments = belief, ARMS, np.argsort(-belief.mean), np.array([400])
    best = compute_knowledge_gradient(*arguments, [])[0].argmax()
    assert compute_knowledge_gradient(*arguments, [(best, 100_000)])[0].argmax() != best


@pytest.mark.parametrize("users", [0, 300])
def test_targeted_scores_match_formula_after_conditioning(users):
    _, belief = make_observed_arms(1)
    rows, everyone = np.argsort(-belief.mean), np.ones(4, bool)
    posterior, rng = belief.get_shortlist(rows), np.random.default_rng(0)
    design = TargetedDesign(belief, rows, posterior, everyone, everyone, rng)
    covariance, contrasts = belief.covariance(rows), np.c_[-np.ones(3), np.eye(3)]
    deviation = np.sqrt(np.diag(contrasts @ covariance @ contrasts.T))
    weights = np.exp(-((contrasts @ belief.mean[rows] / deviation) ** 2) / 4) / deviation
    if users:
        design.condition(np.array([2]), np.array([users]))
        observed = covariance[design.row[2]]
        total = observed[design.row[2]] + belief.noise / users
        covariance = covariance - np.outer(observed, observed) / total
    expected = (weights @ (contrasts @ covariance) ** 2)[design.row]
    scores = design.compute_scores()
    np.testing.assert_allclose(scores / scores.max(), expected / expected.max(), atol=0.02)


def test_targeted_labels_go_to_disputed_items_and_then_stop():
    labels = np.random.default_rng(0).integers(2, size=200)
    decisions = pd.DataFrame({"good": labels, "bad": labels, "worse": labels})
    decisions.loc[:7, "bad"] = 1 - labels[:8]
    decisions.loc[8:19, "worse"] = 1 - labels[8:20]
    tables = pd.DataFrame(index=decisions.columns), decisions[[]], decisions
    study = aoemf.Study(*tables, cell_sizes=[10], design="targeted", feedback_model="label")
    while trial := study.ask():
        context, candidate = trial.allocation["context"], trial.allocation["candidate"]
        action = decisions.to_numpy()[context, decisions.columns.get_indexer(candidate)]
        events = trial.allocation[["context", "candidate"]].assign(action=action)
        study.tell(trial, events.assign(feedback=action == labels[context]))
    assert study.recommend().candidate == "good" and study.recommend().clear_winner
    assert set(range(20)) <= set(study.log["context"]) and len(study.log) <= 30
    assert study.log["context"].is_unique


def test_rare_context_gets_no_quota():
    contexts = pd.DataFrame({"weight": [1, 1, 1e-5]})
    decisions = pd.DataFrame([[0, 0, 1], [0, 1, 1], [0, 1, 2]])
    study = aoemf.Study(pd.DataFrame(index=range(3)), contexts, decisions, [200], design="targeted")
    for _ in range(3):
        trial, rng = study.ask(), np.random.default_rng(0)
        events = trial.allocation.loc[trial.allocation.index.repeat(trial.allocation["users"])]
        action = decisions.to_numpy()[events["context"], events["candidate"]]
        assert len(events) == 200 and 2 not in set(events["context"])
        study.tell(
            trial, events.drop(columns="users").assign(action=action, feedback=rng.random(200))
        )
