"""Kernels on blocks: row-major arrays with one column, or `LANE_COUNT` columns called lanes."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from graphwalks.core.csr import Arcs
from graphwalks.core.jit import inline_kernel, kernel, prefetch

LANE_COUNT = 8  # A row of a block is one cache line, and its sums fit in registers.
_TILE_SIZE = 16 * LANE_COUNT  # Entries per inner loop of a vector operation; enough for SIMD.
_PREFETCH_DISTANCE = 24  # In arcs.


def add_product(b: np.ndarray, matrix: Arcs, x: np.ndarray) -> np.ndarray:
    """Add ``matrix @ x`` to the block `b` in place, and return it. `matrix` may be rectangular."""
    _build_row_kernel(b.shape[1])(*matrix, x.reshape(-1), b.reshape(-1), False)
    return b


def substitute(b: np.ndarray, triangle: Arcs, is_upper: bool) -> np.ndarray:
    """Solve ``x = b + triangle @ x`` in place, for a strictly triangular matrix, and return x."""
    _build_row_kernel(b.shape[1])(*triangle, b.reshape(-1), b.reshape(-1), is_upper)
    return b


def compute_dot_products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Compute the dot product of each column of `first` with that of `second`."""
    sums = np.zeros(_TILE_SIZE)
    _sum_products(first.reshape(-1), second.reshape(-1), sums)
    return sums.reshape(-1, first.shape[1]).sum(axis=0)


def update_block(y: np.ndarray, y_factors: Any, x: np.ndarray, x_factors: Any) -> np.ndarray:
    """Set ``y = y * y_factors + x * x_factors``, with scalars or one factor per column."""
    tiles = np.empty((2, _TILE_SIZE // y.shape[1], y.shape[1]))
    tiles[0], tiles[1] = y_factors, x_factors
    _combine_vectors(y.reshape(-1), tiles[0].reshape(-1), x.reshape(-1), tiles[1].reshape(-1))
    return y


@kernel
def _sum_products(first: np.ndarray, second: np.ndarray, sums: np.ndarray) -> None:
    for start in range(0, len(first), len(sums)):
        for j in range(min(len(sums), len(first) - start)):
            sums[j] += first[np.uint64(start + j)] * second[np.uint64(start + j)]


@kernel
def _combine_vectors(y: np.ndarray, y_tile: np.ndarray, x: np.ndarray, x_tile: np.ndarray) -> None:
    for start in range(0, len(y), len(y_tile)):
        for j in range(min(len(y_tile), len(y) - start)):
            index = np.uint64(start + j)
            y[index] = y[index] * y_tile[j] + x[index] * x_tile[j]


@inline_kernel
def _add_scaled_lanes(
    sums: tuple[float, ...], factor: float, x: np.ndarray, offset: np.uint64
) -> tuple[float, ...]:
    """Add `factor` times the lanes at `offset` to `sums`, a tuple, which stays in registers."""
    return (
        sums[0] + factor * x[offset],
        sums[1] + factor * x[offset + np.uint64(1)],
        sums[2] + factor * x[offset + np.uint64(2)],
        sums[3] + factor * x[offset + np.uint64(3)],
        sums[4] + factor * x[offset + np.uint64(4)],
        sums[5] + factor * x[offset + np.uint64(5)],
        sums[6] + factor * x[offset + np.uint64(6)],
        sums[7] + factor * x[offset + np.uint64(7)],
    )


@inline_kernel
def _add_scaled_entry(
    sums: tuple[float, ...], factor: float, x: np.ndarray, offset: np.uint64
) -> tuple[float, ...]:
    return (sums[0] + factor * x[offset],)


@cache
def _build_row_kernel(width: int) -> Callable[..., None]:
    """Build the kernel that adds a sparse product row by row, for blocks of `width` columns."""
    add_scaled, zeros = _add_scaled_entry if width == 1 else _add_scaled_lanes, (0.0,) * width

    def add_rows(
        indptr: np.ndarray,
        indices: np.ndarray,
        data: np.ndarray,
        x: np.ndarray,
        out: np.ndarray,
        is_descending: bool,
    ) -> None:
        row_count, last_arc = len(indptr) - 1, np.uint64(len(indices) - 1)
        lookahead = -_PREFETCH_DISTANCE if is_descending else _PREFETCH_DISTANCE
        for step in range(row_count):
            row = np.uint64(row_count - 1 - step if is_descending else step)
            sums = zeros
            arc, stop = np.uint64(indptr[row]), np.uint64(indptr[row + np.uint64(1)])
            while arc < stop:
                if width > 1:
                    next_column = indices[min(arc + np.uint64(lookahead), last_arc)]
                    prefetch(x, np.uint64(next_column) * np.uint64(width))
                sums = add_scaled(sums, data[arc], x, np.uint64(indices[arc]) * np.uint64(width))
                arc += np.uint64(1)
            offset = row * np.uint64(width)
            sums = add_scaled(sums, 1.0, out, offset)
            for j in range(width):
                out[offset + np.uint64(j)] = sums[j]

    add_rows.__qualname__ += f"_{width}"
    return kernel(add_rows)
