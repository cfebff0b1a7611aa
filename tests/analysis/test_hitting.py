import math

import networkx as nx
import pytest

import graphwalks as gw
from graphwalks.analysis import hitting


def test_long_path_has_quadratic_times_and_linear_probabilities():
    size = 20_000
    chain = gw.Chain(nx.path_graph(size + 1))
    assert gw.hitting_times(chain, size) == pytest.approx(
        {k: size**2 - k**2 for k in chain.states}, rel=1e-11
    )
    probabilities = gw.hitting_probabilities(chain, size, avoid=0)
    assert probabilities == pytest.approx({k: k / size for k in chain.states}, rel=1e-11, abs=0)


def test_transitions_out_of_target_are_ignored():
    G = nx.DiGraph([("a", "target"), ("target", "sink"), ("b", "target"), ("b", "sink")])
    assert gw.hitting_times(G, "target") == {"a": 1, "target": 0, "sink": math.inf, "b": math.inf}
    assert gw.hitting_probabilities(G, "target") == {"a": 1, "target": 1, "sink": 0, "b": 0.5}


def test_tuple_is_one_state():
    G = nx.grid_2d_graph(2, 2)
    assert gw.hitting_times(G, (0, 0))[1, 1] == pytest.approx(4)
    assert gw.hitting_probabilities(G, (0, 0), avoid=(1, 1))[0, 1] == pytest.approx(0.5)


def test_invalid_target_raises():
    G = nx.path_graph(3)
    with pytest.raises(gw.UnknownStateError):
        gw.hitting_times(G, 9)
    with pytest.raises(gw.InputError, match="target is empty"):
        gw.hitting_times(G, [])
    with pytest.raises(gw.InputError, match="1, which is also a target"):
        gw.hitting_probabilities(G, [0, 1], avoid=1)


def test_each_leaf_of_a_binary_tree_is_equally_likely():
    absorption = gw.absorption_probabilities(nx.balanced_tree(2, 8, nx.DiGraph))
    assert len(absorption) == 256
    assert {probabilities[0] for probabilities in absorption.values()} == {1 / 256}


def test_absorption_probabilities_enforce_entry_limit():
    size = math.isqrt(hitting.MAX_ABSORPTION_ENTRIES) + 1
    with pytest.raises(gw.TooLargeError, match="limiting_distribution"):
        gw.absorption_probabilities(nx.empty_graph(size))


def test_published_crowds_probability(real_data):
    chain = gw.Chain.read(real_data / "chains" / "crowds5_5.tra")
    lines = (real_data / "chains" / "crowds5_5.lab").read_text().split("#END")[1].splitlines()
    targets = [int(line.split()[0]) for line in lines if "observeIGreater1" in line]
    assert gw.hitting_probabilities(chain, targets)[0] == pytest.approx(0.1522194965, rel=1e-9)


def test_empty_tuple_is_avoided_only_if_it_is_a_state():
    G = nx.path_graph([(), ("a",), ("a", "b")])
    assert gw.hitting_probabilities(G, ("a", "b"), avoid=())[("a",)] == 0.5
    assert gw.hitting_probabilities(G, ("a", "b"))[("a",)] == 1
    assert gw.hitting_probabilities(nx.path_graph(3), 2, avoid=())[1] == 1


def test_removal_effects_of_three_sequences():
    G = nx.DiGraph([("start", "A", {"weight": 2}), ("start", "B"), ("A", "B"), ("A", "buy")])
    G.add_edges_from([("B", "buy"), ("B", "exit")])
    assert gw.removal_effects(G, "start", "buy") == pytest.approx({"A": 0.75, "B": 0.5, "exit": 0})
    with pytest.raises(gw.InputError, match="cannot be reached"):
        gw.removal_effects(G, "exit", "buy")


def test_set_start_is_the_conditioned_stationary_distribution():
    G, start = nx.path_graph(5), {0: 1 / 3, 1: 2 / 3}
    assert gw.removal_effects(G, {0, 1}, 4) == pytest.approx(gw.removal_effects(G, start, 4))
    actual, expected = (
        gw.sensitivity(G, "hitting_time", start=s, target=4) for s in ({0, 1}, start)
    )
    assert actual == pytest.approx(expected)
    assert gw.limiting_distribution(G, {0, 1})[0] == pytest.approx(1 / 8)
