"""Compare each strategy with its explicit chain on (previous node, current node)."""

import math
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import networkx as nx
import numpy as np
import pytest
from scipy.stats import chisquare

import graphwalks as gw
from tests.walks.cover.graphs import compute_harmonic_number, make_random_chain

STRATEGIES = [
    gw.NonBacktracking(),
    gw.Node2Vec(0.25, 4),
    gw.Node2Vec(3, 0.3),
    gw.Node2Vec(1e-3, 1),
    gw.Node2Vec(1e9, 1e9),
    gw.Restart(0.3),
    gw.Teleport(0.2),
]


def make_graph(directed):
    G = make_random_chain(6, 3, directed)
    G.add_edges_from([(2, 6), (6, 2)])
    return G


def compute_step_distribution(G, strategy, start, previous, current):
    weights = {successor: data.get("weight", 1) for successor, data in G[current].items()} or {
        current: 1
    }
    if isinstance(strategy, gw.NonBacktracking) and len(weights) > 1:
        weights.pop(previous, None)
    if isinstance(strategy, gw.Node2Vec) and previous is not None:
        for successor in weights:
            weights[successor] /= (
                strategy.p
                if successor == previous
                else 1
                if successor in G[previous]
                else strategy.q
            )
    jump_probability = getattr(strategy, "probability", 0)
    distribution = Counter(
        {
            successor: (1 - jump_probability) * w / sum(weights.values())
            for successor, w in weights.items()
        }
    )
    distribution.update(
        dict.fromkeys(G, jump_probability / len(G))
        if isinstance(strategy, gw.Teleport)
        else {start: jump_probability}
    )
    return +distribution


def compute_reference_cover_time(G, strategy, start):
    def get_transitions(state):
        previous, current, visited = state
        distribution = compute_step_distribution(G, strategy, start, previous, current)
        return (
            {}
            if len(visited) == len(G)
            else {
                (current, successor, visited | {successor}): distribution[successor]
                for successor in distribution
            }
        )

    origin = None, start, frozenset([start])
    chain = gw.from_rule(origin, get_transitions)
    return gw.hitting_times(chain, [state for state in chain if len(state[2]) == len(G)])[origin]


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("strategy", STRATEGIES, ids=repr)
def test_four_step_path_distribution(strategy, directed):
    G, walk_count, exact = make_graph(directed), 100_000, {(None, 2): 1.0}
    for _ in range(4):
        exact = {
            (*path, successor): probability * step_probability
            for path, probability in exact.items()
            for successor, step_probability in compute_step_distribution(
                G, strategy, 2, *path[-2:]
            ).items()
        }
    path_counts = Counter(
        map(tuple, gw.random_walks(G, [2] * walk_count, 4, strategy=strategy, rng=1).tolist())
    )
    assert all((None, *path) in exact for path in path_counts)
    frequent_paths = [path for path in exact if exact[path] * walk_count > 10]
    observed = np.array([path_counts[path[1:]] for path in frequent_paths])
    expected = np.array([exact[path] for path in frequent_paths])
    assert chisquare(observed, expected / expected.sum() * observed.sum()).pvalue > 1e-4


@pytest.mark.parametrize("strategy", [None, *STRATEGIES[:3], STRATEGIES[5]], ids=repr)
def test_transition_frequencies_across_segments(strategy):
    G = make_graph(False)
    walk = gw.random_walk(G, 1, 400_000, strategy=strategy, rng=1)
    assert len(walk) == 400_001
    triple_counts = Counter(zip(walk, walk[1:], walk[2:], strict=False))
    pair_counts = Counter(pairwise(walk[:-1]))
    for (previous, current, successor), count in triple_counts.items():
        mean = (
            pair_counts[previous, current]
            * compute_step_distribution(G, strategy, 1, previous, current)[successor]
        )
        assert abs(count - mean) <= 4.5 * math.sqrt(mean)


@pytest.mark.parametrize("trials", [None, 5000])
@pytest.mark.parametrize("strategy", STRATEGIES[:3] + STRATEGIES[5:], ids=repr)
def test_cover_time_matches_explicit_chain(strategy, trials):
    G = make_graph(True)
    result = gw.cover_time(G, 2, strategy=strategy, trials=trials, rng=1)
    expected = compute_reference_cover_time(G, strategy, 2)
    assert abs(result.value - expected) <= 4 * result.standard_error + 1e-9 * expected
    assert abs(result.times.mean() - expected) <= 4 * result.times.std() / math.sqrt(1000)
    assert set(result.last_seen) == set(G) and result.last_seen[2] == 0


