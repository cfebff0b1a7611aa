"""Cheeger's sweep cut: the level set of the slowest mode with minimum conductance."""

from typing import NamedTuple

import numpy as np

from graphwalks.core.csr import Arcs

_MIN_CUT_MASS = 1e-250  # Entries that underflow below 1e-300 are negligible relative to this.


class Cut(NamedTuple):
    """A set of states that holds at most half of the stationary mass."""

    positions: np.ndarray
    mass: float
    conductance: float


def find_best_sweep_cut(rates: Arcs, pi: np.ndarray, mode: np.ndarray) -> Cut | None:
    """Find the level set of `mode` with minimum conductance; None if every cut underflows."""
    order = np.argsort(mode, kind="stable")
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    tails = rates.get_row_indices()
    forward_mask = ranks[tails] < ranks[rates.indices]
    flows = (pi[tails] * rates.data)[forward_mask]
    spans = ranks[tails[forward_mask]], ranks[rates.indices[forward_mask]]
    cut_flows = _sum_over_ranges(*spans, flows, len(pi))[:-1]
    prefix_masses, suffix_masses = pi[order].cumsum()[:-1], pi[order][::-1].cumsum()[-2::-1]
    masses = np.minimum(prefix_masses, suffix_masses)
    valid_cuts = np.flatnonzero((masses >= _MIN_CUT_MASS) & (cut_flows >= 1e-300))
    if not len(valid_cuts):
        return None
    best = valid_cuts[(cut_flows[valid_cuts] / masses[valid_cuts]).argmin()]
    side = order[: best + 1] if prefix_masses[best] <= suffix_masses[best] else order[best + 1 :]
    return Cut(np.sort(side), float(masses[best]), float(cut_flows[best] / masses[best]))


def _sum_over_ranges(
    starts: np.ndarray, stops: np.ndarray, values: np.ndarray, size: int
) -> np.ndarray:
    """Compute, at each position, the sum of the `values` whose range contains it.

    A running sum would subtract each value at its stop, and lose a small cut to cancellation.
    Instead, each range is split into aligned blocks, as in a segment tree, and only added.
    """
    sums, positions, level = np.zeros(size), np.arange(size), 0
    while len(values):
        block_count = (size >> level) + 2
        totals = np.bincount(starts, values * (starts & 1), block_count)
        totals += np.bincount(stops - 1, values * (stops & 1), block_count)
        sums += totals[positions >> level]
        starts, stops, level = (starts + 1) >> 1, stops >> 1, level + 1
        nonempty = np.flatnonzero(starts < stops)
        starts, stops, values = starts[nonempty], stops[nonempty], values[nonempty]
    return sums
