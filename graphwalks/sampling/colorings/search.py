"""Most-constrained-first search, for one proper coloring or a sequential Monte Carlo node order.

The greedy stage is DSATUR. `networkx.greedy_color` also implements it, but without color lists.
"""

from heapq import heappop, heappush

import numpy as np

from graphwalks.core.jit import is_cancelled, kernel
from graphwalks.core.runner import run_interruptibly
from graphwalks.core.splitmix import GOLDEN_GAMMA, scramble, to_bounded_integer
from graphwalks.sampling.colorings.palette import (
    ColorChain,
    ColorGraph,
    Palette,
    get_list_color,
    is_color_allowed,
)
from graphwalks.sampling.graph import Arrays

_BASE_REPAIR_STEPS, _STEPS_PER_ARC = (
    3e8,
    100,
)  # About a second of repairs, and more on a large graph.
# One repair in this many is random, to escape local minima; a higher rate would undo the other
# repairs.
_RANDOM_REPAIR_PERIOD = 50


def find_coloring(palette: Palette) -> np.ndarray | None:
    """Search for a proper coloring by DSATUR and min-conflicts repair; return None on failure."""
    seen_colors = np.zeros((palette.arcs.size, palette.color_count), np.bool_)
    is_proper, coloring, _ = _run_search(
        palette, seen_colors, _BASE_REPAIR_STEPS + _STEPS_PER_ARC * len(palette.arcs.indices)
    )
    return coloring if is_proper else None


def compute_max_cardinality_order(palette: Palette) -> np.ndarray:
    """Order the nodes by maximum cardinality search: most earlier neighbors first."""
    return _run_search(palette, np.zeros((0, 0), np.bool_), 0.0)[2]


def _run_search(
    palette: Palette, seen_colors: np.ndarray, step_budget: float
) -> tuple[bool, np.ndarray, np.ndarray]:
    size, tie_breakers = palette.arcs.size, -palette.arcs.get_degrees().astype(np.int64)
    coloring, conflict_counts = np.full(size, -1), np.zeros(palette.color_count + 1, np.int64)
    order, *search_arrays = np.zeros((4, size), np.int64)
    workspace = coloring, conflict_counts, order, *search_arrays, tie_breakers, seen_colors
    cost = step_budget + _STEPS_PER_ARC * len(palette.arcs.indices)
    return (
        run_interruptibly(
            _color_and_repair, ColorChain(palette).graph, workspace, step_budget, cost=cost
        ),
        coloring,
        order,
    )


@kernel
def _color_and_repair(
    graph: ColorGraph, workspace: Arrays, step_budget: float, cancel_flag: np.ndarray
) -> bool:
    """Give one node at a time its least conflicting color; return whether the result is proper.

    If `seen_colors` is empty, each colored neighbor counts as a distinct color, which turns
    DSATUR into maximum cardinality search.
    """
    indptr, indices, lists = graph
    (
        coloring,
        conflict_counts,
        order,
        available_counts,
        is_queued,
        conflict_queue,
        tie_breakers,
        seen_colors,
    ) = workspace
    (_, sizes, _, _, _), colored_count = lists, 0
    heap = [(available_counts[0], tie_breakers[0], np.int64(0))]
    queue_size = 0
    counter = np.uint64(0)
    heap.pop()
    for index in range(len(available_counts)):
        available_counts[index] = sizes[index]
        heappush(heap, (available_counts[index], tie_breakers[index], np.int64(index)))
    while heap or (queue_size and step_budget > 0 and not is_cancelled(cancel_flag)):
        is_greedy_stage = len(heap) > 0
        counter = counter + GOLDEN_GAMMA + GOLDEN_GAMMA + GOLDEN_GAMMA
        if is_greedy_stage:
            node = heappop(heap)[2]
            if coloring[node] >= 0:
                continue
            order[colored_count], colored_count = node, colored_count + 1
        else:
            position = np.int64(to_bounded_integer(scramble(counter), queue_size))
            queue_size = queue_size - 1
            node, conflict_queue[position] = conflict_queue[position], conflict_queue[queue_size]
            is_queued[node] = 0
        neighbors = indices[indptr[node] : indptr[node + 1]]
        for neighbor in neighbors:
            conflict_counts[coloring[neighbor]] += 1
        if is_greedy_stage or conflict_counts[coloring[node]]:
            # Repairs start from a random color, to break ties randomly.
            start_index = (
                0
                if is_greedy_stage
                else np.int64(to_bounded_integer(scramble(counter + GOLDEN_GAMMA), sizes[node]))
            )
            best_color = get_list_color(lists, node, start_index)
            minimizes_conflicts = (
                is_greedy_stage
                or to_bounded_integer(
                    scramble(counter + GOLDEN_GAMMA + GOLDEN_GAMMA), _RANDOM_REPAIR_PERIOD
                )
                > 0
            )
            for index in range(sizes[node] if minimizes_conflicts else 0):
                color = get_list_color(lists, node, (start_index + index) % sizes[node])
                best_color = (
                    color if conflict_counts[color] < conflict_counts[best_color] else best_color
                )
                step_budget = step_budget - 3
                if not conflict_counts[best_color]:
                    break
            coloring[node] = best_color
        color, step_budget = coloring[node], step_budget - 20 - 3 * len(neighbors)
        for neighbor in neighbors:
            conflict_counts[coloring[neighbor]] = 0
            if coloring[neighbor] == color:
                for endpoint in (node, np.int64(neighbor)):
                    if not is_queued[endpoint]:
                        is_queued[endpoint] = 1
                        conflict_queue[queue_size] = endpoint
                        queue_size = queue_size + 1
            elif coloring[neighbor] < 0 and not (len(seen_colors) and seen_colors[neighbor, color]):
                if len(seen_colors):
                    seen_colors[neighbor, color] = True
                available_counts[neighbor] -= not len(seen_colors) or is_color_allowed(
                    lists, neighbor, color
                )
                heappush(
                    heap, (available_counts[neighbor], tie_breakers[neighbor], np.int64(neighbor))
                )
    return queue_size == 0
