"""`graphwalks.rational` against published fractions, closed forms and the defining equations."""

import math
from decimal import Decimal
from fractions import Fraction as F

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import graphwalks as gw
from graphwalks import rational
from tests.analysis.exact import CHAIN_A, HARD_CHAINS, build_case_graph

FUNCTIONS = [
    rational.stationary_distribution,
    rational.absorption_probabilities,
    rational.cover_time,
    lambda G: rational.distribution_at(G, 0, 5),
    lambda G: rational.hitting_times(G, 0),
    lambda G: rational.hitting_probabilities(G, 0, avoid=1),
]


def get_values(result):
    return list(result.values())


def test_textbook_values():
    assert get_values(rational.stationary_distribution(CHAIN_A)) == [
        F(30, 109),
        F(95, 218),
        F(63, 218),
    ]
    assert get_values(rational.hitting_times(CHAIN_A, 0)) == [0, F(8, 3), F(7, 3)]
    assert get_values(rational.hitting_times(nx.path_graph(4), 3)) == [9, 8, 5, 0]
    continuous = gw.from_jump_chain(CHAIN_A, [1, 2, 3])
    assert get_values(rational.stationary_distribution(continuous)) == [
        F(k, 257) for k in (120, 95, 42)
    ]
    distribution = rational.stationary_distribution(CHAIN_A)
    distances = [
        max(
            sum(
                abs(p - distribution[j]) for j, p in rational.distribution_at(CHAIN_A, i, t).items()
            )
            / 2
            for i in distribution
        )
        for t in range(3)
    ]
    assert distances == [F(79, 109), F(253, 545), F(806, 2725)]


@pytest.mark.parametrize(
    ("p", "ruin", "time"),
    [(0.5, F(3, 5), 6), (2 / 3, F(7, 31), F(174, 31)), (F(1, 3), F(28, 31), F(141, 31))],
)
def test_gamblers_ruin(p, ruin, time):
    G = gw.from_rule(0, lambda k: {k + 1: p, k - 1: 1 - p} if -2 < k < 3 else {})
    assert rational.hitting_probabilities(G, -2)[0] == ruin
    assert rational.hitting_times(G, [-2, 3])[0] == time
    assert rational.hitting_times(G, 3)[0] == math.inf
    absorption = rational.absorption_probabilities(G)
    assert {end: probabilities[0] for (end,), probabilities in absorption.items()} == {
        -2: ruin,
        3: 1 - ruin,
    }


def test_parrondos_game():
    low, high = 0.09, 0.74
    P = [[0, low, 1 - low], [1 - high, 0, high], [high, 1 - high, 0]]
    assert rational.stationary_distribution(P)[0] == F(673, 1759)


def test_cover_times():
    assert [rational.cover_time(nx.path_graph(4), start) for start in range(4)] == [9, 11, 11, 9]
    assert rational.cover_time(nx.cycle_graph(5)) == 10
    assert rational.cover_time(nx.complete_graph(9)) == 8 * sum(F(1, k) for k in range(1, 9))
    assert rational.cover_time(nx.empty_graph(1)) == 0
    one_way = nx.DiGraph([(0, 1), (1, 0), (1, 2)])
    assert [rational.cover_time(one_way, start) for start in (0, 1, None)] == [
        4,
        math.inf,
        math.inf,
    ]
    assert rational.cover_time(gw.from_generator([[0, "2/7"], [3, 0]])) == F(7, 2)


def test_distribution_at_large_step_counts():
    distribution = rational.distribution_at([[0.75, 0.25], [0.5, 0.5]], {0: "1/3", 1: 2 / 3}, 1001)
    assert distribution[0] == F(2, 3) - F(1, 3) / 4**1001
    assert rational.distribution_at(nx.cycle_graph(3, nx.DiGraph), 0, 10**18)[1] == 1


@pytest.mark.parametrize("case", HARD_CHAINS, ids=lambda case: case["name"])
def test_hard_chains(case):
    G, expect = build_case_graph(case), case["expect"]
    totals = {u: sum(F(str(w)) for *_, w in G.edges(u, "weight")) for u in G}
    steps = [(u, v, F(str(w)) / totals[u]) for u, v, w in G.edges(data="weight")]

    def assert_matches(result, pairs):
        expected = {state: float(value) for state, value in pairs}
        rounded = {state: float(x) for state, x in result.items()}
        assert rounded == pytest.approx(expected, rel=1e-13, abs=1e-300)

    for name in ("hitting_times", "hitting_probabilities"):
        assert_matches(getattr(rational, name)(G, expect[name]["target"]), expect[name]["values"])
    if "stationary" in expect:
        assert_matches(distribution := rational.stationary_distribution(G), expect["stationary"])
        next_distribution = {state: distribution[state] * (not totals[state]) for state in G}
        for u, v, probability in steps:
            next_distribution[v] += distribution[u] * probability
        assert next_distribution == distribution and sum(distribution.values()) == 1
    if "cover_time" in expect:
        start, value = expect["cover_time"]["start"], expect["cover_time"]["value"]
        assert_matches({0: rational.cover_time(G, start)}, [(0, value)])
    absorption = rational.absorption_probabilities(G)
    assert set(absorption) == set(map(frozenset, expect["closed_classes"]))
    assert all(
        sum(probabilities[state] for probabilities in absorption.values()) == 1 for state in G
    )


