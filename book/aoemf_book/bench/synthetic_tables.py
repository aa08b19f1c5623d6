"""A study's tables at any size, for timing."""

import numpy as np
import pandas as pd

FEATURE_COUNT = 10


def make_tables(
    candidate_count: int,
    context_count: int,
    row_count: int,
    action_count: int = 10,
    setting_count: int = 4,
    trial_count: int = 20,
) -> dict[str, pd.DataFrame]:
    """Return `Study`'s tables: distinct classifiers of varied accuracy, and finished trials."""
    rng = np.random.default_rng(0)
    settings = rng.random((candidate_count, setting_count))
    features = rng.standard_normal((context_count, FEATURE_COUNT))
    dtype = np.min_scalar_type(action_count)
    logits = features @ rng.standard_normal((FEATURE_COUNT, action_count))
    labels = logits.argmax(axis=1).astype(dtype)
    decisions = rng.integers(action_count, size=(candidate_count, context_count), dtype=dtype)
    for row, accuracy in zip(decisions, 0.8 * settings[:, 0] * settings[:, 1], strict=True):
        np.copyto(row, labels, where=rng.random(context_count) < accuracy)
    trial, context = np.arange(row_count) % trial_count, rng.integers(context_count, size=row_count)
    candidate = rng.choice(candidate_count, trial_count)[trial]
    action = decisions[candidate, context]
    clicks = rng.random(row_count) < np.where(action == labels[context], 0.6, 0.1)
    log = {"trial": trial, "candidate": candidate, "context": context, "action": action}
    return {
        "candidates": pd.DataFrame(settings).add_prefix("setting_").rename_axis("candidate"),
        "contexts": pd.DataFrame(features).add_prefix("feature_").rename_axis("context"),
        "decisions": pd.DataFrame(decisions.T, copy=False).rename_axis("context"),
        "log": pd.DataFrame(log | {"feedback": clicks.astype(np.int8)}),
    }


def write_tables(tables: dict[str, pd.DataFrame], directory: str) -> None:
    for name, table in tables.items():
        table.to_csv(f"{directory}/{name}.csv", index=name != "log")
