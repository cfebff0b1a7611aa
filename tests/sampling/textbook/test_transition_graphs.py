"""Transition graphs, step-by-step chains, and their mixing time bounds."""

import math
from collections import Counter

import networkx as nx
import numpy as np
import pytest

import graphwalks as gw
from graphwalks import sampling
from tests.sampling.oracles import (
    BULL,
    PATH_FOREST,
    PAW,
    compute_coloring_weights,
    compute_set_weights,
)

K2 = nx.path_graph(2)


def get_transition_row(chain, state):
    return {successor: data["weight"] for successor, data in chain[state].items()}


@pytest.mark.parametrize("rule", ["heat-bath", "metropolis"])
def test_path_stationary_distribution_at_fugacity_two(rule):
    chain = gw.independent_set_chain(nx.path_graph(3), fugacity=2, rule=rule)
    weights = {(): 1, (0,): 2, (1,): 2, (2,): 2, (0, 2): 4}
    expected = {frozenset(members): weight / 11 for members, weight in weights.items()}
    assert gw.stationary_distribution(chain) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("rule", ["heat-bath", "metropolis"])
@pytest.mark.parametrize("fugacity", [1e-30, 0.4, 1e30])
def test_detailed_balance_at_any_fugacity(fugacity, rule):
    chain = gw.independent_set_chain(BULL, fugacity=fugacity, rule=rule)
    assert len(chain) == len(compute_set_weights(BULL)) and nx.is_strongly_connected(chain)
    for x, y, forward in chain.edges(data="weight"):
        ratio = forward / chain[y][x]["weight"]
        assert ratio == pytest.approx(fugacity ** (len(y) - len(x)), rel=1e-12, abs=0)


def test_edgeless_graph_is_periodic_only_under_metropolis():
    G = nx.empty_graph(2)
    assert gw.classify(gw.independent_set_chain(G)).ergodic
    assert gw.classify(gw.independent_set_chain(G, rule="metropolis")).classes[0].period == 2


def test_fixed_size_reference_values():
    chain = gw.independent_set_chain(nx.cycle_graph(18), size=2)
    assert (len(chain), gw.mixing_time(chain, 0.01)) == (135, 10)
    assert sampling.fixed_size_mixing_bound(18, 2, 2, 0.01) == 22
    assert sampling.contraction_bound(2, 1 / 4, 0.01) == 22


def test_fixed_size_chain_can_be_reducible():
    chain = gw.independent_set_chain(nx.cycle_graph(4), size=2)
    assert (nx.to_numpy_array(chain) == np.eye(2)).all()
    with pytest.raises(gw.InputError, match="up to size 1"):
        sampling.fixed_size_mixing_bound(4, 2, 2)


def test_bounds_are_rounded_up():
    chain = gw.independent_set_chain(nx.empty_graph(3), size=1)
    assert gw.mixing_time(chain, 0.5) == sampling.fixed_size_mixing_bound(3, 0, 1, 0.5) == 1


def test_coloring_reference_values():
    chain = gw.coloring_chain(K2, 3)
    P = nx.to_numpy_array(chain)
    distances = [abs(np.linalg.matrix_power(P, t) - 1 / 6).sum(axis=1).max() / 2 for t in range(3)]
    assert distances == pytest.approx([5 / 6, 1 / 2, 4 / 9])
    assert (gw.mixing_time(chain, 0.01), sampling.coloring_mixing_bound(2, 1, 3, 0.01)) == (24, 32)
    assert gw.mixing_time(gw.coloring_chain(K2, 5), 0.01) == 13
    assert sampling.coloring_mixing_bound(2, 1, 5, 0.01, matched=False) == 53
    assert sampling.coloring_mixing_bound(2, 1, 5, 0.01) == 18


def test_smaller_bound_holds_only_for_heat_bath_updates():
    smaller_bound = math.ceil(2 * (3 - 1) / (3 - 2) * math.log(2 / 0.01))
    chain = gw.coloring_chain(K2, 3)
    heat_bath_chain = nx.DiGraph((x, y, {"weight": 2 if x == y else 1}) for x, y in chain.edges)
    assert (gw.mixing_time(heat_bath_chain, 0.01), smaller_bound, gw.mixing_time(chain, 0.01)) == (
        15,
        22,
        24,
    )


def test_coloring_chain_is_ergodic_at_degeneracy_plus_two():
    assert len(gw.classify(gw.coloring_chain(K2, 2)).absorbing) == 2
    assert gw.classify(gw.coloring_chain(K2, 3)).ergodic
    assert gw.classify(gw.coloring_chain(nx.star_graph(5), 3)).ergodic


