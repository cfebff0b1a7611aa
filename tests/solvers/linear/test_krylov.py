"""Krylov iteration, against subtraction-free elimination and closed forms."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import graphwalks as gw
from graphwalks.core.chain import get_snapshot
from graphwalks.core.csr import Arcs
from graphwalks.solvers.linear import Elimination, TransientSystem
from graphwalks.solvers.linear.krylov import KrylovSolver
from tests.solvers import families


def build_system(edges, rng, *, symmetric, decades=1):
    """Return random rates on both arcs of each edge, and exit rates on three states."""
    size = edges.max() + 1
    forward, backward = (
        sp.csr_array((10 ** rng.uniform(0, decades, edges.shape[1]), edges), shape=(size, size))
        for _ in range(2)
    )
    rates = forward + (forward if symmetric else backward).T
    exit_rates = np.zeros(size)
    exit_rates[rng.integers(size, size=3)] = 1
    return Arcs.from_sparse(rates - sp.diags_array(rates.diagonal())), exit_rates


@pytest.mark.parametrize("symmetric", [True, False])
@pytest.mark.parametrize("transposed", [True, False])
@pytest.mark.parametrize("is_lattice", [True, False])
def test_block_solution_is_accurate_in_every_entry(symmetric, transposed, is_lattice):
    rng = np.random.default_rng(0)
    edges = (
        families.build_lattice_edges(70, 70)
        if is_lattice
        else families.build_power_law_edges(1500, rng)
    )
    arcs, exit_rates = build_system(edges, rng, symmetric=symmetric, decades=0.5)
    b = np.hstack([np.eye(arcs.size, 5), rng.random((arcs.size, 4)), np.ones((arcs.size, 1))])
    solver = KrylovSolver(arcs, exit_rates)
    expected = Elimination(arcs, exit_rates).solve(b, transposed)
    for tolerance in (1e-3, 2e-10):
        assert_allclose(solver.solve(b, transposed, tolerance), expected, rtol=tolerance)
    assert solver._grid.is_symmetric == symmetric
    assert any(level.is_multilevel for level in solver._levels.values()) == is_lattice


@pytest.mark.parametrize("decades", [3, 8, 20])
@pytest.mark.parametrize("symmetric", [True, False])
def test_stiff_system_is_accurate_or_raises(decades, symmetric):
    rng = np.random.default_rng(decades)
    edges = families.build_lattice_edges(10, 10, 10)
    arcs, exit_rates = build_system(edges, rng, symmetric=symmetric, decades=decades)
    solver = KrylovSolver(arcs, exit_rates)
    for b in (np.ones((arcs.size, 1)), np.eye(arcs.size, 1)):
        for transposed in (False, True):
            try:
                with np.errstate(all="ignore"):
                    actual = solver.solve(b, transposed, 2e-10)
            except gw.ConvergenceError:
                assert decades > 3 or not symmetric
            else:
                assert_allclose(actual, Elimination(arcs, exit_rates).solve(b, transposed), 2e-10)


def test_unverifiable_small_entries_raise():
    """On a path with an exit at every state, the visits fall by a factor of 10 per state."""
    path = Arcs.from_sparse(sp.diags_array([np.ones(59)] * 2, offsets=[-1, 1]))
    solver = KrylovSolver(path, np.full(60, 8.0))
    with pytest.raises(gw.ConvergenceError), np.errstate(all="ignore"):
        solver.solve(np.eye(60, 1), True, 1e-10)


def test_hubs_and_small_communities_satisfy_kac_formula():
    rng, size = np.random.default_rng(0), 12_000
    edges = families.build_power_law_edges(size, rng)
    for community_size in rng.integers(5, 60, 50):
        first = edges.max() + 1
        bridge = [[first], [rng.integers(size)]]
        edges = np.hstack(
            [edges, first + families.build_random_graph_edges(community_size, rng), bridge]
        )
    W = sp.csr_array((np.ones(edges.shape[1]), edges), shape=(edges.max() + 1,) * 2)
    chain, degrees = gw.Chain(W + W.T, normalize=True), (W + W.T).sum(axis=1)
    mask = np.arange(len(degrees)) != size - 1
    system = TransientSystem(get_snapshot(chain).rates, mask)
    times = system.solve(np.ones(len(mask)))
    visits = system.solve_transposed(chain.matrix[[size - 1]].toarray()[0])
    expected = degrees.sum() / degrees[size - 1]
    assert 1 + (chain.matrix @ times)[size - 1] == pytest.approx(expected, rel=1e-9)
    assert_allclose(visits[mask], degrees[mask] / degrees[size - 1], rtol=1e-9)
    assert not any(getattr(stage.solver, "_krylov_failures", ()) for stage in system._stages)


@pytest.mark.parametrize("transposed", [True, False])
def test_block_solve_across_classes_matches_dense_solve(transposed):
    rng, size = np.random.default_rng(0), 1500
    rates = sp.random_array((size, size), density=2.5 / size, rng=rng, format="lil")
    rates[:, 0] = 0.01
    rates.setdiag(0)
    system = TransientSystem(Arcs.from_sparse(rates), np.arange(size) > 0)
    b = np.hstack([rng.random((size, 9)), np.zeros((size, 1))])
    matrix = (np.diag(rates.sum(axis=1)) - rates.toarray())[1:, 1:]
    actual = system.solve_transposed(b) if transposed else system.solve(b)
    assert len(system._stages) == 3
    assert_allclose(actual[1:], np.linalg.solve(matrix.T if transposed else matrix, b[1:]), 1e-9)
