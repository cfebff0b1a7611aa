"""Fallback branches that only extreme inputs reach."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import graphwalks as gw
from graphwalks.core.csr import Arcs
from graphwalks.solvers.linear import Elimination, build_grounded_elimination
from graphwalks.solvers.linear.elimination import solve_stationary_by_elimination, symbolic
from graphwalks.solvers.linear.multilevel import solve_stationary_by_aggregation
from tests.solvers import families


def test_aggregation_is_accurate_when_other_states_underflow():
    Q, log_pi = families.build_cyclic_queues([1e-7, 3e-7], 70)
    measure = solve_stationary_by_aggregation(Arcs.from_sparse(Q))
    representable_mask = log_pi > -690
    assert log_pi.min() < -1100
    assert_allclose(
        (measure / measure.sum())[representable_mask], np.exp(log_pi[representable_mask]), rtol=1e-9
    )


def test_elimination_replaces_improbable_root(monkeypatch):
    """A path leads from a clique to a state with high inflow rate but stationary mass 1e-357."""
    monkeypatch.delattr(Elimination, "solve_extended")
    rates, path_states = np.zeros((510, 510)), np.arange(499, 509)
    rates[:500, :500] = 1 - np.eye(500)
    rates[path_states, path_states + 1], rates[path_states + 1, path_states], rates[508, 509] = (
        1e-40,
        1,
        1000,
    )
    measure = solve_stationary_by_elimination(Arcs.from_dense(rates))
    assert_allclose(measure[:507], np.append(np.ones(499), 1e-40 ** np.arange(8)), rtol=1e-9)


def test_power_law_graph_is_rejected_after_ordering_subgraph(monkeypatch):
    size, sizes, original_ordering = 20_000, [], symbolic.order_by_minimum_degree

    def record_ordering(indptr, *arguments):
        sizes.append(len(indptr) - 1)
        return original_ordering(indptr, *arguments)

    monkeypatch.setattr(symbolic, "order_by_minimum_degree", record_ordering)
    monkeypatch.setattr(symbolic, "_MIN_SUBGRAPH_STATES", 1000)
    P, _ = families.build_circulation_chain(
        families.build_power_law_edges(size, np.random.default_rng(0)), np.random.default_rng(0)
    )
    with pytest.raises(gw.TooLargeError):
        build_grounded_elimination(
            Arcs.from_sparse(P - sp.diags_array(P.diagonal())), 0, 1e7
        ).estimate_cost(1)
    assert len(sizes) == 1 and sizes[0] < 0.7 * size