@pytest.mark.parametrize(("G", "colors"), [(PAW, 4), (PATH_FOREST, 2), (nx.petersen_graph(), 3)])
def test_every_coloring_is_a_state_of_a_symmetric_chain(G, colors):
    chain = gw.coloring_chain(G, colors)
    assert list(chain) == list(compute_coloring_weights(G, colors))
    P = nx.to_numpy_array(chain)
    assert np.allclose(P, P.T) and np.allclose(P.sum(axis=1), 1)


@pytest.mark.parametrize("epsilon", [0.25, 1e-3])
def test_every_bound_is_at_least_the_mixing_time(epsilon):
    for G, degree, colors in [(K2, 1, 4), (nx.path_graph(3), 2, 5), (nx.cycle_graph(3), 2, 9)]:
        exact = gw.mixing_time(gw.coloring_chain(G, colors), epsilon)
        for matched in {True, colors <= 4 * degree}:
            bound = sampling.coloring_mixing_bound(len(G), degree, colors, epsilon, matched=matched)
            assert exact <= bound
    for G, degree, size in [(PATH_FOREST, 2, 2), (BULL, 3, 1), (nx.empty_graph(10), 0, 4)]:
        exact = gw.mixing_time(gw.independent_set_chain(G, size=size), epsilon)
        assert exact <= sampling.fixed_size_mixing_bound(len(G), degree, size, epsilon)


def test_state_limit_raises_before_enumeration():
    with pytest.raises(gw.TooLargeError, match=r"1\.099512e\+12 states"):
        gw.independent_set_chain(nx.empty_graph(40))
    with pytest.raises(gw.TooLargeError, match="120 states"):
        gw.coloring_chain(nx.petersen_graph(), 3, max_states=119)
    with pytest.raises(gw.TooLargeError, match="too large"):
        gw.coloring_chain(nx.random_regular_graph(4, 500, seed=0), 9)
    with pytest.raises(gw.TooLargeError, match="moves each"):
        gw.independent_set_chain(nx.path_graph(3000), size=1)
    assert len(gw.independent_set_chain(nx.cycle_graph(60), size=30)) == 2


@pytest.mark.parametrize(
    ("steps", "chain"),
    [
        (
            lambda: sampling.IndependentSetSteps(BULL, fugacity=3),
            lambda: gw.independent_set_chain(BULL, fugacity=3),
        ),
        (
            lambda: sampling.IndependentSetSteps(BULL, fugacity=4, rule="metropolis"),
            lambda: gw.independent_set_chain(BULL, fugacity=4, rule="metropolis"),
        ),
        (lambda: sampling.FixedSizeSteps(BULL, 2), lambda: gw.independent_set_chain(BULL, size=2)),
        (lambda: sampling.ColoringSteps(BULL, 3), lambda: gw.coloring_chain(BULL, 3)),
    ],
)
def test_single_steps_match_transition_graph(steps, chain):
    steps, chain = steps(), chain()
    uniforms = [1 / 8, 3 / 8, 5 / 8, 7 / 8]
    for state in chain:
        successor_counts = Counter(
            steps.apply(state, move, uniform) for move in range(steps.moves) for uniform in uniforms
        )
        probabilities = {
            successor: count / (4 * steps.moves) for successor, count in successor_counts.items()
        }
        assert probabilities == pytest.approx(get_transition_row(chain, state))
    trace = steps.run(200, rng=0)
    assert len(trace) == 201 and nx.is_path(chain, trace.states)
    assert trace.accepted == sum(trace[t] != trace[t + 1] for t in range(200))
    assert steps.step(trace[-1], rng=0) in chain[trace[-1]]


@pytest.mark.parametrize(
    ("steps", "start"),
    [
        (lambda: sampling.IndependentSetSteps(K2), {0, 1}),
        (lambda: sampling.IndependentSetSteps(K2), {"0"}),
        (lambda: sampling.IndependentSetSteps(K2), 0),
        (lambda: sampling.FixedSizeSteps(K2, 1), set()),
        (lambda: sampling.FixedSizeSteps(K2, 2), None),
        (lambda: sampling.ColoringSteps(K2, 3), (1, 1)),
        (lambda: sampling.ColoringSteps(K2, 3), (1, 3)),
        (lambda: sampling.ColoringSteps(K2, 3), {0: 1}),
        (lambda: sampling.ColoringSteps(K2, 1), None),
    ],
)
def test_invalid_start_raises(steps, start):
    with pytest.raises(gw.InputError):
        steps().run(1, start=start)
