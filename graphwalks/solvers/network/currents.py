"""The current through each edge of a network, summed over all pairs of terminals.

By reciprocity, the current from s to t along the edge (u, v) is its conductance times the voltage
between s and t when a unit flows from u to v. So each edge needs one vector of voltages, sorted.

References
----------
Brandes and Fleischer, Centrality measures based on current flow, STACS 2005.
"""

import numpy as np

from graphwalks.core.blas_threads import limit_blas_threads
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import TooLargeError
from graphwalks.solvers.linear import MAX_WORK, Elimination, build_grounded_elimination
from graphwalks.solvers.tolerances import RTOL

MAX_VOLTAGE_COUNT = 1e11  # Edges times nodes, or operations in repeated solves: several minutes.
_MAX_STORED_VOLTAGES = 10**8  # Voltages stored at once: 0.8 GB.
_SORT_CHUNK_SIZE = 2**16  # Voltages that are sorted and summed together, in the CPU cache.
_CHUNK_COLUMNS = 64  # Right-hand sides per solve.
_INVERSE_RTOL = 2e-15  # Mean error in the entries of an inverse by GTH elimination, with a margin.


@limit_blas_threads()
def sum_pair_currents(conductances: Arcs, through_nodes: bool) -> np.ndarray:
    """Sum the absolute current on each arc of a connected network over all terminal pairs.

    If `through_nodes`, pairs that include the arc's tail are excluded. Voltages are differences of
    two rows of one inverse. Where cancellation may exceed `RTOL`, they are recomputed without
    subtraction by grounding the arc's head.
    """
    size, tails, heads = conductances.size, conductances.get_row_indices(), conductances.indices
    if len(tails) / 2 * size > MAX_VOLTAGE_COUNT:
        raise TooLargeError(
            f"the edge count times the node count exceeds the limit of {MAX_VOLTAGE_COUNT:.0e}"
        )
    reverse_arcs = conductances._replace(data=np.arange(len(tails))).transpose().data
    # Sorted voltages increase from the head's to the tail's.
    ranks, coefficients = np.arange(size), np.zeros((size, 2))
    terminal_count = size - 1 if through_nodes else size
    coefficients[:terminal_count, 0] = 2.0 * ranks[:terminal_count] + 1 - terminal_count
    coefficients[:, 1] = -coefficients[::-1, 0]
    sums, errors = np.empty((2, len(tails)))
    root = int(conductances.sum_rows().argmax())
    system, edges = build_grounded_elimination(conductances, root), np.flatnonzero(tails < heads)
    batch_count = (
        1 if size**2 <= _MAX_STORED_VOLTAGES else 1 + 2 * len(edges) * size // _MAX_STORED_VOLTAGES
    )
    for batch in np.array_split(edges, batch_count):
        endpoints, rows = np.unique([tails[batch], heads[batch]], return_inverse=True)
        inverse = _solve_voltages(system, size, root, endpoints)
        chunk_size = 1 + _SORT_CHUNK_SIZE // size
        for first in range(0, len(batch), chunk_size):
            arcs = batch[first : first + chunk_size]
            (upper, lower) = rows[:, first : first + chunk_size]
            voltages = inverse[upper] - inverse[lower]
            voltages.sort()
            sums[arcs], sums[reverse_arcs[arcs]] = (voltages @ coefficients).T
        errors[batch] = _INVERSE_RTOL * size * inverse.sum(axis=1)[rows].sum(axis=0)
        errors[reverse_arcs[batch]] = errors[batch]
        del inverse
    lower_bounds = np.maximum(sums - errors, 0)
    if through_nodes:
        is_leaf = conductances.get_degrees()[tails] == 1
        sums[is_leaf] = errors[is_leaf] = 0
        lower_bounds = (
            np.bincount(tails, lower_bounds * conductances.data) / conductances.get_degrees()
        )[tails] / conductances.data
    inaccurate_arcs = np.flatnonzero(
        (errors > RTOL * lower_bounds) & (through_nodes | (tails < heads))
    )
    grounds = np.unique(heads[inaccurate_arcs])
    if len(grounds) * system.estimate_cost(1) > MAX_VOLTAGE_COUNT:
        raise TooLargeError(
            f"the weights differ so widely that {len(grounds):,} nodes need a factorization each"
        )
    for ground in grounds:
        arcs = inaccurate_arcs[heads[inaccurate_arcs] == ground]
        voltages = _solve_voltages(
            build_grounded_elimination(conductances, ground, MAX_WORK), size, ground, tails[arcs]
        )
        sums[arcs] = np.sort(voltages) @ coefficients[:, 0]
    if not through_nodes:
        sums[reverse_arcs[edges]] = sums[edges]
    return sums * conductances.data


def _solve_voltages(system: Elimination, size: int, ground: int, sources: np.ndarray) -> np.ndarray:
    """Solve for the voltages of a unit current from each source to `ground`, one row each."""
    rows = np.empty((len(sources), size))
    for first in range(0, len(sources), _CHUNK_COLUMNS):
        chunk = sources[first : first + _CHUNK_COLUMNS]
        unit_currents = np.zeros((size, len(chunk)))
        unit_currents[chunk, np.arange(len(chunk))] = chunk != ground
        rows[first : first + _CHUNK_COLUMNS] = system.solve_block(unit_currents).T
    return rows
