"""Occupation times of states, and selection of the edges with the largest flows.

The flow along an edge is the occupation time of its tail times its probability or rate: the
expected number of traversals.
"""

import math
from collections.abc import Hashable
from typing import Any

import networkx as nx
import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components, dijkstra

from graphwalks.analysis.classes import get_class_structure
from graphwalks.analysis.stationary import get_class_distributions
from graphwalks.core.chain import Chain, ChainLike, get_snapshot
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.states import Start
from graphwalks.solvers.csr_operations import compute_inflow
from graphwalks.solvers.graph_traversal import find_reachable_states
from graphwalks.solvers.linear import TransientSystem

INITIAL_LABEL = "init"
"""The entry of ``G.graph["labels"]`` that holds a model's initial state, as in PRISM."""
# Enough to find the hubs of a web-like graph, at the cost of as many sparse products.
EARLY_STEP_COUNT = 20
# Each iteration usually halves the number of spurious closed classes; the limit only bounds the
# worst-case time.
_MAX_ITERATIONS = 20


def find_default_start(G: ChainLike, chain: Snapshot) -> tuple[Start, str | None]:
    """Return the start that `G` itself defines, and its origin; or ``(None, None)``.

    The origin is ``"model"`` for the one state labeled ``"init"``, ``"fit"`` for the start
    distribution of fitted sequences, or ``"source"`` for the only state with no incoming arc.
    """
    if INITIAL_LABEL in chain.labels.groups:
        initial_states = [s for s in chain.labels.groups[INITIAL_LABEL] if s in chain.labels]
        if len(initial_states) == 1:
            return initial_states[0], "model"
    if observed_starts := get_observed_starts(G):
        return observed_starts, "fit"
    structure = get_class_structure(chain)
    transient_mask = ~structure.closed[structure.membership]
    source_mask = transient_mask & (np.bincount(chain.rates.indices, minlength=len(chain)) == 0)
    # A source that leads to few of the states is incidental.
    if source_mask.sum() == 1 and (
        find_reachable_states(chain.rates, source_mask)[transient_mask].mean() >= 0.5
    ):
        return chain.labels[source_mask.argmax()], "source"
    return None, None


def get_start_distribution(chain: Snapshot, start: Start = None) -> np.ndarray:
    """Return the distribution of `start`, by default that of `find_default_start`.

    Without either, it is uniform on the transient states, or on all states if none is transient.
    """
    start = find_default_start(chain, chain)[0] if start is None else start
    if start is not None:
        return chain.labels.to_distribution(start)
    structure = get_class_structure(chain)
    transient_mask = ~structure.closed[structure.membership]
    start_mask = transient_mask if transient_mask.any() else ~transient_mask
    return start_mask / start_mask.sum()


def get_observed_starts(G: ChainLike) -> dict[Hashable, float] | None:
    """Return the empirical start distribution of a fitted chain, or None if it is unknown.

    If every sequence was observed until absorption, a state's exit count minus its entry count is
    the number of sequences that started there.
    """
    net_exits: dict[Hashable, float] = {}
    metadata: Any = None
    if isinstance(G, nx.DiGraph) and isinstance(metadata := G.graph.get("fit"), dict):
        exit_counts, entry_counts = G.out_degree(weight="count"), G.in_degree(weight="count")
        net_exits = {s: exit_counts[s] - entry_counts[s] for s in G if set(G[s]) - {s}}
    elif isinstance(G, Chain | Snapshot):
        table: Any = get_snapshot(G).get_cached("transition_counts", lambda: None)
        if table is not None:
            exits, entries = (
                np.bincount(endpoints, table.counts, len(table.nodes))
                for endpoints in (table.tails, table.heads)
            )
            indices, metadata = np.flatnonzero(table.get_exit_mask()), table.attributes.get("fit")
            net_exits = table.labels.to_dict((exits - entries)[indices], indices)
    total = sum(net_exits.values())
    # A censored sequence lowers the total. Noninteger counts balance only up to rounding error.
    if total <= 0 or not metadata or not math.isclose(total, metadata.get("sequences", 0)):
        return None
    return {state: max(count, 0) / total for state, count in net_exits.items()}


