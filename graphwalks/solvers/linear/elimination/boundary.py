"""The stochastic complement on many states by one factorization, with those states ordered last."""

import numpy as np

from graphwalks.core.blas_threads import limit_blas_threads
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import TooLargeError
from graphwalks.solvers.csr_operations import permute_states, select_few_arcs
from graphwalks.solvers.graph_traversal import order_breadth_first
from graphwalks.solvers.linear.elimination.multifrontal import SparseFactor
from graphwalks.solvers.linear.elimination.solver import MAX_BYTES, MAX_WORK
from graphwalks.solvers.linear.elimination.symbolic import plan_fronts

# A boundary state exits at this rate, so that its pivot changes no other entry beyond rounding.
_EXIT_RATE = 2.0**500


class BoundaryElimination:
    """The system of an irreducible chain stopped on `boundary_mask`, as in `TransientSystem`.

    The factors of the last front are the jump probabilities of the chain censored to the boundary.
    They have an absolute error of 1e-150, so no hitting time may exceed about 1e130 jumps.
    """

    @limit_blas_threads()
    def __init__(self, rates: Arcs, boundary_mask: np.ndarray) -> None:
        order = order_breadth_first(rates)[0]
        self._boundary = np.flatnonzero(boundary_mask).astype(order.dtype)
        self._order = np.append(order[~boundary_mask[order]], self._boundary)
        self._total_rates, self._interior_mask = rates.sum_rows(), ~boundary_mask
        jumps = permute_states(rates.divide_rows(self._total_rates), self._order)
        plan = plan_fronts(jumps, np.zeros(rates.size, np.int32), MAX_WORK, len(self._boundary))
        if plan is None or 8 * plan.count_entries() > MAX_BYTES:
            raise TooLargeError(f"elimination of these {rates.size:,} states has too much fill")
        no_arcs = select_few_arcs(jumps, np.zeros(len(jumps.data), np.bool_))
        exit_rates = _EXIT_RATE * boundary_mask[self._order]
        self._factor = SparseFactor(plan, jumps, jumps.transpose(), no_arcs, exit_rates)

    def compute_complement(self) -> np.ndarray:
        """Compute the dense off-diagonal rates of the chain censored to the boundary."""
        count = len(self._boundary)
        front = self._factor.get_last_front()[-count:, -count:]
        probabilities = -np.tril(front, -1) - np.triu(front, 1) * _EXIT_RATE
        return probabilities * self._total_rates[self._boundary, None]

    def solve(self, b: np.ndarray) -> np.ndarray:
        """Solve for the expected total rewards until the boundary, for a vector or each column."""
        if b.ndim == 2:
            return np.column_stack([self.solve(column) for column in b.T])
        return self._substitute(b / self._total_rates, False)

    def solve_transposed(self, b: np.ndarray) -> np.ndarray:
        """Solve for the expected time in each state until the boundary, from the start `b`."""
        return self._substitute(b, True) / self._total_rates

    def _substitute(self, b: np.ndarray, transposed: bool) -> np.ndarray:
        x = np.empty(len(b))
        x[self._order] = self._factor.solve((b * self._interior_mask)[self._order], transposed)
        return x * self._interior_mask
