"""Edge cases, invalid input, and reproducibility across workers."""

import math
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import numpy as np
import pytest

import graphwalks as gw
from tests.sampling.oracles import BULL, make_regular_graph

GRAPH_FUNCTIONS = {
    "sets": lambda G, **k: gw.sample_independent_sets(G, k.pop("count", 2), **k),
    "colorings": lambda G, **k: gw.sample_colorings(G, k.pop("colors", 3), 2, **k),
    "count sets": lambda G, **k: gw.count_independent_sets(G, **k),
    "count colorings": lambda G, **k: gw.count_colorings(G, k.pop("colors", 3), **k),
    "set chain": lambda G, **k: gw.independent_set_chain(G, **k),
    "coloring chain": lambda G, **k: gw.coloring_chain(G, k.pop("colors", 3), **k),
}


@pytest.mark.parametrize("name", GRAPH_FUNCTIONS)
@pytest.mark.parametrize(
    ("G", "message"),
    [
        (nx.Graph(), "empty"),
        (nx.DiGraph([(0, 1), (1, 0)]), "to_undirected"),
        (np.array([[0, 1], [0, 0]]), "directed"),
        (nx.Graph([(0, 1), ("x", "x")]), "'x' has a self-loop"),
        (None, ""),
    ],
)
def test_invalid_graph_raises(name, G, message):
    with pytest.raises(gw.InputError, match=message or None):
        GRAPH_FUNCTIONS[name](G)


@pytest.mark.parametrize("invalid_value", [-1, math.nan, math.inf, "2", True, 10**400])
@pytest.mark.parametrize(
    ("name", "argument"),
    [
        *(("sets", key) for key in ("count", "fugacity", "size", "epsilon", "method")),
        *(("count sets", key) for key in ("fugacity", "epsilon", "delta", "max_steps")),
        *((key, "colors") for key in ("colorings", "count colorings", "coloring chain")),
        *(("set chain", key) for key in ("fugacity", "size", "rule")),
    ],
)
def test_invalid_numeric_argument_raises(name, argument, invalid_value):
    with pytest.raises(gw.InputError):
        GRAPH_FUNCTIONS[name](BULL, **{argument: invalid_value})


@pytest.mark.parametrize("option", [{"epsilon": 1e-320}, {"delta": 5e-324}])
def test_unattainable_accuracy_raises_budget_error(option):
    for method in ("annealing", "edges"):
        with pytest.raises(gw.BudgetError):
            gw.count_independent_sets(
                make_regular_graph(3, 100), method=method, max_steps=1e8, **option
            )


@pytest.mark.parametrize("method", ["auto", "cftp", "bounded", "heuristic"])
def test_one_node_and_no_samples(method):
    G = nx.empty_graph(["v"])
    assert {coloring["v"] for coloring in gw.sample_colorings(G, 2, 99, method=method, rng=0)} == {
        0,
        1,
    }
    assert gw.sample_independent_sets(G, 1, size=1, method=method, rng=0) == [{"v"}]
    assert gw.sample_colorings(G, 2, 0, method=method).array.shape == (0, 1)


def test_size_zero_and_single_color():
    assert gw.sample_independent_sets(BULL, 2, size=0) == [set(), set()]
    assert list(gw.independent_set_chain(BULL, size=0).edges) == [(frozenset(), frozenset())]
    assert gw.count_colorings(nx.empty_graph(4), 1, method="annealing").value == 1


def test_many_colors():
    G = make_regular_graph(4, 200)
    for colors in (200, 40_000):
        coloring = gw.sample_colorings(G, colors, 1, rng=0)[0]
        assert colors / 2 < max(coloring.values()) < colors and min(coloring.values()) >= 0
        assert all(coloring[u] != coloring[v] for u, v in G.edges)


def test_weights_and_parallel_edges_are_ignored():
    G = nx.MultiGraph()
    G.add_weighted_edges_from([(0, 1, 0), (1, 2, math.nan), (1, 2, "heavy")])
    path = nx.path_graph(3)
    for source in (G, gw.Chain(path), nx.to_scipy_sparse_array(path), path.subgraph(path)):
        assert gw.count_independent_sets(source).value == 5


def test_results_match_with_jit_disabled():
    code = """
import networkx as nx, graphwalks as gw
G, options = nx.cycle_graph(4), {"rng": 0, "workers": 1}
for method in ("enumeration", "cftp", "bounded", "heuristic"):
    allowed = {0: [0, 1, 2, 4, 6], 2: 3}
    print(gw.sample_colorings(G, 7, 2, allowed=allowed, method=method, **options)[:])
    print(gw.sample_independent_sets(G, 2, size=1, method=method, **options)[:])
print(gw.count_independent_sets(G, fugacity={0: 0.3}, method="annealing", **options))
print(gw.count_colorings(G, 2, method="annealing", **options), gw.count_colorings(G, 10**6))
print(gw.sampling.coloring_marginals(G, 3, allowed={0: 0}))
"""
    interpreted, compiled = (
        subprocess.run(
            [sys.executable, "-c", code],
            env=os.environ | {"NUMBA_DISABLE_JIT": flag},
            capture_output=True,
            check=True,
        ).stdout
        for flag in "10"
    )
    assert interpreted == compiled


def compute_seeded_results(workers):
    G, options = gw.Chain(make_regular_graph(4, 150)), {"rng": 5, "workers": workers}
    set_variants = [{}, {"size": 12}, {"size": 5, "method": "bounded"}, {"method": "heuristic"}]
    return [
        *(
            gw.sample_independent_sets(G, 300, **variant, **options).array.tolist()
            for variant in set_variants
        ),
        *(
            gw.sample_colorings(G, 13, 300, method=method, **options).array.tolist()
            for method in ("cftp", "bounded", "heuristic", "smc")
        ),
        gw.count_independent_sets(G, **options),
        gw.count_colorings(G, 13, **options),
        gw.coupling_time(
            gw.sampling.coloring_coupling(BULL, 7), trials=20, **options
        ).times.tolist(),
    ]


def test_results_are_independent_of_thread_count():
    expected = compute_seeded_results(1)
    with ThreadPoolExecutor(2) as executor:
        assert list(executor.map(compute_seeded_results, [2, 3])) == [expected, expected]


def test_cluster_results_match_serial_results():
    distributed = pytest.importorskip("distributed")
    settings = {"n_workers": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster) as client:
        assert compute_seeded_results(client.get_executor()) == compute_seeded_results(1)
