"""Meeting and coalescence times against closed forms and the product chain."""

import math
from itertools import product

import networkx as nx
import numpy as np
import pytest

import graphwalks as gw
from graphwalks.walks import meeting
from tests.agreement import approx_exact, assert_coverage, assert_covers


@pytest.fixture
def simulation_only(monkeypatch):
    monkeypatch.setattr(meeting, "_MAX_EXACT_ARCS", 0)


def solve_product_chain(G, starts):
    """Return the mean coalescence time from a chain on sets of nodes, built one state at a time."""
    continuous = G.graph.get("continuous", False)
    rows = {u: {v: data["weight"] for v, data in G[u].items()} or {u: 1} for u in G}

    def iter_transitions(nodes):
        if continuous:
            yield from ((nodes - {u} | {v}, w) for u in nodes for v, w in rows[u].items())
        else:
            for moves in product(*(rows[u].items() for u in nodes)):
                yield frozenset(v for v, _ in moves), math.prod(w for _, w in moves)

    start = frozenset(starts)
    chain = gw.from_rule(
        start, lambda s: iter_transitions(s) if len(s) > 1 else {}, continuous=continuous
    )
    targets = [nodes for nodes in chain if len(nodes) == 1]
    return gw.hitting_times(chain, targets)[start] if targets else math.inf


def generate_chain(seed, continuous):
    rng = np.random.default_rng(seed)
    G = nx.gnm_random_graph(6, int(rng.integers(6, 16)), seed, directed=True)
    nx.set_edge_attributes(G, {edge: rng.uniform(0.2, 1) for edge in G.edges}, "weight")
    G.graph["continuous"] = continuous
    return G


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("starts", [[0, 1], [0, 2, 3, 3]])
def test_exact_and_simulated_times_match_product_chain(starts, continuous, monkeypatch):
    graphs = [generate_chain(seed, continuous) for seed in range(25)]
    expected = [solve_product_chain(G, starts) for G in graphs]
    assert 0 < np.isinf(expected).sum() < len(expected)
    assert [gw.estimate_meeting_time(G, starts).value for G in graphs] == approx_exact(
        expected, 1e-9
    )
    monkeypatch.setattr(meeting, "_MAX_EXACT_ARCS", -1)
    for G, time in zip(graphs, expected, strict=True):
        assert_covers(gw.estimate_meeting_time(G, starts, rtol=0.03, rng=0), time)


def test_clique_interval_has_95_percent_coverage(simulation_only):
    # Two walkers on K_n meet with probability (n - 2) / (n - 1)^2 in each step.
    chain = gw.Chain(nx.complete_graph(12))
    estimates = [
        gw.estimate_meeting_time(chain, [0, 1], rtol=0.05, rng=seed) for seed in range(200)
    ]
    assert_coverage(estimates, 121 / 10)


def test_rare_long_detour_is_within_interval(simulation_only):
    G = nx.complete_graph(5)
    nx.set_edge_attributes(G, 1.0, "weight")
    G.add_weighted_edges_from([(0, "trap", 2e-4), ("trap", "trap", 2)])
    estimates = [gw.estimate_meeting_time(G, [1, 2], rtol=0.1, rng=seed) for seed in range(40)]
    assert_coverage(estimates, solve_product_chain(G, [1, 2]))


def test_large_cycle_matches_gamblers_ruin():
    # The distance changes by 2 half the time, so meeting is a lazy ruin problem on n / 2 points.
    assert gw.estimate_meeting_time(nx.cycle_graph(100), [0, 20]).value == approx_exact(
        2 * 10 * 40, 1e-9
    )
    assert gw.estimate_meeting_time(nx.cycle_graph(20_000), range(0, 99, 3)).value == math.inf


def test_result_does_not_depend_on_workers(simulation_only):
    G = nx.petersen_graph()
    first, second = (gw.estimate_meeting_time(G, G, rng=1, workers=count) for count in (1, 3))
    assert first == second


def test_budget_error_names_options(simulation_only):
    with pytest.raises(gw.BudgetError, match=r"rtol.*max_steps"):
        gw.estimate_meeting_time(nx.cycle_graph(101), [0, 50], max_steps=10_000)
