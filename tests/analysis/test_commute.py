import math
import pickle

import networkx as nx
import numpy as np
import pytest

import graphwalks as gw
from tests.analysis.exact import compute_kemeny_by_sparse_lu


def test_weights_are_conductances():
    G = nx.MultiGraph([(0, 1, {"weight": 3}), (0, 1), (1, 2, {"weight": 0.5}), (2, 2), (3, 4)])
    assert gw.effective_resistance(G, 0, 2) == pytest.approx(2.25)
    assert gw.commute_time(G, 0, 2) == pytest.approx(2.25 * 10)
    assert gw.effective_resistance(G, 0, 3) == gw.commute_time(G, 0, 3) == math.inf
    assert gw.effective_resistance(G, 0, 0) == gw.commute_time(G, 0, 0) == 0
    with pytest.raises(gw.InputError, match="commute_time"):
        gw.effective_resistance(nx.DiGraph([(0, 1)]), 0, 1)


def test_resistance_across_an_edge_of_a_torus_follows_fosters_theorem():
    G = nx.grid_2d_graph(50, 50, periodic=True)
    assert gw.effective_resistance(G, (0, 0), (0, 1)) == pytest.approx(2499 / 5000, rel=1e-9)


@pytest.mark.parametrize(
    ("G", "constant"),
    [
        (nx.cycle_graph(3000), (3000**2 - 1) / 6),
        (nx.cycle_graph(3000, nx.DiGraph), 2999 / 2),
        (nx.star_graph(3000), 3000 - 0.5),
        (nx.complete_graph(300), 299**2 / 300),
        (nx.hypercube_graph(10), sum(math.comb(10, k) * 5 / k for k in range(1, 11))),
    ],
)
def test_kemeny_constant_matches_the_spectrum(G, constant):
    assert gw.kemeny_constant(G) == pytest.approx(constant, rel=1e-11)


def test_kemeny_constant_of_the_power_grid(real_data):
    G = nx.read_gml(real_data / "graphs" / "PowerGrid.gml", label="id")
    assert gw.kemeny_constant(G) == pytest.approx(compute_kemeny_by_sparse_lu(G), rel=1e-9)


def test_kemeny_constant_requires_irreducible_chain():
    with pytest.raises(gw.ReducibleChainError):
        gw.kemeny_constant(nx.empty_graph(2))


def test_hitting_time_matrix_of_cycle():
    result = pickle.loads(pickle.dumps(gw.hitting_time_matrix(nx.cycle_graph(1100))))
    distances = abs(np.subtract.outer(result.states, result.states))
    np.testing.assert_allclose(result.matrix, distances * (1100 - distances), rtol=1e-11)


def test_hitting_time_matrix_enforces_state_limit():
    with pytest.raises(gw.TooLargeError, match="hitting_times for one target"):
        gw.hitting_time_matrix(nx.empty_graph(10_001))


def test_kemeny_constant_with_weakly_connected_most_probable_state():
    """The bridge is so weak that the chain acts as two states of masses n (n - 1) and n."""
    size, bridge_weight = 400, 1e-18
    G = nx.complete_graph(size)
    G.add_weighted_edges_from([(0, "far", bridge_weight), ("far", "far", size)])
    assert gw.kemeny_constant(G) == pytest.approx((size - 1) / bridge_weight, rel=1e-11)


@pytest.mark.parametrize("size", [321, 330, 400, 700])
def test_hitting_time_matrix_overflow_raises(size):
    G = nx.path_graph(size, nx.DiGraph)
    G.add_weighted_edges_from((k + 1, k, 9) for k in range(size - 1))
    with pytest.raises(gw.ConvergenceError, match="beyond floating point"):
        gw.hitting_time_matrix(G)
