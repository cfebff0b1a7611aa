"""Iterative refinement of Krylov solutions, until an error bound holds in every entry.

The matrix ``A`` is an M-matrix, so its inverse is nonnegative. If ``A h >= g > 0``, a residual of
at most ``c * g`` implies an error of at most ``c * h``, componentwise. Residuals are computed so
that rounding is equivalent to a relative perturbation of the rates, which is harmless.
"""

from collections.abc import Callable

import numpy as np

from graphwalks.core.csr import Arcs
from graphwalks.core.errors import ConvergenceError
from graphwalks.core.jit import inline_kernel, kernel
from graphwalks.solvers.csr_operations import order_by_degree
from graphwalks.solvers.linear.cost_model import BLOCK_COLUMN_FRACTION
from graphwalks.solvers.linear.krylov.hierarchy import Grid, Level
from graphwalks.solvers.linear.krylov.iteration import reduce_residual
from graphwalks.solvers.linear.krylov.lanes import LANE_COUNT
from graphwalks.solvers.linear.submatrix import extract_subsystem
from graphwalks.solvers.tolerances import UNDERFLOW_THRESHOLD

_MIN_RESIDUAL_REDUCTION = 1e-10  # Per refinement; cancellation in the products prevents much more.
_MAX_REFINEMENTS = 5  # Two usually suffice.
_ROUNDING_RTOL, _SYMMETRY_RTOL = 1e-15, 1e-10
_UNDERFLOW_ATOL = 1e-318  # The error of a residual whose terms are subnormal.
_MIN_MEASURE_RATIO = 1e-100  # Keeps the flows far from underflow.
_WEIGHT_SMOOTHING_STEPS = 10  # Enough for the ratios of the flows through neighboring states.
_MIN_BLOCK_COLUMNS = 3  # Fewer columns are faster one at a time than in a padded block.
# A right-hand side with a smaller ratio between its entries is a poor choice of ``g``.
_MIN_SOURCE_RATIO = 1e-2
_SORT_WINDOW_STATES = 2048  # Sorting only this many at a time keeps neighbors close in memory.