def compute_transient_occupancy(chain: Snapshot, start_distribution: np.ndarray) -> np.ndarray:
    """Return the expected occupation time of each transient state."""
    structure = get_class_structure(chain)
    return TransientSystem(chain.rates, ~structure.closed[structure.membership]).solve_transposed(
        start_distribution
    )


def compute_occupancy(chain: Snapshot, start_distribution: np.ndarray) -> np.ndarray:
    """Return the expected occupation time of each nonabsorbing state.

    The time in a closed class is infinite, so it is truncated to as many stationary steps as the
    class has states.
    """
    structure = get_class_structure(chain)
    membership, sizes = structure.membership, structure.get_sizes()
    times = compute_transient_occupancy(chain, start_distribution)
    nontrivial_closed = structure.closed & (sizes > 1)
    if not nontrivial_closed.any():
        return times
    class_distributions = get_class_distributions(chain)
    step_rates = np.bincount(
        membership, class_distributions * (chain.rates.sum_rows() if chain.continuous else 1)
    )
    entry_probabilities = np.bincount(
        membership, start_distribution + compute_inflow(chain.rates, times)
    )
    class_times = np.divide(
        entry_probabilities * sizes, step_rates, out=np.zeros(len(sizes)), where=nontrivial_closed
    )
    return times + class_distributions * class_times[membership]


def compute_early_occupancy(chain: Snapshot) -> np.ndarray:
    """Approximate `compute_occupancy` without a solve, by a few steps from a uniform start."""
    transposed_steps = chain.steps.tocsr().T
    masses, visits = np.ones(len(chain)), np.zeros(len(chain))
    for _ in range(EARLY_STEP_COUNT):
        masses = transposed_steps @ masses
        visits += masses
    exit_rates = chain.rates.sum_rows()
    return np.divide(
        visits, exit_rates if chain.continuous else 1, out=exit_rates * 0, where=exit_rates > 0
    )


def mask_heaviest_arcs(tails: np.ndarray, heads: np.ndarray, start_mask: np.ndarray) -> np.ndarray:
    """Return the mask of each state's heaviest incoming and outgoing arc.

    The arcs must be sorted by decreasing weight. A strong component of the selection that has no
    exit, or neither an entry nor a state in `start_mask`, also gets its heaviest such arc. The
    selection thus has no closed or unreachable class that the full graph lacks.
    """
    keep_mask, shape = np.zeros(len(tails), bool), (len(start_mask),) * 2
    for iteration in range(_MAX_ITERATIONS):
        adjacency = sp.csr_array(
            (np.ones(keep_mask.sum()), (tails[keep_mask], heads[keep_mask])), shape=shape
        )
        membership = connected_components(adjacency, connection="strong")[1]
        crossing = np.flatnonzero(membership[tails] != membership[heads])
        added_arcs = []
        for endpoints, exempt_components in (
            (tails, membership[:0]),
            (heads, membership[start_mask & (iteration > 0)]),
        ):
            endpoint_components = membership[endpoints[crossing]]
            components, heaviest = np.unique(endpoint_components, return_index=True)
            needs_arc = ~np.isin(
                components, np.append(endpoint_components[keep_mask[crossing]], exempt_components)
            )
            added_arcs += crossing[heaviest[needs_arc]].tolist()
        if not added_arcs:
            break
        keep_mask[added_arcs] = True
    return keep_mask


def find_widest_paths(flows: sp.csr_array, start: int, targets: np.ndarray) -> np.ndarray:
    """Return the states on the paths from `start` to `targets` that best avoid small flows."""
    # Cubing makes one low-flow arc cost more than a detour over several high-flow arcs.
    costs = flows.copy()
    costs.data = np.maximum(costs.data, 1e-100) ** -3
    predecessors = dijkstra(costs, indices=start, return_predecessors=True)[1]
    path_states = {start}
    for state in targets.tolist():
        while state >= 0 and state not in path_states:
            path_states.add(state)
            state = int(predecessors[state])
    return np.array(sorted(path_states))
