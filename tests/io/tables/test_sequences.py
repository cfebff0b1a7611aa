"""Tests of `read_sequences`. Layouts shared with the CLI are tested in tests/cli."""

import pytest

import graphwalks as gw
from graphwalks.io.tables import read_table
from graphwalks.io.tables.sequences import read_sequences
from tests.io.helpers import get_remedy_options, load_case, make_named_file


def count_transitions(content, name="log.csv", model=None, **options):
    G = read_sequences(make_named_file(content, name), **options).fit(**model or {})
    return {(u, v): count for u, v, count in G.edges(data="count")}


def get_sequence_remedies(content, name="log.csv", **options):
    return get_remedy_options(content, name, reader=read_sequences, **options)


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        (
            "shop.csv",
            {"state": "location", "time": "timestamp"},
            [("fruit", "till"), ("milk", "till")],
        ),
        ("pm_log.csv", {"state": "concept:name", "time": "time:timestamp"}, [("open", "close")]),
    ],
)
def test_id_column_is_detected_from_values(name, options, expected):
    with_id, without_id = get_sequence_remedies(*load_case(name), **options)
    assert list(count_transitions(*load_case(name), **options, **with_id)) == expected
    counts = count_transitions(*load_case(name), {"censored": True}, **options, **without_id)
    assert sum(counts.values()) == 3


def test_time_column_is_detected_from_values():
    text = "wer,wann,wo\nx,3,c\nx,1,a\nx,2,b\n"
    by_time, by_file = (
        list(count_transitions(text, state="wo", **remedy))
        for remedy in get_sequence_remedies(text, state="wo")
    )
    assert (by_time, by_file) == ([("a", "b"), ("b", "c")], [("a", "b"), ("c", "a")])


def test_non_id_columns_raise_no_error():
    text = "row,code,rain,mm\n1,0,dry,0\n2,1,wet,2.5\n3,0,dry,0\n4,0,dry,0\n"
    assert count_transitions(text, state="rain") == {
        ("dry", "dry"): 1,
        ("dry", "wet"): 1,
        ("wet", "dry"): 1,
    }


@pytest.mark.parametrize(
    "text", ["Kunde,Jan,Feb\np,a,b\nq,a,b\nr,a,b\n", "sex,t1,t2\na,a,b\na,a,b\nb,a,b\n"]
)
def test_wide_format_detects_non_state_column(text):
    assert count_transitions(text, wide=True, **get_sequence_remedies(text, wide=True)[0]) == {
        ("a", "b"): 3
    }


def test_wide_format_skips_notes_and_sorts_columns():
    text, options = "id,t10,t2,remark\n1,b,a,ok\n2,b,a,ok\n", {"wide": True, "id": "id"}
    assert count_transitions(text, **options, **get_sequence_remedies(text, **options)[0]) == {
        ("a", "b"): 2
    }


def test_single_column_header_detection():
    assert count_transitions("a\nb\na\n") == {("a", "b"): 1, ("b", "a"): 1}
    text = "new\nopen\nshut\n"
    assert [len(count_transitions(text, **remedy)) for remedy in get_sequence_remedies(text)] == [
        1,
        2,
    ]
    assert count_transitions(text, state="new") == {("open", "shut"): 1}


def test_path_separator_is_suggested():
    (letters,) = get_sequence_remedies(*load_case("letters.csv"), path="history")
    actual = count_transitions(
        *load_case("letters.csv"), {"censored": True}, path="history", **letters
    )
    assert actual == {tuple(pair): 1 for pair in ("OO", "LO", "LL", "LD")} | {("O", "L"): 2}
    assert get_sequence_remedies("path,n\na|b,1\n", path="path") == [{"separator": "|"}]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (load_case("touches.csv")[0], {"outcome": "buy=converted"}),
        (
            "user_id,timestamp,channel,c\n1,2,mail,yes\n1,1,ad,yes\n2,1,ad,no\n",
            {"outcome": "buy=c"},
        ),
        ("user_id,timestamp,channel,c\n1,1,ad,\n1,2,mail,buy\n2,1,ad,\n", {"end_column": "c"}),
    ],
)
def test_outcome_column_in_event_log(text, options):
    columns = {"id": "user_id", "time": "timestamp", "state": "channel"}
    actual = count_transitions(text, model={"end": "exit"}, **columns, **options)
    assert actual == {("ad", "mail"): 1, ("mail", "buy"): 1, ("ad", "exit"): 1}


@pytest.mark.parametrize("reader", [gw.read, read_table, read_sequences])
def test_xes_log_is_rejected(reader):
    with pytest.raises(gw.FileFormatError, match="XES log"):
        reader(make_named_file(load_case("tiny.xes")[0], "<stdin>"))
