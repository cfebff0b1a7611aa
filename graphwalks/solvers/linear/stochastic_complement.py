"""The stochastic complement: the transitions of a chain censored to a subset of its states."""

import math

import numpy as np
import scipy.sparse as sp

from graphwalks.core.csr import Arcs
from graphwalks.core.errors import TooLargeError
from graphwalks.solvers.linear.cost_model import BLOCK_COLUMN_FRACTION
from graphwalks.solvers.linear.krylov import LANE_COUNT
from graphwalks.solvers.linear.system import TransientSystem

_MAX_ARCS = 2 * 10**7  # As a networkx graph, this many take several gigabytes.
_MAX_BLOCK_ENTRIES = 2 * 10**6  # In one block of right-hand sides: 16 MB.
_MAX_SOLVE_OPERATIONS = 2e10  # Tens of seconds.


def compute_stochastic_complement(
    transitions: Arcs, rates: Arcs, keep_mask: np.ndarray, eliminate_mask: np.ndarray
) -> sp.csr_array:
    """Compute the transitions on `keep_mask`, including excursions through `eliminate_mask`.

    Every excursion must return. Connected components of the eliminated states are independent, so
    one solve handles one exit state of each component.
    """
    matrix = transitions.tocsr()
    direct = matrix[keep_mask][:, keep_mask]
    if not eliminate_mask.any():
        return direct
    incoming = matrix[keep_mask][:, eliminate_mask]
    outgoing = matrix[eliminate_mask][:, keep_mask].tocoo()
    component_count, components = sp.csgraph.connected_components(
        matrix[eliminate_mask][:, eliminate_mask], directed=False
    )
    pairs, pair_of_arc = np.unique(
        components[outgoing.row].astype(np.int64) * transitions.size + outgoing.col,
        return_inverse=True,
    )
    pair_components, exit_states = np.divmod(pairs, transitions.size)
    component_offsets = np.searchsorted(pair_components, np.arange(component_count + 1))
    ranks = np.arange(len(pairs)) - component_offsets[pair_components]
    exit_counts = np.diff(component_offsets)[components]
    _check_size_limits(incoming, components, np.diff(component_offsets), len(rates.data))
    system = TransientSystem(
        rates, eliminate_mask, solve_count=math.ceil(exit_counts.max() * BLOCK_COLUMN_FRACTION)
    )
    positions = np.flatnonzero(eliminate_mask)
    entered = np.bincount(incoming.indices, minlength=len(positions)) > 0
    parts = []
    sources = sp.csc_array(
        (outgoing.data, (positions[outgoing.row], ranks[pair_of_arc])),
        shape=(transitions.size, exit_counts.max()),
    )
    width = max(_MAX_BLOCK_ENTRIES // transitions.size, LANE_COUNT)
    for start in range(0, exit_counts.max(), width):
        solutions = system.solve(sources[:, start : start + width].toarray())
        for rank, solution in enumerate(solutions.T, start):
            rows = np.flatnonzero(entered & (exit_counts > rank))
            heads = exit_states[component_offsets[components[rows]] + rank]
            parts.append((solution[positions[rows]], rows, heads))
    probabilities, rows, columns = map(np.concatenate, zip(*parts, strict=True))
    return direct + incoming @ sp.csr_array((probabilities, (rows, columns)), shape=outgoing.shape)


def _check_size_limits(
    incoming: sp.csr_array, components: np.ndarray, exit_counts: np.ndarray, arc_count: int
) -> None:
    """Raise `TooLargeError` if the complement needs too many arcs or solves."""
    entry_arcs = incoming.tocoo()
    pairs = np.unique(
        entry_arcs.row.astype(np.int64) * len(exit_counts) + components[entry_arcs.col]
    )
    fill_count = min(float(exit_counts[pairs % len(exit_counts)].sum()), incoming.shape[0] ** 2)
    solution_entry_count = float(exit_counts[components[np.unique(entry_arcs.col)]].sum())
    if (
        max(fill_count, solution_entry_count / 5) > _MAX_ARCS
        or float(exit_counts.max()) * arc_count * 20 > _MAX_SOLVE_OPERATIONS
    ):
        raise TooLargeError(
            f"censoring would take {exit_counts.max():,} solves and give up to {fill_count:,.0f} "
            f"transitions; the limits are {_MAX_ARCS:,} transitions and "
            f"{_MAX_SOLVE_OPERATIONS:.0e} operations",
            "keep fewer states",
        )
