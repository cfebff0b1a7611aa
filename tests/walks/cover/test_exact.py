import json
import math
from pathlib import Path

import networkx as nx
import pytest

import graphwalks as gw
from tests.walks.cover.graphs import compute_harmonic_number

CASES = json.loads((Path(__file__).parents[2] / "cases" / "hard_chains.json").read_text())


@pytest.mark.parametrize(
    ("G", "start", "expected"),
    [
        (nx.cycle_graph(5), None, 10),
        (nx.cycle_graph(130), None, 130 * 129 / 2),
        (nx.complete_graph(4), None, 5.5),
        (nx.complete_graph(16), None, 15 * compute_harmonic_number(15)),
        (nx.star_graph(9), 0, 18 * compute_harmonic_number(9) - 1),
        (nx.path_graph(151), None, 150**2 + 75**2),
        (nx.cycle_graph(500, nx.DiGraph), 7, 499),
        (nx.empty_graph(1), None, 0),
        *[(nx.path_graph(4), s, value) for s, value in enumerate([9, 11, 11, 9])],
    ],
)
def test_closed_forms(G, start, expected):
    assert gw.exact_cover_time(G, start) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    "case", [case for case in CASES if "cover_time" in case["expect"]], ids=lambda c: c["name"]
)
def test_hard_chains(case):
    G = nx.DiGraph()
    G.add_weighted_edges_from(case["edges"])
    expected = case["expect"]["cover_time"]
    assert gw.exact_cover_time(G, expected["start"]) == pytest.approx(expected["value"], rel=1e-9)
    lower, upper = gw.cover_time_bounds(G)
    assert lower <= gw.exact_cover_time(G) <= upper


def test_rates_scale_time():
    G = nx.cycle_graph(6)
    G.graph["continuous"] = True
    nx.set_edge_attributes(G, 2.5, "weight")
    assert gw.exact_cover_time(G) == pytest.approx(15 / 5, rel=1e-12)


@pytest.mark.parametrize("G", [nx.complete_graph(40), nx.grid_2d_graph(9, 9), nx.path_graph(9000)])
def test_too_many_visited_sets_raises(G):
    with pytest.raises(gw.TooLargeError, match="cover_time_bounds"):
        gw.exact_cover_time(G)


def test_disconnected_graph_has_infinite_cover_time():
    assert gw.cover_time_bounds(nx.empty_graph(2)) == (math.inf, math.inf)
    assert gw.exact_cover_time(nx.empty_graph(2), 0) == math.inf
