"""Multifrontal factorization: assemble each front, eliminate its pivots, and update its parent."""

from functools import cached_property
from typing import Any

import numpy as np

from graphwalks.core.csr import Arcs
from graphwalks.core.jit import inline_kernel, is_cancelled, kernel
from graphwalks.core.jit.blas import solve_triangular, subtract_product
from graphwalks.core.runner import run_interruptibly
from graphwalks.solvers.csr_operations import Arrays
from graphwalks.solvers.linear.elimination.blocks import substitute_block, transpose_factors
from graphwalks.solvers.linear.elimination.dense import allocate_scratch, eliminate_front
from graphwalks.solvers.linear.elimination.fronts import load_border_block, store_child_blocks
from graphwalks.solvers.linear.elimination.resistances import compute_selected_resistances
from graphwalks.solvers.linear.elimination.symbolic import SymbolicFactorization
from graphwalks.solvers.linear.extended_range import add, add_multiple, divide, multiply, negate

_CHUNK_ROWS = 256  # Per BLAS call, which Ctrl-C cannot interrupt.


class SparseFactor:
    """Sparse LU factors, in floats or extended range according to the dtype of the rates.

    Parameters
    ----------
    arcs, backward
        The rates within classes, and their transpose.
    cross_arcs
        The rates from each class to later classes.
    exit_rates
        Each state's total rate out of its class, including `cross_arcs`.
    """

    def __init__(
        self,
        plan: SymbolicFactorization,
        arcs: Arcs,
        backward: Arcs,
        cross_arcs: Arcs,
        exit_rates: np.ndarray,
    ) -> None:
        self._plan = plan
        self._cross_arcs = tuple(cross_arcs)
        self._max_front_size = plan.get_max_front_size()
        self._factors = np.empty(plan.factor_offsets[-1], exit_rates.dtype)
        front = np.empty(self._max_front_size * (self._max_front_size + 1), exit_rates.dtype)
        workspace = front, np.empty(plan.stack_offsets[-1], exit_rates.dtype), allocate_scratch()
        index_buffers = np.zeros((2, arcs.size + 1), np.int32)
        arguments = (
            tuple(plan),
            (tuple(arcs), tuple(backward), exit_rates),
            self._factors,
            workspace,
            index_buffers,
        )
        run_interruptibly(
            _factorize_fronts, *arguments, cost=plan.count_multiplications() + 200.0 * arcs.size
        )

    def get_pivots(self) -> np.ndarray:
        """Return the pivots: each state's total rate to later states and to the exit."""
        plan = self._plan
        fronts = np.arange(len(plan.pivot_counts)).repeat(plan.pivot_counts)
        ranks = np.arange(len(fronts)) - (plan.pivot_counts.cumsum() - plan.pivot_counts)[fronts]
        pivots = np.empty(len(fronts), self._factors.dtype)
        diagonal = plan.factor_offsets[fronts] + ranks * (np.diff(plan.starts)[fronts] + 1)
        pivots[plan.members[plan.starts[fronts] + ranks]] = self._factors[diagonal]
        return pivots

    def get_last_front(self) -> np.ndarray:
        """Return the factors of the last front, which has no border, as a square matrix."""
        size = int(self._plan.pivot_counts[-1])
        return self._factors[-size * size :].reshape(size, size)

    def solve(self, b: np.ndarray, transposed: bool = False) -> np.ndarray:
        """Solve for a vector, or in place for a matrix, which requires floats and no cross arcs."""
        if b.ndim == 2:
            x, width = np.ascontiguousarray(b), b.shape[1]
            factors = self._transposed_factors if transposed else self._factors
            block = (
                tuple(self._plan),
                factors,
                x.reshape(-1),
                width,
                np.empty(self._max_front_size * width),
            )
            run_interruptibly(substitute_block, *block, cost=width * len(factors) / 4)
            return x
        x, local = b.copy(), np.empty(self._max_front_size, b.dtype)
        arguments = tuple(self._plan), self._factors, self._cross_arcs, x, local
        cost = 2.0 * len(self._factors)
        run_interruptibly(
            _solve_vector_transposed if transposed else _solve_vector, *arguments, cost=cost
        )
        return x

    def compute_inverse_diagonal(self) -> np.ndarray:
        """Compute the diagonal of the inverse, in floats, at about twice the factorization cost."""
        plan, size = self._plan, int(self._plan.pivot_counts.sum())
        diagonal, local_indices = np.empty(size), np.empty(size, np.int32)
        workspace = np.empty(plan.get_max_front_size() ** 2), np.empty(plan.stack_offsets[-1])
        cost = plan.count_multiplications() + 500.0 * size
        run_interruptibly(
            _run_selected_inversion,
            tuple(plan),
            self._factors,
            workspace,
            local_indices,
            diagonal,
            cost=cost,
        )
        return diagonal

    def compute_resistances(self, conductances: Arcs, scales: np.ndarray) -> np.ndarray:
        """Compute the effective resistance on one arc of each edge.

        The factorized matrix must be `conductances` with its rows divided by `scales`.
        """
        plan = self._plan
        resistances = np.zeros(len(conductances.data))
        local_indices = np.full(conductances.size, -1, np.int32)
        workspace = np.empty(self._max_front_size**2), np.empty(plan.stack_offsets[-1])
        arguments = (
            tuple(plan),
            self._factors,
            (*conductances[:2], scales),
            (*workspace, local_indices),
            resistances,
        )
        run_interruptibly(
            compute_selected_resistances,
            *arguments,
            cost=plan.count_multiplications() + 500.0 * conductances.size,
        )
        return resistances

    @cached_property
    def _transposed_factors(self) -> np.ndarray:
        transposed = np.empty_like(self._factors)
        transpose_factors(tuple(self._plan), self._factors, transposed)
        return transposed


