"""Event logs: ordering, dates, gaps and continuous time."""

import datetime as dt

import pandas as pd
import pytest

import graphwalks as gw

COLUMNS = {"id": "id", "time": "t", "state": "s"}


def make_log(times, states="abc", ids=1):
    return pd.DataFrame({"id": ids, "t": times, "s": list(states)})


def fit_counts(table, **options):
    G = gw.fit_events(table, **COLUMNS, **options)
    return {u + v: n for u, v, n in G.edges(data="count")}


def test_counts_are_per_id_and_independent_of_row_order():
    table = make_log([1, 2, 3, 1, 2], "abcca", ["x", "x", "x", 7, 7])
    for seed in range(5):
        shuffled = table.sample(frac=1, random_state=seed)
        original = shuffled.copy()
        assert fit_counts(shuffled) == {"ab": 1, "bc": 1, "ca": 1}
        assert shuffled.equals(original)


def test_equal_times_keep_table_order():
    letters = "qwertyuiopasdfghjklzxcvbnm"
    assert set(fit_counts(make_log(5, letters))) == {letters[k : k + 2] for k in range(25)}


@pytest.mark.parametrize(
    "times",
    [
        ["9", "10", "1e2"],
        [2**60, 2**60 + 1, 2**60 + 2],
        [2**63 - 3, 2**63 - 2, 2**63 - 1],
        ["2023-12-31", "2024-01-02 09:00", "2024-01-02T10:00:00.5"],
        ["2024/1/9", "2024/1/10", "2024/10/1"],
        ["2024-01-01T12:00+05:00", "2024-01-01T08:00Z", "2024-01-01T05:00-04:00"],
        ["02-01-2024", "01-02-2024", "13-02-2024"],
        ["1/2/2024", "2/1/2024", "2/13/2024"],
        ["2.1.2024 9:30", "2.1.2024 10:00", "13.1.2024 0:00"],
        ["12/31/99 11:00 AM", "12/31/99 1:00 PM", "1/1/00 12:00 AM"],
        ["Tue 02/01/2024", "Thu 01/02/2024", "Tue 13/02/2024"],
        ["02 01 2024", "01 02 2024", "13 02 2024"],
        ["01/01/2024", "02/02/2024", "03/03/2024"],
        ["30 May 2000", "June 1, 2000", "2-Jan-01"],
        ["Jan 2024", "Feb 2024", "Apr 2024"],
        ["2023-12", "2024-01", "2024-02"],
        ["2023Q4", "2024Q1", "2024Q2"],
        ["9:05", "10:00:30", "1:00 PM"],
        [dt.date(1500, 1, 2), dt.date(2024, 2, 1), dt.date(9999, 1, 1)],
        pd.date_range("2024-01-01", periods=3, tz="Asia/Tokyo"),
        pd.period_range("2024-01", periods=3, freq="M"),
        pd.to_timedelta([1, 2, 3], unit="s"),
        pd.Categorical(["before", "during", "after"], ["before", "during", "after"], ordered=True),
    ],
)
def test_time_formats_sort_chronologically(times):
    assert fit_counts(make_log(times).iloc[[2, 0, 1]]) == {"ab": 1, "bc": 1}


def test_ambiguous_date_requires_dayfirst_or_time_format():
    table = make_log(["01/02/2024", "02/01/2024"], "ab")
    with pytest.raises(gw.InputError, match=r"row 0.*01 February 2024 or 02 January.*dayfirst"):
        fit_counts(table)
    assert (
        fit_counts(table, dayfirst=True) == fit_counts(table, time_format="%d/%m/%Y") == {"ba": 1}
    )
    assert fit_counts(table, dayfirst=False) == {"ab": 1}


@pytest.mark.parametrize(
    "times, message",
    [
        (["13/01/2024", "01/13/2024"], "order of the others"),
        (["31/02/2024", "13/01/2024"], "row 0"),
        (["2024-13-01", "2024-01-02"], "row 0"),
        (["24-05-13", "25-05-13"], "could be"),
        (["01/02", "02/01"], "time_format"),
        (["10:00 01/02/2024", "10:00 02/01/2024"], "time_format"),
        (["May 1", "Jan 5"], "time_format"),
        (["2024-01-01", "today"], "row 1: the time 'today'"),
        (["2024-01-01 10:00", "2024-01-01 10:00Z"], "time zone"),
        ([1, None], "row 1: the time is missing"),
        ([1, float("inf")], "not finite"),
        ([-1e308, 1e308], "exceeds 1e"),
    ],
)
def test_invalid_or_ambiguous_time_raises(times, message):
    with pytest.raises(gw.InputError, match=message):
        fit_counts(make_log(times, "ab"))


