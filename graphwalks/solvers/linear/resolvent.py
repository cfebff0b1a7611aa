"""Resolvent systems of a chain killed at every state, as in PageRank, for blocks of vectors."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from graphwalks.core.blas_threads import limit_blas_threads
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import TooLargeError
from graphwalks.core.jit import inline_kernel, kernel
from graphwalks.solvers.csr_operations import Arrays, append_state, order_by_degree
from graphwalks.solvers.linear.elimination import Elimination
from graphwalks.solvers.linear.submatrix import extract_subsystem
from graphwalks.solvers.linear.system import TransientSystem
from graphwalks.solvers.tolerances import SOLVE_RTOL, UNDERFLOW_THRESHOLD

_LANES = 32  # Vectors per sweep: enough to amortize the SIMD loop overhead on each arc.
_MAX_SWEEPS = 300  # About the cost of one solve by aggregation.
_CHECK_INTERVAL_SWEEPS = 4  # A convergence check costs about one sweep.
_RATIO_ATOL = 1e-14  # Rounding error in the ratio of two successive terms.


class _SweepSystem(NamedTuple):
    """The transposed system. `sources` (no incoming arc) and `sinks` need no iteration."""

    incoming: Arcs
    """The incoming rates over the total rates, among the other states."""
    order: np.ndarray
    """Those states, by in-degree."""
    sources: np.ndarray
    sinks: np.ndarray
    source_rows: sp.csr_array
    total_rates: np.ndarray


class Resolvent:
    """System with positive `exit_rates`, factorized if that fits in `max_multiplications`."""

    def __init__(self, arcs: Arcs, exit_rates: np.ndarray, max_multiplications: float) -> None:
        self._arcs, self._exit_rates, self._can_sweep = arcs, exit_rates, True
        self.elimination: Elimination | None = None
        if max_multiplications:
            with suppress(TooLargeError), limit_blas_threads():
                elimination = Elimination(arcs, exit_rates, None, max_multiplications)
                elimination.factor  # noqa: B018 (raises now if it is too large)
                self.elimination = elimination

    def solve(self, b: np.ndarray, transposed: bool) -> np.ndarray:
        """Solve for each column of `b`, which may be overwritten, as `TransientSystem` does."""
        if self.elimination is not None:
            return self.elimination.solve_block(b, transposed)
        for chunk in np.split(b, range(_LANES, b.shape[1], _LANES), axis=1):
            self._can_sweep = self._can_sweep and transposed and self._sum_series(chunk)
            if not self._can_sweep:
                solve = self._system.solve_transposed if transposed else self._system.solve
                chunk[:] = solve(np.pad(chunk, ((0, 1), (0, 0))))[:-1]
        return b

    @cached_property
    def _system(self) -> TransientSystem:
        rates = append_state(self._arcs, self._exit_rates, np.zeros(self._arcs.size))
        return TransientSystem(rates, np.arange(rates.size) < self._arcs.size)

    @cached_property
    def _sweep_system(self) -> _SweepSystem:
        arcs = self._arcs
        in_degrees = np.bincount(arcs.indices, minlength=arcs.size)
        has_inflow, has_outflow = in_degrees > 0, arcs.get_degrees() > 0
        sources, order = np.flatnonzero(~has_inflow), np.flatnonzero(has_inflow & has_outflow)
        sinks = np.flatnonzero(has_inflow & ~has_outflow)
        source_rows = arcs.tocsr()[sources]
        in_degrees -= np.bincount(source_rows.indices, minlength=arcs.size)
        order = order[order_by_degree(in_degrees[order])].astype(np.int32)
        total_rates = arcs.sum_rows() + self._exit_rates
        incoming = extract_subsystem(arcs, order)[0].transpose().divide_rows(total_rates[order])
        return _SweepSystem(incoming, order, sources, sinks, source_rows, total_rates[:, None])

    def _sum_series(self, b: np.ndarray) -> bool:
        """Sum the Gauss–Seidel increments into `b`; return whether the series converged.

        Each term is the previous one times a nonnegative matrix. If it lies between `min_ratio` and
        `max_ratio` times the previous one in every entry, so do all later terms (Collatz–Wielandt
        bounds). If term k is at most `fraction` of the sum, the tail is at most ``k * fraction`` of
        it.
        """
        incoming, order, sources, sinks, source_rows, total_rates = self._sweep_system
        source_visits = b[sources] / total_rates[sources]
        sums = np.divide((b + source_rows.T @ source_visits)[order], total_rates[order], order="C")
        terms = np.zeros(sums.shape)
        lanes, sweep = np.empty((4, b.shape[1])), _build_sweep_kernel(b.shape[1] == 1)
        arguments = tuple(incoming), terms.reshape(-1), sums.reshape(-1), lanes
        if not any(sweep(*arguments, sweep_number) for sweep_number in range(1, _MAX_SWEEPS)):
            return False
        terms *= lanes[0]
        b[order] = np.add(sums, terms, out=sums)
        b[sources] = source_visits
        if len(sinks):
            b[sinks] = (b[sinks] + (self._arcs.tocsr().T @ b)[sinks]) / total_rates[sinks]
        return True


@inline_kernel
def _get_arc(incoming: Arrays, arc: int, width: int) -> tuple[np.uint64, float]:
    """Return the offset of the lanes of the arc's tail, and the arc's weight."""
    return np.uint64(incoming[1][np.uint64(arc)] * width), incoming[2][np.uint64(arc)]


@cache
def _build_sweep_kernel(is_single: bool) -> Callable[..., bool]:
    """Build the sweep kernel; if `is_single`, the loops over lanes are compiled away."""

    def sweep(
        incoming: Arrays, terms: np.ndarray, sums: np.ndarray, lanes: np.ndarray, sweep_number: int
    ) -> bool:
        """Add a term; on convergence return True, with the tail's factor in ``lanes[0]``."""
        indptr, width = incoming[0], 1 if is_single else lanes.shape[1]
        min_ratio, max_ratio, fraction, new_term = lanes[0], lanes[1], lanes[2], lanes[3]
        for j in range(width):
            min_ratio[j], max_ratio[j], fraction[j] = 1.0, 0.0, 0.0
        checks_convergence = sweep_number % _CHECK_INTERVAL_SWEEPS == 0
        for v in range(len(indptr) - 1):
            offset, arc, stop = np.uint64(v * width), np.int64(indptr[v]), indptr[v + 1]
            for j in range(width):
                new_term[j] = sums[offset + np.uint64(j)] if sweep_number == 1 else 0.0
            while arc + 4 <= stop:  # Unrolled by four, since the stores dominate.
                (a, p), (b, q) = _get_arc(incoming, arc, width), _get_arc(incoming, arc + 1, width)
                (c, r) = _get_arc(incoming, arc + 2, width)
                (d, s) = _get_arc(incoming, arc + 3, width)
                for j in range(width):
                    k = np.uint64(j)
                    new_term[j] += (
                        p * terms[a + k] + q * terms[b + k] + (r * terms[c + k] + s * terms[d + k])
                    )
                arc += 4
            for remaining_arc in range(arc, stop):
                a, p = _get_arc(incoming, remaining_arc, width)
                for j in range(width):
                    new_term[j] += p * terms[a + np.uint64(j)]
            for j in range(width if sweep_number > 1 else 0):
                sums[offset + np.uint64(j)] += new_term[j]
            for j in range(width if sweep_number == 1 else 0):
                sums[offset + np.uint64(j)] = new_term[j]
            for j in range(width if checks_convergence else 0):
                # A ratio of 0 / 0 is NaN, which both comparisons ignore.
                ratio = new_term[j] / terms[offset + np.uint64(j)]
                min_ratio[j] = ratio if ratio < min_ratio[j] else min_ratio[j]
                max_ratio[j] = ratio if ratio > max_ratio[j] else max_ratio[j]
                fraction[j] = max(
                    fraction[j], new_term[j] / (sums[offset + np.uint64(j)] + UNDERFLOW_THRESHOLD)
                )
            for j in range(width):
                terms[offset + np.uint64(j)] = new_term[j]
        error = 0.0
        for j in range(width):
            ratio_bound = min(max_ratio[j] + _RATIO_ATOL, 1.0)
            min_ratio[j] = (
                min_ratio[j] / (1 - min_ratio[j]) if min_ratio[j] < ratio_bound < 1 else 0.0
            )
            error = max(
                error,
                fraction[j] * min(sweep_number, ratio_bound / (1 - ratio_bound) - min_ratio[j]),
            )
        return checks_convergence and error <= SOLVE_RTOL

    sweep.__qualname__ += f"_{is_single}"
    return kernel(sweep)
