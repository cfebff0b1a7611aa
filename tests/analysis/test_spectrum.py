import math

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp

import graphwalks as gw
from graphwalks.analysis.spectrum import leading_eigenvalues
from tests.analysis import exact
from tests.analysis.exact import expect_close
from tests.solvers import families


def build_product_chain(first, second):
    """Build the Kronecker product chain, whose eigenvalues are the products of the factors'."""
    return gw.Chain(sp.kron(gw.Chain(first).matrix, gw.Chain(second).matrix))


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_small_gaps_match_high_precision(seed, continuous):
    weights = exact.sample_stiff_weights(seed, decades=20, symmetric=seed % 2)
    chain = exact.build_chain(weights, continuous)
    assert gw.spectral_gap(chain) == expect_close(exact.compute_gap(weights, continuous))


@pytest.mark.parametrize("size", [5, 101, 501, 3001])
def test_odd_cycle_absolute_gap_is_set_by_negative_eigenvalue(size):
    G = nx.cycle_graph(size)
    assert gw.spectral_gap(G) == expect_close(2 * math.sin(math.pi / size / 2) ** 2)
    assert gw.spectral_gap(G, absolute=False) == expect_close(2 * math.sin(math.pi / size) ** 2)


@pytest.mark.parametrize(("size", "up"), [(50, 0.1), (900, 0.05), (600, 0.45), (20_000, 0.45)])
def test_gap_of_nonnormal_birth_death_chains(size, up):
    expected = (0.45**0.5 - up**0.5) ** 2 + 4 * (0.45 * up) ** 0.5 * math.sin(
        math.pi / size / 2
    ) ** 2
    assert gw.spectral_gap(exact.build_birth_death_chain(size, up, 0.45)) == expect_close(expected)
    assert gw.relaxation_time(exact.build_birth_death_chain(size, up, 0.45, True)) == expect_close(
        1 / expected
    )


def test_large_graphs_with_few_distinct_eigenvalues():
    assert gw.spectral_gap(exact.build_lazy_hypercube(13)) == expect_close(1 / 13)
    assert gw.spectral_gap(nx.star_graph(500), absolute=False) == expect_close(1)
    assert gw.spectral_gap(np.full((500, 500), 1 / 500)) == expect_close(1)


@pytest.mark.parametrize("flip", [1e-7, 1e-25])
def test_tiny_gap_from_eigenvalue_near_plus_or_minus_one(flip):
    for slow in ([[1, flip], [flip, 1]], [[flip, 1], [1, flip]]):
        chain = build_product_chain(exact.build_lazy_hypercube(9), gw.Chain(slow, normalize=True))
        assert gw.spectral_gap(chain) == expect_close(2 * flip / (1 + flip))


def test_large_nonreversible_chain():
    rotation = 0.5 * np.eye(9) + 0.5 * np.roll(np.eye(9), 1, axis=1)
    chain = build_product_chain(exact.build_lazy_hypercube(8), rotation)
    assert gw.spectral_gap(chain) == expect_close(1 - math.cos(math.pi / 9))
    assert gw.spectral_gap(chain, absolute=False) == expect_close(math.sin(math.pi / 9) ** 2)
    root = (1 + np.exp(2j * math.pi / 9)) / 2
    assert leading_eigenvalues(chain, 3) == pytest.approx([1, root, root.conjugate()], abs=1e-6)


def test_success_run_chain_has_unit_gap():
    G = gw.from_rule(0, lambda k: {0: 2, min(k + 1, 100): 1})
    assert gw.spectral_gap(G) == 1
    assert leading_eigenvalues(gw.Chain(G), 5)[1:] == pytest.approx(0, abs=1e-6)


def test_ill_conditioned_gap_raises():
    success_run = gw.from_rule(0, lambda k: {0: 1, min(k + 1, 60): 1})
    with pytest.raises(gw.ConvergenceError, match="rounding"):
        gw.spectral_gap(gw.lazy(success_run))


def test_gaps_determined_by_class_structure():
    assert gw.spectral_gap(nx.cycle_graph(4)) == gw.spectral_gap(nx.empty_graph(2)) == 0
    assert gw.relaxation_time(nx.cycle_graph(4)) == math.inf
    assert gw.spectral_gap(nx.path_graph(2), absolute=False) == expect_close(2)
    assert gw.spectral_gap(nx.empty_graph(1)) == gw.spectral_gap(nx.path_graph(99, nx.DiGraph)) == 1


def test_gap_includes_transient_classes():
    assert gw.spectral_gap(exact.build_birth_death_chain(500, 1e-20, 0)) == expect_close(1e-20)
    G = nx.DiGraph([(0, 1), (1, 0), (1, 2)])
    assert gw.spectral_gap(G) == expect_close(1 - 0.5**0.5)
    assert leading_eigenvalues(gw.Chain(G), 9) == pytest.approx([1, 0.5**0.5, -(0.5**0.5)])


def test_leading_eigenvalues_of_a_generator_and_of_a_large_chain():
    assert leading_eigenvalues(gw.Chain.from_generator([[-1, 1], [3, -3]]), 2) == pytest.approx(
        [0, -4]
    )
    chain = build_product_chain(
        exact.build_birth_death_chain(50, 0.2, 0.2), exact.build_birth_death_chain(43, 0.2, 0.2)
    )
    first, second = (0.6 + 0.4 * np.cos(np.pi * np.arange(size) / size) for size in (50, 43))
    expected = np.sort(np.outer(first, second), axis=None)[:-7:-1]
    assert leading_eigenvalues(chain, 6) == pytest.approx(expected, abs=1e-6)


