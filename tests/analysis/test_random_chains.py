"""Seeded random chains with weights over 40 orders of magnitude, against exact arithmetic."""

import networkx as nx
import numpy as np
import pytest

import graphwalks as gw
from tests.solvers import rational

SEEDS = pytest.mark.parametrize("seed", range(40))


def sample_chain(seed, irreducible=False):
    rng = np.random.default_rng(seed)
    size = int(rng.integers(3, 9))
    G = nx.cycle_graph(size, nx.DiGraph) if irreducible else nx.empty_graph(size, nx.DiGraph)
    G.add_edges_from(rng.integers(size, size=(2 * size, 2)).tolist())
    for _, _, data in G.edges(data=True):
        data["weight"] = int(rng.integers(1, 8)) * 2.0 ** int(
            rng.integers(-66, 67) * (seed % 3 > 0)
        )
    G.graph["continuous"] = seed % 2 == 1
    return G, rational.get_rates(G)


def expect_dict(expected):
    return pytest.approx({key: float(x) for key, x in expected.items()}, rel=1e-12, abs=0)


@SEEDS
def test_hitting_times_and_probabilities(seed):
    G, rates = sample_chain(seed)
    assert gw.hitting_times(G, [0, 1]) == expect_dict(rational.compute_hitting_times(rates, [0, 1]))
    assert gw.hitting_probabilities(G, 0, avoid=2) == expect_dict(
        rational.compute_hitting_probabilities(rates, [0], [2])
    )
    matrix = gw.hitting_time_matrix(G).matrix
    for target in G:
        assert dict(enumerate(matrix[:, target])) == expect_dict(
            rational.compute_hitting_times(rates, [target])
        )


@SEEDS
def test_closed_classes(seed):
    G, rates = sample_chain(seed)
    classes = list(map(frozenset, nx.attracting_components(G)))
    distributions = {frozenset(pi): pi for pi in gw.stationary_distributions(G)}
    absorption, limit = gw.absorption_probabilities(G), dict.fromkeys(G, 0)
    assert set(distributions) == set(absorption) == set(classes)
    for members in classes:
        pi, probabilities = (
            rational.compute_stationary(rates, members),
            rational.compute_hitting_probabilities(rates, members),
        )
        assert distributions[members] == expect_dict(pi)
        assert absorption[members] == expect_dict(probabilities)
        limit |= {
            v: probability * (probabilities[0] + 3 * probabilities[1]) / 4
            for v, probability in pi.items()
        }
    assert gw.limiting_distribution(G, {0: 0.25, 1: 0.75}) == expect_dict(limit)


@SEEDS
def test_irreducible_quantities(seed):
    G, rates = sample_chain(seed, irreducible=True)
    pi, times = (
        rational.compute_stationary(rates, G),
        {v: rational.compute_hitting_times(rates, [v]) for v in G},
    )
    visits = rational.compute_green_function(rates, set(G) - {0})
    assert gw.stationary_distribution(G) == expect_dict(pi)
    assert gw.expected_visits(G, 1, until=0) == expect_dict(visits[1] | {0: 0})
    rewards = {u: 3 * row[1] + row[2] for u, row in visits.items()}
    assert gw.expected_reward(G, 0, {1: 3, 2: 1}) == expect_dict(rewards | {0: 0})
    actual = {"kemeny": gw.kemeny_constant(G), "commute": gw.commute_time(G, 0, 2)}
    assert actual | {"flow": gw.cut_flow(G, 1)} == expect_dict(
        {
            "kemeny": sum(pi[v] * times[v][0] for v in G),
            "commute": times[0][2] + times[2][0],
            "flow": pi[1] * sum(rates[1].values()),
        }
    )


@SEEDS
def test_removal_effects_match_their_definition(seed):
    G = sample_chain(seed, irreducible=True)[0]
    G.add_edge(len(G) - 1, "lost", weight=1.0)
    G.add_edge(1, "lost", weight=1.0)
    rates = rational.get_rates(G)
    baseline = rational.compute_hitting_probabilities(rates, [0])[1]
    effects = {
        v: 1 - rational.compute_hitting_probabilities(rates, [0], [v])[1] / baseline
        for v in set(G) - {0, 1}
    }
    assert gw.removal_effects(G, 1, 0) == expect_dict(effects)
