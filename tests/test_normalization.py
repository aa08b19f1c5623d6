"""Headers, ids, numbers, booleans and dates give one result, however they are spelt."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import aoemf
from aoemf._data import normalization
from aoemf._data.encoding import encode
from tests.helpers import make_arms_study, make_click_events


@pytest.mark.parametrize(
    ("values", "known", "expected"),
    [
        (["3.0", "3", 3.0, "3,0", Decimal("3.00"), " 3 ", b"3"], [1, 3], [1] * 7),
        (["007", "7", "1.000", None], [7, 1, 1000], [-1, 0, -1, -1]),
        (["Albums", "CAFE\u0301", "a\u00a0b"], ["albums", "café", "a b"], [0, 1, 2]),
        (["ab", "AB", "Ab"], ["AB", "ab"], [1, 0, -1]),
        ([0, 1], [True, False], [1, 0]),
        (["YES", "false"], [0, 1], [1, 0]),
        (["1.0", "1", "1.10"], ["1", "1.0", "1.1"], [1, 0, -1]),
        ([float(2**60)], [2**60 + 1, 2**60], [1]),
    ],
)
def test_ids_match_exactly_or_else_by_unambiguous_spelling(values, known, expected):
    assert normalization.get_indices(values, pd.Index(known)).tolist() == expected


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["1,234.5", "5%", "−2", "1e3"], [1234.5, 0.05, -2, 1000]),
        (["1.234,5", "1 234,5", "1.250"], [1234.5, 1234.5, 1250]),
        (["$1,200.50", "-$3", "１２"], [1200.5, -3, 12]),
        (["12,5 €", "1.200\u00a0€"], [12.5, 1200]),
        (["yes", "No", "TRUE", "f", True, 0], [1, 0, 1, 0, 1, 0]),
        ([Decimal("0.25"), np.array(2.5), np.float32(0.5)], [0.25, 2.5, 0.5]),
        (pd.to_timedelta(["90s", "1500ms"]), [90, 1.5]),
        (["0:01:30", "1 days 00:00:01.5", dt.timedelta(days=2), 4], [90, 86401.5, 172800, 4]),
        (pd.Categorical(["0.5", "2"]), [0.5, 2]),
    ],
)
def test_numbers_are_parsed_from_any_spelling(values, expected):
    assert normalization.parse_numbers("log", pd.Series(values)).tolist() == expected


@pytest.mark.parametrize(
    "values",
    [
        pd.to_timedelta(["1s", None]),
        ["1", "0x10"],
        ["yes", "maybe"],
        ["1", "$2", "€3"],
        ["1", "inf"],
        [1, [2, 3]],
    ],
)
def test_invalid_feedback_is_rejected_with_its_row(values):
    study = make_arms_study(["a", "b"])
    with pytest.raises(aoemf.TableError, match="column 'feedback', row 1: "):
        study.tell(
            study.add_trial("a", 2), make_click_events("a", 1, len(values)).assign(feedback=values)
        )


def test_dates_are_not_feedback():
    with pytest.raises(aoemf.TableError, match="row 0: Timestamp"):
        normalization.parse_numbers("log", pd.Series(pd.date_range("2026", periods=2)))


def test_zero_dimensional_tensor_is_a_mean():
    class Tensor:
        """What torch's 0-d tensors have in common with arrays. Importing torch takes seconds."""

        ndim = 0

        def item(self):
            return 0.25

    study = make_arms_study(["a", "b"])
    study.tell_totals(study.add_trial("a", 100), np.array(100), Tensor(), np.array(0.01))
    assert study.trials.loc[0, ["users", "mean", "se"]].tolist() == [100, 0.25, 0.01]