class KrylovSolver:
    """Solver for a transient system, which keeps its preconditioners between solves."""

    def __init__(self, arcs: Arcs, exit_rates: np.ndarray) -> None:
        self._order, self._ranks = _order_by_row_shape(arcs), np.empty(arcs.size, np.int32)
        self._ranks[self._order] = np.arange(arcs.size)
        arcs, exit_rates = extract_subsystem(arcs, self._order)[0], exit_rates[self._order]
        self._arcs, self._exit_rates = arcs, exit_rates
        measure = _guess_reversible_measure(arcs)
        self._weights = _approximate_measure(arcs, exit_rates) if measure is None else measure
        flows = arcs.divide_rows(1 / self._weights)
        self._grid = Grid(flows, exit_rates * self._weights, measure is not None)
        self._levels: dict[bool, Level] = {}
        self._bound_vectors: dict[bool, tuple[np.ndarray, np.ndarray]] = {}
        self.expected_solve_count = 1.0
        """The number of solves over which the setup of a hierarchy would be amortized."""
        self.product_count = 0.0
        """The cost so far, in single-level products with one vector."""

    def solve(self, b: np.ndarray, transposed: bool, tolerance: float) -> np.ndarray:
        """Solve for each column to relative `tolerance` in every entry, or raise."""
        return self._solve_blocks(b, lambda rows: self._refine(rows.copy(), transposed, tolerance))

    def approximate(self, b: np.ndarray, reduction: float) -> np.ndarray:
        """Reduce the residual of each signed column by the factor `reduction`, with no bound."""
        return self._solve_blocks(b, lambda rows: self._iterate(rows, False, reduction))

    def _solve_blocks(
        self, b: np.ndarray, solve_rows: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """Apply `solve_rows` to each block of columns of `b`, transposed and in sorted order."""
        x = b.take(self._order, axis=0)
        for columns in _split_columns(b.shape[1]):
            x[:, columns] = solve_rows(x[:, columns].T).T
        return x.take(self._ranks, axis=0)

    def _refine(self, sources: np.ndarray, transposed: bool, tolerance: float) -> np.ndarray:
        """Solve for each row of `sources`."""
        x, residuals, reduction = np.zeros(sources.shape), sources.copy(), tolerance / 30
        relative_sources = sources / self._get_unit_source(transposed)
        is_uniform = relative_sources.min(axis=1) > _MIN_SOURCE_RATIO * relative_sources.max(axis=1)
        rounding_bounds = np.zeros(len(sources))
        for _ in range(_MAX_REFINEMENTS):
            steps = self._iterate(residuals, transposed, max(reduction, _MIN_RESIDUAL_REDUCTION))
            x += steps
            residuals -= self._apply_matrix(steps, transposed)
            h, g = (
                (x, sources - residuals)
                if is_uniform.all()
                else self._get_bound_vectors(transposed)
            )
            residual_bounds = np.abs(residuals / g).max(axis=1) + _UNDERFLOW_ATOL / g.min(axis=1)
            # An error that a later step cancels leaves its rounding error behind.
            rounding_bounds += _ROUNDING_RTOL * residual_bounds
            amplifications = np.abs(h / x).max(axis=1)
            error = float(((residual_bounds + rounding_bounds) * amplifications).max())
            if error <= tolerance and g.min() > 0 and x.min() > UNDERFLOW_THRESHOLD:
                return x
            if not (rounding_bounds * amplifications).max() < tolerance / 2:
                break
            reduction = min(tolerance / error, 1) / 10
        raise ConvergenceError("Krylov iteration did not reach the tolerance in every entry")

    def _get_unit_source(self, transposed: bool) -> np.ndarray:
        """Return the right-hand side that is 1 in every entry once the diagonal is scaled to 1."""
        return self._grid.totals if transposed else self._grid.totals / self._weights

    def _get_bound_vectors(self, transposed: bool) -> tuple[np.ndarray, np.ndarray]:
        """Return ``h``, about the steps to exit, and ``g = A h``, for any right-hand side."""
        if transposed not in self._bound_vectors:
            source = self._get_unit_source(transposed)[None]
            h = self._refine(source, transposed, 0.3)
            self._bound_vectors[transposed] = h, self._apply_matrix(h, transposed)
        return self._bound_vectors[transposed]

    def _apply_matrix(self, rows: np.ndarray, transposed: bool) -> np.ndarray:
        products = np.multiply(rows, self._exit_rates, order="C")
        for row, product in zip(rows, products, strict=True):
            if transposed:
                _add_net_outflows(*self._arcs, row, product, np.zeros(len(row)))
            else:
                _add_differences(*self._arcs, row, product)
        return products

    def _iterate(self, sources: np.ndarray, transposed: bool, reduction: float) -> np.ndarray:
        """Solve approximately for each row, on one level or, if that is too slow, on several."""
        is_reversed = transposed and not self._grid.is_symmetric
        if is_reversed not in self._levels:
            self._levels[is_reversed] = Level(self._grid, is_reversed)
        level, scales, count = self._levels[is_reversed], self._grid.scales, len(sources)
        scaled_sources = sources * (scales / self._get_unit_source(transposed))
        norms = np.abs(scaled_sources).max(axis=1, keepdims=True) + UNDERFLOW_THRESHOLD
        block = np.zeros((len(scales), LANE_COUNT if count > 1 else 1))
        np.divide(scaled_sources, norms, out=block.T[:count])
        solution, cost = reduce_residual(level, block, reduction, self.expected_solve_count)
        self.product_count += cost * max(block.shape[1] * BLOCK_COLUMN_FRACTION, 1)
        factors = self._weights / scales if transposed else 1 / scales
        return np.multiply(solution.T[:count], factors, order="C") * norms


def _split_columns(column_count: int) -> list[slice]:
    """Split the columns into blocks, and single columns where a block would be mostly padding."""
    remainder = column_count % LANE_COUNT
    blocked_count = column_count - (remainder if remainder < _MIN_BLOCK_COLUMNS else 0)
    return [slice(start, start + LANE_COUNT) for start in range(0, blocked_count, LANE_COUNT)] + [
        slice(start, start + 1) for start in range(blocked_count, column_count)
    ]


def _order_by_row_shape(arcs: Arcs) -> np.ndarray:
    """Sort windows of states by degree, then by the number of arcs to earlier states.

    If they were sorted by degree, few move past a neighbor. Consecutive rows of each triangle then
    have equal lengths, which makes the branches of a substitution predictable.
    """
    lower_counts = np.empty(arcs.size, np.int32)
    _count_lower_arcs(arcs.indptr, arcs.indices, lower_counts)
    keys = np.minimum(arcs.get_degrees(), 255) * 256 + np.minimum(lower_counts, 255)
    return order_by_degree(keys, _SORT_WINDOW_STATES)


def _guess_reversible_measure(arcs: Arcs) -> np.ndarray | None:
    """Return a measure that makes the flows symmetric in a product with a random vector, or None.

    It only selects and scales the iteration, so it need not pass the slower test of every arc.
    """
    measure, workspace = np.zeros(arcs.size), np.full((2, arcs.size), -1, np.int32)
    _balance_spanning_tree(*arcs, measure, workspace)
    if not measure.min() > _MIN_MEASURE_RATIO * measure.max():
        return None
    matrix, probe = arcs.tocsr(), np.random.default_rng(0).random(arcs.size)
    outflows, inflows = measure * (matrix @ probe), matrix.T @ (measure * probe)
    return measure if (np.abs(outflows - inflows) <= _SYMMETRY_RTOL * outflows).all() else None


def _approximate_measure(arcs: Arcs, exit_rates: np.ndarray) -> np.ndarray:
    """Approximate the slowest left eigenvector locally, by steps of the lazy jump chain."""
    total_rates, incoming = arcs.sum_rows() + exit_rates, arcs.tocsr().T
    measure = total_rates.min() / total_rates
    for _ in range(_WEIGHT_SMOOTHING_STEPS):
        measure = 0.25 * measure + 0.75 * (incoming @ measure) / total_rates
    return measure


@kernel
def _count_lower_arcs(indptr: np.ndarray, indices: np.ndarray, counts: np.ndarray) -> None:
    for u in range(len(counts)):
        count = 0
        for arc in range(indptr[u], indptr[u + 1]):
            count += indices[np.uint64(arc)] < u
        counts[u] = count


@kernel
def _balance_spanning_tree(
    indptr: np.ndarray,
    indices: np.ndarray,
    rates: np.ndarray,
    measure: np.ndarray,
    workspace: np.ndarray,
) -> None:
    """Solve detailed balance on a breadth-first tree; stop at an arc that has no reverse."""
    queue, parents = workspace[0], workspace[1]
    queue[0], parents[0], head, tail = 0, 0, 0, 1
    while head < tail:
        u, reverse_rate, first_child = queue[head], 0.0, tail
        for arc in range(indptr[u], indptr[u + 1]):
            v = indices[np.uint64(arc)]
            if v == parents[u]:
                reverse_rate = rates[arc]
            elif parents[np.uint32(v)] < 0:
                queue[tail], parents[v], measure[v] = v, u, rates[arc]
                tail += 1
        if head and not reverse_rate:
            measure[u] = 0
            return
        measure[u] = measure[u] / reverse_rate if head else 1.0
        for position in range(first_child, tail):
            measure[queue[position]] *= measure[u]
        head += 1


@kernel
def _add_differences(
    indptr: np.ndarray, indices: np.ndarray, rates: np.ndarray, x: np.ndarray, out: np.ndarray
) -> None:
    """Add the Laplacian times `x` to `out`, taking differences first to limit rounding error."""
    for u in range(len(x)):
        total = 0.0
        for arc in range(indptr[u], indptr[u + 1]):
            total += rates[np.uint64(arc)] * (x[u] - x[np.uint32(indices[np.uint64(arc)])])
        out[u] += total


@inline_kernel
def _add_compensated(sums: np.ndarray, errors: np.ndarray, index: np.uint64, term: float) -> None:
    """Add `term` to ``sums[index]``, and the rounding error of that to ``errors[index]``."""
    previous = sums[index]
    sums[index] = total = previous + term
    rounded_term = total - previous
    errors[index] += (previous - (total - rounded_term)) + (term - rounded_term)


@kernel
def _add_net_outflows(
    indptr: np.ndarray,
    indices: np.ndarray,
    rates: np.ndarray,
    x: np.ndarray,
    out: np.ndarray,
    errors: np.ndarray,
) -> None:
    """Add `x` times the Laplacian to `out`, with compensated sums, which conserve the flow."""
    for u in range(len(x)):
        for arc in range(indptr[u], indptr[u + 1]):
            flow = x[u] * rates[np.uint64(arc)]
            _add_compensated(out, errors, np.uint64(u), flow)
            _add_compensated(out, errors, np.uint64(indices[np.uint64(arc)]), -flow)
    for u in range(len(x)):
        out[u] += errors[u]
