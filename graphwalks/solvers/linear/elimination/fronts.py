"""Transfer of square blocks from each front to its children, for selected inversion."""

import numpy as np

from graphwalks.core.jit import inline_kernel
from graphwalks.solvers.csr_operations import Arrays


@inline_kernel
def load_border_block(plan: Arrays, f: int, stack: np.ndarray, block: np.ndarray) -> None:
    """Zero the block of front `f`, and load its border submatrix from `stack`."""
    starts, _, pivot_counts, _, _, _, stack_offsets, _ = plan
    pivot_count, size = np.int64(pivot_counts[f]), starts[f + 1] - starts[f]
    border_size = size - pivot_count
    for j in range(size * size):
        block[np.uint64(j)] = 0
    for i in range(border_size):
        for j in range(border_size):
            entry = stack[np.uint64(stack_offsets[f] + i * border_size + j)]
            block[np.uint64((pivot_count + i) * size + pivot_count + j)] = entry


@inline_kernel
def store_child_blocks(
    plan: Arrays, f: int, block: np.ndarray, local_indices: np.ndarray, stack: np.ndarray
) -> None:
    """Record each state's index in front `f`, and store its children's borders on `stack`."""
    starts, members, pivot_counts, last_child, previous_sibling, _, stack_offsets, _ = plan
    size = starts[f + 1] - starts[f]
    for i in range(size):
        local_indices[members[starts[f] + i]] = i
    child = last_child[f]
    while child >= 0:
        border_start, stack_index = starts[child] + pivot_counts[child], stack_offsets[child]
        for i in range(border_start, starts[child + 1]):
            row = local_indices[members[i]] * size
            for j in range(border_start, starts[child + 1]):
                column = local_indices[np.uint32(members[np.uint64(j)])]
                stack[np.uint64(stack_index)] = block[np.uint64(row + column)]
                stack_index += 1
        child = previous_sibling[child]