def test_spectral_gap_enforces_budget():
    with pytest.raises(gw.BudgetError, match="budget="):
        gw.spectral_gap(exact.build_lazy_hypercube(12), budget=1e5)
    with pytest.raises(gw.InputError, match="budget"):
        gw.spectral_gap(exact.CHAIN_A, budget=-1)


@pytest.mark.parametrize(
    ("sides", "step_probabilities"),
    [
        ((71, 73), [(0.5, 0), (0.2, 0.1)]),
        ((64, 64), [(0.5, 0), (0.4, 0)]),
        ((51, 53), [(0.4, 0.1), (0.3, 0.2)]),
        ((3001,), [(0.7, 0.1)]),
        ((20_000,), [(0.5, 0)]),
    ],
)
def test_torus_with_drift_matches_fourier_modes(sides, step_probabilities):
    Q, values = sp.csr_array((1, 1)), np.zeros(1)
    for side, (forward, backward) in zip(sides, step_probabilities, strict=True):
        shift = sp.eye_array(side, k=1) + sp.eye_array(side, k=1 - side)
        Q = sp.kronsum(
            Q, forward * shift + backward * shift.T - (forward + backward) * sp.eye_array(side)
        )
        angles = 2 * np.pi * np.fft.fftfreq(side)
        mode_eigenvalues = 2 * (forward + backward) * np.sin(angles / 2) ** 2 + 1j * (
            forward - backward
        ) * np.sin(angles)
        values = np.add.outer(values, mode_eigenvalues).ravel()
    values, P = values[1:], (Q + sp.eye_array(Q.shape[0])).maximum(0)
    gaps = (2 * values.real - abs(values) ** 2) / (1 + abs(1 - values))
    assert gw.spectral_gap(P) == expect_close(gaps.min())
    assert gw.spectral_gap(gw.Chain.from_generator(Q)) == expect_close(values.real.min())


@pytest.mark.parametrize("coupling", [1e-3, 1e-9, 1e-15])
def test_metastable_product_chain_has_gap_of_slow_factor(coupling):
    clusters = np.eye(7) * (1 - coupling) + np.roll(np.eye(7), 1, 1) * coupling
    squared_modulus_deficit = 4 * coupling * (1 - coupling) * math.sin(math.pi / 7) ** 2
    chain = build_product_chain(clusters, families.build_expander(400, np.random.default_rng(0))[0])
    assert gw.spectral_gap(chain) == expect_close(
        squared_modulus_deficit / (1 + math.sqrt(1 - squared_modulus_deficit))
    )


def test_gap_near_one_is_not_rounded_to_one():
    P = (1 - 1e-7) / 401 + 1e-7 * np.roll(np.eye(401), 1, 1) * 0.5 + 1e-7 * np.eye(401) * 0.5
    assert gw.spectral_gap(P) == expect_close(1 - 1e-7 * math.cos(math.pi / 401))


def test_success_run_gap_requires_merging_identical_rows(monkeypatch):
    monkeypatch.setattr(
        "graphwalks.analysis.spectrum._merge_identical_rows", lambda chain, budget: chain
    )
    with pytest.raises(gw.ConvergenceError):
        gw.spectral_gap(gw.from_rule(0, lambda k: {0: 2, min(k + 1, 100): 1}))


@pytest.mark.parametrize(
    ("size", "load", "cycle", "speed"),
    [
        (3000, 0.5, 3, 1),
        (2000, 3, 7, 5),
        (900, 0.8, 4, 1),
        (3000, 0.5, 3, 0.0571),
        (50, 1e-9, 3, 2),
    ],
)
def test_product_of_long_queue_and_cycle(size, load, cycle, speed):
    queue = exact.build_birth_death_chain(size, float(load), 1.0, continuous=True).matrix
    Q = families.build_kronecker_sum(queue, speed * (np.roll(np.eye(cycle), 1, 1) - np.eye(cycle)))
    queue_eigenvalues = np.append(
        0, 1 + load - 2 * load**0.5 * np.cos(np.pi * np.arange(1, size) / size)
    )
    cycle_eigenvalues = speed * (1 - np.exp(2j * np.pi * np.arange(cycle) / cycle))
    values, uniformization_rate = (
        np.add.outer(queue_eigenvalues, cycle_eigenvalues).ravel()[1:],
        1.25 * (1 + load + speed),
    )
    assert gw.spectral_gap(gw.Chain.from_generator(Q)) == expect_close(values.real.min())
    P = Q / uniformization_rate + sp.eye_array(size * cycle)
    assert gw.spectral_gap(P) == expect_close(1 - np.abs(1 - values / uniformization_rate).max())


@pytest.mark.parametrize("sides", [(151, 150), (150, 201), (3001, 5)])
def test_large_torus_gap_fits_small_budget(sides):
    """An odd side makes it aperiodic, but the mode nearest -1 may still be the slowest."""
    Q = families.build_kronecker_sum(
        *(nx.to_scipy_sparse_array(nx.cycle_graph(n)) / 4 for n in sides)
    )
    low = math.sin(math.pi / max(sides)) ** 2
    high = sum(math.sin(math.pi / 2 / n) ** 2 for n in sides if n % 2)
    budget = 4000 * Q.nnz
    assert gw.spectral_gap(Q, absolute=False, budget=budget) == expect_close(low)
    assert gw.spectral_gap(Q, budget=2 * budget) == expect_close(min(low, high))