@pytest.mark.parametrize(
    ("periods", "expected"),
    [
        ([1, 1.0, "1.0", "1", None, np.nan], ["1"] * 4 + [""] * 2),
        (
            ["Week 3", "WEEK  3", "week_3", "2026.1", "2026.10"],
            ["week 3"] * 3 + ["2026.1", "2026.10"],
        ),
        (
            ["5 Jan 2026", "5 January 2026", "Jan 5th, 2026", "2026/1/5", dt.date(2026, 1, 5)],
            ["2026-01-05"] * 5,
        ),
        (
            [
                pd.Timestamp("2026-01-05", tz="CET"),
                np.datetime64("2026-01-05T00:00"),
                "2026-01-05 6:00",
            ],
            ["2026-01-05", "2026-01-05", "2026-01-05 06:00:00"],
        ),
        (["05/01/2026", "19.1.26", "2026-01-05"], ["2026-01-05", "2026-01-19", "2026-01-05"]),
        (["01/05/2026", "1/19/2026"], ["2026-01-05", "2026-01-19"]),
        (["05/01/2026", "5/1/2026", "12/01/2026"], ["5/1/2026", "5/1/2026", "12/1/2026"]),
    ],
)
def test_equal_periods_have_one_key(periods, expected):
    assert normalization.normalize_periods(periods) == expected


@pytest.mark.parametrize(
    "periods",
    [["05/01/2026", "2026-01-05"], ["05/01/2026", "1/5/2026"], ["19/01/2026", "01/26/2026"]],
)
def test_periods_with_ambiguous_day_and_month_are_rejected(periods):
    with pytest.raises(aoemf.TableError, match="day and month are ambiguous"):
        normalization.normalize_periods(periods)


@pytest.mark.parametrize(
    "value",
    [
        "2026-01-19 09:30:00",
        "2026-01-19T10:30:00+01:00",
        "2026-01-19 09:30:00.000 UTC",
        "19/01/2026 09:30",
        "1/19/26 9:30 AM",
        "19 Jan 2026 09:30",
        pd.Timestamp("2026-01-19 10:30", tz="CET"),
        1768815000,
        "1768815000000",
        1768815000 * 10**9,
    ],
)
def test_timestamps_are_parsed_to_utc(value):
    actual = normalization.parse_timestamps("log", pd.Series([value]))
    assert actual.tolist() == [pd.Timestamp("2026-01-19 09:30")]


@pytest.mark.parametrize("value", ["05/01/2026 09:30", 20260119, "09:30", "today", None])
def test_ambiguous_or_incomplete_timestamp_is_rejected(value):
    with pytest.raises(aoemf.TableError, match="column 'time', row 0"):
        normalization.parse_timestamps("log", pd.Series([value], name="time"))


@pytest.mark.parametrize(
    ("table", "header", "name"),
    [
        ("contexts", "weights", "weight"),
        ("contexts", "Wieght", "weight"),
        ("candidates", "is_barred", "barred"),
        ("candidates", "OfflineScore", "offline_score"),
        ("log", "trial_id", "trial"),
        ("trials", "Periods", "period"),
    ],
)
def test_misspelt_optional_header_is_rejected(table, header, name):
    with pytest.raises(aoemf.TableError, match=f"{header}.*Did you mean '{name}'"):
        normalization.normalize_table(table, pd.DataFrame({header: [1]}))


def test_misspelt_column_mapping_is_rejected():
    with pytest.raises(aoemf.TableError, match=r"maps 'period' to 'wek'.*Did you mean 'week'"):
        normalization.normalize_table("log", pd.DataFrame({"Week": [1]}), {"period": "wek"})


def test_other_headers_are_kept():
    for table, header in [("contexts", "Height"), ("candidates", "online_score"), ("log", "sex")]:
        assert list(normalization.normalize_table(table, pd.DataFrame({header: [1]}))) == [header]


def test_column_mapping_is_idempotent_and_loses_no_column():
    log = pd.DataFrame({"Variant": ["a"], "action": ["click"], "USER": [7], "Feedback": [1]})
    arguments = {"candidate": "variant", "action": "variant", "context": "user"}, ["user"]
    actual = normalization.normalize_table("log", log.set_index("USER"), *arguments)
    expected = {"candidate": "a", "action": "a", "action_original": "click", "feedback": 1}
    assert actual.iloc[0].to_dict() == expected | {"context": 7, "user": 7}
    pd.testing.assert_frame_equal(normalization.normalize_table("log", actual, *arguments), actual)


