import numpy as np
import pytest

from aoemf import bandits

VALID_ARGUMENTS = {
    "means": [[0.4, 0.5], [0.7, 0.6]],
    "zeta": [0.1, 0],
    "costs": [1, 5],
    "sigma": 0.5,
}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"means": [[0.4, 0.5], [0.8, 0.6]]}, "arm 1 has a bias of 0.2 at fidelity 0"),
        ({"means": [[0.4, np.nan], [0.7, 0.6]]}, "means must be finite"),
        ({"means": [[0.4], [0.7, 0.6]]}, "means must be a regular array"),
        ({"means": [0.4, 0.5]}, r"shape \(arm, fidelity\)"),
        ({"means": np.zeros((2, 3))}, "with 2 fidelities"),
        ({"means": [[0.4, 0.5]]}, "number of arms"),
        ({"means": np.zeros((10_001, 2))}, "from 2 to 10,000"),
        ({"means": np.full((2, 2), 1e200)}, "times sigma"),
        ({"costs": [5, 1]}, "cheapest first"),
        ({"costs": [0, 1]}, "costs must be positive"),
        ({"costs": [1, 2, 3]}, "zeta has 2 fidelities but costs has 3"),
        ({"costs": [1e-200, 1]}, "within a factor"),
        ({"zeta": [0.2, 0.1]}, "0 at the top"),
        ({"zeta": [-0.1, 0]}, "non-increasing"),
        ({"zeta": [1e200, 0]}, "times sigma"),
        ({"zeta": np.zeros(33), "costs": np.ones(33)}, "1 to 32 fidelities"),
        ({"sigma": 0}, "sigma must be a positive"),
        ({"sigma": None}, "sigma is required unless rewards='bernoulli'"),
        ({"sigma": np.nan}, "sigma must be a positive"),
        ({"rewards": "poisson"}, "'gaussian' or 'bernoulli'"),
        ({"rewards": "bernoulli", "sigma": 0.1}, "sigma 0.5"),
        ({"rewards": "bernoulli", "means": [[1.05, 1], [0, 0]]}, r"in \[0, 1\]"),
    ],
)
def test_instance_rejects_invalid_arguments(change, message):
    with pytest.raises(ValueError, match=message):
        bandits.Instance(**VALID_ARGUMENTS | change)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *[({"delta": delta}, "delta must lie") for delta in (0, 1, -1, np.nan, "0.1")],
        *[({"budget": budget}, "budget must be") for budget in (0, np.inf, np.nan)],
        ({"max_pulls": -1}, "max_pulls must be"),
        ({"method": "lucb"}, "choose from top-two, explore-a"),
        ({"method": "explore-a", "mu_tilde": [1]}, "two numbers"),
        ({"method": "explore-b", "mu_tilde": [1, np.nan]}, "mu_tilde must be finite"),
        ({"method": "explore-a", "bonus_scale": 0}, "bonus_scale must be"),
    ],
)
def test_identify_rejects_invalid_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        bandits.identify(bandits.Instance(**VALID_ARGUMENTS), **arguments)


@pytest.mark.parametrize(
    "function", [bandits.identify, bandits.hardness, bandits.characteristic_cost]
)
def test_error_names_tied_best_arms(function):
    with pytest.raises(ValueError, match="arms 0 and 2 tie"):
        function(bandits.Instance([[0.3], [0.1], [0.1 + 0.2]], [0], [1], 1))


def test_instance_copies_and_freezes_means():
    means = np.array(VALID_ARGUMENTS["means"])
    instance = bandits.Instance(**VALID_ARGUMENTS | {"means": means})
    means[0] = 9
    assert instance.best_arm == 1
    with pytest.raises(ValueError, match="read-only"):
        instance.means[0] = 9