def test_chutes_and_ladders(real_data):
    table = np.loadtxt(real_data / "chains" / "chutes_ladders.csv", delimiter=",")
    # Althoen, King and Schilling, Math. Gazette 77 (1993). The file has rounded the sixths.
    assert rational.hitting_times(np.round(table * 6) / 6, 100)[0] == F(
        225837582538403273407117496273279920181931269186581786048583,
        5757472998140039232950575874628786131130999406013041613400,
    )


@pytest.mark.parametrize(
    "chain",
    [
        [["9/10", " 1 / 10 "], [F(1, 3), 2 / 3]],
        [[Decimal("0.9"), 1 - 0.9], ["1/3", "2/3"]],
        np.array([["0.9", "1e-1"], ["1/3", "2/3"]]),
        np.array([[90, 10], [100 / 3, 200 / 3]]),
        sp.csr_array([[0.9, 0.1], [1 / 3, 2 / 3]]),
        pd.DataFrame([["1/10", 0.9], [F(2, 3), "1/3"]], columns=[1, 0]),
        {0: {0: 0.9, 1: 0.1}, 1: {0: "1/3", 1: "2/3"}},
        gw.Chain([["9/10", "1/10"], ["1/3", "2/3"]]),
        gw.from_matrix([[9, 1], [1, 2]], normalize=True),
        nx.DiGraph(
            [(0, 0, {"weight": "3/7"}), (0, 1, {"weight": F(1, 21)}), (1, 0), (1, 1, {"weight": 2})]
        ),
        nx.MultiGraph(
            [(0, 0, {"weight": np.float32(8.9)}), (0, 0, {"weight": 0.1}), (0, 1), (1, 1), (1, 1)]
        ),
    ],
)
def test_every_input_format_is_parsed_exactly(chain):
    distribution = rational.stationary_distribution(chain)
    assert distribution == {0: F(10, 13), 1: F(3, 13)} and set(
        map(type, distribution.values())
    ) == {F}


def test_small_fractions_are_recovered_from_floats():
    for q in range(2, 120):
        G = nx.DiGraph(("s", p, {"weight": p / q}) for p in range(1, q))
        distribution = rational.distribution_at(G, "s", 1)
        assert all(distribution[p] == F(2 * p, q * (q - 1)) for p in range(1, q))


def test_fractions_not_representable_as_floats_stay_exact():
    for tiny in (F(1, 3**40), F(1, 10**400)):
        assert rational.hitting_times([[1 - tiny, tiny], [0, 1]], 1)[0] == 1 / tiny
        G = nx.DiGraph([(0, 0), (0, 1, {"weight": str(tiny)})])
        assert rational.hitting_times(G, 1)[0] == 1 + 1 / tiny
    with pytest.raises(gw.InputError, match="rounded number"):
        rational.hitting_times(gw.Chain([[1 - F(1, 3**40), F(1, 3**40)], [0, 1]]), 1)


def test_weight_and_label_arguments_match_floating_point_api():
    G = nx.Graph([(0, 1, {"length": 3}), (1, 2, {"length": 4})], labels={"far": [2]})
    assert rational.hitting_times(G, "far", weight="length")[1] == F(5, 2)
    assert rational.hitting_times(G, 2, weight=lambda u, v, d: F(1, d["length"]))[1] == F(11, 3)
    assert rational.hitting_times(G, 2, weight=None)[1] == 3
    with pytest.raises(gw.InputError, match="the edges have 'length'"):
        rational.hitting_times(G, 2, weight="width")


@pytest.mark.parametrize("function", FUNCTIONS)
def test_chain_and_graph_give_equal_results(function):
    G = nx.MultiDiGraph([(0, 1), (0, 1), (1, 2), (2, 0), (2, 2)])
    G.add_weighted_edges_from([(1, 0, 0.3), (0, 2, 0)])
    assert function(gw.Chain(G)) == function(G)


@pytest.mark.parametrize(
    "invalid_weight", ["1/0", "1/2/3", "half", -1, math.nan, math.inf, "1e999999999", None]
)
def test_invalid_weight_error_names_edge(invalid_weight):
    with pytest.raises(gw.InputError, match=r"the edge \(0, 1\)"):
        rational.hitting_times(nx.DiGraph([(0, 1, {"weight": invalid_weight})]), 1)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda: rational.stationary_distribution(nx.empty_graph(2)), gw.ReducibleChainError),
        (
            lambda: rational.distribution_at(gw.from_generator([[0, 1], [1, 0]]), 0, 1),
            gw.InputError,
        ),
        (lambda: rational.distribution_at(CHAIN_A, {0: 0.5}, 1), gw.InputError),
        (lambda: rational.hitting_times([[0.5, 0.4], [0, 1]], 1), gw.InputError),
        (lambda: rational.hitting_times(nx.path_graph(2001), 0), gw.TooLargeError),
        (lambda: rational.distribution_at(CHAIN_A, 0, 10**6), gw.TooLargeError),
        (lambda: rational.cover_time(nx.path_graph(300)), gw.TooLargeError),
    ],
)
def test_invalid_calls_raise(call, error):
    with pytest.raises(error):
        call()
