"""Stationary distributions of reversible chains, from the detailed balance equations."""

import numpy as np

from graphwalks.core.csr import Arcs
from graphwalks.core.jit import kernel
from graphwalks.solvers.csr_operations import Arrays
from graphwalks.solvers.graph_traversal import order_breadth_first
from graphwalks.solvers.linear.extended_range import (
    divide,
    from_extended,
    multiply,
    to_extended_scalar,
)

_BALANCE_RTOL = 2e-13  # Per arc: 1000 rounding errors, and 1/1000 of SOLVE_RTOL.
_PRECHECK_STATES = 8  # Enough to contain a cycle.


def is_balanced(rates: Arcs, tolerance: float) -> bool:
    """Return whether some positive measure satisfies detailed balance to relative `tolerance`."""
    return _solve_balance_equations(rates, tolerance)[1] > 0


def solve_stationary_by_balance(rates: Arcs) -> np.ndarray | None:
    """Return the stationary distribution if the chain is irreducible and reversible, or None."""
    measure, component_count = _solve_balance_equations(rates, _BALANCE_RTOL)
    if component_count != 1:
        return None
    masses = from_extended(measure, relative=True)
    return masses / masses.sum()


def _solve_balance_equations(rates: Arcs, tolerance: float) -> tuple[np.ndarray, int]:
    """Return an extended-range reversible measure and its component count, 0 if there is none."""
    measure, reverse_rates = np.zeros(rates.size, np.complex128), np.empty(len(rates.data))
    # Finding reverse rates is slow for a dense matrix, and a small submatrix usually shows
    # imbalance.
    is_dense = len(rates.data) > _PRECHECK_STATES**2 * rates.size
    if is_dense and not is_balanced(
        rates.restrict(np.arange(_PRECHECK_STATES)), _PRECHECK_STATES * tolerance
    ):
        return measure, 0
    if not _find_reverse_rates(*rates, rates.indptr.copy(), reverse_rates):
        return measure, 0
    order = order_breadth_first(rates, skip_hubs=False)[0]
    return measure, _propagate_measure(tuple(rates), reverse_rates, tolerance, order, measure)


@kernel
def _find_reverse_rates(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    cursors: np.ndarray,
    reverse_rates: np.ndarray,
) -> bool:
    """Fill `reverse_rates`; return False if an arc has no reverse. Rows must be sorted."""
    for u in range(len(indptr) - 1):
        for arc in range(indptr[u], indptr[u + 1]):
            v = indices[arc]
            if cursors[v] == indptr[v + 1] or indices[cursors[v]] != u:
                return False
            reverse_rates[arc] = data[cursors[v]]
            cursors[v] += 1
    return True


@kernel
def _propagate_measure(
    rates: Arrays,
    reverse_rates: np.ndarray,
    tolerance: float,
    order: np.ndarray,
    measure: np.ndarray,
) -> int:
    """Set `measure` along a spanning forest; return the tree count, or 0 on any imbalance."""
    (indptr, indices, data), component_count = rates, 0
    for u in order:
        if measure[u].real == 0:
            measure[u], component_count = 1, component_count + 1
        for arc in range(indptr[u], indptr[u + 1]):
            v = indices[arc]
            implied = multiply(
                measure[u],
                divide(to_extended_scalar(data[arc]), to_extended_scalar(reverse_rates[arc])),
            )
            if measure[v].real == 0:
                measure[v] = implied
            ratio = divide(implied, measure[v])
            if ratio.imag != 0 or abs(ratio.real - 1) > tolerance:
                return 0
    return component_count
