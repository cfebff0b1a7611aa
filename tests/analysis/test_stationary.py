import math
from fractions import Fraction

import networkx as nx
import numpy as np
import pytest

import graphwalks as gw
from tests.analysis.exact import CHAIN_A


def expect_dict(values):
    return pytest.approx(values if isinstance(values, dict) else dict(enumerate(values)), 1e-12, 0)


def build_weighted_graph(edges, graph_class=nx.DiGraph, **attributes):
    G = graph_class(**attributes)
    G.add_weighted_edges_from(edges)
    return G


@pytest.mark.parametrize(
    ("G", "masses"),
    [
        (CHAIN_A, [60, 95, 63]),
        ([[1 - 1e-8, 1e-8, 0], [0.5, 0.5 - 1e-8, 1e-8], [0, 0.5, 0.5]], [1, 2e-8, 4e-16]),
        ([[Fraction(2, 3), Fraction(1, 3)], ["1/7", "6/7"]], [3, 7]),
        (build_weighted_graph([(0, 1, 9), (0, 2, 1)], nx.Graph), [10, 9, 1]),
        (build_weighted_graph([(0, 1, 1.5e308), (0, 2, 1.5e308)], nx.Graph), [2, 1, 1]),
        (nx.Graph([(0, 0), (0, 1)]), [2, 1]),
        (nx.MultiGraph([(0, 1), (0, 1), (1, 2)]), [2, 3, 1]),
        (nx.DiGraph([(0, 1), (1, 2), (2, 1)]), [0, 1, 1]),
        (nx.empty_graph(1), [1]),
        (build_weighted_graph([(0, 1, 9), (0, 2, 1)], nx.Graph, continuous=True), [1, 1, 1]),
        (gw.from_generator(np.array([[1], [2], [3]]) * (CHAIN_A - np.eye(3))), [120, 95, 42]),
    ],
)
def test_stationary_distribution_matches_closed_form(G, masses):
    assert gw.stationary_distribution(G) == expect_dict(np.divide(masses, sum(masses)))


def test_stationary_distribution_is_not_unique_with_several_closed_classes():
    G = build_weighted_graph([(1, 0, 1), (1, 2, 3)])
    assert gw.stationary_distributions(G) == [{0: 1}, {2: 1}]
    with pytest.raises(gw.ReducibleChainError, match=r"stationary_distributions.*limiting_dist"):
        gw.stationary_distribution(G)
    with pytest.raises(gw.ReducibleChainError):
        gw.stationary_distribution(nx.DiGraph(nx.Graph([(0, 1), (2, 3)])))


def build_biased_path(size):
    return build_weighted_graph(
        edge for k in range(size - 1) for edge in [(k, k + 1, 1), (k + 1, k, 9)]
    )


def test_tiny_stationary_probabilities_underflow_to_zero():
    pi = gw.stationary_distribution(build_biased_path(400))
    assert pi[0] == pytest.approx(4 / 9, rel=1e-12)
    assert pi[300] == pytest.approx(40 / 9.0**301, rel=1e-12, abs=0)
    assert pi[399] == 0
    assert gw.return_times(build_biased_path(400))[399] == math.inf


def test_closed_class_with_underflowing_root_mass():
    G = nx.DiGraph()
    G.add_nodes_from(["isolated", *range(399, -1, -1)])
    G.update(build_biased_path(400))
    assert max(gw.stationary_distributions(G), key=len)[0] == pytest.approx(4 / 9, rel=1e-12)


def test_many_closed_classes():
    G = nx.disjoint_union_all([gw.from_matrix(CHAIN_A)] * 500)
    for k, pi in enumerate(gw.stationary_distributions(G)):
        assert pi == expect_dict({3 * k: 30 / 109, 3 * k + 1: 95 / 218, 3 * k + 2: 63 / 218})


def test_four_units_in_parallel():
    edges = [edge for k in range(4) for edge in [(k, k + 1, (4 - k) * 1e-5), (k + 1, k, 1)]]
    G = build_weighted_graph(edges, continuous=True)
    assert gw.stationary_distribution(G)[4] == pytest.approx(2.399904e-19, rel=1e-6, abs=0)
    assert gw.cut_flow(G, [0, 1, 2, 3]) == pytest.approx(2.399904e-19, rel=1e-6, abs=0)
    assert gw.hitting_times(G, 4)[0] == pytest.approx(4.166875e18, rel=1e-6)


def test_return_times():
    assert gw.return_times(CHAIN_A) == expect_dict([109 / 30, 218 / 95, 218 / 63])
    assert gw.return_times(nx.DiGraph([(0, 1), (0, 2)])) == {0: math.inf, 1: 1, 2: 1}
    assert gw.return_times(gw.from_generator([[-1, 1], [3, -3]])) == expect_dict([4 / 3, 4 / 3])


def test_entropy_rate():
    assert gw.entropy_rate(nx.complete_graph(9), base=2) == pytest.approx(3)
    nearly_absorbing = build_weighted_graph([(0, 0, 1), (0, 1, 1e-20), (1, 1, 1), (1, 0, 1e-20)])
    assert gw.entropy_rate(nearly_absorbing) == pytest.approx(
        1e-20 * (1 + math.log(1e20)), 1e-12, 0
    )
    with pytest.raises(gw.InputError, match="base"):
        gw.entropy_rate(CHAIN_A, base=1)
    with pytest.raises(gw.InputError, match="discrete"):
        gw.entropy_rate(gw.from_generator([[-1, 1], [3, -3]]))


def test_is_reversible():
    assert gw.is_reversible(build_biased_path(400))
    assert gw.is_reversible(nx.DiGraph(nx.karate_club_graph()))
    assert not gw.is_reversible(nx.DiGraph([(0, 1)]))
    G = nx.DiGraph(nx.cycle_graph(4))
    G[0][1]["weight"] = 1 + 1e-7
    assert not gw.is_reversible(G)


def test_mutating_result_does_not_modify_cache():
    chain = gw.Chain(CHAIN_A)
    gw.stationary_distribution(chain)[0] = 7
    assert gw.stationary_distribution(chain)[0] == pytest.approx(30 / 109)


@pytest.mark.parametrize("perturbed_arc", [None, (1, 2), (70, 90)])
def test_dense_chain_is_reversible_only_if_every_arc_balances(perturbed_arc):
    W = np.random.default_rng(0).random((100, 100))
    W += W.T
    if perturbed_arc:
        W[perturbed_arc] *= 1.001
    assert gw.is_reversible(gw.Chain(W, normalize=True)) == (perturbed_arc is None)
