"""Aggregation multigrid with symmetric Gauss–Seidel smoothing, at one pass over the arcs per level.

Each level is scaled to ``A = I - L - U``, with strictly triangular ``L`` and ``U``. The iteration
runs on ``inv(I - L) A inv(I - U)``, whose product takes only the two substitutions (Eisenstat's
form). In those variables a multigrid cycle is ``I + L P inv(C) R U``, for the prolongation ``P``,
the coarse matrix ``C`` and the restriction ``R``.
"""

from functools import cached_property

import numpy as np

from graphwalks.core.csr import Arcs
from graphwalks.core.jit import kernel
from graphwalks.solvers.csr_operations import Arrays, to_dense
from graphwalks.solvers.linear.elimination import DenseFactor
from graphwalks.solvers.linear.krylov.lanes import add_product, substitute, update_block
from graphwalks.solvers.linear.multilevel import aggregate_states

_MAX_COARSEST_STATES = 300  # A dense product of this size costs about one level's call overhead.
_MAX_COARSENING_RATIO = 0.8  # With more aggregates per state, a level is not worth its cost.
_W_CYCLE_ARC_RATIO = 2.5  # Two visits to a level this much smaller keep the total work linear.
# Piecewise constant interpolation corrects too little. Below 2, a W-cycle stays positive definite.
_OVERCORRECTION = 1.6


class Grid:
    """The `flows` between the states of one level, and out of the system.

    The matrix has `totals` on its diagonal and minus `flows` elsewhere. Its unknowns are multiplied
    by `scales`, which keeps a symmetric matrix symmetric when the diagonal is scaled to 1.
    """

    def __init__(self, flows: Arcs, exit_flows: np.ndarray, is_symmetric: bool) -> None:
        self.flows, self.exit_flows, self.is_symmetric = flows, exit_flows, is_symmetric
        self.totals = flows.sum_rows() + exit_flows
        self.scales = np.sqrt(self.totals) if is_symmetric else np.ones(flows.size)

    @cached_property
    def coarsening(self) -> tuple[np.ndarray, Grid]:
        """The aggregate of each state, and the grid of the aggregates."""
        aggregates, _, flows = aggregate_states(self.flows, self.totals)
        if flows.size > _MAX_COARSENING_RATIO * self.flows.size:
            return self.merge_all_states()
        return aggregates, Grid(flows, np.bincount(aggregates, self.exit_flows), self.is_symmetric)

    def merge_all_states(self) -> tuple[np.ndarray, Grid]:
        """Coarsen to one aggregate: the constant mode is the slowest if exit rates are small."""
        flows, exit_flows = Arcs.from_dense(np.zeros((1, 1))), self.exit_flows.sum(keepdims=True)
        return np.zeros(self.flows.size, np.int32), Grid(flows, exit_flows, self.is_symmetric)


class Level:
    """The system of a `grid` or its transpose, with one coarse state until `deepen` is called."""

    def __init__(self, grid: Grid, transposed: bool) -> None:
        self.grid, self._transposed, self.is_multilevel = grid, transposed, False
        flows = grid.flows.transpose() if transposed else grid.flows
        lower, upper = (
            Arcs(np.zeros_like(flows.indptr), *map(np.empty_like, flows[1:])) for _ in range(2)
        )
        _split_triangles(tuple(flows), grid.totals, grid.scales, tuple(lower), tuple(upper))
        self._lower, self._upper = (
            Arcs(indptr, indices[: indptr[-1]], data[: indptr[-1]])
            for indptr, indices, data in (lower, upper)
        )
        self._connect(*grid.merge_all_states())

    def deepen(self) -> None:
        """Replace the single coarse state by a hierarchy of aggregates."""
        self._connect(*self.grid.coarsening)
        self.is_multilevel = True

    def transform_source(self, b: np.ndarray) -> np.ndarray:
        """Convert the scaled right-hand side `b`, in place, to that of Eisenstat's form."""
        return substitute(b, self._lower, False)

    def recover_solution(self, y: np.ndarray) -> np.ndarray:
        """Convert the solution `y` of Eisenstat's form, in place, to the scaled solution."""
        return substitute(y, self._upper, True)

    def multiply(self, y: np.ndarray) -> np.ndarray:
        """Multiply the block `y` by the matrix in Eisenstat's form."""
        x = self.recover_solution(y.copy())
        return update_block(self.transform_source(y - x), 1.0, x, 1.0)

    def precondition(self, residual: np.ndarray) -> np.ndarray:
        """Apply one multigrid cycle to the block `residual`."""
        source = np.zeros((self._restriction.size, residual.shape[1]))
        add_product(source, self._restriction, residual)
        if isinstance(coarser := self._coarser, np.ndarray):
            correction = coarser @ source
        else:
            source = coarser.transform_source(source)
            correction = coarser.precondition(source)
            if self._uses_w_cycle:
                source -= coarser.multiply(correction)
                correction += coarser.precondition(source)
            correction = coarser.recover_solution(correction)
        return add_product(residual.copy(), self._prolongation, correction)

    def _connect(self, aggregates: np.ndarray, coarse: Grid) -> None:
        """Build the transfers ``L P`` and ``R U``, and the solver for the `coarse` grid."""
        grid, size = self.grid, coarse.flows.size
        weights = grid.scales / coarse.scales[aggregates]
        restriction_weights = grid.totals / coarse.totals[aggregates] / weights
        self._uses_w_cycle = _W_CYCLE_ARC_RATIO * len(coarse.flows.data) < len(grid.flows.data)
        if self._uses_w_cycle and size > 1:
            weights *= _OVERCORRECTION
        states, ones = np.arange(len(aggregates), dtype=np.int32), np.ones(len(aggregates))
        if size == 1:  # Each transfer is a vector, and a product with one is far faster.
            row = self._upper.tocsr().T @ restriction_weights
            offsets = np.arange(len(states) + 1, dtype=np.int32)
            self._prolongation = Arcs(offsets, aggregates, self._lower.tocsr() @ weights)
            self._restriction = Arcs(offsets[[0, -1]], states, row)
        else:
            self._prolongation = _contract(self._lower, (states, ones), (aggregates, weights))
            row_map = aggregates, restriction_weights
            self._restriction = _contract(self._upper, row_map, (states, ones))
        self._coarser: Level | np.ndarray
        if size > _MAX_COARSEST_STATES:
            self._coarser = Level(coarse, self._transposed)
            self._coarser.deepen()
        else:
            factor = DenseFactor(to_dense(coarse.flows), coarse.exit_flows)
            inverse = factor.solve(np.diag(coarse.totals / coarse.scales), self._transposed)
            self._coarser = coarse.scales[:, None] * inverse


