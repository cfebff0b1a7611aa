"""Metropolis chains have the target stationary distribution."""

import math
from fractions import Fraction

import networkx as nx
import numpy as np
import pytest

import graphwalks as gw
from tests.sampling.oracles import BULL

WEIGHTS = dict(zip(BULL, [1, 2, 1e-40, 4, 1e30], strict=True))


def test_stationary_distribution_matches_target_entrywise():
    distribution = gw.stationary_distribution(gw.metropolis(BULL, WEIGHTS))
    total = sum(WEIGHTS.values())
    assert distribution == pytest.approx(
        {v: w / total for v, w in WEIGHTS.items()}, rel=1e-9, abs=0
    )


def test_every_form_of_weights_gives_the_same_chain():
    G = nx.MultiGraph(BULL)
    G.add_weighted_edges_from([("a", "a", 1), ("a", 1, -5)])
    nx.set_node_attributes(G, WEIGHTS, "mass")
    expected = nx.to_numpy_array(gw.metropolis(BULL, WEIGHTS))
    assert expected.sum(axis=1) == pytest.approx(1)
    for target in (WEIGHTS.get, "mass", list(WEIGHTS.values())):
        assert (nx.to_numpy_array(gw.metropolis(G, target)) == expected).all()
    log_weights = {node: math.log(weight) + 5000 for node, weight in WEIGHTS.items()}
    assert nx.to_numpy_array(gw.metropolis(G, log_weights, log=True)) == pytest.approx(
        expected, rel=1e-9
    )


def test_transition_probabilities_and_default_aperiodicity():
    chain = gw.metropolis(nx.path_graph(3), [1, 2, 4], proposals=2)
    assert nx.to_numpy_array(chain).tolist() == [[0.5, 0.5, 0], [0.25, 0.25, 0.5], [0, 0.25, 0.75]]
    ring = nx.cycle_graph(4)
    assert gw.classify(gw.metropolis(ring, [1] * 4)).ergodic
    assert not gw.classify(gw.metropolis(ring, [1] * 4, proposals=2)).ergodic
    assert list(gw.metropolis(nx.empty_graph(1), [3]).edges(data="weight")) == [(0, 0, 1.0)]


@pytest.mark.parametrize(
    "target",
    [[1, 0], [1, -1], [1, math.nan], [1], {0: 1}, {0: 1, 1: 1, 2: 1}, "mass", [1e-300, 1e300]],
)
def test_invalid_target_weights_raise(target):
    with pytest.raises(gw.InputError):
        gw.metropolis(nx.path_graph(2), target)


def test_invalid_graph_raises():
    with pytest.raises(gw.ReducibleChainError, match="connected"):
        gw.metropolis(nx.empty_graph(2), [1, 1])
    with pytest.raises(gw.InputError, match="at least 2"):
        gw.metropolis(nx.path_graph(3), [1, 1, 1], proposals=1)


@pytest.mark.parametrize("log", [False, True])
def test_neighbor_proposal_matches_explicit_matrix(log):
    G = nx.karate_club_graph()
    b, d = {v: Fraction(1 + v % 5, 3) for v in G}, G.degree
    expected = np.full((len(G), len(G)), Fraction(0))
    for x, y in G.to_directed().edges:
        expected[x, y] = min(1, b[y] * d[x] / (b[x] * d[y])) / Fraction(d[x])
    expected += np.diag(1 - expected.sum(axis=1))
    target = {v: math.log(b[v]) + 900 for v in G} if log else b
    walk = gw.metropolis(G, target, proposal="neighbors", log=log)
    assert nx.to_numpy_array(walk) == pytest.approx(expected.astype(float), abs=1e-12)
    distribution = {v: float(b[v] / sum(b.values())) for v in G}
    assert gw.stationary_distribution(walk) == pytest.approx(distribution, rel=1e-9)


def test_degree_target_gives_simple_random_walk():
    walk = gw.metropolis(BULL, dict(BULL.degree), proposal="neighbors")
    assert nx.utils.edges_equal(walk.edges(data=True), gw.transition_graph(BULL).edges(data=True))
    assert list(gw.metropolis(nx.empty_graph(1), 1, proposal="neighbors").edges) == [(0, 0)]


@pytest.mark.parametrize("proposal", ["uniform", "neighbors"])
def test_chain_input_returns_chain(proposal):
    walk = gw.metropolis(gw.Chain(BULL), WEIGHTS, proposal=proposal)
    assert isinstance(walk, gw.Chain) and walk.states == tuple(BULL)
    expected = nx.to_numpy_array(gw.metropolis(BULL, WEIGHTS, proposal=proposal))
    assert walk.matrix.toarray() == pytest.approx(expected, rel=1e-15, abs=0)


@pytest.mark.parametrize("options", [{"proposal": "x"}, {"proposal": "neighbors", "proposals": 9}])
def test_invalid_proposal_raises(options):
    with pytest.raises(gw.InputError):
        gw.metropolis(BULL, 1, **options)


def test_rejections_count_as_steps():
    weights = {0: 1, 1: 2, 2: 7}
    trace = gw.metropolis_hastings(
        0,
        lambda x, rng: x + (1 if rng.random() < 0.5 else -1),
        lambda x: math.log(weights[x]) - 5000 if x in weights else -math.inf,
        60_000,
        rng=0,
    )
    assert len(trace) == 60_001 and trace[0] == 0
    assert trace.frequencies(100) == pytest.approx({0: 0.1, 1: 0.2, 2: 0.7}, abs=0.02)
    assert trace.acceptance_rate == pytest.approx(0.3, abs=0.02)


def test_hastings_correction_for_asymmetric_proposal():
    proposal_probabilities = [0.8, 0.2]
    trace = gw.metropolis_hastings(
        0,
        lambda x, rng: int(rng.random() < proposal_probabilities[1]),
        lambda x: 0.0,
        40_000,
        log_proposal=lambda x, y: math.log(proposal_probabilities[y]),
        rng=0,
    )
    assert np.mean(trace) == pytest.approx(0.5, abs=0.02)


def shift_in_place(state, rng):
    state += 1
    return state


@pytest.mark.parametrize(
    ("start", "propose", "log_weight", "message"),
    [
        (0, lambda x, rng: x, lambda x: -math.inf, "weight 0"),
        (0, lambda x, rng: 1, lambda x: math.nan if x else 0, "nan"),
        (0, lambda x, rng: 1, lambda x: None, "None"),
        (0, None, abs, "functions"),
        (np.zeros(2), shift_in_place, np.sum, "in place"),
    ],
)
def test_invalid_model_raises(start, propose, log_weight, message):
    with pytest.raises(gw.InputError, match=message):
        gw.metropolis_hastings(start, propose, log_weight, 5)
