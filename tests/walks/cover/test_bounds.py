import math

import networkx as nx
import pytest

import graphwalks as gw
from tests.walks.cover.graphs import compute_harmonic_number, make_random_chain


@pytest.mark.parametrize("max_all_pairs_states", [0, 1500])
@pytest.mark.parametrize("seed", range(12))
def test_bounds_contain_exact_value(seed, max_all_pairs_states, monkeypatch):
    monkeypatch.setattr("graphwalks.walks.cover.bounds._MAX_ALL_PAIRS_STATES", max_all_pairs_states)
    G = make_random_chain(3 + seed % 7, seed, directed=seed % 2 == 0)
    G.graph["continuous"] = seed % 3 == 0
    lower, upper = gw.cover_time_bounds(G)
    assert 0 < lower <= gw.exact_cover_time(G) <= upper < math.inf


def test_matthews_bounds_are_tight_on_a_clique():
    assert gw.cover_time_bounds(nx.complete_graph(30)) == pytest.approx(
        [29 * compute_harmonic_number(29)] * 2
    )


def test_bounds_on_a_long_cycle_are_within_a_small_factor():
    size = 20_000
    lower, upper = gw.cover_time_bounds(nx.cycle_graph(size))
    expected = size * (size - 1) / 2
    assert expected / 2.01 <= lower <= expected <= upper <= 4.01 * expected


def test_bounds_stay_tight_above_all_pairs_limit():
    G = nx.grid_2d_graph(30, 50)
    G.add_edge((0, 0), "leaf")
    lower, upper = gw.cover_time_bounds(G)
    assert lower <= gw.cover_time(G, rtol=0.05, rng=1).value <= upper <= 8 * lower


def test_named_bounds_match_closed_forms_on_complete_graph():
    bounds = gw.cover_time_bounds(nx.complete_graph(4))
    expected_lower = {"Kac": 3, "hitting time": 3, "Matthews": 5.5, "state count": 3}
    assert bounds.lower_bounds == pytest.approx(expected_lower)
    for method, expected in {"Matthews": 5.5, "spanning tree": 36, "4|V||E|": 96}.items():
        assert bounds.upper_bounds[method] == pytest.approx(expected)
    assert "4|V||E|" not in gw.cover_time_bounds(nx.les_miserables_graph()).upper_bounds
