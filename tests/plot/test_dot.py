from xml.etree import ElementTree

import networkx as nx
import pygraphviz

import graphwalks as gw
from tests.plot.helpers import make_queue_chain, make_ruin_chain


def test_dot_escapes_special_characters_in_names():
    names = ["<b>x</b>", 'say "hi"', "back\\", "\\N \\n", "&amp;", "$5", "é -> {"]
    graph = pygraphviz.AGraph(string=gw.to_dot(nx.cycle_graph(names)))
    svg = ElementTree.fromstring(graph.draw(format="svg", prog="dot"))
    assert sorted(text.text for text in svg.findall(".//{*}text")) == sorted(names)
    assert not graph.is_directed() and graph.number_of_edges() == len(names)


def test_dot_contains_class_clusters_and_edge_labels():
    graph = pygraphviz.AGraph(string=gw.to_dot(make_ruin_chain(4)))
    (cluster,) = graph.subgraphs()
    assert sorted(node.attr["label"] for node in cluster) == ["1", "2", "3"]
    assert cluster.graph_attr["label"] == "transient, period 2"
    assert {node.attr["label"] for node in graph if node.attr["peripheries"] == "2"} == {"0", "4"}
    assert sorted(edge.attr["label"] for edge in graph.edges()) == ["0.5"] * 6 + ["1"] * 2
    assert "rates" in gw.to_dot(make_queue_chain(2))
