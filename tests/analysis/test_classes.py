import math

import networkx as nx
import pytest

import graphwalks as gw


@pytest.mark.parametrize("seed", range(40))
def test_classes_agree_with_networkx(seed):
    G = nx.gnp_random_graph(11, 0.16, seed=seed, directed=True)
    result = gw.classify(G)
    assert {c.states for c in result.classes} == set(
        map(frozenset, nx.strongly_connected_components(G))
    )
    assert result.recurrent == set().union(*nx.attracting_components(G))
    assert all(earlier < later for earlier, later in result.condensation.edges)
    for communicating_class in result.classes:
        lengths = [len(cycle) for cycle in nx.simple_cycles(G.subgraph(communicating_class.states))]
        assert communicating_class.period == (
            math.gcd(*lengths) or (1 if communicating_class.recurrent else None)
        )


def test_class_with_exit_is_transient():
    result = gw.classify(nx.DiGraph([(0, 1), (1, 0), (1, 2)]))
    assert (result.transient, result.absorbing, result.recurrent) == ({0, 1}, {2}, {2})
    assert [c.period for c in result.classes] == [2, 1]


def test_cyclic_classes_are_in_visit_order():
    G = nx.cycle_graph(6, nx.DiGraph)
    G.add_edge(2, 0)
    result = gw.classify(G)
    assert result.classes[0].cyclic_classes == ({0, 3}, {1, 4}, {2, 5})
    assert result.irreducible and not result.ergodic
    G.graph["continuous"] = True
    assert gw.classify(G).ergodic


def test_classify_long_cycle_without_recursion():
    assert gw.classify(nx.cycle_graph(50_000, nx.DiGraph)).classes[0].period == 50_000
