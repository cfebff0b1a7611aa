"""Selected inversion that propagates effective resistances down the fronts.

The usual ``Z[u, u] + Z[v, v] - 2 Z[u, v]`` cancels for a small resistance far from the ground. But
when state k is eliminated, with total conductance d and transition probabilities p to the remaining
states, ::

    R[k, x] = 1 / d + sum(p[j] R[j, x]) - sum(p[i] p[j] R[i, j]) / 2.

The last term is at most the front size times ``1 / d``, and hence times the result, for any
weights.
"""

import numpy as np

from graphwalks.core.jit import inline_kernel, is_cancelled, kernel
from graphwalks.core.jit.blas import subtract_product
from graphwalks.solvers.csr_operations import Arrays
from graphwalks.solvers.linear.elimination.dense import BLOCK_SIZE
from graphwalks.solvers.linear.elimination.fronts import load_border_block, store_child_blocks
from graphwalks.solvers.linear.extended_range import add_multiple


@kernel
def compute_selected_resistances(
    plan: Arrays,
    factors: np.ndarray,
    network: Arrays,
    workspace: Arrays,
    out: np.ndarray,
    cancel_flag: np.ndarray,
) -> None:
    """Fill `out` on one arc of each edge. Exit rates must be 0, and `local_indices` all -1."""
    starts, members, pivot_counts, _, _, factor_offsets, _, _ = plan
    indptr, indices, scales = network
    r, stack, local_indices = workspace
    for f in range(len(pivot_counts) - 1, -1, -1):
        first, pivot_count, size = starts[f], np.int64(pivot_counts[f]), starts[f + 1] - starts[f]
        offset = factor_offsets[f]
        load_border_block(plan, f, stack, r)
        # The last state of a component has no remaining neighbor.
        for high in range(min(pivot_count, size - 1), 0, -BLOCK_SIZE):
            low, trailing_size = max(high - BLOCK_SIZE, 0), size - high
            rows = (r, low * size + high, size)
            probabilities = (factors, offset + low * size + high, size)
            subtract_product(
                rows,
                probabilities,
                (r, high * size + high, size),
                high - low,
                trailing_size,
                trailing_size,
            )
            for k in range(high - 1, low - 1, -1):
                conductance = factors[offset + k * size + k] * scales[members[first + k]]
                _finish_row(r, size, k, high, factors, offset + k * size, conductance)
            for x in range(high, size):
                for k in range(low, high):
                    r[np.uint64(x * size + k)] = r[np.uint64(k * size + x)]
            if is_cancelled(cancel_flag):
                return
        store_child_blocks(plan, f, r, local_indices, stack)
        for k in range(pivot_count):
            for arc in range(indptr[members[first + k]], indptr[members[first + k] + 1]):
                if local_indices[indices[arc]] > k:
                    out[arc] = r[k * size + local_indices[indices[arc]]]


@inline_kernel
def _finish_row(
    r: np.ndarray,
    size: int,
    k: int,
    high: int,
    factors: np.ndarray,
    offset: int,
    conductance: float,
) -> None:
    """Complete row `k`, which already holds the terms with both j and x at least `high`."""
    row = k * size
    for j in range(k + 1, high):
        add_multiple(r, row + k + 1, r, j * size + k + 1, size - k - 1, -factors[offset + j])
    trailing_factors, block = (factors, offset + high, 1), (r, (k + 1) * size + high, size)
    subtract_product((r, row + k + 1, 1), block, trailing_factors, high - k - 1, size - high, 1)
    constant_term = 1 / conductance
    for x in range(k + 1, size):
        constant_term += factors[np.uint64(offset + x)] * r[np.uint64(row + x)] / 2
    for x in range(k + 1, size):
        r[np.uint64(row + x)] += constant_term
    for x in range(k + 1, high):
        r[x * size + k] = r[row + x]
