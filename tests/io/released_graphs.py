"""The graphs that releases wrote into the ``format_version_*`` directories.

Release 0.1.0 wrote version 1 and release 0.2.0 version 2. The files must never be regenerated.
"""

import math

import networkx as nx


def build_shop_graph():
    """Build a multigraph with attributes, a dead end, an isolated node and an explicit order."""
    G = nx.MultiDiGraph(labels={"done": ["paid"]})
    G.add_nodes_from(["paid", "=sum", "lone", ("my cart", {"floor": 2, "sign": "é & <b>"})])
    G.add_edge("my cart", "paid", weight=0.1 + 0.2, count=3)
    G.add_edge("my cart", "=sum", weight=2.0)
    G.add_edge("my cart", "=sum", weight=5.0)
    G.add_edge("=sum", "=sum", weight=1e-7)
    return G


def build_mixed_label_graph():
    """Build an undirected graph whose labels must be serialized as JSON."""
    return nx.path_graph([(0, "a"), "7", 7, 1.5, frozenset({1, 2}), 'say "\\" ', "#tag"])


def build_rate_graph():
    G = nx.DiGraph(continuous=True)
    G.add_nodes_from([2, 0, 1])
    G.add_weighted_edges_from([(0, 1, 0.25), (1, 0, 30.0), (1, 2, 1e-4)])
    return G


def build_attribute_graph():
    """Build a graph with attribute types that only the metadata of format version 2 preserves."""
    G = nx.DiGraph(name="types", origin=(2020, "survey"))
    G.add_node("a", pos=(0.5, -1.0), is_open=True, tags=["x", "y"], label="Start")
    G.add_node(-0.5, capacity=math.inf, id="reserved")
    G.add_node("é", note=None)
    G.add_edge("a", -0.5, weight=2, cost=3, is_toll=False, via=(1, "b"))
    G.add_edge(-0.5, "é", weight=0.25, cost=1.5, source="map")
    G.add_edge("é", "a", weight=1, note="=1+1")
    return G


VERSION_1_GRAPHS = {
    "shop": build_shop_graph,
    "awkward": build_mixed_label_graph,
    "rates": build_rate_graph,
}
VERSION_2_GRAPHS = VERSION_1_GRAPHS | {"attributes": build_attribute_graph}
