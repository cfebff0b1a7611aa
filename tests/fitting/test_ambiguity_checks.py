"""Ambiguous data raise `InputError`, and each suggested remedy gives a valid fit."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import graphwalks as gw

COLUMNS = {"id": "id", "time": "t", "state": "s"}
UNFINISHED_PATHS = [["home", "cart"], ["home", "cart", "home"], ["home", "cart", "buy"]]


def make_log(times, states, ids=1):
    return pd.DataFrame({"id": ids, "t": times, "s": list(states)})


def apply_remedies(function, data, match, **options):
    """Assert that the call raises, and return its result under each suggested set of options."""
    with pytest.raises(gw.InputError, match=match) as exc_info:
        function(data, **options)
    remedy_options = [remedy.options for remedy in exc_info.value.remedies if remedy.options]
    return [function(data, **options | overrides) for overrides in remedy_options]


def get_transition_count(G):
    return G.graph["fit"]["transitions"]


@pytest.mark.parametrize("options", [{}, {"absorbing": "buy"}, {"order": 2}, {"smoothing": 1e-9}])
def test_unfinished_sequences_require_end_or_censored(options):
    options |= {"weights": [50, 41, 9], "start": "start"}
    lost, censored_fit = apply_remedies(
        gw.fit, UNFINISHED_PATHS, "'buy', but others stop in a transient", **options
    )
    assert gw.hitting_probabilities(lost, "buy")["start"] == pytest.approx(0.09)
    assert "lost" in lost and "lost" not in censored_fit


def test_outcome_with_rare_exits_is_detected():
    paths = [["home"], ["home", "cart", "home"], ["home", "buy"], ["home", "buy", "buy", "gone"]]
    options = {"weights": [400, 500, 99, 1], "start": "start"}
    lost, _ = apply_remedies(gw.fit, paths, "'gone', but others stop in a transient", **options)
    assert gw.hitting_probabilities(lost, "buy")["start"] == pytest.approx(0.1)
    paths = [["home", "exit"], ["home", "buy"], ["home", "exit", "home", "exit"]]
    ended, _ = apply_remedies(gw.fit, paths, "transient state", weights=[88, 10, 1])
    assert gw.hitting_probabilities(ended, "buy")["home"] == pytest.approx(10 / 99)


def test_censoring_check_applies_to_fit_events_and_bootstrap():
    rows = [(n, t + n, s) for n, path in enumerate(UNFINISHED_PATHS) for t, s in enumerate(path)]
    assert len(apply_remedies(gw.fit_events, rows, "transient state", id=0, time=1, state=2)) == 2
    assert (
        len(
            apply_remedies(
                gw.bootstrap, UNFINISHED_PATHS, "transient state", statistic=len, trials=20
            )
        )
        == 2
    )


@pytest.mark.parametrize(
    "data, options",
    [
        ([list("ab"), list("ba"), list("aba")], {}),
        ([list("ab"), list("aa"), list("ba")], {"weights": [500, 500, 9]}),
        ([list("a"), list("b"), list("ab"), list("ba")], {"weights": [300, 300, 50, 50]}),
        ([list("abab"), list("aaba"), list("abDD")], {}),
    ],
)
def test_no_error_for_unambiguous_cases(data, options):
    assert nx.utils.graphs_equal(gw.fit(data, **options), gw.fit(data, censored=True, **options))


@pytest.mark.parametrize(
    "options", [{"smoothing": 0.5}, {"order": 0}, {"smoothing": 1, "order": 2}]
)
@pytest.mark.parametrize("declared", [None, "buy"])
def test_smoothing_and_order_zero_keep_outcomes_absorbing(options, declared):
    visits = [["home", "cart", "buy"], ["home", "cart", "exit"]]
    G = gw.fit(visits, start="start", absorbing=declared, **options)
    assert gw.hitting_probabilities(G, "buy")["start"] == pytest.approx(0.5)
    assert gw.classify(G).absorbing == {"buy", "exit"}
    assert not gw.classify(gw.fit(visits, absorbing=[], **options)).absorbing


@pytest.mark.parametrize("delimiter", [" > ", "->", " → ", ",", "|", " ", "-"])
@pytest.mark.parametrize("column", [list, pd.Series, np.array])
def test_delimited_strings_require_separator(delimiter, column):
    paths = column([delimiter.join(path) for path in ("aba", "ba", "a", "abb")])
    split, unsplit = apply_remedies(gw.fit, paths, "may be a delimited sequence")
    assert (list(split), get_transition_count(split)) == (["a", "b"], 5)
    assert len(unsplit) == 4


@pytest.mark.parametrize(
    "states",
    [
        ["page 1", "page 2", "home"],
        ["0", "1-5", "6+", ">10"],
        ["not very good", "very good", "very bad"],
        ["/", "/shop/cart", "/cart/shop", "/shop"],
        ["0,1", "1,0", "1,1"],
    ],
)
def test_labels_with_punctuation_are_single_states(states):
    assert set(gw.fit(states)) == set(states)


def test_empty_separator_splits_one_column_table_into_characters():
    G = gw.fit(pd.DataFrame({"history": ["OOLO", "OLLD"]}), separator="", censored=True)
    assert {u + v: n for u, v, n in G.edges(data="count")} == {
        "OO": 1, "OL": 2, "LO": 1, "LL": 1, "LD": 1
    }  # fmt: skip


@pytest.mark.parametrize("values", [[7, 8], ["2020-01-01", "2020-01-02"], ["08:00", "08:01"]])
def test_id_or_time_column_is_detected_by_values(values):
    with pytest.raises(gw.InputError, match="'x' does not look like states"):
        gw.fit(pd.DataFrame({"x": values, "y": ["open", "close"]}))


SCHEDULES = {
    "years": lambda k: 2010 + k,
    "fractions": lambda k: 2010 + k / 12,
    "year ends": lambda k: f"{2010 + k}-12-31",
    "months": lambda k: f"2021-{1 + k:02}-01",
    "quarters": lambda k: pd.Period("2020Q1") + k,
    "packed months": lambda k: int((pd.Period("2020-11") + k).strftime("%Y%m")),
    "weeks": lambda k: pd.Timestamp("2024-01-03") + pd.Timedelta(weeks=k),
    "minutes": lambda k: pd.Timestamp("2024-01-03") + pd.Timedelta(minutes=5 * k),
    "interviews": lambda k: f"{2010 + k}-06-{10 + k * 7 % 11}",
}


@pytest.mark.parametrize("make_time", SCHEDULES.values(), ids=SCHEDULES)
def test_skipped_step_raises_with_valid_remedies(make_time):
    steps = [0, 1, 2, 3, 4, 8, 9, 10]
    table = pd.concat(make_log(list(map(make_time, steps)), "aaabbbaa", n) for n in range(20))
    split, filled, rates, by_row = apply_remedies(
        gw.fit_events, table, "not be one step", **COLUMNS
    )
    assert list(map(get_transition_count, (split, filled, by_row))) == [120, 200, 140]
    assert rates.graph["continuous"]
    assert (
        get_transition_count(
            gw.fit_events(make_log(list(map(make_time, range(8))), "aaabbbaa"), **COLUMNS)
        )
        == 7
    )


def test_skipped_step_check_with_categories_and_early_rows():
    waves = pd.Categorical(list("pqrsu"), list("pqrstu"), ordered=True)
    with pytest.raises(gw.InputError, match="not be one step"):
        gw.fit_events(make_log(waves, "aabba"), **COLUMNS)
    assert get_transition_count(gw.fit_events(make_log(waves, "aabba"), **COLUMNS, gap=1.5)) == 3
    with pytest.raises(gw.InputError, match="from 24 to 25"):
        gw.fit_events(make_log([0, 12, 24, 25, 36, 48], "aabbaa"), **COLUMNS)
    assert (
        get_transition_count(
            gw.fit_events(make_log([0, 12, 24, 25], "aabD"), **COLUMNS, absorbing="D")
        )
        == 3
    )


def test_business_days_and_random_times_pass_skipped_step_check():
    days = pd.bdate_range("2024-03-01", periods=40).delete([20, 21])
    clicks = np.random.default_rng(0).exponential(30, 38).cumsum().round()
    for times in (days, clicks):
        assert get_transition_count(gw.fit_events(make_log(times, "ab" * 19), **COLUMNS)) == 37


@pytest.mark.parametrize("options", [{}, {"until": 1}, {"censored": True}])
def test_repeated_states_require_panel_option(options):
    states = "aa" * 70 + "ab" * 30 + "bb" * 70 + "ba" * 30
    table = make_log([0, 1] * 200, states, np.arange(400) // 2)
    options |= COLUMNS | {"continuous": True}
    with pytest.raises(gw.InputError, match="visits and not changes") as exc_info:
        gw.fit_events(table, **options)
    visits, *changes = (remedy.options for remedy in exc_info.value.remedies)
    G = gw.fit_events(table, **options | visits)
    assert G["a"]["b"]["weight"] == pytest.approx(-np.log(0.4) / 2)
    for overrides in changes:
        assert gw.fit_events(table, **options | overrides)["a"]["b"]["weight"] == pytest.approx(0.3)


def test_transition_log_requires_observation_end():
    table = make_log([0, 2, 0, 3, 10, 0], "abacba", [1, 1, 2, 2, 2, 3])
    until, last_rows = apply_remedies(gw.fit_events, table, "how long", **COLUMNS, continuous=True)
    assert (until["a"]["b"]["weight"], last_rows["a"]["b"]["weight"]) == (1 / 15, 1 / 5)
    until, last_rows = apply_remedies(gw.fit_events, table, "how long", **COLUMNS, every=1)
    assert (until["a"]["b"]["weight"], last_rows["a"]["b"]["weight"]) == (1 / 15, 1 / 5)


def test_table_with_delimited_column_suggests_separator():
    table = pd.DataFrame({"route": ["a > b > a", "b > a"], "region": ["north", "south"]})
    with pytest.raises(gw.InputError, match="'route' contains delimited") as exc_info:
        gw.fit(table)
    fitted = gw.fit(table["route"], **exc_info.value.remedies[0].options)
    assert sorted(fitted.edges(data="count")) == [("a", "b", 1), ("b", "a", 2)]


JOURNEYS = [
    "home",
    "home > item",
    "home > item > home",
    "home > item > buy",
    "home > item > buy > home",
]


@pytest.mark.parametrize("weights", [[400, 350, 150, 89, 11], [1] * 5, [10**6, 1, 1, 1, 1]])
@pytest.mark.parametrize("path_count", [4, 5])
def test_journeys_require_end_state_at_any_sample_size(weights, path_count):
    options = {"separator": ">", "weights": weights[:path_count]}
    lost, _ = apply_remedies(gw.fit, JOURNEYS[:path_count], "stop", **options)
    # From home, the walk buys before it returns with probability buys / visits.
    bounce, leave, back, buy, buy_back = [*weights[:path_count], 0][:5]
    home_visits = bounce + leave + 2 * back + buy + 2 * buy_back
    expected = (buy + buy_back) / (home_visits - back)
    assert gw.hitting_probabilities(lost, "buy")["home"] == pytest.approx(expected)


@pytest.mark.parametrize("repeat_count", [2, 120])
def test_single_sequence_ending_in_new_state_raises(repeat_count):
    days = ["sun", "rain"] * repeat_count + ["snow"]
    absorbed, smoothed = apply_remedies(gw.fit, days, "out of 'snow'")
    assert gw.classify(absorbed).absorbing == {"snow"}
    assert not gw.classify(smoothed).absorbing
    with pytest.raises(gw.InputError, match=r"out of \('sun', 'sun'\)"):
        gw.fit([*days[:-1], "sun", "sun"], order=2)


@pytest.mark.parametrize("row_count", [4, 400])
def test_one_repeated_state_requires_panel_option(row_count):
    table = make_log(np.arange(row_count + 1) ** 2, "ab" * (row_count // 2) + "b")
    with pytest.raises(gw.InputError, match="visits and not changes"):
        gw.fit_events(table, **COLUMNS, continuous=True)


@pytest.mark.parametrize(
    "times",
    [
        ["23:50", "23:58", "00:03", "00:20"],
        ["11:50:00 PM", "11:58:00 PM", "12:03:00 AM", "12:20:00 AM"],
    ],
)
def test_times_of_day_around_midnight_raise(times):
    (same_day,) = apply_remedies(gw.fit_events, make_log(times, "abcd"), "midnight", **COLUMNS)
    assert set(same_day.edges) == {("c", "d"), ("d", "a"), ("a", "b")}


def test_two_digit_years_across_pivot_raise():
    with pytest.raises(gw.InputError, match="century"):
        gw.fit_events(
            make_log(["31/12/66", "25/03/68", "13/07/71"], "abc"), **COLUMNS, dayfirst=True
        )
    G = gw.fit_events(
        make_log(["31/12/96", "25/03/98", "13/07/01"], "abc"), **COLUMNS, dayfirst=True
    )
    assert set(G.edges) == {("a", "b"), ("b", "c")}


def test_hours_past_24_continue_into_next_day():
    table = make_log(["24:05:00", "23:50:00", "23:58:00", "24:12:00"], "cabd")
    assert set(gw.fit_events(table, **COLUMNS).edges) == {("a", "b"), ("b", "c"), ("c", "d")}


def test_repeated_new_last_state_raises():
    with pytest.raises(gw.InputError, match="out of 'z'"):
        gw.fit(list("abbaabab" * 30 + "zz"))


def test_ties_in_descending_log_raise():
    table = make_log([2, 2, 1, 1], "dcba")
    with pytest.raises(gw.InputError, match="newest first"):
        gw.fit_events(table, **COLUMNS)
    assert set(gw.fit_events(table[::-1], **COLUMNS).edges) == {("a", "b"), ("b", "c"), ("c", "d")}


def test_mixed_elapsed_time_layouts_raise():
    with pytest.raises(gw.InputError, match="h:mm:ss"):
        gw.fit_events(make_log(["58:10", "59:30", "1:00:10"], "abc"), **COLUMNS)
