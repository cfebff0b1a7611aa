"""Solve any query exactly, on the joint chain of its walkers."""

import math

import numpy as np
import scipy.sparse as sp

from graphwalks.core.csr import Arcs
from graphwalks.solvers.graph_traversal import find_reachable_states
from graphwalks.walks.cover.estimators.base import EstimatorResult, FallbackError
from graphwalks.walks.cover.estimators.exact import MAX_STATES, OPERATIONS_PER_CELL, ExactEstimator
from graphwalks.walks.cover.problem import CoverQuery, make_point_mass, resize_states

_TIE_RTOL = 1e-9
# Entries of one Kronecker product, and the cost of each in multiplications.
_MAX_PRODUCT_ENTRIES, _OPERATIONS_PER_ENTRY = 2e7, 100
# More walkers than this have a small joint chain only on two or three states.
_MAX_JOINT_WALKERS = 32


def solve_query_exactly(
    query: CoverQuery, distribution: np.ndarray | None, max_operations: float
) -> tuple[EstimatorResult, int, np.ndarray]:
    """Return the cover time; and if `distribution` is None, the worst start and its ties.

    With restarts, `distribution` must be a point mass. Raises `FallbackError` or `TooLargeError`
    if the solution needs more than `max_operations`.
    """
    problem, walkers, node_count = query.problem, query.walkers, len(query.node_chain)
    start = 0 if distribution is None else int(distribution.argmax())
    problem = problem.to_first_order(start) if walkers == 1 else problem
    size = len(problem.chain)
    joint_size = (
        math.comb(size + walkers - 1, walkers) if walkers <= _MAX_JOINT_WALKERS else math.inf
    )
    min_operations = OPERATIONS_PER_CELL * joint_size * query.required_count / walkers
    if joint_size > MAX_STATES or min_operations > max_operations:
        raise FallbackError
    starts = np.arange(size) < node_count if distribution is None else distribution
    starts = resize_states(starts.astype(np.float64), size)
    rates, positions = problem.chain.rates, np.arange(size)[:, None]
    if walkers > 1:
        rates, positions, starts = _build_joint_chain(query, starts, max_operations)
    if distribution is None:  # All walkers share the worst start.
        starts = 1.0 * ((positions[:, 0] == positions[:, -1]) & (positions[:, 0] < node_count))
    reachable = np.flatnonzero(find_reachable_states(rates, starts > 0))
    positions, starts = positions[reachable], starts[reachable]
    targets = np.flatnonzero(problem.distinct_targets)
    visits = (problem.representatives[positions][..., None] == targets).any(axis=1)
    estimator = ExactEstimator(
        rates.restrict(reachable), starts, visits, query.required_count, max_operations
    )
    tied = np.zeros(0, np.int64)
    if distribution is None:
        times = np.where(starts > 0, estimator.compute_profiles()[0], -1)
        starts = make_point_mass(len(times), int(times.argmax()))
        start = positions[times.argmax(), 0]
        tied = positions[times >= (1 - _TIE_RTOL) * times.max(), 0]
    result = estimator.estimate(starts, 0.0)
    last_probabilities = np.bincount(targets, result.last_probabilities, size)
    if walkers > 1 and problem.is_subdivided:  # The last of the steps is one jump, the others two.
        result = result._replace(value=(result.value + 1) / 2)
    return result._replace(last_probabilities=last_probabilities), int(start), tied


def _build_joint_chain(
    query: CoverQuery, distribution: np.ndarray, max_operations: float
) -> tuple[Arcs, np.ndarray, np.ndarray]:
    """Return the rates between multisets of states, the sorted multisets, and the start."""
    problem, size = query.problem, len(distribution)
    transitions = problem.build_transition_matrix(distribution)
    joint, positions, starts = sp.csr_array(np.ones((1, 1))), np.zeros((1, 0), int), np.ones(1)
    for walker in range(query.walkers):
        max_entries = min(_MAX_PRODUCT_ENTRIES, max_operations / _OPERATIONS_PER_ENTRY)
        if joint.nnz * transitions.nnz > max_entries:
            raise FallbackError
        if query.walker_starts is not None:
            distribution = make_point_mass(size, query.walker_starts[walker])
        added = np.tile(np.arange(size), len(positions))
        tuples = np.sort(np.column_stack([positions.repeat(size, axis=0), added]))
        positions, rows, columns = np.unique(tuples, return_index=True, return_inverse=True, axis=0)
        product = sp.kron(joint, transitions, format="csr")[rows]
        shape = len(positions), len(positions)
        joint = sp.csr_array((product.data, columns[product.indices], product.indptr), shape=shape)
        joint.sum_duplicates()
        starts = np.bincount(columns, np.kron(starts, distribution))
    rates = Arcs.wrap_csr(joint)
    return rates.select(rates.get_row_indices() != rates.indices), positions, starts
