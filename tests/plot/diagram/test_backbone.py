import re

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pytest

import graphwalks as gw
from graphwalks.analysis.edge_flows import get_observed_starts, mask_heaviest_arcs
from tests.plot.helpers import (
    find_layout_defects,
    fits_in_figure,
    get_caption,
    get_drawn_edges,
    get_node_centers,
    get_texts,
    make_random_chain,
)

GRADES = ["AAA", "AA", "A", "BBB", "BB", "B", "CCC", "D"]


def make_rating_chain(order=GRADES):
    """Return a complete chain whose weights decay by a factor of 4 per grade of distance."""
    G = nx.DiGraph()
    G.add_nodes_from(order)
    for i, tail in enumerate(GRADES[:-1]):
        G.add_weighted_edges_from((tail, head, 4.0 ** -abs(i - j)) for j, head in enumerate(GRADES))
    return G


def make_funnel_chain():
    """Return a chain of pages with one heavy path and light edges elsewhere, and that path."""
    pages, rng = ["start", "home", "list", "item", "cart", "pay", "buy"], np.random.default_rng(0)
    G = nx.DiGraph()
    for tail in sorted([*pages[:-1], "help", "blog"]):
        for head in [*pages[1:-1], "help", "blog", "exit"]:
            G.add_edge(tail, head, weight=rng.random() + 3 * (head == "exit"))
    nx.add_path(G, pages, weight=30)
    return G, pages


def compute_probabilities(G):
    return {(u, v): w / G.out_degree(u, "weight") for u, v, w in G.edges(data="weight")}


def parse_hidden_fraction(ax):
    return float(re.search(r"([\d.]+)% of the flow", get_caption(ax))[1]) / 100


def test_backbone_keeps_heaviest_edges_with_original_probabilities():
    G = make_random_chain(12, 130, seed=1)
    ax, P = gw.plot_chain(G), compute_probabilities(G)
    edges = {(int(u), int(v)): float(text) for (u, v), text in get_drawn_edges(ax).items()}
    assert len(edges) < 45 and find_layout_defects(ax) == []
    assert edges == pytest.approx({edge: P[edge] for edge in edges}, rel=0.05)
    distribution = np.linalg.matrix_power(
        nx.to_numpy_array(G) / nx.to_numpy_array(G).sum(1)[:, None], 99
    )[0]
    flow = {(u, v): distribution[u] * p for (u, v), p in P.items()}
    for state in G:
        assert max((e for e in flow if e[0] == state != e[1]), key=flow.get) in edges
        assert max((e for e in flow if e[1] == state != e[0]), key=flow.get) in edges
    assert f"Hidden: {130 - len(edges)} of 130 edges" in get_caption(ax)
    assert parse_hidden_fraction(ax) == pytest.approx(1 - sum(map(flow.get, edges)), abs=0.005)


def test_heaviest_arcs_create_no_spurious_closed_class():
    tails, heads = np.array([(0, 1), (1, 0), (2, 3), (3, 2), (1, 2), (3, 0), (0, 2)]).T
    assert mask_heaviest_arcs(tails, heads, np.ones(4, bool)).tolist() == [True] * 6 + [False]


def test_tied_edges_are_not_pruned():
    assert len(get_drawn_edges(gw.plot_chain(nx.complete_graph(6, nx.DiGraph)))) == 30


def test_hide_does_not_renormalize_probabilities():
    G = gw.from_matrix([[0, 0.76, 0.24], [0.5, 0, 0.5], [0, 0, 1]], ["a", "b", "end"])
    ax = gw.plot_chain(G, hide="end", start="a")
    assert get_drawn_edges(ax) == {("a", "b"): "0.76", ("b", "a"): "0.5"}
    # The expected visit counts from a are 1 / 0.62 for a and 0.76 / 0.62 for b, with one exit.
    assert "1 of 3 states" in get_caption(ax) and parse_hidden_fraction(ax) == round(0.62 / 1.76, 2)
    assert ("a", "end") not in get_drawn_edges(gw.plot_chain(G, hide=[("a", "end")]))
    edges = get_drawn_edges(gw.plot_chain(G, min_probability=0.5))
    assert set(edges) == set(G.edges) - {("a", "end")}


