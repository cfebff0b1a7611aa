"""The fundamental matrix: the expected time in each transient state from each start state."""

from contextlib import suppress

import numpy as np

from graphwalks.core.csr import Arcs
from graphwalks.solvers.csr_operations import remove_states, to_dense
from graphwalks.solvers.linear import TransientSystem
from graphwalks.solvers.tolerances import UNDERFLOW_THRESHOLD

_MAX_MEAN_JUMPS = 1e5  # Each jump adds one or two rounding errors, about 1e-11 in total.
_MIN_EXIT_RATE = 1e-12  # A longer holding time could scale underflowed visits above 1e-300.
# Entries of a dense inverse that cost as much as one arc in row-by-row solves.
_DENSE_ENTRIES_PER_ARC = 1000


def compute_fundamental_matrix(rates: Arcs, transient_mask: np.ndarray) -> np.ndarray:
    """Compute the fundamental matrix on `transient_mask`, whose states must all reach an exit.

    LAPACK's subtractions on the diagonal act as an extra exit rate of one rounding error per jump,
    so its result is accepted only if the paths contributing to each entry have few jumps on
    average.
    """
    positions = np.flatnonzero(transient_mask)
    state_count, arcs = len(positions), remove_states(rates, ~transient_mask)
    if state_count**2 < _DENSE_ENTRIES_PER_ARC * (len(arcs.data) + state_count):
        with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
            exit_rates = rates.sum_rows()[positions]
            # The transpose is column diagonally dominant, so no rows are exchanged.
            visits = np.linalg.inv(np.eye(state_count) - to_dense(arcs.divide_rows(exit_rates)).T).T
            has_few_jumps = (
                np.abs(visits @ visits) <= _MAX_MEAN_JUMPS * visits + UNDERFLOW_THRESHOLD
            ).all()
            if has_few_jumps and exit_rates.min() > _MIN_EXIT_RATE:
                return visits / exit_rates
    system, times = TransientSystem(rates, transient_mask), np.empty((state_count, state_count))
    for row, start in enumerate(positions):
        times[row] = system.solve_transposed(np.arange(rates.size) == start)[positions]
    return times
