"""Tables as pandas, polars, R and spreadsheets export them, and written tables with new rows."""

import io

import numpy as np
import pandas as pd
import pytest

import graphwalks as gw
from tests.io.helpers import get_arc_weights, get_error_message, get_remedy_options, read_graph

TRANSITIONS = pd.DataFrame([[0.5, 0.5], [0.25, 0.75]], ["a", "b"], ["a", "b"])
PROBABILITIES = {("a", "a"): 0.5, ("a", "b"): 0.5, ("b", "a"): 0.25, ("b", "b"): 0.75}
RATES = "source,target,weight,type,continuous\na,b,1,Directed,true\nb,a,9,Directed,true\n"


def read_arcs(text, **options):
    return get_arc_weights(read_graph(text, "data.csv", **options))


@pytest.mark.parametrize("row", ["a,c,4,Directed,\n", "a,c,4\n"])
def test_appended_row_keeps_direction_and_continuous_time(row):
    G = read_graph(RATES + row, "data.csv")
    assert G.graph["continuous"]
    assert dict(G.edges) == {
        edge: {"weight": rate}
        for edge, rate in {("a", "b"): 1, ("b", "a"): 9, ("a", "c"): 4}.items()
    }


def test_conflicting_continuous_column_raises():
    remedies = get_remedy_options(RATES + "a,c,4,Directed,false\n")
    assert remedies == [{"continuous": True}, {"continuous": False}]


@pytest.mark.parametrize(
    "names",
    [
        "state,prev_state",
        "page,previous_page",
        "state,state_lag1",
        "page,referrer",
        "new_status,old_status",
        "NextPage,Page",
    ],
)
def test_earlier_column_is_the_tail(names):
    assert read_arcs(f"{names},count\na,b,1\nb,c,3\n") == {("b", "a"): 1, ("c", "b"): 3}


def test_grouping_column_is_not_an_endpoint():
    rows = "mobile,a,b,1\nmobile,b,a,2\nweb,b,c,3\nweb,c,b,7\n"
    expected = {("a", "b"): 1, ("b", "a"): 2, ("b", "c"): 3, ("c", "b"): 7}
    assert read_arcs(f"segment,page,next_page,count\n{rows}") == expected
    text = f"segment,seite,folgeseite,count\n{rows}"
    assert read_arcs(text, **get_remedy_options(text)[0]) == expected


def test_polars_group_length_may_be_the_weight():
    assert get_remedy_options("from,to,len\na,a,2\na,b,2\nb,a,1\n")[0] == {"weight": "len"}


def test_margin_of_normalized_crosstab_is_dropped():
    tails, heads = pd.Series(list("aabbbb"), name="x"), pd.Series(list("ababbb"), name="y")
    text = pd.crosstab(tails, heads, margins=True, normalize="index").to_csv()
    assert read_arcs(text) == PROBABILITIES


@pytest.mark.parametrize(
    "text", ['"from","to"\n"a","b"\n"b",NA\n"b","c"\n', "from,to\na,b\nb,#N/A\nb,c\n"]
)
def test_missing_marker_among_text_labels_raises(text):
    assert get_remedy_options(text) == [{"skip_incomplete": True}, {"skip_incomplete": False}]
    assert read_arcs(text, skip_incomplete=True) == {("a", "b"): 1, ("b", "c"): 1}


def test_quoted_marker_is_a_node():
    assert list(read_graph('"from","to"\n"EU","NA"\n')) == ["EU", "NA"]


def test_corner_cell_declares_transposed_matrix():
    text = "to\\from,a,b\na,5,3\nb,1,7\n"
    assert read_arcs(text, **get_remedy_options(text)[0])["a", "b"] == 1


@pytest.mark.parametrize(
    "text",
    [TRANSITIONS.stack().to_csv(), TRANSITIONS.reset_index().melt("index").to_csv(index=False)],
)
def test_stacked_matrix_keeps_its_index(text):
    assert read_arcs(text) == PROBABILITIES


def test_undefined_diagonal_is_zero():
    assert read_arcs('"","a","b"\n"a",NA,3\n"b",1,NA\n') == {("a", "b"): 3, ("b", "a"): 1}


def test_remedy_restores_names_that_r_changed():
    text = ",New.York,Rome\nNew York,1,3\nRome,2,5\n"
    assert read_arcs(text, **get_remedy_options(text)[0])["Rome", "New York"] == 2


def test_name_pair_after_another_column_is_a_header():
    G = read_graph("line,station1,station2\nred,a,b\nred,b,c\nblue,c,a\n")
    assert list(G) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("text", "name", "advice"),
    [
        ("from,to,count\na,a,5\n,b,3\nb,a,2\n", "pivot.csv", "with the label above"),
        ("0 0 1 2 3\n1 2 2 3 0\n", "edge_index.txt", "save the transpose"),
        (TRANSITIONS.to_json(orient="split"), "split.json", "save it as CSV"),
        ('{"0": {"from": "a", "to": "b"}}', "index.json", "save it as CSV"),
        ('{"source": 1, "target": 2}\n{"source": 2, "target": 3}', "lines.json", "JSON Lines"),
    ],
)
def test_unsupported_layout_gets_advice(text, name, advice):
    assert advice in get_error_message(text, name)


def test_integer_states_of_archive_name_the_rows():
    file = io.BytesIO()
    np.savez(file, P=TRANSITIONS.to_numpy(), states=[10, 20])
    assert gw.Chain.read(io.BytesIO(file.getvalue()), format="npz").states == (10, 20)
