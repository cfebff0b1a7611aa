"""Stationary distributions and transient linear systems, from off-diagonal rates."""

import threading
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from graphwalks.core.blas_threads import limit_blas_threads
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import InputError
from graphwalks.solvers.csr_operations import (
    order_by_degree,
    remove_states,
    select_few_arcs,
    sum_rates_into,
)
from graphwalks.solvers.graph_traversal import find_class_structure, order_breadth_first
from graphwalks.solvers.linear.detailed_balance import solve_stationary_by_balance
from graphwalks.solvers.linear.dispatch import LargeClassSolver, solve_large_stationary
from graphwalks.solvers.linear.elimination import (
    MAX_WORK,
    Elimination,
    is_dense,
    is_dense_size,
    solve_stationary_by_elimination,
)
from graphwalks.solvers.linear.submatrix import extract_subsystem
from graphwalks.solvers.tolerances import SOLVE_RTOL

# Up to this size, elimination takes milliseconds even with full fill.
_MAX_SMALL_CLASS_STATES = 600
_SORT_WINDOW_STATES = 2048  # Sorting only this many at a time keeps neighbors close in memory.


@limit_blas_threads()
def solve_stationary(rates: Arcs) -> np.ndarray:
    """Compute the stationary distribution of an irreducible chain."""
    if (distribution := solve_stationary_by_balance(rates)) is not None:
        return distribution
    _require_finite_totals(rates)
    is_large = rates.size > _MAX_SMALL_CLASS_STATES and not is_dense(rates)
    measure = solve_large_stationary(rates) if is_large else solve_stationary_by_elimination(rates)
    return measure / measure.sum()


def _require_finite_totals(rates: Arcs) -> None:
    if rates.data.max() > 1e290 and rates.sum_rows().max() == np.inf:
        raise InputError("the weights out of a state add up to over 1e308", "scale them down")


class _Stage(NamedTuple):
    """Consecutive classes that are solved together, and their arcs to later stages, if any."""

    span: slice
    solver: Elimination | LargeClassSolver
    outgoing: sp.csr_array | None