@inline_kernel
def _copy_range(
    out: np.ndarray, out_offset: int, source: np.ndarray, offset: int, count: int
) -> None:
    for j in range(count):
        out[np.uint64(out_offset + j)] = source[np.uint64(offset + j)]


@kernel
def _factorize_fronts(
    plan: Arrays,
    system: tuple[Arrays, Arrays, np.ndarray],
    factors: np.ndarray,
    workspace: Arrays,
    index_buffers: np.ndarray,
    cancel_flag: np.ndarray,
) -> None:
    """Assemble and eliminate each front in postorder, writing the result to `factors`."""
    (
        starts,
        members,
        pivot_counts,
        last_child,
        previous_sibling,
        factor_offsets,
        stack_offsets,
        _,
    ) = plan
    arcs, backward, exit_rates = system
    front, stack, scratch = workspace
    # An eliminated state has local index -1.
    local_indices = index_buffers[0]
    parent_indices = index_buffers[1]
    for f in range(len(pivot_counts)):
        first, pivot_count = starts[f], np.int64(pivot_counts[f])
        size = starts[f + 1] - first
        width, border_size = size + 1, size - pivot_count
        for j in range(size * width):
            front[np.uint64(j)] = 0
        for i in range(size):
            local_indices[members[first + i]] = i
        for i in range(pivot_count):
            u = members[first + i]
            front[i * width + size] = negate(exit_rates[u])
            for arc in range(arcs[0][u], arcs[0][u + 1]):
                if local_indices[arcs[1][arc]] >= 0:
                    front[i * width + local_indices[arcs[1][arc]]] = negate(arcs[2][arc])
            for arc in range(backward[0][u], backward[0][u + 1]):
                if local_indices[backward[1][arc]] >= pivot_count:
                    front[local_indices[backward[1][arc]] * width + i] = negate(backward[2][arc])
        child = last_child[f]
        while child >= 0:
            update_size = starts[child + 1] - starts[child] - pivot_counts[child]
            for j in range(update_size):
                parent_indices[j] = local_indices[members[starts[child + 1] - update_size + j]]
            parent_indices[update_size] = size
            for i in range(update_size):
                row = parent_indices[i] * width
                source = stack_offsets[child] + i * (update_size + 1)
                for j in range(update_size + 1):
                    index = np.uint64(row + parent_indices[np.uint64(j)])
                    front[index] = add(front[index], stack[np.uint64(source + j)])
            child = previous_sibling[child]
        eliminate_front(front, size, pivot_count, scratch, cancel_flag)
        if is_cancelled(cancel_flag):
            return
        for i in range(pivot_count):
            local_indices[members[first + i]] = -1
            _copy_range(factors, factor_offsets[f] + i * size, front, i * width, size)
        for i in range(border_size):
            row = (pivot_count + i) * width
            _copy_range(
                factors, factor_offsets[f] + (size + i) * pivot_count, front, row, pivot_count
            )
            _copy_range(
                stack,
                stack_offsets[f] + i * (border_size + 1),
                front,
                row + pivot_count,
                border_size + 1,
            )


@inline_kernel
def _subtract_dot_product(
    value: Any, row: np.ndarray, offset: int, x: np.ndarray, start: int, stop: int
) -> Any:
    """Return ``value - row[offset + start:offset + stop] @ x[start:stop]``."""
    total = negate(value)
    for j in range(start, stop):
        total = add(total, multiply(row[np.uint64(offset + j)], x[np.uint64(j)]))
    return negate(total)


@kernel
def _solve_vector(
    plan: Arrays,
    factors: np.ndarray,
    cross_arcs: Arrays,
    x: np.ndarray,
    local: np.ndarray,
    cancel_flag: np.ndarray,
) -> None:
    """Solve from the last class to the first: gather along cross arcs, then substitute."""
    starts, members, pivot_counts, _, _, factor_offsets, _, class_offsets = plan
    for class_index in range(len(class_offsets) - 2, -1, -1):
        for f in range(class_offsets[class_index], class_offsets[class_index + 1]):
            first = starts[f]
            pivot_count = np.int64(pivot_counts[f])
            size = starts[f + 1] - starts[f]
            for i in range(pivot_count):
                u, row = members[first + i], factor_offsets[f] + i * size
                value = x[u]
                for arc in range(cross_arcs[0][u], cross_arcs[0][u + 1]):
                    value = add(value, multiply(cross_arcs[2][arc], x[cross_arcs[1][arc]]))
                x[u] = local[i] = divide(
                    _subtract_dot_product(value, factors, row, local, 0, i), factors[row + i]
                )
            for i in range(pivot_count, size):
                u = members[first + i]
                row = factor_offsets[f] + (size + i - pivot_count) * pivot_count
                x[u] = _subtract_dot_product(x[u], factors, row, local, 0, pivot_count)
        for f in range(class_offsets[class_index + 1] - 1, class_offsets[class_index] - 1, -1):
            first, size = starts[f], starts[f + 1] - starts[f]
            for i in range(size):
                local[i] = x[members[first + i]]
            for i in range(pivot_counts[f] - 1, -1, -1):
                value = _subtract_dot_product(
                    local[i], factors, factor_offsets[f] + i * size, local, i + 1, size
                )
                x[members[first + i]] = local[i] = value
        if is_cancelled(cancel_flag):
            return


