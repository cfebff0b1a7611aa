"""Calendar gaps and steps, and spells with stop times."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import graphwalks as gw

COLUMNS = {"id": "id", "time": "t", "state": "s"}
SPELLS = pd.DataFrame(
    {"id": [1, 1, 2], "s": list("hll"), "t": [2000, 2004, 2001], "e": [2003, 2005, 2003]}
)


def fit_counts(table, **options):
    G = gw.fit_events(table, **COLUMNS, **options)
    return {u + v: n for u, v, n in G.edges(data="count")}


@pytest.mark.parametrize("zone", [None, "Europe/London", "America/New_York"])
@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize(
    "frequency, length",
    [
        ("MS", "1month"),
        ("ME", "month"),
        ("QE", "quarter"),
        ("QS", "3 months"),
        ("YE", "1year"),
        ("W-MON", "week"),
        ("D", "1 day"),
    ],
)
def test_regular_rows_match_calendar_gap_and_step(frequency, length, zone, as_text):
    times = pd.date_range("2019-09-01", periods=71, freq=frequency, tz=zone).delete(3)
    table = pd.DataFrame({"id": 1, "t": times.astype(str) if as_text else times, "s": "a"})
    assert fit_counts(table, gap=length) == {"aa": 68}
    assert fit_counts(table, every=length) == {"aa": 70}


def test_month_gap_with_clamped_days_and_decimal_years():
    days = ["2021-01-30", "2021-02-28", "2021-03-30", "2021-05-01"]
    assert fit_counts({"id": 1, "t": days, "s": "a"}, gap="month") == {"aa": 2}
    twelfths = {"id": 1, "t": 2020 + np.arange(30) / 12, "s": "a"}
    assert fit_counts(twelfths, gap="month") == fit_counts(twelfths, every=1 / 12) == {"aa": 29}


@pytest.mark.parametrize("every, frequency", [("year", "YE"), ("quarter", "QE"), ("week", "W")])
def test_calendar_steps_use_state_at_period_end(every, frequency):
    generator = np.random.default_rng(0)
    days = pd.Timestamp("2015-01-01") + pd.to_timedelta(generator.permutation(2000)[:200], "D")
    table = pd.DataFrame({"id": np.arange(200) % 30, "t": days})
    table["s"] = generator.choice(list("abc"), 200)
    period_ends, expected = pd.date_range("2015-01-01", "2021-12-31", freq=frequency), Counter()
    for _, rows in table.sort_values("t").groupby("id"):
        period_states = rows.set_index("t")["s"].reindex(period_ends, method="ffill").dropna()
        expected.update(map("".join, pairwise(period_states)))
    assert fit_counts(table, every=every, until="2021-12-31") == expected


def to_dated_spells(spells, first, last):
    return spells.assign(t=spells["t"].astype(str) + first, e=spells["e"].astype(str) + last)


@pytest.mark.parametrize(
    "spells",
    [
        SPELLS,
        to_dated_spells(SPELLS, "-01-01", "-12-31"),
        to_dated_spells(SPELLS, "-03-05", "-12-31"),
    ],
)
def test_yearly_steps_from_spells(spells):
    assert fit_counts(spells, stop="e", every="year") == {"hh": 3, "hl": 1, "ll": 3}


@pytest.mark.parametrize("open_stop", [None, 9999])
def test_open_spell_extends_to_until(open_stop):
    spells = SPELLS.assign(e=[2003, open_stop, 2003])
    with pytest.raises(gw.InputError, match=r"row 1: the spell is still open.*until="):
        fit_counts(spells, stop="e", every="year")
    assert fit_counts(spells, stop="e", every="year", until=2007) == {"hh": 3, "hl": 1, "ll": 5}


def test_no_transition_between_noncontiguous_spells():
    assert fit_counts(SPELLS.assign(e=[2002, 2005, 2003]), stop="e", every=1) == {"hh": 2, "ll": 3}


@pytest.mark.parametrize("spells", [SPELLS, SPELLS.assign(e=SPELLS["e"] + 1)])
def test_rates_from_inclusive_and_exclusive_stop_times(spells):
    G = gw.fit_events(spells, **COLUMNS, stop="e", continuous=True)
    assert (G["h"]["l"]["weight"], G.nodes["l"]["time"]) == (1 / 4, 5)


@pytest.mark.parametrize("dates", [False, True])
@pytest.mark.parametrize("extra_duration", [0, 0.25])
def test_terminal_state_is_counted_at_next_step(dates, extra_duration):
    """Id 1 defaults in 2002, id 2 survives, and id 3 defaults in the incomplete year 2004."""
    table = pd.DataFrame({"id": [1, 1, 2, 3, 3], "s": list("adaad")})
    table["t"] = np.array([0.5, 2.5, 0.5, 0.5, 4.25])
    table["e"] = np.array([2.5, 2.5 + extra_duration, 4.5, 4.25, 4.25])
    if dates:
        table[["t", "e"]] = (
            np.datetime64("2000") + (table[["t", "e"]] * 365).astype("m8[s]") * 86_400
        )
    every = "year" if dates else 1
    assert fit_counts(table, stop="e", every=every) == {"aa": 7, "ad": 1}
    assert fit_counts(table[:2], every=every) == {"aa": 1, "ad": 1}


@pytest.mark.parametrize(
    "frequency, rows, steps",
    [("ME", 30, 1), ("MS", 36, 2), ("BME", 36, 2), ("QE", 11, 1), ("YE-JUN", 3, 2)],
)
def test_incomplete_last_year_is_not_a_step(frequency, rows, steps):
    times = pd.date_range("2020-01-01", periods=rows, freq=frequency)
    assert fit_counts({"id": 1, "t": times, "s": "a"}, every="year") == {"aa": steps}


@pytest.mark.parametrize(
    "table, options, message",
    [
        (SPELLS.assign(e=1999), {"stop": "e", "every": 1}, "stops before it begins"),
        (SPELLS, {"until": "e", "every": 1}, "stop='e'"),
        (SPELLS, {"every": 1, "until": 2003}, "last event, 2004.*drop the later rows"),
        (SPELLS, {"stop": "e"}, "only to rates and calendar steps"),
        (SPELLS, {"every": 1, "continuous": True}, "leave out every="),
        (SPELLS, {"every": 1, "gap": 2}, "leave out gap="),
        (SPELLS, {"every": 1e-9, "until": 2005}, "above the limit"),
        (SPELLS.assign(t=[1, 2, 3]), {"every": "year", "until": 5}, "plain numbers"),
        (SPELLS.assign(t=[202011, 202101, 202012]), {"gap": 1}, "time_format='%Y%m'"),
    ],
)
def test_invalid_input_raises_input_error(table, options, message):
    with pytest.raises(gw.InputError, match=message):
        fit_counts(table, **options)


@pytest.mark.parametrize("decimals", [2, 3, 6])
@pytest.mark.parametrize("option", ["every", "gap"])
def test_rounded_decimal_years_are_monthly_steps(decimals, option):
    times = np.round(2020 + np.arange(1, 26) / 12, decimals)
    table = pd.DataFrame({"id": 1, "t": times, "s": list("ab" * 12 + "a")})
    assert fit_counts(table, **{option: "month"}) == {"ab": 12, "ba": 12}
