"""Linear solvers on families of large chains, and beyond the floating-point range."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import graphwalks as gw
from graphwalks.core.chain import get_snapshot
from graphwalks.core.csr import Arcs
from graphwalks.solvers.linear.elimination import solver as elimination
from graphwalks.solvers.linear.gauss_seidel import solve_stationary_by_gauss_seidel
from graphwalks.solvers.linear.multilevel import solver as multilevel
from graphwalks.solvers.linear.multilevel.solver import solve_stationary_by_aggregation
from graphwalks.solvers.linear.system import TransientSystem, solve_stationary
from tests.solvers import families

make_rng = partial(np.random.default_rng, 0)
CHAIN_FAMILIES = {
    "expander": lambda rng: families.build_expander(10_000, rng),
    "metastable": lambda rng: families.build_metastable_chain(20_000, rng),
    "ring of 3": lambda rng: families.build_queueing_ring(3, 120, rng),
    "ring of 5": lambda rng: families.build_queueing_ring(5, 20, rng),
    "line": lambda rng: families.build_drifting_line(20_000, 100),
    "near permutation": lambda rng: families.build_near_permutation(20_000, rng, 1e-5),
    "near permutation, noise 1e-11": lambda rng: families.build_near_permutation(8000, rng, 1e-11),
    "tree": lambda rng: families.build_circulation_chain(
        families.build_random_tree_edges(10_000, rng), rng, 8
    ),
    "road": lambda rng: families.build_circulation_chain(
        families.build_road_edges(80, rng), rng, 3
    ),
    "cube": lambda rng: families.build_circulation_chain(
        families.build_lattice_edges(16, 16, 16), rng, 10
    ),
    "power law": lambda rng: families.build_circulation_chain(
        families.build_power_law_edges(6000, rng), rng, 4
    ),
    "wide weights": lambda rng: families.build_circulation_chain(
        families.build_random_graph_edges(4000, rng), rng, 20
    ),
    "long tail": lambda rng: families.build_circulation_chain(
        families.join_edge_lists(
            families.build_random_graph_edges(4000, rng), families.build_lattice_edges(4000)
        ),
        rng,
    ),
}


def assert_proportional(actual, expected):
    assert_allclose(actual / actual.sum(), expected, rtol=1e-9, atol=1e-309)


@pytest.mark.parametrize("family", CHAIN_FAMILIES)
def test_stationary_vector_and_kac_formula(family):
    P, pi = CHAIN_FAMILIES[family](np.random.default_rng(0))
    chain = gw.Chain(P)
    assert_proportional(solve_stationary(get_snapshot(chain).rates), pi)
    for state in (int(pi.argmin()), int(pi.argmax())):
        times = np.array(list(gw.hitting_times(chain, state).values()))
        assert 1 + (P @ times)[state] == pytest.approx(1 / pi[state], rel=1e-9)


@pytest.mark.parametrize("family", CHAIN_FAMILIES)
def test_aggregation_solves_every_family(family):
    P, pi = CHAIN_FAMILIES[family](np.random.default_rng(1))
    assert_proportional(solve_stationary_by_aggregation(get_snapshot(P).rates), pi)


@pytest.mark.parametrize("family", ["expander", "ring of 5", "power law", "long tail"])
def test_visits_between_returns_match_stationary_ratios(family):
    P, pi = CHAIN_FAMILIES[family](np.random.default_rng(2))
    system = TransientSystem(get_snapshot(P).rates, np.arange(len(pi)) > 0)
    assert_allclose(system.solve_transposed(P[[0]].toarray()[0])[1:], pi[1:] / pi[0], rtol=1e-9)


def test_gauss_seidel_raises_on_metastable_chain():
    with pytest.raises(gw.ConvergenceError):
        solve_stationary_by_gauss_seidel(
            get_snapshot(gw.Chain(families.build_metastable_chain(4000, make_rng())[0])).rates
        )


def test_convergence_error_when_all_methods_fail(monkeypatch):
    monkeypatch.setattr(multilevel, "MAX_CYCLES_PER_DIGIT", 0)
    monkeypatch.setattr(elimination, "MAX_BYTES", 1)
    with pytest.raises(gw.ConvergenceError, match="no method reached the tolerance") as caught:
        gw.stationary_distribution(families.build_queueing_ring(4, 20, make_rng())[0])
    assert caught.value.residual > 1e-9


def test_fill_above_memory_limit_raises(monkeypatch):
    monkeypatch.setattr(elimination, "MAX_BYTES", 1e5)
    with pytest.raises(gw.TooLargeError, match="hitting_times"):
        gw.kemeny_constant(families.build_expander(2000, make_rng())[0])


@pytest.mark.parametrize(
    ("loads", "customer_count"),
    [([1e-9], 500), ([1e-3, 1e-5], 150), ([1e5, 1e-5], 150), ([1e-9, 1e-20, 0.1], 30)],
)
@pytest.mark.parametrize("method", [solve_stationary, elimination.solve_stationary_by_elimination])
def test_stationary_distribution_beyond_float_range(method, loads, customer_count):
    Q, log_pi = families.build_cyclic_queues(loads, customer_count)
    assert log_pi.min() < -1000
    assert_proportional(method(Arcs.from_sparse(Q)), np.exp(log_pi))


def build_double_well(sides, barrier):
    """Build rates and ``pi`` for a double-well potential on a lattice with a directed 4-cycle."""
    coordinate = np.indices(sides)[0].ravel() / (sides[0] - 1)
    potential = barrier * (1 - abs(2 * coordinate - 1)) + coordinate
    tails, heads = np.hstack(
        [families.build_lattice_edges(*sides), families.build_lattice_edges(*sides)[::-1]]
    )
    rates = 10 ** np.minimum(potential[tails] - potential[heads], 0)
    square = np.array([0, 1, sides[-1] + 1, sides[-1]])
    endpoints = np.append(tails, square), np.append(heads, np.roll(square, 1))
    pi = 10**-potential
    return Arcs.from_sparse(sp.csr_array((np.append(rates, np.ones(4)), endpoints))), pi / pi.sum()


@pytest.mark.parametrize("barrier", [100, 330, 400, 900])
def test_double_well_stationary_distribution(barrier):
    rates, pi = build_double_well((41, 6, 6), barrier)
    assert_proportional(solve_stationary(rates), pi)


@pytest.mark.parametrize("barrier", [100, 330])
def test_aggregation_solves_double_well_within_flow_range(barrier):
    rates, pi = build_double_well((41, 6, 6), barrier)
    assert_proportional(solve_stationary_by_aggregation(rates), pi)


@pytest.mark.parametrize("barrier", [400, 900])
def test_aggregation_raises_on_double_well_beyond_flow_range(barrier):
    """Flows are reliable from 1e200 down to 1e-160, a range of 360 decades."""
    rates, _ = build_double_well((41, 6, 6), barrier)
    with pytest.raises(gw.ConvergenceError):
        solve_stationary_by_aggregation(rates)


def test_exit_probabilities_with_exit_time_of_1e950():
    """The drift is away from both endpoints, with barriers of 9 ** 1000 and 9 ** 1001."""
    states = np.arange(1, 2001)
    forward_rates = np.where(states < 1000, 9.0, np.where(states > 1000, 1 / 9, 1.0))
    endpoints = np.tile(states, 2), np.append(states + 1, states - 1)
    chain = gw.Chain(
        sp.csr_array((np.append(forward_rates, np.ones(2000)), endpoints), (2002, 2002)),
        normalize=True,
    )
    assert gw.hitting_probabilities(chain, 0)[1000] == pytest.approx(0.9, rel=1e-9)
    assert gw.limiting_distribution(chain, 1000)[2001] == pytest.approx(0.1, rel=1e-9)
    with pytest.raises(gw.ConvergenceError, match="beyond floating point"):
        gw.hitting_times(chain, [0, 2001])


@pytest.mark.parametrize("hub_count", [0, 3])
def test_mixed_class_sizes_match_dense_inverse(hub_count):
    rng = np.random.default_rng(hub_count)
    sizes = rng.permutation([1] * 100 + [2, 3, 7, 40] * 5 + [650, 700])
    size = sizes.sum() + 1
    blocks = [np.roll(np.eye(n), 1, 1) + (rng.random((n, n)) < 2 / n) for n in sizes]
    for block in blocks:
        block[:hub_count], block[:, :hub_count] = 1, 1
    W = sp.block_diag([*blocks, sp.coo_array((1, 1))]).toarray() + np.triu(
        rng.random((size, size)) < 5e-4
    )
    W[sizes.cumsum() - 1, -1] = 1
    W *= rng.random(W.shape) * (1 - np.eye(size))
    order = np.append(rng.permutation(size - 1), size - 1)
    W = W[order][:, order]
    inverse = np.linalg.inv((np.diag(W.sum(axis=1)) - W)[:-1, :-1])
    system, b = TransientSystem(Arcs.from_dense(W), order < size - 1), rng.random(size)
    for _ in range(17):  # Later solves switch from iteration to elimination.
        assert_allclose(system.solve(b)[:-1], inverse @ b[:-1], rtol=1e-9)
        assert_allclose(system.solve_transposed(b)[:-1], b[:-1] @ inverse, rtol=1e-9)
    assert_allclose(system.compute_inverse_diagonal()[:-1], inverse.diagonal(), rtol=1e-9)


def test_dense_chain_larger_than_one_panel():
    flows = np.random.default_rng(0).random((600, 600)) ** 20
    flows = flows + flows.T + np.roll(np.eye(600), 1, 1)
    assert_proportional(
        solve_stationary(get_snapshot(gw.Chain(flows, normalize=True)).rates),
        flows.sum(axis=1) / flows.sum(),
    )


def test_transient_system_is_thread_safe():
    P = families.build_queueing_ring(4, 25, make_rng())[0]
    system = TransientSystem(get_snapshot(P).rates, np.arange(P.shape[0]) > 0)
    with ThreadPoolExecutor(4) as pool:
        solutions = list(pool.map(system.solve, np.ones((4, P.shape[0]))))
    for times in solutions:
        assert_allclose(times[1:], 1 + (P @ times)[1:], rtol=1e-9)


def test_large_undirected_hitting_times_satisfy_kac_formula():
    rng = np.random.default_rng(0)
    edges = families.build_power_law_edges(8000, rng)
    W = sp.csr_array((10 ** rng.uniform(-6, 0, edges.shape[1]), edges), shape=(8000, 8000))
    chain, strengths = gw.Chain(W + W.T, normalize=True), (W + W.T).sum(axis=1)
    times = np.array(list(gw.hitting_times(chain, 7999).values()))
    return_time = 1 + (chain.matrix @ times)[7999]
    assert return_time == pytest.approx(strengths.sum() / strengths[7999], rel=1e-9)


def test_overflowing_row_sum_raises():
    Q = np.array([[0, 1.5e308, 1.5e308], [0, 0, 1], [1, 0, 0]])
    with pytest.raises(gw.InputError, match="scale them down"):
        solve_stationary(Arcs.from_dense(Q))
