"""One subtraction-free cycle of multilevel aggregation.

The rates of a coarse level are the flows between aggregates at the current iterate, and its
unknowns are multiplicative corrections to each aggregate, all 1 at the solution.
"""

import numpy as np

from graphwalks.core.csr import Arcs
from graphwalks.core.errors import ConvergenceError
from graphwalks.core.jit import kernel
from graphwalks.solvers.csr_operations import Arrays
from graphwalks.solvers.linear.elimination import solve_stationary_by_elimination
from graphwalks.solvers.linear.multilevel.aggregation import aggregate_states

MIN_STATE_FLOW, MAX_STATE_FLOW = 1e-250, 1e200
"""Bounds on the flow through a state; the largest flow is scaled to the upper bound."""
_MAX_COARSEST_STATES = 100  # Eliminating this many costs about as much as the call overhead.
_MAX_CORRECTION_FACTOR = 1e40  # Cannot overflow the flows, even if applied on every level.
_OVERCORRECTION_EXPONENT = 0.3  # Saves a quarter of the cycles on a ring of four queues.
# Without damping, an error would circulate on a directed cycle indefinitely.
_DAMPING_WEIGHT = 0.15


class Level:
    """One level of the hierarchy, with all coarser levels built from the iterate `x`.

    Parameters
    ----------
    incoming, total_rates
        Row ``i`` holds the rates into state ``i``, and ``total_rates[i]`` is its exit rate.
    force_w_cycle
        Whether to visit a coarse level twice even if it has nearly as many arcs.
    """

    def __init__(
        self, incoming: Arcs, total_rates: np.ndarray, x: np.ndarray, force_w_cycle: bool
    ) -> None:
        self._incoming, self._total_rates = incoming, total_rates
        self._coarser: Level | None = None
        if incoming.size <= _MAX_COARSEST_STATES:
            return
        flows = incoming._replace(data=np.maximum(incoming.data * x[incoming.indices], 1e-300))
        self._aggregates, self._arc_map, coarse = aggregate_states(flows, x * total_rates)
        if coarse.size > 0.95 * incoming.size:
            raise ConvergenceError("aggregation reduced the state count by less than 5%")
        self._flows = np.append(coarse.data, 0.0)
        coarse = coarse._replace(data=self._flows[:-1])
        outflows = np.bincount(coarse.indices, coarse.data, coarse.size)
        self._coarser = Level(coarse, outflows, np.ones(coarse.size), force_w_cycle)
        self._factors = np.ones(coarse.size)
        # A second visit (a W-cycle) must leave the total work linear in the arcs.
        is_much_smaller = 2.3 * len(coarse.data) < len(incoming.data)
        is_much_smaller |= force_w_cycle and 3 * coarse.size < incoming.size
        self._uses_w_cycle = is_much_smaller and coarse.size > 4 * _MAX_COARSEST_STATES

    def run_cycle(self, x: np.ndarray) -> None:
        """Improve `x` in place by one V-cycle or W-cycle."""
        if self._coarser is None:
            x[:] = _solve_coarsest(self._incoming, self._total_rates) if len(x) > 1 else 1
            return
        coarser = self._coarser
        smooth_iterate(self._incoming, self._total_rates, x)
        coarse = coarser._incoming.indices, self._flows, coarser._total_rates
        _restrict_flows((self._incoming.indices, self._incoming.data), x, self._arc_map, coarse)
        factors = self._factors
        factors.fill(1)
        coarser.run_cycle(factors)
        if self._uses_w_cycle:
            coarser.run_cycle(factors)
        _apply_correction(
            x,
            self._total_rates,
            self._aggregates,
            factors,
            _OVERCORRECTION_EXPONENT if self._uses_w_cycle else 0.0,
        )
        smooth_iterate(self._incoming, self._total_rates, x)

    def compute_correction_spread(self, min_flow: float) -> float:
        """Compute the maximum relative range of the last corrections, over all levels.

        Aggregates with a flow below `min_flow` are ignored.
        """
        if self._coarser is None:
            return 0.0
        factors = self._factors[self._coarser._total_rates >= min_flow]
        spread = float(factors.max() / factors.min() - 1) if len(factors) else 0.0
        return max(spread, self._coarser.compute_correction_spread(min_flow))


def _solve_coarsest(incoming: Arcs, total_rates: np.ndarray) -> np.ndarray:
    """Solve for the exact correction factors, scaled to preserve the total flow."""
    factors = solve_stationary_by_elimination(incoming.transpose())
    with np.errstate(over="ignore"):
        factors *= min(total_rates.sum() / (factors @ total_rates), 1e300)
    return factors.clip(1 / _MAX_CORRECTION_FACTOR, _MAX_CORRECTION_FACTOR)


def smooth_iterate(incoming: Arcs, total_rates: np.ndarray, x: np.ndarray) -> None:
    """Apply a symmetric Gauss–Seidel sweep to `x` in place."""
    _run_symmetric_sweep(*incoming, total_rates, x, x.copy())


@kernel
def _run_symmetric_sweep(
    indptr: np.ndarray,
    indices: np.ndarray,
    rates: np.ndarray,
    total_rates: np.ndarray,
    x: np.ndarray,
    previous: np.ndarray,
) -> None:
    size = len(x)
    for step in range(2 * size):
        u = np.uint64(step if step < size else 2 * size - 1 - step)
        flow = 0.0
        for arc in range(np.uint32(indptr[u]), np.uint32(indptr[u + np.uint64(1)])):
            flow += rates[arc] * x[np.uint32(indices[arc])]
        x[u] = min(max(flow, MIN_STATE_FLOW) * (1 / total_rates[u]), 1e300)
    # Damp last, so that one sweep still propagates flow along an entire directed path.
    for v in range(size):
        is_near = abs(x[v] - previous[v]) < 0.9 * max(x[v], previous[v])
        x[v] += _DAMPING_WEIGHT * (previous[v] - x[v]) if is_near else 0.0


@kernel
def _restrict_flows(fine: Arrays, x: np.ndarray, arc_map: np.ndarray, coarse: Arrays) -> None:
    """Recompute the coarse flows and their totals from the iterate `x`."""
    indices, rates = fine
    sources, flows, outflows = coarse
    for coarse_arc in range(len(flows)):
        flows[coarse_arc] = 1e-300
    for arc in range(len(arc_map)):
        flows[np.uint32(arc_map[arc])] += rates[arc] * x[np.uint32(indices[arc])]
    for aggregate in range(len(outflows)):
        outflows[aggregate] = 0
    for coarse_arc in range(len(sources)):
        outflows[np.uint32(sources[coarse_arc])] += flows[coarse_arc]


@kernel
def _apply_correction(
    x: np.ndarray,
    total_rates: np.ndarray,
    aggregates: np.ndarray,
    factors: np.ndarray,
    overcorrection: float,
) -> None:
    """Scale each aggregate by its factor, times a bounded ``factor ** overcorrection``.

    Piecewise constant interpolation alone corrects too little.
    """
    for aggregate in range(len(factors)):
        factor = min(max(factors[aggregate], 1 / _MAX_CORRECTION_FACTOR), _MAX_CORRECTION_FACTOR)
        adjustment = overcorrection * (factor - 1) / (factor + 1)
        factors[aggregate] = factor * (1 + adjustment) / (1 - adjustment)
    for u in range(len(x)):
        x[u] = min(
            x[u] * factors[np.uint32(aggregates[u])], 1e300, 1e30 * MAX_STATE_FLOW / total_rates[u]
        )
