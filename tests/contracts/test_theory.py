"""Worked textbook values and common mistakes, checked through the general functions."""

import math
import re
from fractions import Fraction as F
from operator import attrgetter
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

import graphwalks as gw
from tests.agreement import approx_exact, assert_covers

A = gw.from_matrix([[0, 9 / 10, 1 / 10], [3 / 10, 1 / 10, 3 / 5], [1 / 2, 1 / 2, 0]])


def test_three_state_chain():
    stationary = [F(30, 109), F(95, 218), F(63, 218)]
    assert list(gw.stationary_distribution(A).values()) == approx_exact(stationary)
    assert list(gw.return_times(A).values()) == approx_exact([1 / p for p in stationary])
    assert not gw.is_reversible(A)
    assert list(gw.hitting_times(A, 0).values()) == approx_exact([0, F(8, 3), F(7, 3)])
    assert list(gw.distance_to_stationarity(A, 2)) == approx_exact(
        [F(79, 109), F(253, 545), F(806, 2725)]
    )
    assert gw.mixing_time(A, 1 / 100) == 8


@pytest.mark.parametrize(("power", "minima_sum"), [(1, F(1, 10)), (2, F(19, 50))])
def test_column_minima_bound_the_distance(power, minima_sum):
    rows = [list(gw.distribution_at(A, state, power).values()) for state in A]
    assert np.min(rows, axis=0).sum() == approx_exact(minima_sum)
    for t, distance in enumerate(gw.distance_to_stationarity(A, 12)):
        assert distance <= (1 - minima_sum) ** (t // power)


def test_boosting_bound_rounds_up_to_complete_blocks():
    G = gw.from_rule(0, lambda x: {2 * x % 8: 1, (2 * x + 1) % 8: 1})
    assert gw.mixing_time(G, 1 / 100) == 3
    underestimate = math.ceil(3 * math.log(1 / 4) / math.log(2 / 100))
    assert underestimate < gw.mixing_time(G, 1 / 4) == 3 <= gw.mixing_time_bounds(G, 1 / 4).upper


def test_holding_times_reweight_the_jump_chain():
    G = gw.from_jump_chain(A, {0: 1, 1: 2, 2: 3})
    assert list(gw.stationary_distribution(G).values()) == approx_exact(
        [F(n, 257) for n in (120, 95, 42)]
    )


def test_two_states_in_continuous_time():
    return_probability = gw.distribution_at(gw.from_generator([[-1, 1], [3, -3]]), 0, 1)[0]
    assert return_probability == approx_exact(3 / 4 + math.exp(-4) / 4)
    assert return_probability == pytest.approx(0.754579, abs=5e-7)


def test_hitting_times_on_a_path():
    assert gw.hitting_times(nx.path_graph(4), 3) == approx_exact({0: 9, 1: 8, 2: 5, 3: 0})


@pytest.mark.parametrize(
    ("G", "times"),
    [
        (nx.path_graph(4), [9, 11, 11, 9]),
        (nx.cycle_graph(5), [10] * 5),
        (nx.complete_graph(4), [F(11, 2)] * 4),
    ],
)
def test_cover_times(G, times):
    assert [gw.exact_cover_time(G, start) for start in G] == approx_exact(times)
    assert gw.exact_cover_time(G) == approx_exact(max(times))
    assert_covers(gw.cover_time(G, rng=0), max(times))


def test_unweighted_edge_hitting_bound_fails_with_weights():
    G = nx.Graph([(0, 1, {"weight": 100}), (1, 2, {"weight": 1})])
    assert gw.hitting_times(G, 2)[1] == approx_exact(201)
    assert gw.hitting_times(G, 2, weight=None)[1] == approx_exact(2 * 2 - 1)
    assert gw.cover_time_bounds(G).upper >= 202


def test_a_loop_counts_once():
    assert gw.stationary_distribution(nx.Graph([(0, 1), (0, 0)])) == approx_exact(
        {0: F(2, 3), 1: F(1, 3)}
    )


def test_names_in_topics_page_exist():
    page = (Path(__file__).resolve().parents[2] / "docs" / "topics.md").read_text(encoding="utf-8")
    names = re.findall(r"`([\w.]*\w)`", page)
    assert len(names) > 100
    assert all(callable(attrgetter(name)(gw)) for name in names)
