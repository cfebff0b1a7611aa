"""Each method is selected for some input on which the preceding methods fail."""

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import graphwalks as gw
from benchmarks.network_workloads import extract_largest_component, generate_web_graph
from graphwalks.core.chain import get_snapshot
from graphwalks.solvers.linear import (
    AGGREGATION_COST,
    EliminationPlanner,
    TransientSystem,
    dispatch,
)
from graphwalks.solvers.linear.elimination import solver
from tests.solvers import families

GAUSS_SEIDEL, AGGREGATION = "solve_stationary_by_gauss_seidel", "solve_stationary_by_aggregation"


@pytest.fixture
def attempted_methods(monkeypatch):
    """Record the names of the methods that are attempted."""
    names, methods = [], dispatch._iter_methods

    def record_methods(*arguments):
        for method in methods(*arguments):
            is_fallback = method == dispatch.MAX_WORK
            names.append(
                getattr(
                    method, "__name__", "fallback elimination" if is_fallback else "elimination"
                )
            )
            yield method

    monkeypatch.setattr(dispatch, "_iter_methods", record_methods)
    return names


@pytest.mark.parametrize(
    ("build_chain", "methods"),
    [
        (lambda rng: families.build_expander(5000, rng), [GAUSS_SEIDEL]),
        (lambda rng: families.build_queueing_ring(3, 80, rng), [GAUSS_SEIDEL, "elimination"]),
        (lambda rng: families.build_near_permutation(8000, rng, 1e-6), [GAUSS_SEIDEL, AGGREGATION]),
    ],
)
def test_dispatch_stops_at_first_successful_method(attempted_methods, build_chain, methods):
    P, pi = build_chain(np.random.default_rng(0))
    assert_allclose(list(gw.stationary_distribution(P).values()), pi, rtol=1e-9)
    assert attempted_methods == methods


def test_nearly_decoupled_chain_falls_back_to_elimination(attempted_methods):
    """Two expanders are joined by a path of 20 edges whose stationary mass falls to 1e-400."""
    rng, size = np.random.default_rng(0), 2000
    (A, first), (B, second) = families.build_expander(size, rng), families.build_expander(size, rng)
    path = np.concatenate([[0], 2 * size + np.arange(19), [size]])
    forward_rates = np.where(np.arange(20) < 10, 1e-40, 1)
    endpoints = np.append(path[:-1], path[1:]), np.append(path[1:], path[:-1])
    path_rates = sp.csr_array((np.append(forward_rates, forward_rates[::-1]), endpoints))
    Q = sp.block_diag([A, B, np.zeros((19, 19))]) + path_rates
    chain = gw.Chain.from_generator(Q - sp.diags_array(Q.diagonal()))
    pi = np.append(first / first[0], second / second[0])
    actual = list(gw.stationary_distribution(chain).values())
    assert_allclose(actual[: 2 * size], pi / pi.sum(), rtol=1e-9)
    assert attempted_methods[-2:] == [AGGREGATION, "fallback elimination"]


def test_web_graph_converges_by_gauss_seidel(attempted_methods):
    """The two runs agree many sweeps before the change per sweep is as small."""
    graph = extract_largest_component(generate_web_graph(20_000, 7))
    chain = gw.Chain(graph, normalize=True)
    pi = np.array(list(gw.stationary_distribution(chain).values()))
    assert_allclose(pi @ chain.matrix, pi, rtol=1e-9)
    assert attempted_methods == [GAUSS_SEIDEL]


@pytest.mark.parametrize("build_chain", [families.build_expander, families.build_metastable_chain])
def test_expected_visits_need_no_krylov_iteration(monkeypatch, build_chain):
    """The visits between returns to a state are proportional to the stationary distribution."""
    monkeypatch.delattr(dispatch, "KrylovSolver")
    P, pi = build_chain(20_000, np.random.default_rng(0))
    system = TransientSystem(get_snapshot(P).rates, np.arange(len(pi)) != 7)
    visits = system.solve_transposed(P[[7]].toarray()[0])
    assert_allclose(np.delete(visits, 7), np.delete(pi, 7) / pi[7], rtol=1e-9)
    assert not system.is_factorized


