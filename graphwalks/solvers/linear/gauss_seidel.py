"""Gauss–Seidel iteration from two random initial vectors, for rapidly mixing chains.

A small residual does not bound the error, since a slow mode barely changes. The two runs, however,
keep their different initial components along such a mode, so they do not agree.
"""

import math

import numpy as np

from graphwalks.core.csr import Arcs
from graphwalks.core.errors import ConvergenceError
from graphwalks.core.jit import kernel, prefetch
from graphwalks.solvers.csr_operations import order_by_degree
from graphwalks.solvers.linear.extended_range import divide_and_rescale
from graphwalks.solvers.linear.submatrix import extract_subsystem
from graphwalks.solvers.tolerances import SOLVE_RTOL

MAX_SWEEPS = 150  # About the minimum cost of multilevel aggregation.
_ROUNDING_RTOL = 1e-14  # Relative change per sweep that rounding alone sustains.
_RATE_WINDOW_SWEEPS = 4  # Sweeps over which the convergence rate is measured.
_PREFETCH_DISTANCE = 64  # In arcs.
_SORT_WINDOW_STATES = 2**15  # The pending flows of one window fit in the CPU cache.


def solve_stationary_by_gauss_seidel(
    rates: Arcs, tolerance: float = SOLVE_RTOL, guess: np.ndarray | None = None
) -> np.ndarray:
    """Compute a stationary measure; raise `ConvergenceError` as soon as convergence is too slow."""
    order = order_by_degree(rates.get_degrees(), _SORT_WINDOW_STATES)
    rates = extract_subsystem(rates, order)[0]
    # For each state and run, the inflow since the state's last update.
    pending_flows = np.random.default_rng(0).random((rates.size, 2))
    flows, total_rates = np.ones(rates.size), rates.sum_rows()
    discrepancies, changes = [], []
    if guess is not None:
        pending_flows *= divide_and_rescale(guess[order], 1 / total_rates)[:, None]
    agreement_rtol = tolerance / 7  # Margin for correlated errors in the two runs.
    for sweep in range(MAX_SWEEPS):
        discrepancy, change = _run_sweep(*rates, total_rates, pending_flows, flows)
        if not flows.max() < math.inf:
            break
        if (
            discrepancy < agreement_rtol
            and (change - _ROUNDING_RTOL) * max(1, sweep / 10) < 2 * agreement_rtol
        ):
            measure = np.empty(rates.size)
            measure[order] = divide_and_rescale(flows, total_rates)
            return measure
        discrepancies.append(discrepancy)
        changes.append(change)
        # The rate is measured within one series: the change can be far above the discrepancy.
        errors = changes if discrepancy < agreement_rtol else discrepancies
        if not discrepancy < math.inf or (
            sweep > _RATE_WINDOW_SWEEPS and _is_converging_too_slowly(errors, agreement_rtol)
        ):
            break
    raise ConvergenceError("Gauss–Seidel sweeps did not converge", residual=discrepancy)


def _is_converging_too_slowly(errors: list[float], agreement_rtol: float) -> bool:
    """Return whether the recent rate would miss `agreement_rtol` within `MAX_SWEEPS`."""
    contraction = errors[-1] / max(errors[-1], errors[-1 - _RATE_WINDOW_SWEEPS], _ROUNDING_RTOL)
    remaining_windows = (MAX_SWEEPS - len(errors)) / _RATE_WINDOW_SWEEPS
    return errors[-1] * contraction**remaining_windows > agreement_rtol


@kernel
def _run_sweep(
    indptr: np.ndarray,
    indices: np.ndarray,
    rates: np.ndarray,
    total_rates: np.ndarray,
    pending_flows: np.ndarray,
    flows: np.ndarray,
) -> tuple[float, float]:
    """Run one sweep; return the maximum relative discrepancy between runs and relative change."""
    min_ratio, max_ratio, min_change, max_change, min_value = np.inf, 0.0, np.inf, 0.0, np.inf
    for u in range(len(total_rates)):
        first_flow, second_flow = pending_flows[u, 0], pending_flows[u, 1]
        pending_flows[u, 0] = pending_flows[u, 1] = 0
        first_mass, second_mass = first_flow / total_rates[u], second_flow / total_rates[u]
        for arc in range(indptr[u], indptr[u + 1]):
            v, rate = np.uint32(indices[np.uint64(arc)]), rates[np.uint64(arc)]
            prefetch(
                pending_flows,
                np.uint64(indices[np.uint64(min(arc + _PREFETCH_DISTANCE, len(indices) - 1))]),
            )
            pending_flows[v, 0] += first_mass * rate
            pending_flows[v, 1] += second_mass * rate
        min_ratio = min(min_ratio, second_flow / first_flow)
        max_ratio = max(max_ratio, second_flow / first_flow)
        min_change = min(min_change, flows[u] / first_flow)
        max_change = max(max_change, flows[u] / first_flow)
        flows[u], min_value = first_flow, min(min_value, first_flow, first_mass)
    return (
        max_ratio / min_ratio - 1 if min_value > 1e-280 else np.inf
    ), max_change / min_change - 1