def test_funnel_layout_is_monotone_along_main_path():
    G, pages = make_funnel_chain()
    ax = gw.plot_chain(G)
    positions = get_node_centers(ax)
    right, up = np.diff([positions[page] for page in pages], axis=0).T
    assert ((right > 0).all() or (up < 0).all()) and find_layout_defects(ax) == []


def test_fitted_chain_records_observed_start_distribution():
    G = gw.fit([["a", "b", "a", "end"], ["a", "end"], ["b", "end"], ["a", "b", "end"]])
    assert get_observed_starts(G) == {"a": 0.75, "b": 0.25}


@pytest.mark.parametrize("order", [GRADES, sorted(GRADES)])
def test_linear_order_is_independent_of_node_order(order):
    positions = get_node_centers(gw.plot_chain(make_rating_chain(order)))
    steps = np.diff([positions[grade][0] for grade in GRADES])
    assert (steps > 0).all()


@pytest.mark.parametrize("size", [(1.2, 1.2), (3.4, 2.4), (3.4, 4), (8, 1.5)])
@pytest.mark.parametrize(
    "G", [make_rating_chain(), make_funnel_chain()[0], nx.les_miserables_graph()]
)
def test_small_axes_reduce_detail_and_keep_minimum_font_size(G, size):
    ax = gw.plot_chain(G, ax=plt.subplots(figsize=size, layout="constrained")[1])
    assert fits_in_figure(ax.figure) and "inches" not in get_caption(ax)
    assert min(text.get_fontsize() for text in ax.texts) >= 5.2
    boxes = [text.get_window_extent() for text in ax.texts]
    assert all(box.padded(-1).count_overlaps(boxes) == 1 for box in boxes)


def test_reduced_view_keeps_path_to_each_absorbing_state():
    G, pages = make_funnel_chain()
    ax = gw.plot_chain(G, ax=plt.subplots(figsize=(3.4, 3.4), layout="constrained")[1])
    assert set(nx.utils.pairwise(pages)) <= set(get_drawn_edges(ax)) and "exit" in get_texts(
        ax, "name"
    )


def test_large_graph_labels_hub_and_absorbing_state_and_scales_dots():
    G = nx.DiGraph(nx.barabasi_albert_graph(200, 2, seed=1))
    G.add_edge(199, "sink")
    ax = gw.plot_chain(G)
    hub = max(G, key=G.degree)
    assert {str(hub), "sink"} <= set(get_texts(ax, "name")) and len(ax.texts) < 20
    (transient,) = (each for each in ax.collections if each.get_gid() == "states-transient")
    assert transient.get_sizes().max() > 8 * transient.get_sizes().min()


@pytest.mark.parametrize("name", ["JLT.csv", "occupationalStatus.csv"])
def test_real_transition_tables_keep_state_order(real_data, name):
    ax = gw.plot_chain(gw.read(real_data / "chains" / name))
    positions = get_node_centers(ax)
    assert (
        sorted(positions, key=lambda name: positions[name][0]) == sorted(positions)
        and find_layout_defects(ax) == []
    )


def test_rare_absorbing_state_keeps_main_incoming_edges():
    G = nx.complete_graph(8, nx.DiGraph)
    G.add_weighted_edges_from((state, "exit", 5 + state) for state in range(8))
    G.add_weighted_edges_from([(1, "buy", 0.02), (4, "buy", 0.02), (6, "buy", 0.03)])
    ax = gw.plot_chain(G)
    assert "Hidden" in get_caption(ax)
    assert {tail for tail, head in get_drawn_edges(ax) if head == "buy"} == {"1", "4", "6"}


@pytest.mark.parametrize("size", [(3.4, 3), (9, 6)])
def test_funnel_with_sorted_nodes_is_not_treated_as_linear_order(size):
    pages = ["home", "search", "item", "reviews", "help", "cart", "pay"]
    G = nx.complete_graph(pages, nx.DiGraph)
    route = [("home", "search"), ("search", "item"), ("item", "cart"), ("cart", "pay")]
    G.add_edges_from(
        [*route, ("pay", "order"), ("item", "reviews"), ("reviews", "item")], weight=30
    )
    G.add_edges_from(((page, "exit") for page in pages), weight=8)
    ax = gw.plot_chain(G, start="home", ax=plt.subplots(figsize=size, layout="constrained")[1])
    assert set(route) <= set(get_drawn_edges(ax))