@pytest.mark.parametrize("noise", [1e-3, 1e-6])
def test_anisotropic_torus_needs_no_elimination(noise):
    P = families.build_anisotropic_torus(28, np.random.default_rng(0), noise)
    system = TransientSystem(get_snapshot(P).rates, np.arange(P.shape[0]) > 0)
    times = system.solve(np.ones(P.shape[0]))
    assert not system.is_factorized
    assert 1 + (P @ times)[0] == pytest.approx(1 / gw.stationary_distribution(P)[0], rel=1e-9)


def test_road_network_with_long_range_edges_uses_elimination(attempted_methods):
    rng = np.random.default_rng(0)
    P, pi = families.build_circulation_chain(
        np.hstack([families.build_road_edges(200, rng), rng.integers(200**2, size=(2, 300))]), rng
    )
    assert_allclose(list(gw.stationary_distribution(P).values()), pi, rtol=1e-9)
    assert attempted_methods == [GAUSS_SEIDEL, "elimination"]


@pytest.mark.parametrize(
    ("solve_count", "column_count", "expected"), [(1, 1, False), (50, 1, True), (1, 150, True)]
)
def test_many_right_hand_sides_select_elimination(solve_count, column_count, expected):
    P, pi = families.build_circulation_chain(
        families.build_lattice_edges(10, 10, 10, 10), np.random.default_rng(0)
    )
    system = TransientSystem(get_snapshot(P).rates, np.arange(10**4) > 0, solve_count=solve_count)
    times = system.solve(np.ones((10**4, column_count)))
    assert 1 + (P @ times)[0] == pytest.approx(1 / pi[0], rel=1e-9)
    assert system.is_factorized == expected


def test_rejected_ordering_is_not_repeated(monkeypatch):
    limits, plan_fronts = [], solver.plan_fronts
    monkeypatch.setattr(
        solver, "plan_fronts", lambda *args: limits.append(args[-1]) or plan_fronts(*args)
    )
    P, _ = families.build_expander(3000, np.random.default_rng(0))
    planner = EliminationPlanner(get_snapshot(P).rates, np.ones(3000))
    for max_multiplications in (1e6, 1e6, 1e5):
        with pytest.raises(gw.TooLargeError):
            planner.require_elimination(max_multiplications)
    assert planner.require_elimination(1e12) is planner.require_elimination(1e11)
    with pytest.raises(gw.TooLargeError):
        planner.require_elimination(1e6)
    assert limits == [1e6, 1e12]


def test_kemeny_constant_and_mean_hitting_times_share_factors(monkeypatch):
    sizes, plan_fronts = [], solver.plan_fronts
    monkeypatch.setattr(
        solver, "plan_fronts", lambda *args: sizes.append(args[0].size) or plan_fronts(*args)
    )
    chain = gw.Chain(nx.cycle_graph(1000))
    assert gw.kemeny_constant(chain) == pytest.approx((1000**2 - 1) / 6, rel=1e-9)
    assert gw.mean_hitting_times(chain)[7] == pytest.approx((1000**2 - 1) / 6, rel=1e-9)
    assert sizes == [999]


def test_low_mean_degree_does_not_imply_cheap_elimination():
    rng = np.random.default_rng(0)
    for edges, is_cheap in [
        (families.build_road_edges(200, rng), True),
        (families.build_random_graph_edges(60_000, rng, 0.55), False),
    ]:
        W = sp.csr_array((np.ones(edges.shape[1]), edges), shape=(edges.max() + 1,) * 2)
        arcs = get_snapshot(gw.Chain(W + W.T, normalize=True)).rates
        system = TransientSystem(arcs, np.arange(arcs.size) > 0)
        assert system.can_eliminate(AGGREGATION_COST.estimate(arcs), inverts=False) == is_cheap
