"""Other programs read the output of `write` as the same graph."""

import json
import math

import networkx as nx
import pandas as pd
import pytest
import scipy.io
from pygraphviz import AGraph

import graphwalks as gw
from tests.io.helpers import get_arc_weights


def build_karate_graph():
    G = nx.karate_club_graph()
    nx.set_node_attributes(G, math.inf, "time")
    nx.set_node_attributes(G, "member", "type")
    return G


def build_cycle_graph():
    G = nx.DiGraph()
    G.add_nodes_from("cab")
    G.add_weighted_edges_from([("a", "b", 1e-9), ("b", "c", 2.5), ("c", "a", 3), ("c", "c", 1)])
    return G


def get_weights_by_string_label(G):
    return {(str(u), str(v)): weight for (u, v), weight in get_arc_weights(G).items()}


def convert_table_to_graph(table, graph_class):
    return nx.from_pandas_edgelist(table, edge_attr="weight", create_using=graph_class)


READERS = {
    "txt": lambda path, graph_class: nx.read_weighted_edgelist(path, create_using=graph_class),
    "ncol": lambda path, graph_class: nx.read_weighted_edgelist(path, create_using=graph_class),
    "csv": lambda path, graph_class: convert_table_to_graph(pd.read_csv(path), graph_class),
    "tsv": lambda path, graph_class: convert_table_to_graph(pd.read_table(path), graph_class),
    "xlsx": lambda path, graph_class: convert_table_to_graph(pd.read_excel(path), graph_class),
    "gml": lambda path, _: nx.read_gml(path),
    "graphml": lambda path, _: nx.read_graphml(path),
    "gexf": lambda path, _: nx.read_gexf(path),
    "net": lambda path, _: nx.read_pajek(path),
    "json": lambda path, _: nx.node_link_graph(json.loads(path.read_text()), edges="edges"),
    "dot": lambda path, _: nx.nx_agraph.from_agraph(AGraph(str(path))),
}
parametrize_graphs = pytest.mark.parametrize(
    "G", [build_karate_graph(), build_cycle_graph()], ids=["karate", "cycle"]
)


@parametrize_graphs
@pytest.mark.parametrize("extension", READERS)
def test_networkx_pandas_and_graphviz(tmp_path, G, extension):
    gw.write(G, path := tmp_path / f"g.{extension}")
    actual = READERS[extension](path, type(G))
    assert (actual.number_of_edges(), get_weights_by_string_label(actual)) == (
        G.number_of_edges(),
        get_weights_by_string_label(G),
    )


@pytest.mark.parametrize("extension", ["gml", "graphml", "gexf", "json"])
def test_networkx_reads_infinity_and_unmodified_labels(tmp_path, extension):
    G = nx.Graph([("trailing ", "plain")])
    G.add_node("plain", time=math.inf, type="x", source="y")
    gw.write(G, path := tmp_path / f"g.{extension}")
    actual = READERS[extension](path, nx.Graph)
    assert list(actual) == list(G)
    assert actual.nodes["plain"].items() >= G.nodes["plain"].items()
    assert extension != "json" or "Infinity" not in path.read_text()


@parametrize_graphs
@pytest.mark.parametrize(
    ("extension", "name"), [("ncol", "name"), ("gml", "label"), ("graphml", "id"), ("net", "name")]
)
def test_igraph(tmp_path, G, extension, name):
    igraph = pytest.importorskip("igraph")
    gw.write(G, path := tmp_path / f"g.{extension}")
    options = {"directed": G.is_directed()} if extension == "ncol" else {}
    actual = igraph.Graph.Read(str(path), **options).to_networkx(vertex_attr_hashable=name)
    assert (actual.number_of_edges(), get_weights_by_string_label(actual)) == (
        G.number_of_edges(),
        get_weights_by_string_label(G),
    )


def test_gexf_exports_positions(tmp_path):
    G = nx.Graph([("a", "b")])
    G.add_node("a", pos=(1.5, -2))
    gw.write(G, path := tmp_path / "g.gexf")
    assert nx.read_gexf(path).nodes["a"]["viz"] == {"position": {"x": 1.5, "y": -2, "z": 0}}
    assert gw.read(path).nodes["a"] == {"pos": (1.5, -2)}


def test_matrix_market_is_scipy_readable_within_line_limit(tmp_path):
    G = nx.les_miserables_graph()
    gw.write(G, path := tmp_path / "g.mtx")
    assert (scipy.io.mmread(path, spmatrix=False).toarray() == nx.to_numpy_array(G)).all()
    gw.write(nx.relabel_nodes(G, lambda name: name * 9), path)
    assert max(map(len, path.read_bytes().splitlines())) < 1024


@pytest.mark.parametrize("continuous", [False, True])
def test_storm(tmp_path, continuous):
    stormpy = pytest.importorskip("stormpy")
    G = nx.DiGraph(continuous=continuous, labels={"won": ["w"], "all over": ["w", "l"]})
    G.add_weighted_edges_from([("s", "t", 3), ("s", "l", 1), ("t", "w", 2), ("t", "s", 2)])
    gw.write(G, tmp_path / "m.tra")
    model = stormpy.build_model_from_explicit(str(tmp_path / "m.tra"), str(tmp_path / "m.lab"))
    assert model.model_type.name == ("CTMC" if continuous else "DTMC")
    result = stormpy.model_checking(model, stormpy.parse_properties('P=? [F "won"]')[0])
    assert result[0] == pytest.approx(3 / 5, rel=1e-5)  # Storm's precision.
