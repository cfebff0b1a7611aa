import networkx as nx
import numpy as np
import pytest

import graphwalks as gw
from graphwalks.core.chain import get_snapshot
from graphwalks.plot.chain_layout import compute_chain_layout
from graphwalks.plot.diagram.backbone import Backbone
from graphwalks.plot.diagram.model import LAYOUTS
from graphwalks.plot.diagram.rings import find_cyclic_order
from tests.plot.helpers import (
    find_layout_defects,
    get_artists,
    get_caption,
    get_dot_positions,
    get_node_centers,
    make_random_chain,
    make_weather_chain,
)


def make_board_chain(order):
    """Return a board game: two dice on a ring of 40 squares, of which 30 sends the token to 10."""
    G = nx.DiGraph()
    G.add_nodes_from(order)
    for square in range(40):
        for total in range(2, 13):
            target = (square + total) % 40
            G.add_edge(square, 10 if target == 30 else target, weight=6 - abs(total - 7))
    return G


def find_order(G):
    order = find_cyclic_order(Backbone(get_snapshot(G)), np.arange(len(G)))
    return None if order is None else np.array(G)[order]


def test_board_game_is_a_clockwise_ring_without_defects():
    ax = gw.plot_chain(make_board_chain(range(40)))
    points = np.array(list(get_node_centers(ax).values()))
    assert np.ptp(np.hypot(*points.T)) < 1e-6
    assert (np.diff(np.unwrap(np.arctan2(*points.T))) > 0).all()
    assert find_layout_defects(ax) == []


@pytest.mark.parametrize(
    "states", [np.random.default_rng(0).permutation(40).tolist(), [0, *range(2, 13), 1]]
)
def test_cyclic_order_is_recovered_from_shuffled_states(states):
    order = find_order(nx.relabel_nodes(make_board_chain(states), str)).astype(int)
    assert (np.diff(order) % 40 == 1).all()


@pytest.mark.parametrize(
    "G",
    [
        nx.DiGraph((k, k + step) for k in range(20) for step in (1, 2)),
        nx.DiGraph(
            (k, min(k + step, 60)) for k in range(60) for step in (1, 2, 3, -4) if k + step >= 0
        ),
        nx.DiGraph(nx.grid_2d_graph(5, 5)),
        make_random_chain(30, 150, seed=0),
    ],
)
def test_chain_without_circulation_has_no_cyclic_order(G):
    assert find_cyclic_order(Backbone(get_snapshot(G)), np.arange(len(G))) is None


@pytest.mark.parametrize("layout", ["circular", "layered", "linear", "force", "groups"])
def test_named_layout_has_no_defects(layout):
    ax = gw.plot_chain(make_weather_chain(), layout=layout)
    assert find_layout_defects(ax) == []
    points = np.array(list(get_node_centers(ax).values()))
    assert (np.ptp(np.hypot(*points.T)) < 1e-6) == (layout == "circular")
    assert (np.ptp(points[:, 1]) == 0) == (layout == "linear")


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("G", [nx.empty_graph(1), nx.empty_graph(3), nx.star_graph(130)])
def test_every_layout_separates_the_states_of_degenerate_graphs(G, layout):
    assert len(np.unique(compute_chain_layout(G, layout=layout).points, axis=0)) == len(G)


def test_edges_detour_around_nodes_at_given_positions():
    names = [f"a rather long name {k}" for k in range(12)]
    G = nx.DiGraph([(names[0], names[11]), (names[1], names[10]), (names[3], names[5])])
    G.add_nodes_from(names)
    pos = {name: (k % 3, k // 3 * 0.25) for k, name in enumerate(names)}
    assert find_layout_defects(gw.plot_chain(G, pos=pos)) == []


def test_communities_get_disjoint_disks_and_small_components_stay_small():
    G = nx.planted_partition_graph(3, 110, 0.2, 0.01, seed=1)
    G.add_nodes_from(range(330, 430))
    ax = gw.plot_chain(G)
    points = compute_chain_layout(G).points
    members = [
        np.flatnonzero(np.hypot(*(points - disk.center).T) < disk.radius).tolist()
        for disk in get_artists(ax, "community").values()
    ]
    assert sorted(members) == [list(range(k, k + 110)) for k in (0, 110, 220)]
    assert np.ptp(points[330:, 1]) < 0.1 * np.ptp(points[:, 1])
    assert "Each disk is a community" in get_caption(ax)


def test_small_world_without_communities_is_a_spanning_tree():
    G = nx.barabasi_albert_graph(400, 4, seed=1)
    tree = nx.Graph(compute_chain_layout(G).edges.tolist())
    assert nx.is_tree(tree) and len(tree) == 400 and all(G.has_edge(*e) for e in tree.edges)
    assert len(compute_chain_layout(nx.random_regular_graph(8, 300, seed=1)).edges) == 1_200


@pytest.mark.parametrize(
    ("names", "crs", "pos", "expected_ratio"),
    [
        (("x", "y"), "EPSG:4326", None, 0.5),
        (("x", "y"), "+proj=longlat +ellps=WGS84", ("x", "y"), 0.5),
        (("lon", "lat"), None, ("lon", "lat"), 0.5),
        (("x", "y"), None, None, 1),
    ],
)
def test_longitude_is_scaled_by_cosine_of_latitude(names, crs, pos, expected_ratio):
    G = nx.grid_2d_graph(9, 9)
    G.graph["crs"] = crs
    for (x, y), data in G.nodes(data=True):
        data.update(zip(names, (10 + x / 8, 59.5 + y / 8), strict=True))
    ax = gw.plot_chain(G, pos=pos)
    ax.figure.draw_without_rendering()
    pixels = ax.collections[-1].get_offset_transform().transform(get_dot_positions(ax))
    assert np.divide(*np.ptp(pixels, axis=0)) == pytest.approx(expected_ratio)
    assert ax.transData.inverted().transform(pixels).min(axis=0) == pytest.approx((10, 59.5))
