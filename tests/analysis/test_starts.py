"""A set of states as a start is the stationary distribution conditioned on it."""

import networkx as nx
import pytest

import graphwalks as gw
from tests.agreement import approx_exact


def test_set_is_weighted_by_stationary_probability():
    G = nx.path_graph(3)
    assert gw.distribution_at(G, {0, 1}, 0) == approx_exact({0: 1 / 3, 1: 2 / 3, 2: 0})
    # The hitting times of node 2 are 4 and 3.
    assert gw.first_passage(G, {0, 1}, 2).mean() == approx_exact(10 / 3)
    assert gw.first_passage(G, {1, 2}, 2).mean() == approx_exact(2)


def test_frozenset_that_is_a_state_is_one_state():
    G = nx.path_graph([frozenset({0, 1}), 0, 1])
    assert gw.distribution_at(G, frozenset({0, 1}), 1)[0] == 1


def test_transient_set_raises():
    with pytest.raises(gw.InputError, match="stationary probability 0"):
        gw.distribution_at(nx.DiGraph([(0, 1)]), {0}, 1)