@pytest.mark.parametrize("gap", ["30min", "0.5 hours", dt.timedelta(minutes=30)])
def test_gap_splits_sequences(gap):
    table = make_log(["2024-01-01 09:00", "2024-01-01 09:30", "2024-01-01 10:01"])
    assert fit_counts(table, gap=gap, start="^", end="$") == dict.fromkeys(
        ["^a", "ab", "b$", "^c", "c$"], 1
    )
    assert fit_counts(make_log([0, 30, 61]), gap=30) == {"ab": 1}


def fit_rates(table, **options):
    G = gw.fit_events(table, **COLUMNS, continuous=True, panel=False, **options)
    assert G.graph["continuous"]
    return {u + v: rate for u, v, rate in G.edges(data="weight")}


def test_rate_is_jump_count_over_time_excluding_repeats():
    table = make_log([0, 1, 4, 6, 0, 1], "aabaac", [1, 1, 1, 1, 2, 2])
    assert fit_rates(table, censored=True) == pytest.approx({"ab": 1 / 5, "ac": 1 / 5, "ba": 1 / 2})
    assert fit_rates(table, until=11) == pytest.approx({"ab": 1 / 10, "ac": 1 / 10, "ba": 1 / 2})
    assert fit_rates(table, gap=2, censored=True) == pytest.approx({"ac": 1 / 2, "ba": 1 / 2})


def test_unit_scales_rates_from_dates():
    table = make_log(["30/01/2024", "01/02/2024", "02/02/2024"], "aba")
    assert fit_rates(table)["ab"] == 0.5
    assert fit_rates(table, unit="hour")["ab"] == 1 / 48
    assert fit_rates(table, unit="year", until="2024-02-04")["ab"] == 365.25 / 4


def test_no_transition_across_missing_state():
    table = make_log([0, 1, 5, 7], ["a", None, "a", "b"])
    assert fit_counts(table, allow_missing=True) == {"ab": 1}
    assert fit_rates(table, allow_missing=True) == {"ab": 0.5}


def test_list_of_rows_and_indexed_dataframe():
    rows = [{"t": 2, "s": "b"}, {"t": 1, "s": "a"}]
    assert list(gw.fit_events(rows, id=None, time="t", state="s").edges) == [("a", "b")]
    indexed = make_log([2, 1], "ba").set_index(["id", "t"])
    assert fit_counts(indexed) == {"ab": 1}


DATES = ["2024-01-01", "2024-01-02", "2024-01-03"]


@pytest.mark.parametrize(
    "table, options, message",
    [
        ("events.csv", {}, "read_csv"),
        (make_log([], ""), {}, "no rows"),
        (make_log([1, 2, 3]).rename(columns={"t": "when"}), {}, "time must.*'when'.*not 't'"),
        (make_log([1, 2, 3], ids=[1, None, 1]), {}, "row 1: the id"),
        (make_log([1, 2], ["a", None]), {}, "allow_missing"),
        (make_log(DATES), {"gap": 30}, "with its unit"),
        (make_log(DATES), {"gap": "-1h"}, "positive"),
        (make_log(DATES), {"time_format": "%d/%m/%Y"}, "does not match"),
        (make_log([1, 2, 3]), {"gap": "30min"}, "plain numbers"),
        (make_log([20240131, 20240201, 20240202]), {"continuous": True}, "%Y%m%d"),
        (make_log([1, 1, 2]), {"continuous": True}, "'a' is always left"),
        (make_log([1, 2, 3]), {"continuous": True, "order": 2}, "has no order"),
        (make_log([1, 2, 3]), {"continuous": True, "until": 2}, "no earlier"),
        (make_log(DATES), {"continuous": True, "until": 5}, "no earlier"),
        (make_log([1, 2, 3]), {"unit": 2}, "pass continuous"),
        (make_log([1, 2, 3]), {"end": ["x"]}, "one state"),
    ],
)
def test_invalid_input_raises_input_error(table, options, message):
    with pytest.raises(gw.InputError, match=message):
        fit_counts(table, **options)
