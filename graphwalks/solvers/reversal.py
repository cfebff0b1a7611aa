"""Time reversal, and the bipartite chain that alternates forward and reversed steps."""

import numpy as np
import scipy.sparse as sp

from graphwalks.core.csr import Arcs
from graphwalks.solvers.tolerances import UNDERFLOW_THRESHOLD

MIN_FLOW = UNDERFLOW_THRESHOLD  # A smaller flow has lost digits to underflow.


def build_double_cover(steps: Arcs, pi: np.ndarray | None = None) -> Arcs:
    """Build the reversible chain on two copies of the states, from `steps` and its reversal.

    Its stationary measure is `pi` on each copy, and its eigenvalues are plus and minus the singular
    values of `steps` in the `pi`-weighted norm. Omit `pi` if `steps` is reversible.
    """
    reversed_arcs = steps if pi is None else reverse_transitions(steps, pi)
    return Arcs.wrap_csr(
        sp.block_array([[None, steps.tocsr()], [reversed_arcs.tocsr(), None]], format="csr")
    )


def reverse_transitions(transitions: Arcs, pi: np.ndarray) -> Arcs:
    """Return the time reversal with respect to `pi`. No stationary flow may underflow."""
    reversed_arcs = transitions._replace(
        data=transitions.data * (pi[transitions.get_row_indices()] / pi[transitions.indices])
    )
    return reversed_arcs.transpose()


def has_reversal(transitions: Arcs, pi: np.ndarray) -> bool:
    """Return whether every stationary probability and flow is at least `MIN_FLOW`."""
    return bool(
        min(pi.min(), (transitions.data * pi[transitions.get_row_indices()]).min(initial=1))
        >= MIN_FLOW
    )
