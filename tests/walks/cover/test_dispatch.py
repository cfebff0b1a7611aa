"""The default path of `cover_time`: reductions, fallbacks and the worst start."""

from unittest.mock import Mock

import networkx as nx
import pytest

import graphwalks as gw
from graphwalks.walks.cover import dispatch
from tests.walks.cover.graphs import compute_harmonic_number, make_weighted_star_case


def assert_within_error(estimate, expected):
    assert abs(estimate.value - expected) <= 4 * estimate.standard_error + 1e-9 * expected
    assert estimate.confidence_interval().high <= 1.01 * estimate.value


def test_directed_cycle_is_exact_from_worst_start():
    result = gw.cover_time(nx.cycle_graph(2000, nx.DiGraph), rng=1)
    assert result.value == pytest.approx(1999, rel=1e-12) and result.standard_error == 0
    assert len(result.tied) == 2000


def test_worst_start_of_directed_cycle_follows_shortest_holding_time():
    G = nx.DiGraph(continuous=True)
    G.add_weighted_edges_from((k, (k + 1) % 50, 4 if k == 17 else 0.5) for k in range(50))
    result = gw.cover_time(G, rng=1)
    assert (result.start, result.value, result.standard_error) == (18, pytest.approx(98), 0)


def test_last_seen_excludes_states_that_cannot_be_last():
    G = nx.DiGraph(nx.complete_graph(100))
    for i in range(100):
        nx.add_path(G, [i, (i, 1), (i, 2), (i, 3), i], weight=0.1)
    last_seen = gw.cover_time(G, rng=1).last_seen
    assert sum(last_seen[i, 3] for i in range(100)) > 0.97


@pytest.mark.parametrize(
    ("leaf_count", "probability", "trap_time", "is_loop"),
    [
        (150, 1e-6, 3e5, True),
        (150, 1e-12, 3e11, True),
        (150, 1e-6, 1e8, False),
        (1000, 1e-9, 1e9, False),
    ],
)
def test_non_target_trap_adds_its_mean_time(leaf_count, probability, trap_time, is_loop):
    G = nx.DiGraph(nx.star_graph(["hub", *range(leaf_count)]))
    G.add_weighted_edges_from([("hub", "trap", leaf_count * probability), ("trap", "hub", 1)])
    if is_loop:
        G.add_edge("trap", "trap", weight=trap_time - 1)
    else:
        nx.add_cycle(G, ["trap", "other"], weight=(trap_time - 1) / 2)
    # Each draw of a leaf takes two steps, and is preceded by `probability` visits to the trap.
    draw_count = leaf_count * compute_harmonic_number(leaf_count)
    result = gw.cover_time(G, "hub", targets=range(leaf_count), rng=1)
    assert_within_error(result, draw_count * (2 + probability * (trap_time + 1)) - 1)
    assert result.steps < 1e8


def test_target_subset_control_matches_closed_form(monkeypatch):
    G, start, expected = make_weighted_star_case(3000, 1)
    sample_targets = Mock(wraps=dispatch.sample_late_targets)
    monkeypatch.setattr(dispatch, "sample_late_targets", sample_targets)
    monkeypatch.setattr("graphwalks.walks.cover.costs._SETUP_STEPS", 0)
    monkeypatch.setattr("graphwalks.walks.cover.costs._DENSE_STEPS_PER_ENTRY", 0)
    result = gw.cover_time(G, start, rtol=0.004, rng=1)
    assert_within_error(result, expected)
    sample_targets.assert_called_once()


def test_worst_start_of_long_cycle_meets_rtol():
    result = gw.cover_time(nx.cycle_graph(500), rng=1)
    assert_within_error(result, 500 * 499 / 2)
