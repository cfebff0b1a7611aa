"""Ambiguous tables raise an error or add a note, whose remedies yield the expected graph."""

import io
import string
from collections import Counter

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import graphwalks as gw
from graphwalks.core.errors import MessageFormatter
from graphwalks.io.reading import read_chain_with_formatter
from tests.cli.helpers import run_for_error, run_for_json
from tests.io.helpers import (
    TABLE_CASES,
    get_arc_weights,
    get_error_message,
    get_notes,
    get_remedy_options,
    load_case,
    make_named_file,
    read_graph,
    symmetrize,
)

WORDS = "BRCA1 BRCA2 TP53 x1 x2 x3 n1 n2 gene_a gene_b user friend Total NA id state"
NAMES = st.sampled_from(
    [WORDS.split(), list(string.ascii_lowercase), list(range(12)), list(range(1990, 2010))]
)


def make_unit_arcs(*edges):
    return dict.fromkeys(edges, 1)


@st.composite
def draw_edge_list(draw):
    names = st.sampled_from(draw(NAMES))
    weights = draw(
        st.sampled_from([(), (st.integers(1, 9),), (st.sampled_from([0.5, 2.0, 1.25]),)])
    )
    return draw(st.lists(st.tuples(names, names, *weights), min_size=1, max_size=12))


@settings(max_examples=250, derandomize=True, deadline=None, database=None)
@given(rows=draw_edge_list(), delimiter=st.sampled_from(" ,;\t"))
def test_headerless_edge_list_is_parsed_or_reported_ambiguous(rows, delimiter):
    text = "".join(delimiter.join(map(str, row)) + "\n" for row in rows)
    expected, options = Counter(), {"directed": True}
    for u, v, *weight in rows:
        expected[u, v] += weight[0] if weight else 1
    edge_list_options = {
        "header": False,
        "format": "edgelist",
        "bipartite": False,
        "columns": (1, 2),
    }
    try:
        G = gw.read(make_named_file(text, "g.txt"), **options)
    except gw.FileFormatError:
        remedies = get_remedy_options(text, **options)
        remedy = next(remedy for remedy in remedies if remedy.items() <= edge_list_options.items())
        G = gw.read(make_named_file(text, "g.txt"), **options, **remedy)
    assert get_arc_weights(G) == expected