@pytest.mark.parametrize("strategy", [STRATEGIES[0], *STRATEGIES[5:]], ids=repr)
def test_worst_start_matches_explicit_chain(strategy):
    G = nx.lollipop_graph(3, 3)
    result = gw.cover_time(G, strategy=strategy, rng=1)
    expected = max(compute_reference_cover_time(G, strategy, start) for start in G)
    assert abs(result.value - expected) <= 4 * result.standard_error + 1e-9 * expected


def test_closed_forms():
    assert gw.cover_time(nx.cycle_graph(500), 0, strategy=gw.NonBacktracking(), rng=1).value == 499
    result = gw.cover_time(nx.empty_graph(900), 0, strategy=gw.Teleport(1), rng=1)
    assert abs(result.value - 900 * compute_harmonic_number(899)) < 4 * result.standard_error
    # The expected time to 99 consecutive heads of a fair coin.
    result = gw.cover_time(nx.path_graph(100, nx.DiGraph), 0, strategy=gw.Restart(0.5))
    assert result.value == pytest.approx(2.0**100 - 2, rel=1e-9)


def test_infinite_cover_time_is_detected():
    fork = nx.DiGraph([(0, 1), (0, 2)])
    for strategy in STRATEGIES[:2]:
        assert gw.cover_time(fork, 0, strategy=strategy).value == math.inf
    assert gw.cover_time(fork, 0, strategy=gw.Restart(0.5), rng=1).value < math.inf
    assert gw.cover_time(fork, 1, strategy=gw.Restart(0.5)).value == math.inf
    assert gw.cover_time(fork, strategy=gw.Restart(0.5)).value == math.inf
    assert gw.cover_time(fork, strategy=gw.Teleport(0.5), rng=1).value < math.inf


def test_non_backtracking_terminates_with_extreme_weights():
    G = nx.Graph([(0, 1, {"weight": 1e30}), (1, 2), (2, 0)])
    walk = gw.random_walk(G, 0, 60_000, strategy=gw.NonBacktracking(), rng=1)
    assert walk == [0, 1, 2] * 20_000 + [0]


def test_dead_ends():
    G = nx.DiGraph(["ab", "bc", "cc"])
    assert gw.random_walk(G, "a", 4, dead_ends="stop") == list("abc")
    assert gw.random_walk(G, "c", 4, dead_ends="stop") == ["c"]
    assert gw.random_walk(G, "b", 4, dead_ends="restart") == list("bcbcb")
    stopped = gw.random_walks(G, list("ac"), 3, dead_ends="stop").tolist()
    assert stopped == [["a", "b", "c", None], ["c", None, None, None]]
    restarted = gw.random_walks(
        G, list("ab"), 4, dead_ends="restart", strategy=gw.NonBacktracking()
    )
    assert restarted.tolist() == [list("abcab"), list("bcbcb")]


@pytest.mark.parametrize("strategy", STRATEGIES[1::4], ids=repr)
def test_workers_do_not_change_the_walks(strategy):
    def simulate_walks(workers):
        starts = list(range(7)) * 300
        return gw.random_walks(
            make_graph(False), starts, 200, strategy=strategy, rng=1, workers=workers
        )

    with ThreadPoolExecutor(3) as executor:
        assert np.array_equal(simulate_walks(1), simulate_walks(2)) and np.array_equal(
            simulate_walks(1), simulate_walks(executor)
        )


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda G: gw.Node2Vec(0, 1), "p must"),
        (lambda G: gw.Restart(1), "probability"),
        (lambda G: gw.random_walk(G, 0, 3, strategy="node2vec"), "strategy"),
        (lambda G: gw.random_walk(G, 0, 3, strategy=gw.NonBacktracking), "NonBacktracking()"),
        (lambda G: gw.random_walks(G, [0], 3, dead_ends="jump"), "dead_ends"),
        (lambda G: gw.cover_time(G, edges=True, strategy=gw.Restart(0.1)), "edges"),
    ],
)
def test_invalid_argument_is_named_in_error(call, name):
    with pytest.raises(gw.InputError, match=name):
        call(nx.path_graph(3))
