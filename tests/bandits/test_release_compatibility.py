"""Searches pickled by version 0.1.0, with the continuations that it computed, and its manual."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import execute_examples

FIXTURES = Path(__file__).parent / "fixtures"
EXPECTED = json.loads((FIXTURES / "release_searches" / "expected.json").read_text())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", EXPECTED)
def test_release_pickle_resumes_with_identical_pulls(name):
    expected, rng = EXPECTED[name], np.random.default_rng(1)
    search = pickle.loads((FIXTURES / "release_searches" / f"{name}.pickle").read_bytes())
    search = pickle.loads(pickle.dumps(search))
    assert search.result().status == expected["status"]
    assert search.result().pulls.sum() == expected["pull_count"]
    assert search.ask() == (expected["next_pull"] and tuple(expected["next_pull"]))

    search.set_caps(max_pulls=20_000)
    result = search.run(lambda arm, fidelity: rng.normal(expected["means"][arm][fidelity], 0.1))
    assert result.leader == expected["final"]["arm"]
    for field, value in expected["final"].items():
        np.testing.assert_allclose(getattr(result, field), value, rtol=1e-12, err_msg=field)


def test_release_manual_examples_run_unchanged():
    names = execute_examples(FIXTURES / "release_manual.md")
    assert names["search"].result().arm == names["result"].arm == names["baseline"].arm == 1
    assert 1 in names["played"].survivors
