"""Degeneracy ordering (k-core decomposition) and greedy clique search.

References
----------
Batagelj and Zaveršnik, An O(m) algorithm for cores decomposition of networks, arXiv:cs/0310049.
"""

import numpy as np

from graphwalks.core.csr import Arcs
from graphwalks.core.jit import tiered_kernel
from graphwalks.sampling.graph import Adjacency, Arrays

_CLIQUE_START_COUNT = 64  # Large cliques lie in the innermost core, which is ordered first.


def compute_degeneracy_order(
    arcs: Arcs, forbidden_counts: np.ndarray | int = 0
) -> tuple[np.ndarray, int]:
    """Return the nodes, innermost core first, and the degeneracy.

    Each node's `forbidden_counts` entry is added to its number of earlier neighbors.
    """
    degrees = arcs.get_degrees().astype(np.int64) + forbidden_counts
    order = np.argsort(degrees, kind="stable")
    positions = np.empty_like(order)
    positions[order] = np.arange(len(order))
    bin_starts = np.searchsorted(degrees[order], np.arange(degrees.max() + 1))
    _compute_core_numbers(arcs[:2], (degrees, order, positions, bin_starts))
    return order[::-1].copy(), int(degrees.max())


def find_greedy_clique(arcs: Arcs, order: np.ndarray) -> np.ndarray:
    """Return a large clique near the start of `order`; its size bounds the chromatic number."""
    positions, adjacency_counts, clique, best_clique = np.zeros((4, arcs.size), np.int64)
    positions[order] = np.arange(arcs.size)
    starts = np.ascontiguousarray(order[:_CLIQUE_START_COUNT])
    return best_clique[
        : _grow_cliques(arcs[:2], (starts, positions, adjacency_counts, clique, best_clique))
    ]


@tiered_kernel(lambda graph, workspace: len(workspace[0]) * (len(graph[0]) + len(graph[1])))
def _grow_cliques(graph: Adjacency, workspace: Arrays) -> int:
    """Extend each start greedily by the first node adjacent to the whole clique.

    Writes the largest clique to `best_clique`, and returns its size.
    """
    indptr, indices = graph
    starts, positions, adjacency_counts, clique, best_clique = workspace
    best_size = 0
    for start in starts:
        node, size = start, 0
        while node >= 0 and indptr[node + 1] - indptr[node] >= best_size:
            clique[size], size, next_node = node, size + 1, -1
            for neighbor in indices[indptr[node] : indptr[node + 1]]:
                adjacency_counts[neighbor] = (
                    1
                    if size == 1
                    else adjacency_counts[neighbor] + (adjacency_counts[neighbor] == size - 1)
                )
                if adjacency_counts[neighbor] == size and (
                    next_node < 0 or positions[neighbor] < positions[next_node]
                ):
                    next_node = neighbor
            node = next_node
        for neighbor in indices[indptr[start] : indptr[start + 1]]:
            adjacency_counts[neighbor] = 0
        for index in range(size if size > best_size else 0):
            best_clique[index] = clique[index]
        best_size = max(best_size, size)
    return best_size


@tiered_kernel(lambda graph, _: 3 * (len(graph[0]) + len(graph[1])))
def _compute_core_numbers(graph: Adjacency, workspace: Arrays) -> None:
    """Repeatedly remove a node of minimum degree, overwriting `degrees` with the core numbers."""
    (indptr, indices), (degrees, order, positions, bin_starts) = graph, workspace
    for index in range(len(order)):
        node = order[index]
        for arc in range(indptr[node], indptr[node + 1]):
            neighbor = indices[arc]
            degree = degrees[neighbor]
            if degree > degrees[node]:
                bin_start = bin_starts[degree]
                displaced = order[bin_start]
                order[bin_start], order[positions[neighbor]] = neighbor, displaced
                positions[displaced] = positions[neighbor]
                positions[neighbor] = bin_start
                bin_starts[degree] += 1
                degrees[neighbor] -= 1
