"""Decide by graph search whether a walk covers with probability 1.

It does if and only if every path from a start into a closed class, together with that whole class,
contains enough targets.
"""

from functools import cache

import numpy as np
lazy from scipy.sparse.csgraph import dijkstra

from graphwalks.analysis.classes import get_class_structure
from graphwalks.core.errors import TooLargeError, suggest_function
from graphwalks.core.formatting import format_value
from graphwalks.solvers.csr_operations import append_state
from graphwalks.solvers.graph_traversal import compute_hop_distances, find_reachable_states
from graphwalks.walks.cover.problem import CoverProblem, CoverQuery, resize_states

# Pairs of a state and a visited set in the search over paths: a few seconds.
_MAX_SEARCH_NODES = 2_000_000

type Shortfall = tuple[int, int]
"""A number of targets, below the required count, that a walk may never exceed; and its start."""


def find_shortfall(query: CoverQuery, start_mask: np.ndarray) -> Shortfall | None:
    """Return a `Shortfall` for a start in `start_mask`, or None if covering has probability 1."""
    problem = query.problem
    if problem.restarts:
        count, start = _count_reachable_targets(query, start_mask)
        return (count, start) if count < query.required_count else None
    problem = problem.to_first_order(0)
    if problem.is_irreducible:
        return None
    start_mask = resize_states(start_mask, len(problem.chain))
    if problem.target_index is not None or query.walker_starts is not None:
        return _search_paths(query, problem, start_mask)
    count, start = _find_min_coverage(problem, start_mask)
    return (count, start) if count < query.required_count else None


def describe_shortfall(query: CoverQuery, shortfall: Shortfall, noun: str) -> str:
    """Explain an infinite cover time; `noun` names the targets."""
    count, start = shortfall
    subject = f"a walk from {format_value(query.node_chain.labels[start])}"
    subject = subject if query.walker_starts is None else "the walkers"
    return f"{subject} may visit only {count:,} of the {query.problem.target_count:,} {noun}"


def count_targets_by_class(problem: CoverProblem) -> np.ndarray:
    """Return the number of distinct targets that have a state in each communicating class."""
    structure, size = get_class_structure(problem.chain), len(problem.chain)
    classes = structure.membership[problem.targets].astype(np.int64)
    if problem.target_index is not None:
        classes = np.unique(classes * size + problem.target_index[problem.targets]) // size
    return np.bincount(classes, minlength=len(structure.closed))


def _count_reachable_targets(query: CoverQuery, start_mask: np.ndarray) -> tuple[int, int]:
    """Return the minimum coverage of a walk with restarts, which visits every reachable state."""
    problem = query.problem
    structure, starts = get_class_structure(problem.chain), np.flatnonzero(start_mask)

    def count_targets(sources: np.ndarray) -> int:
        reachable_mask = find_reachable_states(problem.chain.rates, sources)
        return len(np.unique(problem.representatives[reachable_mask & problem.targets]))

    if query.walker_starts is not None:
        return count_targets(start_mask), int(starts[0])
    # One start per class suffices. Later classes tend to reach fewer states, so they are first.
    for start in starts[np.unique(structure.membership[starts], return_index=True)[1]][::-1]:
        if (count := count_targets(np.arange(len(start_mask)) == start)) < query.required_count:
            break
    return count, int(start)


def _find_min_coverage(problem: CoverProblem, start_mask: np.ndarray) -> tuple[int, int]:
    """Return the minimum coverage and its start, as a shortest path. There must be no groups."""
    structure = get_class_structure(problem.chain)
    recurrent = structure.closed[structure.membership]
    class_counts = count_targets_by_class(problem)[structure.membership]
    visit_counts = np.where(recurrent, class_counts, np.inf)
    if not recurrent[start_mask].all():
        # Search backwards from the closed classes, at a cost of 1 for each target passed.
        reverse_arcs = problem.chain.weights.transpose()
        transient_targets = problem.targets & ~recurrent
        source_costs = np.where(recurrent, class_counts + 1.0, 0)
        cost_arcs = append_state(
            reverse_arcs._replace(data=transient_targets[reverse_arcs.indices] + 1e-12),
            0 * source_costs,
            source_costs,
        )
        visit_counts = np.round(dijkstra(cost_arcs.tocsr(), indices=len(visit_counts))[:-1] - 1)
    worst_start = int(np.where(start_mask, visit_counts + ~recurrent / 2, np.inf).argmin())
    return int(visit_counts[worst_start]), worst_start


def _search_paths(
    query: CoverQuery, problem: CoverProblem, start_mask: np.ndarray
) -> Shortfall | None:
    """Search depth first over states and visited sets, for one listed walker after another.

    Targets that paths or walkers share count once, so the coverage is not a sum along a path.
    """
    rates, structure = problem.chain.rates, get_class_structure(problem.chain)
    membership, starts = structure.membership, np.flatnonzero(start_mask).tolist()
    deficient_classes = structure.closed & (count_targets_by_class(problem) < query.required_count)
    distances = compute_hop_distances(rates.transpose(), deficient_classes[membership])
    is_listed = query.walker_starts is not None
    if is_listed and distances[start_mask].min() < 0:
        return None

    @cache
    def get_class_targets(class_index: int) -> frozenset[int]:
        members = problem.targets & (membership == class_index)
        return frozenset(problem.representatives[members].tolist())

    def order_nearest_last(states: np.ndarray) -> list[int]:
        states = states[distances[states] >= 0]
        return states[np.argsort(-distances[states], kind="stable")].tolist()

    first_starts = starts[:1] if is_listed else order_nearest_last(np.array(starts))
    stack = [(start, 0, start, frozenset[int]()) for start in first_starts]
    expanded = set()
    while stack:
        origin, walker, state, visited = stack.pop()
        if is_recurrent := not distances[state]:
            visited |= get_class_targets(membership[state])
        elif problem.targets[state]:
            visited |= {int(problem.representatives[state])}
        if len(visited) >= query.required_count or (walker, state, visited) in expanded:
            continue
        expanded.add((walker, state, visited))
        if len(expanded) * (1 + len(visited) / 100) > _MAX_SEARCH_NODES:
            raise TooLargeError(
                "too many paths through the transient states to decide whether the walk covers",
                suggest_function("largest_component"),
            )
        if not is_recurrent:
            heads = rates.indices[rates.indptr[state] : rates.indptr[state + 1]]
            stack += [(origin, walker, head, visited) for head in order_nearest_last(heads)]
        elif is_listed and walker + 1 < len(starts):
            stack.append((origin, walker + 1, starts[walker + 1], visited))
        else:
            return len(visited), origin
    return None
