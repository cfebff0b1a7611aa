import networkx as nx
import numpy as np
import pytest
from matplotlib.patches import StepPatch

import graphwalks as gw


def test_overlaid_histograms_share_bins_and_a_label_that_holds_for_all():
    G = nx.cycle_graph(12)
    ax = gw.plot_cover_time(gw.cover_time(G, 0, trials=300, rng=1))
    gw.plot_cover_time(gw.cover_time(G, 0, trials=900, walkers=3, rng=1), ax=ax)
    first, second = (patch.get_data() for patch in ax.patches if isinstance(patch, StepPatch))
    assert np.array_equal(first.edges, second.edges)
    assert [first.values.sum(), second.values.sum()] == pytest.approx([1, 1])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("steps to finish", "fraction of walks")
    assert "3 walkers" in ax.get_legend().get_texts()[1].get_text()
    assert ax.get_xlim()[0] < 0 and ax.get_xlim()[1] > 1.04 * first.edges[-1]


def test_cost_names_the_axis():
    G = nx.Graph([(0, 1, {"meters": 0.5}), (1, 2, {"meters": 0.25})])
    ax = gw.plot_cover_time(gw.cover_time(G, 0, cost="meters", trials=100, rng=1))
    assert ax.get_xlabel() == "meters to visit every state"


def test_coverage_table_is_drawn():
    ax = gw.plot_cover_time(gw.estimate_coverage(nx.cycle_graph(4, nx.DiGraph), 0, [5, 0, 2]))
    assert ax.lines[0].get_xydata().tolist() == [[0, 1], [2, 3], [5, 4]]
    assert ax.get_xlim()[1] > 5 and ax.get_ylim()[1] > 4
