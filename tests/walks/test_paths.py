from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import networkx as nx
import numpy as np
import pytest
from scipy import stats

import graphwalks as gw


def test_walk_returns_labels_and_follows_edges():
    G = nx.relabel_nodes(nx.grid_2d_graph(3, 3), {(0, 0): "corner", (1, 1): 5})
    for steps in (0, 4, 500):
        walk = gw.random_walk(G, (0, 1), steps, rng=1)
        assert len(walk) == steps + 1 and walk[0] == (0, 1)
        assert all(G.has_edge(u, v) for u, v in pairwise(walk))
    assert gw.random_walks(G, [(0, 1), "corner"], 500, rng=1)[0].tolist() == walk
    cycle = nx.cycle_graph(7, nx.DiGraph)
    assert gw.random_walk(cycle, 0, 50_000) == [step % 7 for step in range(50_001)]


def test_integer_labels_give_an_integer_array():
    walks = gw.random_walks(nx.DiGraph([(30, 10), (10, 20)]), np.array([30, 10]), 2)
    assert walks.dtype == np.int64 and walks.tolist() == [[30, 10, 20], [10, 20, 20]]
    assert gw.random_walks(nx.path_graph(2), [], 2).shape == (0, 3)


@pytest.mark.parametrize("weights", [[1] * 7, [5, 1, 1, 0.2, 9, 3, 0.01]])
def test_step_frequencies_match_weights(weights):
    G = nx.DiGraph((0, k, {"weight": weight}) for k, weight in enumerate(weights))
    final_states = gw.random_walks(G, [0] * 200_000, 1, rng=1)[:, 1]
    expected = 200_000 * np.array(weights) / sum(weights)
    assert stats.chisquare(np.bincount(final_states), expected).pvalue > 1e-3


def test_workers_do_not_change_the_walks():
    G = nx.karate_club_graph()
    expected = gw.random_walks(G, list(G) * 5, 3000, rng=3, workers=1)
    with ThreadPoolExecutor(2) as executor:
        for workers in (3, executor):
            assert (gw.random_walks(G, list(G) * 5, 3000, rng=3, workers=workers) == expected).all()


def test_invalid_arguments_raise():
    G, rates = nx.path_graph(3), gw.from_generator([[-1, 1], [3, -3]])
    with pytest.raises(gw.TooLargeError):
        gw.random_walk(G, 0, 10**12)
    with pytest.raises(gw.InputError, match="steps"):
        gw.random_walk(G, 0, -1)
    with pytest.raises(gw.UnknownStateError):
        gw.random_walks(G, np.array([0, -1]), 1)
    with pytest.raises(gw.InputError, match="timed_walk"):
        gw.random_walk(rates, 0, 1)
    with pytest.raises(gw.InputError, match="random_walk"):
        gw.timed_walk(G, 0, 1)
    with pytest.raises(gw.BudgetError, match="max_jumps"):
        gw.timed_walk(rates, 0, 1e9, max_jumps=1000)


def test_random_walks_rejects_dict_of_starts():
    G = nx.path_graph(3)
    with pytest.raises(gw.InputError, match="starts must list"):
        gw.random_walks(G, {0: 1.0, 1: 0.0}, 2)
    assert gw.random_walks(G, G.nodes, 0).tolist() == [[0], [1], [2]]
