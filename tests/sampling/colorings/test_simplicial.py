"""Exact coloring of pendant trees and cliques by simplicial elimination."""

import math

import networkx as nx
import numpy as np
import pytest

import graphwalks as gw
from tests.sampling.oracles import BULL, PAW, assert_distribution, compute_coloring_weights

HOUSE_WITH_TAIL = nx.Graph([*nx.house_graph().edges, (4, 5)])


@pytest.mark.parametrize(("G", "colors"), [(BULL, 4), (PAW, 3), (HOUSE_WITH_TAIL, 3)])
def test_simplicial_elimination_preserves_distribution_and_count(G, colors):
    weights = compute_coloring_weights(G, colors)
    assert_distribution(gw.sample_colorings(G, colors, 20_000, rng=0), weights)
    assert gw.count_colorings(G, colors).value == len(weights)


@pytest.mark.parametrize("colors", [2, 3])
def test_large_tree_with_hubs_is_exact(colors):
    G = nx.barabasi_albert_graph(30_000, 1, seed=0)
    samples, (u, v) = gw.sample_colorings(G, colors, 200, rng=0), np.transpose(G.edges)
    assert samples.guarantee == "exact" and (samples.array[:, u] != samples.array[:, v]).all()
    count = gw.count_colorings(G, colors)
    assert count.guarantee == "exact"
    assert count.log_value == pytest.approx(math.log(colors) + 29_999 * math.log(colors - 1))


def test_chordal_graph_count_near_clique_number():
    G = nx.power(nx.path_graph(5000), 30)
    expected = math.lgamma(33) + 4969 * math.log(2)
    assert gw.count_colorings(G, 32).log_value == pytest.approx(expected)
    assert gw.count_colorings(G, 31).value == math.factorial(31)
    assert gw.count_colorings(G, 30).value == 0


def test_pendant_nodes_multiply_core_estimate():
    core = nx.random_regular_graph(4, 100, seed=0)
    G = nx.Graph([*core.edges, *((node % 100, node) for node in range(100, 1100))])
    total_count, core_count = gw.count_colorings(G, 13, rng=0), gw.count_colorings(core, 13, rng=1)
    assert total_count.log_value - core_count.log_value == pytest.approx(
        1000 * math.log(12), abs=0.2
    )