def _contract(matrix: Arcs, row_map: Arrays, column_map: Arrays) -> Arcs:
    """Sum the rows and the columns by group. Each map holds the group and weight of each state."""
    indptr = np.zeros(row_map[0].max() + 2, np.int32)
    result = Arcs(indptr, np.empty_like(matrix.indices), np.empty_like(matrix.data))
    workspace = np.full((3, matrix.size), -1, np.int32)
    _sum_groups(tuple(matrix), row_map, column_map, tuple(result), workspace)
    return Arcs(indptr, result.indices[: indptr[-1]].copy(), result.data[: indptr[-1]].copy())


@kernel
def _sum_groups(
    matrix: Arrays, row_map: Arrays, column_map: Arrays, result: Arrays, workspace: np.ndarray
) -> None:
    (indptr, indices, data), (result_indptr, result_indices, result_data) = matrix, result
    (row_groups, row_weights), (column_groups, column_weights) = row_map, column_map
    first_member, next_member, entry_by_column = workspace[0], workspace[1], workspace[2]
    for u in range(len(row_groups) - 1, -1, -1):
        next_member[u], first_member[row_groups[u]] = first_member[row_groups[u]], u
    entry_count = 0
    for row in range(len(result_indptr) - 1):
        u, row_start = first_member[row], entry_count
        while u >= 0:
            for arc in range(indptr[u], indptr[u + 1]):
                v = np.uint32(indices[np.uint64(arc)])
                column = np.uint32(column_groups[v])
                value = row_weights[u] * data[np.uint64(arc)] * column_weights[v]
                # Selection by arithmetic avoids an unpredictable branch.
                is_new = entry_by_column[column] < row_start
                entry = np.uint64(max(entry_by_column[column], is_new * entry_count))
                result_data[np.uint64(entry_count)] = 0
                result_data[entry] += value
                result_indices[entry], entry_by_column[column] = column, entry
                entry_count += is_new
            u = next_member[u]
        result_indptr[row + 1] = entry_count


@kernel
def _split_triangles(
    flows: Arrays, totals: np.ndarray, scales: np.ndarray, lower: Arrays, upper: Arrays
) -> None:
    """Scale the matrix to a unit diagonal, and write its strict triangles."""
    indptr, indices, data = flows
    lower_count = upper_count = np.uint64(0)
    for u in range(len(totals)):
        row_scale = scales[u] / totals[u]
        for arc in range(indptr[u], indptr[u + 1]):
            v = indices[np.uint64(arc)]
            # Writing to both triangles avoids an unpredictable branch.
            lower[1][lower_count] = upper[1][upper_count] = v
            value = data[np.uint64(arc)] * row_scale / scales[np.uint32(v)]
            lower[2][lower_count] = upper[2][upper_count] = value
            lower_count += np.uint64(v < u)
            upper_count += np.uint64(v > u)
        lower[0][u + 1], upper[0][u + 1] = lower_count, upper_count