@kernel
def _solve_vector_transposed(
    plan: Arrays,
    factors: np.ndarray,
    cross_arcs: Arrays,
    x: np.ndarray,
    local: np.ndarray,
    cancel_flag: np.ndarray,
) -> None:
    """Solve from the first class to the last: substitute, then scatter along cross arcs."""
    starts, members, pivot_counts, _, _, factor_offsets, _, class_offsets = plan
    for class_index in range(len(class_offsets) - 1):
        for f in range(class_offsets[class_index], class_offsets[class_index + 1]):
            first, size = starts[f], starts[f + 1] - starts[f]
            for i in range(size):
                local[i] = x[members[first + i]]
            for i in range(pivot_counts[f]):
                row = factor_offsets[f] + i * size
                add_multiple(local, i + 1, factors, row + i + 1, size - i - 1, negate(local[i]))
            for i in range(size):
                x[members[first + i]] = local[i]
        for f in range(class_offsets[class_index + 1] - 1, class_offsets[class_index] - 1, -1):
            first = starts[f]
            pivot_count = np.int64(pivot_counts[f])
            size = starts[f + 1] - starts[f]
            for i in range(pivot_count):
                local[i] = x[members[first + i]]
            for i in range(pivot_count, size):
                row = factor_offsets[f] + (size + i - pivot_count) * pivot_count
                add_multiple(local, 0, factors, row, pivot_count, negate(x[members[first + i]]))
            for i in range(pivot_count - 1, -1, -1):
                u, row = members[first + i], factor_offsets[f] + i * size
                x[u] = value = divide(local[i], factors[row + i])
                add_multiple(local, 0, factors, row, i, negate(value))
                for arc in range(cross_arcs[0][u], cross_arcs[0][u + 1]):
                    x[cross_arcs[1][arc]] = add(
                        x[cross_arcs[1][arc]], multiply(cross_arcs[2][arc], value)
                    )
        if is_cancelled(cancel_flag):
            return


@kernel
def _run_selected_inversion(
    plan: Arrays,
    factors: np.ndarray,
    workspace: Arrays,
    local_indices: np.ndarray,
    diagonal: np.ndarray,
    cancel_flag: np.ndarray,
) -> None:
    """Compute the inverse Z on each front, from the root down, without subtraction.

    With pivots P and border B, whose block Z_BB the parent supplies:
    ``Z_BP = -Z_BB L_BP / L_PP``, and ``U_PP [Z_PP, Z_PB] = [1 / L_PP, 0] - U_PB [Z_BP, Z_BB]``.
    """
    starts, members, pivot_counts, _, _, factor_offsets, _, _ = plan
    z, stack = workspace
    for f in range(len(pivot_counts) - 1, -1, -1):
        first, pivot_count, size = starts[f], np.int64(pivot_counts[f]), starts[f + 1] - starts[f]
        border_size, offset = size - pivot_count, factor_offsets[f]
        load_border_block(plan, f, stack, z)
        for i in range(pivot_count):
            z[i * size + i] = 1
        lu, columns = (factors, offset, size), (factors, offset + pivot_count * size, pivot_count)
        for i in range(0, size, _CHUNK_ROWS):
            rows, chunk = min(_CHUNK_ROWS, size - i), (z, i * size, size)
            if i + rows > pivot_count:
                subtract_product(
                    chunk,
                    (z, i * size + pivot_count, size),
                    columns,
                    rows,
                    border_size,
                    pivot_count,
                )
            solve_triangular(chunk, lu, rows, min(pivot_count, i + rows), False, True)
            if is_cancelled(cancel_flag):
                return
        for j in range(0, size, _CHUNK_ROWS):
            column_count = min(_CHUNK_ROWS, size - j)
            chunk = (z, j, size)
            border_chunk = (z, pivot_count * size + j, size)
            subtract_product(
                chunk,
                (factors, offset + pivot_count, size),
                border_chunk,
                pivot_count,
                border_size,
                column_count,
            )
            solve_triangular(chunk, lu, pivot_count, column_count, True, False)
            if is_cancelled(cancel_flag):
                return
        for i in range(pivot_count):
            diagonal[members[first + i]] = z[i * size + i]
        store_child_blocks(plan, f, z, local_indices, stack)
