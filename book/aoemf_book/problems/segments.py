"""Recommenders over user segments, with any click rate or with continuous feedback."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from aoemf.problems import Problem, click

TRAIT_COUNT = 4


@dataclass(frozen=True)
class Segments:
    """Each candidate ranks the items by a biased estimate of the users' preferences.

    Attributes:
        seed: Draws the users, the preferences and the candidates.
        candidates: The number of candidates. Their two features determine their bias.
        contexts: The number of user segments.
        items: The number of actions.
        rate: The typical click rate.
        signal: Scales the items' effect. At 0 all candidates are equal; below 0 they prefer the
            worst items.
        side_effect: The height of an effect of the candidate's features that no decision explains.
        continuous: Whether feedback is an exponentially distributed amount instead of a click.
        frequency: If positive, preferences are a sine wave of this frequency in the traits.
        shown_traits: How many of the four traits are features of the contexts.
    """

    seed: int
    candidates: int = 300
    contexts: int = 200
    items: int = 6
    rate: float = 0.3
    signal: float = 1.0
    side_effect: float = 0.0
    continuous: bool = False
    frequency: float = 0.0
    shown_traits: int = TRAIT_COUNT

    def problem(self) -> Problem:
        return _build_problem(self)


def sample_amounts(mean: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return rng.exponential(mean)


@lru_cache(maxsize=2)
def _build_problem(config: Segments) -> Problem:
    rng = np.random.default_rng(config.seed)
    traits = rng.standard_normal((config.contexts, TRAIT_COUNT))
    features = pd.DataFrame(traits[:, : config.shown_traits]).add_prefix("trait_")
    if config.frequency:
        projection = (
            config.frequency
            * rng.standard_normal((TRAIT_COUNT, TRAIT_COUNT))
            / np.sqrt(TRAIT_COUNT)
        )
        traits = np.sqrt(2) * np.sin(traits @ projection)
    # The preference, two systematic biases, and a part of the preference that no trait predicts.
    preference, *biases = (
        traits @ rng.standard_normal((3, TRAIT_COUNT, config.items)) / np.sqrt(TRAIT_COUNT)
    )
    hidden = rng.standard_normal(preference.shape) / 2
    settings = rng.random((config.candidates, 2))
    bias_weights = 3 * (settings - rng.random(2))
    decisions = np.empty((config.contexts, config.candidates), np.uint8)
    for candidate, (first, second) in enumerate(bias_weights):
        candidate_noise = traits @ rng.standard_normal((TRAIT_COUNT, config.items)) / 3
        scores = preference + hidden / 2 + first * biases[0] + second * biases[1] + candidate_noise
        decisions[:, candidate] = scores.argmax(axis=1)
    baseline_logit = logit(config.rate) + traits[:, :1] / 3
    rewards = expit(baseline_logit + config.signal * (preference + hidden) / 2)
    bump = np.exp(-((settings - rng.random(2)) ** 2).sum(axis=1) / 0.1)
    return Problem(
        pd.DataFrame(settings, columns=["novelty", "diversity"]),
        features,
        pd.DataFrame(decisions, copy=False),
        rewards,
        side_effects=config.side_effect * bump,
        noise=sample_amounts if config.continuous else click,
    )