RATINGS = {("userId:1", "movieId:1"): 4, ("userId:1", "movieId:2"): 5}
RATINGS |= {("userId:2", "movieId:1"): 3, ("userId:2", "movieId:3"): 2}
GENES = [("BRCA1", "BRCA2"), ("TP53", "MDM2"), ("TP53", "ATM"), ("ATM", "CHEK2")]
SQUARE = {(0, 0): 9, (0, 1): 1, (1, 0): 2, (1, 1): 8}
TRANSITION_PROBABILITIES = {("a", "a"): 0.5, ("a", "b"): 0.5, ("b", "a"): 1}
AMBIGUOUS_FILES = [
    (
        *load_case("genes.csv"),
        [symmetrize(make_unit_arcs(*GENES[1:])), symmetrize(make_unit_arcs(*GENES))],
    ),
    (
        *load_case("string.tsv"),
        [symmetrize(w) for w in ({"QR": 0.2}, {"PQ": 0.9, "QR": 0.3}, {"PQ": 1, "QR": 1})],
    ),
    (*load_case("partial.ncol"), [symmetrize(make_unit_arcs("ab", "bc", "ca"))]),
    ("b c\na b 2\nc a 3\n", "g.txt", [symmetrize(make_unit_arcs("ab", "bc", "ca"))]),
    ("a b c\nb c\n", "g.txt", [symmetrize(make_unit_arcs("ab", "ac", "bc"))]),
    ("9 1\n2 8\n", "g.txt", [symmetrize(make_unit_arcs((9, 1), (2, 8))), SQUARE]),
    (
        ",a,b\na,.5,1\nb,.5,0\n",
        "p.csv",
        [TRANSITION_PROBABILITIES, {(v, u): w for (u, v), w in TRANSITION_PROBABILITIES.items()}],
    ),
    ("from,to,rate\na,b,3\n", "g.csv", [{("a", "b"): 3}] * 2),
    ("from,to,n\na,b,3\n", "g.csv", [{("a", "b"): 3}, {("a", "b"): 1}]),
    ("from;to;count\na;b;1.234\n", "g.csv", [{("a", "b"): 1.234}, {("a", "b"): 1234}]),
    ("from,to,count,value\na,b,2,3\n", "g.csv", [{("a", "b"): 2}, {("a", "b"): 3}]),
    ("a b 1082040961\n", "g.txt", [symmetrize({("a", "b"): w}) for w in (1, 1082040961)]),
    ("a b x\nb c y\n", "g.txt", [symmetrize(make_unit_arcs("ab", "bc"))]),
    (
        "key,p,q,day\nk,a,b,2024-01-01\nl,b,c,2024-01-02\n",
        "g.csv",
        [symmetrize(make_unit_arcs("ab", "bc")), *[symmetrize(make_unit_arcs("ka", "lb"))] * 2],
    ),
    (
        "actor,film,year\na,F,1999\nb,F,1999\n",
        "g.csv",
        [symmetrize(make_unit_arcs("aF", "bF"))] * 2,
    ),
    (",F,G,H\na,1,0,2\nb,0,1,0\n", "g.csv", [symmetrize({"aF": 1, "aH": 2, "bG": 1})]),
    ("a,.5,.5\nb,1,0\n\na,.1,.9\nb,1,0\n", "p.csv", [TRANSITION_PROBABILITIES]),
    ("a b\nb é\n".encode("cp1252"), "g.txt", [symmetrize(make_unit_arcs("ab", "bé"))]),
    ("a b\nb é\n".encode("utf-16"), "g.txt", [symmetrize(make_unit_arcs("ab", "bé"))]),
    ("2 2\n0 1 4\n1 0 2\n", "m.tra", [{(0, 1): 4, (1, 0): 2}] * 2),
    ("2 1 1\n2 3\n1 4\n", "g.graph", [{(1, 2): 3, (2, 1): 4}, symmetrize({(1, 2): 7})]),
    (
        "4 5\n1 2\n2 3\n3 4\n1 3\n1 4\n",
        "g.txt",
        [
            symmetrize(make_unit_arcs((1, 2), (2, 3), (3, 4), (1, 3), (1, 4), *first))
            for first in ([], [(4, 5)])
        ],
    ),
]


@pytest.mark.parametrize(
    ("content", "name", "graphs"), AMBIGUOUS_FILES, ids=range(len(AMBIGUOUS_FILES))
)
def test_error_remedies_yield_expected_graphs(content, name, graphs):
    actual = [
        get_arc_weights(read_graph(content, name, **options))
        for options in get_remedy_options(content, name)
    ]
    assert actual == [{tuple(pair): w for pair, w in graph.items()} for graph in graphs]


class OptionRecorder(MessageFormatter):
    """Records the options suggested in the notes."""

    def __init__(self):
        self.options = []

    def format_option(self, name, value):
        self.options += [] if value is ... else [{name: value}]
        return name


@pytest.mark.parametrize(
    ("content", "name", "graphs"),
    [
        ("x1 x2\nx3 x4\n", "g.txt", [symmetrize({("x3", "x4"): 1})]),
        (
            "1 2 5\n2 3 1\n3 1 2\n",
            "g.txt",
            [{(i, j): w for (i, j), w in np.ndenumerate([[1, 2, 5], [2, 3, 1], [3, 1, 2]])}],
        ),
        ("p sp 2 1\na 1 2 70\n", "g.gr", [{(1, 2): 70}]),
    ],
)
def test_note_remedies_yield_expected_graphs(content, name, graphs):
    read_chain_with_formatter(make_named_file(content, name), {}, recorder := OptionRecorder())
    actual = [
        get_arc_weights(read_graph(content, name, **remedy))
        for remedy in recorder.options
        if "directed" not in remedy
    ]
    assert actual == [{tuple(pair): w for pair, w in graph.items()} for graph in graphs]


def test_networkx_edge_list_without_data_keeps_first_edge():
    G, file = nx.Graph([("x1", "x2"), ("x3", "x4"), ("x4", "x5")]), io.BytesIO()
    nx.write_edgelist(G, file, data=False)
    assert get_arc_weights(read_graph(file.getvalue())) == get_arc_weights(G)


