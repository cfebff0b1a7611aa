"""Invariances and identities, on chains that Hypothesis makes up."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import graphwalks as gw

seeded = settings(max_examples=40, derandomize=True, deadline=None, database=None)
weights = st.floats(-6, 6).map(lambda exponent: 10**exponent)


def close(expected):
    return pytest.approx(expected, rel=1e-9, abs=0)


@st.composite
def graphs(draw, kind=nx.DiGraph, irreducible=True):
    size = draw(st.integers(2, 7))
    nodes = st.integers(0, size - 1)
    edges = draw(st.lists(st.tuples(nodes, nodes), max_size=14))
    G = nx.empty_graph(size, kind)
    for u, v in edges + [(k, (k + 1) % size) for k in range(size) if irreducible]:
        G.add_edge(u, v, weight=draw(weights))
    return G


def exact_answers(G, start, target):
    return [
        gw.limiting_distribution(G, start),
        gw.hitting_times(G, target),
        gw.hitting_probabilities(G, target),
        gw.expected_visits(G, start),
        gw.distribution_at(G, start, 5),
        gw.return_times(G),
        gw.pagerank(G),
        {start: gw.exact_cover_time(G, start)},
    ]


@seeded
@given(graphs(irreducible=False), st.data())
def test_names_order_and_the_scale_of_a_row_change_nothing(G, data):
    names = dict(zip(G, ["a", (1, 2), 7, frozenset("x"), 2.5, "", -1], strict=False))
    H = nx.DiGraph()
    H.add_nodes_from(data.draw(st.permutations(list(names.values()))))
    for u in G:
        scale = data.draw(weights)
        H.add_weighted_edges_from((names[u], names[v], scale * G[u][v]["weight"]) for v in G[u])
    renamed = exact_answers(H, names[0], names[1])
    for ours, theirs in zip(exact_answers(G, 0, 1), renamed, strict=True):
        assert theirs == close({names[node]: value for node, value in ours.items()})


@seeded
@given(graphs())
def test_kac_and_kemeny(G):
    law = np.array(list(gw.stationary_distribution(G).values()))
    hitting = np.array([list(gw.hitting_times(G, target).values()) for target in G]).T
    P = gw.Chain(G).matrix.toarray()
    assert 1 + np.diag(P @ hitting) == close(1 / law)
    assert hitting @ law == close([gw.kemeny_constant(G)] * len(G))
    assert gw.hitting_time_matrix(G).matrix == close(hitting)


@seeded
@given(graphs(nx.Graph))
def test_commute_time_is_total_weight_times_resistance(G):
    there_and_back = gw.hitting_times(G, 0)[1] + gw.hitting_times(G, 1)[0]
    assert gw.commute_time(G, 0, 1) == close(there_and_back)
    assert nx.to_numpy_array(G).sum() * gw.effective_resistance(G, 0, 1) == close(there_and_back)


@seeded
@given(graphs() | graphs(nx.Graph))
def test_bounds_hold_the_exact_values(G):
    lower, upper = gw.cover_time_bounds(G)
    assert lower <= gw.exact_cover_time(G) <= upper
    lower, upper = gw.mixing_time_bounds(gw.lazy(G))
    assert lower <= gw.mixing_time(gw.lazy(G)) <= upper
