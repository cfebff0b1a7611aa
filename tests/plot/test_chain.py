import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import matplotlib as mpl
import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pytest
from matplotlib.colors import LogNorm
from matplotlib.path import Path

import graphwalks as gw
from graphwalks.plot import chain_figure
from tests.plot.helpers import (
    find_layout_defects,
    get_artists,
    get_drawn_edges,
    get_legend_labels,
    get_node_centers,
    get_texts,
    make_queue_chain,
    make_random_chain,
    make_ruin_chain,
    make_weather_chain,
    sample_outline,
)

SPECIAL_NAMES = ["$5", "$a$", '<b>"x"\\n', "_under", "Привет", (1, "a"), "a long name " * 4]
CHAINS = {
    "two states": lambda: gw.from_matrix([[0.9, 0.1], [0.5, 0.5]]),
    "weather": make_weather_chain,
    "ruin": lambda: make_ruin_chain(6),
    "queue": lambda: make_queue_chain(5),
    "dense": lambda: make_random_chain(7, 49, seed=0),
    "special names": lambda: nx.cycle_graph(SPECIAL_NAMES, nx.DiGraph),
    "40 reducible": lambda: make_random_chain(40, 120, seed=1, class_count=4),
    "40 irreducible": lambda: make_random_chain(40, 120, seed=2),
    "tree": lambda: nx.balanced_tree(2, 3, nx.DiGraph),
}


@pytest.mark.parametrize("name", CHAINS)
def test_edges_are_labeled_and_touch_their_nodes_without_overlap(name):
    G = CHAINS[name]()
    ax = gw.plot_chain(G, min_probability=0)
    assert find_layout_defects(ax) == []
    names, edges = dict(zip(G, get_texts(ax, "name"), strict=True)), get_drawn_edges(ax)
    assert set(edges) == {(names[u], names[v]) for u, v in G.edges} and all(edges.values())


@pytest.mark.parametrize("name", ["JLT.csv", "die.tra", "poll2.tra"])
def test_real_chains_have_no_layout_defects(real_data, name):
    assert find_layout_defects(gw.plot_chain(gw.read(real_data / "chains" / name))) == []


def test_fonts_scale_with_subplot_size():
    figure, (left, right) = plt.subplots(1, 2, figsize=(6, 3), layout="constrained")
    assert gw.plot_chain(make_weather_chain(), ax=left) is left
    assert find_layout_defects(left) == [] and not right.has_data()
    original = left.texts[0].get_fontsize()
    figure.set_size_inches(12, 6)
    assert find_layout_defects(left) == [] and left.texts[0].get_fontsize() > 1.8 * original


def test_user_font_size_is_preserved():
    ax = gw.plot_chain(make_weather_chain())
    ax.figure.draw_without_rendering()
    ax.texts[0].set_fontsize(20)
    ax.figure.draw_without_rendering()
    assert ax.texts[0].get_fontsize() == pytest.approx(20, rel=0.02)


def test_state_names_are_rendered_verbatim():
    ax = gw.plot_chain(nx.cycle_graph([*SPECIAL_NAMES[:6], 1, "1", "nul\0"]))
    assert get_texts(ax, "name") == [*SPECIAL_NAMES[:5], "(1, a)", "1", "'1'", "nul\\x00"]
    assert not any(text.get_parse_math() for text in ax.texts)


@pytest.mark.parametrize(
    ("probability", "expected_labels"),
    [
        (0.25, ["0.75", "0.25"]),
        (1e-3, ["0.999", "0.001"]),
        (1e-4, ["0.9999", "0.0001"]),
        (1e-9, ["1−1e-9", "1e-9"]),
        (1e-200, ["1−1e-200", "1e-200"]),
    ],
)
def test_no_probability_is_rounded_to_zero_or_one(probability, expected_labels):
    ax = gw.plot_chain(gw.from_matrix([[1 - probability, probability], [1, 0]]))
    assert get_texts(ax, "label") == [*expected_labels, "1"]


def test_width_follows_probability():
    ax = gw.plot_chain(make_weather_chain())
    probabilities = [float(text) for text in get_texts(ax, "label")]
    widths = [arrow.get_linewidth() for arrow in get_artists(ax, "edge").values()]
    assert np.corrcoef(probabilities, widths)[0, 1] == pytest.approx(1)


def test_rates_are_captioned_and_not_normalized():
    ax = gw.plot_chain(make_queue_chain(2))
    assert get_texts(ax, "label") == ["2", "3", "2", "3"] and "rates" in ax.get_xlabel()


def test_outlines_show_node_kind_and_class_boxes_are_ordered():
    G = nx.DiGraph([(0, 1), (1, 0), (1, 1), (1, 2), (2, 3), (3, 4), (4, 2), (0, 5)])
    ax = gw.plot_chain(G)
    assert find_layout_defects(ax) == []
    dashed = [
        node.get_linestyle() not in ("-", "solid") for node in get_artists(ax, "state").values()
    ]
    assert dashed == [True, True, False, False, False, False]
    assert list(get_artists(ax, "ring")) == [5]
    assert get_legend_labels(ax) == ["transient", "recurrent", "absorbing"]
    titles = [title.replace("\n", " ") for title in get_texts(ax, "class-title")]
    assert titles == ["transient, aperiodic", "recurrent, period 3"]
    points = ax.transData.transform(list(get_node_centers(ax).values()))
    inside = [
        Path(sample_outline(box)).contains_points(points)
        for box in get_artists(ax, "class").values()
    ]
    assert [np.flatnonzero(mask).tolist() for mask in inside] == [[0, 1], [2, 3, 4]]
    right, up = points[2:5].mean(axis=0) - points[:2].mean(axis=0)
    assert right > 0 or up < 0


