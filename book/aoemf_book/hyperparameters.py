"""The default method's constants as Markdown tables, with their values read from the code."""

from dataclasses import asdict

from aoemf.acquisitions import knowledge_gradient, targeted
from aoemf.beliefs.stacked import belief, features, fit, labels, layout, policy_sample, rows
from aoemf.beliefs.stacked.config import StackedConfig

DESCRIPTIONS = {
    "effect_scale": "Contexts, pairs, periods, the surrogate, the historical log, and classes",
    "action_scale": "Actions, unless they are the classes of labels",
    "interaction_scale": "The interactions",
    "policy_scale": "The mean policy, the principal components and the votes",
    "candidate_scale": "A candidate's random effect",
    "settings_scale": "The function of its settings, and the multiple of its offline score",
    "extrapolation_scale": "The further error of an untried candidate",
    "walk_scale": "The walk over trials, for one trial",
    "trend_scale": "The trend, for one trial",
    "change_scale": "The change in preferences, for one period",
    "scale_shape": "The shape of a scale's gamma prior",
    "candidate_scale_shape": "The same for `candidate_scale`",
    "trend_scale_shape": "The same for `trend_scale`",
    "sparse_scale_shape": "The same for `settings_scale`, `change_scale` and `walk_scale`",
    "large_effect": "An outlier, a vote's typical multiple, and half the logits' uncertain factor",
    "outlier_probability": "For each deployed candidate",
    "positive_vote_odds": "The odds of a positive multiple, against a negative one",
    "label_scale_factor": "Logits in one effect unit",
    "extrapolation_power": "Concentrates an untried candidate's error on unusual decisions",
    "settings_lengthscale": "Of the Matérn kernel, as a multiple of the settings' spread",
    "neighbour_share": "The share of the candidates in a neighbourhood",
    "policy_rank": "Principal components",
    "feature_rank": "Interactions; half as many votes, and half as many again for the settings",
    "epoch_trials": "Trials that count as one period, where there are none",
    "iterations": "Sweeps over the variances, before the last",
    "target_count": "Contenders in the knowledge gradient",
    "option_count": "Candidates whose knowledge gradient is computed, a quarter of them random",
    "contender_count": "Contenders in a targeted trial",
    "server_count": "Candidates deployed in one targeted trial without labels",
    "arrivals_per_user": "Quotas fill within this many arrivals per user, or per context if more",
    "random_share": "The share of a targeted trial that is drawn from the traffic",
}


def format_hyperparameters() -> str:
    """Every field of `StackedConfig`; one without a description raises `KeyError`."""
    values = asdict(StackedConfig()).items()
    lines = [f"| `{name}` | {value:g} | {DESCRIPTIONS[name]} |" for name, value in values]
    return "\n".join(["| Name | Value | Sets |", "|---|---|---|", *lines])


def format_approximation_sizes() -> str:
    sizes = {
        "Candidates sampled for the policies' features": features.POLICY_SAMPLE_SIZE,
        "Contexts on which those are compared": policy_sample.CONTEXT_SAMPLE_SIZE,
        "Neighbourhoods": policy_sample.NEIGHBOURHOOD_COUNT,
        "Folds of the surrogate": fit.FOLD_COUNT,
        "Actions with an estimated effect, besides one for each deployed candidate": (
            layout.MAX_ACTION_WEIGHTS
        ),
        "Logged pairs from which the nested variances are learned": rows.BLOCK_UNITS,
        "Consistent contexts before labels are inferred": labels.MIN_CONSISTENT_CONTEXTS,
        "Posterior draws that rank candidates for a shortlist": belief.SCREENING_DRAWS,
        "Pairs that represent a cell in the knowledge gradient": knowledge_gradient.SAMPLED_PAIRS,
        "Greedy rounds in a targeted trial": targeted.ROUND_COUNT,
    }
    lines = [f"| {name} | {size:,} |" for name, size in sizes.items()]
    return "\n".join(["| Size | Value |", "|---|---|", *lines])
