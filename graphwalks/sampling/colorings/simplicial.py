"""Elimination of simplicial nodes, such as pendant trees and cliques, which are colored exactly.

If the ``d`` neighbors of a node form a clique, and their lists are subsets of its list, then all
but ``d`` of its colors are available in every coloring. The marginal distribution of the other
nodes is therefore uniform, and the node can be eliminated, which may make others simplicial.
"""

import math
from dataclasses import dataclass

import numpy as np

from graphwalks.core.jit import inline_kernel, tiered_kernel
from graphwalks.core.rng import draw_key
from graphwalks.core.runner import run_interruptibly
from graphwalks.sampling.colorings.glauber import GlauberDynamics
from graphwalks.sampling.colorings.palette import ColorChain, ColorGraph, Palette
from graphwalks.sampling.graph import Arrays

_MAX_NEIGHBORS = 64  # Testing only small neighborhoods keeps the elimination linear-time.
_BLOCK_CELLS = 2**22  # 16 MB of colors at a time.


@dataclass(frozen=True)
class SimplicialPart:
    """The remaining `core`, and the eliminated `nodes` in reverse elimination order."""

    core: np.ndarray
    nodes: np.ndarray
    available_counts: np.ndarray
    """The number of colors available to each of `nodes`."""
    palette: Palette
    """The palette of the whole graph."""

    def find_obstruction(self) -> int | None:
        """Return a node with no available color, or None."""
        return (
            int(self.nodes[self.available_counts.argmin()])
            if self.available_counts.min() <= 0
            else None
        )

    def compute_log_weight(self) -> float:
        """Return the logarithm of `count`."""
        return float(np.log(self.available_counts).sum())

    def count(self) -> int:
        """Count the extensions of any one coloring of the core."""
        available_counts, multiplicities = np.unique(self.available_counts, return_counts=True)
        return math.prod(map(pow, available_counts.tolist(), multiplicities.tolist(), strict=True))

    def fill(self, rows: np.ndarray, generator: np.random.Generator) -> None:
        """Color the eliminated nodes in each of `rows`, given the colors of the core."""
        chain = GlauberDynamics(self.palette.restrict(np.append(self.core, self.nodes)))
        core_size = len(self.core)
        lane_count = _BLOCK_CELLS // chain.updates_per_sweep
        for start in range(0, len(rows), lane_count + 1):
            block = rows[start : start + lane_count + 1]
            state = np.empty((chain.updates_per_sweep, len(block)), np.int32)
            state[:core_size] = block[:, self.core].T
            arguments = (
                state,
                (draw_key(generator), core_size, chain.updates_per_sweep),
                np.empty(0),
                0,
            )
            run_interruptibly(chain.extend, *arguments, cost=10 * chain.estimate_cost(len(block)))
            block[:, self.nodes] = state[core_size:].T


def eliminate_simplicial_nodes(palette: Palette, nodes: np.ndarray) -> SimplicialPart | None:
    """Eliminate simplicial nodes from the subgraph on `nodes`; return None if it has none."""
    subpalette = palette.restrict(nodes)
    degrees, order = subpalette.arcs.get_degrees().astype(np.int64), np.empty(len(nodes), np.int64)
    keep_mask, is_stacked = np.ones((2, len(nodes)), np.bool_)
    workspace = np.arange(len(nodes)), is_stacked, np.empty(_MAX_NEIGHBORS, np.int64)
    eliminated = order[
        : _eliminate_nodes(ColorChain(subpalette).graph, (degrees, keep_mask, order, *workspace))
    ][::-1]
    available_counts = subpalette.sizes[eliminated] - degrees[eliminated]
    return (
        SimplicialPart(nodes[keep_mask], nodes[eliminated], available_counts, palette)
        if len(eliminated)
        else None
    )


@inline_kernel
def _are_adjacent(indptr: np.ndarray, indices: np.ndarray, node: int, neighbor: int) -> bool:
    low, high = np.int64(indptr[node]), np.int64(indptr[node + 1]) - 1
    while low < high:
        middle = (low + high) // 2
        if indices[middle] < neighbor:
            low = middle + 1
        else:
            high = middle
    return indices[low] == neighbor


@tiered_kernel(lambda graph, _: 20 * (len(graph[0]) + len(graph[1])))
def _eliminate_nodes(graph: ColorGraph, workspace: Arrays) -> int:
    """Write the eliminated nodes to `order`, and return their number.

    On return, `degrees` holds each eliminated node's degree at the time of its elimination.
    """
    indptr, indices, lists = graph
    degrees, keep_mask, order, stack, is_stacked, neighbors = workspace
    _, _, _, _, bits = lists
    eliminated_count, stack_size = 0, len(stack)
    while stack_size:
        stack_size -= 1
        node = stack[stack_size]
        is_stacked[node] = False
        if degrees[node] > len(neighbors):
            continue
        neighbor_count, is_clique = 0, True
        for arc in range(indptr[node], indptr[node + 1]):
            if is_clique and keep_mask[indices[arc]]:
                for position in range(neighbor_count):
                    is_clique = is_clique and _are_adjacent(
                        indptr, indices, neighbors[position], indices[arc]
                    )
                for word in range(bits.shape[1] if len(bits) else 0):
                    is_clique = is_clique and not bits[indices[arc], word] & ~bits[node, word]
                neighbors[neighbor_count] = indices[arc]
                neighbor_count += 1
        if is_clique:
            keep_mask[node], order[eliminated_count] = False, node
            eliminated_count += 1
            for position in range(neighbor_count):
                neighbor = neighbors[position]
                degrees[neighbor] -= 1
                if not is_stacked[neighbor]:
                    is_stacked[neighbor], stack[stack_size] = True, neighbor
                    stack_size += 1
    return eliminated_count
