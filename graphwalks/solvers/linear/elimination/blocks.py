"""Forward and back substitution for many right-hand sides, by matrix products on each front."""

import numpy as np

from graphwalks.core.jit import inline_kernel, is_cancelled, kernel
from graphwalks.core.jit.blas import solve_triangular, subtract_product
from graphwalks.solvers.csr_operations import Arrays
from graphwalks.solvers.linear.extended_range import add_multiple

_MAX_UNBLOCKED_PIVOTS = 4  # Up to this count, the overhead of a BLAS call dominates.


@kernel
def transpose_factors(plan: Arrays, factors: np.ndarray, transposed_factors: np.ndarray) -> None:
    """Write the factors of the transpose in the same layout, with pivots in the lower factor."""
    starts, _, pivot_counts, _, _, factor_offsets, _, _ = plan
    for f in range(len(pivot_counts)):
        offset = factor_offsets[f]
        pivot_count = np.int64(pivot_counts[f])
        size = starts[f + 1] - starts[f]
        for i in range(pivot_count):
            transposed_factors[offset + i * size + i] = pivot = factors[offset + i * size + i]
            for j in range(i + 1, size):
                lower_index = (
                    offset
                    + i
                    + (j * size if j < pivot_count else (size + j - pivot_count) * pivot_count)
                )
                transposed_factors[lower_index] = factors[offset + i * size + j] * pivot
                transposed_factors[offset + i * size + j] = factors[lower_index] / pivot


@inline_kernel
def _copy_rows(
    x: np.ndarray, local: np.ndarray, rows: np.ndarray, width: int, scatter: bool
) -> None:
    """Gather `rows` of `x` into `local`, or if `scatter`, copy them back."""
    for i in range(len(rows)):
        global_offset, local_offset = np.uint64(rows[i] * width), np.uint64(i * width)
        for j in range(width):
            if scatter:
                x[global_offset + np.uint64(j)] = local[local_offset + np.uint64(j)]
            else:
                local[local_offset + np.uint64(j)] = x[global_offset + np.uint64(j)]


@kernel
def substitute_block(
    plan: Arrays,
    factors: np.ndarray,
    x: np.ndarray,
    width: int,
    local: np.ndarray,
    cancel_flag: np.ndarray,
) -> None:
    """Solve in place. `x` is flat, with `width` entries per state."""
    starts, members, pivot_counts, _, _, factor_offsets, _, _ = plan
    for f in range(len(pivot_counts)):
        offset = factor_offsets[f]
        pivot_count = np.int64(pivot_counts[f])
        rows = members[starts[f] : starts[f + 1]]
        size = len(rows)
        if pivot_count > _MAX_UNBLOCKED_PIVOTS:
            _copy_rows(x, local, rows, width, False)
            pivot_rows, border_rows = (local, 0, width), (local, pivot_count * width, width)
            solve_triangular(pivot_rows, (factors, offset, size), pivot_count, width, True, True)
            columns = factors, offset + pivot_count * size, pivot_count
            subtract_product(
                border_rows, columns, pivot_rows, size - pivot_count, pivot_count, width
            )
            _copy_rows(x, local, rows, width, True)
        else:
            for i in range(pivot_count):
                row_offset, scale = rows[i] * width, 1 / factors[offset + i * size + i]
                for j in range(row_offset, row_offset + width):
                    x[np.uint64(j)] *= scale
                for j in range(i + 1, size):
                    lower_index = (
                        offset
                        + i
                        + (j * size if j < pivot_count else (size + j - pivot_count) * pivot_count)
                    )
                    add_multiple(x, rows[j] * width, x, row_offset, width, -factors[lower_index])
        if is_cancelled(cancel_flag):
            return
    for f in range(len(pivot_counts) - 1, -1, -1):
        offset = factor_offsets[f]
        pivot_count = np.int64(pivot_counts[f])
        rows = members[starts[f] : starts[f + 1]]
        size = len(rows)
        if pivot_count > _MAX_UNBLOCKED_PIVOTS:
            _copy_rows(x, local, rows, width, False)
            pivot_rows, border_rows = (local, 0, width), (local, pivot_count * width, width)
            subtract_product(
                pivot_rows,
                (factors, offset + pivot_count, size),
                border_rows,
                pivot_count,
                size - pivot_count,
                width,
            )
            solve_triangular(pivot_rows, (factors, offset, size), pivot_count, width, True, False)
            _copy_rows(x, local, rows[:pivot_count], width, True)
        else:
            for i in range(pivot_count - 1, -1, -1):
                for j in range(i + 1, size):
                    multiplier = -factors[offset + i * size + j]
                    add_multiple(x, rows[i] * width, x, rows[j] * width, width, multiplier)
        if is_cancelled(cancel_flag):
            return
