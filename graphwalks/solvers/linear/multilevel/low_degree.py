"""Exact elimination of low-degree states: paths and trees, on which iteration is slowest."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from graphwalks.core.csr import Arcs
from graphwalks.solvers.csr_operations import remove_states, select_few_arcs
from graphwalks.solvers.graph_traversal import compute_hub_threshold

_MAX_PASSES = 8  # Each pass reads every arc, and finds fewer states than the previous one.
_MAX_ROUNDS = 60  # Each round removes a third of a path, so this suffices for any length.
_MIN_REMOVED_STATES = 20  # Fewer do not justify the cost of a round.
_MIN_RATE = 1e-40  # States with a smaller rate are kept, so that products cannot underflow.


class _EliminationRound(NamedTuple):
    """Arcs into eliminated states, each rate divided by the exit rate of its head."""

    tails: np.ndarray
    heads: np.ndarray
    weights: np.ndarray


class LowDegreeElimination:
    """A jump chain censored to its `core`, the states whose elimination would add arcs."""

    def __init__(self, jump_chain: Arcs) -> None:
        self._rounds: list[_EliminationRound] = []
        self.keep_mask = np.ones(jump_chain.size, np.bool_)
        rng = np.random.default_rng(0)
        for _ in range(_MAX_PASSES):
            low_degree_mask = _find_low_degree_states(jump_chain)
            min_count = self.keep_mask.sum() / (20 if self._rounds else 150)
            if low_degree_mask.sum() < max(_MIN_REMOVED_STATES, min_count):
                break
            jump_chain = self._eliminate_states(jump_chain, low_degree_mask, rng)
        self.core = remove_states(jump_chain, ~self.keep_mask) if self._rounds else jump_chain

    def extend_measure(self, measure: np.ndarray) -> np.ndarray:
        """Extend a stationary measure on the core to all states."""
        extended = np.zeros(len(self.keep_mask))
        extended[self.keep_mask] = measure
        with np.errstate(over="ignore"):
            for tails, heads, weights in reversed(self._rounds):
                np.add.at(extended, heads, extended[tails] * weights)
        return extended

    def _eliminate_states(
        self, jump_chain: Arcs, eligible: np.ndarray, rng: np.random.Generator
    ) -> Arcs:
        """Eliminate one independent set of `eligible` states per round."""
        incident_mask = eligible[jump_chain.get_row_indices()] | eligible[jump_chain.indices]
        active = select_few_arcs(jump_chain, incident_mask)
        inactive = jump_chain.select(~incident_mask)
        for _ in range(_MAX_ROUNDS):
            tails, heads = active.get_row_indices(), active.indices
            chosen = eligible & _find_low_degree_states(active)
            priorities = rng.permutation(active.size)
            conflict_mask = chosen[tails] & chosen[heads]
            chosen[np.where(priorities[tails] < priorities[heads], tails, heads)[conflict_mask]] = (
                False
            )
            if chosen.sum() < _MIN_REMOVED_STATES:
                break
            incoming = select_few_arcs(active, chosen[heads])
            outgoing = select_few_arcs(active, chosen[tails])
            incoming = incoming._replace(data=incoming.data / outgoing.sum_rows()[incoming.indices])
            self._rounds.append(
                _EliminationRound(incoming.get_row_indices(), incoming.indices, incoming.data)
            )
            self.keep_mask &= ~chosen
            fill = _convert_to_arcs(incoming.tocsr() @ outgoing.tocsr())
            fill = select_few_arcs(fill, fill.get_row_indices() != fill.indices)
            untouched = select_few_arcs(active, ~(chosen[tails] | chosen[heads]))
            active = _convert_to_arcs(untouched.tocsr() + fill.tocsr())
        return _convert_to_arcs(inactive.tocsr() + active.tocsr())


def _find_low_degree_states(arcs: Arcs) -> np.ndarray:
    """Find the states whose elimination does not increase the arc count, ignoring one hub arc."""
    out_degrees = arcs.get_degrees().astype(np.int64)
    in_degrees = np.bincount(arcs.indices, minlength=arcs.size)
    low_degree_mask = (out_degrees > 0) & (in_degrees > 0)
    is_hub = np.maximum(out_degrees, in_degrees) > compute_hub_threshold(arcs.size)
    if is_hub.any():
        tails = arcs.get_row_indices()
        out_degrees[tails[is_hub[arcs.indices]]] -= 1
        in_degrees[arcs.indices[is_hub[tails]]] -= 1
    low_degree_mask &= (in_degrees * out_degrees <= in_degrees + out_degrees) & ~is_hub
    tiny_arcs = np.flatnonzero(arcs.data < _MIN_RATE)
    low_degree_mask[arcs.indices[tiny_arcs]] = low_degree_mask[
        np.searchsorted(arcs.indptr, tiny_arcs, "right") - 1
    ] = False
    return low_degree_mask


def _convert_to_arcs(matrix: sp.csr_array) -> Arcs:
    """Convert `matrix` to `Arcs` without sorting its rows."""
    return Arcs(matrix.indptr.astype(np.int32), matrix.indices.astype(np.int32), matrix.data)
