import math

import networkx as nx
import numpy as np
import pytest

import graphwalks as gw
from graphwalks.solvers.network import currents
from tests.agreement import approx_exact
from tests.analysis.exact import build_birth_death_chain, compute_kemeny_by_sparse_lu
from tests.analysis.networks import oracles

STIFF_CASES = [(seed, 4 + 3 * (seed % 7), (0, 3, 8, 16, 60)[seed % 5]) for seed in range(35)]


@pytest.mark.parametrize("case", STIFF_CASES)
def test_resistances_and_betweenness_match_high_precision(case):
    G = oracles.sample_stiff_graph(*case)
    assert gw.edge_resistances(G) == approx_exact(oracles.compute_resistances(G), 1e-12)
    nodes, edges = oracles.compute_pair_currents(G)
    assert gw.random_walk_betweenness(G, normalized=False) == approx_exact(nodes, 1e-9)
    assert gw.random_walk_edge_betweenness(G, normalized=False) == approx_exact(edges, 1e-9)


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("directed", [False, True])
def test_mean_hitting_times_match_high_precision(directed, continuous):
    for seed in range(20):
        G = oracles.sample_stiff_graph(seed, 2 + seed % 8, 2 * seed, directed, continuous)
        assert gw.mean_hitting_times(G) == approx_exact(oracles.compute_mean_hitting_times(G), 1e-9)


def test_mean_hitting_times_with_weakly_connected_most_probable_state():
    G = nx.complete_graph(500)
    G.add_weighted_edges_from([(0, "far", 1e-9), ("far", "far", 600)])
    pairs, pi = gw.hitting_time_matrix(G).matrix, list(gw.stationary_distribution(G).values())
    assert list(gw.mean_hitting_times(G).values()) == approx_exact(list(pi @ pairs), 1e-9)


def test_mean_hitting_time_overflow_raises():
    with pytest.raises(gw.ConvergenceError, match="beyond floating point"):
        gw.mean_hitting_times(build_birth_death_chain(2000, 0.1, 0.8))


def test_edge_resistances_of_blocks_with_different_weight_scales():
    """Cliques larger than one pivot block alternate with cycles, joined by bridges."""
    G, expected = nx.Graph(), {}
    for block_index, scale in enumerate([1, 1e-40, 1e30, 1e-5, 1e60]):
        block, unit_resistance = (
            (nx.cycle_graph(400), 399 / 400) if block_index % 2 else (nx.complete_graph(90), 2 / 90)
        )
        edges = {
            ((block_index, u), (block_index, v)): unit_resistance / scale for u, v in block.edges
        }
        G.add_edges_from(edges, weight=scale)
        if block_index:
            G.add_edge((block_index - 1, 7), (block_index, 3), weight=1e-70)
            edges[(block_index - 1, 7), (block_index, 3)] = 1e70
        expected |= edges
    actual = {frozenset(edge): value for edge, value in gw.edge_resistances(G).items()}
    assert actual == approx_exact(
        {frozenset(edge): value for edge, value in expected.items()}, 1e-11
    )


def test_edge_resistances_with_components_and_self_loop():
    G = nx.disjoint_union_all([nx.wheel_graph(500), nx.empty_graph(1), nx.star_graph(700)])
    G.add_edge(3, 3)
    actual = gw.edge_resistances(G)
    assert actual.keys() == set(G.edges) and actual[3, 3] == 0
    assert sum(actual.values()) == approx_exact(len(G) - 3)  # Foster's theorem.
    assert actual[1, 2] == approx_exact(1 - 1 / math.sqrt(5))


def test_betweenness_matches_networkx(monkeypatch):
    G = nx.les_miserables_graph()
    expected = nx.current_flow_betweenness_centrality(G, weight="weight")
    assert gw.random_walk_betweenness(G) == pytest.approx(expected, abs=1e-12)
    monkeypatch.setattr(currents, "_MAX_STORED_VOLTAGES", 1000)
    assert gw.random_walk_betweenness(G) == pytest.approx(expected, abs=1e-12)


def test_betweenness_on_stiff_path_equals_pair_count():
    G, rng = nx.path_graph(450), np.random.default_rng(0)
    nx.set_edge_attributes(G, {edge: 10 ** rng.uniform(-12, 0) for edge in G.edges}, "weight")
    expected = {k: k * (449 - k) for k in G}
    assert gw.random_walk_betweenness(G, normalized=False) == approx_exact(expected, 1e-9)


def test_power_grid_kemeny_constant_and_bridges(real_data):
    G = nx.read_gml(real_data / "graphs" / "PowerGrid.gml", label="id")
    times, resistances = gw.mean_hitting_times(G), gw.edge_resistances(G)
    kemeny = sum(times[v] * degree for v, degree in G.degree) / (2 * G.number_of_edges())
    assert kemeny == approx_exact(compute_kemeny_by_sparse_lu(G), 1e-9)
    assert {edge for edge, r in resistances.items() if r > 1 - 1e-9} == set(nx.bridges(G))


@pytest.mark.parametrize(
    "function", [gw.edge_resistances, gw.random_walk_betweenness, gw.random_walk_edge_betweenness]
)
def test_asymmetric_or_extreme_weights_raise(function):
    with pytest.raises(gw.InputError, match="undirected"):
        function(nx.cycle_graph(3, nx.DiGraph))
    with pytest.raises(gw.ConvergenceError, match="differ"):
        function(nx.Graph([(0, 1, {"weight": 1e-200}), (1, 2, {"weight": 1e200})]))


@pytest.mark.parametrize(
    "name", ["edge_resistances", "mean_hitting_times", "random_walk_betweenness"]
)
def test_factorization_limit_error_suggests_estimator(name, monkeypatch):
    monkeypatch.setattr("graphwalks.solvers.linear.elimination.solver.MAX_BYTES", 100)
    with pytest.raises(gw.TooLargeError) as error_info:
        getattr(gw, name)(nx.petersen_graph())
    assert [remedy.function for remedy in error_info.value.remedies] == [f"estimate_{name}"]
