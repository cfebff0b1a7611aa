import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pytest

import graphwalks as gw
from graphwalks.plot.chain_layout import compute_chain_layout
from graphwalks.plot.diagram.geometry import compute_node_distance
from tests.plot.helpers import make_random_chain


def test_routes_connect_outlines_including_hidden_edges():
    G = make_random_chain(7, 49, seed=0)
    layout = compute_chain_layout(G)
    assert len(layout.labels) == len(layout.edges) < 49 and set(layout.routes) == set(G.edges)
    for edge, route in layout.routes.items():
        nodes = list(edge)
        gaps = compute_node_distance(route[[0, -1]], layout.points[nodes], layout.half_sizes[nodes])
        assert np.abs(gaps).max() < 1
    assert plt.get_fignums() == []


def test_large_chain_has_positions_only():
    layout = compute_chain_layout(nx.barabasi_albert_graph(200, 2, seed=1))
    assert len(np.unique(layout.points, axis=0)) == 200 and layout.names is None


def test_chain_above_layout_limit_raises():
    with pytest.raises(gw.TooLargeError, match="20,000"):
        compute_chain_layout(nx.empty_graph(20_001))