@pytest.mark.parametrize("G", [make_queue_chain(9), make_ruin_chain(9), nx.path_graph(10)])
def test_path_layout_is_ordered_row(G):
    positions = get_node_centers(gw.plot_chain(G))
    x, y = np.array([positions[str(k)] for k in range(10)]).T
    assert np.ptp(y) == 0 and (np.diff(x) > 0).all()


def test_cycle_layout_is_regular_polygon():
    G = nx.cycle_graph([3, 0, 5, 1, 4, 2, 6], nx.DiGraph)
    positions = get_node_centers(gw.plot_chain(G))
    points = np.array(list(positions.values()))
    assert np.ptp(np.hypot(*(points - points.mean(axis=0)).T)) < 1e-9
    assert np.ptp([np.hypot(*(positions[str(u)] - positions[str(v)])) for u, v in G.edges]) < 1e-9


def test_undirected_edges_have_no_arrows_and_labels_only_if_weighted():
    ax = gw.plot_chain(nx.petersen_graph())
    styles = [type(arrow.get_arrowstyle()).__name__ for arrow in get_artists(ax, "edge").values()]
    assert styles == ["Curve"] * 15 and get_texts(ax, "label") == []
    ax = gw.plot_chain(nx.Graph([(0, 1, {"weight": 4}), (1, 2)]))
    assert get_texts(ax, "label") == ["4", "1"] and "weights" in ax.get_xlabel()


def test_pos_sets_data_coordinates():
    pos = {state: (0.001 * k, 5 + 0.001 * (k % 3)) for k, state in enumerate(make_weather_chain())}
    ax = gw.plot_chain(make_weather_chain(), pos=pos)
    assert find_layout_defects(ax) == []
    assert all(point == pytest.approx(pos[name]) for name, point in get_node_centers(ax).items())


def test_color_scale_handles_infinite_zero_missing_and_extreme_values():
    ax = gw.plot_chain(nx.path_graph(6), color={0: 0, 1: 1e-300, 2: 1, 3: 1e300, 4: np.inf})
    assert find_layout_defects(ax) == []
    assert get_legend_labels(ax) == ["0", "∞", "no value"]
    assert ax.figure.axes[1].get_ylim() == pytest.approx((1e-300, 1e300), rel=1e-9, abs=0)
    assert len({node.get_facecolor() for node in get_artists(ax, "state").values()}) == 6


def test_colorbar_spans_stationary_distribution():
    colorbar_axes = gw.plot_chain(nx.star_graph(4), color="stationary").figure.axes[1]
    assert colorbar_axes.get_ylim() == pytest.approx((1 / 8, 1 / 2))
    assert not isinstance(colorbar_axes._colorbar.norm, LogNorm)


def test_rcparams_are_used_and_not_modified():
    with plt.style.context("dark_background"):
        original = dict(mpl.rcParams)
        ax = gw.plot_chain(make_ruin_chain(4))
        assert dict(mpl.rcParams) == original
    assert all(min(mpl.colors.to_rgb(text.get_color())) > 0.5 for text in ax.texts)


def test_figure_is_deterministic_across_threads_and_pickling():
    G = make_random_chain(14, 30, seed=3, class_count=2)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(chain_figure, [G, G])
    text_positions = [
        [(text.get_text(), text.get_position()) for text in figure.axes[0].texts]
        for figure in (first, second, pickle.loads(pickle.dumps(first)))
    ]
    assert text_positions[0] == text_positions[1] == text_positions[2]


def test_nothing_is_printed_and_pyplot_is_not_imported():
    script = (
        "import sys, networkx as nx; from graphwalks.plot import chain_figure, plot_matrix\n"
        "chain_figure(nx.barabasi_albert_graph(500, 2, seed=1))\n"
        "plot_matrix(nx.path_graph(3), ax=chain_figure(nx.gn_graph(9, seed=1)).axes[0])\n"
        "assert 'matplotlib.pyplot' not in sys.modules"
    )
    child = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120)
    assert (child.returncode, child.stdout, child.stderr) == (0, b"", b"")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pos": {0: (0, 0)}}, "no position for the state 1"),
        ({"pos": dict.fromkeys(range(3), (0, np.nan))}, "two finite numbers"),
        ({"pos": [(0, 0)] * 3}, "pos must be a dict"),
        ({"color": "reddish"}, "'reddish', which is not an attribute"),
        ({"color": 3}, "color must be a dict"),
        ({"color": [1, 2]}, "2 values for 3 states"),
        ({"color": {0: 1.0, 1: 2.0}, "vmin": 5}, "from 5 down to 2"),
        ({"width": {(0, 2): 1}}, "names no edge"),
        ({"width": {0: 1}}, "keyed by edges"),
        ({"width": {(0, 1): "wide"}}, "must contain numbers"),
        ({"node_size": -1}, "node_size"),
        ({"hide": [0, 1, 2]}, "leaves no state"),
        ({"hide": "x"}, "not a state"),
        ({"labels": [7]}, "not a state"),
        ({"min_probability": 5}, "min_probability"),
        ({"color": {"0": 1}}, "did you mean 0"),
        ({"color": {0: 1}, "cmap": "nothing"}, "cmap"),
        ({"node_labels": "yes"}, "True, False or None"),
        ({"ax": "left"}, "one matplotlib Axes"),
    ],
)
def test_invalid_option_raises_and_creates_no_figure(options, message):
    with pytest.raises(gw.InputError, match=message):
        gw.plot_chain(nx.path_graph(3), **options)
    assert plt.get_fignums() == []
