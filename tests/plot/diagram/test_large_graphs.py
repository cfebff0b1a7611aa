import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp

import graphwalks as gw
from tests.plot.helpers import (
    find_layout_defects,
    fits_in_figure,
    get_artists,
    get_caption,
    get_dot_positions,
    get_texts,
    make_random_chain,
)


def test_medium_graph_omits_edge_labels():
    ax = gw.plot_chain(make_random_chain(60, 130, seed=0))
    assert (len(get_texts(ax, "name")), len(get_artists(ax, "edge")), get_texts(ax, "label")) == (
        60,
        130,
        [],
    )
    assert get_caption(ax) == "Edge width shows probability."
    assert find_layout_defects(ax) == []


def test_large_graph_uses_dots_and_separates_components():
    G = nx.disjoint_union_all([nx.barabasi_albert_graph(150, 2, seed=1), *[nx.star_graph(3)] * 20])
    ax = gw.plot_chain(G)
    assert len(np.unique(get_dot_positions(ax), axis=0)) == 230 and fits_in_figure(ax.figure)
    assert str(max(G, key=G.degree)) in get_texts(ax, "name") and len(ax.texts) < 20


def test_class_above_layout_limit_shows_highest_flow_states():
    size = 30_000
    ring = sp.diags_array([np.ones(size - 1), [1.0]], offsets=[1, 1 - size])
    weights = sp.lil_array(ring + ring.T)
    weights[12_345, 12_345] = 1e3
    chain = gw.Chain(weights.tocsr(), normalize=True)
    ax = gw.plot_chain(chain, color={12_345: 7.0})
    assert len(get_dot_positions(ax)) == 1_000 and "Hidden: 29,000 of 30,000 states" in get_caption(
        ax
    )
    low, high = ax.figure.axes[1].get_ylim()
    assert low < 7 < high


def test_pos_bypasses_layout_limit():
    G = nx.path_graph(25_000)
    pos = {k: divmod(k, 200) for k in G}
    assert get_dot_positions(gw.plot_chain(G, pos=pos)).tolist() == [
        list(point) for point in pos.values()
    ]


def test_forced_labels_above_limit_raise():
    with pytest.raises(gw.TooLargeError, match="at most 300 states"):
        gw.plot_chain(nx.path_graph(301), node_labels=True)


def test_path_with_long_names_wraps_to_page_size():
    ax = gw.plot_chain(nx.path_graph([f"{k} customers waiting" for k in range(30)], nx.DiGraph))
    assert find_layout_defects(ax) == [] and max(ax.figure.get_size_inches()) < 14


@pytest.mark.parametrize(
    "plot",
    [
        gw.plot_chain,
        gw.plot_matrix,
        gw.plot_distribution,
        lambda G, ax: gw.plot_distribution(G, "state number 0", 5, ax=ax),
    ],
)
def test_short_figure_without_layout_engine_is_not_clipped(plot):
    G = nx.relabel_nodes(nx.barabasi_albert_graph(130, 2, seed=1), "state number {}".format)
    ax = plot(G, ax=plt.subplots(figsize=(5, 2.6))[1])
    assert fits_in_figure(ax.figure)
    boxes = [text.get_window_extent() for text in ax.texts]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_shrinking_subplot_does_not_move_other_axes():
    """The last assertion shows that setting a layout engine would move the other axes."""
    figure, (plot_axes, other_axes) = plt.subplots(1, 2, gridspec_kw={"right": 0.7})
    original_bounds = other_axes.get_position().bounds
    gw.plot_distribution({"a state with a long name": 0.5, "another": 0.5}, ax=plot_axes)
    assert fits_in_figure(figure) and other_axes.get_position().bounds == original_bounds
    figure.set_layout_engine("constrained")
    figure.draw_without_rendering()
    assert other_axes.get_position().bounds != original_bounds
