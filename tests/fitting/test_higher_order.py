"""Analysis of higher-order fits in terms of the observed states."""

from itertools import product

import networkx as nx
import numpy as np
import pytest

import graphwalks as gw


def test_removal_effects_and_observed_state_targets_at_order_two():
    paths = [["a", "b"], ["a"], ["b", "a"]] * 2
    end_states = ["buy"] * 3 + ["exit"] * 3
    G = gw.fit(paths, order=2, start="start", end=end_states, weights=[2, 1, 1, 2, 3, 1])
    assert gw.removal_effects(G, "start", "buy") == pytest.approx({"a": 1, "b": 0.75, "exit": 0})
    assert gw.hitting_probabilities(G, "b")["start"] == pytest.approx(0.6)
    assert gw.hitting_probabilities(G, "buy", avoid="b")["start"] == pytest.approx(0.1)
    assert gw.hitting_times(G, "a")["start"] == pytest.approx(1.2)


@pytest.mark.parametrize("order", [2, 3])
def test_removal_effects_match_removing_every_context(order):
    generator = np.random.default_rng(order)
    paths = [generator.integers(4, size=generator.integers(1, 7)) for _ in range(200)]
    G = gw.fit(paths, order=order, start="^", end=generator.choice(["buy", "exit"], 200))
    P, nodes = nx.to_numpy_array(G), list(G)

    def compute_conversion_probability(removed):
        keep_mask = [not (isinstance(node, tuple) and node[-1] == removed) for node in nodes]
        return np.linalg.inv(np.eye(len(P)) - P * keep_mask)[0, nodes.index("buy")]

    expected = {
        state: 1 - compute_conversion_probability(state) / compute_conversion_probability(None)
        for state in range(4)
    }
    assert gw.removal_effects(gw.Chain(G), "^", "buy") == pytest.approx(expected | {"exit": 0})


@pytest.mark.parametrize("smoothing", [0, 0.5])
@pytest.mark.parametrize("wrap", [lambda G: G, gw.Chain])
def test_held_out_probabilities_sum_to_one_at_every_order(smoothing, wrap):
    training = np.random.default_rng(0).integers(2, size=(60, 6))
    for order in range(4):
        G = wrap(gw.fit(training, order=order, smoothing=smoothing))
        held_out = ([0, *rest] for rest in product([0, 1], repeat=3))
        assert sum(
            np.exp(gw.log_likelihood(G, sequence)) for sequence in held_out
        ) == pytest.approx(1)


def test_excess_order_does_not_improve_held_out_likelihood():
    training, held_out = (np.random.default_rng(0).random((2, 300, 4)) < 0.3).cumsum(axis=2) % 2
    scores = [gw.log_likelihood(gw.fit(training, order=k), held_out) for k in range(4)]
    assert scores[0] < scores[1] - 50
    assert scores[2:] == pytest.approx([scores[1]] * 2, abs=8)


def test_select_order_is_zero_for_iid_data():
    assert gw.select_order(np.random.default_rng(0).integers(3, size=2000)).order == 0


@pytest.mark.parametrize("extension", ["csv", "json", "graphml"])
def test_write_read_round_trip_preserves_results(tmp_path, extension):
    data = np.random.default_rng(0).integers(3, size=(60, 6))
    G, path = gw.fit(data, order=2), tmp_path / f"chain.{extension}"
    gw.write(G, path)
    assert gw.hitting_times(gw.read(path), 2) == pytest.approx(gw.hitting_times(G, 2))
    assert gw.log_likelihood(gw.read(path), data) == pytest.approx(gw.log_likelihood(G, data))
