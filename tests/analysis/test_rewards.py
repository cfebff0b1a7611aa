import math

import networkx as nx
import pytest

import graphwalks as gw

TWO_SINK_GRAPH = nx.DiGraph([("s", "s"), ("s", "target"), ("s", "sink")])


def test_visits_are_infinite_only_in_reachable_closed_classes():
    assert gw.expected_visits(TWO_SINK_GRAPH, "s", until="target") == pytest.approx(
        {"s": 1.5, "target": 0, "sink": math.inf}
    )
    assert gw.expected_visits(TWO_SINK_GRAPH, "target") == {"s": 0, "target": math.inf, "sink": 0}
    assert gw.expected_visits(TWO_SINK_GRAPH, "s", until="s") == dict.fromkeys(TWO_SINK_GRAPH, 0)


def test_total_is_infinite_only_if_closed_class_has_reward():
    assert gw.expected_reward(TWO_SINK_GRAPH, "target", 1) == gw.hitting_times(
        TWO_SINK_GRAPH, "target"
    )
    assert gw.expected_reward(TWO_SINK_GRAPH, "target", {"s": 2})["s"] == pytest.approx(3)
    assert gw.expected_reward(TWO_SINK_GRAPH, "target", {"s": 2, "sink": -1})["s"] == -math.inf
    with pytest.raises(gw.InputError, match="infinite gains and losses"):
        gw.expected_reward(nx.DiGraph([(0, 1), (0, 2), (0, 3)]), 1, {2: 1, 3: -1})


def test_signed_edge_rewards_add_up_to_the_displacement():
    G = nx.DiGraph()
    for k in range(1, 5):
        G.add_edge(k, k + 1, weight=2, gain=1)
        G.add_edge(k, k - 1, weight=1, gain=-1)
    assert gw.expected_reward(G, [0, 5], "gain")[2] == pytest.approx((3 * 24 - 2 * 7) / 31)


def test_self_loops_and_parallel_edges_have_separate_rewards():
    G = nx.MultiDiGraph([(0, 0, {"cost": 10}), (0, 1, {"cost": "4", "weight": 3}), (0, 1, {})])
    assert gw.expected_reward(G, 1, "cost")[0] == pytest.approx(10 / 4 + 3)
    assert gw.expected_reward(G, 1, "cost", weight=None)[0] == pytest.approx(10 / 2 + 2)


def test_undirected_edge_reward_is_symmetric_by_default():
    G = nx.path_graph(3)
    assert gw.expected_reward(G, 2, {(0, 1): 1})[0] == pytest.approx(3)
    assert gw.expected_reward(G, 2, {(0, 1): 1, (1, 0): 0})[0] == pytest.approx(2)


def test_continuous_rewards_accrue_per_unit_time_and_per_jump():
    G = gw.from_generator([[-4, 4], [0, 0]])
    G.nodes[0]["rent"] = 2
    assert gw.expected_reward(G, 1, "rent")[0] == pytest.approx(0.5)
    assert gw.expected_reward(G, 1, {(0, 1): 2})[0] == pytest.approx(2)


@pytest.mark.parametrize(
    ("reward", "message"),
    [
        ("price", "no node or edge"),
        ({0: math.nan}, "finite number"),
        ({(0, 2): 1}, "not an edge"),
        ({7: 1}, "not a state"),
        ([1, 2, 3], "not a list"),
    ],
)
def test_invalid_reward_raises(reward, message):
    with pytest.raises(gw.InputError, match=message):
        gw.expected_reward(nx.path_graph(3), 2, reward)
