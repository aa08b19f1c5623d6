import numpy as np
import pandas as pd
import pytest

from aoemf._data import policies
from aoemf._data.encoding import encode
from aoemf._data.space import Space
from aoemf.beliefs.low_rank import build_belief_from_feedback
from aoemf.surrogates import Feedback


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("stochastic", [False, True])
def test_belief_mean_and_covariance_match_explicit_sums(seed, stochastic, monkeypatch):
    monkeypatch.setattr(policies, "TILE_CONTEXTS", 3)  # several tiles in both directions
    monkeypatch.setattr(policies, "CHUNK_SIZE", 12)
    rng = np.random.default_rng(seed)
    n, c, a = 9, 7, 3
    weight = rng.random(c)
    if stochastic:
        probabilities = rng.dirichlet(np.ones(a), (n, c))
        rows = [(*index, probabilities[index]) for index in np.ndindex(n, c, a)]
        decisions = pd.DataFrame(rows, columns=["candidate", "context", "action", "probability"])
    else:
        actions = rng.integers(a, size=(n, c))
        probabilities, decisions = (
            np.eye(a)[actions],
            pd.DataFrame(actions.T).sample(frac=1, axis=1, random_state=1),
        )
    shuffled = decisions.sample(frac=1, random_state=seed)
    space = Space(pd.DataFrame(index=range(n)), pd.DataFrame({"weight": weight}), shuffled)
    mean, factor = rng.random((c, a)), rng.standard_normal((c, a, 4))

    belief = build_belief_from_feedback(space, Feedback(mean, factor))

    traffic = (probabilities * weight[:, None] / weight.sum()).reshape(n, -1)
    joint = factor.reshape(-1, 4) @ factor.reshape(-1, 4).T
    np.testing.assert_allclose(belief.mean, traffic @ mean.ravel())
    np.testing.assert_allclose(belief.covariance(np.arange(n)), traffic @ joint @ traffic.T)
    np.testing.assert_allclose(belief.variance, np.diag(traffic @ joint @ traffic.T))


def test_policy_groups_match_equality_of_decisions():
    actions = np.random.default_rng(0).integers(2, size=(200, 5))
    space = Space(
        pd.DataFrame(index=range(200)), pd.DataFrame(index=range(5)), pd.DataFrame(actions.T)
    )
    same = (actions[:, None] == actions).all(axis=2)
    assert np.array_equal(space.policy_group[:, None] == space.policy_group, same)


@pytest.mark.parametrize(
    "values",
    [
        [1e-5, 1e-4, 1e-3, 1e-2, 1e-1],
        [32, 64, 128, 256, 512],
        [0, 1e-3, 1e-2, 0.1, 1],
        [0.5, 0.6, 0.7, 0.8, 0.9],
        [-2, -1, 0, 1, 2],
        [1, 2, 3, 4, 5],
    ],
)
def test_linear_and_geometric_grids_are_encoded_uniformly(values):
    encoded = encode("candidates", pd.DataFrame({"setting": values}))
    np.testing.assert_allclose(encoded[:, 0], np.linspace(0, 1, 5), atol=1e-9)


def test_encoding_flags_missing_values_and_drops_names_and_constants():
    frame = pd.DataFrame(
        {"age": [20, None] * 50, "name": map("user {}".format, range(100)), "constant": 1}
    )
    assert encode("contexts", frame).tolist() == [[0], [1]] * 50
