"""Operations on `Arcs` that avoid the overhead of constructing a SciPy matrix."""

import numpy as np

from graphwalks.core.csr import Arcs

type Arrays = tuple[np.ndarray, ...]
"""Plain tuple in which a kernel receives an `Arcs` or another named tuple of arrays."""


def compute_inflow(arcs: Arcs, x: np.ndarray) -> np.ndarray:
    """Compute the vector-matrix product ``x @ arcs``."""
    with np.errstate(over="ignore"):
        flows = x.repeat(arcs.get_degrees()) * arcs.data
    return np.bincount(arcs.indices, flows, arcs.size).astype(np.float64, copy=False)


def select_few_arcs(arcs: Arcs, keep_mask: np.ndarray) -> Arcs:
    """Select arcs as `Arcs.select` does, but faster when `keep_mask` is mostly False."""
    keep_indices = np.flatnonzero(keep_mask)
    indptr = np.searchsorted(keep_indices, arcs.indptr).astype(np.int32)
    return Arcs(indptr, arcs.indices[keep_indices], arcs.data[keep_indices])


def sum_rates_into(arcs: Arcs, head_mask: np.ndarray) -> np.ndarray:
    """Sum each row over the columns in `head_mask`."""
    return select_few_arcs(arcs, head_mask[arcs.indices]).sum_rows()


def remove_states(arcs: Arcs, remove_mask: np.ndarray) -> Arcs:
    """Remove the states in `remove_mask` and renumber the others."""
    remaining = arcs.select(~(remove_mask[arcs.indices] | remove_mask.repeat(arcs.get_degrees())))
    new_indices = (~remove_mask).cumsum(dtype=np.int32) - np.int32(1)
    return Arcs(
        remaining.indptr[np.append(~remove_mask, True)],
        new_indices[remaining.indices],
        remaining.data,
    )


def permute_states(arcs: Arcs, order: np.ndarray) -> Arcs:
    """Renumber state ``order[k]`` as ``k``. Column indices are left unsorted."""
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order), dtype=order.dtype)
    rows = arcs.tocsr()[order]
    return Arcs(rows.indptr, rank[rows.indices], rows.data)


def order_by_degree(degrees: np.ndarray, window_size: int | None = None) -> np.ndarray:
    """Return a stable order by degree, within consecutive windows if `window_size` is given.

    Runs of rows of equal length make the branches of a sweep predictable.
    """
    keys = np.minimum(degrees, 2**16 - 1).astype(np.uint16)  # 16 bits are sorted by radix.
    window_size = window_size or max(len(keys), 1)
    windows = [
        start + np.argsort(keys[start : start + window_size], kind="stable")
        for start in range(0, max(len(keys), 1), window_size)
    ]
    return np.concatenate(windows).astype(np.int32)


def to_dense(arcs: Arcs) -> np.ndarray:
    """Convert `arcs` to a dense square matrix."""
    if arcs.size > 30:  # Above this size, SciPy is faster despite its overhead.
        return arcs.tocsr().toarray()
    matrix = np.zeros((arcs.size, arcs.size))
    matrix[arcs.get_row_indices(), arcs.indices] = arcs.data
    return matrix


def append_state(
    arcs: Arcs, incoming_rates: np.ndarray, outgoing_rates: np.ndarray | None = None
) -> Arcs:
    """Append a state with the given rates from and to each existing state."""
    tails = np.flatnonzero(incoming_rates)
    insert_indices = arcs.indptr[tails + 1]
    indptr = np.append(arcs.indptr, arcs.indptr[-1] + np.int32(len(tails)))
    indptr[1:-1] += (incoming_rates != 0).cumsum(dtype=np.int32)
    extended = Arcs(
        indptr,
        np.insert(arcs.indices, insert_indices, arcs.size),
        np.insert(arcs.data, insert_indices, incoming_rates[tails]),
    )
    return extended if outgoing_rates is None else fill_last_row(extended, outgoing_rates)


def fill_last_row(arcs: Arcs, rates: np.ndarray) -> Arcs:
    """Return a copy of `arcs`, whose last row must be empty, with `rates` in that row."""
    heads = np.flatnonzero(rates).astype(np.int32)
    indptr = np.append(arcs.indptr[:-1], np.int32(len(arcs.data) + len(heads)))
    return Arcs(indptr, np.append(arcs.indices, heads), np.append(arcs.data, rates[heads]))


def add_self_loops(arcs: Arcs, diagonal: np.ndarray) -> Arcs:
    """Return a copy of `arcs`, which must have no self-loops, with `diagonal` inserted."""
    rows, states = arcs.get_row_indices(), np.arange(arcs.size, dtype=np.int32)
    insert_indices = arcs.indptr[:-1] + np.bincount(rows[arcs.indices < rows], minlength=arcs.size)
    indptr = arcs.indptr + np.arange(arcs.size + 1, dtype=np.int32)
    result = Arcs(
        indptr,
        np.insert(arcs.indices, insert_indices, states),
        np.insert(arcs.data, insert_indices, diagonal),
    )
    return result.select(result.data != 0)
