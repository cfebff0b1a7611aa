"""Rows and columns that resemble edge data but are indices, connectors or headers."""

import json

import networkx as nx
import pandas as pd
import pytest

from tests.io.helpers import (
    get_arc_weights,
    get_error_message,
    get_remedy_options,
    read_graph,
)

KARATE = nx.karate_club_graph()
UNWEIGHTED_KARATE = nx.Graph(KARATE.edges())
LES_MISERABLES = nx.Graph(nx.les_miserables_graph().edges())


def format_edges(G, pattern):
    rows = enumerate(G.edges(data="weight"))
    return "".join(pattern.format(i=i, u=u, v=v, w=w) + "\n" for i, (u, v, w) in rows)


@pytest.mark.parametrize(
    ("G", "pattern"),
    [
        (UNWEIGHTED_KARATE, "{u} -- {v}"),
        (UNWEIGHTED_KARATE, "e {u} {v}"),
        (UNWEIGHTED_KARATE, "{i},{u},{v}"),
        (KARATE, "{i} {u} {v} {w}"),
        (nx.DiGraph(UNWEIGHTED_KARATE.edges()), "{u} -> {v}"),
        (nx.DiGraph(LES_MISERABLES.edges()), "{u} -> {v}"),
        (LES_MISERABLES, "{u}\tknows\t{v}"),
        (LES_MISERABLES, "{i},{u},{v}"),
    ],
)
def test_third_column_is_suggested_as_endpoint(G, pattern):
    text = format_edges(G, pattern)
    assert get_arc_weights(read_graph(text, **get_remedy_options(text)[0])) == get_arc_weights(G)


def test_weighted_path_is_not_index_column():
    G = nx.Graph((i, i + 1, {"weight": i % 3 + 1}) for i in range(20))
    assert get_arc_weights(read_graph(format_edges(G, "{u} {v} {w}"))) == get_arc_weights(G)


@pytest.mark.parametrize("pattern", ["({u}, {v})", "[{u}, {v}]", "{u}: {v}", "{u},{v};"])
def test_punctuated_labels_are_rejected(pattern):
    assert "punctuation" in get_error_message(format_edges(UNWEIGHTED_KARATE, pattern))


def test_a_printed_list_of_pairs():
    assert get_arc_weights(
        read_graph(str([list(edge) for edge in UNWEIGHTED_KARATE.edges]))
    ) == get_arc_weights(UNWEIGHTED_KARATE)
    assert len(read_graph("[[1, 0], [0, 1], [1, 1]]", bipartite=True)) == 5


@pytest.mark.parametrize("G", [nx.cycle_graph(4), nx.cycle_graph(6), UNWEIGHTED_KARATE])
def test_pandas_default_labels(G):
    frame = pd.DataFrame(G.edges())
    assert get_arc_weights(read_graph(frame.to_csv())) == get_arc_weights(G)
    text = frame.to_csv(index=False)
    assert get_arc_weights(read_graph(text, **get_remedy_options(text)[0])) == get_arc_weights(G)


@pytest.mark.parametrize(
    "text", ["from,to\na,b\nfrom,to\nb,c\n", "from,to,count\na,b,1\nfrom,to,count\nb,c,2\n"]
)
def test_repeated_header_is_rejected(text):
    assert "line 3: the header is repeated" in get_error_message(text)


def test_missing_first_weight_suggests_no_header():
    assert {"header": False, "weight": None} in get_remedy_options(
        "home,cart,NA\ncart,pay,3\npay,home,2\n"
    )


def test_node_count_line_is_skipped():
    assert get_arc_weights(
        read_graph("34\n" + format_edges(UNWEIGHTED_KARATE, "{u} {v}"))
    ) == get_arc_weights(UNWEIGHTED_KARATE)


def test_symbolic_edge_labels_are_rejected():
    text = 'digraph {a -> b [label="2λ"]; b -> a [label="μ"]; b -> c [label="λ"]}'
    assert "hold numbers" in get_error_message(text, "queue.dot")


def test_json_weight_in_edge_properties():
    text = json.dumps({"edges": [{"from": "a", "to": "b", "properties": {"weight": 3}}]})
    assert get_arc_weights(read_graph(text, "graph.json")) == {("a", "b"): 3}
