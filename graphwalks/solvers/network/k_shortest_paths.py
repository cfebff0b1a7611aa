"""The k shortest simple paths, by Yen's algorithm with lazy spur searches.

SciPy's `yen` runs one search per state of each path. Here each branch is queued with a lower bound,
the best next arc plus the distance from its head, so most are never searched.

References
----------
Yen, Finding the k shortest loopless paths in a network, Management Science 17 (1971).
"""

import heapq
from collections.abc import Iterator
from itertools import count

import numpy as np
from scipy.sparse.csgraph import dijkstra

from graphwalks.core.budget import Budget
from graphwalks.core.csr import Arcs

_LENGTH_RTOL = 1e-12  # Lengths closer than this are equal up to rounding.
_SEARCH_COST, _BRANCH_COST = 30, 5000  # Operations per arc, and interpreter overhead per branch.


def iter_shortest_paths(
    lengths: Arcs, start: int, target_mask: np.ndarray, budget: Budget
) -> Iterator[tuple[np.ndarray, float]]:
    """Yield the simple paths to `target_mask` and their lengths, which may be 0, shortest first."""
    indptr, heads, data = lengths
    backward, targets = lengths.transpose(), np.flatnonzero(target_mask)
    matrix = lengths.tocsr()

    def run_dijkstra(blocked_states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        budget.consume(_SEARCH_COST * len(data))
        allowed_mask = ~target_mask
        allowed_mask[blocked_states] = False
        graph = backward.select(allowed_mask[backward.indices]).tocsr()
        return dijkstra(graph, indices=targets, min_only=True, return_predecessors=True)[:2]

    def find_best_arc(
        prefix: np.ndarray, excluded: list[int], spur_distances: np.ndarray
    ) -> tuple[float, int]:
        budget.consume(_BRANCH_COST)
        arcs = slice(indptr[prefix[-1]], indptr[prefix[-1] + 1])
        candidate_lengths = np.append(data[arcs] + spur_distances[heads[arcs]], np.inf)
        candidate_lengths[:-1][np.isin(heads[arcs], [*prefix[-2:], *excluded], kind="sort")] = (
            np.inf
        )
        return candidate_lengths.min(), indptr[prefix[-1]] + candidate_lengths.argmin()

    def push_branch(prefix: np.ndarray, prefix_length: float, excluded: list[int]) -> None:
        """Queue the paths that start with `prefix` and whose next state is not in `excluded`."""
        bound, arc = find_best_arc(prefix, excluded, distances)
        if bound < np.inf:
            heapq.heappush(
                heap,
                (prefix_length + bound, -next(counter), prefix, prefix_length, excluded, arc, None),
            )

    def complete_path(prefix: np.ndarray, arc: int, next_states: np.ndarray) -> np.ndarray:
        states = [heads[arc]]
        while next_states[states[-1]] >= 0:
            states.append(next_states[states[-1]])
        return np.concatenate([prefix, states])

    if target_mask[start]:
        yield np.array([start]), 0.0
        return
    heap: list[tuple] = []
    counter, (distances, successors) = count(), run_dijkstra(np.array([start]))
    push_branch(np.array([start]), 0.0, [])
    while heap:
        _, _, prefix, prefix_length, excluded, arc, path = heapq.heappop(heap)
        if path is None:
            path = complete_path(prefix, arc, successors)
            if len(np.unique(path)) < len(path):
                spur_distances, next_states = run_dijkstra(prefix)
                spur_length, arc = find_best_arc(prefix, excluded, spur_distances)
                if spur_length < np.inf:
                    candidate = (
                        prefix,
                        prefix_length,
                        excluded,
                        arc,
                        complete_path(prefix, arc, next_states),
                    )
                    heapq.heappush(
                        heap,
                        (
                            (prefix_length + spur_length) * (1 - _LENGTH_RTOL),
                            -next(counter),
                            *candidate,
                        ),
                    )
                continue
        cumulative_lengths = np.append(0, matrix[path[:-1], path[1:]].cumsum())
        yield path, float(cumulative_lengths[-1])
        for spur_index in range(len(prefix), len(path)):
            push_branch(
                path[:spur_index],
                cumulative_lengths[spur_index - 1],
                [path[spur_index], *(excluded if spur_index == len(prefix) else ())],
            )
