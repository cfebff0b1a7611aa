import networkx as nx
import numpy as np
import pytest
from matplotlib.colors import to_hex

import graphwalks as gw
from tests.plot.helpers import (
    get_artists,
    get_caption,
    get_dot_positions,
    get_drawn_edges,
    get_legend_labels,
    get_node_centers,
    get_texts,
)


def get_fill_colors(ax):
    return [to_hex(node.get_facecolor()) for node in get_artists(ax, "state").values()]


def get_edge_widths(ax):
    ax.figure.draw_without_rendering()
    return np.array([arrow.get_linewidth() for arrow in get_artists(ax, "edge").values()])


@pytest.fixture
def G():
    graph = nx.path_graph("abcd")
    for k, (_, data) in enumerate(graph.nodes(data=True)):
        data.update(team=k // 2, x=str(k), y=str(k % 2), title=f"n{k}", mass=1.0 + k)
    nx.set_edge_attributes(graph, dict(zip(graph.edges, (1.0, 2.0, 4.0), strict=True)), "toll")
    return graph


def test_explicit_colors_are_used_unchanged(G):
    ax = gw.plot_chain(G, color={"a": "red", "b": "#00ff00", "c": (0.0, 0.0, 1.0)}, edge_color="k")
    assert (
        get_fill_colors(ax) == ["#ff0000", "#00ff00", "#0000ff", "#ffffff"]
        and ax.get_legend() is None
    )
    assert {to_hex(arrow.get_edgecolor()) for arrow in get_artists(ax, "edge").values()} == {
        "#000000"
    }
    assert set(get_fill_colors(gw.plot_chain(G, color="gold"))) == {"#ffd700"}


@pytest.mark.parametrize("color", ["team", [0, 0, 1, 1], [{"a", "b"}, {"c", "d"}]])
def test_groups_are_categories(G, color):
    ax = gw.plot_chain(G, color=color)
    a, b, c, d = get_fill_colors(ax)
    assert a == b != c == d and len(ax.figure.axes) == 1
    assert [label[-1] for label in get_legend_labels(ax)] == ["0", "1"]


def test_colormap_selects_categorical_or_numeric_integers(G):
    assert len(gw.plot_chain(G, color=[3, 9, 9, 40]).figure.axes) == 2
    assert get_legend_labels(gw.plot_chain(G, color=[3, 9, 9, 40], cmap="Set2")) == ["3", "9", "40"]
    assert len(gw.plot_chain(G, color="team", cmap="viridis").figure.axes) == 2


def test_vmin_and_vmax_set_colorbar_limits(G):
    ax = gw.plot_chain(G, color="mass", vmin=0, vmax=2, cmap="gray")
    assert ax.figure.axes[1].get_ylim() == (0, 2) and ax.figure.axes[1].get_ylabel() == "mass"
    assert get_fill_colors(ax) == ["#808080", "#ffffff", "#ffffff", "#ffffff"]


def test_labels_and_positions_are_read_from_attributes(G):
    positions = get_node_centers(gw.plot_chain(G, pos=("x", "y"), labels="title"))
    assert positions["n2"] == pytest.approx([2, 0]) and positions["n3"] == pytest.approx([3, 1])
    with pytest.raises(gw.InputError, match="only a networkx graph has attributes"):
        gw.plot_chain(gw.Chain(G), color="team")


def test_labels_restricts_labeled_states(G):
    assert get_texts(gw.plot_chain(G, labels=["b"]), "name") == ["", "b", "", ""]
    ax = gw.plot_chain(nx.grid_2d_graph(15, 15), labels={(7, 7): "$middle$"})
    assert get_texts(ax, "name") == ["$middle$"]


def test_node_size_is_an_area_in_square_points(G):
    ax = gw.plot_chain(G, node_size=[900, 900, 3_600, 900])
    ax.figure.draw_without_rendering()
    sides = [node.get_window_extent().width for node in get_artists(ax, "state").values()]
    assert np.array(sides) * 72 / ax.figure.dpi == pytest.approx([30, 30, 60, 30], rel=0.05)


def test_edge_values_set_width_color_and_label_in_either_orientation(G):
    values = {("b", "a"): -4.0, ("b", "c"): 2.0, ("c", "d"): 1.0}
    ax = gw.plot_chain(G, width=values, edge_color=values)
    assert list(get_drawn_edges(ax).values()) == ["-4", "2", "1"] and "given values" in get_caption(
        ax
    )
    assert np.corrcoef(get_edge_widths(ax), [4, 2, 1])[0, 1] == pytest.approx(1)
    assert ax.figure.axes[1].get_ylim() == (-4, 4)
    assert (np.diff(get_edge_widths(gw.plot_chain(G, width="toll"))) > 0).all()
    assert get_edge_widths(gw.plot_chain(G, width=3)) == pytest.approx(3, rel=0.05)
    assert get_texts(gw.plot_chain(G, edge_labels={("c", "b"): "ferry"}), "label") == [
        "",
        "ferry",
        "",
    ]


def test_width_can_follow_flow():
    G = nx.DiGraph([("s", "a", {"weight": 3}), ("s", "b"), ("a", "end"), ("b", "end")])
    ax = gw.plot_chain(G, width="flow")
    assert np.corrcoef(get_edge_widths(ax), [3, 1, 3, 1])[0, 1] == pytest.approx(1)


@pytest.mark.parametrize(
    "make_attributes",
    [
        lambda x, y: {"x": str(x), "y": str(y)},
        lambda x, y: {"pos": f"{x},{y}!"},
        lambda x, y: {"graphics": {"x": x, "y": y}},
        lambda x, y: {"viz": {"position": {"x": x, "y": y, "z": 0}}},
    ],
)
def test_large_graph_uses_node_coordinates(make_attributes):
    G = nx.cycle_graph(60)
    nx.set_node_attributes(G, {k: make_attributes(k, k * k) for k in G})
    assert sorted(get_dot_positions(gw.plot_chain(G)).tolist()) == [[k, k * k] for k in G]


def test_longitude_is_scaled_by_cosine_of_latitude():
    G = nx.cycle_graph(61)
    nx.set_node_attributes(G, {k: {"lon": k, "lat": 57 + k / 10} for k in G})
    assert np.ptp(get_dot_positions(gw.plot_chain(G))[:, 0]) == pytest.approx(30)


def test_asymmetric_values_on_undirected_edge_raise(G):
    flux = {("a", "b"): 2.0, ("b", "a"): 1.0}
    with pytest.raises(gw.InputError, match="to_directed"):
        gw.plot_chain(G, width=flux)
    assert {"1", "2"} <= set(get_texts(gw.plot_chain(G.to_directed(), width=flux), "label"))


def test_edge_width_follows_absolute_value(G):
    values = {("a", "b"): -4.0, ("b", "c"): 0.1, ("c", "d"): 4.0}
    low, middle, high = sorted(get_edge_widths(gw.plot_chain(G, edge_color=values)))
    assert middle == pytest.approx(high) and high > 3 * low


def test_analysis_results_are_accepted_as_plot_options():
    G = nx.barbell_graph(3, 0)
    colors = get_fill_colors(gw.plot_chain(G, color=gw.metastable_sets(G, 2)))
    assert len(set(colors[:3])) == len(set(colors[3:])) == 1 < len(set(colors))
    ax = gw.plot_chain(G, edge_color=gw.edge_resistances(G))
    assert sorted(get_texts(ax, "label")) == ["0.667"] * 6 + ["1"]
    ax = gw.plot_distribution(gw.distributions_at(nx.path_graph(2), 0, range(3)))
    assert [line.get_ydata().tolist() for line in ax.lines] == [[1, 0, 1], [0, 1, 0]]
