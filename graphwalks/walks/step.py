"""Constant-time sampling of one transition, by alias tables.

A step is split into `choose_slot` and `resolve_slot`, so that a kernel can prefetch the slots of
many walkers before it reads any of them.
"""

from typing import NamedTuple

import numpy as np

from graphwalks.core.jit import inline_kernel, kernel, multiply_high
from graphwalks.core.snapshot import Snapshot

LANE_COUNT = 32
"""Walks that advance in lock step, so that their memory latencies overlap."""
ROUNDS_PER_CANCEL_CHECK = 1 << 12


class StepTable(NamedTuple):
    """Transition table in unsigned arrays for kernels. A dead end has one slot, a self-loop."""

    offsets: np.ndarray
    """The index of each state's first slot."""
    slots: np.ndarray
    """One per arc: its head if every row has uniform weights, and otherwise an entry of Walker's
    alias table, which is a 64-bit threshold and two heads packed in one word."""


def get_step_table(chain: Snapshot) -> StepTable:
    """Return the cached table of `chain`; in continuous time, that of its jump chain."""

    def build_table() -> StepTable:
        use_weights = not chain.continuous and chain.weights.get_degrees().all()
        arcs = chain.weights if use_weights else chain.steps
        offsets = arcs.indptr.view(np.uint32)
        row_maxima = arcs.reduce_rows(np.maximum)
        if (row_maxima == arcs.reduce_rows(np.minimum)).all():
            return StepTable(offsets, arcs.indices.view(np.uint32))
        slots = np.empty((len(arcs.data), 2), np.uint64)
        max_degree = int(arcs.get_degrees().max())
        _fill_alias_table(
            tuple(arcs), row_maxima, slots, (np.empty(max_degree), np.empty(max_degree, np.int64))
        )
        return StepTable(offsets, slots)

    return chain.get_cached("step table", build_table)


@inline_kernel
def choose_slot(
    offsets: np.ndarray, state: np.uint32, bits: np.uint64
) -> tuple[np.uint64, np.uint64]:
    """Map `bits` to a uniform slot of `state`; also return the residual bits, which are uniform."""
    row_start = np.uint64(offsets[state])
    degree = np.uint64(offsets[np.uint64(state) + np.uint64(1)]) - row_start
    return row_start + multiply_high(bits, degree), bits * degree


@inline_kernel
def resolve_slot(slots: np.ndarray, slot: np.uint64, residual_bits: np.uint64) -> np.uint32:
    """Return the next state for `slot`. Probabilities have a resolution of 2**-64."""
    if slots.ndim == 1:
        return slots[slot]
    return np.uint32(slots[slot, 1] >> (np.uint64(residual_bits >= slots[slot, 0]) << np.uint64(5)))


@kernel
def _fill_alias_table(
    arcs: tuple[np.ndarray, ...],
    row_maxima: np.ndarray,
    slots: np.ndarray,
    workspace: tuple[np.ndarray, np.ndarray],
) -> None:
    """Fill `slots` with each row's alias table, by Vose's method.

    `stacks` holds two stacks: slots with scaled probability below 1 from the front, and the others
    from the back.
    """
    indptr, heads, weights = arcs
    scaled, stacks = workspace
    for state in range(len(row_maxima)):
        row_start = indptr[state]
        degree = indptr[state + 1] - row_start
        total = 0.0
        for k in range(degree):
            scaled[k] = weights[row_start + k] / row_maxima[state]
            total += scaled[k]
        small_top, large_top = 0, degree
        for k in range(degree):
            scaled[k] *= degree / total
            slots[row_start + k, 0] = 0
            slots[row_start + k, 1] = np.uint64(heads[row_start + k]) * np.uint64(2**32 + 1)
            if scaled[k] < 1:
                stacks[small_top] = k
                small_top += 1
            else:
                large_top -= 1
                stacks[large_top] = k
        while small_top > 0 and large_top < degree:
            small, large = stacks[small_top - 1], stacks[large_top]
            alias = np.uint64(heads[row_start + large]) << np.uint64(32)
            slots[row_start + small, 0] = np.uint64(scaled[small] * 2.0**64)
            slots[row_start + small, 1] = np.uint64(heads[row_start + small]) | alias
            scaled[large] = (scaled[large] - 1) + scaled[small]
            if scaled[large] < 1:
                stacks[small_top - 1] = large
                large_top += 1
            else:
                small_top -= 1
