"""scikit-learn estimators as surrogates, against the same estimators fitted to users' rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
)
from sklearn.linear_model import (
    HuberRegressor,
    LinearRegression,
    LogisticRegression,
    RidgeClassifier,
)
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor

import aoemf
from aoemf._data.observations import count_pairs
from aoemf.surrogates import estimator as estimator_module
from aoemf.surrogates.estimator import Estimator

CONTEXTS = np.arange(8)
RATES = np.column_stack([np.linspace(0.1, 0.9, 8), np.linspace(0.7, 0.3, 8)])  # (context, action)


def make_study(**settings):
    contexts = pd.DataFrame({"x": np.linspace(-1, 1, 8)})
    decisions = pd.DataFrame({"a": 0, "b": 1, "c": (CONTEXTS < 4).astype(int)})
    return aoemf.Study(pd.DataFrame(index=list("abc")), contexts, decisions, **settings)


def sample_users(count, is_binary=True):
    rng = np.random.default_rng(0)
    context, action = rng.integers(8, size=count), rng.integers(2, size=count)
    rate = RATES[context, action]
    return context, action, rng.binomial(1, rate) if is_binary else rng.normal(rate)


def predict_from_counts(estimator, context, action, feedback):
    counts = count_pairs(2 * context + action, feedback.astype(float), 2)
    return Estimator(estimator).feedback(make_study().data.space, counts, CONTEXTS).mean


def predict_from_rows(estimator, context, action, feedback):
    features = make_study().data.space.features
    inputs = np.hstack([features.repeat(2, axis=0), np.tile(np.eye(2), (8, 1))])
    model = clone(estimator).fit(inputs[2 * context + action], feedback)
    mean = model.predict_proba(inputs)[:, 1] if is_classifier(model) else model.predict(inputs)
    return mean.reshape(8, 2)


@pytest.mark.parametrize(
    ("estimator", "is_binary"),
    [
        (HistGradientBoostingClassifier(max_iter=30), True),
        (LogisticRegression(), True),
        (make_pipeline(StandardScaler(), LogisticRegression(C=0.01)), True),
        (HuberRegressor(), True),
        (HistGradientBoostingRegressor(max_iter=30), False),
        (DecisionTreeRegressor(min_samples_leaf=150, random_state=0), False),
        (LinearRegression(), False),
    ],
    ids=lambda value: type(value).__name__,
)
def test_fit_to_counts_equals_fit_to_users_rows(estimator, is_binary):
    users = sample_users(1600, is_binary)
    expected = predict_from_rows(estimator, *users)
    assert np.ptp(expected) > 0.1
    np.testing.assert_allclose(predict_from_counts(estimator, *users), expected, atol=2e-3)


@pytest.mark.parametrize(
    "estimator", [HistGradientBoostingClassifier(max_iter=30), LogisticRegression(C=0.01)]
)
def test_pooling_a_large_log_keeps_the_fit(estimator, monkeypatch):
    monkeypatch.setattr(estimator_module, "POOLING_THRESHOLD", 600)
    monkeypatch.setattr(estimator_module, "MAX_INPUT_VALUES", 3 * 700)
    users = sample_users(5000)
    expected = predict_from_rows(estimator, *users)
    np.testing.assert_allclose(predict_from_counts(estimator, *users), expected, atol=0.02)
    with pytest.raises(ValueError, match="input values"):  # it takes no weights
        predict_from_counts(KNeighborsRegressor(), *users)


@pytest.mark.parametrize(
    "estimator",
    [RandomForestClassifier(5), KNeighborsRegressor(150), CalibratedClassifierCV(SVC())],
    ids=lambda value: type(value).__name__,
)
def test_estimator_recovers_the_rates_reproducibly(estimator):
    users = sample_users(1600)
    actual = predict_from_counts(estimator, *users)
    assert np.mean((actual - RATES) ** 2) < 0.3 * RATES.var()
    assert np.array_equal(actual, predict_from_counts(estimator, *users))


@pytest.mark.parametrize("value", [0, 1, 2.5])
def test_constant_feedback_is_predicted_without_a_fit(value):
    context, action, _ = sample_users(50)
    estimator = LinearRegression() if value > 1 else LogisticRegression()
    assert (predict_from_counts(estimator, context, action, np.full(50, value)) == value).all()


def test_study_takes_equation_3_from_the_estimator():
    study = make_study(method="aoe-mf-pm", surrogate=HistGradientBoostingClassifier(max_iter=30))
    users = sample_users(1600)
    events = pd.DataFrame(dict(zip(["context", "action", "feedback"], users, strict=True)))
    for action, rows in events.groupby("action"):
        study.tell(study.add_trial("ab"[action], len(rows)), rows)
    rates = predict_from_rows(HistGradientBoostingClassifier(max_iter=30), *users)
    expected = [*rates.mean(axis=0), (rates[:4, 1].sum() + rates[4:, 0].sum()) / 8]
    actual = study.data.get_belief(study.method.surrogate_belief).mean
    np.testing.assert_allclose(actual, expected, atol=2e-3)


@pytest.mark.parametrize(
    ("estimator", "method", "message"),
    [
        (SVC(), "stacked", "SVC has no predict_proba.*CalibratedClassifierCV"),
        (RidgeClassifier(), "stacked", "RidgeClassifier has no predict_proba"),
        (StandardScaler(), "stacked", "StandardScaler has no predict"),
        (LogisticRegression(), "aoe", "needs a surrogate with uncertainty"),
    ],
)
def test_study_rejects_an_unusable_estimator_at_once(estimator, method, message):
    with pytest.raises(ValueError, match=message):
        make_study(method=method, surrogate=estimator)
