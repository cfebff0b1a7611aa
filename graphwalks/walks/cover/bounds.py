"""Rigorous bounds on the cover time from the worst start."""

import math
from contextlib import suppress

import numpy as np
lazy from scipy.sparse.csgraph import minimum_spanning_tree

from graphwalks.analysis.classes import get_class_structure
from graphwalks.analysis.commute import compute_all_hitting_times
from graphwalks.analysis.stationary import get_stationary_vector
from graphwalks.core.chain import ChainLike, Weight, get_snapshot
from graphwalks.core.errors import ConvergenceError
from graphwalks.core.named_bounds import NamedBounds
from graphwalks.core.snapshot import Snapshot
from graphwalks.walks.cover.reductions.hub_hitting_times import (
    HubHittingTimes,
    bound_expected_excess,
    compute_arc_commute_bounds,
    estimate_collection_time,
)

# All-pairs hitting times on this many states take a few seconds at most.
_MAX_ALL_PAIRS_STATES = 1500
# An elimination may take a fraction of a second, plus the time of a few iterative solves.
_MIN_MULTIPLICATIONS, _MULTIPLICATIONS_PER_ARC = 5e9, 2e4
# Size of the set in Matthews' lower bound, which grows only logarithmically while each state costs
# two solves.
_MATTHEWS_SET_SIZE = 12
# A bound can be tight, so it is widened by more than the solver's relative rounding error.
_BOUND_RTOL = 1e-12

type _BoundsByMethod = tuple[dict[str, float], dict[str, float]]
"""The lower and the upper bounds, by the name of the method."""


def cover_time_bounds(G: ChainLike, *, weight: Weight = "weight") -> NamedBounds:
    """Compute rigorous bounds on the expected cover time from the worst start.

    Lower bounds come from ``Matthews``' method, the largest ``hitting time``, ``Kac``'s formula and
    the ``state count``. Upper bounds come from ``Matthews``' method, the ``hitting time tails``, a
    ``spanning tree`` and, for a simple random walk on an undirected graph, ``4|V||E|``. Both are
    ``inf`` for a reducible chain.

    Parameters
    ----------
    G
        A graph, `Chain` or matrix.
    weight
        The edge attribute that holds the weights; None gives every edge weight 1.

    Returns
    -------
    NamedBounds
        The tightest ``(lower, upper)``, and by method in ``lower_bounds`` and ``upper_bounds``.

    Examples
    --------
    >>> lower, upper = gw.cover_time_bounds(nx.complete_graph(4))
    >>> round(lower, 6), round(upper, 6)
    (5.5, 5.5)
    >>> gw.cover_time_bounds(nx.complete_graph(4)).upper_bounds["4|V||E|"]
    96.0
    """
    chain = get_snapshot(G, weight)
    state_count = len(chain)
    if state_count == 1:
        return NamedBounds.select_tightest({"state count": 0.0}, {"state count": 0.0})
    if len(get_class_structure(chain).closed) > 1:
        return NamedBounds.select_tightest({"reducible": math.inf}, {"reducible": math.inf})
    with np.errstate(divide="ignore", over="ignore"):
        lower = {"Kac": _compute_kac_bound(chain)}
        upper = {"spanning tree": _compute_spanning_tree_bound(chain)}
        # If the hitting times overflow, the two bounds that need no solve remain.
        with suppress(ConvergenceError):
            hitting_lower, hitting_upper = (
                _compute_all_pairs_bounds
                if state_count <= _MAX_ALL_PAIRS_STATES
                else _compute_hub_bounds
            )(chain)
            lower, upper = lower | hitting_lower, upper | hitting_upper
    max_float = np.finfo(float).max
    lower = {name: float(min(x, max_float)) * (1 - _BOUND_RTOL) for name, x in lower.items()}
    upper = {name: float(x) * (1 + _BOUND_RTOL) for name, x in upper.items()}
    if not chain.continuous:
        lower["state count"] = state_count - 1.0
        weights = chain.weights
        if not chain.directed and weights.data.min() == weights.data.max():
            edge_count = int((weights.get_row_indices() <= weights.indices).sum())
            upper["4|V||E|"] = 4.0 * state_count * edge_count
    return NamedBounds.select_tightest(lower, upper)


