from aoemf_book.paths import BOOK
from tests.helpers import execute_examples


def test_manual_examples_identify_best_arm():
    names = execute_examples(BOOK / "bandits" / "manual.md")
    assert names["search"].result().arm == names["result"].arm == names["baseline"].arm == 1
    assert 1 in names["played"].survivors
