"""The start distribution that a `start` argument denotes."""

from collections.abc import Set
from typing import cast

import numpy as np

from graphwalks.core.errors import InputError
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.states import Start, is_mapping
lazy from graphwalks.analysis.stationary import get_stationary_vector


def is_state_set(chain: Snapshot, start: object) -> bool:
    """Return whether `start` is a set of states, and not a frozenset that is itself a state."""
    return isinstance(start, Set) and not is_mapping(start) and start not in chain.labels


def resolve_start(chain: Snapshot, start: Start) -> np.ndarray:
    """Return the probability vector of a state, a mapping or a set of states.

    A set denotes the stationary distribution conditioned on that set.
    """
    if not is_state_set(chain, start):
        return chain.labels.to_distribution(start)
    masses = chain.labels.get_mask(cast(Set, start), "start") * get_stationary_vector(chain)
    if not masses.any():
        cause = "is a set of nodes with stationary probability 0"
        raise InputError(cause, "pass {node: probability}", argument="start")
    return masses / masses.sum()