def _compute_harmonic_number(count: int) -> float:
    """Return ``1 + 1/2 + ... + 1/count``."""
    return float((1 / np.arange(1, count + 1)).sum())


def _compute_spanning_tree_bound(chain: Snapshot) -> float:
    """Return an upper bound: the sum of the commute times along a minimum spanning tree."""
    lengths = compute_arc_commute_bounds(chain)
    if lengths.data.min() == lengths.data.max():
        return float(lengths.data[0]) * (len(chain) - 1)
    tree = minimum_spanning_tree(lengths.select(np.isfinite(lengths.data)).tocsr())
    return float(tree.sum()) if tree.nnz == len(chain) - 1 else math.inf


def _compute_kac_bound(chain: Snapshot) -> float:
    """Return a lower bound: the maximum mean time from leaving a state to returning (Kac)."""
    distribution = get_stationary_vector(chain)
    # The most probable state may have nearly all the mass, and then 1 - p suffers cancellation.
    other_states = np.arange(len(distribution)) != distribution.argmax()
    flows = distribution[other_states] * chain.rates.sum_rows()[other_states]
    return float(((1 - distribution[other_states]) / np.maximum(flows, np.finfo(float).tiny)).max())


def _compute_all_pairs_bounds(chain: Snapshot) -> _BoundsByMethod:
    hitting_times = compute_all_hitting_times(chain)
    lower = {
        "hitting time": hitting_times.max(),
        "Matthews": _compute_matthews_lower_bound(hitting_times),
    }
    return lower, _compute_upper_bounds(hitting_times.max(axis=0))


def _compute_hub_bounds(chain: Snapshot) -> _BoundsByMethod:
    """Compute bounds from hitting times to and from a hub, and among a few distant states."""
    hub_times = HubHittingTimes(chain)
    hub_times.try_elimination(
        _MIN_MULTIPLICATIONS + _MULTIPLICATIONS_PER_ARC * len(chain.rates.data)
    )
    farthest = int(hub_times.commute_times.argmax())
    upper = _compute_upper_bounds(hub_times.times_from_hub + hub_times.times_to_hub.max())
    if not hub_times.is_exact:
        times_to, error = hub_times.compute_hitting_times_to(np.array([farthest]))
        return {"hitting time": max((times_to - error).max(), 0)}, upper
    distant_states, columns, min_distances = [], [], np.full(len(chain), np.inf)
    for _ in range(_MATTHEWS_SET_SIZE):
        times_to, times_from, error = hub_times.compute_hitting_times_at(farthest)
        distant_states.append(farthest)
        columns.append(np.maximum(times_to - error, 0))
        min_distances = np.minimum(min_distances, np.minimum(times_to, times_from))
        farthest = int(min_distances.argmax())
    matthews_bound = _compute_matthews_lower_bound(np.array(columns).T[distant_states])
    return {"hitting time": np.max(columns), "Matthews": matthews_bound}, upper


def _compute_upper_bounds(max_hitting_times: np.ndarray) -> dict[str, float]:
    """Return Matthews' upper bound and a tail bound, given each target's maximum.

    The tail bound is a time t plus the sum over the targets of ``E[max(T - t, 0)]``.
    """
    times = estimate_collection_time(max_hitting_times) * np.geomspace(1, 2, 8)
    tail_bound = min(time + bound_expected_excess(max_hitting_times, time).sum() for time in times)
    matthews_bound = max_hitting_times.max() * _compute_harmonic_number(len(max_hitting_times) - 1)
    return {"Matthews": matthews_bound, "hitting time tails": tail_bound}


def _compute_matthews_lower_bound(hitting_times: np.ndarray) -> float:
    """Return the best Matthews lower bound over sets built by farthest-point traversal."""
    distances = np.minimum(hitting_times, hitting_times.T)
    latest = int(distances.max(axis=1).argmax())
    min_distances = np.full(len(distances), math.inf)
    best, harmonic_number = 0.0, 0.0
    for added_count in range(1, len(distances)):
        np.minimum(min_distances, distances[latest], out=min_distances)
        latest = int(min_distances.argmax())
        harmonic_number += 1 / added_count
        # The distances are nonincreasing, so the latest is the minimum over all pairs in the set.
        best = max(best, harmonic_number * min_distances[latest])
    return float(best)
