import tracemalloc

import networkx as nx
import pytest

import graphwalks as gw

DISCONNECTED_GRAPH = nx.disjoint_union(nx.lollipop_graph(5, 5), nx.path_graph(3))


@pytest.mark.parametrize(
    "G", [DISCONNECTED_GRAPH, DISCONNECTED_GRAPH.neighbors], ids=["graph", "function"]
)
def test_reachable_on_connected_and_disconnected_pairs(G):
    options = {"nodes": 13} if callable(G) else {}
    connected, disconnected = (
        gw.reachable(G, 0, 9, rng=1, **options),
        gw.reachable(G, 0, 11, rng=1, **options),
    )
    assert connected and connected.steps >= 6 and connected.miss_probability == 0
    assert not disconnected and 0 < disconnected.miss_probability <= 1e-6
    assert gw.reachable(G, 3, 3).steps == 0


def test_miss_probability_bounds_miss_rate_under_max_steps():
    results = [gw.reachable(nx.path_graph(4), 0, 3, max_steps=40, rng=seed) for seed in range(500)]
    misses = [result for result in results if not result]
    assert misses and len(misses) / 500 <= misses[0].miss_probability < 1
    assert gw.reachable(DISCONNECTED_GRAPH, 0, 11, max_steps=10).miss_probability == 1


def test_isolated_nodes_and_weights():
    G = nx.Graph([(0, 1, {"weight": 0}), (2, 2)])
    assert gw.reachable(G, 0, 1)
    assert gw.reachable(G, 2, 0) == gw.reachable(G, 0, 2)
    assert gw.reachable(G, 2, 0).miss_probability == 0


def test_memory_does_not_grow_on_an_infinite_graph():
    tracemalloc.start()
    result = gw.reachable(
        lambda v: [2, 3] if v == 1 else [2 * v, 2 * v + 1, v // 2], 1, 0, max_steps=3000
    )
    line_result = gw.reachable(lambda v: (v - 1, v + 1), 0, 0.5, max_steps=50_000)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert not result and line_result.miss_probability == 1 and peak_bytes < 200_000


@pytest.mark.parametrize("G", [nx.DiGraph([(0, 1), (1, 2)]), lambda v: [v + 1]])
def test_directed_graph_raises(G):
    with pytest.raises(gw.InputError, match="trapped"):
        gw.reachable(G, 0, 2)
