"""Extraction of a renumbered subsystem in one pass over its arcs."""

import numpy as np

from graphwalks.core.csr import Arcs
from graphwalks.core.jit import kernel, prefetch
from graphwalks.solvers.csr_operations import Arrays

_PREFETCH_ROWS = 8


def extract_subsystem(rates: Arcs, states: np.ndarray) -> tuple[Arcs, np.ndarray]:
    """Return the rates among `states`, renumbered in that order, and their rates to all others."""
    ranks = np.full(rates.size, -1, np.int32)
    ranks[states] = np.arange(len(states), dtype=np.int32)
    capacity = rates.get_degrees()[states].sum()
    indptr, exit_rates = np.zeros(len(states) + 1, np.int32), np.zeros(len(states))
    indices, data = np.empty(capacity, np.int32), np.empty(capacity)
    _copy_rows(tuple(rates), states, ranks, (indptr, indices, data), exit_rates)
    return Arcs(indptr, indices[: indptr[-1]], data[: indptr[-1]]), exit_rates


@kernel
def _copy_rows(
    rates: Arrays, states: np.ndarray, ranks: np.ndarray, out: Arrays, exit_rates: np.ndarray
) -> None:
    (indptr, indices, data), (out_indptr, out_indices, out_data) = rates, out
    entry, last_row = np.uint64(0), len(states) - 1
    for row in range(len(states)):
        prefetch(indptr, np.uint64(states[min(row + 2 * _PREFETCH_ROWS, last_row)]))
        next_arc = np.uint64(indptr[states[min(row + _PREFETCH_ROWS, last_row)]])
        prefetch(indices, next_arc)
        prefetch(data, next_arc)
        for arc in range(indptr[states[row]], indptr[states[row] + 1]):
            rank, rate = ranks[np.uint32(indices[np.uint64(arc)])], data[np.uint64(arc)]
            if rank < 0:
                exit_rates[row] += rate
            else:
                out_indices[entry], out_data[entry] = rank, rate
                entry += np.uint64(1)
        out_indptr[row + 1] = entry
