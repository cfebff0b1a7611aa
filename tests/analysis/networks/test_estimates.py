import networkx as nx
import numpy as np
import pytest

import graphwalks as gw
from graphwalks.analysis.commute import compute_mean_hitting_times_at
from graphwalks.analysis.networks.estimates import estimate_stationary_hitting_times
from graphwalks.core.chain import get_snapshot
from graphwalks.solvers.linear import EliminationPlanner, TransientSystem
from graphwalks.solvers.network import random_currents
from tests.agreement import SIGNIFICANCE_LEVEL, assert_coverage
from tests.analysis.networks import oracles

FUNCTION_NAMES = ["edge_resistances", "mean_hitting_times", "random_walk_betweenness"]


@pytest.fixture
def force_sampling(monkeypatch):
    """Make the cost model reject elimination, as it does for a large well-connected graph."""
    monkeypatch.setattr(TransientSystem, "can_eliminate", lambda *_: False)
    monkeypatch.setattr(EliminationPlanner, "find_cheaper_elimination", lambda *_, **__: None)


@pytest.mark.usefixtures("force_sampling")
@pytest.mark.parametrize(
    ("name", "directed"),
    [*((name, False) for name in FUNCTION_NAMES), ("mean_hitting_times", True)],
)
def test_confidence_intervals_have_nominal_coverage(name, directed):
    G = gw.Chain(oracles.sample_stiff_graph(3, 25, 2, directed, loops=False))
    expected = getattr(gw, name)(G)
    runs = [getattr(gw, f"estimate_{name}")(G, trials=20, rng=seed) for seed in range(200)]
    for key in [key for key in expected if expected[key]][::4]:
        assert_coverage([run[key] for run in runs], expected[key])


@pytest.mark.usefixtures("force_sampling")
@pytest.mark.parametrize("name", FUNCTION_NAMES)
def test_estimates_are_accurate_on_well_connected_graph(name):
    G = gw.Chain(nx.barabasi_albert_graph(700, 4, seed=0))
    expected, actual = getattr(gw, name)(G), getattr(gw, f"estimate_{name}")(G, rng=0)
    assert actual.keys() == expected.keys()
    for key, estimate in actual.items():
        low, high = estimate.confidence_interval(1 - SIGNIFICANCE_LEVEL / len(expected))
        assert low <= expected[key] <= high
    errors = [actual[key].value / expected[key] - 1 for key in expected if expected[key]]
    assert np.std(errors) < (0.25 if name == "random_walk_betweenness" else 0.05)


@pytest.mark.usefixtures("force_sampling")
def test_estimates_are_exact_for_bridges_loops_and_leaves():
    G = nx.Graph([(0, 1, {"weight": 4}), (2, 3), (3, 4), (4, 4)])
    actual = gw.estimate_edge_resistances(G, rng=0)
    assert [estimate.value for estimate in actual.values()] == pytest.approx(
        [0.25, 1, 1, 0], rel=1e-9
    )
    leaf = gw.estimate_random_walk_betweenness(nx.star_graph(5), rng=0)[1]
    assert leaf.confidence_interval() == (0, 0)


@pytest.mark.usefixtures("force_sampling")
def test_dominant_solver_error_raises():
    G = nx.barbell_graph(5, 0)
    G[4][5]["weight"] = 1e-40
    with pytest.raises(gw.ConvergenceError, match="differ so widely"):
        gw.estimate_edge_resistances(G, rng=0)


def test_estimates_are_exact_where_factorization_is_cheap():
    size = 3000
    G = gw.Chain(nx.cycle_graph(size))
    for estimates, expected in [
        (gw.estimate_edge_resistances(G, rng=0), (size - 1) / size),
        (gw.estimate_mean_hitting_times(G, rng=0), (size**2 - 1) / 6),
    ]:
        assert len(estimates) == size
        for estimate in estimates.values():
            low, high = estimate.confidence_interval()
            assert estimate.trials == 0 and low < expected < high < low * (1 + 3e-9)


@pytest.mark.usefixtures("force_sampling")
@pytest.mark.parametrize("directed", [False, True])
def test_kemeny_interval_has_nominal_coverage(directed):
    G = gw.Chain(oracles.sample_stiff_graph(3, 25, 1, directed, loops=False))
    rng = np.random.default_rng(0)
    runs = [estimate_stationary_hitting_times(get_snapshot(G), 20, rng) for _ in range(200)]
    eigenvalues = np.linalg.eigvals(G.matrix.toarray())
    expected = (1 / (1 - np.delete(eigenvalues, eigenvalues.real.argmax()))).sum().real
    assert_coverage([run.kemeny for run in runs], expected)


@pytest.mark.usefixtures("force_sampling")
def test_probes_detect_solver_error_at_weak_bridge(monkeypatch):
    """At this tolerance the iteration stops before it resolves the voltage across the bridge."""
    monkeypatch.setattr(random_currents, "_INITIAL_REDUCTION", 0.1)
    G = nx.disjoint_union(*(nx.random_regular_graph(6, 700, seed) for seed in range(2)))
    G.add_edge(0, 700, weight=1e-3)
    estimate = gw.estimate_edge_resistances(G, trials=200, rng=0)[0, 700]
    low, high = estimate.confidence_interval(1 - SIGNIFICANCE_LEVEL)
    assert low < 1000 < high and estimate.slack < estimate.standard_error / 2


def test_mean_hitting_times_at_selected_states():
    G = gw.Chain(oracles.sample_stiff_graph(3, 25, 1, True, loops=False))
    pi, indices = np.array(list(gw.stationary_distribution(G).values())), np.arange(25)[::-1]
    expected = pi @ gw.hitting_time_matrix(G).matrix[:, indices]
    assert compute_mean_hitting_times_at(get_snapshot(G), indices) == pytest.approx(expected, 1e-9)