def test_id_column_of_a_dataframe_outranks_its_row_positions():
    candidates = pd.DataFrame({"model_id": [2, 0, 1], "Barred": ["yes", None, "no"]})
    study = aoemf.Study(candidates, pd.DataFrame(index=[0]), pd.DataFrame([[5, 6, 7]]))
    assert study.data.space.is_excluded.tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("values", "variants"),
    [
        ([0.1, None, 0.4, 2], ["0,1", "NA", "0,4", "2"]),
        ([True, False, True], ["Yes", "no", "TRUE"]),
        (["a", "b", "a", "3"], ["a", "B ", "A", 3.0]),
        (pd.to_datetime(["2026-01-01", None, "2026-03-01"]), ["2026-01-01", None, "2026-03-01"]),
        (
            pd.to_datetime(["2026-01-19", "2026-02-01", "2026-05-03"]),
            ["19/1/2026", "1 Feb 2026", "3.5.2026"],
        ),
    ],
)
def test_feature_encoding_ignores_spelling(values, variants):
    expected, actual = (encode("contexts", pd.DataFrame({"x": v})) for v in (values, variants))
    assert expected.size and actual.tolist() == expected.tolist()


def test_mixed_feature_keeps_the_order_of_its_numbers():
    actual = encode("candidates", pd.DataFrame({"x": ["sqrt", "log2", 0.2, 0.4, 0.6, np.inf]}))
    np.testing.assert_allclose(actual[2:5, 0], [0, 0.5, 1])
    assert len(np.unique(actual, axis=0)) == 6


def test_categories_are_as_far_apart_as_the_ends_of_a_numeric_range():
    for values in (["a", "b"], [3, 8]):
        first, second = encode("contexts", pd.DataFrame({"x": values}))
        assert np.linalg.norm(first - second) == pytest.approx(1)


def test_input_limit_counts_only_varying_inputs():
    frame = pd.DataFrame(np.random.default_rng(0).random((2, 2001)))
    assert encode("contexts", frame.iloc[:, :1001]).shape == (2, 1001)
    with pytest.raises(aoemf.TableError, match="more than 2,000 model inputs"):
        encode("contexts", frame)


def test_spreadsheet_serial_number_among_dates_is_rejected():
    with pytest.raises(aoemf.TableError, match="'46041', which may encode a date"):
        normalization.normalize_periods(["2026-01-19", 46041])


def test_actions_in_decisions_merge_by_value_and_warn_of_letter_case():
    labels = [3, "3.0", True, "1", "a", "A", "007", "7"]
    assert normalization.deduplicate_ids(labels).tolist() == [3, True, "a", "A", "007", "7"]
    with pytest.warns(UserWarning, match="'apple', 'Apple'"):
        assert len(normalization.deduplicate_ids(["apple", "Apple"])) == 2


@pytest.mark.parametrize(
    ("actions", "variants"),
    [([3, 4], ["3.0", 4.0]), (["up", "down"], ["UP", " Down"]), ([True, False], [1, 0])],
)
def test_historical_actions_are_used_in_any_spelling(actions, variants):
    tables = pd.DataFrame(index=["a", "b"]), pd.DataFrame(index=["all"])
    decisions = pd.DataFrame([actions], ["all"], ["a", "b"])
    clean = pd.concat(
        [make_click_events(actions[0], 50, 200), make_click_events(actions[1], 90, 200)]
    )
    log = clean.assign(
        action=[actions[0], *np.repeat(np.array(variants, object), [199, 200])],
        feedback=clean["feedback"].map({0: "no", 1: "Yes"}),
    )
    actual, expected = (aoemf.Study(*tables, decisions, log=rows) for rows in (log, clean))
    pd.testing.assert_frame_equal(actual.leaderboard(), expected.leaderboard())


def test_period_spelling_does_not_split_a_period():
    def get_leaderboard(periods):
        study = make_arms_study(["a", "b"])
        for name, ones, period in zip("abab", [20, 30, 50, 65], periods, strict=True):
            study.tell(study.add_trial(name, 100, period), make_click_events(name, ones, 100))
        return study.leaderboard()

    expected = get_leaderboard([1, 1, 2, 2])
    for periods in (
        [1, "1.0", 2.0, "2"],
        ["week 1", "Week 1", "WEEK  2", "week 2"],
        ["5 Jan 2026", "5 January 2026", "2026-01-19", "19/01/2026"],
    ):
        pd.testing.assert_frame_equal(get_leaderboard(periods), expected)