def test_inferred_header_is_noted():
    G = read_graph(*load_case("friends.csv"))
    assert get_arc_weights(G) == symmetrize(make_unit_arcs((1, 2), (2, 3), (3, 1), (1, 4)))
    assert "'user', 'friend', was taken as a header" in get_notes(G)
    assert "header=False" in get_error_message("p q\n" + "1 2\n2 3\n" * 150 + "p 1\n")


def test_a_first_edge_that_looks_like_a_comment_is_recorded():
    assert "'#cats dogs' was taken as a comment" in get_notes(read_graph("#cats dogs\ndogs mice\n"))
    assert list(read_graph('"#cats" dogs\ndogs mice\n')) == ["#cats", "dogs", "mice"]


def test_float_formatted_matrix_labels():
    distribution = gw.stationary_distribution(read_graph(*load_case("float_labels.csv")))
    assert distribution == pytest.approx({0: 0.12, 1: 0.32, 2: 0.56})


def test_small_ratings_table_names_all_options():
    text = "user,film,rating\n1,1,4\n1,2,5\n2,3,3\n"
    options = get_remedy_options(text)[0]
    assert options == {"format": "edgelist", "weight": "rating", "bipartite": True}
    assert len(read_graph(text, **options)) == 5


def test_bipartite_ids_remain_distinct():
    G = read_graph(*load_case("ratings.csv"), bipartite=True, weight="rating")
    assert get_arc_weights(G) == symmetrize(RATINGS)
    assert list(gw.stationary_distribution(G).values()) == pytest.approx(np.r_[9, 5, 7, 5, 2] / 28)
    assert [side for _, side in G.nodes(data="bipartite")] == [0, 0, 1, 1, 1]
    assert "--weight rating and --bipartite" in run_for_error(
        "stationary", TABLE_CASES / "ratings.csv"
    )
    result = run_for_json(
        "stationary", TABLE_CASES / "ratings.csv", "--bipartite", "--weight", "rating"
    )
    assert result["states"][0] == {"state": "userId:1", "probability": pytest.approx(9 / 28)}


@pytest.mark.parametrize(
    "text",
    [
        "customer_id,product_id\n1,2\n2,3\n3,1\n",
        "student,course,weight\n1,1,2\n1,2,2\n2,3,1\n3,4,1\n",
        "".join(
            f"{u}\t{(u * k) % 30 + 1}\t3\t88125094{k}\n" for u in range(1, 16) for k in range(1, 8)
        )
        + "".join(f"1\t{film}\t5\t881250949\n" for film in range(1, 31)),
    ],
    ids=range(3),
)
def test_bipartite_option_is_suggested(text):
    assert get_remedy_options(text)[0]["bipartite"]


@pytest.mark.parametrize(
    "text",
    [
        load_case("trips.csv")[0],
        "id,start_time,end_time,startStation,endStation\n"
        + "".join(f"7,08:00,09:00,{pair}\n" for pair in ("Park,Dock", "Dock,Mill", "Mill,Park")),
    ],
)
def test_endpoints_match_partial_column_names(text):
    assert get_arc_weights(read_graph(text)) == make_unit_arcs(
        ("Park", "Dock"), ("Dock", "Mill"), ("Mill", "Park")
    )


def test_unique_plausible_endpoint_pair_is_selected():
    assert set(read_graph("day,caller,callee\n2024-01-01,a,b\n2024-01-02,b,c\n")) == set("abc")
    assert set(read_graph("id,node1,node2\n1,a,b\n2,b,c\n")) == set("abc")


@pytest.mark.parametrize("name", ["rating_spells.csv", "shop.csv", "pm_log.csv", "touches.csv"])
def test_event_log_is_rejected_as_edge_list(name):
    assert "fit_events" in get_error_message(*load_case(name))


def test_cli_notes_use_flags_and_preserve_column_names():
    record = run_for_json("classify", "-", input="u,v,length=x\n1,2,3\n2,3,4\n")["read"]
    assert "--weight length=x" in record["notes"][-1]
    assert "--directed keeps them" in record["direction_reason"]
