import networkx as nx
import scipy.sparse as sp

import graphwalks as gw
from tests.plot.helpers import (
    find_layout_defects,
    get_artists,
    get_texts,
)


def test_reducible_chain_above_layout_limit_shows_condensation():
    ax = gw.plot_chain(gw.Chain(sp.eye_array(30_000, k=1, format="csr")))
    assert get_texts(ax, "name") == ["0", "29,998 singleton classes", "29999"]
    assert "each node is a class" in ax.get_xlabel().replace("\n", " ")


def test_condensation_has_one_node_per_class():
    G = nx.DiGraph([(0, 1), (1, 0), (1, 2), (0, 2), (2, 3), (3, 4), (4, 2), (0, 5)])
    ax = gw.plot_condensation(G)
    assert sorted(get_texts(ax, "name")) == ["0, 1\nperiod 2", "2, 3, 4\nperiod 3", "5"]
    assert len(get_artists(ax, "edge")) == 2 and find_layout_defects(ax) == []


def test_small_classes_are_merged_by_reachability_to_largest():
    G = nx.cycle_graph(30, nx.DiGraph)
    G.add_edges_from((f"in{k}", 0) for k in range(50))
    G.add_edges_from((0, f"out{k}") for k in range(70))
    ax = gw.plot_condensation(G)
    assert get_texts(ax, "name") == [
        "50 singleton classes",
        "0, 1, …\n30 states, period 30",
        "70 singleton classes",
    ]
    assert "150 states in 121 classes" in ax.get_xlabel()
