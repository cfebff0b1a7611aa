"""JSON dialects, graph6, Pajek quoting and DIMACS counts, as other programs write them."""

import json
from pathlib import Path

import networkx as nx
import pandas as pd
import pytest

import graphwalks as gw
from graphwalks.core.node_names import get_display_names
from tests.io.helpers import (
    get_arc_weights,
    get_error_message,
    get_remedy_options,
    make_named_file,
    read_graph,
)

CASES = Path(__file__).parent / "cases"
GRAPH_CLASSES = [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph]


def build_weighted_graph(graph_class):
    G = graph_class(name="sample")
    G.add_weighted_edges_from([(3, 1, 2), (1, 3, 0.5), (1, 1, 4), (1, 2, 1), (1, 2, 7)])
    G.add_node(9, club="x")
    return G


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("rustworkx.json", [0.5, 0.45, 0.05]),
        ("adjacency_data.json", [1 / 6, 2 / 6, 2 / 6, 1 / 6]),
        ("path.g6", [1 / 6, 2 / 6, 2 / 6, 1 / 6]),
        ("json_graph_v1.json", [0, 0, 1]),
    ],
)
def test_stationary_distribution_of_case(name, expected):
    distribution = gw.stationary_distribution(read_graph((CASES / name).read_bytes(), name))
    assert list(distribution.values()) == pytest.approx(expected)


def test_opaque_ids_stay_keys_and_have_names():
    chain = gw.Chain.read(CASES / "opaque_ids.graphml")
    assert get_display_names(chain) == {"q1x7f": "Mill", "k9m2p": "Bridge", "z4t8w": "Tower"}
    assert chain.states == ("q1x7f", "k9m2p", "z4t8w")


def test_rustworkx_attributes():
    rustworkx = pytest.importorskip("rustworkx")
    graph = rustworkx.PyDiGraph(attrs={"title": "t"})
    graph.add_nodes_from(["Mill", "Tower"])
    graph.add_edges_from([(0, 1, 2.5), (0, 1, 1), (1, 0, 4)])
    text = rustworkx.node_link_json(
        graph,
        graph_attrs=dict,
        node_attrs=lambda name: {"name": name},
        edge_attrs=lambda count: {"count": str(count)},
    )
    G = read_graph(text)
    assert get_arc_weights(G) == {(0, 1): 3.5, (1, 0): 4}
    assert (get_display_names(G), G.graph["title"]) == ({0: "Mill", 1: "Tower"}, "t")


@pytest.mark.parametrize(
    ("wrap", "directed"),
    [
        (lambda graph: {"graphs": [graph]}, True),
        (lambda graph: {"graph": graph | {"directed": False}}, False),
    ],
)
def test_json_graph_format_direction(wrap, directed):
    graph = {"nodes": [{"id": "x"}, {"id": "y"}], "edges": [{"source": "x", "target": "y"}]}
    assert read_graph(json.dumps(wrap(graph))).is_directed() == directed


@pytest.mark.parametrize("graph_class", GRAPH_CLASSES)
@pytest.mark.parametrize(
    "convert",
    [nx.adjacency_data, lambda G: json.loads(json.dumps(nx.to_dict_of_dicts(G), default=dict))],
    ids=["adjacency_data", "to_dict_of_dicts"],
)
def test_networkx_adjacency_json(graph_class, convert):
    expected = build_weighted_graph(graph_class)
    G = read_graph(json.dumps(convert(expected)))
    assert (type(G), list(G)) == (graph_class, list(expected))
    assert get_arc_weights(G) == get_arc_weights(expected)


@pytest.mark.parametrize("graph_class", [nx.Graph, nx.DiGraph])
def test_dict_of_lists(graph_class):
    expected = nx.path_graph([5, 3, 4], graph_class)
    G = read_graph(json.dumps(nx.to_dict_of_lists(expected)))
    assert (type(G), list(G.edges)) == (graph_class, list(expected.edges))


def test_matrices_in_json():
    rows = {"nodes": {"nodes": "1/4", "graph": 0.75}, "graph": {"nodes": 1, "graph": None}}
    expected = {("nodes", "nodes"): 0.25, ("nodes", "graph"): 0.75, ("graph", "nodes"): 1}
    assert get_arc_weights(read_graph(json.dumps(rows))) == expected
    columns = '{"a": {"a": 0.75, "b": 0.5}, "b": {"a": 0.25, "b": 0.5}}'
    assert {"transpose": True} in get_remedy_options(columns)
    assert read_graph(columns, transpose=True)["a"]["b"]["weight"] == 0.25
    assert read_graph("[[0.75, 0.25], [0.5, 0.5]]", "P.json")[0][1]["weight"] == 0.25
    assert "not a number" in get_error_message('{"server": {"host": "x"}}')


def test_edge_table_in_json_is_not_an_adjacency_mapping():
    table = pd.DataFrame({"from": [0, 1], "to": [1, 2], "weight": [3, 4]})
    for text in (table.to_json(), json.dumps(table.to_dict("list"))):
        assert get_arc_weights(read_graph(text)) == {(0, 1): 3, (1, 2): 4}
    assert get_remedy_options('{"a": [0, 1], "b": [1, 2]}') == [{"directed": True}]


def test_graph6_and_sparse6():
    simple, multigraph = (
        nx.gnm_random_graph(70, 90, seed=1),
        nx.MultiGraph([(0, 1), (0, 1), (2, 2)]),
    )
    for expected, content, name in (
        (simple, nx.to_graph6_bytes(simple), "download"),
        (simple, nx.to_sparse6_bytes(simple, header=False).replace(b"\n", b"\r\n"), "g.s6"),
        (multigraph, nx.to_sparse6_bytes(multigraph), "download"),
    ):
        G = read_graph(content, name)
        assert (list(G), get_arc_weights(G)) == (list(expected), get_arc_weights(expected))
    assert get_remedy_options("Ch\nC~\n", "g.g6") == [{"lines": (1, 1)}]
    assert read_graph("Ch\nC~\n", "g.g6", lines=(2, 2)).number_of_edges() == 6
    assert "not a valid graph6" in get_error_message("Dh\n", "g.g6")
    with pytest.raises(gw.TooLargeError):
        gw.read(make_named_file(":~~~~~~~~\n", "g.s6"))


def test_pajek_quoting():
    assert list(gw.read(CASES / "quoted_name.net")) == ['a "x" b', "c"]
    names = ['"', "C:\\dir\\", 'say "a" \\"b', "x y"]
    assert list(read_graph("\n".join(nx.generate_pajek(nx.path_graph(names))))) == names
    unescaped = '*Vertices 3\n1 "a\\" 0 0 ic "red"\n2 "b\\c"\n3 "&#34;d&#34;"\n*Edges\n1 2\n'
    assert list(read_graph(unescaped)) == ["a\\", "b\\c", '"d"']


def test_dimacs_edge_count():
    one_way, both_ways = "e 1 2\ne 2 3\n", "e 1 2\ne 2 3\ne 2 1\ne 3 2\n"
    for count, edges in ((2, one_way), (2, both_ways), (4, both_ways)):
        assert list(read_graph(f"p edge 3 {count}\n{edges}").edges) == [(1, 2), (2, 3)]
    assert get_remedy_options(f"p edge 3 4\n{one_way}") == [{"directed": False}]
    assert read_graph(f"p edge 3 4\n{one_way}", directed=False).number_of_edges() == 2
    for text in (f"p edge 3 1\n{one_way}", f"p edge 3 8\n{both_ways}", "p sp 3 2\na 1 2 5\n"):
        assert get_remedy_options(text) == []
