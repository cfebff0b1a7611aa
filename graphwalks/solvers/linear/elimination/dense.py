"""Grassmann–Taksar–Heyman (GTH) elimination on a dense front.

A front of `size` states is a flat row-major array of ``size + 1`` columns: minus the rates between
its states, then minus the exit rate. The diagonal is never read: a pivot is the sum of the
rest of its row. Every update then adds numbers of one sign, so every entry keeps its relative
accuracy. The result is ``L U``, with the pivots on the diagonal of ``L`` and ones on that of ``U``.
"""

import numpy as np
from scipy.linalg.blas import dtrsm

from graphwalks.core.jit import dispatch_by_dtype, is_cancelled, kernel
from graphwalks.core.jit.blas import solve_triangular, subtract_product
from graphwalks.core.runner import run_interruptibly
from graphwalks.solvers.linear.extended_range import add, add_multiple, clamp_pivot, divide, negate

BLOCK_SIZE = 32  # Pivots per block: their front fits in the L1 cache.
_PANEL_SIZE = 256  # Pivots per trailing update: enough for BLAS to reach peak speed.
_MAX_UNBLOCKED_STATES = 96  # On fewer states, blocking saves microseconds and is slow to compile.


class DenseFactor:
    """LU factors of a dense system, from its off-diagonal `rates` and `exit_rates`."""

    def __init__(self, rates: np.ndarray, exit_rates: np.ndarray) -> None:
        size = len(exit_rates)
        front = np.empty((size, size + 1))
        np.negative(rates, out=front[:, :size])
        np.negative(exit_rates, out=front[:, size])
        arguments = front.reshape(-1), size, size
        if size <= _MAX_UNBLOCKED_STATES:
            run_interruptibly(eliminate_unblocked, *arguments, cost=0)
        else:
            run_interruptibly(eliminate_blocked, *arguments, allocate_scratch(), cost=size**3 / 50)
        self._transposed = np.ascontiguousarray(front[:, :size]).T

    def get_pivots(self) -> np.ndarray:
        """Return the pivots: each state's total rate to later states and to the exit."""
        return self._transposed.diagonal()

    def solve(self, b: np.ndarray, transposed: bool = False) -> np.ndarray:
        """Solve for a vector, or for each column of a matrix."""
        # BLAS is column-major, so it receives the transposes of the factors and of `b`.
        x = b.reshape(len(b), -1).T
        for upper in (1, 0) if transposed else (0, 1):
            x = dtrsm(1.0, self._transposed, x, 1, upper, transposed, upper)
        return x.T.reshape(b.shape)

    def compute_inverse_diagonal(self) -> np.ndarray:
        """Compute the diagonal of the inverse."""
        size = len(self._transposed)
        # In chunks, since Ctrl-C cannot interrupt a BLAS call.
        chunks = [(start, min(_PANEL_SIZE, size - start)) for start in range(0, size, _PANEL_SIZE)]
        return np.hstack(
            [self.solve(np.eye(size, k, -start)).diagonal(-start).copy() for start, k in chunks]
        )


def allocate_scratch() -> np.ndarray:
    """Allocate the workspace for `eliminate_front`."""
    return np.empty(BLOCK_SIZE * (BLOCK_SIZE + 1))


@kernel
def eliminate_unblocked(
    front: np.ndarray, size: int, pivot_count: int, cancel_flag: np.ndarray
) -> None:
    """Eliminate the first `pivot_count` states of a front, one at a time."""
    width = size + 1
    for k in range(pivot_count):
        diagonal, trailing_size = k * width + k, size - k
        total = front[diagonal + 1]
        for j in range(diagonal + 2, diagonal + trailing_size + 1):
            total = add(total, front[np.uint64(j)])
        front[diagonal] = pivot = clamp_pivot(negate(total))
        for j in range(diagonal + 1, diagonal + trailing_size + 1):
            front[np.uint64(j)] = divide(front[np.uint64(j)], pivot)
        for i in range(1, trailing_size):
            lower_index = diagonal + i * width
            rate = front[np.uint64(lower_index)]
            if rate.real != 0:
                add_multiple(
                    front, lower_index + 1, front, diagonal + 1, trailing_size, negate(rate)
                )
        if is_cancelled(cancel_flag):
            return


@kernel
def eliminate_blocked(
    front: np.ndarray, size: int, pivot_count: int, scratch: np.ndarray, cancel_flag: np.ndarray
) -> None:
    """Eliminate by matrix products: blocks within panels, and one trailing update per panel."""
    width = size + 1
    for start in range(0, pivot_count, _PANEL_SIZE):
        stop = min(start + _PANEL_SIZE, pivot_count)
        for first in range(start, stop, BLOCK_SIZE):
            last = min(first + BLOCK_SIZE, stop)
            block_size = last - first
            eliminated_count = first - start
            diagonal_offset = first * width + first
            upper_offset, left_offset = start * width + first, first * width + start
            rows = (front, diagonal_offset, width)
            columns = (front, diagonal_offset + block_size * width, width)
            subtract_product(
                rows,
                (front, left_offset, width),
                (front, upper_offset, width),
                block_size,
                eliminated_count,
                width - first,
            )
            left = (front, left_offset + block_size * width, width)
            subtract_product(
                columns,
                left,
                (front, upper_offset, width),
                size - last,
                eliminated_count,
                block_size,
            )
            # Rates to states after the block count as exit rates, which gives the correct pivots.
            for i in range(block_size):
                row, exit_sum = diagonal_offset + i * width, 0.0
                for j in range(block_size):
                    scratch[np.uint64(i * (block_size + 1) + j)] = front[np.uint64(row + j)]
                for j in range(row + block_size, row + width - first):
                    exit_sum += front[np.uint64(j)]
                scratch[i * (block_size + 1) + block_size] = exit_sum
            eliminate_unblocked(scratch, block_size, block_size, cancel_flag)
            for i in range(block_size):
                for j in range(block_size):
                    entry = scratch[np.uint64(i * (block_size + 1) + j)]
                    front[np.uint64(diagonal_offset + i * width + j)] = entry
            solve_triangular(
                (front, diagonal_offset + block_size, width),
                rows,
                block_size,
                width - last,
                True,
                True,
            )
            solve_triangular(columns, rows, size - last, block_size, False, False)
        for row in range(stop, size, 8 * _PANEL_SIZE):
            if is_cancelled(cancel_flag):
                return
            subtract_product(
                (front, row * width + stop, width),
                (front, row * width + start, width),
                (front, start * width + stop, width),
                min(8 * _PANEL_SIZE, size - row),
                stop - start,
                width - stop,
            )


def _eliminate_floats(
    front: np.ndarray, size: int, pivot_count: int, scratch: np.ndarray, cancel_flag: np.ndarray
) -> None:
    if pivot_count * size * size < 2500:  # Less than the cost of calling BLAS.
        eliminate_unblocked(front, size, pivot_count, cancel_flag)
    else:
        eliminate_blocked(front, size, pivot_count, scratch, cancel_flag)


eliminate_front = dispatch_by_dtype(
    _eliminate_floats,
    lambda front, size, pivot_count, _, cancel_flag: eliminate_unblocked(
        front, size, pivot_count, cancel_flag
    ),
)
"""Elimination for use in kernels, dispatched on the front's size and dtype."""