class TransientSystem:
    """Linear system of a chain stopped on leaving `transient_mask`, set up once for many solves.

    A right-hand side `b` is a vector or a block of columns, with a row for every state. It must be
    nonnegative unless stated otherwise; outside the mask it is ignored and the solution is 0. An
    entry above 1e308 is ``inf``, and one below 1e-300 has only that absolute accuracy.

    Parameters
    ----------
    rates
        Off-diagonal transition rates or probabilities.
    transient_mask
        States of the system, each of which must be able to reach a state outside it.
    tolerance
        Relative tolerance in each entry of a solution.
    solve_count
        Expected number of solves, which affects only the choice of method.
    """

    def __init__(
        self,
        rates: Arcs,
        transient_mask: np.ndarray,
        tolerance: float = SOLVE_RTOL,
        solve_count: int = 1,
    ) -> None:
        self._size, self._states = rates.size, np.flatnonzero(transient_mask).astype(np.int32)
        self._tolerance = tolerance
        self._stages: list[_Stage] = []
        self._inverse_diagonal: np.ndarray | None = None
        self._lock = threading.Lock()  # Solves update each stage's choice of method.
        if not len(self._states):
            return
        _require_finite_totals(rates)
        degrees = rates.get_degrees()
        if is_dense_size(len(self._states), int(degrees[self._states].sum())):
            exit_rates = sum_rates_into(rates, ~transient_mask)[self._states]
            elimination = Elimination(remove_states(rates, ~transient_mask), exit_rates)
            self._stages = [_Stage(slice(0, len(exit_rates)), elimination, None)]
            return
        order = order_breadth_first(rates, keep_mask=transient_mask)[0]
        order = order[order_by_degree(degrees[order], _SORT_WINDOW_STATES)]
        arcs, exit_rates = extract_subsystem(rates, order)
        membership = find_class_structure(arcs).membership
        if membership.any():
            by_class = np.argsort(membership, kind="stable").astype(np.int32)
            arcs, exit_rates = extract_subsystem(arcs, by_class)[0], exit_rates[by_class]
            order, membership = order[by_class], membership[by_class]
        self._states = order
        self._stages = _build_stages(arcs, exit_rates, membership, tolerance, solve_count)

    def solve(self, b: np.ndarray, tolerance: float | None = None) -> np.ndarray:
        """Solve ``x[i] * sum(rates[i]) - rates[i] @ x = b[i]`` for the expected total rewards.

        `tolerance` overrides that of the system, to save time in an iterative solve.
        """
        return self._substitute_backward(
            b, lambda solver, block: solver.solve(block, False, tolerance)
        )

    def solve_transposed(self, b: np.ndarray, tolerance: float | None = None) -> np.ndarray:
        """Solve for the expected time in each state, given the start distribution `b`."""
        x = self._restrict_to_system(b)
        with self._lock, limit_blas_threads(), np.errstate(over="ignore"):
            for span, solver, outgoing in self._stages:
                x[span] = solver.solve(x[span], True, tolerance)
                if outgoing is not None:
                    x[span.stop :] += outgoing.T @ x[span]
        return self._expand_to_all_states(x if b.ndim == 2 else x[:, 0])

    def solve_signed(self, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Solve for a signed block `b`; return the solution and a bound on each row's error."""
        # A strictly positive right-hand side is the fastest to verify.
        offset = 2 * np.abs(b).max(axis=1, keepdims=True)
        x = self.solve(np.hstack([b + offset, offset]))
        with np.errstate(invalid="ignore"):
            return x[:, :-1] - x[:, -1:], 3 * self._tolerance * x[:, -1]

    def approximate(self, b: np.ndarray, reduction: float) -> np.ndarray:
        """Solve for a signed `b` until the residual falls by `reduction`, with no error bound."""
        with np.errstate(all="ignore"):
            return self._substitute_backward(
                b, lambda solver, block: solver.approximate(block, reduction)
            )

    @property
    def is_factorized(self) -> bool:
        """Whether solves use elimination throughout."""
        return all(
            solver.planner.get_factorized()
            for _, solver, _ in self._stages
            if isinstance(solver, LargeClassSolver)
        )

    def can_eliminate(self, max_operations: float, *, inverts: bool = True) -> bool:
        """Return whether elimination fits in `max_operations` for each large class.

        If `inverts`, that includes `compute_inverse_diagonal`. It may run a symbolic factorization,
        which stops at the limit.
        """
        with self._lock:
            return all(
                solver.planner.find_cheaper_elimination(max_operations, inverts=inverts)
                for _, solver, _ in self._stages
                if isinstance(solver, LargeClassSolver)
            )

    def compute_inverse_diagonal(self, max_multiplications: float = MAX_WORK) -> np.ndarray:
        """Compute the expected time in each state for a chain that starts there.

        Uses elimination, and raises `TooLargeError` if a large class exceeds `max_multiplications`.
        The array is cached: do not modify it.
        """
        with self._lock, limit_blas_threads():
            if self._inverse_diagonal is None:
                parts = [
                    stage.solver.compute_inverse_diagonal(max_multiplications)
                    for stage in self._stages
                ]
                diagonal = np.concatenate([np.zeros(0), *parts])
                self._inverse_diagonal = self._expand_to_all_states(diagonal)
            return self._inverse_diagonal

    def estimate_cost(self, solve_count: int) -> float:
        """Estimate the operations in the setup and `solve_count` solves; valid after one solve."""
        return sum(
            stage.solver.estimate_cost(solve_count) + 5e4 * solve_count for stage in self._stages
        )

    def _substitute_backward(
        self,
        b: np.ndarray,
        solve_stage: Callable[[Elimination | LargeClassSolver, np.ndarray], np.ndarray],
    ) -> np.ndarray:
        x = self._restrict_to_system(b)
        with self._lock, limit_blas_threads(), np.errstate(over="ignore"):
            for span, solver, outgoing in reversed(self._stages):
                if outgoing is not None:
                    x[span] += outgoing @ x[span.stop :]
                x[span] = solve_stage(solver, x[span])
        return self._expand_to_all_states(x if b.ndim == 2 else x[:, 0])

    def _restrict_to_system(self, b: np.ndarray) -> np.ndarray:
        """Return a new block with the rows of `b` in the order of the stages."""
        return b.reshape(len(b), -1).take(self._states, axis=0).astype(np.float64, copy=False)

    def _expand_to_all_states(self, values: np.ndarray) -> np.ndarray:
        expanded = np.zeros((self._size, *values.shape[1:]))
        expanded[self._states] = values
        return expanded


def _build_stages(
    arcs: Arcs, exit_rates: np.ndarray, membership: np.ndarray, tolerance: float, solve_count: int
) -> list[_Stage]:
    """Build one stage per large class and per run of small ones. States must be sorted by class."""
    sizes = np.bincount(membership)
    class_ends, is_large = sizes.cumsum(), sizes > _MAX_SMALL_CLASS_STATES
    boundaries = np.unique(
        np.concatenate([[0, arcs.size], class_ends[is_large], (class_ends - sizes)[is_large]])
    )
    stages = []
    for start, stop in pairwise(boundaries.tolist()):
        entries = slice(arcs.indptr[start], arcs.indptr[stop])
        indptr = arcs.indptr[start : stop + 1] - arcs.indptr[start]
        rows = Arcs(indptr, arcs.indices[entries], arcs.data[entries])
        internal = rows.select(rows.indices < stop)
        outgoing = select_few_arcs(rows, rows.indices >= stop)
        internal = internal._replace(indices=internal.indices - np.int32(start))
        stage_exit_rates = exit_rates[start:stop] + outgoing.sum_rows()
        classes = membership[start:stop]
        solver: Elimination | LargeClassSolver
        if is_large[classes[0]] and not is_dense(internal):
            solver = LargeClassSolver(internal, stage_exit_rates, tolerance, solve_count)
        else:
            solver = Elimination(internal, stage_exit_rates, classes - classes[0])
        matrix = None
        if len(outgoing.data):
            matrix = sp.csr_array(
                (outgoing.data, outgoing.indices - np.int32(stop), outgoing.indptr),
                shape=(stop - start, arcs.size - stop),
            )
        stages.append(_Stage(slice(start, stop), solver, matrix))
    return stages
